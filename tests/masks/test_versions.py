"""After a mask or a tag is added, no kept version holds what the mart no longer shows."""

from unittest import mock

import pytest

from beam_ingest.errors import UsageError
from tests.support.marts import marts_in
from tests.support.masks import ANA, BO, KEY, MASK, hash_of
from tests.warehouse.test_bigquery_limits import FIRST, PUBLISHED, limit_rows, limits, tag
from weir.project.declarations import read_declarations
from weir.project.manifest import Node
from weir.records.takeovers import record_takeovers
from weir.sql import Relation
from weir.steps.publish.clear_values import unmasked_columns
from weir.steps.publish.publish import publish
from weir.warehouse.base import WarehouseError

pytestmark = pytest.mark.slow
COLUMNS = {"id": "int64", "email": "string", "country": "string"}
ORDERS = "{{ source('shop', 'orders') }}"
SOURCE = Node(
    "source.shop", "orders", "source", (), Relation("raw_shop", "orders"), table=("shop", "orders")
)
MODELS = {
    "people": f"select id, upper(email) as shouted from {ORDERS}",
    "pinned": f"select email from {ORDERS}",
    "cut_off": f"select id, lower(email) as contact from {ORDERS}",
    "newcomer": "select concat('note ', '{{ env_var('NOTE') }}') as note",
    "countries": f"select country, count(distinct email) as people from {ORDERS} group by 1",
    "growing": f"{{{{ config(materialized='incremental') }}}} select id, email from {ORDERS}"
    "{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}",
}


def kept(project):
    sql = "select table_name from weir_versions.INFORMATION_SCHEMA.TABLES"
    return {name.removeprefix("analytics__") for (name,) in project.query(sql)}


def test_versions_with_clear_values_go_and_the_others_stay(project, warm):
    project.env["WEIR_MASK_KEY"] = KEY
    project.declare(COLUMNS)
    for name, sql in MODELS.items():
        project.write(f"dbt_project/models/marts/{name}.sql", sql)
    for id, email in enumerate((ANA, BO)):
        project.deliver(f"orders_{id}.csv", f"id,email,country\n{id},{email},PT")
        project.env["NOTE"] = str(id)
        project.weir("run")
    project.weir("rollback", "pinned")

    project.declare(COLUMNS | {"email": ("string", MASK)})
    project.deliver("orders_2.csv", "id,email,country\n2,cy@clear.example,ES")
    project.ingest("--full-refresh")
    project.write("dbt_project/models/marts/cut_off.sql", "select 1 as id, 'nobody' as contact")
    project.write("dbt_project/models/marts/newcomer.sql", f"select country as note from {ORDERS}")
    said = " ".join(project.weir("run", "--no-ingest", status=1).text.split())
    assert "Dropped versions 1, 2 of analytics.people, as shouted may hold values" in said
    assert "it is rolled back to version 1, and there email may hold" in said
    assert "growing may still hold values from before a mask" in said
    assert "Dropped versions 1, 2 of analytics.cut_off, as contact may hold values" in said
    unharmed = {f"{name}__v{number}" for name in ("countries", "newcomer") for number in (1, 2, 3)}
    unharmed |= {"people__v3", "cut_off__v3"}
    growing = {f"growing__v{number}" for number in (1, 2, 3)}
    assert kept(project) == unharmed | growing | {"pinned__v1"}
    assert "no version before" in project.weir("rollback", "people", status=2).err

    project.weir("rollback", "pinned", "--release")
    project.weir("run", "--no-ingest", "--select", "growing", "--full-refresh")
    assert kept(project) == unharmed | {"growing__v4", "pinned__v3"}


def test_what_counts_as_a_clear_value(either_project):
    today = f"'PT' as country, '{hash_of('7')}' as id, 5 as n, cast(null as int64) as phone"
    cases = {
        f"'PT' as country, '{hash_of('8')}' as id, 4 as n, ['a'] as notes": "",
        "7 as id, 'Ana' as country": "id, country",
        "351 as phone, date '1990-01-02' as born, cast(null as string) as blank": "phone, born",
        "['ana'] as notes": "notes",
    }
    with marts_in(either_project.root, either_project.env) as marts:
        marts.build(f"{today}, ['a'] as notes", "today")
        for sql, names in cases.items():
            marts.build(sql, "then")
            tables = (marts.nodes[name].relation for name in ("then", "today"))
            assert ", ".join(unmasked_columns(marts.warehouse, *tables)) == names


def masked_orders(project, was_clear):
    """Loads the table, and gives a function that builds a mart and publishes it."""
    project.env["WEIR_MASK_KEY"] = KEY
    project.deliver("orders.csv", f"id,email,country\n1,{ANA},PT")
    if was_clear:
        project.declare(COLUMNS)
        project.ingest()
    project.declare(COLUMNS | {"email": ("string", MASK)})
    project.ingest("--full-refresh")
    tables = read_declarations(project.root).select([])

    def publish_masked(marts, sql, parents=(SOURCE.id,)):
        marts.nodes["source"] = SOURCE
        marts.build(sql, parents=parents)
        marts.warehouse.rows(
            """insert into weir.build_loads (invocation_id, source_name, table_name, sequence)
            select invocation_id, 'shop', 'orders', (select max(sequence) from weir.loads)
            from weir.results"""
        )
        return publish(
            marts.settings, marts.warehouse, marts.manifest, marts.manifest.marts, tables
        )

    return publish_masked


def test_a_mask_from_the_start_spares_all_but_a_table_that_was_taken_over(project):
    publish_masked = masked_orders(project, was_clear=False)
    with marts_in(project.root, project.env) as marts:
        marts.warehouse.create_dataset("analytics")
        marts.warehouse.rows(f"create table analytics.orders as select '{ANA}' as note")
        marts.publish("'a' as note")
        publish_masked(marts, "'b' as note")
        assert marts.versions() == [2, 3]


@pytest.mark.parametrize(
    ("found", "versions"),
    [("'a' as note", [1, 2]), ("'a' as email", [2]), ("'b' as note, 'a' as contact", [2])],
)
def test_a_table_of_unknown_descent_goes_if_a_column_is_suspect(project, found, versions):
    publish_masked = masked_orders(project, was_clear=False)
    with marts_in(project.root, project.env) as marts:
        marts.warehouse.create_dataset("analytics")
        marts.warehouse.rows(f"create table analytics.orders as select {found}")
        marts.build("'b' as note")
        record_takeovers(marts.warehouse, "publish", [PUBLISHED])
        publish_masked(marts, "'b' as note, 'b' as email", parents=())
        assert marts.versions() == versions


def test_a_table_of_unknown_descent_that_differs_goes_out_only_if_allowed(either_project):
    publish_masked = masked_orders(project := either_project, was_clear=False)
    with marts_in(project.root, project.env) as marts:
        marts.warehouse.create_dataset("analytics")
        marts.warehouse.rows(f"create table analytics.orders as select 1 as id, '{ANA}' as note")
        marts.build("2 as id, 'b' as note")
        record_takeovers(marts.warehouse, "publish", [PUBLISHED])
        [note] = publish_masked(marts, "2 as id, 'b' as note", parents=()).notes
        assert note.startswith("No rollback goes to version 1 of orders, as note may hold")
        assert not publish_masked(marts, "3 as id, 'b' as note", parents=()).notes
        with pytest.raises(UsageError, match=r"Version 1 .* --allow-unmasked"):
            marts.roll_back(to=1)
        assert marts.ids() == [3]

        marts.roll_back(to=1, allows_unmasked=True)
        assert publish_masked(marts, "4 as id, 'b' as note", parents=()).rolled_back == {
            "orders": 1
        }
        assert marts.ids() == [1]


def test_the_command_allows_a_version_in_doubt(project, warm):
    project.env["WEIR_MASK_KEY"] = KEY
    project.declare(COLUMNS | {"email": ("string", MASK)})
    project.deliver("orders_1.csv", f"id,email,country\n1,{ANA},PT")
    project.write("dbt_project/models/marts/orders.sql", "select 2 as id, 'b' as note")
    with marts_in(project.root, project.env) as marts:
        marts.warehouse.create_dataset("analytics")
        marts.warehouse.rows(f"create table analytics.orders as select 1 as id, '{ANA}' as note")
        record_takeovers(marts.warehouse, "publish", [PUBLISHED])
    assert "No rollback goes to version 1" in project.weir("run").text
    assert "--allow-unmasked" in project.weir("rollback", "orders", "--to", "1", status=2).err
    project.weir("rollback", "orders", "--to", "1", "--allow-unmasked")
    project.weir("run")
    assert project.query("select id from analytics.orders") == [(1,)]


def test_a_version_that_cannot_be_searched_stays_but_does_not_go_out(either_project):
    publish_masked = masked_orders(project := either_project, was_clear=True)
    with marts_in(project.root, project.env) as marts:
        rows = marts.warehouse.rows

        def capped(sql):
            if "except distinct" in sql:
                raise WarehouseError("over the limit for bytes billed")
            return rows(sql)

        marts.nodes["source"] = SOURCE
        for sql in (f"1 as id, '{ANA}' as note", "2 as id, 'a' as note"):
            marts.publish(sql, parents=(SOURCE.id,))
        with mock.patch.object(marts.warehouse, "rows", capped):
            notes = publish_masked(marts, "3 as id, 'a' as note").notes
        assert len(notes) == 2 and "could not be searched (over the limit" in notes[0]
        assert marts.versions() == [1, 2, 3]
        with pytest.raises(UsageError, match=r"Version 2 .* could not be searched"):
            marts.roll_back(allows_unmasked=True)

        [note] = publish_masked(marts, "3 as id, 'a' as note").notes
        assert note.startswith("Dropped version 1 of analytics.orders, as note may hold")
        marts.roll_back()
        assert marts.ids() == [2]


def test_a_column_that_is_tagged_as_it_leaves_the_mart_leaves_its_versions(tmp_path):
    with marts_in(tmp_path) as marts:
        marts.build("'a' as email", "people", is_mart=False)
        marts.publish("1 as id")
        marts.publish("2 as id, 'a' as email", parents=("model.shop.people",))
        marts.record("people", is_mart=False, tagged_columns=("email",))
        [note] = marts.publish("3 as id", parents=("model.shop.people",)).notes
        assert note.startswith("Dropped version 2 of analytics.orders, as email now has a policy")
        with pytest.raises(UsageError, match="no version 2"):
            marts.roll_back(to=2)
        assert marts.versions() == [1, 3]


def test_a_tag_reaches_the_versions_of_a_mart_that_no_longer_descends_from_it(tmp_path):
    with marts_in(tmp_path) as marts:
        marts.build("'a' as email", "people", is_mart=False)
        marts.publish("1 as id, 'shop@example.com' as email")
        marts.publish("2 as id, 'a' as email", parents=("model.shop.people",))
        marts.publish("3 as id")
        marts.record("people", is_mart=False, tagged_columns=("email",))
        marts.publish()
        assert marts.versions() == [1, 3]


def test_a_models_first_limits_reach_a_mart_that_is_rolled_back(standins, tmp_path):
    with marts_in(tmp_path, standins.new_environment()) as marts:
        warehouse = marts.warehouse

        def protect(table):
            tag(warehouse, table, "id")
            limit_rows(warehouse, table, "everyone", "true")

        for id in (1, 2):
            marts.publish(f"{id} as id")
        marts.roll_back()
        assert marts.publish("3 as id", then=protect, has_limits=True).rolled_back == {"orders": 1}
        wanted = limits(warehouse, Relation("dbt_marts", "orders"))
        assert limits(warehouse, PUBLISHED) == limits(warehouse, FIRST) == wanted != ([], {})
        assert marts.ids() == [1]
