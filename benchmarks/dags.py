"""How long the DAG file takes to parse, and a DAG's tasks under a real scheduler."""

import json
import subprocess
import sys
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

import yaml

from benchmarks.dag_features import feature_seconds
from benchmarks.inputs import FLIGHTS, Files
from benchmarks.loaders import fresh
from benchmarks.measure import BIN, print_header, print_row, timed
from benchmarks.models import CHAIN, weir_project
from tests.support.airflow import running_airflow
from tests.support.project import Project

_DAYS_AGO = count()
_PARSE = """
import runpy, time
import airflow.sdk, airflow.providers.standard.operators.python
started = time.perf_counter()
assert runpy.run_path("dags/pipelines.py")["dags"]
print(time.perf_counter() - started)
"""
# One task at a time, as DuckDB takes one writer.
_COSMOS_DEFAULT = """
from cosmos import DbtTaskGroup, ProfileConfig, ProjectConfig
from airflow.sdk import DAG

project = ProjectConfig(
    "{root}", models_relative_path="dbt_project/models", install_dbt_deps=False,
    manifest_path="{root}/target/manifest.json",
)
profile = ProfileConfig("weir", "local", "{root}/profiles.yml")
with DAG("cosmos_default", schedule=None, max_active_tasks=1):
    DbtTaskGroup("dbt", project_config=project, profile_config=profile)
"""


def _project(sources: int, models_each: int) -> Any:
    """Each source feeds chains of four models, and each model has two tests."""
    project = Project(fresh("dags"))
    for name in (f"source_{number}" for number in range(sources)):
        project.deliver(f"{name}.csv", "id\n1\n2")
        meta = {"ingest": {"files": f"{name}.csv", "mode": "replace"}}
        columns = [{"name": "id", "data_type": "int64"}]
        table = {"name": "part", "config": {"meta": meta}, "columns": columns}
        models = []
        for i in range(models_each):
            parent = f"ref('{name}_{i - 1}')" if i % 4 else f"source('{name}', 'part')"
            folder = "marts" if i % 4 == 3 else "staging"
            project.write(
                f"dbt_project/models/{folder}/{name}_{i}.sql", f"select id from {{{{ {parent} }}}}"
            )
            tested = [{"name": "id", "data_tests": ["unique", "not_null"]}]
            models.append({"name": f"{name}_{i}", "columns": tested})
        declared = {"sources": [{"name": name, "tables": [table]}], "models": models}
        project.write(f"dbt_project/models/{name}.yml", yaml.safe_dump(declared))
    return project


def _parse_seconds(project: Any, runs: int) -> float:
    timed([BIN / "dbt", "parse"], project.root)
    command = ["env", f"AIRFLOW_HOME={project.root}/.weir/airflow", sys.executable, "-c", _PARSE]
    outputs = (subprocess.check_output(command, cwd=project.root) for _ in range(runs))
    return median(float(output.split()[-1]) for output in outputs)


def _seconds(airflow: Any, dag: str, tasks: str = "dbt.%") -> float:
    airflow.passed(run := airflow.trigger(dag))
    [span] = airflow.sql(
        "select min(queued_dttm), max(end_date) from task_instance "
        "where dag_id = ? and run_id = ? and task_id like ?",
        *run,
        tasks,
    )
    start, end = map(datetime.fromisoformat, span)
    return (end - start).total_seconds()


def _load_seconds(airflow: Any, project: Any, job: Files, runs: int) -> float:
    def one_more() -> float:
        day = datetime.now(UTC).date() - timedelta(next(_DAYS_AGO))  # the sensor awaits today's
        (project.root / "landing" / f"{day}.csv").symlink_to(job.cached() / "part_0000.csv")
        return _seconds(airflow, "shop", "%")

    return median(one_more() for _ in range(runs))


def _parse(scale: float, runs: int) -> None:
    print_header("Airflow", "Time")
    examples = Project(fresh("samples"), examples=True)
    for label, project in (
        ("the examples", examples),
        ("50 sources and 500 models", _project(50, 10)),
    ):
        seconds = _parse_seconds(project, runs)
        print_row(f"parsing {label}, beyond Airflow's imports", f"{seconds:.2f} s")


def _features(scale: float, runs: int) -> None:
    """Once, as CPU times vary little."""
    models = max(2 * CHAIN, int(20 * scale))
    print_header("CPU time in a DAG", f"{models:,} models", f"{10 * models:,} models", "Growth")
    small = dict(feature_seconds(models))
    for label, large in feature_seconds(10 * models):
        print_row(label, f"{small[label]:.2f} s", f"{large:.2f} s", f"{large / small[label]:.1f}x")


def _floor(scale: float, runs: int) -> None:
    print_header("CPU time of a pass of the scheduler", "Weir's DAG", "Plain tasks")
    script = Path(__file__).with_name("scheduler_pass.py")
    for models in (int(200 * scale), int(2_000 * scale)):
        project = weir_project(fresh("dags"), models)
        timed([BIN / "dbt", "parse"], project.root)
        env = {
            "AIRFLOW_HOME": f"{project.root}/.weir/airflow",
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        }
        timed([sys.executable, "-P", script, "passes.json"], project.root, **env)
        passes = json.loads((project.root / "passes.json").read_text())
        print_row(f"{models:,} models", *(f"{seconds:.2f} s" for seconds in passes))


def _scheduler(scale: float, runs: int) -> None:
    print_header("Airflow", "Time")
    project = _project(1, 20)
    project.write("dags/peer.py", _COSMOS_DEFAULT.format(root=project.root))
    days = [Files("tiny", FLIGHTS, 10_000), Files("one-file", FLIGHTS, int(2_000_000 * scale))]
    project.declare(days[0].types, table="part", files="{date}.csv")
    dags = {"source_0": "Weir", "cosmos_default": "Cosmos's default mode"}
    with running_airflow(project) as airflow:
        loads = {job.rows: _load_seconds(airflow, project, job, runs) for job in days}
        rounds = [[_seconds(airflow, dag) for dag in dags] for _ in range(runs)]
    for rows, seconds in loads.items():
        print_row(f"a whole DAG that loads {rows:,} rows, with no model", f"{seconds:.0f} s")
    for label, times in zip(dags.values(), zip(*rounds, strict=True), strict=True):
        print_row(f"20 models and 40 tests: {label}", f"{median(times):.0f} s")


def run(only: Sequence[str], scale: float, runs: int) -> None:
    """The last two take minutes, so they run only when they are named."""
    jobs = {"parse": _parse, "features": _features, "floor": _floor, "scheduler": _scheduler}
    for name, job in jobs.items():
        if name in (only or ("parse", "features")):
            job(scale, runs)
