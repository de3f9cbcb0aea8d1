"""Writes tables to Parquet files in the lake, in row groups of a bounded size."""

from contextlib import ExitStack

import pyarrow as pa
import pyarrow.parquet as pq

from beam_ingest import limits, storage


class ParquetSink(ExitStack):
    """No file is made unless there are rows, and another only when a column's first NULL comes."""

    def __init__(self, stem: str, schema: pa.Schema) -> None:
        super().__init__()
        self._stem, self._is_local = stem, not storage.is_remote(stem)
        # Columns without NULLs are quicker to write, but BigQuery wants all files alike.
        self._schema = pa.schema(field.with_nullable(not self._is_local) for field in schema)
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

    def _next_file(self) -> pq.ParquetWriter:
        self.close()
        self._paths.append(f"{self._stem}-{len(self._paths)}.parquet")
        return self.enter_context(
            pq.ParquetWriter(
                self.enter_context(storage.create(self._paths[-1])),
                self._schema,
                # On a local disk the file is read once, and kept only until the next load.
                compression="none" if self._is_local else "snappy",
                # A small limit soon gives the dictionary up where values do not repeat.
                dictionary_pagesize_limit=128 * 1024,
                write_batch_size=8192,
                write_statistics=["_file"],
                store_schema=False,
            )
        )

    def _flush(self) -> None:
        if not self._pending:
            return
        rows = pa.concat_tables(self._pending).unify_dictionaries()
        self._pending, self._pending_bytes = [], 0
        self._schema = pa.schema(
            field.with_nullable(field.nullable or values.null_count > 0)
            for field, values in zip(self._schema, rows.columns, strict=True)
        )
        if self._writer is None or self._writer.schema != self._schema:
            self._writer = self._next_file()
        self._writer.write_table(pa.table(rows.columns, schema=self._schema))
