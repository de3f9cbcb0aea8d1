"""Finds JSON that BigQuery would round or refuse. It keeps 64-bit integers and doubles."""

import math
import re
from decimal import Decimal, InvalidOperation

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ingest.convert.text import Mask, is_digit, mask, replace, text_bytes, text_offsets
from beam_ingest.limits import MAX_JSON_DEPTH

_STRING = r'"(?:[^"\\]|\\.)*"'
# A double keeps any number of up to 15 digits whose exponent has up to two.
_SUSPECT = r"(?:^|[:,\[\s])-?(?:[\d.]{16}|[\d.]+[eE][+-]?\d{3})"
_LONG_NUMBER = re.compile(r"-?(?:[\d.]{16,}(?:[eE][+-]?\d+)?|[\d.]+[eE][+-]?\d{3,})")
_FLOAT_DIGITS = 17
# From here on, the last digits of a double are those of an id or of money.
_LARGE = 1e12


def _digits(number: Decimal) -> int:
    return len("".join(map(str, number.as_tuple().digits)).strip("0"))


def _is_kept(text: str) -> bool:
    """Whether it is a 64-bit integer, or a double as some program prints it."""
    if (shortest := repr(double := float(text))) == text:
        return True
    if not math.isfinite(double):
        return False
    try:
        number = Decimal(text)
    except InvalidOperation:  # an exponent of many digits
        return False
    is_integer = text.lstrip("-").isdigit()
    if (is_integer and -(2**63) <= number < 2**64) or number == Decimal(shortest):
        return True
    if (digits := _digits(number)) > _FLOAT_DIGITS:
        return False
    # Quick printers may choose another last digit than the nearest.
    is_full = _digits(Decimal(shortest)) >= _FLOAT_DIGITS - 1 and abs(double) < _LARGE
    return is_full or number == Decimal(f"{double:.{digits - 1}e}")


def _depth(text: str) -> int:
    characters = np.frombuffer(text.encode(), np.uint8)
    opens, closes = (np.isin(characters, list(brackets)) for brackets in (b"[{", b"]}"))
    return int(np.cumsum(opens.astype(np.int32) - closes).max(initial=0))


def _may_hold_long_number(text: pa.Array) -> bool:
    """Quicker than the pattern: there are 16 digits and points in a row, or an exponent."""
    characters = text_bytes(text)
    run = is_digit(characters) | (characters == ord("."))
    if (run[:-1] & (characters[1:] | 32 == ord("e"))).any():
        return True
    for width in (1, 2, 4, 8):
        run = run[:-width] & run[width:]
    return bool(run.any())


def beyond_limits(text: pa.Array) -> Mask:
    """`text` is valid JSON."""
    beyond = np.zeros(len(text), bool)
    if _may_hold_long_number(text):
        suspects = np.flatnonzero(mask(pc.match_substring_regex(text, _SUSPECT)))
        bare = replace(text.take(suspects), _STRING).to_pylist()
        beyond[suspects] = [not all(map(_is_kept, _LONG_NUMBER.findall(x))) for x in bare]
    if (is_long := mask(pc.greater(pc.binary_length(text), 2 * MAX_JSON_DEPTH))).any():
        opens = np.flatnonzero(text_bytes(text) | 32 == ord("{"))  # which takes "[" too
        opened = np.diff(np.searchsorted(opens, text_offsets(text)))
        suspects = np.flatnonzero(is_long & (opened > MAX_JSON_DEPTH))
        bare = replace(text.take(suspects), _STRING).to_pylist()
        beyond[suspects] |= np.array([_depth(x) > MAX_JSON_DEPTH for x in bare], bool)
    return beyond
