"""Each fault ends in the tables of a clean run, or in a clear stop with the old tables whole."""

import os
import random
from contextlib import suppress
from datetime import UTC, datetime
from unittest import mock

import duckdb
import pymysql
import pytest

from beam_ingest.model.request import Request, run_id
from beam_ingest.pipeline import job
from tests.support import faults
from tests.support.http_server import serve
from weir.project.declarations import read_declarations
from weir.project.settings import load_settings
from weir.steps.ingest.commit import commit
from weir.steps.ingest.extract import extract
from weir.steps.ingest.load import StalePlan
from weir.steps.ingest.plan import make_plan
from weir.warehouse import connect
from weir.warehouse.base import WarehouseError

OLD, NEW = [(1, "old"), (2, "same")], [(1, "new"), (2, "same"), (3, "new")]


def deliver(project, rows):
    project.deliver("orders.csv", "id,name\n" + "".join(f"{id},{name}\n" for id, name in rows))


def loaded_once(project, mode="append"):
    """A table that holds OLD, with NEW delivered."""
    merging = {"key": "id"} if mode == "merge" else {}
    project.declare({"id": "int64", "name": "string"}, mode=mode, **merging)
    deliver(project, OLD)
    project.ingest()
    deliver(project, NEW)


def assert_clean(project):
    assert project.rows() == NEW
    assert project.ledger("status, rows_loaded") == [("loaded", 2), ("loaded", 3)]
    assert len(list(project.root.glob(".weir/lake/loads/shop/orders/*"))) <= 1


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["replace", "append", "merge"])
def test_kill_at_every_step_then_rerun(project, mode):
    loaded_once(project, mode)
    for step in faults.STEPS:
        faults.kill_after(project, step, "ingest")
        assert project.rows() == (NEW if step == "committed" else OLD)
    project.ingest()
    assert_clean(project)


@pytest.mark.slow
def test_kill_while_a_table_is_retyped(project):
    loaded_once(project)
    project.declare({"id": "string", "name": "string"})
    for step in ("committed", (f"{faults.DUCK}.rows", "create or replace table `raw_shop`")):
        faults.kill_after(project, step, "ingest", "--full-refresh")
    project.ingest()
    assert project.rows() == [(str(id), name) for id, name in NEW]


@pytest.mark.slow
def test_kill_while_building_and_publishing(project):
    for name in ("a", "b"):
        sql = "select count(*) as n from {{ source('shop', 'orders') }}"
        project.write(f"dbt_project/models/marts/{name}.sql", sql)
    both = "select a.n as first, b.n as second from analytics.a as a, analytics.b as b"
    loaded_once(project)
    deliver(project, OLD)
    project.weir("run")
    deliver(project, NEW)
    for step in (("weir.steps.build.build", ""), (f"{faults.DUCK}._copy", "")):
        faults.kill_after(project, step, "run")
        assert project.query(both) == [(2, 2)]
    project.weir("run")
    assert project.query(both) == [(3, 3)]


@pytest.mark.slow
def test_kill_during_a_poll(project):
    def pages(request):
        return {"rows": [{"id": 1}] if request.params["page"] == "1" else []}

    with serve(pages) as api:
        project.env["WEIR_CONN_API"] = api.url
        paginate = {"type": "page", "param": "page"}
        http = {"connection": "api", "records": "rows", "paginate": paginate}
        project.declare({"id": "int64"}, http=http)
        faults.kill_after(project, ("beam_ingest.stores.storage.write", "page-00001"), "ingest")
        [half] = project.root.glob(".weir/lake/replies/shop/orders/*")
        aged = half.rename(half.with_name(run_id(datetime(2020, 1, 1, tzinfo=UTC))))
        project.ingest()
    assert project.rows() == [(1,)]
    assert not aged.exists()


def test_beam_runs_each_shard_twice(project):
    loaded_once(project)
    once = job.extract_shard
    with mock.patch.object(job, "extract_shard", lambda *a: [once(*a), once(*a)][0]):
        project.ingest()
    assert len(list(project.root.glob(".weir/lake/loads/shop/orders/*/rows-*"))) == 2
    assert_clean(project)


def test_the_answer_to_a_commit_is_lost(project):
    loaded_once(project)
    with faults.after("committed", mock.Mock(side_effect=WarehouseError("connection reset"))):
        assert "loaded" in project.ingest().out
    assert_clean(project)


def test_a_file_changes_while_it_is_read(project):
    loaded_once(project)
    with faults.after(
        ("beam_ingest.pipeline.extract.type_batch", ""), lambda: deliver(project, NEW * 2)
    ):
        assert "changed while it was read" in project.ingest(status=1).err
    assert project.rows() == OLD


@pytest.fixture
def steps(project):
    """Plan and extract now, and commit later, as a scheduler's tasks do."""
    with mock.patch.dict(os.environ):
        settings = load_settings(project.root)

    def prepare():
        [table] = read_declarations(project.root).select([])
        request = Request(day=datetime.now(UTC).date(), run_id=run_id(datetime.now(UTC)))
        with connect(settings) as warehouse:
            plan = make_plan(table, request, settings, warehouse)
        extract([plan])

        def finish():
            with connect(settings) as warehouse:
                return commit(warehouse, plan)

        return finish

    return prepare


def test_an_old_run_retried_after_a_newer_one_changes_nothing(project, steps):
    project.declare({"id": "int64", "name": "string"}, mode="replace")
    deliver(project, OLD)
    winner, loser = steps(), steps()
    entries = winner()
    deliver(project, NEW)
    project.ingest()
    assert winner() == entries
    with pytest.raises(StalePlan):
        loser()
    assert_clean(project)


@pytest.mark.parametrize("step", ["planned", "shard written", "extracted"])
def test_another_run_commits_the_table_first(project, steps, step):
    loaded_once(project)
    rival = [steps()]
    with faults.after(step, lambda: rival and rival.pop()()):
        project.ingest()
    assert_clean(project)


@pytest.mark.slow
def test_a_backfill_beside_the_schedule(project):
    project.declare({"id": "int64"}, files="{date}.csv")
    for day in range(1, 10):
        project.deliver(f"2026-12-0{day}.csv", f"id\n{day}")
    backfill = ("--from", "2026-12-01", "--to", "2026-12-05")
    runs = [project.start("weir", "ingest", *more) for more in ((), backfill, ())]
    outputs = [run.communicate() for run in runs]
    assert [run.returncode for run in runs] == [0, 0, 0], outputs
    assert project.rows() == [(day,) for day in range(1, 10)]


@pytest.mark.slow
@pytest.mark.parametrize(("room", "words"), [(100_000, "lake"), (2_600_000, "warehouse")])
def test_a_full_disk(project, room, words):
    loaded_once(project)
    noise = random.Random(0)
    for part in range(4):
        rows = "".join(f"{i},{noise.randbytes(20).hex()}\n" for i in range(10_000))
        project.deliver(f"orders_{part}.csv", "id,name\n" + rows)
    result = faults.ingest_with_room_for(project, room)
    assert (result.status, words in result.err, "too large" in result.err) == (1, True, True), (
        result
    )
    assert project.rows() == OLD
    project.ingest()
    assert project.value("select count(*) from raw_shop.orders") == 40_003


@pytest.mark.slow
def test_another_program_holds_the_warehouse(project):
    loaded_once(project)
    with duckdb.connect(project.root / ".weir/warehouse.duckdb"):
        project.env["WEIR_LOCK_TIMEOUT"] = "0"
        assert "Close it, then run again" in project.run("weir", "ingest", status=1).err
        del project.env["WEIR_LOCK_TIMEOUT"]
        patient = project.start("weir", "ingest")
        assert "Waiting" in patient.stderr.readline()
    assert patient.communicate()[0] and patient.returncode == 0
    assert_clean(project)


@pytest.fixture
def large_source(project, mariadb):
    database = mariadb.create_database()
    database.execute(
        """create table orders (id int primary key, shelf int, note text, changed_at datetime,
            key (shelf))
        select seq as id, seq as shelf, repeat('x', 100) as note,
            '2024-01-01' + interval seq second as changed_at
        from seq_1_to_300000; analyze table orders"""
    )
    project.env["WEIR_CONN_SHOP"] = database.url
    return database


@pytest.mark.slow
def test_the_database_goes_away_mid_read(project, large_source, monkeypatch):
    def hang_up():
        sql = "select id from information_schema.processlist where db = database()"
        for (id,) in large_source.execute(f"{sql} and id <> connection_id()"):
            with suppress(pymysql.Error):
                large_source.execute(f"kill {id}")

    database = {"connection": "shop", "parallelism": 1}
    project.declare({"id": "int64", "note": "string"}, database=database, mode="replace")
    project.ingest()
    # At the first, small batch, so that the rest of the table is not yet in the socket's buffer.
    monkeypatch.setattr("beam_ingest.sources.database.mysql_rows.BATCH_BYTES", 1 << 16)
    with faults.after(("beam_ingest.sources.database.reader.Batch", ""), hang_up):
        assert "Connection 'shop'" in project.ingest(status=1).err
    assert project.value("select count(*) from raw_shop.orders") == 300_000


@pytest.mark.slow
def test_rows_move_between_shards_while_they_are_read(project, large_source):
    def move():
        large_source.execute(
            "update orders set shelf = 300001 - id, changed_at = '2024-02-01' "
            "where id in (1, 100000, 200000, 300000)"
        )

    columns = {"id": "int64", "shelf": "int64", "changed_at": "datetime"}
    database = {"connection": "shop", "split_by": "shelf", "parallelism": 4}
    project.declare(columns, database=database, mode="merge", key="id", cursor="changed_at")
    with faults.after("shard written", move):
        project.ingest()
    project.ingest()
    sql = "select count(*), count(distinct id), countif(id <> shelf) from raw_shop.orders"
    assert project.query(sql) == [(300_000, 300_000, 4)]
