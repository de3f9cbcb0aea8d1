"""The warehouse of the dev and prod targets."""

import io
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from itertools import chain
from typing import cast
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from beam_ingest.errors import UsageError
from beam_ingest.model.data_types import spelled
from beam_ingest.model.schema import ARROW_TYPES, arrow_type
from weir.sql import Relation, no_rows, quote, sql_type
from weir.warehouse.base import MartCopies, Origin, TableLayout
from weir.warehouse.bigquery_schema import extended, parquet_options, schema_fields, type_of
from weir.warehouse.bigquery_session import JOBS_AT_ONCE, STAGING_LIFE, BigQuerySession, refusals

# After the import above, which explains a missing extra.
# isort: split
from google.cloud import bigquery

from weir.warehouse.bigquery_access import restricted_table
from weir.warehouse.bigquery_copies import clone_all, copy_marts, drop_all, equal_tables, switch
from weir.warehouse.bigquery_layouts import BigQueryLayouts
from weir.warehouse.bigquery_limits import pass_on_limits
from weir.warehouse.bigquery_results import read_batches
from weir.warehouse.bigquery_retries import despite_rivals, start_job
from weir.warehouse.bigquery_writes import is_written_since, write_stamp

MOST_URIS_PER_LOAD = 10_000
_MOST_IN_TABLE_DESCRIPTION, _MOST_IN_COLUMN_DESCRIPTION = 16_384, 1024


def _arrow_type(kind: str) -> pa.DataType:
    return arrow_type(spelled(kind, leaf=lambda leaf: leaf if leaf in ARROW_TYPES else "string"))


def _types(schema: Sequence[bigquery.SchemaField]) -> dict[str, str]:
    return {field.name: type_of(field.to_api_repr()) for field in schema}


class BigQueryWarehouse(BigQuerySession):
    @property
    def layouts(self) -> BigQueryLayouts:
        return BigQueryLayouts(self)

    def _refuse_writes(self, sql: str) -> None:
        with refusals():
            job = self.client.query(sql, bigquery.QueryJobConfig(dry_run=True))
        if job.statement_type != "SELECT":
            raise UsageError("On dev a query is one SELECT, so that it cannot change production.")

    def batches(self, sql: str) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
        if self._prefix:
            self._refuse_writes(sql)
        result = self._query(sql)
        if not result.schema:  # the statement was no query
            return pa.schema([]), iter(())
        batches = read_batches(self, result)
        if (first := next(batches, None)) is not None:
            return first.schema, chain([first], batches)
        fields = [(f.name, _arrow_type(type_of(f.to_api_repr()))) for f in result.schema]
        return pa.schema(fields), batches

    def transaction(self, statements: Sequence[str]) -> None:
        # With no exception handler, BigQuery rolls back a script that fails.
        script = ";\n".join(["begin transaction", *statements, "commit transaction;"])
        despite_rivals(partial(self._query, script))

    def columns(self, relation: Relation) -> dict[str, str] | None:
        table = self.table(relation)
        return {n.lower(): kind for n, kind in _types(table.schema).items()} if table else None

    def all_columns(self, relations: Collection[Relation]) -> dict[Relation, dict[str, str]]:
        with ThreadPoolExecutor(JOBS_AT_ONCE) as pool:
            found = zip(relations, pool.map(self.columns, relations), strict=True)
            return {relation: columns for relation, columns in found if columns}

    def is_restricted(self, sql: str) -> bool:
        with refusals():
            job = self.client.query(sql, bigquery.QueryJobConfig(dry_run=True))
            return restricted_table(self, job) is not None

    def checksum(self, sql: str) -> str | None:
        return None

    def digest(self, values: Sequence[str]) -> str | None:
        return None

    def count_rows(self, relation: Relation) -> int:
        return (table.num_rows or 0) if (table := self.table(relation)) else 0

    def create(self, relation: Relation, layout: TableLayout, replace: bool = False) -> None:
        if not replace and self.table(relation):
            return
        table = bigquery.Table(self.reference(relation), schema_fields(layout.columns))
        table.clustering_fields = list(layout.cluster_by) or None
        if column := layout.partition_by:
            # A job may write 4,000 partitions, which by day is a history of only eleven years.
            unit = "DAY" if column == "_loaded_at" else "MONTH"
            table.time_partitioning = bigquery.TimePartitioning(unit, column)
        self.create_dataset(relation.dataset)
        with refusals():
            if replace:
                self.client.delete_table(table, not_found_ok=True)
            self.client.create_table(table, exists_ok=True)

    def add_columns(self, relation: Relation, columns: Mapping[str, str]) -> None:
        # In one statement, as a table takes only five changes in ten seconds.
        added = (f"add column if not exists {quote(n)} {sql_type(t)}" for n, t in columns.items())
        self.rows(f"alter table {relation} {', '.join(added)}")

    def add_fields(self, relation: Relation, columns: Mapping[str, str]) -> None:
        # No DDL statement adds a field to a struct.
        if (table := self.table(relation)) is None:
            return
        kinds = {name.lower(): kind for name, kind in columns.items()}
        table.schema = [
            extended(field.to_api_repr(), kinds.get(field.name.lower(), ""))
            for field in table.schema
        ]
        with refusals():
            self.client.update_table(table, ["schema"])

    def describe(self, relation: Relation, text: str, columns: Mapping[str, str]) -> None:
        if (table := self.table(relation)) is None:
            return
        before = deepcopy(table.to_api_repr())
        texts = {name.lower(): value for name, value in columns.items() if value}
        fields = [field.to_api_repr() for field in table.schema]
        for field in fields:
            if value := texts.get(field["name"].lower()):
                field["description"] = value[:_MOST_IN_COLUMN_DESCRIPTION]
        table.schema = fields
        if text:
            table.description = text[:_MOST_IN_TABLE_DESCRIPTION]
        if table.to_api_repr() != before:  # each update counts against the table's daily limit
            with refusals():
                self.client.update_table(table, ["schema", "description"])

    def create_staging(
        self, name: str, paths: Sequence[str], columns: Mapping[str, str]
    ) -> bigquery.Table:
        """Named after its files, so that an extract that ran again never finds the earlier rows."""
        digest = sha256("\n".join(sorted(paths)).encode()).hexdigest()[:8]
        relation = self.staging(f"{name}_{digest}")
        table = bigquery.Table(self.reference(relation), schema_fields(columns))
        table.expires = datetime.now(UTC) + STAGING_LIFE
        with refusals():
            return self.client.create_table(table, exists_ok=True)

    def _load_config(self, table: bigquery.Table, disposition: str) -> bigquery.LoadJobConfig:
        # Without the schema, a DATETIME in Parquet would load as a TIMESTAMP.
        config = bigquery.LoadJobConfig(
            source_format="PARQUET",
            schema=table.schema,
            write_disposition=disposition,
            labels=self.labels,
        )
        settings = config.to_api_repr()
        settings["load"] |= parquet_options(_types(table.schema))
        return cast(bigquery.LoadJobConfig, bigquery.LoadJobConfig.from_api_repr(settings))

    def stage_files(self, name: str, paths: Sequence[str], columns: Mapping[str, str]) -> str:
        if not paths:
            return no_rows(columns)
        table = self.create_staging(name, paths, columns)
        # One job loads all or nothing, so any row shows that a DAG's load task has been here.
        if not table.num_rows or len(paths) > MOST_URIS_PER_LOAD:
            with refusals():
                for start in range(0, len(paths), MOST_URIS_PER_LOAD):
                    if start:
                        self._finish_loads()
                    config = self._load_config(table, "WRITE_APPEND" if start else "WRITE_TRUNCATE")
                    uris = list(paths[start : start + MOST_URIS_PER_LOAD])
                    load = partial(self.client.load_table_from_uri, uris, table, job_config=config)
                    self._loading.append(start_job(load))
        return str(Relation(table.dataset_id, table.table_id))

    def stage_rows(self, name: str, rows: pa.Table) -> str:
        kinds = {arrow: kind for kind, arrow in ARROW_TYPES.items() if kind != "json"}
        table = self.create_staging(name, (), {f.name: kinds[f.type] for f in rows.schema})
        pq.write_table(rows, content := io.BytesIO())
        config = self._load_config(table, "WRITE_TRUNCATE")
        load = partial(self.client.load_table_from_file, content, table, job_config=config)
        with refusals():
            self._loading.append(start_job(partial(load, rewind=True, size=content.tell())))
        return str(Relation(table.dataset_id, table.table_id))

    def stage_query(self, name: str, sql: str) -> str:
        # Two tries of one commit may run at once. The dataset's default makes the table expire.
        relation = self.staging(f"{name}_{uuid4().hex[:8]}")
        self.rows(f"create table {relation} as {sql}")
        return str(relation)

    def loading(self, table: Relation, staged: str, has_key: bool) -> AbstractContextManager[None]:
        return nullcontext()

    def copy_marts(self, marts: Collection[Relation]) -> AbstractContextManager[MartCopies]:
        return copy_marts(self, marts)

    def publish(
        self,
        copies: Mapping[Relation, Relation],
        record: Callable[[Collection[Relation]], object],
        origins: Mapping[Relation, Origin] | None = None,
    ) -> dict[Relation, str]:
        refused = switch(self, copies, origins or {})
        if switched := [target for target in copies if target not in refused]:
            record(switched)
        return refused

    def clone(self, sources: Mapping[Relation, Relation]) -> dict[Relation, str]:
        return clone_all(self, sources)

    def drop(self, tables: Collection[Relation]) -> None:
        drop_all(self, tables)

    def write_stamp(self, relation: Relation) -> str | None:
        return write_stamp(self, relation)

    def is_written_since(self, relation: Relation, stamp: str) -> bool:
        return is_written_since(self, relation, stamp)

    def equal_tables(
        self, pairs: Mapping[Relation, Relation], incremental: Collection[Relation] = ()
    ) -> set[Relation]:
        return equal_tables(self, pairs, incremental)

    def pass_on_limits(self, sources: Mapping[Relation, Relation]) -> dict[Relation, str]:
        return pass_on_limits(self, sources)
