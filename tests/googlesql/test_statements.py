import datetime as dt
import subprocess
import sys
from decimal import Decimal

import duckdb
import pytest

from beam_ingest.errors import UsageError
from weir.googlesql.macros import define, needed_by, overloads
from weir.googlesql.messages import explain
from weir.googlesql.session import Session


def test_ddl_has_googlesql_types(run):
    result = run("""
        create schema if not exists `raw` options (location = 'EU');
        create table if not exists `raw`.`all` (
            `order` string not null, i int64, f float64, n numeric, b bool, d date, t time,
            dt datetime, ts timestamp, y bytes, j json options (description = 'nested')
        ) partition by d cluster by i options (description = 'every type');
        alter table `raw.all` add column if not exists `limit` numeric, add column p int;
        select * from raw.`all`; -- done
    """)
    assert [str(column[1]) for column in result.description] == [
        *("VARCHAR", "BIGINT", "DOUBLE", "DECIMAL(38,9)", "BOOLEAN", "DATE", "TIME", "TIMESTAMP"),
        *("TIMESTAMP WITH TIME ZONE", "BLOB", "JSON", "DECIMAL(38,9)", "BIGINT"),
    ]


def test_a_commit_replaces_its_slice(run):
    result = run("""
        create table stored as select * from unnest([struct(1 as id, 'old' as v), (2, 'kept')]);
        create temp table staged as
            select 1 as id, 'a' as v, 1 as line union all select 1, 'b', 2;
        begin transaction;
        delete from stored as t where exists (select 1 from staged as s where s.id = t.id);
        insert into stored (id, v) select id, v from staged where true
            qualify row_number() over (partition by id order by line desc) = 1;
        insert stored values (3, 'gone');
        delete stored where id = 3;
        update stored t set v = upper(t.v) where id = 2;
        commit transaction;
        select * from stored order by id
    """)
    assert result.fetchall() == [(1, "b"), (2, "KEPT")]


def test_merge_fails_when_two_rows_match_one(run):
    run("create table merged as select 1 as id, 'old' as v")
    merge = """merge merged as t using (select id, 'new' as v from unnest({}) as id) as s
        on t.id = s.id when matched then update set v = s.v
        when not matched then insert (id, v) values (id, v)"""
    with pytest.raises(duckdb.Error, match="at most one source row"):
        run(merge.format([1, 1]))
    run(merge.format([1, 2, 2]))
    assert run("select * from merged order by id").fetchall() == [(1, "new"), *[(2, "new")] * 2]


def test_a_table_stores_a_null_array_as_empty(run):
    result = run("""
        create table tagged as
            select 1 as `Id`, cast(null as string) as note, cast(null as array<string>) as tags;
        select * from tagged
    """)
    assert [column[0] for column in result.description] == ["Id", "note", "tags"]
    assert result.fetchall() == [(1, None, [])]


def test_a_table_refuses_a_null_in_an_array(run):
    with pytest.raises(duckdb.Error, match="cannot have a NULL element"):
        run("create table holed as select array_agg(x) as xs from unnest([1, null]) as x")


def test_a_key_with_a_null_is_in_no_subquery(run):
    result = run("""
        with t as (select 1 as a, 2 as b union all select 3, null)
        select a from t where (a, b) in (select as struct u.a, u.b from t as u where u.a = t.a)
    """)
    assert result.fetchall() == [(1,)]


def test_nulls_sort_first_going_up(run):
    sql = "select x, row_number() over (order by x {0}) from unnest([1, null]) as x order by x {0}"
    assert run(sql.format("asc")).fetchall() == [(None, 1), (1, 2)]
    assert run(sql.format("desc")).fetchall() == [(1, 1), (None, 2)]


def test_a_name_shared_with_the_table_means_the_row(run):
    table = "with status as (select 'x' as status, 1 as id)"
    assert run(f"{table} select status from status").fetchall() == [({"status": "x", "id": 1},)]
    assert run(f"{table} select status.status from status").fetchall() == [("x",)]
    assert run(f"{table} select status from status as s").fetchall() == [("x",)]
    sql = f"{table} select count(*) from status where status is null"
    assert run(sql.replace("'x'", "null")).fetchall() == [(0,)]


def test_grouping_by_a_rewritten_expression(run):
    result = run("""
        select date_trunc(d, month) as month, n * 0.5 as half, sum(n) / 3 as third, count(*) * 2
        from (select date '2024-01-31' as d, numeric '1' as n)
        group by month, n * 0.5 having third > 0.1 and sum(n) * 2 > 1 order by sum(n) / 3, 1
    """)
    assert result.fetchall() == [(dt.date(2024, 1, 1), Decimal("0.5"), Decimal("0.333333333"), 2)]
    assert [column[0] for column in result.description] == ["month", "half", "third", "f0_"]


def test_grouping_by_an_alias_that_hides_a_column(run):
    result = run("""
        select date_trunc(d, month) as d, count(*) as days
        from unnest(generate_date_array('2024-01-01', '2024-01-03')) as d
        group by d
    """)
    assert result.fetchall() == [(dt.date(2024, 1, 1), 3)]


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("select id, sku from t, unnest(items)", [{"id": 1, "sku": "a"}]),
        ("select i.* from t, unnest(t.items) as i with offset", [{"sku": "a"}]),
        ("select (select sku from t.items) as s from t order by id", [{"s": "a"}, {"s": None}]),
        ("select id from t left join unnest(items) as i where i is null", [{"id": 2}]),
        ("select * from unnest(['x']) as v with offset as o", [{"v": "x", "o": 0}]),
        ("select *, v + 1 as w from unnest([1]) as v where v > 0", [{"v": 1, "w": 2}]),
        ("select lead(id, 1, 0.5) over (order by id) as v from t where id = 1", [{"v": 0.5}]),
        ("select if(id = 1, null, struct(id)).id from t where id = 2", [{"id": 2}]),
        ("select items[0].sku from t where id = 1", [{"sku": "a"}]),
        ("select -id as id from t order by id + 0 limit 1", [{"id": -2}]),
        (
            "select id * 2 as id from t qualify id > 2 and rank() over (order by id) > 0",
            [{"id": 4}],
        ),
        (
            "select * from (select 5 as x, 1 as k) join (select 1 as k) using (k)",
            [{"k": 1, "x": 5}],
        ),
        ("select * from (select id, 3 as v from t) pivot (avg(v) for id in (1))", [{"_1": 3.0}]),
        ("select * from (select id, 3 as v from t) pivot (min(v) for id in (1))", [{"_1": 3}]),
        ("select * from (select id from t) pivot (count(*) as n for id in (2))", [{"n_2": 1}]),
        ("select * from (select 4 as q) unpivot (v for k in (q))", [{"v": 4, "k": "q"}]),
        ("select * from (select 4 as q) unpivot (v for k in (q as 1))", [{"v": 4, "k": 1}]),
    ],
)
def test_query_gives_bigquerys_columns_in_order(run, sql, rows):
    table = "with t as (select 1 as id, [struct('a' as sku)] as items union all select 2, [])"
    result = run(f"{table} {sql}")
    assert [column[0] for column in result.description] == list(rows[0])
    assert result.fetchall() == [tuple(row.values()) for row in rows]


def test_sql_functions(run):
    result = run("""
        create schema lib;
        create function lib.half(x numeric) as (x / 2);
        create temp function largest(items any type) returns string
            as ((select cast(max(e) as string) from unnest(items) as e));
        select lib.half(1), `lib.half`(3), largest([1, 2])
    """)
    assert result.fetchall() == [(Decimal("0.5"), Decimal("1.5"), "2")]


def test_information_schema_has_googlesql_types(run):
    result = run("""
        create schema kinds;
        create table kinds.t (a timestamp, b array<datetime>, c numeric, d struct<DOUBLE bool>);
        select data_type from kinds.INFORMATION_SCHEMA.COLUMNS order by ordinal_position
    """)
    kinds = [kind.replace('"', "") for (kind,) in result.fetchall()]
    assert kinds == ["TIMESTAMP", "ARRAY<DATETIME>", "NUMERIC", "STRUCT<DOUBLE BOOL>"]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("select cast('1.5' as int64)", "Bad INT64 value: 1.5"),
        ("select parse_date('%d.%m.', 'soon')", 'string "soon" according to format specifier "%d.'),
    ],
)
def test_a_failure_is_explained_in_the_analysts_terms(run, sql, message):
    with pytest.raises(duckdb.Error) as failure:
        run(sql).fetchall()
    explained = explain(failure.value, sql)
    assert message in explained
    assert "BOOL" not in explained


def test_every_macro_can_be_defined():
    with duckdb.connect() as connection:
        connection.execute(define(needed_by("(, ".join([*overloads(), ""])), stored=False))
        assert connection.execute("select bq_abs(-1)").fetchall() == [(1,)]


def test_words_that_only_duckdb_reserves(run):
    assert run("select `table`, offset from (select 1 as `table`, 2 as offset)").fetchall() == [
        (1, 2)
    ]


def test_left_join_unnest_keeps_an_empty_list(run):
    result = run("""
        select id, json_value(item) from (
            select 1 as id, json '[]' as items union all select 2, json '["a"]'
        ) left join unnest(json_query_array(items)) as item order by id
    """)
    assert result.fetchall() == [(1, None), (2, "a")]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("select 1,\n2 +\nfrom t", "line 3: from t"),
        ("select 'open", "Syntax error"),
        ("select 1;\nselect @@current_job_id", r"@@current_job_id[^\n]*\n  line 2"),
        ("select * from d.INFORMATION_SCHEMA.JOBS", "INFORMATION_SCHEMA.JOBS is not supported"),
        ("export data as select 1", "This statement is not supported"),
        ("select " + "(" * 2000 + "1" + ")" * 2000, "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_unreadable_sql_is_a_usage_error(run, sql, message):
    with pytest.raises(UsageError, match=message):
        run(sql)


def test_prepare_works_read_only_and_downloads_nothing(tmp_path):
    duckdb.connect(tmp_path / "w.duckdb").close()
    with duckdb.connect(tmp_path / "w.duckdb", read_only=True) as connection:
        connection.execute("set TimeZone = 'Asia/Tokyo'")
        sql = "select date(timestamp '2024-01-01 23:00:00+00'), 1 / 2"
        assert Session(connection).run(sql).rows == [(dt.date(2024, 1, 1), 0.5)]
        setting = "select current_setting('autoinstall_known_extensions')"
        assert connection.execute(setting).fetchall() == [(False,)]


def test_import_leaves_dbt_out():
    code = "import sys, weir.googlesql; sys.exit('dbt' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_an_array_of_each_element_keeps_its_order_and_is_never_null(run):
    each = "array(select {} from unnest({}) as e with offset as o order by o{})"
    values = [
        each.format("e.n + 1", "a", ""),
        each.format("e.n + 1", "a", " desc"),
        each.format("e.n + o", "a", ""),
        each.format("e.n + sum(e.n) over ()", "a", ""),
        each.format("e", "cast(null as array<int64>)", ""),
    ]
    found = run(f"select {', '.join(values)} from (select [struct(5 as n), struct(3)] as a)")
    assert found.fetchone() == ([6, 4], [4, 6], [5, 4], [13, 11], [])


def test_plain_literals_in_a_list_of_values_are_stored_as_any_others(session):
    session.run("create table d.t (s string, n int64, tags array<string>)")
    texts = ["'it\\'s'", r"'a\\b\n'", r"r'\n'", r"'\x00'", "'''é\"'''", "''", "null", "upper('a')"]
    numbers = ["0", "007", "0x1F", "-1", "9223372036854775807", "null", "1 + 1", "12"]
    rows = [f"{text}, {number}" for text, number in zip(texts, numbers, strict=True)]
    session.run(f"insert d.t (s, n) values ({'), ('.join(rows)})")
    expected = [(*session.run(f"select {row}").rows[0], []) for row in rows]
    assert session.run("select * from d.t").rows == expected
    for row in ("1, 1", "'a', '1'", "'a', 1.5"):
        with pytest.raises(duckdb.Error, match="cannot be assigned"):
            session.run(f"insert d.t (s, n) values ({row})")
