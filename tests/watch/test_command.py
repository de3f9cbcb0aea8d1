"""`weir watch`, as a process that sees one sitting's edits."""

import signal
import subprocess
from contextlib import contextmanager
from threading import Timer

import psutil
import pytest

from tests.support.project import BIN
from weir.project.settings import load_settings
from weir.warehouse.duck_file import open_file
from weir.watch import worker
from weir.watch.replies import Stopped

MART = "dbt_project/models/marts/totals.sql"
SQL = "select id, amount * {} as total from {{{{ ref('orders') }}}}"
TESTS = """
models:
  - name: totals
    columns: [{name: id, data_tests: [unique]}, {name: total, data_tests: [not_null]}]
"""


@contextmanager
def watching(project):
    """Gives the process, and a function that saves files and returns the answer to that."""
    with subprocess.Popen(
        [BIN / "weir", "watch"],
        cwd=project.root,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        # A test run in the background would hand on that it ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:

        def save(files, until=("Done in", "Failed in")):
            for path, text in files.items():
                project.write(f"{path}.new", text).replace(project.root / path)
            lines = []
            for line in process.stdout:
                lines.append(line)
                if line.startswith(until):
                    break
            answer = "".join(lines)
            assert "Traceback" not in answer, answer
            return answer

        (watchdog := Timer(600, process.kill)).start()
        try:
            assert "Watching" in save({}, "Watching")
            yield process, save
        finally:
            watchdog.cancel()
            process.kill()


@pytest.mark.slow
def test_each_save_is_checked_built_tested_and_compared(project, warm):
    project.declare({"id": "int64", "amount": "int64"})
    project.deliver("orders.csv", "id,amount\n1,10\n2,20")
    project.write("dbt_project/models/orders.sql", "select * from {{ source('shop', 'orders') }}")
    project.write("dbt_project/models/other.sql", "select 1 as a")
    project.write(schema := "dbt_project/models/marts/_marts.yml", TESTS)
    project.write(MART, SQL.format(1))
    project.weir("run")
    with watching(project) as (process, save):
        assert "no difference in totals" in save({MART: SQL.format("(2 - 1)")})
        answer = save({MART: SQL.format("if(id = 1, 2, 1)")})
        assert "Check   3 passed\nModels  1 built\nTests   2 passed\n" in answer
        assert "totals, against analytics.totals" in answer
        assert "1 changed" in answer
        # Another process can use the warehouse, and readers see no draft.
        assert project.value("select sum(total) from dbt_marts.totals") == 40
        assert project.value("select sum(total) from analytics.totals") == 30

        answer = save({MART: SQL.format("nullif(id, 2)")})
        assert "Rows that fail test not_null_totals_total" in answer
        assert "Failed in" in answer
        assert f"{MART}:1: error: totals: Unrecognized name: idd" in save({MART: SQL.format("idd")})
        assert save({MART: SQL.format("{{ factor(")}).count("dbt stopped") == 1
        assert "Failed in" in save({schema: "models: ["})
        macro = "{{% macro factor() %}}{}{{% endmacro %}}".format
        save({(file := "dbt_project/macros/factor.sql"): macro(3)})
        assert "_marts.yml" in save({MART: SQL.format("{{ factor() }}")})

        # The macro is saved during a build, which is kept waiting for the warehouse until then.
        with open_file(project.root / ".weir/warehouse.duckdb"):
            save({schema: TESTS}, until="Waiting")
            project.write(file, macro(5))
        assert "Done in" in save({})
        assert "Models  1 built" in save({})
        assert project.value("select sum(total) from dbt_marts.totals") == 150

        workers = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        assert process.communicate()[0].strip() == "Interrupted."
        assert process.returncode == 130
        assert len(workers) == 2
        assert not any(each.is_running() for each in workers)
    # The record and the manifest are those of the last draft.
    assert "last edit" not in project.weir("diff", "totals").text
    assert "Models     3 unchanged" in project.weir("run").out
    assert project.value("select sum(total) from analytics.totals") == 150


@pytest.mark.slow
def test_a_worker_that_has_grown_or_died_is_replaced(project, monkeypatch, tmp_path):
    (tmp_path / "growing.py").write_text(
        "import os, pickle, signal, sys\n"
        "signal.signal(signal.SIGINT, signal.SIG_DFL)\n"
        "from weir.watch.replies import Done\n"
        "for peak in range(4):\n"
        "    pickle.load(sys.stdin.buffer)\n"
        "    os.write(1, pickle.dumps(os.getpid()) + pickle.dumps(Done(peak)))\n"
        "pickle.load(sys.stdin.buffer)  # it dies during this request, and not before\n"
    )
    monkeypatch.setattr(worker, "PROGRAM", [tmp_path / "growing.py"])

    def answers(count):
        each, found = worker.Worker("build", load_settings(project.root), ""), []
        for _ in range(count):
            each.begin()
            found += each.replies()
            each.renew()
        each.close()
        return found

    first, _, _, stopped, renewed = answers(5)
    assert isinstance(stopped, Stopped)
    assert renewed != first
    monkeypatch.setattr(worker, "MOST_GROWTH", 0)
    first, second, third = answers(3)
    assert first == second != third


@pytest.mark.parametrize(("target", "message"), [("prod", "not run on prod"), ("dev", "add --yes")])
def test_on_a_cloud_target_it_does_not_just_start(project, target, message):
    project.env |= {"WEIR_TARGET": target, "WEIR_GCP_PROJECT": "acme", "WEIR_BUCKET": "acme"}
    project.env |= {"WEIR_GCP_REGION": "europe-west3", "WEIR_DEVELOPER": "ana"}
    assert message in project.weir("watch", status=2).err
