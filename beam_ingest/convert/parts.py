"""The named parts of text, found once for each shape and read straight from the values' bytes."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from beam_ingest.convert.shapes import Shapes
from beam_ingest.convert.text import Mask, keep, mask, spans, text_bytes, text_offsets


def _cut(text: pa.Array, starts: NDArray[Any], lengths: NDArray[Any]) -> pa.Array:
    starts = text_offsets(text)[:-1] + starts
    return spans(text_bytes(text), starts, lengths, lengths == 0).view(pa.string())


class Parts:
    """The groups of the first pattern that fits each value. An empty group counts as absent."""

    def __init__(self, text: pa.Array, patterns: Iterable[str], names_digits: bool = False) -> None:
        self._text, self._shapes = text, Shapes(text, "all" if names_digits else "none")
        self._starts = text_offsets(text)[:-1].astype(np.intp)
        distinct = self._shapes.distinct
        found = np.zeros(len(distinct), bool)
        self._nowhere = np.zeros((2, len(distinct)), np.int32)
        # By name: where the part starts in each shape, and its length.
        self._places: dict[str, NDArray[np.int32]] = {}
        for pattern in patterns:
            if found.sum() == len(distinct) - distinct.null_count:
                break
            groups = pc.extract_regex_span(keep(distinct, ~found), f"(?i)^{pattern}$")
            if not (fits := mask(groups.is_valid())).any():
                continue
            found |= fits
            for field, span in zip(groups.type, groups.flatten(), strict=True):
                if span.null_count < len(span):
                    place = self._places.setdefault(field.name, self._nowhere.copy())
                    there = np.asarray(span.drop_null().flatten()).reshape(-1, 2).T
                    place[:, mask(span.is_valid())] = there
        self.found: Mask = self._shapes.spread(found)

    def _place(self, name: str) -> NDArray[np.int32]:
        return self._places.get(name, self._nowhere)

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
        (starts, lengths), characters = self._place(name), text_bytes(self._text)
        number = np.zeros(len(self._text), np.int32)
        if not (longest := lengths.max(initial=0)):
            return number
        width = decimals or longest
        # How many digits each shape lacks at the start.
        lacking = 0 * lengths if decimals else width - lengths
        places = self._starts + self._shapes.spread(starts - lacking)
        for digit in range(width):
            number *= 10
            is_there = (digit >= lacking) & (digit < lacking + lengths)
            values = characters.take(places, mode="clip") & 0x0F
            number += values if is_there.all() else values * self._shapes.spread(is_there)
            places += 1
        return number
