"""Names and values as GoogleSQL text."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple

from beam_ingest.model.data_types import DataType, spelled

_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "`": "\\`", "\n": "\\n", "\r": "\\r"})


def quote(name: str) -> str:
    return f"`{name.translate(_ESCAPES)}`"


def names(columns: Iterable[str]) -> str:
    return ", ".join(map(quote, columns))


def literal(value: str | int | Decimal | date) -> str:
    if isinstance(value, datetime):
        return f"{'timestamp' if value.tzinfo else 'datetime'} '{value}'"
    if isinstance(value, date):
        return f"date '{value}'"
    if isinstance(value, Decimal):
        return f"numeric '{value:f}'"
    return f"'{value.translate(_ESCAPES)}'" if isinstance(value, str) else str(value)


def sql_type(data_type: DataType) -> str:
    """A field's name may be a reserved word."""
    return spelled(data_type, name=quote)


def no_rows(columns: Mapping[str, str]) -> str:
    nulls = (f"cast(null as {sql_type(kind)}) as {quote(name)}" for name, kind in columns.items())
    return f"(select {', '.join(nulls)} limit 0)"


def require(condition: str, message: str) -> str:
    """A statement that fails its transaction unless the condition holds."""
    return f"select if({condition}, true, error({literal(message)}))"


class Relation(NamedTuple):
    dataset: str
    name: str

    def __str__(self) -> str:
        return f"{quote(self.dataset)}.{quote(self.name)}"


def is_among(dataset: str, name: str, tables: Iterable[Relation]) -> str:
    """Whether these two expressions name one of the tables."""
    listed = ", ".join(literal(".".join(table)) for table in tables)
    return f"concat({dataset}, '.', {name}) in ({listed})"
