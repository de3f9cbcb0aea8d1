"""The local warehouse: GoogleSQL, translated for DuckDB."""

import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from uuid import uuid4

import duckdb

from beam_ingest.model.data_types import element_type
from weir.googlesql.catalog import REST, Name
from weir.googlesql.duck_sql import extended, native_name, native_text
from weir.googlesql.linked_files import (
    LINKING,
    MAY_WRITE,
    LinkedTable,
    linked_tables,
    own_folder,
    tidy,
)
from weir.googlesql.messages import explain
from weir.googlesql.session import Session
from weir.googlesql.types import declared_type
from weir.sql import Relation, names, no_rows, quote, sql_type
from weir.warehouse.base import (
    STAGING,
    FileInsert,
    MartCopies,
    Origin,
    StagedRows,
    StageQuery,
    TableLayout,
    Update,
    WarehouseError,
)
from weir.warehouse.duck_file import open_file
from weir.warehouse.duck_staging import StagedFiles

if TYPE_CHECKING:
    import pyarrow as pa

_T = TypeVar("_T")
_MB_PER_THREAD = 200
# Each thread holds 2,048 rows at a time, however long they are.
_MB_FOR_LONG_ROWS = (800, 2400)
_CHECKSUMS_AT_ONCE = 25
_CHECKED, _WRITTEN = "weir_checked_rows", "weir_written_rows"
_ARRAYS_WITHIN_LIMIT, _DEEP_RECURSION = 3, 4000
# By the text of DuckDB's type, which is slow to parse.
_DECLARED_TYPES: dict[str, str] = {}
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


def _folded(relation: Relation) -> tuple[str, str]:
    return relation.dataset.lower(), relation.name.lower()


def _is_among(relations: Collection[Relation], name_column: str = "table_name") -> str:
    names = ", ".join(native_text(".".join(_folded(relation))) for relation in relations)
    return (
        "database_name = current_database() "
        f"and lower(schema_name || '.' || {name_column}) in ({names})"
    )


class _Stored(NamedTuple):
    """What the catalog has on a table or a view."""

    # Each with its name, type and comment.
    columns: list[tuple[Any, ...]]
    comment: str | None
    # Of a view's query.
    digest: str | None
    # Of the files that hold some of a table's rows.
    files: str = ""

    def own_rows(self, table: Relation) -> Relation:
        return table._replace(name=table.name + REST) if self.files else table


def _hashed(name: str, kind: str) -> str:
    """A column, and what DuckDB's hash overlooks in it."""
    if re.search("VARCHAR|JSON|BLOB", kind):
        # It takes 8 bytes at a time, and changes in the last of two such words often cancel out.
        return f"{name}, '    ' || {name}::varchar"
    if kind == "DOUBLE":
        return f"{name}, signbit({name})"
    return f"{name}, {name} < 0" if re.fullmatch(r"DECIMAL\(.*\)", kind) else name


def _checksum(number: int, table: Sequence[str], described: list[tuple[Any, ...]]) -> str:
    columns = [(name, kind) for name, kind, *_ in described]
    values = ", ".join(_hashed(native_name(name), kind) for name, kind in columns)
    return (
        f"select {number}, count(*), sum(hash(hash({values}), {native_text(str(columns))})) "
        f"from {native_name(*table)}"
    )


def _definition(name: str, kind: str) -> str:
    """Where a row is given no array, BigQuery has an empty one."""
    return f"{quote(name)} {sql_type(kind)}{' default []' if element_type(kind) else ''}"


class DuckWarehouse:
    layouts = None

    def __init__(self, path: Path, read_only: bool = False) -> None:
        self._connection = open_file(path, read_only)
        self._session = Session(self._connection, keeps_state=True)
        self._worker = ThreadPoolExecutor(1)
        self._is_in_transaction, self._is_read_only = False, read_only
        self._staged: dict[str, StagedFiles] = {}
        # Of the load that is being committed.
        self._extracted: StagedFiles | None = None
        self._has_long_rows = False

    def _call(self, work: Callable[[], _T], sql: str = "") -> _T:
        """Python handles Ctrl-C only between its own steps, so DuckDB works in another thread."""
        future = self._worker.submit(work)
        try:
            return future.result()
        except (OSError, duckdb.Error) as error:  # Arrow passes DuckDB's errors on as OSError
            raise WarehouseError(explain(error, sql)) from None
        finally:
            while not future.done():  # an interrupt is lost if the statement has yet to begin
                self._connection.interrupt()
                wait([future], 0.05)

    def _native(self, statement: str, sql: str = "") -> list[tuple[Any, ...]]:
        """Runs DuckDB's own SQL. An error quotes `sql`, which it was translated from."""
        return self._call(partial(self._session.catalog.rows, statement), sql)

    @contextmanager
    def _atomic(self) -> Iterator[None]:
        catalog = self._session.catalog
        try:
            self._call(catalog.begin)
            self._is_in_transaction = True
            yield
            self._call(catalog.commit)
        finally:
            self._is_in_transaction = False
            self._call(catalog.rollback)

    def own(self, dataset: str, name: str) -> Relation:
        return Relation(dataset, name)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self._call(lambda: self._session.run(sql), sql).rows

    def batches(self, sql: str) -> tuple["pa.Schema", Iterator["pa.RecordBatch"]]:
        reader = self._call(lambda: self._session.run(sql, as_arrow=True), sql).batches
        if reader is None:  # the statement was no query
            import pyarrow

            return pyarrow.schema([]), iter(())

        def read() -> Iterator["pa.RecordBatch"]:
            while (batch := self._call(lambda: next(reader, None), sql)) is not None:
                yield batch

        return reader.schema, read()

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

    def _run_together(self, statements: Sequence[str]) -> None:
        for statement in statements:
            if isinstance(statement, FileInsert):
                self._insert(statement)
            elif isinstance(statement, Update) and self._has_long_rows:
                self._update_long_rows(statement)
            else:
                self.rows(statement)

    def transaction(self, statements: Sequence[str]) -> None:
        self._within_memory(partial(self._run_together, statements))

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
            for megabytes in ((threads + self._has_long_rows) * _MB_PER_THREAD, *_MB_FOR_LONG_ROWS):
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

    def _if_found(self, statement: str) -> list[tuple[Any, ...]] | None:
        """Quicker than a search of the catalog, but a miss would abort an open transaction."""

        def run() -> list[tuple[Any, ...]] | None:
            with suppress(duckdb.CatalogException):
                return self._connection.execute(statement).fetchall()
            return None

        return self._call(run)

    def _describe_table(self, relation: Relation) -> list[tuple[Any, ...]] | None:
        """None for a view too."""
        catalog = self._session.catalog

        def describe() -> list[tuple[Any, ...]] | None:
            is_table = relation.dataset and catalog.is_native_table(name := Name(*relation))
            return catalog.rows(f"describe {catalog.quoted(name)}") if is_table else None

        return self._call(describe)

    def _describe(self, relation: Relation) -> list[tuple[Any, ...]]:
        """A row for each column, which starts with its name and type."""
        return self._describe_table(relation) or self._native(
            "select column_name, data_type from duckdb_columns() "
            f"where {_is_among([relation])} order by column_index"
        )

    def _look_up(self, relations: Collection[Relation]) -> dict[Relation, _Stored]:
        """Each search reads the whole catalog, so one serves many tables."""
        if not relations:
            return {}
        stored = {
            (dataset, name): _Stored([], comment, digest)
            for dataset, name, comment, digest in self._native(
                f"""select lower(schema_name), lower(table_name), comment, null
                from duckdb_tables() where {_is_among(relations)}
                union all select lower(schema_name), lower(view_name), null, md5(sql)
                from duckdb_views() where {_is_among(relations, "view_name")}"""
            )
        }
        for table, files in self._call(partial(linked_tables, self._session.catalog)).items():
            if table in stored and stored[table].digest:
                stored[table] = _Stored([], None, None, files)
        for dataset, name, *column in self._native(
            "select lower(schema_name), lower(table_name), column_name, data_type, comment "
            f"from duckdb_columns() where {_is_among(relations)} order by column_index"
        ):
            stored[dataset, name].columns.append(tuple(column))
        return {each: stored[_folded(each)] for each in relations if _folded(each) in stored}

    def tables(self, dataset: str) -> set[str]:
        rows = self._native(
            "select table_name from duckdb_tables() where database_name = current_database() "
            f"and lower(schema_name) = {native_text(dataset.lower())}"
        )
        return {name.removesuffix(REST) for (name,) in rows}

    def is_restricted(self, sql: str) -> bool:
        return False

    def count_rows(self, relation: Relation) -> int:
        if self._is_in_transaction and not self._describe(relation):
            return 0
        found = self._if_found(f"select count(*) from {native_name(*relation)}")
        return int(found[0][0]) if found else 0

    def stamp(self, relation: Relation) -> str | None:
        return self.stamps([relation]).get(relation)

    def stamps(self, relations: Collection[Relation]) -> dict[Relation, str]:
        return self._session.catalog.stamps(relations, self._stamps_anew)

    def _stamps_anew(self, relations: Collection[Relation]) -> dict[Relation, str]:
        if len(relations) == 1 and (columns := self._describe_table(*relations)):
            return self._stamps(dict.fromkeys(relations, _Stored(columns, None, None)))
        return self._stamps(self._look_up(relations))

    def _stamps(self, stored: Mapping[Relation, _Stored]) -> dict[Relation, str]:
        """DuckDB keeps no time of a table's last change, so these are checksums."""
        found = {view: f"view {each.digest}" for view, each in stored.items() if each.digest}
        tables = [table for table in stored if table not in found]
        for start in range(0, len(tables), _CHECKSUMS_AT_ONCE):
            selects = (
                _checksum(number, stored[table].own_rows(table), stored[table].columns)
                for number, table in enumerate(tables[start : start + _CHECKSUMS_AT_ONCE], start)
            )
            for number, count, total in self._native(" union all ".join(selects)):
                found[tables[number]] = f"{count} {total} {stored[tables[number]].files}".rstrip()
        return found

    def checksum(self, sql: str) -> str | None:
        self.rows(f"create or replace temp view {_CHECKED} as {sql}")
        return str(self._native(_checksum(0, [_CHECKED], self._native(f"describe {_CHECKED}"))))

    def outside_stamps(self, relations: Collection[Relation]) -> dict[Relation, str | None]:
        stamps = self.stamps(relations).items()
        return {table: None if stamp.startswith("view") else stamp for table, stamp in stamps}

    def write_times(self, relation: Relation) -> tuple[int, int] | None:
        return None

    def _declared(self, described: Sequence[tuple[Any, ...]]) -> dict[str, str]:
        for kind in {kind for _, kind, *_ in described} - _DECLARED_TYPES.keys():
            _DECLARED_TYPES[kind] = declared_type(self._connection.sqltype(kind))
        return {name.lower(): _DECLARED_TYPES[kind] for name, kind, *_ in described}

    def columns(self, relation: Relation) -> dict[str, str] | None:
        return self._declared(self._describe(relation)) or None

    def all_columns(self, relations: Collection[Relation]) -> dict[Relation, dict[str, str]]:
        return {each: self._declared(one.columns) for each, one in self._look_up(relations).items()}

    def create_dataset(self, name: str) -> None:
        self.rows(f"create schema if not exists {quote(name)}")

    def create(self, relation: Relation, layout: TableLayout, replace: bool = False) -> None:
        if replace or not self._describe(relation):
            columns = ", ".join(_definition(*column) for column in layout.columns.items())
            self.create_dataset(relation.dataset)
            statements = [f"create or replace table {relation} ({columns})"]
            if replace and self._linked(relation).files:  # whose rows would be copied in first
                self.transaction([f"drop table {relation}", *statements])
            else:
                self.rows(*statements)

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

    def add_columns(self, relation: Relation, columns: Mapping[str, str]) -> None:
        def alter() -> None:
            for column in columns.items():
                self.rows(f"alter table {relation} add column if not exists {_definition(*column)}")

        self._alter(relation, alter)

    def add_fields(self, relation: Relation, columns: Mapping[str, str]) -> None:
        stored, types, values = self.columns(relation) or {}, {}, {}
        for name, kind in columns.items():
            column, null = native_name(name), f"select cast(null as {sql_type(kind)})"
            [(_, types[column])] = self._call(partial(self._session.run, null)).columns
            values[column] = extended(column, stored[name.lower()], kind)

        def alter() -> None:
            self._call(self._linked(relation).unlink)
            for column, value in values.items():
                change = f"alter {column} type {types[column]} using {value}"
                self._native(f"alter table {native_name(*relation)} {change}")

        changes = (f"({value})::{types[column]} as {column}" for column, value in values.items())
        self._alter(relation, alter, f"* replace ({', '.join(changes)})")

    def describe(self, relation: Relation, text: str, columns: Mapping[str, str]) -> None:
        """Locally, descriptions are read in the docs site alone."""

    def stage_files(self, name: str, paths: Sequence[str], columns: Mapping[str, str]) -> str:
        if not paths:
            return no_rows(columns)
        if any(kind.count("array<") > _ARRAYS_WITHIN_LIMIT for kind in columns.values()):
            # The commit has a subquery for each level, and sqlglot parses each by recursion.
            sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEP_RECURSION))
        return self._show(StagedFiles.of_extract(name, paths, columns))

    def _show(self, files: StagedFiles) -> str:
        self._call(partial(files.show, self._session.catalog))
        self._staged[quote(files.name)] = files
        return quote(files.name)

    def _stage_as_files(self, name: str, sql: str) -> str:
        self.rows(f"create or replace temp view {_WRITTEN} as {sql}")
        write = partial(StagedFiles.of_query, self._session.catalog, name, f"from {_WRITTEN}")
        return self._show(self._call(partial(write, self._has_long_rows)))

    def _stage_numbered(self, name: str, sql: str) -> str:
        return self._show(self._staged[self.stage_query(name, sql)].numbered())

    def stage_rows(self, name: str, rows: "pa.Table") -> str:
        self._connection.register(name, rows)
        return quote(name)

    def stage_query(self, name: str, sql: str) -> str:
        if self._has_long_rows:
            return self._within_memory(partial(self._stage_as_files, name, sql))
        self.transaction([f"create or replace temp table {quote(name)} as {sql}"])
        return quote(name)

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

    @contextmanager
    def loading(self, table: Relation, staged: str) -> Iterator[StageQuery | None]:
        """Long rows stay in Parquet, as DuckDB's own storage hands out 2,048 rows at a time."""
        catalog = self._session.catalog
        files = self._extracted = self._staged.get(staged)
        if files and files.is_large:
            self._call(partial(own_folder, catalog))  # so that no rollback leaves a stray one
        linked, overgrown, is_long = self._linked(table), None, False
        if files and self._call(partial(files.long_bytes, catalog)):
            is_long = self._call(partial(files.has_many_long_rows, catalog))
            overgrown = self._call(partial(linked.overgrown, _MOVED_OUT_FROM_BYTES))
        if not (is_long or overgrown or self._call(linked.long_files)):
            yield None
            return
        with self._with_long_rows():
            if rows := overgrown:
                self._within_memory(lambda: self._call(partial(self._linked(table).move_out, rows)))
            yield self._stage_numbered

    def _copy(self, target: Relation, source: Relation, stored: _Stored) -> None:
        run, name = self._native, native_name(*target)
        if stored.digest:  # a view, whose wildcard may match other tables by now
            self.rows(f"create or replace table {target} as select * from {source}")
        else:
            run(f"create or replace table {name} as select * from {native_name(*source)}")
        for column, _, comment in stored.columns:
            if comment:
                run(f"comment on column {name}.{native_name(column)} is {native_text(comment)}")
        if stored.comment:
            run(f"comment on table {name} is {native_text(stored.comment)}")

    def _copy_all(self, sources: Mapping[Relation, Relation]) -> None:
        stored = self._look_up(list(sources.values()))
        for dataset in {target.dataset for target in sources}:
            self._native(f"create schema if not exists {native_name(dataset)}")
        for target, source in sources.items():
            if source not in stored:
                raise WarehouseError(f"{source} is gone.")
            self._copy(target, source, stored[source])

    @contextmanager
    def copy_marts(self, marts: Collection[Relation]) -> Iterator[MartCopies]:
        # No other process can write while this one has the file open, so only a view is copied:
        # it may give other rows each time that it is read.
        tables, stored = {mart: mart for mart in marts}, self._look_up(marts)
        refused = {mart: f"{mart} is gone. Build it again." for mart in marts if mart not in stored}
        try:
            for view in (mart for mart in stored if stored[mart].digest):
                tables[view] = Relation(STAGING, "__".join(view))
                try:
                    self.create_dataset(STAGING)
                    self._copy(tables[view], view, stored[view])
                except WarehouseError as error:
                    refused[view] = str(error)
            yield MartCopies(tables, refused, self.stamps(stored))
        finally:
            self.drop(set(tables.values()) - set(marts))

    def publish(
        self,
        copies: Mapping[Relation, Relation],
        record: Callable[[Collection[Relation]], object],
        origins: Mapping[Relation, Origin] | None = None,
    ) -> dict[Relation, str]:
        with self._atomic():
            self._copy_all(copies)
            record(copies)
        return {}

    def clone(self, sources: Mapping[Relation, Relation]) -> dict[Relation, str]:
        with self._atomic():
            self._copy_all(sources)
        return {}

    def drop(self, tables: Collection[Relation]) -> None:
        for table in tables:
            self._native(f"drop table if exists {native_name(*table)}")

    def equal_tables(
        self, pairs: Mapping[Relation, Relation], incremental: Collection[Relation] = ()
    ) -> set[Relation]:
        alike = {a: b for a, b in pairs.items() if self.count_rows(a) == self.count_rows(b)}
        stamps = self.stamps([*alike, *alike.values()])
        return {a for a, b in alike.items() if a in stamps and stamps[a] == stamps.get(b)}

    def pass_on_limits(self, sources: Mapping[Relation, Relation]) -> dict[Relation, str]:
        """Locally there are none."""
        return {}

    def close(self) -> None:
        if not self._is_read_only:
            with suppress(WarehouseError):  # the next run tries again
                self._call(partial(tidy, self._connection))
        self._worker.shutdown()
        self._session.close()
