"""Gives read rows the stored values of columns that the source has dropped."""

from collections.abc import Callable, Collection, Mapping

from beam_ingest.model.spec import Column
from weir.sql import quote
from weir.steps.ingest.load import Load
from weir.warehouse.base import InParts

# Gets the stored rows, and a new name for each column to take from them. Gives the read rows with
# those columns, as a table expression.
Match = Callable[[str, Mapping[str, str]], str]
_LONG_VALUE_BYTES = 2_000


def _are_long(load: Load, rows: str, columns: Collection[Column]) -> bool:
    def average(column: Column) -> str:
        value = f"stored.{quote(column.name)}"
        is_text = column.stored_type in ("string", "bytes") and column.name not in load.retyped
        length = f"byte_length({value if is_text else f'to_json_string({value})'})"
        return f"coalesce(avg(coalesce({length}, 0)), 0)"

    averages = load.one(f"select {', '.join(map(average, columns))} from {rows} as stored")
    return bool(sum(averages) > _LONG_VALUE_BYTES)


def with_carried(load: Load, carried: Collection[Column], scope: str, match: Match) -> str:
    """A table of the rows that `match` gives, with the values from the stored rows in `scope`."""
    wanted = [quote(column.name) for column in carried]
    old = f"(select * from {load.raw} as stored where {scope})"

    def select(values: Mapping[str, str], rows: str) -> str:
        names = (quote(column.name) for column in load.table.columns)
        selected = ", ".join(f"{values.get(name, f'staged.{name}')} as {name}" for name in names)
        return f"select {selected}, staged._file from {rows}"

    if not (load.stage_long_rows and _are_long(load, old, carried)):
        taken = {name: f"_taken{at}" for at, name in enumerate(wanted)}
        values = {name: f"staged.{to}" for name, to in taken.items()}
        return load.keep(select(values, f"{match(old, taken)} as staged"))
    # Long values go through no window or hash table. The number of their row stands for them.
    old = load.keep(f"select * from {old}", load.stage_long_rows)
    read = load.keep(f"select * from {match(old, {'_number': '_taken'})}", load.stage_long_rows)
    # The read rows may be long too, so a part of them at a time meets the values. Those get the
    # numbers of the read rows first, which lets each part skip the values of the others.
    values = {name: f"stored.{name}" for name in wanted}
    found = load.keep(
        f"""select staged._number as _row, {", ".join(values.values())}
        from {old} as stored join {read} as staged on stored._number = staged._taken"""
    )
    rows = f"{found} as stored right join {read} as staged on stored._row = staged._number"
    return load.keep(InParts(select(values, rows), read))
