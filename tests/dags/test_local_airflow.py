"""The DAGs under a real scheduler on DuckDB. The tests share one Airflow, and no data."""

import os
import re
import shutil
import socket
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import httpx
import psutil
import pytest

from tests.support.airflow import in_status, running_airflow, until
from tests.support.airflow_alerts import Webhook, receiving
from tests.support.airflow_project import add_two_sources
from tests.support.commands import call
from tests.support.http_server import Response, serve
from tests.support.masks import ANA, KEY, hash_of
from tests.support.project import BIN, Project
from tests.support.standins import published_tables
from weir.records.step_failures import Step, write_steps
from weir.steps.withheld_errors import WITHHELD
from weir.warehouse.duck import DuckWarehouse

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("local_airflow")]

BUILD = "dbt.dbt_producer_watcher"
# A trained model, and files with an export. test_cloud_airflow.py has a database and an API.
EXAMPLES = ("census", "flights")
API_KEY, HOOK_KEY = "key-0f-the-crm", "key-0f-the-hook"
HEADER = "order_id,customer_id,region\n"
TILL = """sources:
  - name: till
    schema: raw_till
    config: {meta: {pipeline: {schedule: "@daily"}}}
    tables:
      - name: sales
        config:
          meta:
            ingest:
              {database: {connection: till}, mode: merge, key: id, cursor: id, deletes: mirror}
        columns: [{name: id, data_type: int64}]
      - name: days
        config: {meta: {ingest: {files: days_*.csv, mode: append}}}
        columns: [{name: day, data_type: date, config: {meta: {format: "%m/%d/%Y"}}}]
"""


# Once a store has a manager, a model and a test end in an error that quotes the name.
MANAGER = "Clearname"
PROTECTED = {
    "models/staging/stg_managers.sql": "{{ config(materialized='table') }} "
    "select cast(manager as int64) as id from {{ source('shop', 'stores') }}",
    "models/staging/stg_stores.sql": "select manager from {{ source('shop', 'stores') }}",
    "tests/no_manager.sql": "select 1 from {{ ref('stg_stores') }} "
    "where if(manager is null, false, error(manager))",
}
PERSONAL_COLUMNS = """\
          - {name: manager, data_type: string, config: {meta: {optional: true}}}
          - {name: phone, data_type: string, config: {meta: {optional: true, mask: hash}}}
"""


@pytest.fixture(scope="module")
def alerts():
    with receiving(Webhook) as server:
        yield server


@pytest.fixture(scope="module")
def crm():
    """It gives its `refusals` first."""
    refusals = []
    customers = [{"customer_id": 7, "email": ANA}]
    with serve(lambda request: refusals.pop() if refusals else customers) as api:
        yield SimpleNamespace(url=api.url, requests=api.requests, refusals=refusals)


@pytest.fixture(scope="module")
def project(tmp_path_factory, alerts, crm):
    project = add_two_sources(Project(tmp_path_factory.mktemp("airflow") / "p", examples=True))
    project.write("dbt_project/models/marts/constants.sql", "select 1 as one limit 0")
    project.write("dbt_project/models/staging/_till.yml", TILL)
    shop = "dbt_project/models/staging/_shop.yml"
    project.write(shop, (project.root / shop).read_text() + PERSONAL_COLUMNS)
    for path, text in PROTECTED.items():
        project.write(f"dbt_project/{path}", text)
    project.env = {
        "WEIR_CONN_TILL": "sqlite:///till.sqlite",
        "WEIR_CONN_CRM": f"{crm.url}?apikey={API_KEY}",
        "WEIR_ALERT_WEBHOOK": f"http://127.0.0.1:{alerts.port}/{HOOK_KEY}",
        "WEIR_MASK_KEY": KEY,
        "WEIR_LOCK_TIMEOUT": "900",
    }
    return project


@pytest.fixture(scope="module")
def started(project):
    with running_airflow(project) as airflow:
        yield airflow
        family = psutil.Process(airflow.process.pid).children(recursive=True)
    assert airflow.process.returncode == 0
    _, alive = psutil.wait_procs(family, timeout=5)
    assert [process for process in alive if process.status() != "zombie"] == []


def deliver(project, name, text):
    return project.write(f"samples/landing/{name}", text)


def deliver_first_day(project):
    deliver(project, "orders/2020-01-01/a.csv", HEADER + "1,7,north\n")
    deliver(project, "orders/2020-01-01/_DONE", "")
    deliver(project, "stores.csv", "opened_at\n2020-01-01 00:00:00\n")


def awaited_day():
    return datetime.now(ZoneInfo("Europe/Berlin")).date() - timedelta(days=1)


@pytest.fixture
def airflow(started, project, alerts, crm):
    """With no run under way, an empty warehouse, and no file of the shop."""
    started.pause_and_wait("shared")
    for folder in (".weir/lake", "samples/landing/orders"):
        shutil.rmtree(project.root / folder, ignore_errors=True)
    for path in project.root.glob(".weir/warehouse.duckdb*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    alerts.received.clear()
    crm.requests.clear()
    return started


def test_it_listens_on_loopback_only_and_needs_a_login(airflow):
    family = psutil.Process(airflow.process.pid).children(recursive=True)
    ids = {process.pid for process in family}
    listening = {c.laddr for c in psutil.net_connections() if c.pid in ids and c.status == "LISTEN"}
    assert [f"http://{ip}:{port}" for ip, port in listening] == [airflow.url]
    assert httpx.get(f"{airflow.url}/api/v2/dags", trust_env=False).status_code == 401


def test_the_examples_publish_what_weir_run_does(airflow, project, examples, alerts):
    runs = [airflow.trigger(name) for name in EXAMPLES]
    examples.weir("run", *EXAMPLES)
    expected = published_tables(examples, folders=EXAMPLES)
    for run in runs:
        assert set(airflow.passed(run).values()) == {"success"}
    examples_only = SimpleNamespace(root=examples.root, weir=project.weir)
    assert published_tables(examples_only, folders=EXAMPLES) == expected
    assert all(expected.values())
    [ours], [theirs] = ([*(p.root / "exports").rglob("*.csv")] for p in (project, examples))
    assert ours.read_bytes() == theirs.read_bytes()
    events = airflow.sql("select name from asset_event join asset on asset.id = asset_id")
    assert {(f"analytics.{mart}",) for mart in expected} <= set(events)
    assert "census_people" in airflow.log(runs[0], BUILD)
    summary = airflow.log(runs[1], "finish")
    assert re.search(r"flights.flights +4,500 rows loaded", summary)
    assert re.search(r"analytics.airlines +published, 10 rows", summary)
    assert alerts.received == []


def test_a_late_marker_and_stale_data_alert_once_while_the_rest_loads(airflow, project, alerts):
    deliver_first_day(project)
    deliver(project, f"orders/{(awaited := awaited_day())}/half.csv", HEADER + "2,7,north\n")
    states = airflow.ended(airflow.trigger("shop"))
    failed = {task for task, state in states.items() if state != "success"}
    assert failed == {"raw_orders.wait", "freshness", "finish"}
    assert project.query("select * from analytics.totals") == [("north", 1)]
    [message] = alerts.received
    assert f"raw_orders.wait: orders/{awaited}/_DONE did not arrive" in message
    assert "shop.stores is stale" in message
    found = in_status(project)
    assert found.keys() == {"shop.orders wait", "freshness of shop"}
    assert found["shop.orders wait"] == f"orders/{awaited}/_DONE did not arrive in time."
    assert HOOK_KEY not in airflow.everything_kept()


def test_shared_waits_for_both_sources_and_a_failed_poll_is_retried(airflow, project, crm, alerts):
    deliver_first_day(project)
    assert airflow.ended(airflow.trigger("shop"))["publish"] == "success"
    alerts.received.clear()
    crm.refusals.append(Response({"message": f"bad key {API_KEY} of {ANA}"}, 401))
    assert airflow.passed(airflow.trigger("shared"))["analytics.customer_orders"] == "skipped"
    before = len(airflow.runs("shared"))
    airflow.passed(run := airflow.trigger("crm", **{"from": "2020-01-01", "to": "2020-01-02"}))
    tries = "select try_number from task_instance where run_id = ? and task_id like '%.commit'"
    assert airflow.sql(tries, run[1]) == [(2,)]
    assert {request.params["day"] for request in crm.requests} == {"2020-01-01", "2020-01-02"}
    triggered = until(lambda: airflow.runs("shared")[before:], "the Asset to start shared")
    assert set(airflow.passed(triggered[0]).values()) == {"success"}
    assert project.query("select * from analytics.customer_orders") == [(7, 1)]
    assert project.query("select * from analytics.buyers") == [(7,)]
    assert alerts.received == []
    assert project.query("select email from raw_crm.customers") == [(hash_of(ANA),)]
    assert "HTTP 401" in (kept := airflow.everything_kept())
    assert [secret for secret in (API_KEY, KEY, ANA) if secret in kept] == []


def test_a_mart_that_empties_waits_until_a_run_allows_it(airflow, project, alerts):
    project.query("create schema analytics")
    project.query("create table analytics.constants as select 1 as one")
    assert airflow.ended(airflow.trigger("shared"))["publish"] == "failed"
    assert "--allow-shrink constants" in in_status(project)["constants"]
    assert 'its DAG with {"allow_shrink": ["constants"]}' in alerts.received.pop()
    assert airflow.ended(airflow.trigger("shared", allow_shrink="constant"))["start"] == "failed"
    alert = alerts.received.pop()
    assert "Did you mean 'constants'?" in alert
    pasted = alert.rpartition("Once that is mended: ")[2]
    allowed = """ --conf '{"allow_shrink": ["constants"]}'"""
    call(project.root, "sh", "-c", pasted + allowed, PATH=f"{BIN}:{os.defpath}")
    airflow.passed(airflow.runs("shared")[-1])
    assert project.query("select * from analytics.constants") == []
    assert "constants" not in in_status(project)
    states = airflow.passed(airflow.trigger("shared", rollback=["constants"]))
    assert project.query("select * from analytics.constants") == [(1,)]
    assert states["analytics.constants"] == "success"


def test_nothing_gets_a_mart_past_a_failing_test_and_no_error_leaks(airflow, project, alerts):
    deliver_first_day(project)
    project.weir("run", "shop", "crm")
    with closing(DuckWarehouse(project.root / ".weir/warehouse.duckdb")) as warehouse:
        write_steps(warehouse, {Step("freshness", "shop"): "shop.stores is stale"})
    deliver(project, "orders/2020-01-02/twice.csv", HEADER + "1,7,south\n")
    deliver(project, "orders/2020-01-02/_DONE", "")
    store = f"{datetime.now(UTC):%F %T},{MANAGER}\n"
    deliver(project, "stores.csv", "opened_at,manager\n" + store * 2)
    states = airflow.ended(run := airflow.trigger("shop", **{"from": "2020-01-02"}))
    assert states[BUILD] == states["publish"] == "failed"
    assert states["analytics.totals"] == "skipped"
    assert project.query("select * from analytics.store_count") == [(2,)]
    [message] = alerts.received
    assert "source_unique_shop_orders_order_id: Got 1 result" in message
    command = message.partition("Rows: weir ")[2].splitlines()[0].split()
    assert project.weir(*command, "--format=csv").out.split() == ["unique_field,n_records", "1,2"]
    assert f"Log: {airflow.url}/dags/shop/runs/" in message
    assert """airflow dags trigger shop --conf '{"from": "2020-01-02"}'""" in message
    # The test is listed once, and the source is fresh again.
    assert {"build of shop", "freshness of shop"}.isdisjoint(found := in_status(project))
    assert "test source_unique_shop_orders_order_id" in found

    for node in ("stg_managers", "no_manager"):
        assert f"weir query --error {node}" in airflow.log(run, BUILD)
        assert MANAGER in project.weir("query", "--error", node, status=1).text
    assert WITHHELD in message
    assert MANAGER not in message + airflow.everything_kept() + str(found)

    # Not even a task that is marked as a success by hand.
    airflow.mark(run, BUILD, "success")
    airflow.clear(run, "dbt.stg_orders", "dbt.totals", "publish", "analytics.totals")
    shared = airflow.trigger("shared")
    assert airflow.ended(run)["publish"] == "failed"
    assert airflow.ended(shared)["analytics.customer_orders"] == "skipped"
    assert project.query("select * from analytics.totals") == [("north", 1)]
    assert project.query("select * from analytics.customer_orders") == [(7, 1)]


def test_clearing_an_old_run_whose_plan_expired_loads_what_is_due_once(airflow, project):
    deliver_first_day(project)
    airflow.ended(old := airflow.trigger("shop"))
    deliver(project, "orders/2020-01-02/_DONE", "")
    deliver(project, "orders/2020-01-02/b.csv", HEADER + "3,7,south\n")
    deliver(project, "stores.csv", "opened_at\nsoon\n")
    shutil.rmtree(project.root / ".weir/lake/loads/shop")
    airflow.clear(old, "raw_orders.commit", "raw_stores.commit", downstream=True)
    states = airflow.ended(old)
    assert (states["raw_stores.commit"], states[BUILD]) == ("failed", "success")
    assert project.rows() == [(1, 7, "north"), (3, 7, "south")]
    assert sorted(project.query("select * from analytics.totals")) == [("north", 1), ("south", 1)]
    assert states["analytics.store_count"] == "skipped"
    assert [name for name in in_status(project) if "stores" in name] == ["shop.stores stores.csv"]


def test_a_run_by_hand_verifies_and_applies_an_edit_forward(airflow, project):
    with closing(sqlite3.connect(project.root / "till.sqlite", isolation_level=None)) as till:
        till.executescript("create table sales (id int); insert into sales values (1), (2), (3)")
        deliver(project, "days_1.csv", "day\n03/14/2024")
        project.ingest("till")
        till.execute("delete from sales where id = 1")
    project.write("dbt_project/models/staging/_till.yml", TILL.replace("%m/%d", "%d/%m"))
    deliver(project, "days_2.csv", "day\n03/04/2024")
    airflow.passed(airflow.trigger("till", verify=True, forward=True))
    assert project.query("select id from raw_till.sales order by 1") == [(2,), (3,)]
    days = project.query("select day from raw_till.days order by 1")
    assert days == [("2024-03-14",), ("2024-04-03",)]


def test_a_backfill_loads_its_days(airflow, project, crm):
    airflow.unpause("crm")
    before = len(airflow.runs("crm"))
    day = {"from_date": "2020-01-01T00:00:00Z", "to_date": "2020-01-01T12:00:00Z"}
    airflow.call("POST", "backfills", {"dag_id": "crm", **day})
    airflow.passed(until(lambda: airflow.runs("crm")[before:], "the backfill")[0])
    assert [request.params["day"] for request in crm.requests] == ["2020-01-01"]


def test_a_port_in_use_is_named(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert f"Port {port} is not free" in project.weir("airflow", "--port", port, status=2).text


def test_without_the_extra_it_says_what_to_install(project, monkeypatch):
    monkeypatch.setattr("weir.cli.airflow.find_spec", lambda name: None)
    assert "make install-all" in project.weir("airflow", status=2).text


def test_a_run_passes_over_what_has_not_changed(airflow, project, alerts):
    project.weir("run", "titanic")
    states = airflow.passed(run := airflow.trigger("titanic"))
    assert {state for task, state in states.items() if "raw_" not in task} == {"success"}
    log = airflow.log(run, BUILD)
    assert "Models: 3 unchanged" in log and "Running with dbt" not in log

    airflow.passed(run := airflow.trigger("titanic", select="titanic_female_survivors", all=True))
    assert "Models: 2 unchanged, 1 built" in airflow.log(run, BUILD)
    assert alerts.received == []
