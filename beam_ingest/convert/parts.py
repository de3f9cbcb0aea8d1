"""The named parts of text, found once for each shape and read straight from the values' bytes."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from beam_ingest.convert.shapes import Shapes
from beam_ingest.convert.text import Mask, keep, mask, own_bytes, spans, text_bytes, text_offsets

# By name: where a part starts in each shape, and its length.
Places = dict[str, NDArray[np.int32]]
_FEW_BYTES = 4096


def _cut(text: pa.Array, starts: NDArray[Any], lengths: NDArray[Any]) -> pa.Array:
    starts = text_offsets(text)[:-1] + starts
    return spans(text_bytes(text), starts, lengths, lengths == 0).view(pa.string())


def _search(shapes: pa.Array, patterns: tuple[str, ...]) -> tuple[Mask, Places]:
    """Which shapes fit a pattern, and where their parts lie."""
    found, places = np.zeros(len(shapes), bool), Places()
    for pattern in patterns:
        if found.sum() == len(shapes) - shapes.null_count:
            break
        groups = pc.extract_regex_span(keep(shapes, ~found), f"(?i)^{pattern}$")
        found |= mask(groups.is_valid())
        for field, span in zip(groups.type, groups.flatten(), strict=True):
            if span.null_count < len(span):
                place = places.setdefault(field.name, np.zeros((2, len(shapes)), np.int32))
                there = np.asarray(span.drop_null().flatten()).reshape(-1, 2).T
                place[:, mask(span.is_valid())] = there
    return found, places


@lru_cache(maxsize=64)
def _search_few(shapes: tuple[str | None, ...], patterns: tuple[str, ...]) -> tuple[Mask, Places]:
    """Each batch has the same few, and Arrow would compile the patterns again for each."""
    return _search(pa.array(shapes, pa.string()), patterns)


class Parts:
    """The groups of the first pattern that fits each value. An empty group counts as absent."""

    def __init__(
        self, text: pa.Array, patterns: tuple[str, ...], names_digits: bool = False
    ) -> None:
        self._text, self._shapes = text, Shapes(text, "all" if names_digits else "none")
        distinct, offsets = self._shapes.distinct, text_offsets(text)
        if distinct.nbytes <= _FEW_BYTES:
            found, self._places = _search_few(tuple(distinct.to_pylist()), patterns)
        else:
            found, self._places = _search(distinct, patterns)
        self.found: Mask = self._shapes.spread(found)
        self._nowhere = np.zeros((2, len(distinct)), np.int32)
        lengths = np.diff(offsets)
        # The length of every value, or else 0.
        self._length = int(lengths[0]) if len(text) and (lengths == lengths[0]).all() else 0

    def _place(self, name: str) -> NDArray[np.int32]:
        return self._places.get(name, self._nowhere)

    def _characters(self, places: NDArray[np.int32], count: int) -> Iterator[NDArray[np.uint8]]:
        """So many of each value, in turn, from a place in each shape."""
        if 0 <= places[0] <= self._length - count and (places == places[0]).all():
            rows = own_bytes(self._text).reshape(-1, self._length)
            yield from rows[:, places[0] : places[0] + count].T
        else:
            characters, offsets = text_bytes(self._text), text_offsets(self._text)
            starts = offsets[:-1].astype(np.intp) + self._shapes.spread(places)
            yield from (characters.take(starts + number, mode="clip") for number in range(count))

    def occurs(self, name: str) -> bool:
        return bool(self._place(name)[1].any())

    def has(self, name: str, digits: int = 1) -> Mask:
        return self._shapes.spread(self._place(name)[1] >= digits)

    def text(self, name: str) -> pa.Array:
        return _cut(self._text, *map(self._shapes.spread, self._place(name)))

    def word(self, name: str, meaning: Callable[[pa.Array], NDArray[Any]]) -> NDArray[Any]:
        """What a part that has no digits means. Shapes hold such a part as it is."""
        return self._shapes.spread(meaning(_cut(self._shapes.distinct, *self._place(name))))

    def number(self, name: str, decimals: int = 0) -> NDArray[np.int32]:
        """0 if it is absent. With `decimals`, so many of its first digits, filled up with zeros."""
        starts, lengths = self._place(name)
        number = np.zeros(len(self._text), np.int32)
        if not (longest := lengths.max(initial=0)):
            return number
        # How many digits each shape lacks at the start.
        lacking = 0 * lengths if decimals else longest - lengths
        count = min(longest, decimals or longest)
        for digit, characters in enumerate(self._characters(starts - lacking, count)):
            number *= 10
            is_there = (digit >= lacking) & (digit < lacking + lengths)
            values = characters & 0x0F
            number += values if is_there.all() else values * self._shapes.spread(is_there)
        return number * np.int32(10 ** (decimals - count)) if decimals else number
