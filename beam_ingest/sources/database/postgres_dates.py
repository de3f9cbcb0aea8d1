"""PostgreSQL's dates and timestamps in binary, which spares the server spelling each one out.

The driver's own types will not do: it fails on `infinity`, and a reject must show what was stored.
So a value outside the years 1 to 9999 comes as the server's text, in the same column of bytes.
"""

from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ingest.convert.text import keep, mask, own_bytes, text_offsets
from beam_ingest.model.data_types import DataType
from beam_ingest.model.schema import ARROW_TYPES
from beam_ingest.model.spec import Column
from beam_ingest.sources.database.session import SourceColumn


class _Binary(NamedTuple):
    """A big-endian count of days or microseconds since 2000. Arrow counts from 1970."""

    width: int
    to_2000: int
    declared_as: tuple[DataType, ...]


_DAYS_TO_2000 = (date(2000, 1, 1) - date(1970, 1, 1)).days
_MICROSECONDS_TO_2000 = _DAYS_TO_2000 * 86_400_000_000
# The only text that is as long as a count.
_INFINITY = int.from_bytes(b"infinity")
# The first declared type is that of the values as they are sent.
_TYPES = {
    "date": _Binary(4, _DAYS_TO_2000, ("date",)),
    "timestamp": _Binary(8, _MICROSECONDS_TO_2000, ("datetime", "timestamp")),
    "timestamptz": _Binary(8, _MICROSECONDS_TO_2000, ("timestamp",)),
}


def is_binary(column: Column, source: SourceColumn) -> bool:
    return source.type in _TYPES and column.data_type in _TYPES[source.type].declared_as


def expression(source: SourceColumn) -> str:
    value = source.sql
    return (
        f"CASE WHEN {value} >= '0001-01-01' AND {value} < '10000-01-01' "
        f"THEN {source.type}_send({value}) ELSE textsend({value}::text) END"
    )


def decode(sent: pa.Array, source: SourceColumn) -> pa.Array:
    """As text if one of them came so, for typing to reject that one."""
    width, to_2000, (data_type, *_) = _TYPES[source.type]
    offsets = text_offsets(sent)
    fits = np.diff(offsets) == width
    packed = own_bytes(sent)
    if fits.sum() + sent.null_count < len(sent):
        packed = packed[np.repeat(fits, np.diff(offsets))]
    counts = np.zeros(len(sent), f"i{width}")
    counts[fits] = packed.view(f">i{width}")
    fits &= counts != _INFINITY
    counts += to_2000
    values = pa.array(counts, mask=None if fits.all() else ~fits).view(ARROW_TYPES[data_type])
    if values.null_count == sent.null_count:
        return values
    spelt_out = keep(sent, mask(values.is_null())).view(pa.string())
    return pc.coalesce(values.cast(pa.string()), spelt_out)
