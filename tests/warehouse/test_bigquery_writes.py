"""On BigQuery a table also changes with its settings, and as its partitions expire."""

from unittest import mock

import pytest
from google.cloud import bigquery

from tests.support.marts import marts_in
from weir.sql import Relation

pytestmark = pytest.mark.slow
TABLE = Relation("dbt_marts", "orders")


def test_only_a_change_of_rows_is_a_write(standins, tmp_path):
    with marts_in(tmp_path, standins.new_environment()) as marts:
        warehouse, now = marts.warehouse, {}
        marts.build("date '2024-01-01' as day")
        plain = warehouse.write_stamp(TABLE)
        assert not warehouse.is_written_since(TABLE, plain)
        warehouse.rows(f"insert into {TABLE} select date '2024-01-02'")
        assert warehouse.is_written_since(TABLE, plain)

        def become(written, expires, created=5, modified=60):
            """The stand-in has no times for partitions. Each of these has one row."""
            by_day = {"type": "DAY", "field": "day"} | ({"expirationMs": "99"} if expires else {})
            facts = {"creationTime": created, "lastModifiedTime": modified, "numRows": len(written)}
            table = bigquery.Table.from_api_repr(found | facts | {"timePartitioning": by_day})
            now.update(table=table, times=(min(written, default=None), max(written, default=None)))

        found = warehouse.table(TABLE).to_api_repr()
        with mock.patch.multiple(
            warehouse.client,
            get_table=lambda _: now["table"],
            query_and_wait=lambda _: [now["times"]],
        ):
            for expires in (False, True):
                become([20, 30, 40], expires, modified=40)
                stamp = warehouse.write_stamp(TABLE)
                for case, written, created, is_write in (
                    ("labelled", [20, 30, 40], 5, False),
                    ("oldest gone", [30, 40], 5, not expires),
                    ("all gone", [], 5, not expires),
                    ("updated", [20, 50, 40], 5, True),
                    ("overwritten with an old copy", [10, 15], 5, True),
                    ("another renamed into its place", [20, 30, 40], 55, True),
                ):
                    become(written, expires, created)
                    assert warehouse.is_written_since(TABLE, stamp) == is_write, (case, expires)
