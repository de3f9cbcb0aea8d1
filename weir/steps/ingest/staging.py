"""The staging tables of a load: its rows, its rejects and its ledger entries."""

from collections.abc import Collection, Sequence
from contextlib import closing
from typing import Any

import pyarrow as pa

from beam_ingest.model.data_types import leaf_types, spelled
from beam_ingest.model.entry import ENTRY_COLUMNS, Entry
from beam_ingest.model.plan import Plan
from beam_ingest.model.read_stats import Extract
from beam_ingest.model.schema import ARROW_TYPES
from beam_ingest.model.spec import Column, TableSpec
from beam_ingest.pipeline.saved import load_extract
from weir.project.settings import Settings
from weir.records.tables import REJECT_COLUMNS
from weir.sql import quote
from weir.steps.ingest.nested_sql import with_json_parsed
from weir.warehouse.base import Warehouse
from weir.warehouse.bigquery_schema import parquet_options, schema_fields


def staged_name(plan: Plan) -> str:
    return f"rows_{plan.load_id}"


def staged_columns(table: TableSpec) -> dict[str, str]:
    # BigQuery loads no JSON from Parquet text, so the commit parses it.
    columns = {
        column.name: spelled(column.stored_type, leaf=lambda leaf: leaf.replace("json", "string"))
        for column in table.columns
    }
    return {
        **columns,
        **({"_line": "int64"} if table.ingest.mode == "merge" else {}),
        "_file": "string",
    }


def typed_rows(table: TableSpec, staged: str, parsed: Collection[str] = ()) -> str:
    """The staged rows, in the types of the raw table. The columns in `parsed` are JSON already."""
    unparsed = [
        c for c in table.columns if "json" in leaf_types(c.data_type) and c.name not in parsed
    ]
    if not unparsed:
        return staged

    def value(column: Column) -> str:
        name = quote(column.name)
        if column not in unparsed:
            return f"staged.{name}"
        return f"{with_json_parsed(f'staged.{name}', column.data_type)} as {name}"

    line = ["staged._line"] if table.ingest.mode == "merge" else []
    values = ", ".join([*map(value, table.columns), *line, "staged._file"])
    return f"(select {values} from {staged} as staged)"


def stage_entries(warehouse: Warehouse, plan: Plan, entries: Sequence[Entry]) -> str:
    schema = pa.schema([(name, ARROW_TYPES[kind]) for name, kind in ENTRY_COLUMNS.items()])
    rows = pa.table(list(map(list, zip(*entries, strict=True))), schema=schema)
    return warehouse.stage_rows(f"entries_{plan.load_id}_{plan.sequence}", rows)


def stage_rejects(warehouse: Warehouse, plan: Plan, extract: Extract) -> str | None:
    if not extract.reject_files:
        return None
    columns = REJECT_COLUMNS | {"_file": "string"}
    return warehouse.stage_files(f"rejects_{plan.load_id}", extract.reject_files, columns)


def load_arguments(settings: Settings, plan: Plan) -> dict[str, Any] | None:
    """Makes the empty, expiring table, and returns GCSToBigQueryOperator's arguments to fill it.

    None if there are no rows, or more files than one job takes; the commit sees to both.
    """
    from beam_ingest.stores.gcs import split
    from weir.warehouse.bigquery import MOST_URIS_PER_LOAD, BigQueryWarehouse

    files, columns = load_extract(plan).row_files, staged_columns(plan.table)
    if not 0 < len(files) <= MOST_URIS_PER_LOAD:
        return None
    with closing(BigQueryWarehouse(settings)) as warehouse:
        table = warehouse.create_staging(staged_name(plan), files, columns)
    return {
        "bucket": split(files[0])[0],
        "source_objects": [split(path)[1] for path in files],
        "destination_project_dataset_table": f"{table.project}.{table.dataset_id}.{table.table_id}",
        "schema_fields": schema_fields(columns),
        "source_format": "PARQUET",
        "extra_config": parquet_options(columns),
        "autodetect": False,
        "write_disposition": "WRITE_TRUNCATE",
    }
