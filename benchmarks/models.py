"""The analyst's loop on a project of many models: Weir and SQLMesh, from the same SQL."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import duckdb
import yaml

from benchmarks.loaders import fresh
from benchmarks.measure import BIN, WORK, Cost, in_turn, print_header, print_row, timed
from tests.support.project import Project

# SQLMesh does not work with DuckDB 2, so it has an environment of its own.
WEIR, SQLMESH = BIN / "weir", WORK / "sqlmesh/bin/sqlmesh"
CHAIN = 4
_TYPES = {"id": "int64", "shop_id": "int64", "amount": "int64", "status": "string"}
_ORDERS = "id,shop_id,amount,status\n" + "".join(
    f"{i},{i % 17},{i * 37 % 1000},{('open', 'paid', 'void')[i % 3]}\n" for i in range(1000)
)
_SQLMESH_CONFIG = {
    "gateways": {"local": {"connection": {"type": "duckdb", "database": "peer.duckdb"}}},
    "model_defaults": {"dialect": "bigquery", "start": "2024-01-01"},
    "disable_anonymized_analytics": True,
}
_SQLMESH_SEED = "MODEL (name raw_shop.orders, kind SEED (path '../seeds/orders.csv'), columns ({}))"
_PLAN = ("plan", "--auto-apply", "--no-prompts")


def model_name(number: int) -> str:
    return f"model_{number:04}"


def _query(number: int, parent: str, edit: int) -> str:
    """No two models have the same SQL, and each edit changes the rows."""
    return f"""select
  id,
  shop_id,
  amount + {number + edit} as amount,
  if(amount > {500 + number}, upper(status), status) as status
from {parent}
where id != {number}
"""


def write_weir_model(root: Path, number: int, edit: int = 0) -> Path:
    is_first = number % CHAIN == 0
    parent = "source('shop', 'orders')" if is_first else f"ref('{model_name(number - 1)}')"
    path = root / f"dbt_project/models/marts/{model_name(number)}.sql"
    path.write_text(_query(number, f"{{{{ {parent} }}}}", edit))
    return path


def write_sqlmesh_model(root: Path, number: int, edit: int = 0) -> Path:
    parent = f"analytics.{model_name(number - 1)}" if number % CHAIN else "raw_shop.orders"
    settings = "kind FULL, grain id, audits (unique_values(columns := (id)))"
    path = root / f"models/{model_name(number)}.sql"
    head = f"MODEL (name analytics.{model_name(number)}, {settings});\n"
    path.write_text(head + _query(number, parent, edit))
    return path


def weir_project(root: Path, models: int) -> Any:
    """One CSV file feeds chains of four tables. Each table is a mart, and has a test."""
    project = Project(root)
    project.declare(_TYPES, mode="replace")
    project.deliver("orders.csv", _ORDERS)
    for first in range(0, models, CHAIN):
        numbers = range(first, min(first + CHAIN, models))
        tested = [
            {"name": model_name(number), "columns": [{"name": "id", "data_tests": ["unique"]}]}
            for number in numbers
        ]
        project.write(f"dbt_project/models/marts/_{first}.yml", yaml.safe_dump({"models": tested}))
        for number in numbers:
            write_weir_model(root, number)
    return project


def sqlmesh_project(root: Path, models: int) -> Path:
    """The same, with the file as a seed and an audit for each test."""
    for folder in ("models", "seeds"):
        (root / folder).mkdir(parents=True)
    (root / "config.yaml").write_text(yaml.safe_dump(_SQLMESH_CONFIG))
    (root / "seeds/orders.csv").write_text(_ORDERS)
    columns = ", ".join(map(" ".join, _TYPES.items()))
    (root / "models/orders.sql").write_text(_SQLMESH_SEED.format(columns))
    for number in range(models):
        write_sqlmesh_model(root, number)
    return root


def _published(database: Path, models: int) -> list[Any]:
    digest = "select count(*), sum(hash(id, shop_id, amount, status)) from analytics.{}"
    with duckdb.connect(database, read_only=True) as connection:
        return [connection.sql(digest.format(model_name(n))).fetchall() for n in range(models)]


class _Tool:
    """A project, and the four jobs on it. The edits are to the last model."""

    def __init__(self, models: int) -> None:
        self.models, self.last, self.edits = models, models - 1, count(1)


class _Weir(_Tool):
    root, database = WORK / "models-weir", ".weir/warehouse.duckdb"

    def first(self) -> Cost:
        weir_project(fresh(self.root.name), self.models)
        return self.again()

    def again(self) -> Cost:
        return timed([WEIR, "run"], self.root)

    def edit(self) -> Cost:
        write_weir_model(self.root, self.last, next(self.edits))
        return self.again()

    def diff(self) -> Cost:
        write_weir_model(self.root, self.last, next(self.edits))
        timed([WEIR, "dbt", "build", "--select", model_name(self.last)], self.root)
        return timed([WEIR, "diff", model_name(self.last)], self.root)


class _SQLMesh(_Tool):
    root, database = WORK / "models-sqlmesh", "peer.duckdb"

    def first(self) -> Cost:
        return timed([SQLMESH, *_PLAN], sqlmesh_project(fresh(self.root.name), self.models))

    def again(self) -> Cost:
        return timed([SQLMESH, "run"], self.root)

    def edit(self) -> Cost:
        write_sqlmesh_model(self.root, self.last, next(self.edits))
        return timed([SQLMESH, *_PLAN], self.root)

    def diff(self) -> Cost:
        write_sqlmesh_model(self.root, self.last, next(self.edits))
        timed([SQLMESH, *_PLAN, "dev"], self.root)
        model = f"analytics.{model_name(self.last)}"
        return timed([SQLMESH, "table_diff", "prod:dev", model, "--show-sample"], self.root)


_JOBS = {
    "first": "The first run",
    "again": "A run with nothing new",
    "edit": "One edit, to published",
    "diff": "The diff of one model",
}


def _growth(models: int) -> None:
    """Weir alone, once, by its CPU time and that of its dbt."""
    jobs, sizes = ("first", "again", "edit"), (models, 10 * models)
    seconds = [[getattr(tool, job)().cpu_seconds for job in jobs] for tool in map(_Weir, sizes)]
    print_header("CPU time of `weir run`", *(f"{size:,} models" for size in sizes), "Growth")
    for job, usual, large in zip(jobs, *seconds, strict=True):
        print_row(_JOBS[job], f"{usual:.1f} s", f"{large:.1f} s", f"{large / usual:.1f}x")


def run(only: Sequence[str], scale: float, runs: int) -> None:
    """The jobs are those above, and `growth`."""
    models = max(CHAIN, int(200 * scale))
    if not only or "growth" in only:
        _growth(models)
    if set(only) == {"growth"}:
        return
    tools = _Weir(models), _SQLMesh(models)
    if only and "first" not in only:
        for tool in tools:
            tool.first()
    print_header(f"{models:,} models with a test each", "Weir", "SQLMesh", "Weir's speed")
    for job, label in _JOBS.items():
        if not only or job in only:
            contenders = {tool.root.name: getattr(tool, job) for tool in tools}
            weir, peer = in_turn(contenders, runs).values()
            ours, theirs = (_published(tool.root / tool.database, models) for tool in tools)
            if ours != theirs:
                raise SystemExit(f"{label}: Weir published {ours}, and SQLMesh {theirs}")
            print_row(label, weir, peer, f"{peer.seconds / weir.seconds:.2f}x")
