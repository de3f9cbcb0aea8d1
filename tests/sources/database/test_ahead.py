"""The read that starts before Beam does hands each row over once."""

import sqlite3
import time
from contextlib import closing
from datetime import date

import pytest

from beam_ingest import limits
from beam_ingest.errors import DataError
from beam_ingest.model.plan import Delivery, Plan, Request
from beam_ingest.sources.database import ahead, reader
from tests.sources.database.tables import declare

COUNT = 3 * limits.BATCH_ROWS


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.setenv("WEIR_CONN_DB", f"sqlite:///{tmp_path}/db")
    with closing(sqlite3.connect(tmp_path / "db")) as database, database:
        database.execute("create table t (id int)")
        database.executemany("insert into t values (?)", zip(range(COUNT)))
    return Plan(
        load_id="load",
        table=declare({"id": "int64"}),
        request=Request(day=date(2027, 1, 2), run_id="run"),
        sequence=1,
        folder=str(tmp_path / "lake"),
        root=str(tmp_path),
        discards_all=False,
        deliveries=[Delivery(name="t", replaces="everything")],
    )


def ids(batches):
    return [int(id) for batch in batches for id in batch.rows["id"].to_pylist()]


@pytest.mark.parametrize("room", [1, limits.SHARD_BYTES])
def test_a_worker_goes_on_where_it_stopped_and_a_retry_starts_again(plan, monkeypatch, room):
    monkeypatch.setattr(limits, "SHARD_BYTES", room)
    read, reads = reader.read, []
    monkeypatch.setattr(reader, "read", lambda *given: reads.append(given) or read(*given))
    with ahead.reading_ahead([plan]):
        [piece] = ahead.cut_window(plan.deliveries[0], plan)
        deadline = time.monotonic() + 30
        while not reads:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        assert (ids(piece.read()), len(reads)) == (list(range(COUNT)), 1)
        assert (ids(piece.read()), len(reads)) == (list(range(COUNT)), 2)


def test_a_failure_reaches_the_worker(plan, monkeypatch):
    def cut_off(*given, read=reader.read):
        yield next(read(*given))
        raise DataError("cut off")

    monkeypatch.setattr(reader, "read", cut_off)
    with ahead.reading_ahead([plan]), pytest.raises(DataError, match="cut off"):
        ids(ahead.cut_window(plan.deliveries[0], plan)[0].read())
    wrong = plan.model_copy(update={"table": declare({"id": "int64"}, table="u")})
    with ahead.reading_ahead([wrong]), pytest.raises(DataError, match="'u'"):
        ahead.cut_window(plan.deliveries[0], wrong)
