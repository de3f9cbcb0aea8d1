"""CREATE TABLE, VIEW and SCHEMA."""

import time
from dataclasses import dataclass, field

from sqlglot import exp

from weir.googlesql.catalog import PARTITION_TIME, Facts, Name
from weir.googlesql.duck_sql import native_name
from weir.googlesql.jobs.assignment import assigned, exactly, storable
from weir.googlesql.jobs.definitions import (
    ColumnList,
    Options,
    description_of,
    duckdb_types,
    read_options,
    with_options,
)
from weir.googlesql.jobs.dml import fitted_query, reading
from weir.googlesql.jobs.job import Job, Result, Step
from weir.googlesql.jobs.translations import translated
from weir.googlesql.linked_files import LinkedTable
from weir.googlesql.messages import JobError
from weir.googlesql.names.scope import Scope, column, named
from weir.googlesql.parser import Path, Reader
from weir.googlesql.rules import Refusal


@dataclass
class Creation:
    """The words from CREATE to the name."""

    kind: str
    path: Path
    replaces: bool
    is_temporary: bool
    if_missing: bool

    @property
    def native(self) -> str:
        return "CREATE OR REPLACE TEMP" if self.is_temporary else "CREATE OR REPLACE"

    def name(self, job: Job) -> Name:
        return Name("", self.path[-1]) if self.is_temporary else job.resolver.name(self.path)

    def is_needless(self, name: Name, exists: bool) -> bool:
        if exists and not (self.replaces or self.if_missing):
            raise JobError(f"Already Exists: {self.kind.capitalize()} {name}")
        return exists and not self.replaces


@dataclass
class _Definition:
    columns: ColumnList = field(default_factory=ColumnList)
    # LIKE, COPY or CLONE, and the table that follows.
    copying: str = ""
    original: Path = ()
    layout: Facts = field(default_factory=dict)
    options: Options = field(default_factory=dict)
    query: exp.Expr | None = None
    text: str = ""

    def read_rest(self, reader: Reader) -> None:
        while True:
            if reader.accept("PARTITION BY"):
                self.layout |= _partitioning(*reader.written(reader.value))
            elif reader.accept("CLUSTER BY"):
                self.layout["cluster_by"] = reader.listed(reader.name)
            elif reader.sees("OPTIONS"):
                self.options = read_options(reader)
            elif reader.accept("WITH CONNECTION"):
                reader.path()
            elif reader.sees("DEFAULT COLLATE", "FOR SYSTEM_TIME"):
                reader.fail("Collations and time travel are not supported on the local target")
            else:
                break
        if reader.accept("AS"):
            self.query, self.text = reader.written(reader.query)

    def store(self, job: Job, name: Name, facts: Facts, texts: dict[str, str]) -> None:
        """Keeps what DuckDB's own statement did not say."""
        for key, words in (("partition_by", "PARTITION BY"), ("cluster_by", "CLUSTER BY")):
            if key in self.layout:
                job.note(words, name)
        if "EVEN" in str(self.options.get("default_rounding_mode")).upper():
            raise Refusal("a table that rounds halves to even")
        facts = with_options(job, name, facts | self.layout, self.options)
        job.catalog.store_facts("table", name, facts | {"created": time.time()})
        description = description_of(job, self.options)
        if not (description or self.copying):  # there is none to clear
            description = None
        texts = texts | self.columns.descriptions(job, name)
        job.catalog.comment(name, facts.get("kind", ""), description, texts)


def _partitioning(value: exp.Expr, text: str) -> Facts:
    first = value.find(exp.Column, bfs=False)
    facts: Facts = {"partition_by": text, "partition_column": first.name if first else ""}
    if facts["partition_column"].upper() in (PARTITION_TIME, "_PARTITIONDATE"):
        is_truncated = isinstance(value, exp.Anonymous) and len(value.expressions) == 2
        facts["ingestion_unit"] = value.expressions[1].name if is_truncated else "DAY"
    return facts


def _start(job: Job, creation: Creation, name: Name) -> bool:
    """Whether there is something to do."""
    catalog = job.catalog
    found = "" if creation.is_temporary and not catalog.facts("table", name) else catalog.kind(name)
    if creation.is_needless(name, bool(found)):
        return False
    if found and ("VIEW" in found) != ("VIEW" in creation.kind):
        raise JobError(
            f"{name} is a {found.lower()}, which a {creation.kind.lower()} cannot replace"
        )
    if creation.is_temporary:
        word = "VIEW" if "VIEW" in creation.kind else "TABLE"
        job.cleanup[f"DROP {word} IF EXISTS temp.main.{native_name(name.name)}"] = None
    else:
        catalog.prepare_facts()
        LinkedTable(catalog, name).unlink()  # the new table's query may read its rows
    return True


def _filled(job: Job, definition: _Definition) -> tuple[str, list[str]]:
    """The query of a new table, with each value in the form that is stored, and its columns."""
    assert definition.query
    declared = definition.columns
    wanted = duckdb_types(job, [*declared.types.values()])
    query, columns = fitted_query(job, definition.query, wanted)
    names, kinds = [*declared.types] or [name for name, _ in columns], [kind for _, kind in columns]
    if len(kinds) != len(names):
        raise JobError(f"The table has {len(names)} columns, and its query {len(kinds)}")
    wanted = wanted or [*map(storable, kinds)]
    _check_names(names)
    items = []
    for number, (name, kind, goal) in enumerate(zip(names, kinds, wanted, strict=True)):
        value = assigned(column(f"c{number}"), kind, goal, name, declared.limits)
        items.append(named(value if str(kind) == str(goal) else exactly(value, goal), name))
    return reading(job, query, items, len(names)), names


def _check_names(names: list[str]) -> None:
    lowered = [name.lower() for name in names]
    if repeated := [name for name in names if lowered.count(name.lower()) > 1]:
        raise JobError(f"Duplicate column names are not supported. Found: {repeated[0]}")
    if hidden := [
        name for name in names if name.upper().startswith(("_PARTITION", "_TABLE_", "_FILE_"))
    ]:
        raise JobError(f"Invalid field name {hidden[0]}: its prefix is reserved. Give it an alias")


def table(reader: Reader, creation: Creation) -> Step:
    definition = _Definition()
    declared = definition.columns
    if reader.sees("("):
        reader.wrapped(lambda: declared.read_item(reader))
    elif copying := reader.accept("LIKE", "COPY", "CLONE"):
        definition.copying, definition.original = copying, reader.path()
    definition.read_rest(reader)
    if not (declared.types or definition.copying or definition.query):
        reader.fail("Expected columns or a query")

    def run(job: Job) -> Result:
        catalog, name = job.catalog, creation.name(job)
        result = Result("CREATE_TABLE_AS_SELECT" if definition.query else "CREATE_TABLE")
        if not _start(job, creation, name):
            return result
        quoted, required, texts, description = catalog.quoted(name), declared.required, {}, None
        facts: Facts = {"defaults": declared.defaults, "limits": declared.limits}
        if definition.copying:
            source = job.resolver.name(definition.original)
            original = next(iter(catalog.read_tables(source.schema, source.name).values()), None)
            if not original or (definition.copying != "LIKE" and "VIEW" in original.kind):
                raise JobError(f"Not found: Table {source}")
            kept = catalog.facts("table", source) if "VIEW" not in original.kind else {}
            facts = {key: value for key, value in kept.items() if key != "kind"}
            if definition.copying == "CLONE":
                facts["kind"] = "SNAPSHOT" if creation.kind == "SNAPSHOT TABLE" else "CLONE"
            body = f"AS FROM {catalog.quoted(source)}" + " LIMIT 0" * (definition.copying == "LIKE")
            required, texts, description = (
                [*original.required],
                original.descriptions,
                original.description,
            )
        if definition.query:
            written = "TABLE", definition.text, str((declared.types, declared.limits))
            select, names = translated(job, written, lambda: _filled(job, definition))
            body, required = f"AS {select}", [each for each in required if each in names]
        elif not definition.copying:
            kinds = duckdb_types(job, [*declared.types.values()])
            pairs = zip(declared.types, kinds, strict=True)
            body = f"({', '.join(f'{native_name(each)} {kind}' for each, kind in pairs)})"
        catalog.define(body)
        with catalog.atomic():
            counted = catalog.rows(f"{creation.native} TABLE {quoted} {body}")
            result.affected_rows = counted[0][0] if definition.query else None
            for each in required:
                catalog.rows(f"ALTER TABLE {quoted} ALTER {native_name(each)} SET NOT NULL")
            if unit := definition.layout.get("ingestion_unit"):
                if definition.query:
                    raise JobError(
                        "A table that is made from a query cannot be partitioned by ingestion time"
                    )
                catalog.rows(f"ALTER TABLE {quoted} ADD IF NOT EXISTS {PARTITION_TIME} TIMESTAMPTZ")
                now = {PARTITION_TIME.lower(): f"timestamp_trunc(current_timestamp(), {unit})"}
                facts["defaults"] = facts.get("defaults", {}) | now
            catalog.comment(name, "", description, {})
            definition.store(job, name, facts, texts)
        return result

    return run


def view(reader: Reader, creation: Creation) -> Step:
    """A materialized view is a view too: on BigQuery its answer is never stale either."""
    definition, names = _Definition(), []

    def read_name() -> None:
        names.append(reader.name())
        definition.columns.options[names[-1]] = read_options(reader)

    if reader.sees("("):
        reader.wrapped(read_name)
    definition.read_rest(reader)
    query = definition.query or reader.fail("Expected AS")

    def run(job: Job) -> Result:
        catalog, name, resolver = job.catalog, creation.name(job), job.resolver
        result = Result(f"CREATE_{creation.kind.replace(' ', '_')}")
        if not _start(job, creation, name):
            return result
        resolver.is_stored = not creation.is_temporary
        source = "VIEW", definition.text
        text = translated(job, source, lambda: job.text(resolver.rows(query.copy(), Scope())))
        catalog.define(text, stored=resolver.is_stored)
        facts = {
            "kind": creation.kind,
            "query": definition.text,
            "names": names,
            "reads": sorted(resolver.reads),
            "is_live": resolver.is_live,
            # Its columns then follow from those of what it reads.
            "calls_nothing": not (resolver.is_live or resolver.calls_routine or resolver.models),
        }
        listed = f"({', '.join(map(native_name, names))})" if names else ""
        with catalog.atomic():
            catalog.rows(f"{creation.native} VIEW {catalog.quoted(name)} {listed} AS {text}")
            definition.store(job, name, facts, {})
        return result

    return run


def schema_of(job: Job, path: Path) -> str:
    return job.catalog.schema(".".join(path[:-1]), path[-1])


def schema(reader: Reader, creation: Creation) -> Step:
    options = read_options(reader)

    def run(job: Job) -> Result:
        name = Name(schema_of(job, creation.path), "")
        exists = name.key.schema in map(str.lower, job.catalog.schemas())
        if not creation.is_needless(name, exists):
            job.catalog.create_schema(name.schema)
            set_schema_options(job, name, options)
        return Result("CREATE_SCHEMA")

    return run


def set_schema_options(job: Job, name: Name, options: Options) -> None:
    if options:
        facts = with_options(job, name, job.catalog.facts("schema", name), options)
        if (description := description_of(job, options)) is not None:
            facts["description"] = description
        job.catalog.store_facts("schema", name, facts)
