"""JSON Lines whose records share their keys and types, parsed by Arrow."""

from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json

from beam_ingest.convert.numbers import NUMBER_TYPES
from beam_ingest.convert.text import spans
from beam_ingest.files.lines import Bytes, Positions, as_array, is_line_end
from beam_ingest.files.names import plain
from beam_ingest.schema import ARROW_TYPES
from beam_ingest.spec import Column, TableSpec

Path = tuple[str, ...]
_SAMPLED_RECORDS = 50
# As a decimal, Arrow would wrap such a number round, or take it for zero.
_WIDE_NUMBER = r":\s*-?(?:[\d.]{29}|[\d.]{20,}[eE]|[\d.]+[eE][+-]?0*[1-9]\d)"


def _leaves(record: dict[str, Any], above: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*above, key))
        else:
            yield (*above, key), value


def _leaf_type(column: Column, sample: object) -> pa.DataType:
    """Arrow refuses a chunk in which a value is of another JSON type than the first."""
    if isinstance(sample, str) or column.data_type not in (*NUMBER_TYPES, "bool"):
        return pa.string()
    return ARROW_TYPES[column.data_type]


def _fields(types: dict[Path, pa.DataType]) -> list[pa.Field]:
    def of(name: str) -> pa.DataType:
        below = {path[1:]: kind for path, kind in types.items() if path[0] == name}
        return below[()] if () in below else pa.struct(_fields(below))

    return [pa.field(name, of(name)) for name in dict.fromkeys(path[0] for path in types)]


def _flat(rows: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(kind) for kind in rows.schema.types):
        rows = rows.flatten()
    return rows


def _has_wide_number(data: Bytes) -> bool:
    chunk = spans(data, np.array([0]), np.array([len(data)]), None)
    return bool(pc.match_substring_regex(chunk, _WIDE_NUMBER).true_count)


def _samples(data: Bytes, starts: Positions, table: TableSpec) -> dict[Column, tuple[Path, Any]]:
    """Each column's keys, and a value if any, as the first records have them."""
    wanted = {c: tuple(map(plain, c.source_name.split("."))) for c in table.columns}
    found: dict[Column, tuple[Path, Any]] = {}
    for start, end in islice(pairwise(chain(starts, [len(data)])), _SAMPLED_RECORDS):
        leaves = _leaves(msgspec.json.decode(data[start:end]))
        by_name = {tuple(map(plain, path)): (path, value) for path, value in leaves}
        found |= {column: by_name[name] for column, name in wanted.items() if name in by_name}
        wanted = {c: name for c, name in wanted.items() if c not in found or found[c][1] is None}
        if not wanted:
            break
    return found


def parse_tidy(data: Bytes, table: TableSpec) -> tuple[pa.Table, tuple[str, ...]] | None:
    """The rows and the undeclared keys; None wherever the exact reader might differ."""
    if any(column.data_type == "json" for column in table.columns):
        return None
    starts = np.append(0, np.flatnonzero(is_line_end(data)[:-1]) + 1)
    if (as_array(data)[starts] != ord("{")).any():
        return None
    try:
        samples = _samples(data, starts, table)
        paths = {column: samples[column][0] for column in table.columns}
        types = {path: _leaf_type(column, value) for column, (path, value) in samples.items()}
        if ARROW_TYPES["numeric"] in types.values() and _has_wide_number(data):
            return None
        rows = _flat(
            json.read_json(
                pa.BufferReader(data),
                json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                json.ParseOptions(explicit_schema=pa.schema(_fields(types))),
            )
        )
        rows.validate(full=True)
    except (KeyError, RecursionError, msgspec.DecodeError, pa.ArrowException):
        return None
    names = rows.schema.names
    is_alike = len(types) == len(paths) and len(set(map(plain, names))) == len(names)
    if not is_alike or len(rows) != len(starts):
        return None
    columns = {column.name: rows[".".join(path)] for column, path in paths.items()}
    floats = (values for values in columns.values() if values.type == pa.float64())
    if any(pc.all(pc.is_finite(values)).as_py() is False for values in floats):
        return None
    declared = {".".join(path) for path in paths.values()}
    return pa.table(columns), tuple(name for name in names if name not in declared)
