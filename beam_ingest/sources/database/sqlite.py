"""SQLite, where any column may hold any type and dates are text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import accumulate
from pathlib import Path
from urllib.parse import unquote

import adbc_driver_sqlite
import pyarrow as pa
from adbc_driver_manager import AdbcConnection

from beam_ingest import limits
from beam_ingest.errors import DataError
from beam_ingest.model.fields import ANY_TYPE, NUMBERS, TIMES, Field, stated
from beam_ingest.model.spec import CALENDAR_TYPES, Column
from beam_ingest.sources.database.adbc import AdbcSession, string_literal
from beam_ingest.sources.database.session import (
    Choices,
    Description,
    Listed,
    SourceColumn,
    as_text,
    backquoted,
    foreign_keys,
)

_BATCH_ROWS, _MOST_BATCH_ROWS = adbc_driver_sqlite.StatementOptions.BATCH_ROWS.value, 128
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
# By a pattern for the column's whole type, which SQLite does not enforce.
_CHOICES: dict[str, Choices] = {
    r".*int.*": (*NUMBERS, "string"),
    r".*(real|floa|doub).*": ("float64", "string"),
    r"(numeric|decimal).*": ("numeric", "float64", "string"),
    r"bool.*": ("bool", "int64", "string"),
    r"date": ("date", "datetime", "timestamp", "string"),
    r"datetime|timestamp": ("datetime", "timestamp", "string"),
    r"blob": ("bytes",),
}

# A foreign key may spell its names in any case, and may leave out the parent's primary key.
_FOREIGN_KEYS = """
    SELECT child.name, link.id, coalesce(parent.name, link."table"), link."from", coalesce((
        SELECT name FROM pragma_table_xinfo(parent.name)
        WHERE iif(link."to" IS NULL, pk = link.seq + 1, name = link."to" COLLATE NOCASE)), '?')
    FROM sqlite_master child JOIN pragma_foreign_key_list(child.name) link
    LEFT JOIN sqlite_master parent
        ON parent.type = 'table' AND parent.name = link."table" COLLATE NOCASE
    WHERE child.type = 'table' ORDER BY link.id DESC, link.seq"""


def _field(name: str, type_: str) -> Field:
    for pattern, choices in _CHOICES.items():
        if re.fullmatch(pattern, type_.lower()):
            return stated(name, *choices)
    return Field(name, TIMES if type_ else ANY_TYPE)


def _offset(sql: str) -> str:
    """What follows the seconds of an ISO 8601 time: nothing, Z, +02 or +02:00."""
    return f"ltrim(substr({sql}, 17), ':.0123456789 ')"


def _sum(terms: Sequence[str]) -> str:
    """In halves, since an expression may be only 1,000 deep."""
    half = len(terms) // 2
    return f"({_sum(terms[:half])} + {_sum(terms[half:])})" if half else terms[0]


def _joined(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Small batches as ones that are worth typing."""
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        if (size := size + batch.get_total_buffer_size()) >= limits.CHUNK_BYTES:
            yield pa.concat_batches(held)
            held, size = [], 0
    if held:
        yield pa.concat_batches(held)


@contextmanager
def _connected(path: Path) -> Iterator[AdbcConnection]:
    with (
        adbc_driver_sqlite.connect(f"{path.as_uri()}?mode=ro") as database,
        AdbcConnection(database) as connection,
    ):
        yield connection


class Sqlite(AdbcSession):
    product = "SQLite"

    def __init__(self, url: str) -> None:
        if not url.startswith("sqlite:///"):
            raise DataError("write the connection as sqlite:///relative or sqlite:////absolute.")
        path = Path(unquote(url.removeprefix("sqlite:///").partition("?")[0])).absolute()
        if not path.is_file():
            raise DataError(f"the SQLite file {path} does not exist.")
        super().__init__(_connected(path))
        self.rows("PRAGMA busy_timeout = 30000")
        self._is_large = path.stat().st_size > limits.SHARD_BYTES

    def tables(self, wanted: str) -> Mapping[str, str]:
        names = self.rows("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        # In double quotes, a name that does not exist would be read as a string.
        return {name: backquoted(name) for (name,) in names}

    def listing(self) -> list[Listed]:
        keys = foreign_keys(self.rows(_FOREIGN_KEYS))
        # A shadow table holds the insides of a virtual one, such as a full-text index.
        return [
            Listed(name, backquoted(name), kind, foreign_keys=keys[name])
            for name, kind in self.rows(
                "SELECT name, iif(type = 'view', type, 'table') FROM pragma_table_list "
                "WHERE schema = 'main' AND type <> 'shadow' AND name NOT GLOB 'sqlite_*'"
            )
        ]

    def describe(self, relation: str) -> Description:
        table = string_literal(relation[1:-1].replace("``", "`"))
        indexed = self.rows(
            f"SELECT info.name FROM pragma_index_list({table}) list, "
            "pragma_index_info(list.name) info WHERE seqno = 0 AND info.name IS NOT NULL"
        )
        found = self.rows(
            f"SELECT pk, name, type FROM pragma_table_xinfo({table}) WHERE hidden <> 1"
        )
        columns = [
            SourceColumn(
                name,
                backquoted(name),
                type_,
                kind="integer" if "INT" in type_.upper() else "text",
                field=_field(name, type_),
                leads_key=place == 1,
                leads_index=place == 1 or (name,) in indexed,
                definition=type_,
            )
            for place, name, type_ in found
        ]
        return Description(columns, [name for place, name, _ in sorted(found) if place])

    def estimate_rows(self, relation: str) -> int:
        return int(self.rows(f"SELECT count(*) FROM {relation}")[0][0])

    def now(self) -> tuple[datetime, datetime]:
        now = datetime.now(UTC)
        return now.astimezone().replace(tzinfo=None), now.replace(tzinfo=None)

    def literal(self, source: SourceColumn) -> str:
        return f"quote({source.sql})"

    def cursor_key(self, cursor: Column, source: SourceColumn) -> str:
        """A number; for a time, microseconds since 1970, since its text may be spelt many ways."""
        sql = source.sql
        if cursor.data_type not in CALENDAR_TYPES:
            if source.leads_key and source.kind == "integer":
                return sql
            return f"CASE WHEN trim({sql}) <> '' THEN CAST({sql} AS NUMERIC) END"
        if cursor.format:
            raise DataError(
                f"SQLite can compare the cursor '{cursor.name}' only as ISO 8601, not in a "
                "'format'. Choose another cursor, or read a view that converts it."
            )
        # SQLite's own functions keep milliseconds only, and want minutes in an offset.
        offset = f"{_offset(sql)} || iif(length({_offset(sql)}) = 3, ':00', '')"
        offset = offset if cursor.data_type == "timestamp" else "''"
        clock = f"substr({sql}, 1, iif(substr({sql}, 17, 1) = ':', 19, 16))"
        fraction = f"iif(substr({sql}, 20, 1) = '.', CAST(substr({sql}, 20, 7) AS REAL), 0)"
        return (
            f"CASE WHEN {sql} GLOB '[0-9][0-9][0-9][0-9]-*' THEN unixepoch({clock} || {offset}) "
            f"* 1000000 + CAST(round({fraction} * 1000000) AS INTEGER) END"
        )

    def moment(self, source: SourceColumn, wall: datetime, utc: datetime) -> str:
        unzoned, zoned = ((time - _EPOCH) // _MICROSECOND for time in (wall, utc))
        return str(zoned) if wall == utc else f"iif({_offset(source.sql)} = '', {unzoned}, {zoned})"

    def least(self, cursor: Column, source: SourceColumn, rest: str) -> Decimal | datetime | None:
        key = self.cursor_key(cursor, source)
        if cursor.data_type not in CALENDAR_TYPES:
            numbers = f"{rest} AND {source.sql} GLOB '*[0-9]*'"
            [(number,)] = self.rows(f"SELECT min({key}) {numbers}")
            return None if number is None else Decimal(str(number))
        [(micros, offset)] = self.rows(
            f"SELECT min({key}), {_offset(source.sql)} {rest} AND {source.sql} NOT GLOB '0000*'"
        )
        if micros is None:
            return None
        return (_EPOCH + int(micros) * _MICROSECOND).replace(tzinfo=UTC if offset else None)

    def _rows_that_fit(self, columns: Sequence[SourceColumn], rest: str) -> int:
        """The driver knows no limit in bytes. SQLite gives a value's length without reading it."""
        if not self._is_large:
            return _MOST_BATCH_ROWS
        size = _sum([f"coalesce(octet_length({column.sql}), 0)" for column in columns])
        longest = self.rows(f"SELECT {size} {rest} ORDER BY 1 DESC LIMIT {_MOST_BATCH_ROWS}")
        for count, total in enumerate(accumulate(size for (size,) in longest)):
            if total > limits.SHARD_BYTES:
                return count or 1
        return _MOST_BATCH_ROWS

    def stream(
        self, columns: Sequence[tuple[Column, SourceColumn]], rest: str, cursor: Column | None
    ) -> Iterator[list[pa.Array]]:
        # The driver takes its types from the first values it sees, so a first row fixes them.
        types = ", ".join("X''" if column.data_type == "bytes" else "''" for column, _ in columns)
        values = ", ".join(self._expression(*pair, pair[0] == cursor) for pair in columns)
        options = {_BATCH_ROWS: str(self._rows_that_fit([source for _, source in columns], rest))}
        batches = self.batches(f"SELECT {types} UNION ALL SELECT {values} {rest}", **options)
        for number, batch in enumerate(_joined(batches)):
            yield [
                array if array.type == pa.binary() else as_text(array.view(pa.binary()))
                for array in (batch if number else batch.slice(1)).columns
            ]

    def _expression(self, column: Column, source: SourceColumn, is_cursor: bool) -> str:
        sql = source.sql
        if column.data_type == "bytes":
            return f"CAST({sql} AS BLOB)"
        text = f"CAST({sql} AS TEXT)"
        if is_cursor and column.data_type in CALENDAR_TYPES:
            # A cursor that SQLite cannot compare is in every window. Loaded as a date, its row
            # would be added again by each run, so it is handed on as something to reject.
            return (
                f"iif({self.cursor_key(column, source)} IS NULL AND trim({sql}) <> '' "
                f"AND {sql} NOT GLOB '????-*00*', 'not ISO 8601: ' || {text}, {text})"
            )
        is_rounded = f"typeof({sql}) = 'real' AND CAST({text} AS REAL) <> {sql}"
        return f"iif({is_rounded}, printf('%!.17g', {sql}), {text})"
