"""BigQuery's projects, datasets, tables and routines, as they lie in one DuckDB database.

A dataset is a schema, and a description is a comment. What else BigQuery knows of an object, such
as its options or its GoogleSQL text, is JSON in one table.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, field
from functools import cache, cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple

import duckdb

from weir.googlesql.callback import CALLBACK, create_function, register_for
from weir.googlesql.database import FACTS, SHARED, StoredFacts, database_of
from weir.googlesql.duck_sql import native_name, native_text
from weir.googlesql.known_stamps import KnownStamps, OwnStamps, ReadStamps, written_by
from weir.googlesql.macros import define, needed_by
from weir.googlesql.messages import JobError
from weir.sql import Relation

if TYPE_CHECKING:
    from duckdb.sqltypes import DuckDBPyType

Columns = list[tuple[str, "DuckDBPyType"]]
Facts = dict[str, Any]
# As StoredFacts. An empty text stands for facts that go.
_Changes = dict[tuple[str, str, str], str]

# A table that is partitioned by ingestion time stores this column.
PARTITION_TIME = "_PARTITIONTIME"
# The pseudocolumns, which a star leaves out.
PSEUDO = (PARTITION_TIME, "_TABLE_SUFFIX", "_FILE_NAME")
# Ends the name of a table that holds a part of another; see linked_files.py.
REST = "$rest"


class Name(NamedTuple):
    """DuckDB's schema is "project.dataset" for another project, and empty for what is temporary."""

    schema: str
    name: str

    def __str__(self) -> str:
        return ".".join(filter(None, self))

    @property
    def key(self) -> "Name":
        return Name(self.schema.lower(), self.name.lower())


_MAIN = Name("main", "")


@dataclass
class Table:
    kind: str
    columns: dict[str, "DuckDBPyType"]
    required: set[str]
    description: str = ""
    # By the path of a column or field.
    descriptions: dict[str, str] = field(default_factory=dict)
    # Each as its GoogleSQL text.
    options: dict[str, str] = field(default_factory=dict)
    defaults: dict[str, str] = field(default_factory=dict)
    partition_by: str = ""
    partition_column: str = ""
    cluster_by: list[str] = field(default_factory=list)
    query: str = ""


class Catalog:
    def __init__(self, connection: duckdb.DuckDBPyConnection, project: str = "") -> None:
        self.connection, self._project = connection, project
        self.shared = database_of(connection)
        self.database, self.path = self.shared.name, self.shared.path
        self.in_transaction = False
        # In a transaction: the facts as it sees them, and its changes to them.
        self._own_facts: StoredFacts = None
        self._changes: list[_Changes] = []
        self._own_stamps = OwnStamps(self.shared.stamps)
        self._temporary_macros: set[str] = set()
        self._has_callback, self._is_atomic = register_for(connection), False
        # The facts of temporary objects, by kind of object and name.
        self.temporary: dict[tuple[str, str], Facts] = {}

    @cached_property
    def project(self) -> str:
        return self._project or self.facts("project", _MAIN).get("name") or self.database

    def name_project(self, project: str) -> None:
        """Stores the own project's name for the sessions that are given none."""
        if project != self.project:
            self.store_facts("project", _MAIN, {"name": project})

    def schema(self, project: str | None, dataset: str) -> str:
        is_own = not project or project.lower() in (self.project.lower(), self.database.lower())
        return dataset if is_own else f"{project}.{dataset}"

    def place(self, schema: str) -> tuple[str, str]:
        """The project and dataset of a schema."""
        project, _, dataset = schema.rpartition(".")
        return project or self.project, dataset

    def parts(self, name: Name) -> list[str]:
        """The database is named only where DuckDB needs that, so the file can be renamed."""
        is_ambiguous = name.schema.lower() in ("temp", "system", self.database.lower())
        return [each for each in (self.database * is_ambiguous, *name) if each]

    def quoted(self, name: Name) -> str:
        return native_name(*self.parts(name))

    def native(self, project: str | None, dataset: str, name: str) -> str:
        return self.quoted(Name(self.schema(project, dataset), name))

    def execute(self, text: str) -> duckdb.DuckDBPyConnection:
        """Runs one statement of DuckDB's. All that may change a table has to come through here."""
        try:
            return self.connection.execute(text)
        finally:
            if written := written_by(text):
                self._stamps.forget(written)

    def rows(self, text: str) -> list[tuple[Any, ...]]:
        return self.execute(text).fetchall()

    def stamps(self, tables: Collection[Relation], read: ReadStamps) -> dict[Relation, str]:
        """Reads only those of tables that may have changed."""
        return self._stamps.read(tables, read)

    @property
    def _stamps(self) -> KnownStamps:
        return self._own_stamps if self.in_transaction else self.shared.stamps

    def define(self, text: str, *, stored: bool = False) -> None:
        """Defines the macros that a translated text calls. With `stored`, they have to last."""
        needed = needed_by(text)
        if not (self._has_callback or self._is_atomic):
            self._has_callback = register_for(self.connection, needed)
        if stored:
            self._store_macros(needed)
            return
        if self._has_callback:  # which is the only form of it that works
            needed.pop(CALLBACK, None)
        self._supply(needed)

    def _supply(self, macros: Mapping[str, str]) -> None:
        """Each takes a millisecond, and an operator needs twenty. Stored, they take it once."""
        unstored = self._unstored(macros)
        lacking = {name: unstored[name] for name in unstored if name not in self._temporary_macros}
        if lacking and self.shared.is_writable_file and not self.in_transaction:
            with suppress(duckdb.Error):
                self._store_macros(unstored)
                return
        if lacking:
            self.connection.execute(define(lacking, stored=False))
            self._temporary_macros.update(lacking)

    def _unstored(self, macros: Mapping[str, str]) -> dict[str, str]:
        """Those that the database lacks, or has as another version of Weir wrote them."""
        known = self._stored_facts() or {}
        return {
            name: body
            for name, body in macros.items()
            if known.get(("macro", _MAIN.schema, name)) != _macro_facts(body)
        }

    def _store_macros(self, macros: Mapping[str, str]) -> None:
        with SHARED:
            if lacking := self._unstored(macros):
                self.prepare_facts()
                with self.atomic():  # so that they cost one write to the disk
                    self.connection.execute(define(lacking, stored=True))
                    self._write_facts(
                        {("macro", _MAIN.schema, n): _macro_facts(b) for n, b in lacking.items()}
                    )

    def bind(self, query: str) -> Columns:
        """The columns of a translated query, which does not run."""
        self.define(query)
        return self._bound(query)

    def _bound(self, query: str) -> Columns:
        """Unlike a statement that runs, it spoils no open transaction if it fails."""
        relation = self.connection.sql(query)
        return list(zip(relation.columns, relation.types, strict=True))

    def _bound_columns(self, name: Name) -> Columns | None:
        try:
            return self.bind(f"FROM {self.quoted(name)}")
        except duckdb.CatalogException:
            return None

    def columns(self, name: Name) -> Columns | None:
        """Binding a view takes long, so it is bound again only when what it reads has changed."""
        under = self._under(name)
        views = {each: facts for each, facts in under.items() if "reads" in facts}
        if not views or not all(facts.get("calls_nothing") for facts in views.values()):
            return self._bound_columns(name)
        tables = [self._bound_columns(each) for each in under if each not in views]
        basis, columns = self.shared.views.get(name, ("", None))
        if basis != (now := str((views, tables))) or None in tables:
            self.shared.views[name] = now, (columns := self._bound_columns(name))
        return columns

    def _under(self, name: Name) -> dict[Name, Facts]:
        """The facts of a table or view, and then of all that it reads through views."""
        found, waiting = dict[Name, Facts](), [name.key]
        while waiting:
            if (each := waiting.pop()) not in found:
                found[each] = self.facts("table", each)
                waiting += (Name(*read) for read in found[each].get("reads", ()))
        return found

    def is_live(self, name: Name) -> bool:
        """Whether it is a view whose stored translation may be out of date, or reads one."""
        return bool(name.schema) and any(each.get("is_live") for each in self._under(name).values())

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """For the parts of one statement. Define its macros first."""
        if self.in_transaction:
            yield
            return
        self._is_atomic = True
        try:
            self.begin()
            yield
            self.commit()
        finally:
            self._is_atomic = False
            self.rollback()

    def begin(self) -> None:
        if not (self._has_callback or self._is_atomic):
            create_function(self.connection)
        self._own_facts, self._changes = self.shared.facts, []
        self._own_stamps = OwnStamps(self.shared.stamps)
        self.connection.execute("BEGIN")
        self.in_transaction = True

    def commit(self) -> None:
        try:
            self.connection.execute("COMMIT")
            self.in_transaction = False
        finally:
            self.shared.stamps.follow(self._own_stamps, has_committed=not self.in_transaction)
        for changes in self._changes:
            self._note_facts(changes)

    def rollback(self) -> None:
        if self.in_transaction:
            self.in_transaction, self._temporary_macros, self._has_callback = False, set(), False
            with suppress(duckdb.Error):  # a failed commit has rolled back already
                self.connection.execute("ROLLBACK")

    def create_schema(self, schema: str) -> None:
        with SHARED:
            self.connection.execute(f"CREATE SCHEMA IF NOT EXISTS {self.quoted(Name(schema, ''))}")
        if schema.lower() == _MAIN.schema:  # DuckDB's own is a dataset only once it is asked for
            self.store_facts("schema", _MAIN, {"options": {}})

    def _stored_facts(self) -> StoredFacts:
        return self._own_facts if self.in_transaction else self.shared.facts

    def _note_facts(self, changes: _Changes) -> None:
        """Other connections see a transaction's changes only when it has ended."""
        if self.in_transaction:
            self._own_facts = _changed(self._own_facts, changes)
            self._changes.append(changes)
        else:
            with SHARED:
                self.shared.facts = _changed(self.shared.facts, changes)

    def _write_facts(self, changes: _Changes) -> None:
        known = self._stored_facts() or {}
        if old := [key for key in changes if key in known]:
            self.rows(f"DELETE FROM {FACTS} WHERE (space, schema, name) IN ({_rows(old)})")
        if new := [(*key, facts) for key, facts in changes.items() if facts]:
            self.rows(f"INSERT INTO {FACTS} VALUES {_rows(new)}")
        if old or new:
            self._note_facts(changes)

    def prepare_facts(self) -> None:
        """Call before the transaction that stores facts."""
        if self._stored_facts() is None:
            with SHARED:
                self.rows(
                    f"CREATE TABLE IF NOT EXISTS {FACTS}"
                    " (space VARCHAR, schema VARCHAR, name VARCHAR, facts VARCHAR)"
                )
                self._note_facts({})

    def all_facts(self, space: str, schema: str = "") -> dict[Name, Facts]:
        """A space is "table", "routine", "model", "schema" or "project"."""
        return {
            Name(*name): json.loads(facts)
            for (each, *name), facts in (self._stored_facts() or {}).items()
            if each == space and schema.lower() in ("", name[0])
        }

    def facts(self, space: str, name: Name) -> Facts:
        if not name.schema:
            return self.temporary.get((space, name.key.name), {})
        facts: Facts = json.loads((self._stored_facts() or {}).get((space, *name.key), "{}"))
        return facts

    def store_facts(self, space: str, name: Name, facts: Facts) -> None:
        """Empty facts are forgotten."""
        if not name.schema:
            self.temporary[space, name.key.name] = facts
            return
        if facts:
            self.prepare_facts()
        self._write_facts({(space, *name.key): json.dumps(facts) if facts else ""})

    def forget_schema(self, schema: str) -> None:
        self._write_facts(
            {key: "" for key in self._stored_facts() or () if key[1] == schema.lower()}
        )

    def schemas(self) -> list[str]:
        found = self.rows(
            "SELECT schema_name FROM duckdb_schemas()"
            " WHERE database_name = current_database() AND NOT internal ORDER BY 1"
        )
        return [name for (name,) in found] + [_MAIN.schema] * bool(self.facts("schema", _MAIN))

    def datasets(self, project: str | None) -> list[str]:
        names = {schema: self.place(schema)[1] for schema in self.schemas()}
        return [name for schema, name in names.items() if self.schema(project, name) == schema]

    def _listed(self, schema: str, where: str = "true") -> list[tuple[Any, ...]]:
        """The name, DuckDB's kind and the comment of each table and view."""
        return self.rows(f"""
            SELECT table_name, kind, comment FROM (
                SELECT database_name, schema_name, table_name, 'BASE TABLE' AS kind, comment
                FROM duckdb_tables() WHERE schema_name || '.' || table_name <> '{FACTS}'
                    AND NOT ends_with(table_name, '{REST}')
                UNION ALL SELECT database_name, schema_name, view_name, 'VIEW', comment
                FROM duckdb_views() WHERE NOT internal
            ) WHERE {_lies_in(schema)} AND {where} ORDER BY 1
        """)

    def _has(self, pragma: str, name: Name) -> bool:
        try:
            self._bound(f"FROM pragma_{pragma}({native_text(native_name(self.database, *name))})")
        except duckdb.CatalogException:
            return False
        return True

    def is_native_table(self, name: Name) -> bool:
        """Whether it exists, and is no view to DuckDB."""
        return self._has("storage_info", name)

    def kind(self, name: Name) -> str:
        """Empty if there is no such table or view."""
        if name.schema and name.key.schema != _MAIN.schema:  # a listing reads the whole catalog
            facts = self.facts("table", name)  # which one that exists usually has
            if not (facts or self._has("table_info", name)):
                return ""
            if self.is_native_table(name):
                return str(facts.get("kind", "BASE TABLE"))
            return str(facts.get("kind", "VIEW")) if self._has("table_info", name) else ""
        found = self._listed(name.schema, f"lower(table_name) = {native_text(name.key.name)}")
        return str(self.facts("table", name).get("kind", found[0][1])) if found else ""

    def tables(self, project: str | None, dataset: str) -> dict[str, str]:
        """The kind of each, in the words of INFORMATION_SCHEMA.TABLES."""
        schema = self.schema(project, dataset)
        facts = self.all_facts("table", schema)
        return {
            name: facts.get(Name(schema, name).key, {}).get("kind", kind)
            for name, kind, _ in self._listed(schema)
        }

    def undescribed(self, project: str | None, dataset: str, name: str) -> Table | None:
        """As `table`. Without the descriptions, it need not search the whole catalog."""
        if not (kind := self.kind(place := Name(self.schema(project, dataset), name))):
            return None
        if "VIEW" in kind:
            with suppress(duckdb.Error):
                if columns := self.columns(place):
                    return self._table(place, kind, dict(columns), set())
            return self.table(project, dataset, name)
        found = self.rows(f"DESCRIBE {self.quoted(place)}")
        types = {n: self.connection.sqltype(t) for n, t, *_ in found if n.upper() not in PSEUDO}
        return self._table(place, kind, types, {row[0] for row in found if row[2] == "NO"})

    def _table(
        self, name: Name, kind: str, columns: dict[str, "DuckDBPyType"], required: set[str]
    ) -> Table:
        facts = self.facts("table", name)
        known = {key: copy(facts[key]) for key in _TABLE_FACTS if key in facts}
        return Table(facts.get("kind", kind), columns, required, **known)

    def table(self, project: str | None, dataset: str, name: str) -> Table | None:
        found = self.read_tables(self.schema(project, dataset), name)
        return next(iter(found.values()), None)

    def read_tables(self, schema: str, only: str = "") -> dict[str, Table]:
        where = f"lower(table_name) = {native_text(only.lower())}" if only else "true"
        if not (listed := self._listed(schema, where)):
            return {}
        stored: dict[str, list[list[Any]]] = {}
        for name, *column in self.rows(
            "SELECT table_name, column_name, data_type, is_nullable, comment FROM duckdb_columns()"
            f" WHERE {_lies_in(schema)} AND {where} AND upper(column_name) NOT IN {PSEUDO}"
            " ORDER BY column_index"
        ):
            stored.setdefault(name, []).append(column)
        tables = {}
        for name, kind, comment in listed:
            own = stored.get(name, [])
            columns = {column: self.connection.sqltype(text) for column, text, *_ in own}
            if kind == "VIEW":  # its tables may have changed since it was made
                with suppress(duckdb.Error):
                    columns = dict(self.columns(Name(schema, name)) or columns)
            required = {column for column, _, is_nullable, _ in own if not is_nullable}
            table = tables[name] = self._table(Name(schema, name), kind, columns, required)
            table.description = comment or ""
            table.descriptions |= {each[0]: each[3] for each in own if each[3]}
        return tables

    def describe(
        self,
        project: str | None,
        dataset: str,
        name: str,
        description: str | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> None:
        place = Name(self.schema(project, dataset), name)
        if not (kind := self.kind(place)):
            raise JobError(f"Not found: Table {place}")
        self.prepare_facts()
        with self.atomic():
            self.comment(place, kind, description, columns or {})

    def comment(
        self, name: Name, kind: str, description: str | None, columns: Mapping[str, str]
    ) -> None:
        """Sets descriptions. A field's path has dots."""
        quoted = self.quoted(name)
        if description is not None:
            word = "VIEW" if "VIEW" in kind else "TABLE"
            self.rows(f"COMMENT ON {word} {quoted} IS {native_text(description or None)}")
        known = {column.lower() for column, _ in (columns and self.columns(name)) or ()}
        for column, text in columns.items():
            if column.lower() in known:
                self.rows(
                    f"COMMENT ON COLUMN {quoted}.{native_name(column)}"
                    f" IS {native_text(text or None)}"
                )
        if nested := {path: text for path, text in columns.items() if "." in path}:
            facts = self.facts("table", name)
            texts = facts.get("descriptions", {}) | nested
            self.store_facts("table", name, facts | {"descriptions": texts})


_TABLE_FACTS = (
    *("descriptions", "options", "defaults"),
    *("partition_by", "partition_column", "cluster_by", "query"),
)


@cache
def _macro_facts(definition: str) -> str:
    return json.dumps({"digest": sha256(definition.encode()).hexdigest()[:16]})


def _changed(facts: StoredFacts, changes: _Changes) -> StoredFacts:
    changed = (facts or {}) | changes
    for key in (key for key in changes if not changes[key]):
        del changed[key]
    return changed


def _rows(rows: Iterable[Iterable[str]]) -> str:
    return ", ".join(f"({', '.join(map(native_text, row))})" for row in rows)


def _lies_in(schema: str) -> str:
    if not schema:
        return "database_name IN ('temp', current_database()) AND schema_name = 'main'"
    return (
        f"database_name = current_database() AND lower(schema_name) = {native_text(schema.lower())}"
    )
