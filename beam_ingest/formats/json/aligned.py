"""JSON Lines whose records all have the same keys in the same order, as a table's export has.

Their values are cut out from between the keys, which takes half the time of Arrow's parser. The
colons only suggest where to cut. A line is then shown to be the first line's keys around values
that are each JSON, and so it is an object with just those members.
"""

import re
from itertools import repeat

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from beam_ingest.formats.json.cells import Cells, Offsets, read_cells, stands_at
from beam_ingest.formats.json.decoding import Members, decode_object
from beam_ingest.formats.json.layout import IrregularError
from beam_ingest.formats.json.records import REPLY_PREFIX, Level
from beam_ingest.formats.lines import Bytes, as_array
from beam_ingest.model.data_types import is_nested
from beam_ingest.model.spec import Column, TableSpec

_LEAD_IN = re.compile(rb'(?:^\{|, ?)"([^"\\]*)(":) ?')
_HEAD = re.compile(rb"(?:.*\n){1,8}")
_KEY_END = b'":'


def _suits_arrow(head: list[bytes], table: TableSpec) -> bool:
    """It takes records whose keys differ, and is quicker with escapes, arrays and structs.

    But it would parse each `json` value for nothing.
    """
    types = {column.data_type for column in table.columns}
    if any(map(is_nested, types)):
        return True
    if "json" in types:
        return len({tuple(decode_object(line)) for line in head}) > 1
    return len({line.count(_KEY_END) for line in head}) > 1 or any(b"\\" in line for line in head)


def _columns_by_key(first: Level, table: TableSpec) -> dict[str, list[Column]]:
    claimed = {column.source_name for column in table.columns}
    columns: dict[str, list[Column]] = {key: [] for key in first.records[0]}
    for column in table.columns:
        place = first.place(column.source_name, claimed)
        if place and not first.children and not column.source_name.startswith(REPLY_PREFIX):
            [key] = place.keys
            columns[key].append(column)
    if first.children or not any(columns.values()):
        raise IrregularError
    return columns


def _lead_ins(line: bytes, members: Members) -> list[re.Match[bytes]]:
    """For each value, all that stands between it and the one before."""
    found, position = [], 0
    for key, value in members.items():
        if not (lead_in := _LEAD_IN.match(line, position)) or lead_in[1] != key.encode():
            raise IrregularError
        found.append(lead_in)
        position = lead_in.end() + len(value)
    return found


def _outer_colons(characters: NDArray[np.uint8]) -> NDArray[np.intp]:
    """Those that follow a quote, and stand in just one pair of braces."""
    is_colon, is_opening = characters == ord(":"), characters == ord("{")
    is_colon[1:] &= characters[:-1] == ord('"')
    marks = np.flatnonzero(is_colon | is_opening | (characters == ord("}")))
    kinds = characters.take(marks)
    steps = (kinds == ord("{")).view(np.int8) - (kinds == ord("}"))
    if steps.sum():  # some stand in strings
        quotes = np.flatnonzero(characters == ord('"'))
        quotes, braces = quotes[characters.take(quotes - 1) != ord("\\")], np.flatnonzero(steps)
        steps[braces[np.searchsorted(quotes, marks[braces]) % 2 == 1]] = 0
    return marks.compress((np.cumsum(steps, dtype=np.int32) == 1) & (kinds == ord(":")))


def _all_colons(characters: NDArray[np.uint8], line: bytes) -> NDArray[np.intp]:
    """Those that follow a quote. Others may be among them, if the first line has no other."""
    colons = np.flatnonzero(characters == ord(":"))
    if line.count(b":") != (each_line := line.count(_KEY_END)) or len(colons) % each_line:
        colons = colons[characters.take(colons - 1) == ord('"')]
    return colons


def _key_ends(data: Bytes, head: list[bytes], lead_ins: list[re.Match[bytes]]) -> Offsets:
    """The likely colon of each lead-in, with a row for each key and a column for each line."""
    characters, [each_line, *other_counts] = as_array(data), {x.count(_KEY_END) for x in head}
    colons = None if other_counts else _all_colons(characters, head[0])
    if colons is None or (len(colons) % each_line and each_line > len(lead_ins)):
        colons, each_line = _outer_colons(characters), len(lead_ins)
    places = np.searchsorted(colons[:each_line], [lead_in.start(2) for lead_in in lead_ins])
    if len(colons) % each_line or places[-1] == min(each_line, len(colons)):
        raise IrregularError
    return colons.astype(np.int32).reshape(-1, each_line).T[places]


def _cells(data: Bytes, head: list[bytes], members: Members) -> Cells:
    lead_ins = _lead_ins(line := head[0], members)
    parts = [*(lead_in[0] for lead_in in lead_ins), b"}\r\n" if line.endswith(b"\r\n") else b"}\n"]
    key_ends = _key_ends(data, head, lead_ins)
    # Where each part starts. The last one closes the line.
    edges = np.empty((len(parts), key_ends.shape[1]), np.int32)
    edges[:-1] = key_ends - np.array([[m.end(1) + 1 - m.start()] for m in lead_ins], np.int32)
    edges[-1] = np.append(edges[0, 1:], len(data)) - len(parts[-1])
    starts, ends = edges[:-1] + np.array([[len(m[0])] for m in lead_ins], np.int32), edges[1:]
    if edges[0, 0] or (ends <= starts).any() or not all(map(stands_at, edges, parts, repeat(data))):
        raise IrregularError
    return Cells(data, starts, ends, as_array(data).take(starts))


def cut_aligned(data: Bytes, table: TableSpec) -> tuple[pa.Table, tuple[str, ...]]:
    """The rows and the undeclared keys."""
    if not data.endswith(b"\n"):
        data = data + (b"\r\n" if b"\r" in data else b"\n")
    head = data[: _HEAD.match(data).end()]  # type: ignore[union-attr]
    lines = bytes(head).splitlines(keepends=True)
    if _suits_arrow(lines, table):
        raise IrregularError
    first = Level([members := decode_object(lines[0])])
    columns = _columns_by_key(first, table)
    cells = _cells(data, lines, members)
    values = read_cells(cells, list(columns.values()), table.ingest.csv.decimal)
    return pa.table(values), tuple(first.unused())
