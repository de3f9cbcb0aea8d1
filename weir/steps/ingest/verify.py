"""Compares a table with all that its source holds, range by range, to reload only what differs.

Both sides are summed in the warehouse, after the same typing. So the sums cover text as well as
numbers, and no difference comes from how two databases spell a value.
"""

from collections.abc import Sequence
from typing import Any

from beam_ingest.model.spec import CALENDAR_TYPES, Column
from weir.sql import literal, quote
from weir.steps.ingest.equal_rows import row_hash
from weir.steps.ingest.load import Load

_NUMBERS_PER_RANGE = 10_000
# More would make the commit's SQL too long, so neighbours are then reloaded with what lies between.
_MOST_SPANS = 200


def _range_of(cursor: Column) -> str:
    if cursor.data_type in CALENDAR_TYPES:
        return "date(position)"
    return f"div(position, {_NUMBERS_PER_RANGE})"


def _signed_rows(load: Load, cursor: Column, rows: str, sign: int) -> str:
    absent = load.absent_columns
    digest = row_hash(
        load, [column for column in load.table.columns if column not in absent], "side"
    )
    return f"""select side.{quote(cursor.name)} as position, {sign} as weight,
        cast(concat('0x', substr({digest}, 1, 8)) as int64) as checksum from {rows} as side"""


def _spans(ranges: Sequence[tuple[Any, ...]]) -> list[tuple[Any, Any]]:
    """The least and the greatest cursor of each run of ranges that differ."""
    spans: list[tuple[Any, Any]] = []
    continues = False
    for low, high, differs in ranges:
        if differs and low is not None:
            spans.append((spans.pop()[0] if continues else low, high))
        continues = differs and low is not None
    step = -(-len(spans) // _MOST_SPANS) or 1
    return [(spans[i][0], spans[i : i + step][-1][1]) for i in range(0, len(spans), step)]


def find_drift(load: Load, name: str, scope: str, read: str) -> str | None:
    """A condition on a row, as `{0}`, that holds in the ranges that differ. None if none does.

    The delivery's entry then counts only the rows of those ranges.
    """
    cursor, entry = load.table.cursor, load.entries[name]
    assert cursor is not None
    rows = f"(select * from {load.raw} as stored where {load.scope} and {scope})"
    stored = _signed_rows(load, cursor, rows, 1)
    ranges = load.warehouse.rows(
        f"""select min(position), max(position), sum(weight) <> 0 or sum(weight * checksum) <> 0
        from ({stored} union all {_signed_rows(load, cursor, read, -1)})
        group by {_range_of(cursor)} order by 1"""
    )
    differing = sum(differs for _, _, differs in ranges)
    total = f"{len(ranges):,}" if load.scope == "true" else "its"
    load.tell(name, f"{differing:,} of {total} ranges differed from the source.")
    if not differing:
        load.note(name, status="verified", changes_rows=False)
        load.note(name, rows_read=entry.rows_rejected, rows_loaded=0)
        return None
    value = f"{{0}}.{quote(cursor.name)}"
    spans = (f"{value} between {literal(low)} and {literal(high)}" for low, high in _spans(ranges))
    # NULL cursors are in every window.
    differs = f"({' or '.join([*spans, f'{value} is null'])})"
    count = load.count(read, differs.format("stored"))
    load.note(name, rows_read=count + entry.rows_rejected, rows_loaded=count)
    return differs
