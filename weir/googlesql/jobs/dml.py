"""INSERT, UPDATE, DELETE, MERGE and TRUNCATE."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from typing import TYPE_CHECKING

from sqlglot import exp

from weir.googlesql.catalog import Columns
from weir.googlesql.duck_sql import native_name, native_text
from weir.googlesql.jobs.assignment import assigned, types_of, with_typed_literals
from weir.googlesql.jobs.job import Job, Result, Step
from weir.googlesql.linked_files import LinkedTable
from weir.googlesql.messages import JobError
from weir.googlesql.names import stars
from weir.googlesql.names.scope import Field, Scope, Source, column, dotted, struct
from weir.googlesql.parser import Path, Reader
from weir.googlesql.pipes import PipeReader
from weir.googlesql.types import fields_of, type_name

if TYPE_CHECKING:
    from duckdb.sqltypes import DuckDBPyType

# None stands for DEFAULT.
Row = Sequence[exp.Expr | None]
Changes = Sequence[tuple[Path, exp.Expr | None]]

_ONE_SOURCE = "UPDATE/MERGE must match at most one source row for each target row"


class _Target:
    """The table that a statement changes."""

    def __init__(self, job: Job, path: Path, alias: str = "", updates: bool = False) -> None:
        self.job, self.name = job, job.resolver.name(path)
        self.linked = LinkedTable(job.catalog, self.name)
        if updates:
            self.linked.unlink()
        relation = job.resolver.stored(self.name)
        if relation.columns is None:
            raise JobError(f"Not found: Table {self.name} does not exist")
        self.types = {name.lower(): (name, kind) for name, kind in relation.columns}
        self.source = Source(relation, alias or path[-1], alias or path[-1])
        self.scope = Scope(job.scope, (self.source,))
        self.table = self.linked.target
        self.aliased = f"{self.table} AS {native_name(self.source.alias)}"
        self.facts = job.catalog.facts("table", self.name)
        if self.facts.get("kind") in ("SNAPSHOT", "VIEW", "MATERIALIZED VIEW"):
            raise JobError(
                f"{self.name} is a {self.facts['kind'].lower()}, which DML cannot change"
            )

    @cached_property
    def visible(self) -> list[str]:
        return [name for name, _ in self.source.fields or ()]

    def kind(self, name: str) -> "DuckDBPyType":
        if name.lower() not in self.types:
            raise JobError(f"Column {name} is not present in table {self.name}")
        return self.types[name.lower()][1]

    def _default(self, name: str) -> exp.Expr:
        text = self.facts.get("defaults", {}).get(name.lower())
        return PipeReader(text, self.job.line).value() if text else exp.Null()

    def fit(self, value: exp.Expr, given: "DuckDBPyType", name: str) -> exp.Expr:
        return assigned(value, given, self.kind(name), name, self.facts.get("limits", {}))

    def omitted(self, names: Sequence[str]) -> list[str]:
        """The columns that are not named, and that get something other than NULL."""
        given, defaults = {name.lower() for name in names}, self.facts.get("defaults", {})
        return [
            name
            for key, (name, kind) in self.types.items()
            if key not in given and (key in defaults or kind.id == "list")
        ]

    def check_count(self, names: Sequence[str], count: int) -> None:
        if len(names) != count:
            raise JobError(
                f"Inserted row has wrong column count; has {count}, expected {len(names)}"
            )

    def values(
        self, names: Sequence[str], rows: Sequence[Row], scope: Scope
    ) -> list[list[exp.Expr]]:
        resolved = []
        for row in rows:
            self.check_count(names, len(row))
            for name, value in zip(names, row, strict=True):
                node = with_typed_literals(
                    value.copy() if value else self._default(name), self.kind(name)
                )
                resolved.append(self.job.resolver.value(node, scope))
        pairs = iter(zip(resolved, types_of(self.job, resolved, scope), strict=True))
        return [[self.fit(*next(pairs), name) for name in names] for _ in rows]

    def _plain(self, name: str, value: exp.Expr | None) -> str | None:
        """DuckDB's SQL for a literal that is stored as it stands. A long list has mostly those."""
        kind = str(self.kind(name))
        if kind not in ("VARCHAR", "BIGINT") or self.facts.get("limits"):
            return None
        if isinstance(value, exp.Null):
            return "NULL"
        if not isinstance(value, exp.Literal) or value.is_string != (kind == "VARCHAR"):
            return None
        if value.is_string:
            return None if "\0" in value.name else native_text(value.name)
        return value.name if re.fullmatch("[0-9]{1,18}", value.name) else None

    def insertion(self, names: Sequence[str], rows: Sequence[Row], scope: Scope) -> str:
        others = self.omitted(names)
        for row in rows:
            self.check_count(names, len(row))
        names = [*names, *others]
        cells = [[(n, v, self._plain(n, v)) for n, v in zip_longest(names, row)] for row in rows]
        rest = [cell for row in cells for cell in row if not cell[2]]
        [values] = self.values([cell[0] for cell in rest], [[cell[1] for cell in rest]], scope)
        made = (_listed(self.job, [value]) for value in values)
        texts = (", ".join(plain or next(made) for *_, plain in row) for row in cells)
        return f"({_names(names)}) VALUES ({'), ('.join(texts)})"

    def changes(self, changes: Changes, scope: Scope) -> str:
        """The text after SET. Several fields of one struct become one change of its column."""
        new: dict[str, exp.Expr | None] = {}
        for path, value in changes:
            is_qualified = path[0].lower() == self.source.name.lower() and len(path) > 1
            name, *fields = map(str.lower, path[is_qualified:])
            if fields:
                whole = new.get(name) or column(name, self.source.alias)
                value = _with_field(whole, self.kind(name), fields, value or exp.Null())
            new[name] = value
        [values] = self.values([*new], [[*new.values()]], scope)
        pairs = zip(new, map(self.job.text, values), strict=True)
        return ", ".join(f"{native_name(name)} = {text}" for name, text in pairs)

    def test(self, condition: exp.Expr | None, scope: Scope) -> str:
        return (
            self.job.text(self.job.resolver.value(condition.copy(), scope)) if condition else "true"
        )

    def run(self, kind: str, text: str) -> Result:
        return Result(kind, affected_rows=self.job.execute(text)[0][0])

    def delete(self, kind: str, condition: exp.Expr | None) -> Result:
        count = self.linked.delete(self.source.alias, self.test(condition, self.scope))
        return Result(kind, affected_rows=count)


def _names(names: Sequence[str]) -> str:
    return ", ".join(map(native_name, names))


def _with_field(
    whole: exp.Expr, kind: "DuckDBPyType", path: Sequence[str], value: exp.Expr
) -> exp.Expr:
    """The struct with one field changed. If it was NULL, the other fields are."""
    if not path:
        return value.copy()
    fields = fields_of(kind) or []
    if path[0] not in (name.lower() for name, _ in fields):
        raise JobError(f"Field name {path[0]} does not exist in {type_name(kind)}")
    parts = []
    for n, (name, inner) in enumerate(fields):
        old = (
            whole.expressions[n].expression
            if isinstance(whole, exp.Struct)
            else dotted(whole.copy(), name)
        )
        parts.append(
            Field(
                name, _with_field(old, inner, path[1:], value) if name.lower() == path[0] else old
            )
        )
    return struct(parts)


def _value(reader: Reader) -> exp.Expr | None:
    return None if reader.accept("DEFAULT") else reader.value()


def _changes(reader: Reader) -> Changes:
    def change() -> tuple[Path, exp.Expr | None]:
        path, _ = reader.path(), reader.expect("=")
        return path, _value(reader)

    reader.expect("SET")
    return reader.listed(change)


def _column_list(reader: Reader) -> list[str]:
    return reader.wrapped(reader.name) if reader.sees("(") and not reader.sees_query() else []


def fitted_query(
    job: Job, query: exp.Expr, wanted: Sequence["DuckDBPyType"]
) -> tuple[str, Columns]:
    """A query's translation and columns. Its literals take the wanted types, if there are any."""
    query = query.copy()
    select = query.unnest()
    if isinstance(select, exp.Select) and not select.is_star:
        for item, kind in zip(list(select.expressions), wanted, strict=False):
            with_typed_literals(item, kind)
    text = job.text(job.resolver.rows(query, job.scope, types_nulls=not wanted))
    return text, job.catalog.bind(text)


def reading(job: Job, query: str, items: Sequence[exp.Expr], count: int) -> str:
    """A select list over a query, whose columns are called c0, c1 and so on."""
    names = ", ".join(f"c{number}" for number in range(count))
    return f"SELECT {_listed(job, items)} FROM ({query}) AS bq_written({names})"


def _listed(job: Job, items: Sequence[exp.Expr]) -> str:
    return job.text(exp.Select(expressions=list(items))).removeprefix("SELECT ")


def insert(reader: Reader) -> Step:
    reader.accept("INTO")
    path, listed = reader.path(), _column_list(reader)
    rows = (
        reader.listed(lambda: reader.wrapped(lambda: _value(reader)))
        if reader.accept("VALUES")
        else []
    )
    query = None if rows else reader.query()

    def run(job: Job) -> Result:
        target = _Target(job, path)
        names = listed or target.visible
        if query is None:
            return target.run(
                "INSERT", f"INSERT INTO {target.table} {target.insertion(names, rows, job.scope)}"
            )
        text, columns = fitted_query(job, query, [*map(target.kind, names)])
        kinds = [kind for _, kind in columns]
        target.check_count(names, len(kinds))
        items = [target.fit(column(f"c{n}"), kind, names[n]) for n, kind in enumerate(kinds)]
        others = target.omitted(names)
        items += target.values(others, [[None] * len(others)], job.scope)[0]
        is_fitting = all(isinstance(each, exp.Column) for each in items)
        select = f"({text})" if is_fitting else reading(job, text, items, len(kinds))
        return target.run(
            "INSERT", f"INSERT INTO {target.table} ({_names([*names, *others])}) {select}"
        )

    return run


def delete(reader: Reader) -> Step:
    reader.accept("FROM")
    path, alias = reader.path(), reader.alias()
    condition = reader.value() if reader.accept("WHERE") else None

    def run(job: Job) -> Result:
        return _Target(job, path, alias).delete("DELETE", condition)

    return run


def truncate(reader: Reader) -> Step:
    reader.expect("TABLE")
    path = reader.path()

    def run(job: Job) -> Result:
        return _Target(job, path).delete("TRUNCATE_TABLE", None)

    return run


def _joined(target: _Target, table: exp.Expr) -> tuple[str, Scope]:
    """The text of a statement's other tables, and the scope of those alone."""
    job, holder = target.job, exp.From(this=table.copy())
    scope = job.resolver.source(holder.this, Scope(job.scope))
    return job.text(holder).removeprefix("FROM "), scope


def _with_target(target: _Target, scope: Scope) -> Scope:
    return replace(scope, sources=(target.source, *scope.sources))


def _contested(target: _Target, others: str, condition: str) -> str:
    """Whether several source rows match the target's row. DuckDB would pick one of those."""
    if "rowid" in target.types:  # a column of this name hides DuckDB's own
        return f"(SELECT count(*) FROM {others} WHERE {condition}) > 1"
    row_id = native_name(target.source.alias, "rowid")
    return (
        f"{row_id} IN (SELECT {row_id} FROM {target.aliased}, {others} WHERE {condition}"
        " GROUP BY 1 HAVING count(*) > 1)"
    )


def update(reader: Reader) -> Step:
    path, alias, changes = reader.path(), reader.alias(), _changes(reader)
    table = reader.table() if reader.accept("FROM") else None
    if table:
        table.set("joins", reader.clause("joins"))
    condition = reader.value() if reader.accept("WHERE") else None

    def run(job: Job) -> Result:
        target = _Target(job, path, alias, updates=True)
        others, scope = _joined(target, table) if table else ("", Scope(job.scope))
        scope = _with_target(target, scope)
        test = target.test(condition, scope)
        if others and job.execute(
            f"SELECT 1 FROM {target.aliased} WHERE {_contested(target, others, test)} LIMIT 1"
        ):
            raise JobError(_ONE_SOURCE)
        return target.run(
            "UPDATE",
            f"UPDATE {target.aliased} SET {target.changes(changes, scope)}"
            f" {others and 'FROM'} {others} WHERE {test}",
        )

    return run


def merge(reader: Reader) -> Step:
    reader.accept("INTO")
    path, alias, _ = reader.path(), reader.alias(), reader.expect("USING")
    table, _, on = reader.table(), reader.expect("ON"), reader.value()
    clauses: list[tuple[str, exp.Expr | None, str, Changes, list[str], Row | None]] = []
    while reader.sees("WHEN") or not clauses:
        reader.expect("WHEN")
        case = reader.expect(
            "MATCHED", "NOT MATCHED BY SOURCE", "NOT MATCHED BY TARGET", "NOT MATCHED"
        )
        condition = reader.value() if reader.accept("AND") else None
        reader.expect("THEN")
        action = reader.expect(
            *("UPDATE", "DELETE") if case in ("MATCHED", "NOT MATCHED BY SOURCE") else ("INSERT",)
        )
        changes = _changes(reader) if action == "UPDATE" else []
        names, row = _column_list(reader) if action == "INSERT" else [], None
        if action == "INSERT" and reader.expect("ROW", "VALUES") == "VALUES":
            row = reader.wrapped(lambda: _value(reader))
        clauses.append((case, condition, action, changes, names, row))

    def run(job: Job) -> Result:
        target = _Target(job, path, alias, updates=True)
        source, incoming = _joined(target, table)
        both = _with_target(target, incoming)
        matching, texts = target.test(on, both), []
        if any(case == "MATCHED" and changes for case, _, _, changes, *_ in clauses):
            tests = (target.test(test, both) for case, test, *_ in clauses if case == "MATCHED")
            contested = _contested(target, source, matching)
            contested += f" AND (({') OR ('.join(tests)}))"
            texts.append(f"WHEN MATCHED AND {contested} THEN ERROR '{_ONE_SOURCE}'")
        for case, condition, action, changes, names, row in clauses:
            scope = {"MATCHED": both, "NOT MATCHED BY SOURCE": target.scope}.get(case, incoming)
            if action == "UPDATE":
                action += f" SET {target.changes(changes, scope)}"
            elif action == "INSERT":
                values = row or [value for _, value in stars.everything(incoming) or ()]
                for value in () if row else values:
                    assert value
                    value.meta["is_resolved"] = True
                action += f" {target.insertion(names or target.visible, [values], scope)}"
            test = f" AND ({target.test(condition, scope)})" if condition else ""
            texts.append(f"WHEN {case}{test} THEN {action}")
        return target.run(
            "MERGE", f"MERGE INTO {target.aliased} USING {source} ON {matching} {' '.join(texts)}"
        )

    return run
