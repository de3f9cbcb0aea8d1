"""The local warehouse: GoogleSQL, translated for DuckDB."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import duckdb

from beam_ingest.model.data_types import element_type
from weir.googlesql.catalog import REST, Name
from weir.googlesql.duck_sql import extended, native_name, native_text
from weir.googlesql.linked_files import linked_tables
from weir.googlesql.types import declared_type
from weir.sql import Relation, quote, sql_type
from weir.warehouse.base import STAGING, MartCopies, Origin, TableLayout, WarehouseError
from weir.warehouse.duck_loads import DuckLoads

_CHECKSUMS_AT_ONCE = 25
_CHECKED = "weir_checked_rows"
# By the text of DuckDB's type, which is slow to parse.
_DECLARED_TYPES: dict[str, str] = {}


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


class DuckWarehouse(DuckLoads):
    layouts = None

    def own(self, dataset: str, name: str) -> Relation:
        return Relation(dataset, name)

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

    def digest(self, values: Sequence[str]) -> str | None:
        return f"weir_digest({', '.join(values)})"

    def outside_stamps(self, relations: Collection[Relation]) -> dict[Relation, str | None]:
        stamps = self.stamps(relations).items()
        return {table: None if stamp.startswith("view") else stamp for table, stamp in stamps}

    write_stamp = stamp

    def is_written_since(self, relation: Relation, stamp: str) -> bool:
        return self.stamp(relation) != stamp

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
