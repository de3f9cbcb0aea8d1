"""On BigQuery a table whose partitions expire changes by itself."""

from unittest import mock

import pytest
from google.cloud import bigquery

from tests.support.marts import marts_in
from weir.dbt_plugin.logic.stamps import is_as_stamped, stamp_of
from weir.sql import Relation

pytestmark = pytest.mark.slow
TABLE = Relation("dbt_marts", "orders")


def test_an_expiry_is_no_write_but_a_copy_is(standins, tmp_path):
    with marts_in(tmp_path, standins.new_environment()) as marts:
        warehouse, written = marts.warehouse, [20, 30, 40]
        marts.build("date '2024-01-01' as day")
        plain = stamp_of(warehouse, TABLE)
        assert is_as_stamped(warehouse, TABLE, plain)
        warehouse.rows(f"insert into {TABLE} select date '2024-01-02'")
        assert not is_as_stamped(warehouse, TABLE, plain)

        table = warehouse.table(TABLE)
        table.time_partitioning = bigquery.TimePartitioning(field="day", expiration_ms=10**9)
        with mock.patch.multiple(  # the stand-in has no times for partitions
            warehouse.client,
            get_table=lambda _: table,
            query_and_wait=lambda _: [(min(written, default=None), max(written, default=None))],
        ):
            stamp = stamp_of(warehouse, TABLE)
            expired, copied, cloned = [30, 40], [50, 50, 50], [10, 15]
            for written[:], is_same in ((expired, True), (copied, False), (cloned, False)):
                assert is_as_stamped(warehouse, TABLE, stamp) == is_same
