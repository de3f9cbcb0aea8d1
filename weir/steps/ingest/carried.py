"""Gives read rows the stored values of columns that the source has dropped."""

from collections.abc import Callable, Collection, Mapping

from beam_ingest.model.spec import Column
from weir.sql import quote
from weir.steps.ingest.load import Load

# Gets the stored rows, and a new name for each column to take from them. Gives the read rows with
# those columns, as a table expression.
Match = Callable[[str, Mapping[str, str]], str]
_LONG_VALUE_BYTES = 2_000


def _are_long(load: Load, rows: str, names: Collection[str]) -> bool:
    size = " + ".join(f"byte_length(to_json_string(stored.{name}))" for name in names)
    [average] = load.one(f"select coalesce(avg({size}), 0) from {rows} as stored")
    return bool(average > _LONG_VALUE_BYTES)


def with_carried(load: Load, carried: Collection[Column], scope: str, match: Match) -> str:
    """A table of the rows that `match` gives, with the values from the stored rows in `scope`."""
    wanted = [quote(column.name) for column in carried]
    old = f"(select * from {load.raw} as stored where {scope})"
    # Long values go through no window or hash table. The number of their row stands for them.
    if by_number := load.stage_long_rows and _are_long(load, old, wanted):
        old = load.keep(f"select * from {old}", load.stage_long_rows)
    taken = {name: f"_taken{at}" for at, name in enumerate(["_number"] if by_number else wanted)}
    rows = f"{match(old, taken)} as staged"
    values = {name: f"staged.{to}" for name, to in taken.items()}
    if by_number:
        rows = f"{old} as stored right join {rows} on stored._number = staged._taken0"
        values = {name: f"stored.{name}" for name in wanted}
    names = (quote(column.name) for column in load.table.columns)
    selected = ", ".join(f"{values.get(name, f'staged.{name}')} as {name}" for name in names)
    return load.keep(f"select {selected}, staged._file from {rows}")
