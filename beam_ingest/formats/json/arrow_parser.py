"""JSON Lines whose records share their keys, parsed by Arrow.

The parsers of Polars, DuckDB and arrow-rs are quicker, but pass over unknown or repeated keys, and
round or cut numbers without a word.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import repeat
from types import GenericAlias
from typing import Any, TypeGuard

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw
from pyarrow import json

from beam_ingest.convert.json_text import json_text
from beam_ingest.convert.text import as_one_value, unchunked
from beam_ingest.formats.json.decoding import NULL, Members, decode_object
from beam_ingest.formats.json.layout import IrregularError, Layout, layout_of
from beam_ingest.formats.json.records import Path, column_text
from beam_ingest.formats.lines import Bytes, Positions
from beam_ingest.model.spec import TableSpec

Types = Mapping[Path, pa.DataType | None]
# The values that Arrow types, and the records as holders of the text of the rest.
Parsed = tuple[dict[Path, pa.Array], list[Any]]
# Bounds how many keys get a column.
_HEAD_BYTES = 1 << 15
_MOST_RARE_KEYS = 50
# In the words of Arrow and of msgspec.
_UNKNOWN_KEY = re.compile("unexpected field|unknown field")
_decode_objects = msgspec.json.Decoder(Members).decode_lines
_encode_lines = msgspec.json.Encoder().encode_lines
# As a decimal, Arrow would wrap such a number round, take it for zero, or make up its last digits.
_WIDE_NUMBER = r":\s*-?(?:[\d.]{29}|[\d.]{20,}[eE]|[\d.]+[eE](?:\+?\d|-0*[1-9]\d))"


def _rule_out(pattern: str, data: Bytes) -> None:
    if pc.match_substring_regex(as_one_value(data, pa.binary()), pattern).true_count:
        raise IrregularError


def _by_first_key(leaves: Mapping[Path, Any]) -> dict[str, dict[Path, Any]]:
    groups = defaultdict[str, dict[Path, Any]](dict)
    for path, leaf in leaves.items():
        groups[path[0]][path[1:]] = leaf
    return groups


def _struct(types: Mapping[Path, pa.DataType]) -> pa.DataType:
    if () in types:
        return types[()]
    return pa.struct({key: _struct(below) for key, below in _by_first_key(types).items()})


def _typed(types: Types) -> dict[Path, pa.DataType]:
    return {path: kind for path, kind in types.items() if kind is not None}


def _has_struct(kind: pa.DataType | None) -> TypeGuard[pa.DataType]:
    return "struct" in str(kind)


def _read(data: Bytes, schema: pa.Schema, other_keys: str) -> pa.Table:
    return json.read_json(
        pa.BufferReader(data),
        json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        json.ParseOptions(schema, unexpected_field_behavior=other_keys),
    )


def _is_finite(values: pa.Array) -> bool:
    """Arrow also takes NaN and Infinity, which are not JSON."""
    if pa.types.is_struct(values.type):
        return all(map(_is_finite, values.flatten()))
    if pa.types.is_list(values.type):
        return _is_finite(values.values)
    return values.type != pa.float64() or pc.all(pc.is_finite(values)).as_py() is not False


def _leaves(rows: pa.Table, paths: Iterable[Path]) -> dict[Path, pa.Array]:
    rows.validate(full=True)
    if not all(_is_finite(unchunked(values)) for values in rows.columns):
        raise IrregularError
    found = {}
    for path in paths:
        values = unchunked(rows[path[0]])
        for key in path[1:]:
            values = pc.struct_field(values, values.type.get_field_index(key))
        found[path] = values
    return found


def _attribute(key: str) -> str:
    return f"key_{key.encode().hex()}"


def _held_as(kind: pa.DataType | None, **options: Any) -> Any:
    """A type for msgspec, which keeps the text of all but the objects that Arrow has typed."""
    if not _has_struct(kind):
        return Raw
    if pa.types.is_list(kind):
        return GenericAlias(list, _held_as(kind.value_type, **options)) | None
    return _holder({(field.name,): field.type for field in kind}, **options) | None


def _holder(types: Types, **options: Any) -> Any:
    groups = _by_first_key(types)
    fields = [
        (
            _attribute(key),
            _held_as(below[()], **options) if () in below else _holder(below, **options) | None,
            NULL,
        )
        for key, below in groups.items()
    ]
    keys = {_attribute(key): key for key in groups}
    return msgspec.defstruct("Holder", fields, rename=keys, gc=False, **options)


def _holders(data: Bytes, types: Types, **options: Any) -> list[Any]:
    return msgspec.json.Decoder(_holder(types, **options)).decode_lines(data) if types else []


def _parse_unlike(data: Bytes, types: Types) -> Parsed:
    """For values that differ in shape. Arrow then passes over unknown keys; msgspec does not."""
    holders, typed = _holders(data, types, forbid_unknown_fields=True), _typed(types)
    as_one_value(data, pa.string()).validate(full=True)
    return _leaves(_read(data, pa.schema(_struct(typed)), "ignore"), typed), holders


def _parse(data: Bytes, head: Bytes, layout: Layout) -> Parsed:
    """One of the two parsers refuses any key that the head lacks. Arrow would give each a column,
    and records may all have their own."""
    typed = _typed(layout.types)
    if any("decimal" in str(kind) for kind in typed.values()):
        _rule_out(_WIDE_NUMBER, data)
    schema = pa.schema(_struct(typed))
    if len(typed) == len(layout.types):
        return _leaves(_read(data, schema, "error"), typed), []
    with suppress(pa.ArrowInvalid):
        rows = _read(data, _read(head, schema, "infer").schema, "error")
        rest = dict.fromkeys(set(layout.paths.values()) - typed.keys())
        return _leaves(rows, typed), _holders(data, rest)
    if structs := [path for path, kind in typed.items() if _has_struct(kind)]:
        with suppress(pa.ArrowInvalid, msgspec.ValidationError):
            return _parse_unlike(data, layout.types)
    return _parse_unlike(data, layout.types | dict.fromkeys(structs))


def _as_written(holders: Iterable[Any], path: Path) -> list[Raw]:
    for key in path:
        holders = map(getattr, holders, repeat(_attribute(key)), repeat(NULL))
    return list(holders)


def _columns(data: Bytes, head: Bytes, layout: Layout, table: TableSpec) -> dict[str, pa.Array]:
    typed, holders = _parse(data, head, layout)
    columns = {}
    for column, path in layout.paths.items():
        if (values := typed.get(path)) is None:
            text = json_text(_as_written(holders, path))
            values = column_text(text, column, table.ingest.csv.decimal)
        elif values.type == pa.int64() and column.data_type != "int64":
            if pc.equal(values, 0).true_count:
                _rule_out(r":\s*-0[^.]", data)  # the only integer that has another text
            values = values.cast(pa.string())
        columns[column.name] = values
    empty = {name for name, values in columns.items() if values.null_count == len(values)}
    absent = {name: key for name, key in layout.unseen.items() if name in empty}
    if absent:  # unless the key is there after all
        _rule_out(rf'"(?:{"|".join(absent.values())})"\s*:\s*null', data)
    return {name: values for name, values in columns.items() if name not in absent}


def _with_rare_keys(head: Bytes, data: Bytes) -> Bytes:
    """The head, and a record for each outer key that it lacks."""
    known, records = _decode_objects(head), _decode_objects(data)
    rare = set[str]().union(*records).difference(*known)
    if not 0 < len(rare) <= _MOST_RARE_KEYS:
        raise IrregularError
    examples = _encode_lines(next(r for r in records if key in r) for key in sorted(rare))
    if len(examples) > _HEAD_BYTES:  # each key within them would get a column
        raise IrregularError
    return _encode_lines(known) + examples


def _rows(data: Bytes, head: Bytes, table: TableSpec) -> tuple[pa.Table, tuple[str, ...]]:
    layout = layout_of(list(map(decode_object, head.splitlines())), table.columns)
    return pa.table(_columns(data, head, layout, table)), layout.undeclared


def parse_with_arrow(
    data: Bytes, closings: Positions, table: TableSpec
) -> tuple[pa.Table, tuple[str, ...]]:
    """The rows and the undeclared keys. The positions are those of each line's last brace."""
    head = data[: closings[closings < _HEAD_BYTES].max(initial=-1) + 1]
    try:
        rows, undeclared = _rows(data, head, table)
    except (pa.ArrowInvalid, msgspec.ValidationError) as error:
        if not _UNKNOWN_KEY.search(str(error)):
            raise
        rows, undeclared = _rows(data, _with_rare_keys(head, data), table)
    if len(rows) != len(closings):
        raise IrregularError
    return rows, undeclared
