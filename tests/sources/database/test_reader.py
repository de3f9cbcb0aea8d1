"""The reader, with the typing step behind it, against real servers."""

import random
import sqlite3
import subprocess
import threading
import traceback
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pytest

from beam_ingest.convert.rows import type_batch
from beam_ingest.errors import DataError
from beam_ingest.sources.database import reader, split
from beam_ingest.sources.database.table import open_table
from tests.sources.database.tables import REJECTED, declare, endless, ids, load, only, typed
from tests.support import servers

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("database")]
SERVERS = ["mariadb", "postgres"]


@dataclass(frozen=True)
class SqliteFile:
    path: Path
    scheme = "sqlite"

    @property
    def url(self):
        return f"sqlite:///{self.path}"

    def execute(self, sql, rows=None):
        with closing(sqlite3.connect(self.path)) as connection, connection:
            if rows is None:
                connection.executescript(sql)
            else:
                connection.executemany(sql.replace("%s", "?"), rows)


@pytest.fixture(params=[*SERVERS, "sqlite"])
def db(request, tmp_path):
    if request.param == "sqlite":
        return SqliteFile(tmp_path / "source.sqlite")
    return request.getfixturevalue(request.param).create_database()


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


VALUES = {
    "mariadb": [
        ("decimal(38,18)", "1.000000000000000001", "string", "1.000000000000000001"),
        ("decimal(38,18)", "1.000000000000000001", "numeric", REJECTED),
        ("decimal(65,30)", "-1.5", "numeric", Decimal("-1.5")),
        ("decimal(9,3)", "1.234", "numeric", Decimal("1.234")),
        ("decimal(9,3)", "-0.001", "numeric", Decimal("-0.001")),
        ("decimal(9,3) zerofill", "1.5", "numeric", Decimal("1.5")),
        ("decimal(9,3)", "1.5", "string", "1.500"),
        ("decimal(9,0)", "-15", "numeric", Decimal(-15)),
        ("decimal(40,2)", "1e30", "numeric", REJECTED),
        ("int(5) zerofill", "42", "int64", 42),
        ("int(5) zerofill", "42", "string", "00042"),
        ("year", "2024", "int64", 2024),
        ("date", "'2024-02-29'", "string", "2024-02-29"),
        ("date", "'2024-02-29'", "datetime", datetime(2024, 2, 29)),
        ("date", "'0000-01-01'", "date", REJECTED),
        ("datetime", "'2024-02-29'", "date", date(2024, 2, 29)),
        ("time(3)", "'01:02:03.004'", "string", "01:02:03.004"),
        ("double", "1e-3", "numeric", Decimal("0.001")),
        ("double", "1712640249000000", "int64", 1712640249000000),
        ("tinyint(1)", "5", "int64", 5),
        ("tinyint(1)", "5", "bool", REJECTED),
        ("bit(1)", "1", "bool", True),
        ("bigint unsigned", "18446744073709551615", "numeric", Decimal(2**64 - 1)),
        ("bigint unsigned", "18446744073709551615", "int64", REJECTED),
        ("float", "16777216", "float64", 16777216.0),
        ("float", "0.1", "float64", 0.1),
        ("double", "0.30000000000000004e0", "float64", 0.30000000000000004),
        ("time", "'30:00:00'", "string", "30:00:00"),
        ("time", "'30:00:00'", "time", REJECTED),
        ("timestamp null", "'2024-07-01 01:00:00'", "timestamp", utc(2024, 6, 30, 23)),
        ("datetime(6)", "'2024-07-01 01:00:00.000001'", "timestamp", utc(2024, 7, 1, 1, 0, 0, 1)),
        ("varchar(9) charset latin1", "'Köln'", "string", "Köln"),
        ("text collate utf8mb4_bin", "'😀 a\\n\\0 '", "string", "😀 a\n\0 "),
        ("varchar(9)", "''", "string", ""),
        ("blob", "X'00FBFFF5'", "bytes", b"\x00\xfb\xff\xf5"),
        ("blob", "X'FF'", "string", REJECTED),
        ("enum('a','b')", "'b'", "string", "b"),
        ("bit(3)", "b'101'", "int64", 5),
        ("float(10,2)", "1234567.88", "numeric", Decimal("1234567.88")),
        ("date", "'2021-00-09'", "string", "2021-00-09"),
        ("point", "point(1, 2)", "string", "POINT(1 2)"),
    ],
    "postgres": [
        ("numeric(38,18)", "1.000000000000000001", "string", "1.000000000000000001"),
        ("numeric(38,18)", "1.000000000000000001", "numeric", REJECTED),
        ("numeric", "1.234", "numeric", Decimal("1.234")),
        ("numeric", "'NaN'", "numeric", REJECTED),
        ("money", "1234.5", "numeric", Decimal("1234.5")),
        ("real", "0.1", "float64", 0.1),
        ("float8", "-1712640249000000", "numeric", Decimal(-1712640249000000)),
        ("float8", "123456789012345678", "int64", REJECTED),
        ("smallint", "5", "int64", 5),
        ("bool", "true", "bool", True),
        ("date", "'2024-03-04'", "date", date(2024, 3, 4)),
        ("date", "'infinity'", "date", REJECTED),
        ("date", "'0044-03-15 BC'", "date", REJECTED),
        ("time", "'24:00:00'", "time", REJECTED),
        ("timestamptz", "'2024-07-01 01:00:00'", "timestamp", utc(2024, 6, 30, 23)),
        ("timestamptz", "'2024-07-01 01:00:00'", "datetime", datetime(2024, 6, 30, 23)),
        ("text", "'😀 Köln'", "string", "😀 Köln"),
        ("bytea", "'\\x00ff'", "bytes", b"\x00\xff"),
        ("int[]", "'{1,2}'", "json", "[1,2]"),
        ("bit(3)", "B'101'", "int64", 5),
        ("bit(3)", "B'101'", "string", "101"),
        ("bit(1)", "B'1'", "bool", True),
        ("varbit", "B'100000001'", "bytes", b"\x01\x01"),
        ("varbit", "repeat('1', 64)::varbit", "numeric", Decimal(2**64 - 1)),
        ("varbit", "repeat('1', 64)::varbit", "int64", REJECTED),
        ("varbit", "repeat('1', 20000)::varbit", "float64", REJECTED),
        ("text", "'abcd'", "bytes", b"abcd"),
        ("char(9)", "'[1]'", "json", "[1]"),
        ("inet", "'10.0.0.1'", "string", "10.0.0.1"),
        ("inet", "'10.0.0.1/8'", "string", "10.0.0.1/8"),
        ("interval", "'30 hours'", "string", "PT30H"),
    ],
    "sqlite": [
        ("integer", "'many'", "int64", REJECTED),
        ("integer", "1.5", "int64", REJECTED),
        ("integer", "9223372036854775807", "int64", 2**63 - 1),
        ("real", "1.234", "numeric", Decimal("1.234")),
        ("real", "0.1 + 0.2", "float64", 0.1 + 0.2),
        ("text", "'0171'", "string", "0171"),
        ("text", "X'FF'", "string", REJECTED),
        ("blob", "X'00FF'", "bytes", b"\x00\xff"),
        ("datetime", "'2024-07-01T01:00:00+02:00'", "timestamp", utc(2024, 6, 30, 23)),
    ],
}


@pytest.mark.parametrize(
    ("kind", "stored", "literal", "declared", "expected"),
    [(kind, *case) for kind, cases in VALUES.items() for case in cases],
)
def test_a_value_is_exact_or_rejected(request, tmp_path, kind, stored, literal, declared, expected):
    # A database for each of these would take longer to make and delete than the test.
    db = SqliteFile(tmp_path / "db") if kind == "sqlite" else request.getfixturevalue(kind)
    name = f"t_{uuid4().hex}"
    db.execute(f"create table {name} (v {stored}); insert into {name} values (null), ({literal})")
    loaded = load(declare({"v": declared}, table=name), db.url)
    assert loaded == [(None,), expected if expected is REJECTED else (expected,)]
    assert load(declare({"v": declared}, table=name, where="v is null"), db.url) == [(None,)]


def test_the_catalog_gives_the_key_and_the_types_to_declare(db):
    price = "decimal(9,3)"
    if db.scheme == "postgresql":
        db.execute(f"create domain amount as {price}; create domain price as amount")
        price = "price"
    db.execute(f"create table t (a int, p {price}, b int, primary key (b, a))")
    with open_table(declare({"a": "int64"}), db.url) as found:
        columns = found.columns.values()
    assert [column.field.types[0] for column in columns] == ["int64", "numeric", "int64"]
    assert [column.name for column in columns if column.leads_key] == ["b"]
    assert sorted(found.primary_key) == ["a", "b"]


@only("postgres")
def test_a_domain_is_read_as_its_base_and_a_composite_is_no_number(db):
    db.execute(
        "create domain bits as bit(3); create domain flags as bits; create type box1 as (n int);"
        "create table t (v flags, w box1); insert into t values (B'101', row(5))"
    )
    assert load(declare({"v": "int64", "w": "json"}), db.url) == [(5, '{"n":5}')]
    with pytest.raises(DataError, match="'w' is of type box1, which is no int64"):
        load(declare({"w": "int64"}), db.url)


@pytest.mark.parametrize(
    ("db", "stored", "odd", "odd_as"),
    [
        ("mariadb", "date", "0000-00-00", (None,)),
        ("mariadb", "datetime", "2023-02-30", REJECTED),
        ("mariadb", "timestamp null", "0000-00-00", (None,)),
        ("postgres", "date", "infinity", REJECTED),
        ("postgres", "timestamp", "infinity", REJECTED),
        ("postgres", "timestamptz", "infinity", REJECTED),
    ],
    indirect=["db"],
)
def test_a_format_does_not_apply_to_a_stored_date(db, stored, odd, odd_as):
    in_utc = {"mysql": "sql_mode = 'allow_invalid_dates', time_zone = '+00:00'"}
    db.execute(
        f"set {in_utc.get(db.scheme, 'timezone = utc')}; create table t (v {stored}, w text);"
        f"insert into t values ('2024-03-04', '2024-04-03'), ('{odd}', null)"
    )
    day = {"date": date(2024, 3, 4), "datetime": datetime(2024, 3, 4), "timestamp": utc(2024, 3, 4)}
    for kind, expected in day.items():
        for format in ("%Y-%d-%m", "%Y-%d-%m %H:%M:%S", "%Y-%d-%m %H:%M:%S%z", "epoch_seconds"):
            columns = {"v": {"data_type": kind, "format": format}}
            assert load(declare(columns), db.url) == [(expected,), odd_as]
    swapped = {"data_type": "date", "format": "%Y-%d-%m"}
    assert load(declare({"v": swapped, "w": swapped}), db.url)[0] == (day["date"], day["date"])


@only("postgres")
@pytest.mark.parametrize("odd", [None, "infinity", "-infinity", "0044-03-15 BC", "10000-01-01"])
@pytest.mark.parametrize(
    ("stored", "declared", "good"),
    [
        ("date", "date", [date.min, date(1999, 12, 31), date.max]),
        ("timestamp", "datetime", [datetime.min, datetime(1969, 1, 2, 3, 4, 5, 6), datetime.max]),
        ("timestamptz", "timestamp", [utc(1, 1, 1), datetime.max.replace(tzinfo=UTC)]),
    ],
)
def test_a_date_out_of_range_is_shown_and_spoils_no_other(db, stored, declared, good, odd):
    values = ", ".join(f"('{value}')" if value else "(null)" for value in (odd, None, *good, odd))
    db.execute(f"set timezone = utc; create table t (v {stored}); insert into t values {values}")
    [batch] = reader.read(table := declare({"v": declared}), db.url, "TRUE")
    rows, rejects = type_batch(batch, table)
    assert rows["v"].to_pylist() == ([None, *good] if odd else [None, None, *good, None])
    shown = [odd.split()[0] in raw for raw in rejects["raw"].to_pylist()]
    assert shown == ([True, True] if odd else [])


@only(*SERVERS)
def test_a_format_does_not_apply_to_a_stored_time(db):
    db.execute("create table t (v time); insert into t values ('01:02:03')")
    table = declare({"v": {"data_type": "time", "format": "%H:%S:%M"}})
    assert load(table, db.url) == [(time(1, 2, 3),)]


def test_floats_survive(db):
    draw = random.Random(1)
    floats = [draw.uniform(-9, 9) * 10.0 ** draw.randint(-300, 300) for _ in range(500)]
    db.execute("create table t (v double precision)")
    db.execute("insert into t values (%s)", rows := [(number,) for number in floats])
    assert load(declare({"v": "float64"}), db.url) == rows


@only("mariadb")
@pytest.mark.parametrize("kind", ["date", "datetime"])
def test_a_day_that_does_not_exist_is_rejected_alone(db, kind):
    db.execute(
        f"set sql_mode = 'allow_invalid_dates'; create table t (at {kind});"
        "insert into t values ('2023-02-29'), (null), ('0987-01-02')"
    )
    real = date(987, 1, 2) if kind == "date" else datetime(987, 1, 2)
    assert load(declare({"at": kind}), db.url) == [(None,), (real,), REJECTED]


@only("mariadb")
def test_a_placeholder_in_where_is_explained(db):
    db.execute("create table t (v text); insert into t values ('?')")
    assert typed(declare({"v": "string"}), db.url, "v = '?'") == [("?",)]
    with pytest.raises(DataError, match="outside quotes"):
        typed(declare({"v": "string"}), db.url, "v = ?")


@only("postgres", "sqlite")
def test_values_of_every_length_survive(db):
    draw = random.Random(2)
    lengths = [0, 1, 250, 251, 255, 256, 65535, 65536, 300_000, *range(240, 520)]
    rows = [(n, draw.choice([None, "é" * n]), draw.randbytes(n)) for n in lengths]
    db.execute("create table t (n int, s text, b bytea)")
    db.execute("insert into t values (%s, %s, %s)", rows)
    loaded = load(declare({"n": "int64", "s": "string", "b": "bytes"}), db.url)
    assert Counter(loaded) == Counter(rows)


def test_names_are_matched_and_quoted(db):
    ddl = 'create table "My `T" ("order" int, "UnitPrice" int, "a\'b %s" int, extra int)'
    fill = 'insert into "My `T" values (1, 2, 3, 4)'
    db.execute(("set sql_mode = ansi_quotes; " if db.scheme == "mysql" else "") + f"{ddl}; {fill}")
    columns = {
        "order": "int64",
        "unit_price": "int64",
        "odd": {"data_type": "int64", "from": "a'b %s"},
        "later": {"data_type": "int64", "optional": True},
    }
    table = declare(columns, table="my `t")
    [batch] = reader.read(table, db.url, "TRUE")
    assert (batch.rows.column_names, batch.undeclared) == (list(columns)[:3], ("extra",))
    assert load(table, db.url) == [(1, 2, 3, None)]


def test_names_that_differ_in_meaning_do_not_match(db):
    ddl = 'create table t ("Price (€)" int); insert into t values (5)'
    db.execute(("set sql_mode = ansi_quotes; " if db.scheme == "mysql" else "") + ddl)

    def price(origin):
        return {"data_type": "int64", "from": origin}

    assert load(declare({"euros": price("price €")}), db.url) == [(5,)]
    with pytest.raises(DataError, match=r"no column 'Price \(\$\)'"):
        load(declare({"dollars": price("Price ($)")}), db.url)
    dropped = {"data_type": "int64", "optional": True}
    assert load(declare({"price": dropped, "euros": price("Price (€)")}), db.url) == [(None, 5)]


@only(*SERVERS)
def test_a_table_in_another_schema(db):
    other = f"{db.database}_2"
    db.execute(f"create schema {other}; create view {other}.v as select 7 as id")
    assert ids(declare({"id": "int64"}, table=f"{other}.v"), db.url) == [7]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (declare({"id": "int64"}, table="order"), "no table 'order'. Did you mean 'orders'"),
        (declare({"prise": "int64"}, table="orders"), "no column 'prise'. Did you mean 'price'"),
        (declare({"id": "int64"}, table="orders", split_by="idd"), "Did you mean 'id'"),
        (declare({"id": "int64"}, table="orders", where="colour = 1"), "colour"),
    ],
)
def test_a_wrong_name_is_explained(db, table, message):
    db.execute("create table orders (id int, price int)")
    with pytest.raises(DataError, match=message):
        load(table, db.url)


def test_a_window_is_half_open_and_holds_null_cursors(db):
    stored = "timestamp" if db.scheme == "postgresql" else "datetime(6)"
    db.execute(
        f"create table t (id int, at {stored}); insert into t values (1, null), "
        "(2, '2024-07-01 10:00:00.999998'), (3, '2024-07-01T10:00:00.999999'), "
        "(4, '2024-07-01 11:00'), (4, '2024-07-01 11:00'), (5, '2024-07-02'), (6, '2001-01-01')"
    )
    where = "id < 6 or id > 6 -- not six"
    table = declare({"id": "int64", "at": "datetime"}, "at", where=where)
    lower = datetime(2024, 7, 1, 10, 0, 0, 999999)
    assert ids(table, db.url, lower, datetime(2024, 7, 2)) == [1, 3, 4, 4]
    assert ids(table, db.url, None, lower) == [1, 2]
    assert reader.smallest_cursor(table, db.url) == lower - timedelta(microseconds=1)

    in_tokyo = {"data_type": "timestamp", "timezone": "Asia/Tokyo"}
    table = declare({"id": "int64", "at": in_tokyo}, "at", where=where)
    assert ids(table, db.url, utc(2024, 7, 1, 2)) == [1, 4, 4, 5]
    assert reader.smallest_cursor(table, db.url) == utc(2024, 7, 1, 1, 0, 0, 999998)

    table = declare({"id": "int64"}, "id", where=where)
    assert ids(table, db.url, 3, 5) == [3, 4, 4]
    assert reader.smallest_cursor(table, db.url) == 1
    assert reader.smallest_cursor(declare({"id": "int64"}, "id", where="id > 9"), db.url) is None


def test_an_instant_is_not_shifted_by_the_server_or_by_timezone(db):
    stored, offset = {"mysql": ("timestamp", "")}.get(db.scheme, ("timestamptz", "+02"))
    db.execute(
        f"create table t (at {stored}); "
        f"insert into t values ('2024-07-01 00:59:59{offset}'), ('2024-07-01 01:00:00{offset}')"
    )
    table = declare({"at": {"data_type": "timestamp", "timezone": "Asia/Tokyo"}}, "at")
    assert load(table, db.url, utc(2024, 6, 30, 23)) == [(utc(2024, 6, 30, 23),)]
    assert reader.smallest_cursor(table, db.url) == utc(2024, 6, 30, 22, 59, 59)
    assert abs(reader.cut(table, db.url, None, None).clock - datetime.now(UTC)).total_seconds() < 60


@only("postgres")
@pytest.mark.parametrize(("zone", "hours"), [("Etc/GMT+5", -5), ("Etc/GMT-5", 0)])
def test_a_naive_clock_is_the_earlier_of_local_time_and_utc(db, zone, hours):
    db.execute(f"create table t (at date); alter database {db.database} set timezone = '{zone}'")
    clock = reader.cut(declare({"at": "date"}, "at"), db.url, None, None).clock
    assert round((clock.replace(tzinfo=UTC) - datetime.now(UTC)) / timedelta(hours=1)) == hours


@pytest.mark.parametrize(
    ("db", "stored", "zeros"),
    [
        ("mariadb", "date", ["0000-00-00", "2021-00-09", "2021-03-00"]),
        ("mariadb", "datetime not null, index (at)", ["0000-00-00", "2021-00-09 10:00:00"]),
        ("mariadb", "timestamp not null, index (at)", ["0000-00-00"]),
        ("sqlite", "text", ["0000-00-00 00:00:00", "2021-00-09"]),
    ],
    indirect=["db"],
)
def test_zero_dates_are_null_counted_and_in_every_window(db, stored, zeros):
    db.execute(f"create table t (at {stored})")
    db.execute("insert into t values (%s)", [(day,) for day in [*zeros, "2022-01-15"]])
    table = declare({"at": "date" if stored == "date" else "datetime"}, "at")
    [predicate] = reader.cut(table, db.url, date(2023, 1, 1), date(2024, 1, 1)).predicates
    assert typed(table, db.url, predicate) == [(None,)] * len(zeros)
    assert sum(batch.zero_dates for batch in reader.read(table, db.url, "TRUE")) == len(zeros)
    assert reader.smallest_cursor(table, db.url).year == 2022


@only(*SERVERS)
def test_a_cursor_stored_as_text_is_refused(db):
    db.execute("create table t (at varchar(20))")
    with pytest.raises(DataError, match="declared date, but the database holds it as varchar"):
        reader.cut(declare({"at": "date"}, "at"), db.url, None, None)


@only("sqlite")
def test_a_cursor_that_sqlite_cannot_compare_is_rejected(db):
    db.execute("create table t (at); insert into t values ('2020/01/15'), ('')")
    assert load(declare({"at": "date"}, "at"), db.url, date(2024, 1, 1)) == [(None,), REJECTED]


@pytest.mark.parametrize("key", ["id", "skewed", "day, id", "code"])
@pytest.mark.parametrize("lower", [None, 100])
def test_ranges_are_even_and_cover_each_row_once(db, monkeypatch, key, lower):
    monkeypatch.setattr(split, "MIN_RANGE_ROWS", 50)
    db.execute(
        f"create table t (id int, skewed bigint, day date, code varchar(9), primary key ({key}))"
    )
    first = date(2020, 1, 1)
    rows = [(n, n**7, str(first + timedelta(n // 9)), f"c{n}") for n in range(400)]
    db.execute("insert into t values (%s, %s, %s, %s)", rows)
    table = declare({"id": "int64"}, "id")
    parts = [typed(table, db.url, p) for p in reader.cut(table, db.url, lower, None).predicates]
    assert sorted(row for part in parts for (row,) in part) == list(range(lower or 0, 400))
    assert len(parts) == 4
    assert max(map(len, parts)) < 2.2 * min(map(len, parts))


@only("sqlite")
def test_long_rows_come_a_few_at_a_time(db, monkeypatch):
    monkeypatch.setattr("beam_ingest.limits.SHARD_BYTES", 25_000)
    monkeypatch.setattr("beam_ingest.limits.CHUNK_BYTES", 1)
    columns = {f"c{number}": "string" for number in range(1100)}
    db.execute(f"create table t ({', '.join(columns)})")
    db.execute("insert into t (c9) values (%s)", [("a",)] * 20 + [("é" * 5000,)] * 9)
    sizes = [len(batch.rows) for batch in reader.read(declare(columns), db.url, "TRUE")]
    assert (sum(sizes), max(sizes)) == (29, 2)


@only("sqlite")
def test_a_key_that_is_null_is_in_one_range(db, monkeypatch):
    monkeypatch.setattr(split, "MIN_RANGE_ROWS", 50)
    db.execute("create table t (id int, code text primary key)")
    db.execute("insert into t values (%s, %s)", [(n, n if n % 9 else None) for n in range(400)])
    assert len(reader.cut(table := declare({"id": "int64"}), db.url, None, None).predicates) == 4
    assert ids(table, db.url) == list(range(400))


def test_a_small_table_or_an_unindexed_column_is_not_split(db, monkeypatch):
    db.execute("create table t (shop int, id int, primary key (shop, id))")
    db.execute("insert into t values (1, %s)", [(n,) for n in range(40)])

    def filled_ranges(**settings):
        table = declare({"id": "int64"}, split_by="id", **settings)
        predicates = reader.cut(table, db.url, None, None).predicates
        return sum(bool(typed(table, db.url, predicate)) for predicate in predicates)

    assert filled_ranges(parallelism=3) == 1
    monkeypatch.setattr(split, "MIN_RANGE_ROWS", 10)
    assert (filled_ranges(), filled_ranges(parallelism=3)) == (1, 3)


@pytest.mark.parametrize(("key", "ranges"), [("primary key", 4), ("", 1)])
def test_rows_that_change_between_ranges_are_each_read_once(db, monkeypatch, key, ranges):
    monkeypatch.setattr(split, "MIN_RANGE_ROWS", 10)
    db.execute(f"create table t (id int {key}, version int); create index by_it on t (version)")
    db.execute("insert into t values (%s, %s)", [(n, 100 + n) for n in range(40)])
    table = declare({"id": "int64", "version": "int64"}, "version", split_by="version")
    first, *others = reader.cut(table, db.url, 100, None).predicates
    rows = typed(table, db.url, first)
    db.execute("update t set version = 239 - version")
    rows += [row for predicate in others for row in typed(table, db.url, predicate)]
    assert (sorted(id for id, _ in rows), 1 + len(others)) == (list(range(40)), ranges)


def test_a_version_that_a_late_range_holds_hides_no_change_to_an_early_one(
    db, monkeypatch, project
):
    monkeypatch.setattr(split, "MIN_RANGE_ROWS", 10)
    db.execute("create table orders (id int primary key, version int)")
    db.execute("insert into orders values (%s, %s)", [(n, n) for n in range(20)])
    read, turn = reader.read, threading.Lock()
    changed = []

    def read_then_change(*arguments):
        with turn:
            batches = list(read(*arguments))
            if not changed:
                early = batches[0].rows["id"][0].as_py()
                changed.append(early)
                db.execute(f"update orders set version = 50 where id = {early}")
                db.execute(f"update orders set version = 9000 where id = {19 - int(early)}")
        return iter(batches)

    monkeypatch.setattr(reader, "read", read_then_change)
    project.env["WEIR_CONN_SHOP"] = db.url
    columns, database = {"id": "int64", "version": "int64"}, {"connection": "shop"}
    project.declare(columns, database=database, mode="merge", key="id", cursor="version")
    project.ingest()
    project.ingest()
    assert sorted(version for _, version in project.rows())[-2:] == [50, 9000]


@only(*SERVERS)
def test_a_read_can_be_abandoned(db):
    batches = endless(db, db.url)
    assert next(batches).rows.nbytes < 16 << 20
    batches.close()


@only(*SERVERS)
@pytest.mark.parametrize("is_connection_lost", [True, False])
def test_a_read_that_is_cut_off_raises(db, is_connection_lost):
    batches = endless(db, db.url)
    next(batches)
    if db.scheme == "mysql":
        [(reading,)] = db.execute(
            "select id from information_schema.processlist "
            "where db = database() and info like 'SELECT `filler`%'"
        )
        db.execute(f"kill {'connection' if is_connection_lost else 'query'} {reading}")
    else:
        db.execute(
            f"select pg_{'terminate' if is_connection_lost else 'cancel'}_backend(pid) from "
            "pg_stat_activity where datname = current_database() and application_name = 'weir'"
        )
    with pytest.raises(DataError, match=r"^Connection 'db': .*(connection|interrupt|cancel)"):
        for _ in range(100):
            next(batches)


@only("sqlite")
def test_a_damaged_or_missing_sqlite_file_raises(db):
    table = declare({"id": "string"})
    with pytest.raises(DataError, match="does not exist"):
        load(table, db.url)
    assert not db.path.exists()
    db.execute("create table t (id)")
    db.execute("insert into t values (%s)", [(n,) for n in range(50_000)])
    with db.path.open("r+b") as file:
        file.seek(-8192, 2)
        file.write(bytes(4096))
    with pytest.raises(DataError, match="SQLite"):
        load(table, db.url)


@only("sqlite")
def test_a_sqlite_column_may_change_type_late(db):
    db.execute("create table t (v)")
    db.execute("insert into t values (%s)", [(None,)] * 40_000 + [(1,), ("x",), (0.5,)])
    batches = reader.read(declare({"v": "string"}), db.url, "TRUE")
    values = pa.concat_tables(batch.rows for batch in batches)["v"]
    assert (values.null_count, values.drop_null().to_pylist()) == (40_000, ["1", "x", "0.5"])


@only(*SERVERS)
def test_the_session_cannot_write(db):
    body = {
        "mysql": "deterministic begin insert into log values (1); return 1; end",
        "postgresql": "language sql as 'insert into log values (1) returning 1'",
    }
    db.execute("create table t (id int); insert into t values (1); create table log (id int)")
    db.execute(f"create function note() returns int {body[db.scheme]}")
    with pytest.raises(DataError, match=r"(?i)read.only"):
        load(declare({"id": "int64"}, where="note() = 1"), db.url)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    for name in ("server", "stranger"):
        request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key"
        command = ["openssl", *request.split(), "-out", f"{name}.pem"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder


def test_mariadb_with_tls_and_a_password_file(certificates, tmp_path):
    table = declare({"id": "int64"})
    keys = f"--ssl-cert={certificates}/server.pem", f"--ssl-key={certificates}/server.key"
    with servers.mariadb(*keys) as db:
        db.execute(
            "create table t as select seq as id from seq_1_to_50000; "
            "create user ann@localhost identified by 'pä/ss#word' require ssl; "
            "grant select on t to ann@localhost"
        )
        (tmp_path / "password").write_text("pä/ss#word\n", encoding="utf-8")
        url = f"{db.url.replace('root', 'ann')}?password_file={tmp_path}/password"
        assert len(load(table, f"{url}&ssl-ca={certificates}/server.pem")) == 50_000
        assert len(load(table, url)) == 50_000  # this user gets in only with TLS
        for options, message in {
            f"ssl-ca={certificates}/stranger.pem": "certificate verify failed",
            f"ssl-ca={certificates}/server.pem&ssl-mode=VERIFY_IDENTITY": "mismatch",
            "ssl-mode=DISABLED": "Access denied",
            "sslmode=require": "Did you mean 'ssl-mode'",
        }.items():
            with pytest.raises(DataError, match=message):
                load(table, f"{url}&{options}")


def test_postgres_with_verified_tls(certificates):
    table = declare({"id": "int64"})
    with servers.postgres() as db:
        # The server writes the files itself: it accepts only a key that it owns.
        [(folder,)] = db.execute("show data_directory")
        for source, target in (("server.pem", "server.crt"), ("server.key", "server.key")):
            lines = (certificates / source).read_text().splitlines()
            db.execute(f"copy (select unnest(array{lines})) to '{folder}/{target}'")
        Path(folder, "server.key").chmod(0o600)
        db.execute("alter system set ssl = on")
        db.execute("select pg_reload_conf()")
        for _ in range(100):
            if db.execute("select pg_sleep(0.05); show ssl") == [("on",)]:
                break
        db.execute(
            "create view t as select ssl::int as id from pg_stat_ssl where pid = pg_backend_pid()"
        )
        # The host is the name to verify, and hostaddr the address to dial.
        url = f"{db.url}?sslmode=verify-full&hostaddr=127.0.0.1&sslrootcert={certificates}"
        assert ids(table, f"{url}/server.pem&host=server") == [1]
        assert ids(table, f"{db.url}?sslmode=disable") == [0]
        with pytest.raises(DataError, match="certificate verify failed"):
            load(table, f"{url}/stranger.pem&host=server")
        with pytest.raises(DataError, match="does not match host name"):
            load(table, f"{url}/server.pem")


@only(*SERVERS)
def test_a_server_without_tls_is_refused_when_it_is_required(db):
    option = "ssl-mode=REQUIRED" if db.scheme == "mysql" else "sslmode=require"
    with pytest.raises(DataError, match=r"requires TLS|server does not support SSL"):
        load(declare({"id": "int64"}), f"{db.url}?{option}")


@only(*SERVERS)
@pytest.mark.parametrize("password", ["hunter2", "hunter2/x", "hunter2#x", "hunter2?x"])
def test_a_failed_login_does_not_show_the_password(db, password):
    url = db.url.replace(f"//{db.login}@", f"//nobody:{password}@")
    with pytest.raises(DataError, match=r"nobody|malformed") as failure:
        load(declare({"id": "int64"}), url)
    assert password[:7] not in "".join(traceback.format_exception_only(failure.value))
