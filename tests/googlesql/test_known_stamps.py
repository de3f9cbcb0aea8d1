"""A table is read for its checksum only if it may have changed, and then it always is."""

from contextlib import closing, suppress
from types import SimpleNamespace
from unittest import mock

import duckdb
import pytest

from weir.googlesql.known_stamps import KnownStamps
from weir.sql import Relation
from weir.warehouse import duck
from weir.warehouse.base import WarehouseError
from weir.warehouse.duck import DuckWarehouse

ONE, OTHER = TABLES = Relation("d", "One"), Relation("d", "other")


@pytest.fixture
def path(tmp_path):
    with duckdb.connect(path := tmp_path / "warehouse.duckdb") as connection:
        connection.execute(
            "create schema d; create table d.One as select 1::bigint as n;"
            "create table d.other as select 7::bigint as n"
        )
    assert read_anew(path) == {"One", "other"}
    return path


def stamps_and_reads(warehouse):
    with mock.patch.object(duck, "_checksum", wraps=duck._checksum) as checksum:
        stamps = warehouse.stamps(TABLES)
    assert stamps == warehouse._stamps_anew(TABLES)
    return stamps, {call.args[1].name for call in checksum.call_args_list}


def read_anew(path):
    with closing(DuckWarehouse(path)) as warehouse:
        return stamps_and_reads(warehouse)[1]


def test_each_kind_of_write_counts_for_its_own_table_alone(path):
    with closing(DuckWarehouse(path)) as warehouse, closing(DuckWarehouse(path)) as writer:
        before, reads = stamps_and_reads(warehouse)
        assert not reads
        for sql in (
            "insert d.ONE select n from d.other",
            "update warehouse.d.one set n = 2 where n = 1",
            "delete d.one where n = 7",
            "merge d.one using d.other on false when not matched then insert row",
            "alter table d.one add column m string",
            "begin; insert d.one (n) values (3); commit",
            "execute immediate 'delete d.one where n = 3'; select error('later')",
            "truncate table d.one",
            "create or replace table d.one as select n + 1 as n from d.other",
            "drop table d.one; create table d.new as select 9 as n;alter table d.new rename to one",
        ):
            with suppress(WarehouseError):
                writer.rows(sql)
            now, reads = stamps_and_reads(warehouse)
            assert (now[ONE] != before[ONE], reads) == (True, {"One"}), sql
            before = now
        writer.publish({ONE: OTHER}, lambda _: (writer.stamps(TABLES), warehouse.stamps(TABLES)))
        assert stamps_and_reads(warehouse) == (dict.fromkeys(TABLES, before[OTHER]), set())
        # What a transaction saw is void if it fails, or if another writes meanwhile.
        writer.rows("insert d.other values (8)")
        with suppress(ZeroDivisionError):
            writer.publish({ONE: OTHER}, lambda _: (writer.stamps(TABLES), 1 / 0))
        assert stamps_and_reads(warehouse)[1] == {"other"}
        delete = "delete d.other where n = 8"
        writer.publish({ONE: OTHER}, lambda _: (writer.stamps(TABLES), warehouse.rows(delete)))
        assert stamps_and_reads(warehouse)[1] == {"One", "other"}
    assert read_anew(path) == set()
    with closing(DuckWarehouse(path)) as warehouse:
        warehouse.rows("drop schema d cascade")
        assert warehouse.stamps(TABLES) == {}


@pytest.mark.parametrize("is_in_log", [False, True])
def test_a_write_by_another_program_voids_them_all(path, is_in_log):
    with duckdb.connect(path) as connection:
        connection.execute(
            "pragma disable_checkpoint_on_shutdown;" * is_in_log + "update d.One set n = 2"
        )
    assert read_anew(path) == {"One", "other"}
    assert read_anew(path) == set()


def test_a_file_system_with_a_coarse_clock_proves_nothing(path):
    found = SimpleNamespace(st_ino=1, st_size=0, st_mtime_ns=10**9, st_ctime_ns=10**9)
    with mock.patch("weir.googlesql.known_stamps.Path.stat", lambda *_, **__: found):
        for _ in range(2):
            with closing(duckdb.connect(path)) as connection:
                (known := KnownStamps()).load(path, path.parent / "kept")
                assert known.read([ONE], lambda _: {}) == {}
                known.read([ONE], lambda _: {ONE: "stamp"})
                known.save(path, path.parent / "kept", connection)


def test_a_stamp_that_a_write_overtook_is_not_kept():
    def overtaken(tables):
        known.forget("d.one")
        return dict.fromkeys(tables, "old")

    (known := KnownStamps()).read(TABLES, overtaken)
    assert known.read(TABLES, lambda new: dict.fromkeys(new, "new")) == {ONE: "new", OTHER: "old"}
