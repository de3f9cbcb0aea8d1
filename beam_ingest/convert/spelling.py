"""Settles from a file's own values whether 03/04/2024 is March and 1,234 is over a thousand."""

from dataclasses import replace

import pyarrow as pa

from beam_ingest.batch import Spelling
from beam_ingest.convert.numbers import NUMBER_TYPES, settle_decimal
from beam_ingest.convert.temporal import order_evidence
from beam_ingest.convert.text import try_cast, unchunked
from beam_ingest.spec import CALENDAR_TYPES, TableSpec


def settle(rows: pa.Table, table: TableSpec, spelling: Spelling) -> tuple[Spelling, bool]:
    """Add what these rows prove to the spelling; also say if some value is still in doubt."""
    as_text = {field.name for field in rows.schema if field.type == pa.string()}
    texts = {
        column: unchunked(rows[column.name])
        for column in table.columns
        if column.name in as_text and column.data_type in (*NUMBER_TYPES, *CALENDAR_TYPES)
    }
    in_doubt = False
    if spelling.infers_decimal and spelling.decimal is None:
        numbers = [(c.data_type, text) for c, text in texts.items() if c.data_type in NUMBER_TYPES]
        spelling, in_doubt = settle_decimal(numbers, spelling)

    day_first, undecided = dict(spelling.day_first), []
    for column, text in texts.items():
        if column.data_type in NUMBER_TYPES or column.format or column.name in day_first:
            continue
        if try_cast(text, pa.timestamp("us")) is not None:
            continue
        days, months, either = order_evidence(text)
        if bool(days) != bool(months):
            day_first[column.name] = bool(days)
        elif either and not days:
            undecided.append(column.name)
    if len(orders := set(day_first.values())) == 1:
        day_first |= dict.fromkeys(undecided, orders.pop())
    elif undecided:
        in_doubt = True
    return replace(spelling, day_first=day_first), in_doubt
