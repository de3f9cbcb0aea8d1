"""The tables that Weir may write although it has not made them, and those that it has cloned."""

from collections.abc import Collection
from typing import Literal

from weir.records.inserts import insert_rows
from weir.records.tables import TAKEOVERS
from weir.sql import Relation, is_among, literal
from weir.warehouse.base import Warehouse

Action = Literal["publish", "clone"]


def read_takeovers(warehouse: Warehouse, action: Action) -> set[Relation]:
    if warehouse.columns(table := TAKEOVERS.of(warehouse)) is None:
        return set()
    rows = warehouse.rows(f"select dataset, name from {table} where action = {literal(action)}")
    return {Relation(*row) for row in rows}


def record_takeovers(warehouse: Warehouse, action: Action, tables: Collection[Relation]) -> None:
    if tables:
        rows = (", ".join(map(literal, (action, *table))) for table in tables)
        into = f"{TAKEOVERS.prepare(warehouse)} (action, dataset, name, taken_at)"
        insert_rows(warehouse, into, (f"{row}, current_timestamp()" for row in rows))


def release(warehouse: Warehouse, tables: Collection[Relation]) -> None:
    if warehouse.columns(takeovers := TAKEOVERS.of(warehouse)) is not None:
        named = is_among("dataset", "name", tables)
        warehouse.rows(f"delete from {takeovers} where action = 'publish' and {named}")
