"""One column of MySQL's binary rows as an Arrow array, for all the rows of a buffer at once.

Each reader takes the offsets at which the column starts, and moves them past it. A NULL takes
no bytes.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pymysql.constants import FIELD_TYPE, FLAG

from beam_ingest.convert.text import Mask, spans, text_bytes, text_offsets
from beam_ingest.schema import ARROW_TYPES

Offsets = NDArray[np.int64]
Reader = Callable[[bytearray, Offsets, Mask | None], pa.Array]

_TWO_BYTE_LENGTH = 0xFC
_INT64_DIGITS = 18
_NUMERIC = ARROW_TYPES["numeric"]
_INTEGER_BYTES = {
    FIELD_TYPE.TINY: 1,
    FIELD_TYPE.SHORT: 2,
    FIELD_TYPE.YEAR: 2,
    FIELD_TYPE.INT24: 4,
    FIELD_TYPE.LONG: 4,
    FIELD_TYPE.LONGLONG: 8,
}
_FLOATS = {FIELD_TYPE.FLOAT: "<f4", FIELD_TYPE.DOUBLE: "<f8"}


def numbers_at(packets: bytearray, dtype: str, offsets: Offsets) -> NDArray[Any]:
    count = len(packets) - np.dtype(dtype).itemsize + 1
    return np.ndarray((count,), dtype, packets, strides=(1,))[offsets]


def _fixed(dtype: str, packets: bytearray, offsets: Offsets, is_null: Mask | None) -> pa.Array:
    values = numbers_at(packets, dtype, offsets)
    offsets += values.itemsize if is_null is None else values.itemsize * ~is_null
    return pa.array(values, mask=is_null)


def _lengths(packets: bytearray, offsets: Offsets, is_null: Mask | None) -> NDArray[Any]:
    lengths = np.frombuffer(packets, np.uint8).take(offsets)
    if is_null is not None:
        lengths[is_null] = 0
    offsets += 1 if is_null is None else ~is_null
    if lengths.max() < _TWO_BYTE_LENGTH:
        return lengths
    long = np.flatnonzero(lengths >= _TWO_BYTE_LENGTH)
    widths = np.where(lengths[long] == _TWO_BYTE_LENGTH, 2, 3)
    widened = lengths.astype(np.int32)
    widened[long] = numbers_at(packets, "<i4", offsets[long]) & ((1 << 8 * widths) - 1)
    offsets[long] += widths
    return widened


def _bytes(packets: bytearray, offsets: Offsets, is_null: Mask | None) -> pa.Array:
    lengths = _lengths(packets, offsets, is_null)
    values = spans(packets, offsets, lengths, is_null)
    offsets += lengths
    return values


def _decimals(scale: int, packets: bytearray, offsets: Offsets, is_null: Mask | None) -> pa.Array:
    """They come as text, and Arrow parses a whole number in a quarter of a decimal's time."""
    text = _bytes(packets, offsets, is_null).view(pa.string())
    ends = text_offsets(text)
    characters, lengths = text_bytes(text), np.diff(ends)
    points = (ends[1:] if is_null is None else ends[1:][~is_null]) - (scale + 1)
    if not 0 < lengths.max() <= _INT64_DIGITS or (characters.take(points) != ord(".")).any():
        return text
    characters[points] = ord("0")
    padded = np.asarray(text.cast(pa.int64()).fill_null(0))
    wholes = (padded + 5 * 10**scale) // 10 ** (scale + 1)
    digits = pa.array(padded - wholes * (9 * 10**scale), mask=is_null)
    return digits.view(pa.decimal64(_INT64_DIGITS, scale)).cast(_NUMERIC, safe=False)


@cache
def _calendar() -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """At year * 13 + month: the day before its first, counted from 1970, and its length."""
    months = np.arange("0001-01", "10000-02", dtype="datetime64[M]")
    firsts = months.astype("datetime64[D]").astype(np.int32)
    eves, lengths = np.zeros((10_000, 13), np.int32), np.zeros((10_000, 13), np.uint8)
    eves[1:, 1:], lengths[1:, 1:] = firsts[:-1].reshape(-1, 12) - 1, np.diff(firsts).reshape(-1, 12)
    return eves.ravel(), lengths.ravel()


def _spelt_out(parts: list[NDArray[Any]], is_null: Mask | None) -> pa.Array:
    pieces = []
    for mark, part, digits in zip(" -- ::.", parts, (4, 2, 2, 2, 2, 2, 6), strict=False):
        pieces += [mark, pc.utf8_lpad(pa.array(part, mask=is_null).cast(pa.string()), digits, "0")]
    return pc.binary_join_element_wise(*pieces[1:], "")


def _moments(
    has_time: bool, packets: bytearray, offsets: Offsets, is_null: Mask | None
) -> pa.Array:
    """As text if one of them is no real date, for the reader and typing to sort out."""
    lengths = _lengths(packets, offsets, is_null)

    def word(start: int) -> NDArray[np.int32]:
        is_sent = lengths > start  # the server leaves out the parts at the end that are zero
        found: NDArray[np.int32] = numbers_at(packets, "<i4", (offsets + start) * is_sent)
        return found * is_sent

    date = word(0)
    parts = [date & 0xFFFF, date >> 16 & 0xFF, date >> 24]
    if has_time:
        time = word(4)
        parts += [time & 0xFF, time >> 8 & 0xFF, time >> 16 & 0xFF, word(7)]
    offsets += lengths

    (eves, month_lengths), month, day = _calendar(), parts[0] * 13 + parts[1], parts[2]
    is_real = (day > 0) & (day <= month_lengths.take(month, mode="clip"))
    if not (is_real if is_null is None else is_real | is_null).all():
        return _spelt_out(parts, is_null)
    days = eves.take(month) + day
    if not has_time:
        return pa.array(days, mask=is_null).view(pa.date32())
    hour, minute, second, fraction = parts[3:]
    seconds = days.astype(np.int64) * 86_400 + (hour * 60 + minute) * 60 + second
    return pa.array(seconds * 1_000_000 + fraction, pa.timestamp("us"), mask=is_null)


def reader_of(type_code: int, flags: int, scale: int) -> Reader:
    """Not for TIME, which has to be selected as text."""
    if size := _INTEGER_BYTES.get(type_code):
        return partial(_fixed, f"<{'u' if flags & FLAG.UNSIGNED else 'i'}{size}")
    if type_code in _FLOATS:
        return partial(_fixed, _FLOATS[type_code])
    if type_code in (FIELD_TYPE.DATE, FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP):
        return partial(_moments, type_code != FIELD_TYPE.DATE)
    if type_code == FIELD_TYPE.NEWDECIMAL and 0 < scale <= _NUMERIC.scale:
        return partial(_decimals, scale)
    return _bytes
