"""Avro, Excel and irregular JSON Lines against dlt, and the memory that long rows take."""

import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import fastavro
import msgspec
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.inputs import FLIGHTS, ORDERS, TEXT, Columns, Files
from benchmarks.loaders import checksum, fresh, new_project
from benchmarks.measure import BIN, WORK, Cost, in_turn, print_header, print_row, timed

_PEER = [WORK / "peers/bin/python", Path(__file__).with_name("peer_dlt_formats.py")]
# The small file goes first, so that the time of the large one holds no import.
_BARE = """import runpy, sys, time
batches = runpy.run_path(sys.argv[1])["batches"]
for path in sys.argv[2:]:
    started = time.perf_counter()
    for batch in batches(path):
        pass
print(time.perf_counter() - started)"""
_AVRO_TYPES: dict[str, Any] = {
    "int64": "long",
    "float64": "double",
    "bool": "boolean",
    "string": "string",
    "date": {"type": "int", "logicalType": "date"},
    "datetime": {"type": "long", "logicalType": "local-timestamp-micros"},
    "numeric": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
}
_READ_AS = {"int64": "bigint", "float64": "double", "numeric": "decimal(9, 2)", "string": "text"}
EVENTS: Columns = {
    **ORDERS,
    "coupon": ("string", "if(# % 3 = 0, 'SAVE' || # % 40, null)"),
    "items": ("int64", "nullif(# % 5, 0)"),
    "note": ("string", f"if(# % 4 = 0, {TEXT['body'][1]}, null)"),
}
# From 50 kB to 400 kB.
LONG: Columns = {"id": ("int64", "i"), "body": ("string", "repeat(md5(i::text), 1560 + # % 10940)")}
# A cell holds at most 32,767 characters.
LONG_CELLS: Columns = {
    "id": ("int64", "i"),
    **{f"body_{n}": ("string", "repeat(md5(#::text), 130 + # % 890)") for n in range(12)},
}


def _records(rows: pa.RecordBatchReader) -> Iterator[dict[str, Any]]:
    return (record for batch in rows for record in batch.to_pylist())


def _write_avro(rows: pa.RecordBatchReader, job: Files, path: Path) -> None:
    fields = [{"name": n, "type": ["null", _AVRO_TYPES[kind]]} for n, kind in job.types.items()]
    schema = {"type": "record", "name": "part", "fields": fields}
    with path.open("wb") as file:
        fastavro.writer(file, schema, _records(rows), "deflate", sync_interval=64_000)


def _write_xlsx(rows: pa.RecordBatchReader, job: Files, path: Path) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(list(job.types))
    for record in _records(rows):
        sheet.append(list(record.values()))
    book.save(path)


def _write_jsonl(rows: pa.RecordBatchReader, job: Files, path: Path) -> None:
    """Without the keys whose value is null, as BigQuery exports it."""
    encode = msgspec.json.Encoder(decimal_format="number").encode
    with path.open("wb") as file:
        for record in _records(rows):
            file.write(encode({k: v for k, v in record.items() if v is not None}) + b"\n")


def _write_json(rows: pa.RecordBatchReader, job: Files, path: Path) -> None:
    path.write_bytes(msgspec.json.Encoder(decimal_format="number").encode(list(_records(rows))))


def _write_parquet(rows: pa.RecordBatchReader, job: Files, path: Path) -> None:
    pq.write_table(rows.read_all(), path)


_WRITERS: dict[str, Callable[[pa.RecordBatchReader, Files, Path], None]] = {
    "avro": _write_avro,
    "xlsx": _write_xlsx,
    "jsonl": _write_jsonl,
    "json": _write_json,
    "parquet": _write_parquet,
}


def _folder(job: Files) -> Path:
    """The job's rows are made as CSV, and then written again in its format."""
    as_csv = replace(job, name=f"formats-{len(job.columns)}-columns", extension="csv").create()
    if job.extension == "csv":
        return as_csv
    folder = WORK / "inputs" / f"{job.name}-{job.rows}"
    if not (folder / ".whole").exists():
        folder.mkdir(exist_ok=True)
        types = {name: _READ_AS.get(kind, kind) for name, kind in job.types.items()}
        rows = duckdb.read_csv(str(as_csv / "part_0000.csv"), columns=types, header=True)
        _WRITERS[job.extension](rows.to_arrow_reader(500), job, folder / f"part_0.{job.extension}")
        (folder / ".whole").touch()
    return job.cached()


def _weir(job: Files) -> Cost:
    landing = str(_folder(job))
    return timed([BIN / "weir", "ingest"], new_project(job.types).root, WEIR_LANDING=landing)


def _loaded(types: dict[str, str]) -> Any:
    return checksum(WORK / "weir/.weir/warehouse.duckdb", "raw_shop.part", types)


def _bare_decode(*files: Path) -> Cost:
    """What dlt's reader alone takes over the last file. It checks no value and writes nothing."""
    return Cost(float(subprocess.check_output([_PEER[0], "-c", _BARE, _PEER[1], *files])), 0, 0)


def _against_dlt(job: Files, runs: int) -> None:
    small = replace(job, rows=100)
    [file], [small_file] = (_folder(each).glob("part_*") for each in (job, small))
    contenders = {
        "fixed": lambda: _weir(small),
        "bare": lambda: _bare_decode(small_file, file),
        "weir": lambda: _weir(job),
        "dlt": lambda: timed([*_PEER, file], fresh("dlt")),
    }
    fixed, bare, weir, dlt = in_turn(contenders, runs).values()
    # From a workbook, dlt gets a date as a time.
    types = {name: "datetime" if kind == "date" else kind for name, kind in job.types.items()}
    if (ours := _loaded(types)) != (
        theirs := checksum(WORK / "dlt/peer.duckdb", "raw.part", types)
    ):
        raise SystemExit(f"{job.name}: Weir loaded {ours}, and dlt {theirs}")
    speed = f"{dlt.seconds / weir.seconds:.2f}x"
    floor = f"{fixed.seconds:.2f} + {bare.seconds:.2f} s"
    over = f"{weir.seconds / (fixed.seconds + bare.seconds):.2f}x"
    print_row(job.name, f"{job.rows:,} x {len(types)}", weir, dlt, speed, floor, over)


def _alone(job: Files, runs: int) -> None:
    cost = in_turn({"weir": lambda: _weir(job)}, runs)["weir"]
    if (count := _loaded({"id": "int64"})[0][0]) != job.rows:
        raise SystemExit(f"{job.name}: Weir loaded {count} rows of {job.rows}")
    print_row(job.name, f"{job.rows:,} x {len(job.types)}", cost)


def run(only: Sequence[str], scale: float, runs: int) -> None:
    def chosen(*jobs: tuple[str, Columns, int]) -> list[Files]:
        return [
            Files(name, columns, int(rows * scale), name.rpartition("-")[2])
            for name, columns, rows in jobs
            if not only or name in only
        ]

    floor = "Floor: Weir on 100 rows + bare decode"
    print_header("Input", "Rows x columns", "Weir", "dlt", "Weir's speed", floor, "Weir / floor")
    for job in chosen(
        ("avro", ORDERS, 500_000),
        ("flights-avro", FLIGHTS, 500_000),
        ("xlsx", ORDERS, 100_000),
        ("flights-xlsx", FLIGHTS, 100_000),
        ("sparse-jsonl", EVENTS, 2_000_000),
    ):
        _against_dlt(job, runs)
    print_header("Rows of 50 kB to 400 kB", "Rows x columns", "Weir")
    for job in chosen(
        *((f"long-{kind}", LONG, 5000) for kind in ("csv", "parquet", "jsonl", "avro")),
        ("long-json", LONG, 1100),
        ("long-xlsx", LONG_CELLS, 4000),
    ):
        _alone(job, runs)
