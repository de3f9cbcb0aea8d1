"""The commands that people wait for."""

import shutil
from collections.abc import Callable, Sequence
from functools import partial

from benchmarks.inputs import FLIGHTS, Files
from benchmarks.loaders import fresh, new_project
from benchmarks.measure import BIN, Cost, in_turn, print_header, print_row, timed
from tests.support.project import Project

WEIR, DBT = BIN / "weir", BIN / "dbt"
_MODEL = "{{ config(materialized='table') }} select 1 as id, 'a' as name"
_PLAIN_DBT = {
    "dbt_project.yml": "{name: plain, profile: plain, flags: {send_anonymous_usage_stats: false}}",
    "profiles.yml": "plain: {target: a, outputs: {a: {type: duckdb, path: a.duckdb, threads: 4}}}",
    "models/one_model.sql": _MODEL,
}
Contenders = dict[str, Callable[[], Cost]]


def _samples(scale: float) -> Contenders:
    def first_run() -> Cost:
        return timed([WEIR, "run"], Project(fresh("first"), examples=True).root)

    root = Project(fresh("samples"), examples=True).root
    for command in ("run", "check"):
        timed([WEIR, command], root)
    return {
        "`weir --help`": partial(timed, [WEIR, "--help"], root),
        "`weir run` on the samples, in a new project": first_run,
        "`weir run` again": partial(timed, [WEIR, "run"], root),
        "`weir ingest` again, which asks the database and the API": partial(
            timed, [WEIR, "ingest"], root
        ),
        "`weir check`": partial(timed, [WEIR, "check"], root),
    }


def _long_ledger(scale: float) -> Contenders:
    project = new_project({"id": "int64"})
    project.deliver("part_0.csv", "id\n0")
    timed([WEIR, "ingest"], project.root)
    for number in range(1, int(10_000 * scale)):
        project.deliver(f"part_{number}.csv", f"id\n{number}")
    timed([WEIR, "ingest"], project.root)
    # As if each file had come with a load of its own.
    number_sql = "cast(regexp_extract(file, r'\\d+') as int64) + 1"
    spread = f"update weir.loads set sequence = {number_sql}, load_id = file where true"
    timed([WEIR, "query", spread], project.root)
    return {
        f"`weir {command[0]}`, 10,000 loads and nothing new": partial(
            timed, [WEIR, *command], project.root
        )
        for command in (["query", "select count(*) from weir.loads"], ["status"], ["ingest"])
    }


def _one_model(scale: float) -> Contenders:
    ours, plain = Project(fresh("model")), fresh("plain")
    ours.write("dbt_project/models/one_model.sql", _MODEL)
    (plain / "models").mkdir()
    for name, text in _PLAIN_DBT.items():
        (plain / name).write_text(text)
    build = partial(timed, [DBT, "build", "--select", "one_model"])
    for root in (ours.root, plain):
        build(root)
    return {
        "`dbt build -s one_model`": partial(build, ours.root),
        "the same with plain dbt-duckdb": partial(build, plain),
    }


def _new_day(scale: float) -> Contenders:
    table, day = Files("csv", FLIGHTS, int(20_000_000 * scale)), Files("day", FLIGHTS, 50_000)
    project = new_project(table.types, files="{date}.csv")
    landing, days = project.root / "landing", iter(range(2000, 3000))
    (landing / "1999-01-01.csv").symlink_to(table.create() / "part_0000.csv")
    timed([WEIR, "ingest"], project.root)

    def one_more() -> Cost:
        shutil.copy(day.create() / "part_0000.csv", landing / f"{next(days)}-01-01.csv")
        return timed([WEIR, "ingest"], project.root)

    return {f"a new day of {day.rows:,} rows, in a table of {table.rows:,}": one_more}


def run(only: Sequence[str], scale: float, runs: int) -> None:
    print_header("Command", "Time and memory")
    for prepare in (_samples, _long_ledger, _one_model, _new_day):
        if not only or prepare.__name__.strip("_") in only:
            for label, cost in in_turn(prepare(scale), runs).items():
                print_row(label, cost)
