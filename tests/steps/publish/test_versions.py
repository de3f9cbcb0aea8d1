"""Which versions of a mart are kept, and which one a rollback gives readers."""

from contextlib import suppress
from dataclasses import replace
from itertools import count
from unittest import mock

import pytest

from beam_ingest.errors import UsageError
from tests.support.faults import Crash
from tests.support.marts import marts_in
from weir.records.publications import orphans, read_publications, unpublish
from weir.records.rollbacks import read_rollbacks
from weir.sql import Relation

pytestmark = pytest.mark.slow
ORDERS = Relation("analytics", "orders")


@pytest.fixture
def marts(tmp_path):
    with marts_in(tmp_path) as marts:
        yield marts


@pytest.fixture
def either_marts(either_project):
    with marts_in(either_project.root, either_project.env) as marts:
        yield marts


def age(marts, days):
    marts.warehouse.rows(
        f"update weir.publications set published_at = published_at - interval {days} day where true"
    )


def test_a_rollback_lasts_until_it_is_released(either_marts):
    marts = either_marts
    marts.warehouse.create_dataset("analytics")
    marts.warehouse.rows("create table analytics.orders as select 1 as id")  # not kept by anyone
    marts.publish("id from unnest([2, 3]) as id")
    marts.publish("id from unnest([3, 2]) as id")
    marts.publish("id from unnest([2, 4]) as id")
    assert marts.versions() == [1, 2, 3]

    marts.roll_back()
    assert "Already rolled back" in marts.roll_back().notes[0]
    outcome = marts.publish("5 as id, 'a' as name")
    assert (outcome.rolled_back, outcome.published, outcome.held) == ({"orders": 2}, [], {})
    assert (marts.ids(), [mart.name for mart in outcome.served]) == ([2, 3], ["orders"])

    marts.roll_back(to=1)
    marts.release()
    assert marts.publish().rolled_back == {}
    assert (marts.ids(), marts.versions()) == ([5], [1, 2, 3, 4])
    # What readers had before, and not the version that was taken back.
    assert marts.roll_back().notes == ["Version 1 of orders lacks name."]
    assert (marts.ids(), marts.warehouse.columns(ORDERS)) == ([1], {"id": "int64"})


def test_a_release_to_known_rows_makes_no_version(marts):
    for id in (1, 2):
        marts.publish(f"{id} as id")
    for id in (2, 1):
        marts.roll_back()
        marts.release()
        marts.publish(f"{id} as id")
        assert (marts.ids(), marts.versions()) == ([id], [1, 2])


def test_versions_expire_by_when_readers_last_had_them(marts):
    marts.publish("1 as id")
    age(marts, 30)
    for id in range(2, 7):
        marts.publish(f"{id} as id")
    age(marts, 6)
    marts.publish()
    assert marts.versions() == [1, 2, 3, 4, 5, 6]

    marts.roll_back(to=2)
    age(marts, 100)
    marts.publish()
    assert marts.versions() == [2, 4, 5, 6]

    marts.release()
    marts.publish("7 as id")
    assert marts.versions() == [2, 5, 6, 7]
    marts.settings = replace(marts.settings, keep_versions_days=0)
    marts.publish()
    assert marts.versions() == [5, 6, 7]
    assert len(marts.warehouse.tables("weir_versions")) == 3


def test_several_marts_go_back_together_or_not_at_all(marts):
    for id in (1, 2):
        marts.build(f"{id} as id", "costs", publish="finance")
        marts.publish(f"{id} as id")
    marts.publish("1 as id", "totals", parents=("model.shop.orders",))
    for names, to, message in (
        (("orders", "totals"), None, "totals has no version before"),
        (("orders", "costs"), 1, "one at a time"),
        (("orders",), 0, "orders has no version 0. Its latest are 1, 2."),
    ):
        with pytest.raises(UsageError, match=message):
            marts.roll_back(*names, to=to)
    assert (marts.ids(), read_rollbacks(marts.warehouse)) == ([2], {})

    assert marts.roll_back("orders", "costs").notes[0].endswith("not rolled back: totals.")
    assert marts.ids() == marts.ids("finance.costs") == [1]


def test_max_shrink_goes_by_what_readers_have(marts):
    def rows(count):
        return f"id from unnest(generate_array(1, {count})) as id"

    marts.publish(rows(1000))
    marts.publish(rows(9000))
    marts.roll_back()
    marts.release()
    assert "from 1,000 to 400" in marts.publish(rows(400)).held["orders"]
    assert marts.publish(rows(900)).held == {}


def test_a_table_that_was_written_by_hand_is_put_right(marts):
    for id in (1, 2):
        marts.publish(f"{id} as id")
    marts.warehouse.rows("update analytics.orders set id = 7 where true")
    marts.roll_back()
    assert marts.ids() == [2]
    marts.warehouse.drop([ORDERS])
    marts.publish("3 as id")
    assert marts.ids() == [2]


def test_prune_drops_the_versions_and_the_rollback(marts):
    for id in (1, 2):
        marts.publish(f"{id} as id")
    marts.roll_back()
    marts.warehouse.drop([ORDERS])
    marts.nodes.clear()
    assert orphans(marts.warehouse, marts.manifest, read_publications(marts.warehouse)) == [ORDERS]
    unpublish(marts.warehouse, [ORDERS])
    assert marts.warehouse.tables("weir_versions") == set()
    marts.publish("3 as id")
    assert (marts.ids(), marts.versions()) == ([3], [1])


def test_a_rollback_wins_a_race_with_a_publish(marts):
    """On BigQuery nothing keeps the two apart."""
    marts.publish("1 as id")
    for id, step in enumerate(("clone", "publish"), 2):
        original = getattr(marts.warehouse, step)

        def overtaken(*arguments, step=step, original=original):
            with mock.patch.object(marts.warehouse, step, original):
                marts.roll_back(to=1)
            return original(*arguments)

        with mock.patch.object(marts.warehouse, step, overtaken):
            outcome = marts.publish(f"{id} as id")
        assert (outcome.rolled_back, outcome.published, marts.ids()) == ({"orders": 1}, [], [1])
        marts.release()


def crashing_at(marts, last):
    """Each of these steps is a job of its own on BigQuery, and the switch is not undone there."""
    warehouse, steps = marts.warehouse, count()

    def step(action, *arguments):
        if next(steps) == last:
            raise Crash
        return action(*arguments)

    def publish(copies, record, origins):
        step(clone, copies)
        record(copies)
        return {}

    clone, rows = warehouse.clone, warehouse.rows
    return mock.patch.multiple(
        warehouse,
        publish=publish,
        clone=lambda sources: step(clone, sources) if sources else {},
        rows=lambda sql: step(rows, sql) if sql.startswith("insert") else rows(sql),
    )


@pytest.mark.parametrize("last", range(4))
def test_a_crash_loses_no_version_and_the_next_run_finishes(marts, last):
    marts.warehouse.create_dataset("analytics")
    marts.warehouse.rows("create table analytics.orders as select 1 as id")
    marts.warehouse.rows(  # as it was before versions were kept
        "create table weir.publications as select 'orders' as model, 'a' as invocation_id, "
        "timestamp '2020-01-02' as published_at"
    )
    marts.build("2 as id")
    with crashing_at(marts, last), pytest.raises(Crash):
        marts.publish()
    marts.publish()
    assert (marts.ids(), marts.versions()) == ([2], [1, 2])

    with crashing_at(marts, last), suppress(Crash):
        marts.roll_back()
    assert marts.state() == ("published", "held", "held", "rolled_back")[last]
    marts.publish()
    assert marts.ids() == ([1] if last else [2])
    assert "version 1: 1 row, published 2020-01-02" in marts.roll_back().lines[0]
    assert marts.ids() == [1]
