"""Writes tables to Parquet files in the lake, in row groups of a bounded size."""

from collections.abc import Collection
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.parquet as pq

from beam_ingest import limits
from beam_ingest.model import long_rows
from beam_ingest.stores import storage


def _is_small(field: pa.Field) -> bool:
    """Whether its values are quicker to write out than to look up in a dictionary."""
    return bool(pa.types.is_primitive(field.type) and field.type.bit_width <= 32)


def _is_long_number(kind: pa.DataType) -> bool:
    """Ids, times and amounts seldom repeat, but their differences take a fraction of their size."""
    return bool((_is_ordered(kind) or pa.types.is_decimal64(kind)) and kind.bit_width == 64)


def _is_ordered(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_temporal(kind))


class ParquetSink(ExitStack):
    """No file is made unless there are rows.

    BigQuery wants all files in the given schema. A local column is quicker to write without NULLs
    and in the compact type that it came in, so another file starts when it outgrows either.
    """

    def __init__(self, stem: str, schema: pa.Schema, json_columns: Collection[str] = ()) -> None:
        super().__init__()
        self._stem, self.is_local = stem, not storage.is_remote(stem)
        self._widest, self._json_columns = schema, json_columns
        self._nullable: set[str] = set()
        self._has_long_rows = False
        self._paths: list[str] = []
        self._writer: pq.ParquetWriter | None = None
        self._pending: list[pa.Table] = []
        self._pending_bytes = 0

    def add(self, rows: pa.Table) -> None:
        if rows.num_rows:
            self._pending.append(rows)
            self._pending_bytes += rows.get_total_buffer_size()
        if self._pending_bytes >= limits.ROW_GROUP_BYTES:
            self._flush()

    def finish(self) -> list[str]:
        self._flush()
        self.close()
        return self._paths

    def _next_file(self, schema: pa.Schema) -> pq.ParquetWriter:
        self.close()
        local = list(schema) if self.is_local else []
        packed = {f.name: "DELTA_BINARY_PACKED" for f in local if _is_long_number(f.type)}
        plain = {*packed, *(field.name for field in local if _is_small(field))}
        if self._has_long_rows:  # the local warehouse tells them by their size in the file
            plain = set(schema.names)
        # The local warehouse may keep the file, and then a query skips row groups by these.
        bounded = [field.name for field in local if _is_ordered(field.type)]
        self._paths.append(f"{self._stem}-{len(self._paths)}.parquet")
        return self.enter_context(
            pq.ParquetWriter(
                self.enter_context(storage.create(self._paths[-1])),
                schema,
                # A local disk is quicker than a codec, for the writer and for each query.
                compression="none" if self.is_local else "snappy",
                use_dictionary=[name for name in schema.names if name not in plain],
                column_encoding=packed or None,
                # A small limit soon gives the dictionary up where values do not repeat.
                dictionary_pagesize_limit=128 * 1024,
                write_batch_size=8192,
                write_statistics=["_file", *bounded],
                store_schema=False,
                store_decimal_as_integer=True,
            )
        )

    def _fitting_schema(self) -> pa.Schema:
        if not self.is_local:
            return self._widest
        written = [self._writer.schema] if self._writer else []
        types = zip(*(s.types for s in (*written, *(t.schema for t in self._pending))), strict=True)
        return pa.schema(
            (field.name, first if all(kind == first for kind in others) else field.type)
            for field, (first, *others) in zip(self._widest, types, strict=True)
        )

    def _flush(self) -> None:
        if not self._pending:
            return
        schema = self._fitting_schema()
        fitted = (t if t.schema == schema else t.cast(schema, safe=False) for t in self._pending)
        rows = pa.concat_tables(fitted).unify_dictionaries()
        self._pending, self._pending_bytes = [], 0
        had_long_rows, row_bytes = self._has_long_rows, rows.nbytes // len(rows)
        if self.is_local:
            self._nullable |= {name for name in schema.names if rows[name].null_count}
            schema = pa.schema(f.with_nullable(f.name in self._nullable) for f in schema)
            # Unless the file says that it is JSON, each query of the warehouse would check that.
            schema = pa.schema(
                f.with_type(pa.json_()) if f.name in self._json_columns else f for f in schema
            )
            self._has_long_rows = row_bytes > long_rows.ROW_BYTES
        is_alike = self._has_long_rows == had_long_rows
        if self._writer is None or self._writer.schema != schema or not is_alike:
            self._writer = self._next_file(schema)
        group_rows = long_rows.ROW_GROUP_BYTES // row_bytes + 1 if self._has_long_rows else None
        self._writer.write_table(pa.table(rows.columns, schema=schema), group_rows)
