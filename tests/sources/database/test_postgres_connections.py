"""Connections that share the driver's handle behave as if each had its own."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest import mock

import adbc_driver_postgresql
import pytest

from beam_ingest.errors import DataError
from beam_ingest.sources.database.table import open_session
from tests.sources.database.tables import declare, load

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("database")]


@pytest.fixture
def db(postgres):
    return postgres.create_database()


def user_of(url):
    with open_session("db", url) as session:
        return session.rows("SELECT current_user::text")[0][0]


def test_the_driver_reads_the_catalog_once(db):
    with mock.patch("adbc_driver_postgresql.connect", wraps=adbc_driver_postgresql.connect) as made:
        user_of(db.url)
        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(user_of, [db.url] * 40)) == {"postgres"}
    assert made.call_count == 1


def test_each_connection_logs_in_for_itself(db):
    other = replace(db, user=f"user_of_{db.database}")
    assert user_of(db.url) == "postgres"
    with pytest.raises(DataError, match="does not exist"):
        user_of(other.url)
    db.execute(f"create user {other.user}")
    assert [user_of(other.url), user_of(db.url)] == [other.user, "postgres"]


def test_types_that_were_made_after_the_first_connection_are_read(db):
    user_of(db.url)
    db.execute(
        """create domain serial_number as int; create type mood as enum ('calm');
        create type visit as (mood mood);
        create table t (id serial_number primary key, mood mood, visits visit[]);
        insert into t values (1, 'calm', array[row('calm')::visit])"""
    )
    table = declare({"id": "int64", "mood": "string", "visits": "array<struct<mood string>>"})
    assert load(table, db.url) == [(1, "calm", [{"mood": "calm"}])]
