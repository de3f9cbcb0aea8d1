"""From a source to a DuckDB table: Weir, dlt, and the floor that neither can pass."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import duckdb
import psutil  # type: ignore[import-untyped]

from benchmarks.inputs import (
    CARTS,
    CLICKS,
    FLIGHTS,
    LOGS,
    NARROW,
    ORDERS,
    POSITIONS,
    TAGGED_ORDERS,
    TEXT,
    US_ORDERS,
    VISITS,
    WIDE,
    Files,
)
from benchmarks.measure import BIN, WORK, Cost, in_turn, print_header, print_row, timed
from benchmarks.tables import CUSTOMERS, PAYMENTS, SALES, TICKETS, Table
from tests.support import servers
from tests.support.project import Project

_PEER = [WORK / "peers/bin/python", Path(__file__).with_name("peer_dlt.py")]
_COMPARED_AS = {"int64": "bigint", "float64": "double", "numeric": "decimal(38, 9)"}
_OURS = WORK / "weir/.weir/warehouse.duckdb"
_FLOOR = "floor/floor.duckdb"
_COPY = """import duckdb, sys
duckdb.connect('floor.duckdb').execute(f"create table part as from {sys.argv[1]}")"""


def file_jobs(scale: float) -> list[Files]:
    def rows(count: int) -> int:
        return max(2000, int(count * scale) // 2000 * 2000)

    return [
        Files("csv", FLIGHTS, rows(20_000_000)),
        Files("tiny", FLIGHTS, 10_000),
        Files("one-file", FLIGHTS, rows(2_000_000)),
        Files("small-files", FLIGHTS, rows(2_000_000), count=2000),
        Files("narrow", NARROW, rows(12_000_000)),
        Files("wide", WIDE, rows(300_000)),
        Files("quoted", TEXT, rows(12_000_000)),
        Files("gzip", FLIGHTS, rows(4_000_000), "csv.gz"),
        Files("jsonl", FLIGHTS, rows(2_000_000), "jsonl"),
        Files("orders", ORDERS, rows(12_000_000)),
        Files("us-dates", US_ORDERS, rows(12_000_000)),
        Files("orders-jsonl", ORDERS, rows(3_000_000), "jsonl"),
        Files("nested-jsonl", TAGGED_ORDERS, rows(3_000_000), "jsonl"),
        Files("logs-jsonl", LOGS, rows(2_000_000), "jsonl"),
        Files("clicks-jsonl", CLICKS, rows(3_000_000), "jsonl"),
        Files("visits-jsonl", VISITS, rows(2_000_000), "jsonl"),
        Files("carts-jsonl", CARTS, rows(2_000_000), "jsonl"),
        Files("positions-jsonl", POSITIONS, rows(2_000_000), "jsonl"),
        Files("bad-rows", FLIGHTS, rows(12_000_000), bad_every=100_000),
        Files("parquet", FLIGHTS, rows(12_000_000), "parquet"),
        Files("orders-parquet", ORDERS, rows(12_000_000), "parquet"),
    ]


def database_jobs(scale: float) -> list[Table]:
    return [
        Table("mysql", "mariadb", int(11_700_000 * scale), SALES),
        Table("mysql-text", "mariadb", int(4_000_000 * scale), CUSTOMERS),
        Table("postgres", "postgres", int(5_000_000 * scale), PAYMENTS),
        Table("postgres-text", "postgres", int(4_000_000 * scale), TICKETS),
    ]


def fresh(name: str) -> Path:
    shutil.rmtree(WORK / name, ignore_errors=True)
    (WORK / name).mkdir(parents=True)
    return WORK / name


def new_project(types: Mapping[str, str], **ingest: Any) -> Any:
    project = Project(fresh("weir"))
    project.declare(dict(types), table="part", **ingest)
    return project


def checksum(database: Path, table: str, types: Mapping[str, str]) -> Any:
    def value(name: str, kind: str) -> str:
        # dlt keeps a time without a zone as UTC, and the keys of JSON in their order.
        special = {"datetime": f'epoch("{name}")', "json": f'json_normalize("{name}"::json)'}
        return special.get(kind, f'"{name}"::{_COMPARED_AS.get(kind, "varchar")}')

    values = ", ".join(value(*column) for column in types.items())
    with duckdb.connect(database, read_only=True) as connection:
        return connection.execute(f"select count(*), sum(hash({values})) from {table}").fetchall()


def _compare(
    label: str, types: Mapping[str, str], costs: Mapping[str, Cost], note: str = ""
) -> None:
    """Prints the job's row, once Weir's table is seen to equal dlt's, or else the floor's."""
    peer = (WORK / "dlt/peer.duckdb", "raw.part") if "dlt" in costs else (WORK / _FLOOR, "part")
    ours = checksum(_OURS, "raw_shop.part", types)
    if ours != (theirs := checksum(*peer, types)):
        raise SystemExit(f"{label}: Weir loaded {ours}, and its peer {theirs}")
    weir, dlt, floor = costs["weir"], costs.get("dlt"), costs["floor"]
    against = (dlt, f"{dlt.seconds / weir.seconds:.2f}x") if dlt else ("", "")
    print_row(
        label, f"{ours[0][0]:,} x {len(types)}", weir, *against, f"{floor.seconds:.2f} s{note}"
    )


def _files(job: Files, runs: int) -> None:
    kind = "bad" if job.bad_every else job.extension

    def weir() -> Cost:
        project = new_project(job.types, max_rejected="1%" if job.bad_every else 0)
        return timed([BIN / "weir", "ingest"], project.root, WEIR_LANDING=str(job.cached()))

    def dlt() -> Cost:
        return timed([*_PEER, job.cached(), kind], fresh("dlt"))

    def floor() -> Cost:
        reader = f"'{job.cached()}/part_*.{job.extension}'"
        reader = f"read_csv({reader}, ignore_errors = true)" if job.bad_every else reader
        return timed([sys.executable, "-c", _COPY, reader], fresh("floor"))

    # dlt takes many minutes over small files, so their yardstick is Weir on one file.
    contenders = {"weir": weir, **({"dlt": dlt} if job.count == 1 else {}), "floor": floor}
    _compare(job.name, job.types, in_turn(contenders, runs))


def _dump(source: Any) -> str:
    if source.scheme == "postgresql":
        return f"psql {source.url} -c 'copy part to stdout'"
    client = f"mariadb --quick -h 127.0.0.1 -P {source.port} -u {source.user} {source.database}"
    return f"{client} -e 'select * from part'"


def _server_cpu() -> float:
    """Between two runs, the server's processes are the only ones under this one."""
    total = 0.0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])  # with those of its children that have ended
    return total


def _database(job: Table, runs: int) -> None:
    server_seconds = []
    with getattr(servers, job.server)() as source:
        source.execute(job.sql)

        def weir() -> Cost:
            project = new_project(job.types, database={"connection": "shop"}, mode="replace")
            before = _server_cpu()
            cost = timed([BIN / "weir", "ingest"], project.root, WEIR_CONN_SHOP=source.url)
            server_seconds.append(_server_cpu() - before)
            return cost

        contenders = {
            "weir": weir,
            "dlt": lambda: timed([*_PEER, source.url, "database"], fresh("dlt")),
            "floor": lambda: timed(["sh", "-c", f"{_dump(source)} > /dev/null"], WORK),
        }
        costs = in_turn(contenders, runs)
    cpu = f"{median(server_seconds):.1f} s of the server's, {costs['weir'].cpu_seconds:.1f} s"
    _compare(job.name, job.types, costs, f"; Weir's load takes {cpu} of its own CPU")


def _merge(scale: float, runs: int) -> None:
    """The changes are spread over the whole table, and one in a hundred is a new row."""
    whole = Files("orders", ORDERS, int(10_000_000 * scale))
    changes = Files("changes", {**ORDERS, "id": ("int64", "i * 101")}, whole.rows // 100)
    root = WORK / "weir"

    def ingest(files: Files, name: str) -> Cost:
        (root / "landing").mkdir(exist_ok=True)
        (root / "landing" / name).hardlink_to(files.cached() / "part_0000.csv")
        return timed([BIN / "weir", "ingest"], root)

    def load() -> Cost:
        new_project(whole.types, mode="merge", key=["id"])
        return ingest(whole, "part_1.csv")

    costs = in_turn({"load": load, "merge": lambda: ingest(changes, "part_2.csv")}, runs)
    old, new = (f"'{root}/landing/part_{number}.csv'" for number in (1, 2))
    merged = f"(from {old} anti join {new} using (id) union all from {new})"
    if len({tuple(checksum(_OURS, rows, whole.types)) for rows in ("raw_shop.part", merged)}) > 1:
        raise SystemExit("merge: the table is not that of the two files")
    share = costs["merge"].seconds / costs["load"].seconds
    print_row(f"Loading {whole.rows:,} rows with a key", costs["load"])
    print_row(f"Merging {changes.rows:,} rows into them", f"{costs['merge']}, {share:.0%} of that")


def _correction(scale: float, runs: int) -> None:
    """Of a file with no key, in which one row in ten has changed."""
    kinds = [*ORDERS.values()]

    def correct(count: int) -> Cost:
        columns = {f"c{number}": kinds[number % len(kinds)] for number in range(count)}
        rows = int(30_000_000 * scale) // count
        changed = columns | {"c0": ("int64", "if(i % 10 = 0, -i, i)")}
        landing = (root := new_project(Files("", columns, 0).types).root) / "landing/part.csv"
        landing.parent.mkdir(exist_ok=True)
        for files in (Files("first", columns, rows), Files("corrected", changed, rows)):
            shutil.copy(files.cached() / "part_0000.csv", landing)
            cost = timed([BIN / "weir", "ingest"], root)
        if checksum(_OURS, "raw_shop.part", some := {"c0": "int64"}) != checksum(
            _OURS, f"read_csv('{landing}', sample_size = 100)", some
        ):
            raise SystemExit("correction: the table is not that of the file")
        return cost

    jobs = {f"{count:,}": partial(correct, count) for count in (20, 200, 1000, 2000)}
    for count, cost in in_turn(jobs, runs).items():
        print_row(f"Correcting a file of {count} columns", cost)


def _many_tables(scale: float, runs: int) -> None:
    count, project = max(int(300 * scale), 1), Project(fresh("weir"))
    rows = (Files("few-orders", ORDERS, 100).create() / "part_0000.csv").read_bytes()
    for name in (f"part_{number:03}" for number in range(count)):
        project.declare({column: kind for column, (kind, _) in ORDERS.items()}, table=name)
        project.deliver(f"{name}.csv", rows)
    ingest = partial(timed, [BIN / "weir", "ingest"], project.root)
    print_row(f"{count} small tables, the first time (one run)", ingest())
    print_row("The same with nothing new", in_turn({"weir": ingest}, runs)["weir"])


def _large_catalog(scale: float, runs: int) -> None:
    count, loaded = max(int(2000 * scale), 1), max(int(100 * scale), 1)
    columns = ", ".join(f"c{number} int" for number in range(10))
    with servers.postgres() as source:
        for number in range(count):
            source.execute(f"create table t{number} ({columns}); insert into t{number} values (1)")

        def load() -> Cost:
            project = Project(fresh("weir"))
            for number in range(loaded):
                ingest = {"database": {"connection": "shop"}, "mode": "replace"}
                project.declare({"c0": "int64"}, table=f"t{number}", **ingest)
            return timed([BIN / "weir", "ingest"], project.root, WEIR_CONN_SHOP=source.url)

        cost = in_turn({"load": load}, runs)["load"]
    print_row(f"{loaded} small tables of {count:,} in PostgreSQL", cost)


def run(only: Sequence[str], scale: float, runs: int) -> None:
    alone = {
        "merge": _merge,
        "correction": _correction,
        "many-tables": _many_tables,
        "large-catalog": _large_catalog,
    }
    if not only or set(only) - alone.keys():
        print_header("Input", "Rows x columns", "Weir", "dlt", "Weir's speed", "Floor")
    for files in file_jobs(scale):
        if not only or files.name in only:
            _files(files, runs)
    for table in database_jobs(scale):
        if not only or table.name in only:
            _database(table, runs)
    if chosen := [job for name, job in alone.items() if not only or name in only]:
        print_header("Job", "Weir")
        for job in chosen:
            job(scale, runs)
