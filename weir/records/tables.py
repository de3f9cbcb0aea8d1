"""Every table of Weir's own: its name and its columns."""

from typing import NamedTuple

from beam_ingest.model.entry import ENTRY_COLUMNS
from beam_ingest.model.spec import TableSpec
from weir.sql import Relation
from weir.warehouse.base import STAGING, VERSIONS, TableLayout, Warehouse
from weir.warehouse.new_columns import add_columns

_DATASET, _GUARDS = "weir", "weir_guards"
OWN_DATASETS = (_DATASET, _GUARDS, STAGING, VERSIONS)


class OwnTable(NamedTuple):
    name: str
    layout: TableLayout

    def of(self, warehouse: Warehouse) -> Relation:
        """The one that this target writes."""
        return warehouse.own(_DATASET, self.name)

    @property
    def of_raw_tables(self) -> Relation:
        """The one that speaks of the raw tables which dbt reads. On dev that is production's."""
        return Relation(_DATASET, self.name)

    def prepare(self, warehouse: Warehouse) -> Relation:
        """Makes the table, or adds the columns that it lacks. It is safe to repeat."""
        if (stored := warehouse.columns(table := self.of(warehouse))) is None:
            warehouse.create(table, self.layout)
        else:
            add_columns(warehouse, table, stored, self.layout.columns)
        return table


def _columns(data_type: str, *names: str) -> dict[str, str]:
    return dict.fromkeys(names, data_type)


_BY_TABLE = ("source_name", "table_name")
_OF_LOAD = _columns("string", "load_id", *_BY_TABLE)
REJECT_COLUMNS = {
    "file": "string",
    "line": "int64",
    **_columns("string", "column_name", "reason", "raw"),
}

# The ledger: an entry for each delivery that a load read, written with the load's rows.
LOADS = OwnTable(
    "loads",
    TableLayout(
        {
            **_OF_LOAD,
            **ENTRY_COLUMNS,
            "sequence": "int64",
            "loaded_at": "timestamp",
            **_columns("string", "cursor_column", "cursor_from", "cursor_to", "raw_table"),
        },
        cluster_by=(*_BY_TABLE, "raw_table"),
    ),
)
REJECTS = OwnTable("rejects", TableLayout(_OF_LOAD | REJECT_COLUMNS, cluster_by=_BY_TABLE))
# What each dbt command built and tested.
RESULTS = OwnTable(
    "results",
    TableLayout(
        _columns("string", "node_id", "message", "invocation_id", "status")
        | _columns("timestamp", "started_at", "recorded_at")
        | _columns("string", "fingerprint", "tests", "stamp", "test_sql")
        | _columns("string", "refreshed_by", "basis", "changes_since", "inputs")
    ),
)
# For each test that did not pass: the query that gives its rows.
TEST_FAILURES = OwnTable(
    "test_failures",
    TableLayout(
        _columns("string", "node_id", "name", "file", "invocation_id", "status", "message", "query")
        | {"is_protected": "bool", "recorded_at": "timestamp"},
        cluster_by=("name",),
    ),
)
# The loads that each dbt command began with.
BUILD_LOADS = OwnTable(
    "build_loads",
    TableLayout(
        _columns("string", "invocation_id", *_BY_TABLE)
        | {"sequence": "int64", "recorded_at": "timestamp"}
    ),
)
# The logic that each incremental model's rows were made with, and that of the views it reads.
LOGIC = OwnTable(
    "logic",
    TableLayout(
        _columns("string", "node_id", "invocation_id", "materialized", "logic", "question", "stamp")
        | {"recorded_at": "timestamp", "place": "string"}
        | {"made_by": "string", "former_rows": "int64"}
    ),
)
PUBLICATIONS = OwnTable(
    "publications",
    TableLayout(
        _columns("string", "model", "invocation_id")
        | {"published_at": "timestamp", "dataset": "string"}
        | {"version": "int64", "row_count": "int64", "stamp": "string", "roots": "string"}
    ),
)
# The version that each mart was rolled back to, or none where it was released.
ROLLBACKS = OwnTable(
    "rollbacks",
    TableLayout(
        _columns("string", "dataset", "model") | {"version": "int64", "recorded_at": "timestamp"}
    ),
)
# The masks and policy tags for which each mart's kept versions were last searched.
VERSION_CHECKS = OwnTable(
    "version_checks",
    TableLayout(_columns("string", "dataset", "model", "findings") | {"recorded_at": "timestamp"}),
)
TAKEOVERS = OwnTable(
    "takeovers",
    TableLayout(_columns("string", "action", "dataset", "name") | {"taken_at": "timestamp"}),
)
# Steps that failed outside the ledger and the results, and when they passed again.
STEPS = OwnTable(
    "steps",
    TableLayout(_columns("string", "step", "subject", "message") | {"recorded_at": "timestamp"}),
)


def commit_guard(warehouse: Warehouse, table: TableSpec) -> Relation:
    """One row, which each commit of the table updates, so that two of them conflict."""
    return warehouse.own(_GUARDS, f"{table.source}__{table.name}")
