"""`weir airflow` on a scratch project, driven through Airflow's REST API."""

import json
import os
import re
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from urllib.parse import quote

import httpx

from tests.support.ports import free_port
from tests.support.project import BIN, REPOSITORY

PATIENCE = 900

# As a user would change them: a schedule that has ended, and no long wait to retry.
BY_HAND = """
from datetime import UTC, datetime, timedelta

for dag in dags.values():
    if dag.dag_id != "shared":
        dag.end_date = datetime(2021, 1, 1, tzinfo=UTC)
    for task in dag.tasks:
        task.retries, task.retry_delay = min(task.retries, 1), timedelta(seconds=1)
"""


def until(find, what):
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(0.5)
    return found


def in_status(project):
    """What `weir status` says has failed, by name."""
    health = json.loads(project.weir("status", "--format", "json", status=None).out)
    of_tables = ((table["name"], each) for table in health["tables"] for each in table["failures"])
    return {
        **{f"{table} {each['name']}": each["message"] for table, each in of_tables},
        **{each["name"]: each["message"] for each in health["failures"]},
        **{mart["name"]: mart["reason"] for mart in health["marts"] if mart["state"] == "held"},
    }


class Airflow:
    def __init__(self, project, process, url, password):
        self.process, self.url, self.password = process, url, password
        self.home = project.root / ".weir" / "airflow"
        self.client = httpx.Client(base_url=url, timeout=120, trust_env=False)
        login = {"username": "admin", "password": password}
        token = self.client.post("/auth/token", json=login).json()["access_token"]
        self.client.headers["Authorization"] = f"Bearer {token}"

    def call(self, method, path, body=None):
        for _ in range(3):  # SQLite may refuse a write while the scheduler makes its own
            reply = self.client.request(method, f"/api/v2/{path}", json=body)
            if "Database error" not in reply.text:
                break
        assert reply.is_success, reply.text
        return reply.json()

    def sql(self, query, *values):
        with closing(sqlite3.connect(self.home / "airflow.db", timeout=60)) as database:
            return database.execute(query, values).fetchall()

    def unpause(self, dag):
        def is_known():
            assert not (errors := self.sql("select stacktrace from import_error")), errors
            return self.sql("select 1 from serialized_dag where dag_id = ?", dag)

        until(is_known, f"the DAG {dag}")
        self.call("PATCH", f"dags/{dag}", {"is_paused": False})

    def pause_and_wait(self, dag):
        """Lets every run end, then keeps Assets from starting this DAG."""
        busy = """select 1 from dag_run where state in ('queued', 'running')
            union all select 1 from asset_dag_run_queue"""
        until(lambda: not self.sql(busy), "the runs to end")
        if self.sql("select 1 from dag where dag_id = ? and not is_paused", dag):
            self.call("PATCH", f"dags/{dag}", {"is_paused": True})

    def trigger(self, dag, **conf):
        self.unpause(dag)
        run = self.call("POST", f"dags/{dag}/dagRuns", {"logical_date": None, "conf": conf})
        return dag, run["dag_run_id"]

    def runs(self, dag):
        return self.sql("select dag_id, run_id from dag_run where dag_id = ? order by id", dag)

    def ended(self, run):
        """The state of each task, once the run has ended."""
        where = "where dag_id = ? and run_id = ?"
        ended = f"select 1 from dag_run {where} and state in ('success', 'failed')"
        until(lambda: self.sql(ended, *run), run)
        return dict(self.sql(f"select task_id, state from task_instance {where}", *run))

    def passed(self, run):
        states = self.ended(run)
        failed = [task for task, state in states.items() if state not in ("success", "skipped")]
        assert not failed, self.sql("select task_id, value from xcom where key = 'cause'") or failed
        return states

    def clear(self, run, *tasks, downstream=False):
        body = {"dag_run_id": run[1], "task_ids": tasks, "include_downstream": downstream}
        body |= {"dry_run": False, "only_failed": False}
        self.call("POST", f"dags/{run[0]}/clearTaskInstances", body)

    def mark(self, run, task, state):
        path = f"dags/{run[0]}/dagRuns/{quote(run[1])}/taskInstances/{task}"
        self.call("PATCH", path, {"new_state": state})

    def log(self, run, task):
        """As the web server shows it."""
        path = f"dags/{run[0]}/dagRuns/{quote(run[1])}/taskInstances/{task}/logs/1"
        return json.dumps(self.call("GET", path))

    def everything_kept(self):
        """Airflow's whole database (XCom, rendered templates, DAGs) and all its logs."""
        with closing(sqlite3.connect(self.home / "airflow.db", timeout=60)) as database:
            dump = "\n".join(database.iterdump())
        return dump + "".join(log.read_text(errors="replace") for log in self.home.rglob("*.log"))


@contextmanager
def running_airflow(project, more_lines=""):
    dag_file = (REPOSITORY / "dags" / "pipelines.py").read_text()
    project.write("dags/pipelines.py", dag_file + BY_HAND + more_lines)
    brisk = {
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
        "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.4",
    }
    with subprocess.Popen(
        [BIN / "weir", "airflow", "--port", str(free_port())],
        cwd=project.root,
        env=os.environ | project.env | brisk,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            said = ""
            while not (login := re.search(r"at (\S+)\. Log in as admin with (\w+)", said)):
                line = process.stdout.readline()
                assert line, said
                said += line
            yield Airflow(project, process, *login.groups())
        finally:
            process.terminate()
