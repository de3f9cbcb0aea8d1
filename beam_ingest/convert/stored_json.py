"""JSON in the form that the local warehouse stores: sorted keys, no spaces and no key twice.

The commit's PARSE_JSON gives that form too, but takes longer and writes each row again.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from threading import Lock

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ingest import limits
from beam_ingest.convert.json_limits import beyond_limits
from beam_ingest.convert.json_sorter import END, sorted_lines
from beam_ingest.convert.text import as_one_value, own_bytes, unchunked
from beam_ingest.model.batch import STORED_JSON
from beam_ingest.model.spec import Column

# As Python's objects, a value may take twenty times its size. So long ones take turns.
_FOR_LONG_VALUES = Lock()
_wanted = ContextVar[set[str]]("wanted")


def _colons(text: pa.Array) -> int:
    return int(np.count_nonzero(own_bytes(text) == ord(":")))


def _has_lost_keys(given: pa.Array, stored: pa.Array) -> bool:
    """Of two equal keys msgspec keeps the last, and BigQuery the first. Each key has a colon."""
    characters = own_bytes(given)
    # This may count a colon that is none, which only costs time.
    escaped = np.flatnonzero(characters[:-5] == ord("\\"))
    for ahead, letter in enumerate(b"u003a", 1):
        escaped = escaped[characters[escaped + ahead] | 32 == letter]
    return _colons(given) + len(escaped) != _colons(stored)


def as_stored(text: pa.Array) -> pa.Array | None:
    """No value is blank. None if one is not JSON, or if the commit has to parse one."""
    if not len(given := text.drop_null()):
        return text
    ended = pc.binary_join_element_wise(given, "", END.decode())
    has_long_value = pc.max(pc.binary_length(given)).as_py() > limits.CHUNK_BYTES
    with _FOR_LONG_VALUES if has_long_value else nullcontext():
        if (lines := sorted_lines(own_bytes(ended).tobytes())) is None:
            return None
    stored = pc.split_pattern(as_one_value(lines, pa.string()), "\n").values[:-1]
    if _has_lost_keys(given, stored):
        return None
    return pc.replace_with_mask(text, text.is_valid(), stored) if text.null_count else stored


def is_wanted_as_stored(column: Column) -> bool:
    return column.name in _wanted.get(())


def checked_as_stored(text: pa.Array, column: Column) -> pa.Array | None:
    """For a reader that has yet to check the text, so that one parse does both. None in doubt."""
    if not is_wanted_as_stored(column) or own_bytes(text).min(initial=127) < ord(" "):
        return None
    if pc.starts_with(text, " ").true_count or (stored := as_stored(text)) is None:
        return None
    if beyond_limits(text).any():
        return None
    return pa.ExtensionArray.from_storage(STORED_JSON, stored)


@contextmanager
def storing_json(names: Iterable[str]) -> Iterator[set[str]]:
    """Around a shard. Gives the columns in which every value so far has the stored form."""
    token = _wanted.set(parsed := set(names))
    try:
        yield parsed
    finally:
        _wanted.reset(token)


def with_stored_json(rows: pa.Table, as_read: pa.Schema) -> pa.Table:
    """Of typed rows, within `storing_json`."""
    for name in [*_wanted.get()]:
        if name in as_read.names and as_read.field(name).type == STORED_JSON:
            continue
        if (stored := as_stored(unchunked(rows[name]))) is None:
            _wanted.get().remove(name)
        else:
            rows = rows.set_column(rows.schema.get_field_index(name), name, stored)
    return rows
