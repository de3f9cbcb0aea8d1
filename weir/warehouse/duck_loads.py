"""Staging and committing a load in the local warehouse, within bounded memory."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from uuid import uuid4

from weir.googlesql.catalog import Name
from weir.googlesql.linked_files import LINKING, MAY_WRITE, LinkedTable, own_folder, tidy
from weir.sql import Relation, names, no_rows, quote
from weir.warehouse.base import FileInsert, InParts, StagedRows, StageQuery, Update, WarehouseError
from weir.warehouse.duck_session import DuckSession
from weir.warehouse.duck_staging import StagedFiles

if TYPE_CHECKING:
    import pyarrow as pa

_T = TypeVar("_T")
_MB_PER_THREAD = 200
_MB_FOR_LATER_TRIES = (800, 2400)
_WRITTEN = "weir_written_rows"
_ARRAYS_WITHIN_LIMIT, _DEEP_RECURSION = 3, 4000
_WHILE_LOADING = {
    # Kept in order, an insert leaves short row groups, which closing the file then rewrites.
    "preserve_insertion_order": "false",
    # Each row group is compressed while it is still in the processor's cache.
    "write_buffer_row_group_count": "1",
    # Trying it on every column takes time, and bit packing stores runs nearly as well.
    "disabled_compression_methods": "'rle'",
}
# With these, long rows pass through a query one row group at a time.
_FOR_LONG_ROWS = {
    "threads": "1",
    "read_ahead_depth": "0",
    "enable_caching_operators": "false",
    # These would change which side of a join is gathered.
    "disabled_optimizers": "'join_order,build_side_probe_side'",
    "allocator_flush_threshold": "'64MB'",
    "allocator_bulk_deallocation_flush_threshold": "'64MB'",
}
# Long rows of small loads stay in DuckDB's own storage until they have this size.
_MOVED_OUT_FROM_BYTES = 32 << 20
# Each step of a comparison sets memory aside for each column, so such rows are handled as long.
_WIDE_FROM_COLUMNS = 100


class DuckLoads(DuckSession):
    def __init__(self, path: Path, read_only: bool = False) -> None:
        super().__init__(path, read_only)
        self._staged: dict[str, StagedFiles] = {}
        # Of the load that is being committed.
        self._extracted: StagedFiles | None = None
        self._has_long_rows = False

    def stage_files(self, name: str, paths: Sequence[str], columns: Mapping[str, str]) -> str:
        if not paths:
            return no_rows(columns)
        if any(kind.count("array<") > _ARRAYS_WITHIN_LIMIT for kind in columns.values()):
            # The commit has a subquery for each level, and sqlglot parses each by recursion.
            sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEP_RECURSION))
        return self._show(StagedFiles.of_extract(name, paths, columns))

    def stage_rows(self, name: str, rows: "pa.Table") -> str:
        self._connection.register(name, rows)
        return quote(name)

    def stage_query(self, name: str, sql: str) -> str:
        if self._has_long_rows:
            return self._within_memory(partial(self._stage_as_files, name, sql))
        self.transaction([f"create or replace temp table {quote(name)} as {sql}"])
        return quote(name)

    def _show(self, files: StagedFiles) -> str:
        self._call(partial(files.show, self._session.catalog))
        self._staged[quote(files.name)] = files
        return quote(files.name)

    def _stage_as_files(self, name: str, sql: str) -> str:
        self.rows(f"create or replace temp view {_WRITTEN} as {sql}")
        catalog, query = self._session.catalog, f"from {_WRITTEN}"
        parted = self._staged[sql.staged] if isinstance(sql, InParts) else None
        write = partial(StagedFiles.of_query, catalog, name, query, self._has_long_rows, parted)
        return self._show(self._call(write))

    def _stage_numbered(self, name: str, sql: str) -> str:
        return self._show(self._staged[self.stage_query(name, sql)].numbered())

    def transaction(self, statements: Sequence[str]) -> None:
        self._within_memory(partial(self._run_together, statements))

    def _run_together(self, statements: Sequence[str]) -> None:
        for statement in statements:
            if isinstance(statement, FileInsert):
                self._insert(statement)
            elif isinstance(statement, Update) and self._has_long_rows:
                self._update_long_rows(statement)
            else:
                self.rows(statement)

    def _within_memory(self, work: Callable[[], _T]) -> _T:
        """As one transaction."""

        def attempt() -> _T:
            with LINKING, self._atomic():
                return work()

        # DuckDB would take most of the machine's memory. Under a limit it spills to disk instead,
        # and only very wide rows need another try.
        [(threads,)] = self._native("select current_setting('threads')")
        try:
            self._native("; ".join(f"set {n} = {value}" for n, value in _WHILE_LOADING.items()))
            for megabytes in (
                (threads + self._has_long_rows) * _MB_PER_THREAD,
                *_MB_FOR_LATER_TRIES,
            ):
                self._native(f"set memory_limit = '{megabytes}MB'")
                try:
                    return attempt()
                except WarehouseError as error:
                    if "memory_limit" not in str(error):
                        raise
                self._native("set threads = 1")
            self._native("reset memory_limit")
            return attempt()
        finally:
            with suppress(WarehouseError):  # after a fatal error, which is the one to tell
                resets = (f"reset {name}" for name in ("memory_limit", *_WHILE_LOADING))
                self._native("; ".join([*resets, f"set threads = {threads}"]))

    def _linked(self, table: Relation) -> LinkedTable:
        return self._call(partial(LinkedTable, self._session.catalog, Name(*table)))

    def _insert(self, statement: FileInsert) -> None:
        """DuckDB writes Parquet in a third of the time that an insert takes."""
        rows, catalog, extracted = statement.rows, self._session.catalog, self._extracted
        if rows.staged not in self._staged and (
            self._has_long_rows
            or (extracted and self._call(partial(extracted.are_worth_keeping, catalog, rows)))
        ):
            query = f"select {names(rows.columns)} from {rows.staged}"
            rows = rows._replace(staged=self._stage_as_files(f"new_{uuid4().hex}", query))
        files = self._staged.get(rows.staged)
        if not (files and self._call(partial(files.link, catalog, rows))):
            self.rows(statement)

    def _update_long_rows(self, update: Update) -> None:
        """DuckDB's own UPDATE would need all of the table's files copied in."""
        changed = self._stage_as_files(f"changed_{uuid4().hex}", update.changed)
        self.rows(update.delete)
        rows = StagedRows(changed, update.table, [*self._staged[changed].values], {}, True)
        self._insert(FileInsert(f"insert into {update.table} select * from {changed}", rows))

    @contextmanager
    def loading(self, table: Relation, staged: str, has_key: bool) -> Iterator[StageQuery | None]:
        """Long rows stay in Parquet, as DuckDB's own storage hands out 2,048 rows at a time."""
        catalog = self._session.catalog
        files = self._extracted = self._staged.get(staged)
        if files and files.is_large:
            self._call(partial(own_folder, catalog))  # so that no rollback leaves a stray one
        linked, overgrown, is_long = self._linked(table), None, False
        if files and self._call(partial(files.long_bytes, catalog)):
            is_long = self._call(partial(files.has_many_long_rows, catalog))
            overgrown = self._call(partial(linked.overgrown, _MOVED_OUT_FROM_BYTES))
        is_wide = not has_key and files and len(files.values) >= _WIDE_FROM_COLUMNS
        if not (is_long or is_wide or overgrown or self._call(linked.long_files)):
            yield None
            return
        with self._with_long_rows():
            if rows := overgrown:
                self._within_memory(lambda: self._call(partial(self._linked(table).move_out, rows)))
            yield self._stage_numbered

    @contextmanager
    def _with_long_rows(self) -> Iterator[None]:
        [(threads,)] = self._native("select current_setting('threads')")
        try:
            with LINKING:
                self._call(partial(own_folder, self._session.catalog))
                settings = {**_FOR_LONG_ROWS, f"variable {MAY_WRITE}": "true"}
                self._native("; ".join(f"set {name} = {value}" for name, value in settings.items()))
                self._has_long_rows = True
                yield
        finally:
            self._has_long_rows = False
            with suppress(WarehouseError):  # after a fatal error, which is the one to tell
                resets = (f"reset {name}" for name in (*_FOR_LONG_ROWS, f"variable {MAY_WRITE}"))
                self._native("; ".join([*resets, f"set threads = {threads}"]))
                self._call(partial(tidy, self._connection))

    def _alter(self, table: Relation, alter: Callable[[], None], values: str = "*") -> None:
        """Long rows stay in files. `values` selects them as `alter` would leave them."""
        if not (files := self._call(self._linked(table).long_files)):
            return alter()

        def around() -> None:
            columns = self._call((linked := self._linked(table)).columns)
            paths = self._call(partial(linked.take_out, files, values))
            alter()
            self._call(partial(self._linked(table).link, paths, columns))

        with self._with_long_rows():
            return self._within_memory(around)
