"""Text to dates and times. Day and month are never swapped, and no digit is dropped unsaid."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from beam_ingest.convert.days import days_since_1970
from beam_ingest.convert.doubts import Doubt, Doubts
from beam_ingest.convert.numbers import to_numeric
from beam_ingest.convert.parts import Parts
from beam_ingest.convert.text import (
    Mask,
    is_digit,
    keep,
    mask,
    matches,
    replace,
    stripped,
    text_bytes,
    text_offsets,
    try_cast,
)
from beam_ingest.convert.zones import localize, wall_clock_of
from beam_ingest.model import date_formats
from beam_ingest.model.schema import ARROW_TYPES
from beam_ingest.model.spec import Column

Numbers = NDArray[np.int64]
_SECOND = 1_000_000
_DAY = 86_400 * _SECOND
# Microseconds from 1970 to a little after the year 9999.
_FURTHEST = 26 * 10**16
_SAMPLE = 2048
_CUT = Doubt.PAST_MICROSECONDS


def _number(part: pa.Array) -> Numbers:
    return np.asarray(part.cast(pa.int64()).fill_null(0))


def may_be_unordered(text: pa.Array) -> bool:
    """Whether any value starts as 03/04/2024 does, which is much quicker to see than to parse."""
    text = stripped(text)
    characters, offsets = text_bytes(text), text_offsets(text)
    starts = offsets[:-1][np.diff(offsets) >= len("3/4/2024")]
    for width in (1, 2):
        after = characters.take(starts + width)
        ends = starts[(after >= ord("-")) & (after <= ord("/"))] + width
        rest = characters.take(ends + 1 + (characters.take(ends + 1) == ord(" ")))
        if is_digit(rest).any():
            return True
    return False


def order_evidence(text: pa.Array) -> tuple[int, int]:
    """How many values must be day first, and how many month first."""
    parts = Parts(stripped(text), (date_formats.UNORDERED,))
    first, other = parts.number("first"), parts.number("other")
    least, most = np.minimum(first, other), np.maximum(first, other)
    proves = (least >= 1) & (least <= 12) & (most > 12) & (most <= 31)
    return int((proves & (first > 12)).sum()), int((proves & (other > 12)).sum())


def _month_numbers(names: pa.Array) -> Numbers:
    names = pc.utf8_lower(pc.utf8_slice_codeunits(names, 0, 3))
    return _number(pc.index_in(names, pa.array(("", *date_formats.MONTHS))))


def _days(parts: Parts, day_first: bool | None) -> tuple[Numbers, Mask, Mask]:
    """Days since 1970, which of them exist, and which depend on an order that is not known."""
    # A value has each of year, month and day in one form at most, and the others are 0.
    first, other, unordered = parts.number("first"), parts.number("other"), parts.has("first")
    ambiguous = (first != other) & (day_first is None)
    day, month = (first, other) if day_first else (other, first)
    day += parts.number("day") + ~(unordered | parts.has("day"))
    month += parts.number("month") + ~(unordered | parts.has("month") | parts.has("month_name"))
    if parts.occurs("month_name"):
        month += parts.word("month_name", _month_numbers)
    year, is_bare = parts.number("year") + parts.number("bare_year"), parts.has("bare_year")
    if not (has_year := parts.has("year") | is_bare).all():
        short = np.where(parts.has("short_year"), parts.number("short_year"), 70)
        year = np.where(has_year, year, short + np.where(short < 69, 2000, 1900))
    days, exists = days_since_1970(year, month, day)
    exists &= ~is_bare | ((year >= 1900) & (year < 2100))
    return days.astype(np.int64), exists & ~ambiguous, ambiguous


def _microseconds(parts: Parts) -> tuple[Numbers, Mask, Mask]:
    """The time of day, which of them exist, and which had further digits."""
    hour, minute, second = map(parts.number, ("hour", "minute", "second"))
    exists = (hour < 24) & (minute < 60) & (second < 60)
    if parts.occurs("half"):
        halved = parts.has("half")
        exists &= ~halved | ((hour >= 1) & (hour <= 12))
        is_late = parts.word("half", lambda half: mask(pc.equal(pc.ascii_lower(half), "pm")))
        hour += 12 * (is_late.view(np.int8) - (halved & (hour == 12)))
    time = ((hour * 60 + minute) * 60 + second).astype(np.int64) * _SECOND
    if parts.occurs("fraction"):
        time += parts.number("fraction", decimals=6)
    if (is_cut := parts.has("fraction", digits=7)).any():
        is_cut = matches(parts.text("fraction"), r"\d{6}0*[1-9]\d*")
    return time, exists, is_cut


def _offsets(offset: pa.Array) -> tuple[Numbers, Mask]:
    encoded = offset.dictionary_encode(null_encoding="encode")
    offset, index = encoded.dictionary, np.asarray(encoded.indices)
    hours, minutes = np.divmod(_number(pc.utf8_rpad(replace(offset, r"\D"), 4, "0")), 100)
    sign = np.where(matches(offset, ".*-.*"), -1, 1)
    shifts, exists = sign * (hours * 60 + minutes) * 60 * _SECOND, (hours < 24) & (minutes < 60)
    return shifts[index], exists[index]


def cut_nanoseconds(values: pa.Array) -> tuple[pa.Array, Doubts]:
    """Arrow's times in nanoseconds, as microseconds. Rounding up could move one to the next day."""
    kind, counts = values.type, np.asarray(values.cast(pa.int64()).fill_null(0))
    whole, rest = np.divmod(counts, 1000)
    coarser = pa.time64("us") if pa.types.is_time(kind) else pa.timestamp("us", kind.tz)
    return pa.array(whole, coarser, mask=mask(values.is_null())), {_CUT: rest != 0}


def _from_epoch(text: pa.Array, column: Column, unit: int) -> tuple[pa.Array, Doubts]:
    # A numeric has nine decimals. The last one is enough to say that further digits were there.
    text = replace(text, r"(\.\d{8})0*[1-9]\d*$", r"\11")
    # A stored float may come with an exponent.
    numbers = to_numeric(keep(text, matches(text, r"-?\d+(?:\.\d+)?(?:e[+-]?\d\d?)?")))
    numbers = keep(numbers, mask(pc.less(pc.abs(numbers), _FURTHEST // unit)))
    micros = pc.multiply(numbers.cast(pa.decimal128(24, 9)), pa.scalar(unit, pa.decimal128(7)))
    whole = pc.floor(micros)
    is_cut = mask(pc.not_equal(whole, micros))
    values = whole.cast(pa.int64()).cast(ARROW_TYPES["timestamp"])
    if column.data_type != "timestamp":
        values = wall_clock_of(values, column.timezone)
    if column.data_type == "date":
        values = keep(values, (_number(values) % _DAY == 0) & ~is_cut)
    return values.cast(ARROW_TYPES[column.data_type]), {_CUT: is_cut}


def _from_parts(text: pa.Array, column: Column, day_first: bool | None) -> tuple[pa.Array, Doubts]:
    patterns: tuple[str, ...] = (date_formats.TIME,)
    if column.data_type != "time":
        patterns = (date_formats.ORDERED[0], date_formats.UNORDERED, *date_formats.ORDERED[1:])
    if column.format:
        # ISO 8601 cannot be misread, and it is how a spreadsheet's or a database's dates arrive.
        iso = patterns[0].replace("[-/.]", "-")
        is_year_first = column.format.startswith("%Y")
        patterns = (date_formats.format_pattern(column.format), *([] if is_year_first else [iso]))
    names_digits = any(map(str.isdigit, column.format or ""))
    parts = Parts(text, patterns, names_digits)
    days, day_exists, ambiguous = _days(parts, day_first)
    time, time_exists, is_cut = _microseconds(parts)
    valid = parts.found & day_exists & time_exists
    has_offset = parts.has("offset")
    moments = days * _DAY + time
    if column.data_type == "timestamp":
        offset, offset_exists = _offsets(parts.text("offset"))
        stated = pa.array(moments - offset, ARROW_TYPES["timestamp"])
        local = localize(pa.array(moments, ARROW_TYPES["datetime"]), column.timezone)
        values, valid = pc.if_else(pa.array(has_offset), stated, local), valid & offset_exists
    elif column.data_type == "date":
        values, valid = pa.array(days.astype(np.int32), pa.date32()), valid & (time == 0) & ~is_cut
    else:
        wall_clock = time if column.data_type == "time" else moments
        values, valid = pa.array(wall_clock, ARROW_TYPES[column.data_type]), valid & ~has_offset
    return keep(values, valid), {Doubt.DAY_ORDER: ambiguous, _CUT: is_cut}


def _from_iso(text: pa.Array, column: Column) -> tuple[pa.Array, Doubts] | None:
    """Arrow's own parser, if it takes every value."""
    kind = ARROW_TYPES[column.data_type]
    kinds = [kind, ARROW_TYPES["datetime"]] if column.data_type == "timestamp" else [kind]
    kinds += [pa.timestamp("ns", each.tz) for each in kinds if pa.types.is_timestamp(each)]
    for each in kinds:
        if (values := try_cast(text, each)) is not None:
            values, doubts = cut_nanoseconds(values) if in_nanoseconds(each) else (values, {})
            return values if values.type == kind else localize(values, column.timezone), doubts
    return None


def in_nanoseconds(kind: pa.DataType) -> bool:
    return bool((pa.types.is_timestamp(kind) or pa.types.is_time64(kind)) and kind.unit == "ns")


def parse_temporal(
    text: pa.Array, column: Column, day_first: bool | None
) -> tuple[pa.Array, Doubts]:
    if column.format in date_formats.EPOCH_FORMATS:
        return _from_epoch(text, column, date_formats.EPOCH_FORMATS[column.format])
    if not column.format and (parsed := _from_iso(text, column)):
        return parsed
    if len(pc.unique(text[:_SAMPLE])) > 0.9 * _SAMPLE:  # too few repeats to be worth finding
        return _from_parts(text, column, day_first)
    distinct = text.dictionary_encode()
    values, doubts = _from_parts(distinct.dictionary, column, day_first)

    def spread(found: Mask) -> Mask:
        return (
            mask(pa.array(found).take(distinct.indices))
            if found.any()
            else np.zeros(len(text), bool)
        )

    return values.take(distinct.indices), {doubt: spread(found) for doubt, found in doubts.items()}
