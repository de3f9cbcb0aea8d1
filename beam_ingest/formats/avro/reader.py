"""Avro container files, Sqoop's among them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date, time
from decimal import Decimal
from itertools import chain, islice
from operator import attrgetter
from typing import Any, BinaryIO, NamedTuple
from uuid import UUID

import cramjam  # noqa: F401  fastavro reads Snappy with it, and a deploy installs what is imported
import fastavro
import numpy as np
import pyarrow as pa
from backports import zstd  # noqa: F401  the same, for Zstandard

from beam_ingest import limits
from beam_ingest.convert.nested import field_key
from beam_ingest.convert.numbers import NUMBER_TYPES
from beam_ingest.convert.values import in_python, to_json
from beam_ingest.errors import DataError
from beam_ingest.formats.avro.columns import ColumnDecoder, UnsuitedError
from beam_ingest.formats.avro.fields import fields_of
from beam_ingest.formats.avro.schema import AvroSchema, keep_all_digits
from beam_ingest.formats.content import Content
from beam_ingest.formats.file_format import FileFormat
from beam_ingest.formats.names import match_paths
from beam_ingest.formats.parquet import values_at
from beam_ingest.formats.prefetch import mapped_ahead
from beam_ingest.model.batch import Batch, ValueFormat
from beam_ingest.model.data_types import DataType, array_of, element_type, field_types
from beam_ingest.model.fields import Listing
from beam_ingest.model.spec import CALENDAR_TYPES, Column, TableSpec
from beam_ingest.model.withholding import shown

# As seconds, this would be past the year 5000.
_SURELY_MILLISECONDS = 10**11


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return (
        str(value) if isinstance(value, Decimal | date | time | UUID) else to_json(value).decode()
    )


def _lists(values: list[Any], element: DataType) -> pa.Array:
    """A map is a list of its keys and values."""
    items, offsets = list[Any](), [0]
    for value in values:
        is_map = type(value) is dict
        items += ({"key": k, "value": v} for k, v in value.items()) if is_map else value or ()
        offsets.append(len(items))
    # A list in a list stays one, to be rejected.
    is_deeper = element != "json" and set(map(type, items)) - {type(None)} == {list}
    return pa.ListArray.from_arrays(
        offsets, _array(items, array_of("json") if is_deeper else element)
    )


def _structs(values: list[Any], fields: Mapping[str, DataType]) -> pa.Array:
    keys = dict.fromkeys(key for value in values for key in value or ())
    kinds = {field_key(name, keys, fields): kind for name, kind in fields.items()}
    children = [
        _array([value.get(key) if value else None for value in values], kinds[key])
        if key in kinds
        else pa.nulls(len(values))
        for key in keys
    ]
    is_null = pa.array([value is None for value in values])
    return pa.StructArray.from_arrays(children, list(keys), mask=is_null)


def _array(values: list[Any], data_type: DataType) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if element := element_type(data_type):
        takes_map = [name.lower() for name in field_types(element)] == ["key", "value"]
        if kinds == {list} or (kinds == {dict} and takes_map):
            return _lists(values, element)
    if (fields := field_types(data_type)) and kinds == {dict} and any(values):
        return _structs(values, fields)
    if data_type == "json" and kinds != {str}:
        return pa.array([None if v is None else to_json(v).decode() for v in values], pa.string())
    if len(kinds) == 1 and kinds <= {int, float, bool, str, bytes, date}:
        return pa.array(values)
    return pa.array(list(map(_as_text, values)), pa.string())


def _is_epoch(values: pa.Array, column: Column, is_sqoop: bool) -> bool:
    if column.format or column.data_type not in (*CALENDAR_TYPES, "time"):
        return False
    if not pa.types.is_integer(values.type):
        return False
    numbers = np.asarray(values.fill_null(0), np.float64)
    return is_sqoop or bool((abs(numbers[numbers != 0]) >= _SURELY_MILLISECONDS).all())


def _is_direct(kind: pa.DataType, data_type: DataType) -> bool:
    """Whether Arrow's values load as Python's would. As text, the two spell a time differently."""
    if pa.types.is_map(kind):
        kind = pa.list_(pa.struct({"key": kind.key_type, "value": kind.item_type}))
        if [name.lower() for name in field_types(element_type(data_type) or "")] != [
            "key",
            "value",
        ]:
            return False
    if element := element_type(data_type):
        return pa.types.is_list(kind) and _is_direct(kind.value_type, element)
    if fields := field_types(data_type):
        return pa.types.is_struct(kind) and all(
            _is_direct(kind.field(key).type, inner)
            for name, inner in fields.items()
            if (key := field_key(name, kind.names, fields))
        )
    if pa.types.is_timestamp(kind):
        return data_type == ("timestamp" if kind.tz else "datetime")
    if pa.types.is_time(kind):
        return data_type == "time"
    if pa.types.is_decimal(kind):
        return data_type in NUMBER_TYPES
    return kind == pa.string() or not (data_type == "json" or pa.types.is_nested(kind))


class _Group(NamedTuple):
    """Blocks to decode together."""

    blocks: list[Any]
    # Unpacked.
    size: int
    rows: int


def _groups(blocks: Iterable[Any]) -> Iterator[_Group]:
    group, size, rows = [], 0, 0
    for block in (block for block in blocks if block.num_records):
        group.append(block)
        size, rows = size + len(block.bytes_.getvalue()), rows + block.num_records
        if size >= limits.CHUNK_BYTES or rows >= 4 * limits.BATCH_ROWS:
            yield _Group(group, size, rows)
            group, size, rows = [], 0, 0
    if group:
        yield _Group(group, size, rows)


class _Reader:
    def __init__(self, stream: BinaryIO, table: TableSpec) -> None:
        self._blocks, self._table = fastavro.block_reader(stream), table
        record: Any = self._blocks.writer_schema
        self._schema = AvroSchema(record)
        self._has_floats = '"float"' in self._blocks.metadata["avro.schema"]
        self._is_sqoop = '"sqlType"' in self._blocks.metadata["avro.schema"]
        self._paths, self._undeclared = match_paths(list(self._schema.fields), table.columns)
        self._columns = [column for column in table.columns if column.name in self._paths]
        self._decoder = None
        with suppress(UnsuitedError):
            self._decoder = ColumnDecoder(self._schema, record)
        keep_all_digits(record)

    def _of_objects(self, values: list[Any], column: Column) -> pa.Array:
        options = self._schema.fields[self._paths[column.name]]
        kinds = {option["type"] for option in options} - {"null"}
        if kinds == {"float"}:
            return pa.array(values, pa.float32())
        if self._has_floats and kinds & {"float", "record", "array", "map"}:
            values = [self._schema.as_written(value, options) for value in values]
        return _array(values, column.data_type)

    def _of_records(self, values: list[Any], column: Column) -> pa.Array:
        for name in self._paths[column.name]:
            values = [value.get(name) if type(value) is dict else None for value in values]
        return self._of_objects(values, column)

    def _of_columns(self, records: pa.RecordBatch, column: Column) -> pa.Array:
        values = values_at(records, self._paths[column.name])
        if _is_direct(values.type, column.data_type):
            return values
        return self._of_objects(in_python(values), column)

    def _at_once(self, group: _Group) -> list[pa.Array] | None:
        # Columns take several times the memory of their block, and some programs write only one.
        if self._decoder and group.size <= limits.SHARD_BYTES:
            with suppress(UnsuitedError):
                whole = self._decoder.decode(
                    [b.bytes_.getvalue() for b in group.blocks], group.rows
                )
                return [self._of_columns(whole, column) for column in self._columns]
        return None

    def _one_by_one(self, group: _Group) -> Iterator[tuple[list[pa.Array], int]]:
        fitting = min(limits.CHUNK_BYTES * group.rows // max(group.size, 1), limits.BATCH_ROWS)
        step = max(1, min(fitting, limits.BATCH_CELLS // max(len(self._schema.fields), 1)))
        coming = chain.from_iterable(group.blocks)
        while records := list(islice(coming, step)):
            yield [self._of_records(records, column) for column in self._columns], len(records)

    def _decoded(self) -> Iterator[tuple[list[pa.Array], int]]:
        """The declared columns of some records, and their count."""
        for group, arrays in mapped_ahead(self._at_once, _groups(self._blocks), attrgetter("size")):
            yield from self._one_by_one(group) if arrays is None else [(arrays, group.rows)]

    def batches(self) -> Iterator[Batch]:
        line = 1
        for arrays, count in self._decoded():
            found = dict(zip(self._columns, arrays, strict=True))
            epochs = frozenset(c.name for c in found if _is_epoch(found[c], c, self._is_sqoop))
            # Sqoop writes decimals as text, with a point.
            value_format = ValueFormat(self._table.ingest.csv.decimal, epoch_millis=epochs)
            rows = pa.table({c.name: found[c] for c in found} or {"": pa.nulls(count)})
            yield Batch(rows, line, undeclared=self._undeclared, value_format=value_format)
            line += count


@contextmanager
def _explained(expected: str) -> Iterator[None]:
    try:
        yield
    except (DataError, OSError):
        raise
    except Exception as error:  # fastavro lets through whatever its decoder trips on
        raise DataError(f"is cut short, damaged or not {expected}: {shown(error)}") from None


class Avro(FileFormat):
    def read(self, stream: BinaryIO, content: Content, table: TableSpec) -> Iterator[Batch]:
        with _explained("Avro"):
            yield from _Reader(stream, table).batches()

    def list_fields(self, content: Content, table: str, options: dict[str, Any]) -> Listing:
        with content.open() as stream, _explained("Avro records"):
            schema: Any = fastavro.reader(stream).writer_schema
            return Listing(list(fields_of(schema)))
