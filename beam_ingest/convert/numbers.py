"""Text to int64, numeric and float64, never rounded or wrapped."""

import dataclasses
from collections.abc import Iterable
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ingest.batch import Spelling
from beam_ingest.convert.shapes import Shapes
from beam_ingest.convert.text import (
    Mask,
    keep,
    mask,
    matches,
    replace,
    stripped,
    text_bytes,
    try_cast,
)
from beam_ingest.schema import ARROW_TYPES
from beam_ingest.spec import DataType

NUMBER_TYPES = ("int64", "numeric", "float64")
_NUMERIC = ARROW_TYPES["numeric"]
_EXPONENT = r"(?:[eE][+-]?\d{1,4})?"
_GAP = r"[ '’\x{00a0}\x{202f}]"
_CURRENCY = "[$€£¥]"
# Arrow wraps a decimal of too many digits round instead of refusing it.
_LONGEST_SAFE_DECIMAL = 28


def _pattern(decimal: str) -> str:
    mark, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{group}\d{{3}})+|(?:{_GAP}\d{{3}})+)"
    return rf"-?(?:(?:\d+|{grouped})(?:{mark}\d*)?|{mark}\d+){_EXPONENT}"


def _unadorned(text: pa.Array) -> pa.Array:
    """Without a plus, an accountant's brackets or the column's one currency sign."""
    signs = pc.extract_regex(text, f"(?P<sign>{_CURRENCY})").drop_null()
    if len(signs):
        text = replace(text, rf"^([-(]?)[{signs[0]['sign']}]\s?|\s?[{signs[0]['sign']}]$", r"\1")
    return replace(
        replace(text, r"^\+([\d.,])", r"\1"), r"^\((.*)\)$|^−(.*)$|^(.*\d)-$", r"-\1\2\3"
    )


def _readings(text: pa.Array) -> tuple[pa.Array, Mask, Mask]:
    """The bare numbers, and which can be read with a decimal point and with a decimal comma."""
    text = _unadorned(text)
    return text, matches(text, _pattern(".")), matches(text, _pattern(","))


def _holds(text: pa.Array, character: str) -> Mask:
    return mask(pc.match_substring(text, character))


def settle_decimal(
    columns: Iterable[tuple[DataType, pa.Array]], spelling: Spelling
) -> tuple[Spelling, bool]:
    """Find the decimal mark from values that allow only one; also say if any value needs it."""
    columns = list(columns)
    if not spelling.doubts_point and not any(ord(",") in text_bytes(text) for _, text in columns):
        return spelling, False
    for_point = for_comma = pointed = either = 0
    for data_type, values in columns:
        shapes = Shapes(stripped(pc.unique(values)))
        text, *readings = _readings(shapes.distinct)
        flags = (*readings, _holds(text, "."), _holds(text, ","))
        point, comma, dotted, has_comma = map(shapes.spread, flags)
        for_point += int((point & ~comma).sum())
        for_comma += int((comma & ~point).sum())
        either += int((point & comma & (dotted | has_comma)).sum())
        pointed += int((point & comma & dotted).sum()) if data_type != "int64" else 0
    # One slip of 12,5 among prices like 1.659 must not turn them all into thousands.
    decimal = "," if for_comma > for_point and for_comma >= pointed else "." if for_point else None
    doubts_point = spelling.doubts_point or for_comma > 0
    settled = dataclasses.replace(spelling, decimal=decimal, doubts_point=doubts_point)
    return settled, bool(either and not decimal)


def _plain(text: pa.Array, spelling: Spelling) -> tuple[pa.Array, Mask]:
    """As -1234.5, or NULL; and which values could be read in two ways."""
    text, point, comma = _readings(text)
    if spelling.decimal == ",":
        plain = pc.replace_substring(replace(keep(text, comma), rf"\.|{_GAP}"), ",", ".")
        return plain, np.zeros_like(point)
    unsettled = _holds(text, ",") & (spelling.decimal is None)
    if spelling.decimal is None and spelling.doubts_point:
        unsettled |= comma & _holds(text, ".")
    return replace(keep(text, point & ~unsettled), f",|{_GAP}"), unsettled & (point | comma)


def _without_exponent(text: str) -> str | None:
    number = Decimal(text)
    return format(number, "f") if abs(number.adjusted()) < 40 else None if number else "0"


def _to_numeric(plain: pa.Array) -> pa.Array:
    if (numbers := _cast_if_safe(plain, "numeric")) is not None:
        return numbers
    scientific = pa.array(matches(plain, ".*[eE].*"))
    if scientific.true_count:
        spelt_out = [_without_exponent(text) for text in plain.filter(scientific).to_pylist()]
        plain = pc.replace_with_mask(plain, scientific, pa.array(spelt_out, pa.string()))
    plain = replace(replace(plain, r"(\.\d{9})0+$", r"\1"), r"^(-?)0+(\d)", r"\1\2")
    return keep(plain, matches(plain, r"-?\d{0,29}(?:\.\d{0,9})?")).cast(_NUMERIC)


def _to_int64(plain: pa.Array) -> pa.Array:
    if (numbers := _cast_if_safe(plain, "int64")) is not None:
        return numbers
    numbers = _to_numeric(plain)
    least, most = (pa.scalar(Decimal(bound), _NUMERIC) for bound in (-(2**63), 2**63 - 1))
    fits = mask(pc.greater_equal(numbers, least)) & mask(pc.less_equal(numbers, most))
    return keep(numbers, fits & mask(pc.equal(pc.trunc(numbers), numbers))).cast(pa.int64())


def _to_float64(plain: pa.Array, shapes: Shapes) -> pa.Array:
    numbers = plain.cast(pa.float64())
    names = keep(shapes.distinct, matches(shapes.distinct, "(?i)[+-]?(?:inf|infinity|nan)"))
    named = shapes.refill(names).cast(pa.float64())
    return pc.coalesce(keep(numbers, mask(pc.is_finite(numbers))), named)


def _cast_if_safe(text: pa.Array, data_type: DataType) -> pa.Array | None:
    """Arrow's own cast, on values where it cannot go wrong unseen."""
    # It reads 0xFFFFFFFFFFFFFFFF as -1, and the decimals 1e-57 and 33.4e30 as other numbers.
    if data_type != "float64" and text_bytes(text).max(initial=0) > ord("9"):
        return None
    if data_type == "numeric":
        longest = pc.max(pc.binary_length(text)).as_py() or 0
        if longest > _LONGEST_SAFE_DECIMAL:
            return None
    numbers = try_cast(text, ARROW_TYPES[data_type])
    if numbers is None:
        return None
    return None if data_type == "float64" and mask(pc.is_inf(numbers)).any() else numbers


def parse_numbers(
    text: pa.Array, data_type: DataType, spelling: Spelling
) -> tuple[pa.Array, Mask | None]:
    if (spelling.reads_point or ord(".") not in text_bytes(text)) and (
        numbers := _cast_if_safe(text, data_type)
    ) is not None:
        return numbers, None
    shapes = Shapes(text)
    plain, ambiguous = _plain(shapes.distinct, spelling)
    plain = shapes.refill(plain)
    if data_type == "float64":
        numbers = _to_float64(plain, shapes)
    else:
        numbers = _to_int64(plain) if data_type == "int64" else _to_numeric(plain)
    return numbers, shapes.spread(ambiguous)
