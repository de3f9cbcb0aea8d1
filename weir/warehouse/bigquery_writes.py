"""Tells whether rows were written to a table since a stamp.

A table's time of last change also moves with its labels, grants and descriptions, and as its
partitions expire. The times of the partitions do not, but only a query gives those.
"""

from google.cloud import bigquery

from weir.sql import Relation, literal, quote
from weir.warehouse.bigquery_equality import as_of
from weir.warehouse.bigquery_session import BigQuerySession


def _expires(table: bigquery.Table) -> bool:
    return bool(table.time_partitioning and table.time_partitioning.expiration_ms)


def _partition_times(warehouse: BigQuerySession, relation: Relation) -> tuple[int, int]:
    """The earliest and the latest at which one was last written, or 0 where none is known."""
    [(first, last)] = warehouse.rows(
        f"""select unix_millis(min(last_modified_time)), unix_millis(max(last_modified_time))
        from {quote(relation.dataset)}.INFORMATION_SCHEMA.PARTITIONS
        where table_name = {literal(relation.name)} and total_rows > 0"""
    )
    return first or 0, last or 0


def write_stamp(warehouse: BigQuerySession, relation: Relation) -> str | None:
    if not (table := warehouse.table(relation)):
        return None
    first = _partition_times(warehouse, relation)[0] if _expires(table) else 0
    return f"{as_of(table)}-{table.num_rows or 0}-{first}"


def is_written_since(warehouse: BigQuerySession, relation: Relation, stamp: str) -> bool:
    table = warehouse.table(relation)
    if not (table and stamp.startswith(f"{as_of(table).partition('-')[0]}-")):
        return True  # it is another table under the same name
    _, modified, rows, first = map(int, stamp.split("-"))
    if (rows_now := table.num_rows or 0) > rows or (rows_now < rows and not _expires(table)):
        return True
    if not rows_now or stamp.startswith(f"{as_of(table)}-"):
        return False
    # A copy's partitions have the time of the copying, or their own from before the stamp.
    earliest, latest = _partition_times(warehouse, relation)
    return not (latest and first <= earliest and latest <= modified)
