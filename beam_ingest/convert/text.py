"""Small steps on Arrow text that the converters share."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
_TRIED_FIRST = 64


def mask(flags: pa.Array) -> Mask:
    flags = flags.fill_null(False) if flags.null_count else flags
    if not pc.any(flags).as_py():
        return np.zeros(len(flags), bool)
    return np.asarray(flags.to_numpy(zero_copy_only=False))


def unchunked(values: pa.ChunkedArray) -> pa.Array:
    """`combine_chunks` would copy even a single chunk."""
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def text_bytes(text: pa.Array) -> NDArray[np.uint8]:
    """The bytes of all its values; for a slice, those of its neighbours too."""
    return np.frombuffer(text.buffers()[2] or b"", np.uint8)


def text_offsets(text: pa.Array) -> NDArray[np.int32]:
    """Where each value starts in `text_bytes`, and where the last ends."""
    return np.frombuffer(text.buffers()[1], np.int32, len(text) + 1, 4 * text.offset)


def own_bytes(text: pa.Array) -> NDArray[np.uint8]:
    """The bytes of just its values."""
    offsets = text_offsets(text)
    return text_bytes(text)[offsets[0] : offsets[-1]]


def as_one_value(data: bytes | bytearray, kind: pa.DataType) -> pa.Array:
    """Without a copy."""
    offsets = pa.py_buffer(np.array([0, len(data)], np.int32))
    return pa.Array.from_buffers(kind, 1, [None, offsets, pa.py_buffer(data)])


def spans(data: Any, starts: NDArray[Any], lengths: NDArray[Any], is_null: Mask | None) -> pa.Array:
    """Stretches of a buffer, which must lie within it, as binary values."""
    # An array whose even items are the stretches and whose odd ones lie between them.
    edges = np.zeros(2 * len(starts) + 1, np.int32)
    edges[0:-1:2], edges[1::2] = starts, starts + lengths
    edges[-1] = len(data)
    buffers = [None, pa.py_buffer(edges), pa.py_buffer(data)]
    both = pa.Array.from_buffers(pa.binary(), len(edges) - 1, buffers)
    every_other = pa.array(np.arange(0, len(both), 2, dtype=np.int32), mask=is_null)
    return pc.take(both, every_other, boundscheck=False)


def stripped(text: pa.Array) -> pa.Array:
    """Without white space at either end, which is quicker to rule out than to trim."""
    characters, offsets = text_bytes(text).view(np.int8), text_offsets(text)
    if characters.min(initial=127) > ord(" "):  # nor is any beyond ASCII
        return text
    ends = characters.take(np.concatenate([offsets[:-1], offsets[1:] - 1]), mode="clip")
    return text if ends.min(initial=127) > ord(" ") else pc.utf8_trim_whitespace(text)


def is_digit(characters: NDArray[np.uint8]) -> Mask:
    return characters - np.uint8(ord("0")) < 10


def holds(text: pa.Array, part: str) -> Mask:
    return mask(pc.match_substring(text, part))


def matches(text: pa.Array, pattern: str) -> Mask:
    return mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def keep(values: pa.Array, wanted: Mask) -> pa.Array:
    """The values, with NULL wherever they are not wanted."""
    if wanted.all():
        return values
    return pc.if_else(pa.array(wanted), values, pa.scalar(None, values.type))


def replace(text: pa.Array, pattern: str, replacement: str = "") -> pa.Array:
    return pc.replace_substring_regex(text, pattern, replacement)


def try_cast(values: pa.Array, arrow_type: pa.DataType) -> pa.Array | None:
    try:
        values[:_TRIED_FIRST].cast(arrow_type)  # Arrow words an error for every value that fails
        return values.cast(arrow_type)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def checked_text(values: pa.Array) -> pa.Array:
    """Text in any of Arrow's layouts as plain text; as bytes if typing has rows to reject."""
    if values.type not in (pa.string(), pa.large_string(), pa.string_view()):
        return values
    try:
        values.validate(full=True)
    except pa.ArrowInvalid:  # not UTF-8
        return values.cast(pa.binary())
    return values.cast(pa.string())
