"""Writes tables to one Parquet file in the lake, in row groups of a bounded size."""

from contextlib import ExitStack

import pyarrow as pa
import pyarrow.parquet as pq

from beam_ingest import limits, storage


class ParquetSink(ExitStack):
    """No file is made unless there are rows."""

    def __init__(self, path: str, schema: pa.Schema) -> None:
        super().__init__()
        self._path, self._schema = path, schema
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
        return [self._path] if self._writer else []

    def _flush(self) -> None:
        if not self._pending:
            return
        if self._writer is None:
            stream = self.enter_context(storage.create(self._path))
            self._writer = self.enter_context(
                pq.ParquetWriter(
                    stream,
                    self._schema,
                    # A small limit soon gives the dictionary up where values do not repeat.
                    dictionary_pagesize_limit=128 * 1024,
                    write_batch_size=8192,
                    write_statistics=["_file"],
                    store_schema=False,
                )
            )
        self._writer.write_table(pa.concat_tables(self._pending).unify_dictionaries())
        self._pending, self._pending_bytes = [], 0
