"""What is kept between statements, connections and openings never gives a stale answer."""

from contextlib import closing
from unittest import mock

import duckdb
import pytest

from weir.googlesql import known_translations
from weir.googlesql.catalog import Name
from weir.googlesql.jobs import job, translations
from weir.googlesql.known_translations import KnownTranslations
from weir.googlesql.session import Session

STAR = "select * from d.t"


def names(session, sql):
    return [name for name, _ in session.run(sql).columns]


def test_a_statement_is_translated_once(session, monkeypatch):
    session.run("create table d.t as select 1 as a")
    statements = (
        STAR,
        f"create or replace table d.u as {STAR}",
        f"create or replace view d.v as {STAR}",
    )
    for sql in statements:
        session.run(sql)
    monkeypatch.setattr(job, "translate", None)
    session.connection.execute("insert into d.t values (2)")
    assert [session.run(sql).affected_rows for sql in statements] == [None, 2, None]
    assert session.run(STAR).rows == [(1,), (2,)]


@pytest.mark.parametrize("table", ["t", "`Übel`"])
def test_a_query_follows_the_columns_under_its_views(session, table):
    session.run(
        f"create table d.{table} as select 1 as a, struct(1 as x) as s;"
        f"create view d.inner_view as select a, s from d.{table};"
        "create view d.outer_view as select s from d.inner_view"
    )
    query = "select s.* from d.outer_view"
    assert names(session, query) == names(session, query) == ["x"]
    session.run(f"create or replace table d.{table} as select 1 as a, struct(1 as y, 2 as z) as s")
    assert names(session, query) == ["y", "z"]
    session.run("create or replace view d.inner_view as select struct(3 as w) as s")
    assert names(session, query) == ["w"]


def test_a_query_follows_a_new_table_that_has_the_name_of_its_array(session):
    session.run("create table d.t as select struct([1, 2] as items) as d")
    count = "select (select count(*) from d.items) from `d.t`"
    assert session.run(count).rows == [(2,)]
    session.run("create table d.items as select 1 as a")
    assert session.run(count).rows == session.run(f"{count} where true").rows == [(1,)]


def test_a_query_follows_functions_wildcards_and_variables(session):
    session.run(
        "create function d.f() as (struct(1 as x)); create view d.v as select d.f() as s;"
        "create table d.t as select 1 as a; create table d.day_1 as select 1 as a"
    )
    queries = "select d.f().*", "select s.* from d.v"
    assert [names(session, each) for each in queries] == [["x"], ["x"]]
    session.run("create or replace function d.f() as (struct(1 as y))")
    assert [names(session, each) for each in queries] == [["y"], ["y"]]

    session.run("create view d.w as select * from d.t")
    assert session.run(count := "select count(*) from d.w").rows == [(1,)]
    session.run("create or replace view d.w as select * from `d.day_*`")
    session.run("create table d.day_2 as select 2 as a")
    assert session.run(count).rows == [(2,)]

    script = "declare word default (select cast(max(a) as string) from d.t); select word"
    assert session.run(script).rows == [("1",)]
    session.run("insert into d.t values (5)")
    assert session.run(script).rows == [("5",)]


def test_a_macro_is_stored_once_unless_its_definition_differs(tmp_path):
    def quotient(**options):
        with duckdb.connect(tmp_path / "w.duckdb", **options) as connection:
            return Session(connection).run("select a / 2 from (select 1 as a)").rows[0][0]

    def change(statement):
        with duckdb.connect(tmp_path / "w.duckdb") as connection:
            connection.execute(statement)

    assert quotient() == 0.5
    change("create or replace macro bq_divide(x, y) as 7")
    assert quotient() == 7
    change("""update bq_catalog set facts = '{"digest": "older"}' where name = 'bq_divide'""")
    assert quotient(read_only=True) == quotient() == 0.5


def test_connections_share_facts_once_they_are_committed(session):
    other, view = Session(session.connection.cursor(), "shop", keeps_state=True), Name("d", "v")
    for ending in ("rollback", "commit"):
        other.run("begin; create materialized view d.v as select 1 as a")
        assert (other.catalog.kind(view), session.catalog.kind(view)) == ("MATERIALIZED VIEW", "")
        assert not session.catalog.facts("table", view)
        other.run(ending)
    assert session.catalog.kind(view) == "MATERIALIZED VIEW"
    assert not Session(duckdb.connect()).catalog.facts("table", view)


@pytest.mark.parametrize("name", ["v", 'a"b', "a.b c", "it's"])
def test_the_kind_of_a_broken_view_is_known(session, name):
    quoted = session.catalog.quoted(view := Name("D", name))
    session.connection.execute(f"create table d.t (a int); create view {quoted} as from d.t")
    assert session.catalog.kind(Name("d", "T")) == "BASE TABLE"
    session.connection.execute("drop table d.t")
    assert [session.catalog.kind(each) for each in (view, Name("d", "t"))] == ["VIEW", ""]


def test_a_query_follows_the_label_of_a_model_that_is_trained_again(session):
    query = "select p.* from (select * from ml.predict(model d.m, (select 1 as x))) as p"
    for label in ("a", "b"):
        session.connection.execute(f"create or replace macro d.m(input, cut) as {{'{label}': 1}}")
        session.catalog.store_facts("model", Name("d", "m"), {"label": label})
        assert names(session, query) == names(session, query) == [label, "x"]


def test_a_later_process_goes_on_from_the_translations_that_still_stand(tmp_path, monkeypatch):
    def run(sql):
        monkeypatch.setattr(translations, "_OF_THE_PROCESS", KnownTranslations())
        with closing(Session(duckdb.connect(tmp_path / "w.duckdb"))) as session:
            return session.run(sql).rows

    def translates():
        with mock.patch.object(job, "translate", wraps=job.translate) as translate:
            return run(STAR), translate.called

    run("create schema d; create table d.t as select 1 as a")
    assert [translates(), translates()] == [([(1,)], True), ([(1,)], False)]
    with duckdb.connect(tmp_path / "w.duckdb") as connection:
        connection.execute("alter table d.t add column b int default 2")
    assert [translates(), translates()] == [([(1, 2)], True), ([(1, 2)], False)]
    monkeypatch.setattr(known_translations, "_RELEASES", "others")
    assert translates() == ([(1, 2)], True)


def test_the_translations_that_were_used_longest_ago_give_way(monkeypatch):
    monkeypatch.setattr(known_translations, "_MOST_BYTES", 4)
    known = KnownTranslations()
    for key in (b"a", b"b", b"a", b"c"):
        known.use(key, key * 2)
    assert [known.get(key) for key in (b"a", b"b", b"c")] == [b"aa", None, b"cc"]
