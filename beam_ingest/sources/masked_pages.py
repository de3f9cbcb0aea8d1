"""What is saved of a poll with personal data: the declared fields, and hashes for masked ones.

Each field is saved under its whole path, so a page is read like any other, under whatever the
declaration says by then. A hash has a name of its own, so none is taken for a value or hashed
again. Of any other field, only the name is kept.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw

from beam_ingest.convert.declared_fields import DeclaredFields
from beam_ingest.convert.hashes import UNFIT, hashed
from beam_ingest.convert.json_text import json_text
from beam_ingest.convert.reasons import reasons_for
from beam_ingest.convert.value_format import settle
from beam_ingest.convert.values import convert
from beam_ingest.formats.content import Content
from beam_ingest.formats.json.decoding import NULL, Members, decode_object
from beam_ingest.formats.json.records import OWN_REPLY, REPLY_PREFIX, Level, column_text
from beam_ingest.formats.names import match_headers
from beam_ingest.formats.parquet import field_paths, values_at
from beam_ingest.model.batch import Batch, ValueFormat
from beam_ingest.model.data_types import has_struct
from beam_ingest.model.spec import Column, TableSpec
from beam_ingest.model.withholding import shown_names, withholding

Read = Callable[[BinaryIO, Content, TableSpec], Iterator[Batch]]
_HASH, _DROPPED = "weir-hash-", "weir-dropped-"
_MOST_DROPPED = 100


def _clear_name(column: Column) -> str:
    path = column.source_name
    return OWN_REPLY + path.removeprefix(REPLY_PREFIX) if path.startswith(REPLY_PREFIX) else path


def saved_name(column: Column) -> str:
    if not column.mask:
        return _clear_name(column)
    return _HASH + sha256(column.source_name.encode()).hexdigest()[:16]


def _hash_names(names: Iterable[str]) -> list[str]:
    """A hash stays when its column is no longer declared, as that may be a slip."""
    return [name for name in names if name.startswith(_HASH)]


def _dropped(names: Iterable[str]) -> list[str]:
    plain = (name.removeprefix(_DROPPED) for name in names if not name.startswith(_HASH))
    with withholding(True):
        return [_DROPPED + name for name in shown_names(plain)[:_MOST_DROPPED]]


@dataclass(frozen=True)
class Masker:
    """It also takes what it has masked before, and then masks only what is newly declared so."""

    table: TableSpec
    key: bytes

    def _hashes(self, values: pa.Array, column: Column) -> pa.Array:
        value_format = ValueFormat(self.table.ingest.csv.decimal)
        batch = Batch(pa.table({column.name: values}), value_format=value_format)
        typed, bad, doubts = convert(values, column, settle(batch, self.table, [batch], "part"))
        hashes = hashed(typed, self.key)
        if bad is None:
            return hashes
        reasons = pc.binary_join_element_wise(UNFIT, reasons_for(column, doubts, len(bad)), "")
        return pc.if_else(pa.array(bad), reasons, hashes)

    @cached_property
    def _claimed(self) -> set[str]:
        return set(map(_clear_name, self.table.columns))

    def _json_values(
        self, column: Column, level: Level, top: Level, inner: DeclaredFields
    ) -> Sequence[object] | None:
        values = level.find(_clear_name(column), self._claimed)
        if values is None and column.source_name.startswith(REPLY_PREFIX):
            values = top.find(column.source_name.removeprefix(REPLY_PREFIX), set())
            values = values and values * len(level.records)
        if values and has_struct(column.data_type):
            return [inner.of_json(value, column.data_type, column.name) for value in values]
        if not (values and column.mask):
            return values
        text = column_text(json_text(values), column, self.table.ingest.csv.decimal)
        hashes: list[str | None] = self._hashes(text, column).to_pylist()
        return hashes

    def records(
        self, texts: Sequence[Raw | bytes], reply: Members | None = None
    ) -> Sequence[Mapping[str, object] | None]:
        """`reply` is the object that holds them. What is no object becomes None, to be rejected."""
        objects = list(map(_members, texts))
        level, top = Level([each for each in objects if each is not None]), Level([reply or {}])
        inner = DeclaredFields()
        found = {saved_name(c): self._json_values(c, level, top, inner) for c in self.table.columns}
        found |= {name: level.find(name, set()) for name in _hash_names(level.unused())}
        fields = {name: values for name, values in found.items() if values is not None}
        rows = zip(*fields.values(), strict=True) if fields else [()] * len(level.records)
        masked = [dict(zip(fields, row, strict=True)) for row in rows]
        for first in masked[:1]:
            first |= dict.fromkeys(_dropped([*level.unused(), *inner.dropped]), NULL)
        following = iter(masked)
        return [None if each is None else next(following) for each in objects]

    def lines(self, text: bytes) -> bytes:
        return msgspec.json.Encoder().encode_lines(self.records(text.splitlines()))

    def batch(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        paths = list(field_paths(batch.schema))
        names, fields, used = [".".join(path) for path in paths], {}, set()
        positions, inner = match_headers(names, self.table.columns), DeclaredFields()
        for column in self.table.columns:
            if column.name in positions:
                values = values_at(batch, path := paths[positions[column.name]])
                values = inner.of_arrow(values, column.data_type, column.name)
                fields[saved_name(column)] = self._hashes(values, column) if column.mask else values
                used.add(path[0])
        fields |= {name: batch[name] for name in _hash_names(names)}
        others = _dropped(
            [*(name for name in batch.schema.names if name not in used), *inner.dropped]
        )
        nothing = pa.nulls(len(batch), pa.bool_())
        # A page needs a column to keep its count of rows.
        return pa.record_batch(fields | dict.fromkeys(others, nothing) or {_HASH: nothing})


def _members(text: Raw | bytes) -> Members | None:
    try:
        return decode_object(text)
    except (msgspec.DecodeError, RecursionError):
        return None


def as_saved(table: TableSpec) -> TableSpec:
    """The table that reads masked pages. The poll's summary finds the columns that it lacks."""
    columns = (
        column.as_hashes().model_copy(update={"origin": saved_name(column), "optional": True})
        for column in table.columns
    )
    return table.model_copy(update={"columns": tuple(columns)})


def from_masked(batch: Batch) -> Batch:
    names = (name for name in batch.undeclared if not name.startswith(_HASH))
    undeclared = tuple(name.removeprefix(_DROPPED) for name in names)
    return replace(batch, undeclared=undeclared, is_hashed=True)
