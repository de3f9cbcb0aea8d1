"""Tells whether a version may hold values that have been masked or tagged since it was kept.

No lineage is needed, and the version may be of any earlier code. It is compared with the mart as
built from the masked data: text that is still there was not masked.
"""

from collections.abc import Collection

from beam_ingest.model.declaration import Declaration
from beam_ingest.model.spec import TableSpec
from weir.records.ledger import by_name_or_raw_table
from weir.records.tables import LOADS
from weir.sql import Relation, quote
from weir.warehouse.base import Warehouse, WarehouseError

# A hash is none of these. So a column that held masked values has lost its type, or its values.
_NO_TEXT = (
    "int64", "float64", "numeric", "bignumeric", "bool", "date", "time", "datetime", "timestamp",
    "interval", "geography",
)  # fmt: skip
_HASH = "^[0-9a-f]{64}$"


def was_clear(warehouse: Warehouse, table: TableSpec, columns: Collection[str]) -> bool:
    """Whether a load may have stored one of these columns without its mask, under any name."""
    history = warehouse.rows(
        f"""select declared from {LOADS.of_raw_tables}
        where {by_name_or_raw_table(table)} and (declared is not null or rows_loaded > 0)
        group by declared order by min(sequence), declared is null"""
    )
    if history and history[0] == (None,):  # format version 1 had no masks
        return True
    today = {column.name.lower() for column in table.columns}
    for (text,) in (row for row in history if row[0]):
        then = {name.lower(): keys for name, keys in Declaration.from_json(text).columns.items()}
        clear = {name for name, keys in then.items() if "mask" not in keys}
        if clear & {*columns} or (clear - today and {*columns} - then.keys()):
            return True
    return False


def _differs(name: str, kind: str, version: Relation, today: Relation | None) -> str:
    """A condition. `today` is None if it has no such column of this type."""
    column = f"kept.{quote(name)}"
    value = column if kind in (*_NO_TEXT, "string") else f"to_json_string({column})"
    no_hash = f" and not regexp_contains({column}, '{_HASH}')" if kind == "string" else ""
    old = f"select {value} from {version} as kept where {column} is not null{no_hash}"
    if today is None:
        return f"exists({old})"
    new = f"select {value} from {today} as kept where {column} is not null"
    if kind in _NO_TEXT:
        return f"exists({old}) and not exists({new})"
    return f"exists({old} except distinct {new})"


def unmasked_columns(warehouse: Warehouse, version: Relation, today: Relation) -> list[str]:
    """Raises a WarehouseError if it cannot see the whole version."""
    then, now = warehouse.columns(version) or {}, warehouse.columns(today) or {}
    tests = {
        name: _differs(name, kind, version, today if now.get(name) == kind else None)
        for name, kind in then.items()
    }
    if not tests:
        return []
    # On its own, as it is repeated with each publish for as long as it fails.
    if warehouse.rows(f"select count(*) from {version}")[0][0] < warehouse.count_rows(version):
        raise WarehouseError("a row access policy hides rows of it")
    [found] = warehouse.rows(f"select {', '.join(tests.values())}")
    return [name for name, differs in zip(tests, found, strict=True) if differs]


def why_untagged(
    warehouse: Warehouse, version: Relation, today: Relation, tagged: Collection[str]
) -> str | None:
    """A column that the mart still has takes the mart's own tags."""
    lost = (warehouse.columns(version) or {}).keys() - (warehouse.columns(today) or {}).keys()
    names = sorted(lost & {*tagged})
    return f"{', '.join(names)} now has a policy tag, and has left the mart" if names else None
