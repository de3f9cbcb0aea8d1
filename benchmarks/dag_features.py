"""The CPU time of each feature's task under a real scheduler, in a project of a given size."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from benchmarks.loaders import fresh
from benchmarks.models import CHAIN, model_name, weir_project
from tests.support.airflow import running_airflow, until

_BUILD = "dbt.dbt_producer_watcher"
_ROWS_PER_MODEL = 5_000
# One model and one mart stand for all. The scheduler passes the others' tasks without running them.
_MEASURING = """
import os
from functools import cache

@cache
def emptied(kind):
    return type(kind.__name__, (kind,), {"inherits_from_empty_operator": True})

def note_cpu(context):
    with open("cpu.txt", "a") as file:
        print(context["ti"].task_id, sum(os.times()[:4]), file=file)

for task in dags["shop"].tasks:
    group, _, name = task.task_id.partition(".")
    if group in ("dbt", "analytics") and name.startswith("model_") and name != "model_0000":
        task.__class__, task.outlets = emptied(type(task)), []
    elif not task.inherits_from_empty_operator:
        task.on_success_callback = [*task.on_success_callback, note_cpu]
"""


def _declare(project: Any, day_format: str) -> None:
    merged = {"mode": "merge", "key": "id", "cursor": "id", "deletes": "mirror"}
    project.declare({"id": "int64"}, "sales", database={"connection": "till"}, **merged)
    project.declare({"day": ("date", {"format": day_format})}, "days")


def _project(models: int) -> Any:
    """Beside its marts it has a database and a folder of files, which grow with them."""
    project = weir_project(fresh("dags"), models)
    project.env = {"WEIR_CONN_TILL": "sqlite:///till.sqlite"}
    _declare(project, "%m/%d/%Y")
    for number in range(models):
        project.deliver(f"days_{number}.csv", f"day\n03/14/{2000 + number}")
    with closing(sqlite3.connect(project.root / "till.sqlite")) as till, till:
        till.execute("create table sales (id integer primary key)")
        till.executemany("insert into sales values (?)", zip(range(models * _ROWS_PER_MODEL)))
    return project


def _remove_all_but_one_chain(project: Any, models: int) -> None:
    folder, manifest = project.root / "dbt_project/models/marts", "target/manifest.json"
    for number in range(CHAIN, models):
        (folder / f"{model_name(number)}.sql").unlink()
        (folder / f"_{number}.yml").unlink(missing_ok=True)
    until(lambda: model_name(CHAIN) not in (project.root / manifest).read_text(), "the parse")


def feature_seconds(models: int) -> Iterator[tuple[str, float]]:
    project, marts = _project(models), [model_name(number) for number in range(models)]
    with running_airflow(project, _MEASURING) as airflow:

        def run(**conf: Any) -> dict[str, float]:
            noted = project.write("cpu.txt", "")
            airflow.passed(airflow.trigger("shop", **conf))
            return {task: float(s) for task, s in map(str.split, noted.read_text().splitlines())}

        cpu = run()
        yield "Building every model", cpu[_BUILD]
        yield "Publishing every mart", cpu["publish"]
        yield "The summary", cpu["finish"]
        cpu = run()
        yield "Passing over every model", cpu[_BUILD]
        yield "Publishing with nothing new", cpu["publish"]
        yield "One model's task", cpu[f"dbt.{marts[0]}"]
        yield "One mart's task", cpu[f"analytics.{marts[0]}"]
        yield "One table's task, with nothing new", cpu["raw_orders.extract"]

        orders = project.root / "landing/orders.csv"
        orders.write_text(orders.read_text() + "99999,1,1,open\n")
        with closing(sqlite3.connect(project.root / "till.sqlite")) as till, till:
            till.execute("delete from sales where id % 100 = 0")
        _declare(project, "%d/%m/%Y")
        project.deliver("days_new.csv", "day\n14/03/1999")
        cpu = run(verify=True, forward=True)
        yield "Publishing a second version of every mart", cpu["publish"]
        yield "`verify`", cpu["raw_sales.extract"] + cpu["raw_sales.commit"]
        yield "`forward`", cpu["raw_days.extract"] + cpu["raw_days.commit"]
        cpu = run(rollback=marts)
        yield "`rollback` of every mart", cpu["start"]
        yield "Publishing while they are rolled back", cpu["publish"]
        _remove_all_but_one_chain(project, models)
        cpu = run(prune=[f"analytics.{mart}" for mart in marts[CHAIN:]])
        yield "`prune` of all marts but four", cpu["start"]
