"""Finds JSON that BigQuery would round or refuse. It keeps 64-bit integers and doubles."""

import math
import re
from decimal import Decimal, InvalidOperation

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from beam_ingest.convert.text import (
    Mask,
    is_digit,
    mask,
    matches,
    own_bytes,
    replace,
    spans,
    text_bytes,
    text_offsets,
    try_cast,
)
from beam_ingest.limits import MAX_JSON_DEPTH

Characters = NDArray[np.uint8]
Positions = NDArray[np.intp]
_STRING = r'"(?:[^"\\]|\\.)*"'
_NUMBER = r"\d+(?:\.\d+)?(?:[eE][+-]?\d+)?"
# A double keeps any number of up to 15 digits whose exponent has up to two.
_LONG_NUMBER = re.compile(r"-?(?:[\d.]{16,}(?:[eE][+-]?\d+)?|[\d.]+[eE][+-]?\d{3,})")
# With the digits of an exponent that is too long to follow.
_AFTER_NUMBER = list(b",]} \t\r\n0123456789")
_INTEGER_DIGITS = 19
_AS_STEPS = bytes.maketrans(b"[{]}", np.array([1, 1, -1, -1], np.int8).tobytes())
_NO_MARKS = bytes(set(range(256)) - set(b'[{]}"'))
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


def _depth(text: bytes) -> int:
    if b"\\" in text:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    # What is left of a string is its quotes, and the brackets that stand in it.
    marks = text.translate(_AS_STEPS, _NO_MARKS).replace(b'""', b"")
    steps = np.frombuffer(b"".join(marks.split(b'"')[::2]), np.int8)
    return int(np.cumsum(steps, dtype=np.int32).max(initial=0))


def _long_runs(is_in_run: Mask) -> tuple[Positions, Positions]:
    """The starts and ends of those of 16 or more. None touches either end of the array."""
    for width in (1, 2, 4, 8):
        is_in_run = is_in_run[:-width] & is_in_run[width:]
    edges = np.flatnonzero(is_in_run[:-1] != is_in_run[1:])
    return edges[::2] + 1, edges[1::2] + 16


def _exponents(characters: Characters, marks: Positions) -> tuple[Positions, Positions]:
    """For each "e", where the digits after it start and end. It looks at 16 of them at most."""
    starts = marks + 1 + np.isin(characters[marks + 1], list(b"+-"))
    ends, going = starts.copy(), np.arange(len(starts))
    for _ in range(16):
        if len(going := going[is_digit(characters[ends[going]])]):
            ends[going] += 1
    return starts, ends


def _are_lost(words: pa.Array) -> Mask:
    """Nearly all long numbers are ids, or doubles in their shortest spelling."""
    lengths, firsts = np.diff(offsets := text_offsets(words)), text_bytes(words)[offsets[:-1]]
    is_small = (lengths < _INTEGER_DIGITS) | ((lengths == _INTEGER_DIGITS) & (firsts < ord("9")))
    doubted = np.flatnonzero(~(is_small & mask(pc.ascii_is_decimal(words))))
    if (doubles := try_cast(rest := words.take(doubted), pa.float64())) is not None:
        doubted = doubted[mask(pc.not_equal(doubles.cast(pa.string()), rest))]
    else:
        doubted = doubted[matches(rest, _NUMBER)]
    is_lost = np.zeros(len(words), bool)
    # The words lack their signs. What is kept below zero is kept above it too.
    is_lost[doubted] = [not _is_kept(f"-{word}") for word in words.take(doubted).to_pylist()]
    return is_lost


def _may_be_rounded(text: pa.Array) -> Positions:
    """The rows. What looks like a number here may stand in a string."""
    spaced = pc.binary_join_element_wise("", text.fill_null(""), "", " ")
    digits = is_digit(characters := own_bytes(spaced))
    marks = np.flatnonzero(digits[:-1] & (characters[1:] | 32 == ord("e"))) + 1
    starts, ends = _exponents(characters, marks)
    wide = marks[(ends - starts > 2) & np.isin(characters[ends], _AFTER_NUMBER)]
    starts, ends = _long_runs(digits | (characters == ord(".")))
    has_exponent = characters[ends] | 32 == ord("e")
    _, ends[has_exponent] = _exponents(characters, ends[has_exponent])
    is_number = np.isin(characters[ends], _AFTER_NUMBER)
    starts, ends = starts[is_number], ends[is_number]
    lost = starts[_are_lost(spans(characters, starts, ends - starts, None).view(pa.string()))]
    return np.unique(np.searchsorted(text_offsets(spaced), np.append(wide, lost)) - 1)


def beyond_limits(text: pa.Array) -> Mask:
    """`text` is valid JSON."""
    beyond = np.zeros(len(text), bool)
    if len(suspects := _may_be_rounded(text)):
        bare = replace(text.take(suspects), _STRING).to_pylist()
        beyond[suspects] = [not all(map(_is_kept, _LONG_NUMBER.findall(x))) for x in bare]
    if (is_long := mask(pc.greater(pc.binary_length(text), 2 * MAX_JSON_DEPTH))).any():
        opens = np.flatnonzero(text_bytes(text) | 32 == ord("{"))  # which takes "[" too
        opened = np.diff(np.searchsorted(opens, text_offsets(text)))
        suspects = np.flatnonzero(is_long & (opened > MAX_JSON_DEPTH))
        values = text.take(suspects).view(pa.binary()).to_pylist()
        beyond[suspects] |= np.array([_depth(x) > MAX_JSON_DEPTH for x in values], bool)
    return beyond
