"""Decodes blocks of Avro records straight to columns, where Polars can.

Polars panics on maps, nested enums and wide decimals, knows few logical types, and does not notice
when damage makes it lose its place. So it gets a plainer schema for the same bytes, with a mark at
their end, and the types are put back here.
"""

import io
from collections.abc import Sequence
from itertools import count
from typing import Any

import fastavro
import pyarrow as pa
import pyarrow.compute as pc

from beam_ingest.convert.text import matches
from beam_ingest.formats.avro.panics import hidden_panics
from beam_ingest.formats.avro.schema import AvroSchema, Type

_PRIMITIVES = {
    "boolean": pa.bool_(), "int": pa.int32(), "long": pa.int64(), "float": pa.float32(),
    "double": pa.float64(), "string": pa.string(), "bytes": pa.binary(),
    "fixed": pa.binary(),
}  # fmt: skip
_LOGICAL = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.time32("ms"),
    ("long", "time-micros"): pa.time64("us"),
    ("long", "timestamp-millis"): pa.timestamp("ms", "UTC"),
    ("long", "timestamp-micros"): pa.timestamp("us", "UTC"),
    ("long", "local-timestamp-millis"): pa.timestamp("ms"),
    ("long", "local-timestamp-micros"): pa.timestamp("us"),
}
_UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_DECIMAL_DIGITS = 38
_END = b"end of the records"


class UnsuitedError(Exception):
    """These records have to be decoded one by one."""


def _record(name: str, fields: dict[str, Any]) -> Type:
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": key, "type": kind} for key, kind in fields.items()],
    }


def _encoded(schema: str, value: Any) -> bytes:
    fastavro.schemaless_writer(buffer := io.BytesIO(), schema, value)
    return buffer.getvalue()


class ColumnDecoder:
    def __init__(self, schema: AvroSchema, record: Type) -> None:
        self._schema, self._record, self._numbers = schema, record, count()
        if record["type"] != "record":
            raise UnsuitedError
        rows = {"type": "array", "items": self._plain(record, ())}
        whole = _record("whole", {"rows": rows, "end": "bytes"})
        fastavro.writer(buffer := io.BytesIO(), whole, [])
        self._header = buffer.getvalue()

    def _sole(self, union: Any) -> Type:
        """The type besides null."""
        kinds = [option for option in self._schema.options(union) if option["type"] != "null"]
        if len(kinds) != 1 or (isinstance(union, list) and len(union) != 2):
            raise UnsuitedError
        return kinds[0]

    def _plain(self, union: Any, within: tuple[str, ...]) -> Any:
        kind, name = self._sole(union), f"type{next(self._numbers)}"
        plain: Type = {key: kind[key] for key in ("type", "size") if key in kind}
        if kind["type"] == "record":
            if kind["name"] in within or not kind["fields"]:
                raise UnsuitedError
            within = (*within, kind["name"])
            plain = _record(
                name, {f["name"]: self._plain(f["type"], within) for f in kind["fields"]}
            )
        elif kind["type"] == "array":
            plain["items"] = self._plain(kind["items"], within)
        elif kind["type"] == "map":
            entry = {"key": "string", "value": self._plain(kind["values"], within)}
            plain = {"type": "array", "items": _record(name, entry)}
        elif kind["type"] == "enum":
            plain = {"type": "int"}
        elif kind["type"] not in _PRIMITIVES:
            raise UnsuitedError
        elif kind["type"] in ("bytes", "fixed") and kind.get("logicalType") == "decimal":
            if not kind.get("scale", 0) <= kind["precision"] <= _DECIMAL_DIGITS:
                raise UnsuitedError
            plain |= {
                key: kind[key] for key in ("logicalType", "precision", "scale") if key in kind
            }
        elif kind["type"] == "fixed" and "logicalType" in kind:
            raise UnsuitedError
        if kind["type"] == "fixed":
            plain["name"] = name
        written = plain if len(plain) > 1 else plain["type"]
        if not isinstance(union, list):
            return written
        return ["null" if o["type"] == "null" else written for o in self._schema.options(union)]

    def _typed(self, values: pa.Array, union: Any) -> pa.Array:
        kind, nulls = self._sole(union), values.is_null() if values.null_count else None
        if kind["type"] == "record":
            fields = zip(values.flatten(), kind["fields"], strict=True)
            children = [self._typed(child, field["type"]) for child, field in fields]
            return pa.StructArray.from_arrays(children, values.type.names, mask=nulls)
        if kind["type"] in ("array", "map"):
            offsets = values.offsets.cast(pa.int32())
            if kind["type"] == "array":
                items = self._typed(values.values, kind["items"])
                return pa.ListArray.from_arrays(offsets, items, mask=nulls)
            keys, items = values.values.flatten()
            items = self._typed(items, kind["values"])
            return pa.MapArray.from_arrays(offsets, keys.cast(pa.string()), items, mask=nulls)
        if kind["type"] == "enum":
            return pa.array(kind["symbols"], pa.string()).take(values)
        if pa.types.is_decimal(values.type):
            return values
        logical = (kind["type"], kind.get("logicalType", ""))
        values = values.cast(_LOGICAL.get(logical, _PRIMITIVES[kind["type"]]))
        if logical == ("string", "uuid"):
            values = pc.ascii_lower(values)
            if not matches(values.drop_null(), _UUID).all():
                raise UnsuitedError
        return values

    def decode(self, blocks: Sequence[bytes], rows: int) -> pa.RecordBatch:
        import polars  # it takes a while, and `weir add` does without

        parts = [_encoded("long", rows), *blocks, _encoded("long", 0), _encoded("bytes", _END)]
        sizes = _encoded("long", 1), _encoded("long", sum(map(len, parts)))
        file = b"".join([self._header, *sizes, *parts, self._header[-16:]])
        try:
            with hidden_panics:
                [whole] = polars.read_avro(io.BytesIO(file)).to_arrow().to_batches()
            if whole["end"][0].as_py() != _END:
                raise UnsuitedError
            records = self._typed(whole["rows"].values, self._record)
            records.validate(full=True)
        except (
            OSError,
            pa.ArrowException,
            polars.exceptions.PolarsError,
            polars.exceptions.PanicException,
        ):
            raise UnsuitedError from None
        return pa.RecordBatch.from_struct_array(records)
