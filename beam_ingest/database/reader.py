"""Reading a window of a database table, in ranges, as Arrow batches."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from beam_ingest.batch import Batch
from beam_ingest.convert.text import try_cast
from beam_ingest.database import split
from beam_ingest.database.session import Session, SourceColumn
from beam_ingest.database.source import Source, open_source
from beam_ingest.errors import DataError
from beam_ingest.schema import ARROW_TYPES
from beam_ingest.spec import CALENDAR_TYPES, Column, TableSpec

Value = int | Decimal | date | datetime


class Cut(NamedTuple):
    # The source's now, from before the read, comparable with the cursor.
    clock: datetime
    predicates: list[str]


def cut(table: TableSpec, url: str, lower: Value | None, upper: Value | None) -> Cut:
    """Conditions that cover `lower <= cursor < upper`, and NULL cursors, exactly once."""
    with open_source(table, url) as source:
        local, utc = source.session.now()
        is_instant = table.cursor and table.cursor.data_type == "timestamp"
        clock = utc.replace(tzinfo=UTC) if is_instant else min(local, utc)
        source.declared(table)
        condition = " AND ".join(source.filters + _window(source, table, lower, upper)) or "TRUE"
        if not (column := _split_column(source, table)):
            return Cut(clock, [condition])
        most = source.settings.parallelism
        return Cut(clock, split.ranges(source.session, source.relation, condition, column, most))


def read(table: TableSpec, url: str, predicate: str) -> Iterator[Batch]:
    with open_source(table, url) as source:
        columns = source.declared(table)
        used = {found.name for _, found in columns}
        undeclared = tuple(name for name in source.columns if name not in used)
        rest, line = f"FROM {source.relation} WHERE {predicate}", 1
        for arrays in source.session.stream(columns, rest, table.cursor):
            rows, zero_dates = {}, 0
            for (column, found), values in zip(columns, arrays, strict=True):
                rows[column.name] = _dates(values, column, found)
                zero_dates += rows[column.name].null_count - values.null_count
            if count := len(arrays[0]):
                yield Batch(pa.table(rows), line, undeclared=undeclared, zero_dates=zero_dates)
                line += count


def smallest_cursor(table: TableSpec, url: str) -> Value | None:
    """The least cursor that the source holds now, within `where`."""
    if not (cursor := table.cursor):
        return None
    with open_source(table, url) as source:
        rest = f"FROM {source.relation} WHERE {' AND '.join(source.filters) or 'TRUE'}"
        found = source.column(cursor.source_name)
        least = source.session.least(cursor, found, rest)
    if not isinstance(least, datetime):
        if least is None or not least.is_finite():
            return None
        return int(least) if cursor.data_type == "int64" else least
    if cursor.data_type == "timestamp":
        zone = UTC if found.kind == "instant" else ZoneInfo(cursor.timezone or "UTC")
        return least.replace(tzinfo=least.tzinfo or zone).astimezone(UTC)
    return least.date() if cursor.data_type == "date" else least.replace(tzinfo=None)


def _window(
    source: Source, table: TableSpec, lower: Value | None, upper: Value | None
) -> list[str]:
    if not (cursor := table.cursor):
        return []
    session, found = source.session, source.column(cursor.source_name)
    key = session.cursor_key(cursor, found)
    limits = [
        f"{key} {operator} {_bound(session, cursor, found, value)}"
        for operator, value in ((">=", lower), ("<", upper))
        if value is not None
    ]
    if not limits:
        return []
    return [f"({' AND '.join(limits)} OR {session.null_cursor(cursor, found, source.relation)})"]


def _bound(session: Session, cursor: Column, found: SourceColumn, value: Value) -> str:
    if not isinstance(value, date):
        return format(Decimal(value), "f")
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    if not moment.tzinfo:
        return session.moment(found, moment, moment)
    wall = moment.astimezone(ZoneInfo(cursor.timezone or "UTC"))
    utc = moment.astimezone(UTC)
    return session.moment(found, wall.replace(tzinfo=None), utc.replace(tzinfo=None))


def _split_column(source: Source, table: TableSpec) -> SourceColumn | None:
    settings = source.settings
    if settings.split_by:
        origins = {column.name: column.source_name for column in table.columns}
        column = source.column(origins.get(settings.split_by, settings.split_by))
        if column.kind == "other":
            raise DataError(
                f"cannot split by '{column.name}', of type {column.type}. "
                "Choose a number, a date or a short text."
            )
    else:
        keys = [key for key in source.columns.values() if key.is_primary and key.kind != "other"]
        if not keys:
            return None
        column = keys[0]
    # Without an index each range scans the whole table, which is slower than one read.
    is_worthwhile = column.is_indexed or "parallelism" in settings.model_fields_set
    return column if is_worthwhile and settings.parallelism > 1 else None


def _dates(values: pa.Array, column: Column, found: SourceColumn) -> pa.Array:
    """The values with zero dates as NULL, and with the zone of an instant made explicit."""
    is_stored_as_date = found.kind in ("calendar", "instant")
    if values.type != pa.string() or not (is_stored_as_date or column.data_type in CALENDAR_TYPES):
        return values
    if found.kind == "calendar" and column.data_type in ("date", "datetime"):
        parsed = try_cast(values, ARROW_TYPES[column.data_type])  # quicker than searching
        if parsed is not None:
            return parsed
    values = pc.if_else(pc.match_substring_regex(values, r"^\d{4}-(00-\d\d|\d\d-00)"), None, values)
    # MySQL's TIMESTAMP comes as UTC without saying so; `timezone` must not shift it.
    if found.kind == "instant" and found.type == column.data_type == "timestamp":
        return pc.binary_join_element_wise(values, "Z", "")
    return values
