"""Small steps on Arrow text that the converters share."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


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


def matches(text: pa.Array, pattern: str) -> Mask:
    return mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def keep(values: pa.Array, wanted: Mask) -> pa.Array:
    """The values, with NULL wherever they are not wanted."""
    return pc.if_else(pa.array(wanted), values, pa.scalar(None, values.type))


def replace(text: pa.Array, pattern: str, replacement: str = "") -> pa.Array:
    return pc.replace_substring_regex(text, pattern, replacement)


def try_cast(values: pa.Array, arrow_type: pa.DataType) -> pa.Array | None:
    try:
        return values.cast(arrow_type)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
