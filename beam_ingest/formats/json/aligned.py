"""JSON Lines whose records hold no objects, and all have the same keys in the same order.

Most exports of a table are so. Once msgspec has checked them, their values are cut out from between
the keys. That leaves each as it was written, for which Arrow's parser needs a second pass.
"""

import re
from itertools import repeat

import msgspec
import numpy as np
import pyarrow as pa

from beam_ingest.convert.text import as_one_value, spans
from beam_ingest.formats.json.decoding import decode_object
from beam_ingest.formats.json.layout import IrregularError
from beam_ingest.formats.json.records import REPLY_PREFIX, Level, column_text
from beam_ingest.formats.lines import Bytes, Positions, as_array
from beam_ingest.model.data_types import is_nested
from beam_ingest.model.spec import Column, TableSpec

# All that leads up to a value. Nothing that may follow a string starts the key, so in valid JSON
# this is never the end of one string and the start of another.
_LEAD_IN = re.compile(rb'(?:^\{|, ?)"([^\x00-\x20"\\,:\]}][^"\\]*)": ?')
_EXACT_TEXT_TYPES = {"json", "numeric", "bignumeric"}
_SAMPLES = 8
_each_value = msgspec.json.Decoder(msgspec.Raw).decode_lines


def _suits_arrow(head: Bytes, table: TableSpec) -> bool:
    """It is quicker with escapes, arrays and structs, and as quick if it needs only one pass."""
    types = {column.data_type for column in table.columns}
    return b"\\" in head or any(map(is_nested, types)) or not types & _EXACT_TEXT_TYPES


def _keys(first: Level, table: TableSpec) -> dict[Column, str]:
    claimed, keys = {column.source_name for column in table.columns}, {}
    for column in table.columns:
        place = first.place(column.source_name, claimed)
        if first.children:
            raise IrregularError
        if place and not column.source_name.startswith(REPLY_PREFIX):
            [keys[column]] = place.keys
    return keys


def _stands_at(starts: Positions, part: bytes, data: Bytes) -> bool:
    stretches = np.ndarray(len(data) - len(part) + 1, f"V{len(part)}", data, strides=(1,))
    is_within = starts[0] >= 0 and starts[-1] < len(stretches)
    return bool(is_within and stretches[starts].tobytes() == part * len(starts))


def _values(data: Bytes, openings: Positions, closings: Positions) -> dict[str, pa.Array]:
    """By key, the JSON of its values or NULL, provided that the lines are JSON.

    The colon of any key follows a quote or white space. If each such colon is a lead-in's, then no
    other key and no inner object's first one lies between the lead-ins.
    """
    characters, count = as_array(data), len(openings)
    lead_ins = list(_LEAD_IN.finditer(data, 0, closings[0]))
    is_key_end = (characters[1:] == ord(":")) & (characters[:-1] <= ord('"'))
    if not lead_ins or np.count_nonzero(is_key_end) != len(lead_ins) * count:
        raise IrregularError
    # With a row for each key. Few large steps leave more of the GIL to the other workers.
    key_ends = np.flatnonzero(is_key_end).reshape(count, -1).T.astype(np.int32, order="C")
    edges = key_ends - np.array([[m.end(1) - m.start()] for m in lead_ins], np.int32)
    parts = [bytes(lead_in[0]) for lead_in in lead_ins]
    if (edges[0] != openings).any() or not all(map(_stands_at, edges, parts, repeat(data))):
        raise IrregularError
    starts = (edges + np.array([[len(part)] for part in parts], np.int32)).ravel()
    ends = np.concatenate([edges[1:].ravel(), closings], dtype=np.int32)
    firsts, lasts = characters.take(starts), characters.take(ends - 1)
    if min(firsts.min(), lasts.min()) <= ord(" ") or (ends <= starts).any():
        raise IrregularError
    text = spans(data, starts, ends - starts, firsts == ord("n")).view(pa.string())
    return {
        lead_in[1].decode(): pa.concat_arrays([text.slice(number * count, count)])
        for number, lead_in in enumerate(lead_ins)
    }


def cut_aligned(
    data: Bytes, openings: Positions, closings: Positions, table: TableSpec
) -> tuple[pa.Table, tuple[str, ...]]:
    """The rows and the undeclared keys. The positions are those of each line's outer braces."""
    if _suits_arrow(data[: closings[:_SAMPLES][-1]], table):
        raise IrregularError
    first = Level([decode_object(data[: closings[0] + 1])])
    keys, values = _keys(first, table), _values(data, openings, closings)
    if not keys or len(_each_value(data)) != len(openings):
        raise IrregularError
    as_one_value(data, pa.string()).validate(full=True)
    decimal = table.ingest.csv.decimal
    columns = {c.name: column_text(values[key], c, decimal) for c, key in keys.items()}
    return pa.table(columns), tuple(first.unused())
