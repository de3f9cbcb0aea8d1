"""Whether a feature's time grows faster than its input: each at a usual size, and at ten times."""

import json
import sqlite3
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from zipfile import ZIP_DEFLATED, ZipFile

import yaml

from benchmarks.loaders import fresh
from benchmarks.measure import BIN, Cost, print_header, print_row, timed
from benchmarks.models import CHAIN, model_name, weir_project, write_weir_model
from tests.support.project import Project

# Each command may count on those before it, and can be repeated.
Commands = Iterator[tuple[str, Callable[[], Cost]]]
# A command is repeated only while it has taken less than this in all.
_SECONDS_TO_REPEAT = 2
_COLUMNS = [f"column_{number}" for number in range(10)]
_PARSE_DAGS = "import runpy; assert runpy.run_path('dags/pipelines.py')['dags']"


def _weir(root: Path, *arguments: str, **env: str) -> Callable[[], Cost]:
    return partial(timed, [BIN / "weir", *arguments], root, **env)


def _after(prepare: Callable[[], object], command: Callable[[], Cost]) -> Callable[[], Cost]:
    def both() -> Cost:
        prepare()
        return command()

    return both


def _edit_of(root: Path) -> Callable[[], object]:
    edits = count(1)
    return lambda: write_weir_model(root, 0, next(edits))


def _check(models: int) -> Commands:
    root = weir_project(fresh("scale"), models).root
    edit, check = _edit_of(root), _weir(root, "check", "--strict")
    forget = partial(fresh, "scale/.weir")
    yield "`weir check`, the first time", _after(forget, check)
    yield "`weir check` after one edit", _after(edit, check)


def _docs(models: int) -> Commands:
    edit = _edit_of(root := weir_project(fresh("scale"), models).root)
    docs, lineage = _weir(root, "docs"), _weir(root, "lineage", f"{model_name(0)}.amount")
    docs()
    yield "`weir docs` after one edit", _after(edit, docs)
    yield "`weir docs` again", docs
    yield "`weir lineage` after one edit", _after(edit, lineage)
    yield "`weir lineage` again", lineage


def _dags(models: int) -> Commands:
    root = weir_project(fresh("scale"), models).root
    _weir(root, "dbt", "parse")()
    parse = partial(timed, [sys.executable, "-c", _PARSE_DAGS], root, AIRFLOW_HOME=f"{root}/.weir")
    task = {"DAG_ID": "shop", "TASK_ID": f"dbt.{model_name(0)}"}
    running = {f"_AIRFLOW_PARSING_CONTEXT_{key}": value for key, value in task.items()}
    yield "Parsing the DAG file, with Airflow's imports", parse
    (as_task := partial(parse, **running))()  # a run's first task writes the slices
    yield "The same, as a model's task does", as_task


def _deploy(models: int) -> Commands:
    root = weir_project(fresh("scale"), models).root
    yield "`weir deploy --dry-run`", _weir(root, "deploy", "--dry-run")


def _published(models: int) -> Commands:
    root = weir_project(fresh("scale"), models).root
    (run := _weir(root, "run"))()
    _edit_of(root)()
    run()
    yield "`weir status`", _weir(root, "status")
    yield "`weir rollback --list`", _weir(root, "rollback", "--list")
    back, release = (_weir(root, "rollback", model_name(0), *more) for more in ((), ["--release"]))
    back()
    yield "`weir rollback` of one mart", _after(release, back)


def _adopt(models: int) -> Commands:
    def plain_project() -> None:
        (fresh("scale") / "dbt_project/models/marts").mkdir(parents=True)
        settings = {"name": "team", "profile": "team", "model-paths": ["dbt_project/models"]}
        (root / "dbt_project.yml").write_text(yaml.safe_dump(settings))
        for number in range(models):
            write_weir_model(root, number)

    root = fresh("scale")
    yield "`weir init .`", _after(plain_project, _weir(root, "init", "."))


def _dataform(tables: int) -> Commands:
    def target(number: int, prefix: str = "") -> dict[str, str]:
        return {"database": "p", "schema": "shop", "name": prefix + model_name(number)}

    def action(own: dict[str, str], parent: dict[str, str]) -> dict[str, object]:
        query = f"select * from `{'.'.join(parent.values())}` where id > 0"
        file = f"definitions/{own['name']}.sqlx"
        return {"target": own, "query": query, "dependencyTargets": [parent], "fileName": file}

    numbers = range(tables)
    graph = {
        "projectConfig": {"defaultDatabase": "p"},
        "declarations": [{"target": target(n, "raw_")} for n in numbers[::CHAIN]],
        "tables": [
            action(target(n), target(n - 1) if n % CHAIN else target(n, "raw_")) for n in numbers
        ],
        "assertions": [action(target(n, "assert_"), target(n)) for n in numbers],
    }
    root = fresh("scale")

    def new_project() -> None:
        Project(fresh("scale")).write("graph.json", json.dumps(graph))

    command = _weir(root, "import", "dataform", "graph.json")
    yield "`weir import dataform`", _after(new_project, command)


def _database(tables: int) -> Commands:
    file, root = fresh("scale-input") / "erp.sqlite", fresh("scale")
    with closing(sqlite3.connect(file)) as database, database:
        for n in range(tables):
            keys = f"id integer primary key, parent_id integer references table_{n // 2} (id)"
            database.execute(f"create table table_{n} ({keys}, {' text, '.join(_COLUMNS)} text)")
            database.execute(f"insert into table_{n} (id, parent_id) values (1, 1)")
    weir = partial(_weir, root, WEIR_CONN_ERP=f"sqlite:///{file}")
    add = _after(lambda: Project(fresh("scale")), weir("add", "erp", "erp"))
    yield "`weir add` of a whole database", add
    yield "`weir add --update`", weir("add", "erp", "--update")
    yield "`weir doctor`", weir("doctor")


def _pull(tables: int) -> Commands:
    project, names = Project(fresh("scale")), [f"table_{n}" for n in range(tables)]
    columns = {
        name: {"name": name, "type": "STRING", "index": n} for n, name in enumerate(_COLUMNS)
    }
    catalog = {"sources": {f"source.weir.erp.{name}": {"columns": columns} for name in names}}
    project.write("catalog.json", json.dumps(catalog))
    sources = {"sources": [{"name": "erp", "tables": [{"name": name} for name in names]}]}
    declare = partial(project.write, "dbt_project/models/_erp.yml", yaml.safe_dump(sources))
    pull = _weir(project.root, "pull", "--catalog", "catalog.json")
    yield "`weir pull --catalog`", _after(declare, pull)


def _first_ingest(project: Project, **env: str) -> Callable[[], Cost]:
    return _after(partial(fresh, "scale/.weir"), _weir(project.root, "ingest", **env))


def _zip(members: int) -> Commands:
    project = Project(fresh("scale"))
    project.declare({"id": "int64", "name": "string"}, files="orders.zip")
    rows = "id,name\n" + "".join(f"{n},name {n}\n" for n in range(100))
    with ZipFile(project.deliver("orders.zip", b""), "w", ZIP_DEFLATED) as archive:
        for number in range(members):
            archive.writestr(f"part_{number}.csv", rows)
    yield "Loading a zip archive", _first_ingest(project)


def _masks(rows: int) -> Commands:
    project, masked = Project(fresh("scale")), {"mask": "hash"}
    project.declare({"id": ("int64", masked), "email": ("string", masked), "amount": "int64"})
    lines = (f"{n},user{n}@example.com,{n % 1000}\n" for n in range(rows))
    project.deliver("orders.csv", "id,email,amount\n" + "".join(lines))
    yield "Loading two masked columns", _first_ingest(project, WEIR_MASK_KEY="0123456789abcdef" * 4)


def _nested(rows: int) -> Commands:
    project, items = Project(fresh("scale")), "array<struct<sku string, price numeric>>"
    project.declare({"id": "int64", "tags": "array<string>", "items": items})
    line = '{{"id": {0}, "tags": ["a", "b{0}"], "items": [{1}, {1}]}}\n'
    lines = (line.format(n, f'{{"sku": "s{n}", "price": {n % 1000}.5}}') for n in range(rows))
    project.deliver("orders.jsonl", "".join(lines))
    yield "Loading arrays of structs from JSON Lines", _first_ingest(project)


_JOBS: dict[Callable[[int], Commands], tuple[int, str]] = {
    _check: (200, "models"),
    _docs: (50, "models"),
    _dags: (200, "models"),
    _deploy: (20, "models"),
    _published: (20, "marts"),
    _adopt: (200, "models"),
    _dataform: (200, "tables"),
    _database: (30, "tables"),
    _pull: (100, "tables"),
    _zip: (100, "members"),
    _masks: (100_000, "rows"),
    _nested: (100_000, "rows"),
}


def _median(command: Callable[[], Cost], runs: int) -> Cost:
    costs = [command()]
    while len(costs) < runs and sum(cost.seconds for cost in costs) < _SECONDS_TO_REPEAT:
        costs.append(command())
    return Cost(*map(median, zip(*costs, strict=True)))


def run(only: Sequence[str], scale: float, runs: int) -> None:
    print_header("Job", "Usual size", "At that size", "At ten times that", "Growth of CPU time")
    for job, (usual, unit) in _JOBS.items():
        if not only or job.__name__.strip("_") in only:
            size = max(CHAIN, int(usual * scale))
            small = {label: _median(command, runs) for label, command in job(size)}
            for label, command in job(10 * size):
                large = _median(command, runs)
                growth = f"{large.cpu_seconds / small[label].cpu_seconds:.1f}x"
                print_row(label, f"{size:,} {unit}", small[label], large, growth)
