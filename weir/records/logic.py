"""The record of the logic that incremental models' rows were made with."""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from weir.records.inserts import insert_rows
from weir.records.tables import LOGIC
from weir.sql import literal
from weir.warehouse.base import Warehouse

# Ends the question about a model that its next ordinary build will rebuild.
REBUILD_DUE = "is yet to be rebuilt after an edit (run `weir run`)"
# In place of a materialization: the table was cloned in, and its rows count as of today's logic.
ADOPTED = "clone"


class ModelLogic(NamedTuple):
    """Of one model, without the models that it reads."""

    # A digest of all that the rest was made from.
    inputs: str
    sql: str
    # What is compared only as a whole, such as the sql_header.
    header: str = ""
    # The models whose columns it may read although its SQL does not show it.
    hidden_reads: tuple[str, ...] = ()


# By node id.
Logic = Mapping[str, ModelLogic]


class LogicEntry(NamedTuple):
    invocation_id: str
    materialized: str
    logic: Logic
    # Set once a build has begun under other logic: why the model's marts wait.
    question: str | None = None
    # Of the table, when it was last known to hold only rows of this logic.
    stamp: str | None = None
    # The table, as DATASET.NAME. An entry without one is of wherever its model is built next.
    place: str | None = None
    # The invocation that last made the table anew.
    made_by: str | None = None
    # If the table has held rows of other logic: how many when it was last rebuilt for that.
    former_rows: int | None = None


def _packed(logic: Logic) -> str:
    return b64encode(zlib.compress(json.dumps(logic).encode())).decode()


def _unpacked(text: str) -> Logic:
    models = json.loads(zlib.decompress(b64decode(text)))
    return {
        id: ModelLogic(inputs, sql, header, tuple(reads))
        for id, (inputs, sql, header, reads) in models.items()
    }


def _latest(warehouse: Warehouse, names: Sequence[str], per: Sequence[str]) -> list[Any]:
    """Oldest first."""
    if (stored := warehouse.columns(table := LOGIC.of(warehouse))) is None:
        return []
    columns = ", ".join(name if name in stored else f"null as {name}" for name in names)
    key = ", ".join(name for name in per if name in stored)
    return warehouse.rows(
        f"""select node_id, {columns} from {table} as entries where true
        qualify row_number() over (partition by {key} order by recorded_at desc) = 1
        order by recorded_at"""
    )


def read_entries(warehouse: Warehouse) -> list[tuple[str, LogicEntry]]:
    """Each model's id with its last entry for each table, oldest first."""
    return [
        (id, LogicEntry(invocation_id, materialized, _unpacked(logic), *rest))
        for id, invocation_id, materialized, logic, *rest in _latest(
            warehouse, LogicEntry._fields, ["node_id", "place"]
        )
    ]


def read_questions(warehouse: Warehouse) -> dict[str, str]:
    return {id: text for id, text in _latest(warehouse, ["question"], ["node_id"]) if text}


def read_makers(warehouse: Warehouse) -> dict[str, str | None]:
    """By model: the invocation that last made its table anew."""
    return dict(_latest(warehouse, ["made_by"], ["node_id"]))


def write_entries(warehouse: Warehouse, entries: Mapping[str, LogicEntry]) -> None:
    def values(id: str, entry: LogicEntry) -> str:
        texts = (id, *entry[:2], _packed(entry.logic), *entry[3:])
        return ", ".join("null" if text is None else literal(text) for text in texts)

    insert_rows(
        warehouse,
        f"{LOGIC.prepare(warehouse)} (recorded_at, node_id, {', '.join(LogicEntry._fields)})",
        (f"current_timestamp(), {values(*item)}" for item in entries.items()),
    )
