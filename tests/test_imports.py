"""Imports run one way: dags -> weir -> beam_ingest."""

import ast
import subprocess
import sys

import pytest

from tests.support.project import REPOSITORY

AIRFLOW = {"airflow", "cosmos"}
BARRED = {
    "beam_ingest": {"weir", "dags", *AIRFLOW, "dbt", "dbt_common", "duckdb"},
    "weir": {"dags", *AIRFLOW, "tests", "samples"},
}


def imported(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.split(".")[0]


@pytest.mark.parametrize("package", BARRED)
def test_import_direction(package):
    files = list((REPOSITORY / package).rglob("*.py"))
    assert files
    found = [(f, name) for f in files for name in imported(f) if name in BARRED[package]]
    factory = REPOSITORY / "weir" / "dags"
    assert [(f, n) for f, n in found if not (f.parent == factory and n in AIRFLOW)] == []


def test_the_command_starts_without_the_heavy_libraries():
    code = "import sys, weir.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"airflow", "apache_beam", "dbt", "duckdb", "pyarrow", "pydantic"}.isdisjoint(loaded)


@pytest.mark.slow
def test_an_ingest_leaves_the_optional_libraries_out_and_importable(project):
    project.declare({"id": "int64"})
    project.deliver("orders.csv", "id\n1")
    code = """if True:
        import sys, weir.cli
        assert not weir.cli.app(["ingest"], standalone_mode=False)
        print(*sys.modules)
        import pandas, google.cloud.dataflow"""
    output = subprocess.check_output([sys.executable, "-c", code], cwd=project.root, text=True)
    loaded = set(output.splitlines()[-1].split())
    assert loaded & {"apache_beam", "pandas", "google.cloud.bigquery", "boto3"} == {"apache_beam"}
