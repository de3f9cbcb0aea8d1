"""An incremental model whose logic changed publishes no mix of old and new rows.

dbt is slow to start, so each test edits many models at once, each in its own way.
"""

import re
from datetime import UTC, datetime
from unittest import mock

import pytest

from tests.support.warm_dbt import dbt, publish_alone
from weir.dbt_plugin.logic.entries import Entries
from weir.steps.publish.recorder import Recorder

pytestmark = pytest.mark.slow

YEAR = datetime.now(UTC).year
NEW_ROWS = "{% if is_incremental() %}where id > (select max(id) from {{ this }}){% endif %}"
# The stand-in cannot run the script with which dbt finds the partitions itself.
BY_YEAR = (
    "partition_by={'field': 'day', 'data_type': 'date', 'granularity': 'year'}, "
    f"partitions=[\"date '{YEAR}-01-01'\"], incremental_strategy="
)
MICROBATCH = (
    f"{BY_YEAR}'microbatch', event_time='day', batch_size='year', lookback=0, "
    f"begin='{YEAR - 1}-01-01'"
)
REBUILD, FORWARD = (f"meta={{'on_change': '{choice}'}}" for choice in ("rebuild", "forward"))
QUERY = "{% set n = run_query('select count(*) from ' ~ ref('orders'))[0][0] if execute else 0 %}"


class Shop:
    """Each mart has an order's id and amount. The second order comes with the first edit."""

    def __init__(self, project):
        self.project = project
        project.declare({"id": "int64", "day": "date", "amount": "int64"})
        self.write("staging/orders", "{{ config(event_time='day') }} select id, day, amount from @")
        self.order(1, YEAR - 1)

    def write(self, path, sql):
        sql = sql.replace("@", "{{ source('shop', 'orders') }}")
        self.project.write(f"dbt_project/models/{path}.sql", sql)

    def mart(self, name, config="", columns="amount", reads="orders", rest=NEW_ROWS, first=""):
        self.write(
            f"marts/{name}",
            f"{{{{ config(materialized='incremental', {config}) }}}}\n{first}\n"
            f"select id, day, {columns} from {{{{ ref('{reads}') }}}}\n{rest}",
        )

    def edit(self, name, old="day, amount", new="day, amount * 2 as amount"):
        [file] = (self.project.root / "dbt_project").rglob(f"{name}.sql")
        text = file.read_text()
        assert old in text
        file.write_text(text.replace(old, new))

    def declare(self, name, setting):
        self.edit(name, "'incremental', ", f"'incremental', {setting}, ")

    def order(self, id, year=YEAR):
        self.project.deliver(f"orders_{id}.csv", f"id,day,amount\n{id},{year}-01-01,{id * 10}")
        self.project.ingest()

    def run(self, *arguments):
        """The marts that wait."""
        self.last = self.project.weir("run", "--no-ingest", *arguments, status=None)
        assert "Error: model" not in self.last.text, self.last.text
        held = re.search(r"Held back +(.*)", self.last.out)
        assert self.last.status == bool(held), self.last.text
        return set(held[1].strip().split(", ")) if held else set()

    def amounts(self, name):
        rows = self.project.query(f"select amount from analytics.{name} order by id")
        return [amount for (amount,) in rows]


def test_an_edit_waits_until_the_model_says_how_to_go_on(either_project, warm):
    shop = Shop(project := either_project)
    shop.mart("plain")
    shop.mart("overwritten", f"{BY_YEAR}'insert_overwrite'")
    shop.mart("batched", MICROBATCH, rest="")
    shop.write("marts/total", "select 1 as id, sum(amount) as amount from {{ ref('plain') }}")
    edited = ["plain", "overwritten", "batched"]
    assert not shop.run()

    shop.order(2)
    for name in edited:
        shop.edit(name)
    assert dbt(project, "build", "--no-populate-cache", "--threads=1").success
    held = publish_alone(project)
    assert held.keys() == {*edited, "total"}
    ways = ("`rebuild`", "`forward`", "`weir run --no-ingest --select plain --full-refresh`")
    assert all(way in held["total"] for way in ways)
    assert "the logic of the incremental model plain" in project.weir("status", status=1).text
    assert [shop.amounts(name) for name in edited] == [[10]] * 3

    shop.declare("plain", FORWARD)
    shop.declare("overwritten", REBUILD)
    shop.declare("batched", REBUILD)
    assert not shop.run()
    assert "batched is rebuilt in full" in shop.last.text
    assert [shop.amounts(name) for name in edited] == [[10, 40], [20, 40], [20, 40]]
    assert shop.amounts("total") == [50]


def test_what_counts_as_an_edit(project, warm):
    shop = Shop(project)
    macro = "{% macro net(x) %}{{ x }} + 0{% endmacro %}"
    project.write("dbt_project/macros/net.sql", macro)
    shop.write(
        "staging/inner", "{{ config(materialized='ephemeral') }} select id, day, amount from @"
    )
    shop.write("staging/outer_view", "select * from {{ ref('inner') }}")
    shop.write("staging/growing", "select id, day, amount from @")
    clock = "'{{ run_started_at }} {{ modules.datetime.datetime.now() }} {{ invocation_id }}'"
    loop = "amount {% for i in range(n) %}+ {% if i > 5 %} 1 {% else %} 0 {% endif %}{% endfor %}"
    adds = "on_schema_change='append_new_columns'"
    header = "{% call set_sql_header(config) %}create temp function f(x int64) as (x);{% endcall %}"

    shop.mart("by_view", reads="outer_view")
    shop.mart("by_macro", columns="{{ net('amount') }} as amount")
    shop.mart("by_variable", columns="amount * {{ env_var('RATE', '1') }} as amount")
    shop.mart("by_header", columns="f(amount) as amount", first=header)
    shop.mart("by_loop", columns=f"{loop} as amount", first=QUERY)
    shop.mart("ignored_column")
    shop.mart("protected", f"{REBUILD}, full_refresh=false")
    shop.mart("commented", columns=f"amount, {clock} as at_time")
    shop.mart("queried", adds, columns="amount, {{ n }} as n", first=QUERY)
    shop.mart("random", columns="{{ range(99999) | random }} as amount")
    shop.mart("filtered")
    shop.mart("wider", adds, reads="growing")
    shop.mart("unaffected", reads="growing")
    shop.mart(
        "flagged",
        REBUILD,
        rest=NEW_ROWS.replace(
            "is_incremental()", "execute and not flags.FULL_REFRESH and load_relation(this)"
        ),
    )
    shop.write("marts/was_table", "select id, day, amount from {{ ref('orders') }}")
    assert not shop.run()

    shop.order(2)
    shop.edit("inner")
    shop.edit("net", "+ 0", "+ 1")
    project.env["RATE"] = "2"
    shop.edit("by_header", "as (x)", "as (x + 1)")
    shop.edit("by_loop", " 1 ", " 2 ")
    shop.edit("ignored_column", "day, amount", "day, amount, 1 as more")
    shop.edit("protected")
    shop.edit("commented", "select id,", "{# why #}SELECT -- it's so\n  ID,")
    shop.edit("queried", "select id,", "-- why\nselect id, 1 as more,")
    shop.edit("filtered", "where id >", "where id + 0 >")
    shop.edit("growing", "amount", "amount, -amount as more")
    shop.edit("wider", "day, amount", "day, amount, more")
    shop.edit("flagged")
    shop.mart("was_table", columns="amount * 2 as amount")
    by = {f"by_{cause}" for cause in ("view", "macro", "variable", "header", "loop")}
    assert shop.run() == {*by, "ignored_column", "protected"}
    said = " ".join(shop.last.text.split())
    assert "by_view changed (in inner)" in said and "remove its `full_refresh: false`" in said
    assert project.query("select more from analytics.wider order by id") == [(None,), (-20,)]
    assert shop.amounts("flagged") == shop.amounts("was_table") == [20, 40]
    assert project.query("select amount from dbt_marts.protected order by id") == [(10,), (40,)]


def test_an_undone_edit_waits_only_if_it_wrote_rows(project, warm):
    shop = Shop(project)
    shop.write("staging/own", "select id, day, amount from @")
    shop.mart("written")
    shop.mart("broken")
    shop.mart("sampled", REBUILD)
    shop.mart("of_view", reads="own")
    assert not shop.run()

    shop.order(2)
    shop.edit("written")
    shop.edit("broken", new="day, lacking")
    shop.edit("own")
    assert not dbt(project, "build", "--select", "written broken own").success
    shop.edit("written", "amount * 2 as ", "")
    shop.edit("broken", "lacking", "amount")
    shop.edit("own", "amount * 2 as ", "")
    assert dbt(project, "build", "--select", "of_view").success  # through the view as it stands
    shop.edit("sampled")
    assert dbt(project, "build", "--select", "sampled", "--empty").success
    assert project.value("select count(*) from dbt_marts.sampled") == 1
    assert shop.run() == {"written", "of_view"}
    assert "an edit that was since undone" in " ".join(shop.last.text.split())
    assert shop.amounts("sampled") == [20, 40]

    shop.declare("broken", "meta={'on_change': 'yes'}")
    [result] = dbt(project, "run", "--select", "broken").result
    assert "`meta.on_change` is `rebuild` or `forward`, not `yes`" in result.message
    assert not shop.run("--select", "written", "--full-refresh")
    assert shop.amounts("written") == [10, 20]


def test_logic_goes_with_the_table(project, warm):
    shop = Shop(project)
    doubled, marts = "amount * 2 as amount", project.root / "dbt_project/models/marts"
    for name in ("aliased", "moved", "old", "kept", "switched", "restored", "trimmed", "stray"):
        shop.mart(name, REBUILD if name == "moved" else "")
    assert not shop.run()
    project.query("create table dbt_marts.backup as select * from dbt_marts.restored")

    shop.order(2)
    shop.mart("aliased", "alias='other'", doubled)
    shop.mart("moved", f"{REBUILD}, schema='elsewhere'", doubled)
    shop.write("marts/switched", "select id, day, amount from {{ ref('orders') }}")
    shop.edit("restored")
    assert not shop.run("--select", "aliased moved switched restored", "--full-refresh")

    shop.order(3)
    shop.mart("aliased", columns=doubled)
    shop.mart("moved", REBUILD, doubled)
    shop.mart("switched", "full_refresh=false", doubled)
    for name in ("old", "kept"):
        (marts / f"{name}.sql").unlink()
    shop.mart("renamed", "alias='old'", doubled)
    shop.mart("only_renamed", "alias='kept'")
    shop.mart("stray", "alias='found'")
    project.query("create table dbt_marts.found as select id, day, 7 as amount from dbt_marts.old")
    project.query("create or replace table dbt_marts.restored as select * from dbt_marts.backup")
    project.query("update dbt_marts.trimmed set amount = 0 where id = 1")  # it was never edited
    assert shop.run() == {"aliased", "renamed", "switched", "restored", "stray"}
    assert (shop.amounts("moved"), shop.amounts("kept")) == ([20, 40, 60], [10, 20, 30])
    assert shop.amounts("trimmed") == [0, 20, 30]


def test_old_rows_are_noticed_however_they_come_back(project, warm):
    shop, names = Shop(project), ("was_larger", "added_to", "swapped", "emptied", "untouched")
    shop.order(2)
    for name in names:
        shop.mart(name, REBUILD if name == "swapped" else "")
    shop.write("marts/was_larger", "select id, day, amount from @ cross join unnest([1, 2, 3])")
    assert not shop.run()
    project.query("create table dbt_marts.large as select * from dbt_marts.was_larger")
    project.query("create table dbt_marts.backup as select * from dbt_marts.added_to")
    shop.write("marts/was_larger", "select id, day, amount from @")
    assert not shop.run()
    for name in names:
        shop.mart(name, REBUILD if name == "swapped" else "", "amount * 2 as amount")
    shop.edit("emptied", "max(id)", "coalesce(max(id), 0)")
    assert not shop.run("--full-refresh")
    shop.order(3)
    assert not shop.run()

    project.query("create or replace table dbt_marts.was_larger as select * from dbt_marts.large")
    project.query("truncate table dbt_marts.emptied")
    project.query("delete from dbt_marts.swapped where id = 1")
    for name in ("added_to", "swapped"):
        project.query(f"insert into dbt_marts.{name} select * from dbt_marts.backup where id = 1")
    shop.order(4)
    assert shop.run() == {"was_larger", "added_to"}
    assert "swapped is rebuilt in full, as its rows may be of other logic" in shop.last.text
    assert shop.amounts("swapped") == shop.amounts("untouched") == [20, 40, 60, 80]


def test_what_a_killed_build_wrote_raises_no_question(project, warm):
    shop = Shop(project)
    shop.mart("edited")
    assert not shop.run()
    shop.edit("edited")
    assert not shop.run("--full-refresh")
    shop.order(2)
    # Neither record hears that the build ended.
    with mock.patch.object(Entries, "write"), mock.patch.object(Recorder, "finish"):
        assert dbt(project, "run").success
    assert not shop.run()
    assert shop.amounts("edited") == [20, 40]


def test_a_rename_beside_it_does_not_make_dbt_replace_the_table(project, warm):
    shop = Shop(project)
    shop.write(
        "marts/swapped",
        """{% if execute %}
            {% set old, new = this.incorporate(path={'identifier': 'old'}, type='table'),
                this.incorporate(path={'identifier': 'new'}, type='table') %}
            {% do run_query('create or replace table ' ~ old ~ ' as select 1 as id') %}
            {% do run_query('drop table if exists ' ~ new) %}
            {% do adapter.rename_relation(old, new) %}
        {% endif %} select 1 as id""",
    )
    shop.mart("kept", FORWARD, first="-- {{ ref('swapped') }}")
    assert dbt(project, "run").success
    shop.order(2)
    shop.edit("kept")
    assert dbt(project, "run", "--no-populate-cache").success
    assert project.query("select amount from dbt_marts.kept order by id") == [(10,), (40,)]
