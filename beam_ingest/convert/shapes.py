"""Runs regular expressions once for each shape of text, not for each value.

A column of prices or of times has many values but few shapes: $1,234.50 and $9,876.54 are both
$1,111.11. A pattern must treat all digits alike, except those that the shapes keep.
"""

from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from beam_ingest.convert.text import is_digit, own_bytes, text_bytes, text_offsets


def _with_bytes(text: pa.Array, characters: NDArray[np.uint8]) -> pa.Array:
    buffers = [*text.buffers()[:2], pa.py_buffer(characters)]
    return pa.Array.from_buffers(pa.string(), len(text), buffers, offset=text.offset)


def _digits(text: pa.Array) -> NDArray[np.uint8]:
    characters = own_bytes(text)
    return characters[is_digit(characters)]


def _shaped(text: pa.Array, keeps_leading_zeros: bool) -> pa.Array:
    characters = text_bytes(text)
    is_changed = is_digit(characters)
    if keeps_leading_zeros:
        follows_digit = np.zeros(len(characters) + 1, bool)
        follows_digit[1:] = is_changed
        follows_digit[text_offsets(text)] = False
        is_changed &= follows_digit[:-1] | (characters != ord("0"))
    excess = characters - np.uint8(ord("1"))
    excess *= is_changed.view(np.uint8)
    return _with_bytes(text, np.subtract(characters, excess, out=excess))


class Shapes:
    def __init__(
        self, text: pa.Array, keeps: Literal["all", "leading zeros", "none"] = "leading zeros"
    ) -> None:
        shapes = text if keeps == "all" else _shaped(text, keeps == "leading zeros")
        encoded = shapes.dictionary_encode(null_encoding="encode")
        self._text, self._index = text, np.asarray(encoded.indices).astype(np.intp)
        self.distinct: pa.Array = encoded.dictionary

    def spread(self, facts: NDArray[Any]) -> NDArray[Any]:
        """From one for each shape to one for each value."""
        if len(facts) and (facts == facts[0]).all():
            return np.full(len(self._index), facts[0])
        return facts.take(self._index)

    def refill(self, rewritten: pa.Array) -> pa.Array:
        """The values, rewritten as their shapes were. Each keeps all its digits, or is NULL."""
        result = rewritten.take(self._index)
        kept = self._text.filter(result.is_valid())
        characters = text_bytes(result)[: text_offsets(result)[-1]].copy()
        characters[is_digit(characters)] = _digits(kept)
        return _with_bytes(result, characters)
