"""Values that were cut out of JSON Lines: shows that each is JSON, and makes columns of them.

msgspec can check any value, but holds the GIL. So plain strings, numbers and booleans are checked
as arrays, all keys of a kind at once, since few large steps leave more of the GIL to other workers.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from beam_ingest.convert.json_text import are_json_lines
from beam_ingest.convert.stored_json import checked_as_stored, is_wanted_as_stored
from beam_ingest.convert.text import Mask, is_digit, spans, text_bytes, try_cast
from beam_ingest.formats.json.layout import IrregularError
from beam_ingest.formats.json.records import column_text
from beam_ingest.formats.lines import Bytes, as_array
from beam_ingest.model.schema import ARROW_TYPES
from beam_ingest.model.spec import Column

Offsets = NDArray[np.int32]
_QUOTE, _NULL = ord('"'), b"null"


def stands_at(starts: Offsets, part: bytes, data: Bytes) -> bool:
    stretches = np.ndarray(len(data) - len(part) + 1, f"V{len(part)}", data, strides=(1,))
    return bool(stretches[starts].tobytes() == part * len(starts))


class Cells(NamedTuple):
    """The arrays have a row for each key and a column for each line."""

    data: Bytes
    starts: Offsets
    ends: Offsets
    firsts: NDArray[np.uint8]

    @property
    def is_null(self) -> Mask:
        return np.asarray(self.firsts == _NULL[0])

    def of(self, keys: list[int]) -> "Cells":
        return Cells(self.data, self.starts[keys], self.ends[keys], self.firsts[keys])

    def at(self, offsets: Offsets) -> NDArray[np.uint8]:
        return as_array(self.data).take(offsets)

    def text(self, margin: int = 0) -> pa.Array:
        """Key after key, without so many characters at either end."""
        starts, is_null = self.starts.ravel() + margin, self.is_null.ravel()
        lengths = self.ends.ravel() - margin - starts
        text = spans(self.data, starts, lengths, is_null if is_null.any() else None)
        is_ascii = text_bytes(text).max(initial=0) < 128
        return text.view(pa.string()) if is_ascii else text.cast(pa.string())


# Each of these gives None unless all the values are JSON of its kind, or null.
Reader = Callable[[Cells], pa.Array | None]


def _strings(cells: Cells) -> pa.Array | None:
    lasts = cells.ends - 1
    is_quoted = (cells.firsts == _QUOTE) & (cells.at(lasts) == _QUOTE) & (lasts > cells.starts)
    if not (is_quoted | cells.is_null).all():
        return None
    inner = text_bytes(text := cells.text(margin=1))
    is_plain = inner.min(initial=127) >= ord(" ") and _QUOTE not in inner and ord("\\") not in inner
    return text if is_plain else None


def _booleans(cells: Cells) -> pa.Array | None:
    is_true = pc.equal(text := cells.text(), "true")
    return is_true if is_true.false_count == pc.equal(text, "false").true_count else None


def _numbers(cells: Cells, kind: pa.DataType) -> pa.Array | None:
    """Arrow's cast checks the rest, but it also takes +1, .5, 007, 0x1, 1.e5 and inf."""
    text, doubtful = cells.text(), cells.starts[cells.firsts <= ord("0")]
    first_digits = doubtful + (cells.at(doubtful) == ord("-"))
    characters = cells.at(first_digits)
    has_zero_ahead = is_digit(cells.at(first_digits[characters == ord("0")] + 1)).any()
    has_letter = text_bytes(text).max(initial=0) > ord("9")
    if has_zero_ahead or has_letter or not is_digit(characters).all():
        return None
    if kind == pa.int64():
        return try_cast(text, kind)
    # As a float it takes 5. as well, and makes a number of hundreds of digits infinite.
    numbers = try_cast(text, pa.float64())
    if numbers is None or ord(".") in cells.at(cells.ends - 1) or pc.is_inf(numbers).true_count:
        return None
    return text if kind == pa.string() else numbers


_number_text = partial(_numbers, kind=pa.string())
_TYPED: dict[str, Reader] = {
    "int64": partial(_numbers, kind=pa.int64()),
    "float64": partial(_numbers, kind=pa.float64()),
    "bool": _booleans,
}


def _any_json(cells: Cells) -> pa.Array:
    if not are_json_lines(text := cells.text()):
        raise IrregularError
    return text


def _stored_json(cells: Cells, key: int, columns: Sequence[Column]) -> dict[str, pa.Array]:
    if len(columns) != 1 or not is_wanted_as_stored(columns[0]):
        return {}
    stored = checked_as_stored(cells.of([key]).text(), columns[0])
    return {} if stored is None else {columns[0].name: stored}


def _reader(first: int, columns: Sequence[Column]) -> Reader | None:
    """`first` starts one of the key's values."""
    declared = {column.data_type for column in columns}
    if first == _QUOTE:
        return None if "json" in declared else _strings
    if len(declared) == 1 and declared <= _TYPED.keys():
        return _TYPED[declared.pop()]
    if first in b"tf":
        return None if declared else _booleans
    return None if first in b"[{" else _number_text


def _read(cells: Cells, keys: list[int], reader: Reader | None) -> Iterator[tuple[pa.Array, bool]]:
    """The values of each key, and whether they are still JSON."""
    values = reader(cells.of(keys)) if reader else None
    if values is None and keys[1:]:
        for key in keys:
            yield from _read(cells, [key], reader)
    elif values is None:
        yield _any_json(cells.of(keys)), True
    else:
        count = len(values) // len(keys)
        for start in range(0, len(values), count):
            own = values.slice(start, count)
            # The converters search all the bytes that a text shares with its neighbours.
            is_shared = own.type == pa.string() and keys[1:]
            yield pa.concat_arrays([own]) if is_shared else own, reader is _number_text


def _in_iso(values: pa.Array, column: Column) -> pa.Array:
    """Dates that are typed already need no search for an order of day and month."""
    is_calendar = column.data_type in ("date", "datetime") and not column.format
    # Arrow has a year 0, whose reject should quote it as it was written.
    if not is_calendar or values.type != pa.string() or pc.starts_with(values, "0000").true_count:
        return values
    typed = try_cast(values, ARROW_TYPES[column.data_type])
    return values if typed is None else typed


def read_cells(
    cells: Cells, columns: Sequence[Sequence[Column]], decimal: str | None
) -> dict[str, pa.Array]:
    """What each column's converter takes. `columns` has those of each key."""
    is_null = cells.is_null
    starts, ends = cells.starts[is_null], cells.ends[is_null]
    if (ends - starts != len(_NULL)).any() or not stands_at(starts, _NULL, cells.data):
        raise IrregularError
    groups, stored = defaultdict[Reader | None, list[int]](list), dict[str, pa.Array]()
    for key, line in enumerate(is_null.argmin(axis=1)):
        if found := _stored_json(cells, key, columns[key]):
            stored |= found
        else:
            groups[_reader(int(cells.firsts[key, line]), columns[key])].append(key)
    return stored | {
        column.name: column_text(values, column, decimal) if is_json else _in_iso(values, column)
        for reader, keys in groups.items()
        for key, (values, is_json) in zip(keys, _read(cells, keys, reader), strict=True)
        for column in columns[key]
    }
