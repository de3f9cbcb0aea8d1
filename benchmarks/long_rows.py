"""The memory that it takes to change a table whose rows have 50 kB to 400 kB."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from hashlib import md5
from random import Random
from statistics import median
from typing import Any

import duckdb

from benchmarks.loaders import new_project
from benchmarks.measure import BIN, Cost, print_header, print_row, timed

# By id, the version of its row.
Rows = Mapping[int, int]
# What was done, the rows that the table must then hold, and the options of the ingest.
Step = tuple[str, Rows, Sequence[str]]
Job = Callable[[Any, dict[int, int]], Iterator[Step]]
_TYPES = {"id": "int64", "version": "int64", "body": "string"}
_BODY = "repeat(md5(id || '.' || version), 1560 + abs(id) * 7919 % 10940)"


def _body(number: int, version: int) -> str:
    return md5(f"{number}.{version}".encode()).hexdigest() * (1560 + abs(number) * 7919 % 10940)


def _deliver(project: Any, name: str, rows: Rows, quotes: str = "") -> None:
    with project.deliver(name, "id,version,body\n").open("a") as file:
        file.writelines(f"{n},{v},{quotes}{_body(n, v)}{quotes}\n" for n, v in rows.items())


def _changed(rows: Rows, every: int, version: int) -> dict[int, int]:
    return {number: version for number in rows if number % every == 0}


def _merge(project: Any, rows: dict[int, int]) -> Iterator[Step]:
    ingest = {"table": "part", "mode": "merge", "key": ["id"], "deletes": "flag"}
    project.declare(_TYPES, **ingest)
    _deliver(project, "part_1.csv", rows)
    yield "The first load with a key", rows, ()
    _deliver(project, "part_2.csv", changes := _changed(rows, 2, 1))
    yield "Merging half of the rows", rows | changes, ()
    _deliver(project, "part_1.csv", {n: version for n, version in rows.items() if n % 50 != 1})
    yield "A corrected file, whose lost keys are flagged", rows | changes, ()


def _append(project: Any, rows: dict[int, int]) -> Iterator[Step]:
    _deliver(project, "part_1.csv", rows)
    yield "The first load with no key", rows, ()
    _deliver(project, "part_2.csv", more := {-number - 1: 0 for number in _changed(rows, 4, 0)})
    yield "A later append", rows | more, ()
    _deliver(project, "part_1.csv", rows := rows | _changed(rows, 3, 1))
    yield "A corrected file", rows | more, ()
    (project.root / "landing/part_1.csv").rename(project.root / "landing/part_3.csv")
    yield "A renamed file", rows | more, ()
    project.declare(_TYPES | {"note": ("string", {"optional": True})}, table="part")
    yield "A new column", rows | more, ()
    yield "A full refresh", rows | more, ["--full-refresh"]


def _json(project: Any, rows: dict[int, int]) -> Iterator[Step]:
    project.declare(_TYPES | {"body": "json"}, table="part", mode="replace")
    _deliver(project, "part.csv", rows, '"""')
    yield "The first load of a `json` column", rows, ()
    _deliver(project, "part.csv", rows := rows | _changed(rows, 3, 1), '"""')
    yield "Replacing it", rows, ()


def _database(project: Any, rows: dict[int, int], **mode: Any) -> Iterator[Step]:
    source = {"database": {"connection": "shop"}, "cursor": "id", "deletes": "keep", **mode}
    project.declare(_TYPES, table="part", **source)
    with closing(sqlite3.connect(project.root / "shop.db", isolation_level=None)) as database:
        database.create_function("body", 2, _body)
        database.execute("pragma synchronous = off")
        database.execute("create table part (id integer primary key, version integer, body text)")
        database.executemany("insert into part values (?1, 0, body(?1, 0))", zip(rows))
        yield f"The first load of a SQLite table, to {mode.get('mode', 'append')}", rows, ()
        database.execute("update part set version = 1, body = body(id, 1) where id % 3 = 0")
        database.execute("delete from part where id % 30 = 1")
        rows = rows | _changed(rows, 3, 1)
        yield "A verify that finds changed and lost rows", rows, ["--verify"]
        database.execute("alter table part drop column body")
        project.declare(_TYPES | {"body": ("string", {"optional": True})}, table="part", **source)
        yield "A verify after the source has dropped the long column", rows, ["--verify"]


def _two_columns(project: Any, rows: dict[int, int], **mode: Any) -> Iterator[Step]:
    """The source's rows come in another order the second time."""
    source = {"database": {"connection": "shop"}, "cursor": "version", "deletes": "keep", **mode}
    types = _TYPES | {"body": ("string", {"optional": True}), "note": "string"}
    project.declare(types, table="part", **source)
    with closing(sqlite3.connect(project.root / "shop.db", isolation_level=None)) as database:
        database.create_function("body", 2, _body)
        database.execute("pragma synchronous = off")
        database.execute("create table part (id integer, version integer, body text, note text)")
        insert = "insert into part values (?1, 0, body(?1, 0), body(?1, 1))"
        database.executemany(insert, zip(rows))
        yield f"The first load of two such columns, to {mode.get('mode', 'append')}", rows, ()
        database.execute("drop table part")
        database.execute("create table part (id integer, version integer, note text)")
        shuffled = Random(0).sample(list(rows), len(rows))
        database.executemany("insert into part values (?1, 0, body(?1, 1))", zip(shuffled))
        yield "A load after the source has dropped one of them", rows, ()


def _check(project: Any, label: str, rows: Rows) -> None:
    is_right = f"""trim(body::varchar, '"') = {_BODY}"""
    with duckdb.connect(project.root / ".weir/warehouse.duckdb", read_only=True) as warehouse:
        found = warehouse.execute(f"select id, version, {is_right} from raw_shop.part").fetchall()
    if sorted(found) != sorted((*row, True) for row in rows.items()):
        raise SystemExit(f"{label}: the table does not hold the source's rows")


def _steps(job: Job, count: int) -> dict[str, Cost]:
    project, costs = new_project(_TYPES), {}
    for label, rows, options in job(project, dict.fromkeys(range(count), 0)):
        command = [str(BIN / "weir"), "ingest", *options]
        costs[label] = timed(command, project.root, WEIR_CONN_SHOP="sqlite:///shop.db")
        _check(project, label, rows)
    return costs


def run(only: Sequence[str], scale: float, runs: int) -> None:
    count = int(5000 * scale)
    print_header(f"{count:,} rows of 50 kB to 400 kB", "Weir")
    jobs: dict[str, Job] = {"merge": _merge, "append": _append, "json": _json}
    jobs |= {"database": _database, "database-merge": partial(_database, mode="merge", key=["id"])}
    jobs["two-columns"] = _two_columns
    jobs["two-columns-merge"] = partial(_two_columns, mode="merge", key=["id"])
    for job in (job for name, job in jobs.items() if not only or name in only):
        each = [_steps(job, count) for _ in range(runs)]
        for label in each[0]:
            print_row(
                label, Cost(*map(median, zip(*(costs[label] for costs in each), strict=True)))
            )
