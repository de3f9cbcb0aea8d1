"""Writes down what one dbt invocation builds and tests, from which code and on which loads."""

import os
from collections.abc import Collection, Iterator
from contextlib import closing
from datetime import UTC, datetime
from time import monotonic
from typing import NamedTuple

from weir.project.fingerprints import digest
from weir.project.manifest import Manifest, Node
from weir.records.builds import (
    PASSED,
    BuildRecord,
    Result,
    Table,
    prepare_record,
    read_record,
    read_versions,
)
from weir.records.inserts import insert_rows, insert_texts
from weir.records.logic import REBUILD_DUE
from weir.records.tables import BUILD_LOADS, RESULTS
from weir.sql import literal
from weir.steps.node_inputs import GONE, Inputs, declared_inputs
from weir.steps.observed_reads import ObservedReads
from weir.steps.publish.retest import tests_to_repeat
from weir.warehouse.base import Warehouse

_LONGEST_MESSAGE = 500
_DETAILS = tuple(Result._field_defaults)


class Invocation(NamedTuple):
    id: str
    # It builds from a part of the data, or from another environment's.
    is_partial: bool
    is_full_refresh: bool
    target: str = ""
    # Its Google Cloud project.
    project: str = ""
    # The nodes that a full refresh leaves as they are.
    spared: Collection[str] = ()


class _Row(NamedTuple):
    node_id: str
    result: Result
    message: str
    at: float


def repeated_tests(manifest: Manifest) -> set[str]:
    """Those whose SQL the publish step needs."""
    return {test.id for mart in manifest.marts for test in tests_to_repeat(mart, manifest)}


class Recorder:
    """Takes over the warehouse, and closes it at the end."""

    def __init__(self, warehouse: Warehouse, manifest: Manifest, invocation: Invocation) -> None:
        self._warehouse, self._manifest, self._invocation = warehouse, manifest, invocation
        self._started_at = datetime.now(UTC)
        self._versions: dict[Table, int] = {}
        self._before = BuildRecord({}, {}, {})
        # What each node of this invocation is recorded with.
        self._planned: dict[str, Result] = {}
        self._untouched: set[str] = set()
        self._ended: list[_Row] = []
        # The invocation that last built each node.
        self._builds: dict[str, str] = {}
        self._inputs: dict[str, Inputs] = {}
        self.reads = ObservedReads(warehouse, manifest, invocation.project)
        self.repeated = repeated_tests(manifest)

    def begin(self, selected: Collection[str]) -> None:
        """Voids the record of the selected nodes, before dbt touches any."""
        warehouse, now = self._warehouse, "current_timestamp()"
        prepare_record(warehouse)
        self._before, self._versions = read_record(warehouse, ()), read_versions(warehouse)
        self._builds = {id: result.invocation_id for id, result in self._before.results.items()}
        insert_rows(
            warehouse,
            f"{BUILD_LOADS.of(warehouse)} "
            "(invocation_id, source_name, table_name, sequence, recorded_at)",
            (
                ", ".join([*map(literal, (self._invocation.id, *table)), str(version), now])
                for table, version in self._versions.items()
            ),
        )
        self._untouched = {id for id in selected if self._is_recorded(id)}
        self.reads.expect(self._untouched)
        self._announce(self._untouched)

    def unfinished(self) -> set[str]:
        """The nodes whose last invocation before this one has recorded no end."""
        return {id for id, result in self._before.results.items() if result.status == "started"}

    def start(self, id: str) -> None:
        self._untouched.discard(id)
        if self._is_recorded(id) and id not in self._planned:
            if self._manifest.nodes[id].is_test:  # it writes nothing, so its end is enough
                self._planned[id] = self._plan(self._manifest.nodes[id])
            else:
                self._announce([id])

    def finish(self, id: str, status: str, message: str, sql: str | None = None) -> None:
        """Called before the node's tests start, so the stamp is of what they read."""
        if id not in self._planned:
            return
        node, result = self._manifest.nodes[id], self._planned[id]._replace(status=status)
        if self._invocation.is_partial and status != "skipped":
            result = result._replace(status="partial")
        elif status in PASSED:
            result = result._replace(test_sql=sql)
        is_built = not (node.is_test or node.is_view) and result.status in PASSED
        if is_built or (node.followed is not None and status != "skipped"):
            result = result._replace(stamp=self._warehouse.stamp(self.reads.place(node)))
        message = "" if status in ("success", "pass") else message[:_LONGEST_MESSAGE]
        self._ended.append(_Row(id, result, message, monotonic()))

    def end(self, saw_all: bool = False) -> None:
        """Unless it `saw_all` that the nodes read, no later build may pass over them."""
        with closing(self._warehouse):
            for id in sorted(self._untouched):
                self.finish(id, "skipped", "")
            overlapped = self._overlapped() if any(r.result.basis for r in self._ended) else set()
            self._write(
                [
                    row._replace(result=row.result._replace(basis=None))
                    if overlapped & self._manifest.lineage[row.node_id]
                    else row
                    for row in (self._with_inputs() if saw_all else self._ended)
                ]
            )

    def _with_inputs(self) -> Iterator[_Row]:
        nodes = (self._manifest.nodes[row.node_id] for row in self._ended)
        views = self._warehouse.stamps([self.reads.place(node) for node in nodes if node.is_view])
        for row in self._ended:
            node, text = self._manifest.nodes[row.node_id], None
            if row.result.status in PASSED:
                place = self.reads.place(node)
                made = {} if node.is_test else {place: row.result.stamp or views.get(place, GONE)}
                inputs = self._inputs[node.id]._replace(made=made)
                text = self.reads.completed(node, inputs).to_json()
            yield row._replace(result=row.result._replace(inputs=text))

    def _overlapped(self) -> set[str]:
        """The models that another invocation has touched meanwhile, as it can on BigQuery."""
        return {
            id
            for id, result in read_record(self._warehouse, ()).results.items()
            if result.invocation_id != self._invocation.id
            and result != self._before.results.get(id)
            # Each DAG builds the seeds that it needs, to the same rows.
            and id in self._manifest.nodes
            and self._manifest.tables_of(self._manifest.nodes[id])
        }

    def _is_recorded(self, id: str) -> bool:
        node = self._manifest.nodes.get(id)
        return node is not None and node.is_run

    def _announce(self, ids: Collection[str]) -> None:
        for id in self._manifest.lineage:  # parents first
            if id in ids:
                self._planned[id] = self._plan(self._manifest.nodes[id])
        self._write([_Row(id, self._planned[id], "", monotonic()) for id in sorted(ids)])

    def _latest(self, id: str) -> Result | None:
        return self._planned.get(id) or self._before.results.get(id)

    def _is_current(self, node: Node) -> bool:
        """Whether this invocation finds in it what the project's code makes of the loads."""
        if not node.is_run:
            return True
        result = self._latest(node.id)
        if result is None or result.fingerprint != node.fingerprint:
            return False
        if node.id in self._planned:  # if it fails, dbt skips what reads it
            return True
        built_on = self._before.versions[result.invocation_id]
        has_all_loads = node.is_view or all(
            built_on.get(table) == self._versions.get(table)
            for table in self._manifest.tables_of(node)
        )
        return result.status in PASSED and has_all_loads

    def _plan(self, node: Node) -> Result:
        ancestors = [self._manifest.nodes[id] for id in sorted(self._manifest.lineage[node.id])]
        ancestors.remove(node)
        # A unit test reads no data.
        is_sound = node.kind == "unit_test" or all(map(self._is_current, ancestors))
        is_sound &= not self._invocation.is_partial
        before = self._before.results.get(node.id)
        refreshed_by = before.refreshed_by if before else None
        is_refreshed = self._invocation.is_full_refresh and node.id not in self._invocation.spared
        is_refreshed |= self._before.questions.get(node.id, "").endswith(REBUILD_DUE)
        if node.keeps_rows and (is_refreshed or self._invocation.is_partial):
            refreshed_by = self._invocation.id
        self._plan_inputs(node)
        basis = self._basis(node, ancestors) if is_sound else None
        changes_since = self._changes_since(node, basis, before)
        return Result(
            self._invocation.id,
            "started",
            self._started_at,
            self._started_at,
            fingerprint=node.fingerprint if is_sound else "",
            tests=node.tests,
            # It stands if the node is skipped, or dbt is killed before it writes.
            stamp=before.stamp if before and changes_since else None,
            refreshed_by=refreshed_by,
            basis=basis,
            changes_since=changes_since,
        )

    def _plan_inputs(self, node: Node) -> None:
        manifest, target = self._manifest, self._invocation.target
        inputs = declared_inputs(node, manifest, target, self._builds, self._versions)
        if self._invocation.is_full_refresh and any(n.reads_flags for n in manifest.inlined(node)):
            inputs = inputs._replace(volatility="last built with --full-refresh")
        self._inputs[node.id], self._builds[node.id] = inputs, self._invocation.id

    def _basis(self, node: Node, ancestors: list[Node]) -> str | None:
        """For a model that uses weir_changed: all that it rests on, but the loads it follows."""
        if node.followed is None or any(ancestor.is_untracked for ancestor in ancestors):
            return None
        tables = self._manifest.tables_of(node)
        others = sorted(tables - node.followed) if len(tables) > 1 else []
        refreshes = [
            latest.refreshed_by
            for ancestor in ancestors
            if ancestor.followed is None and (latest := self._latest(ancestor.id))
        ]
        names = (name for each in (*ancestors, node) for name in each.environment_variables)
        environment = [os.environ.get(name) for name in names]
        return digest(
            node.fingerprint, list(map(self._versions.get, others)), refreshes, environment
        )

    def _changes_since(self, node: Node, basis: str | None, before: Result | None) -> str | None:
        """The build whose rows are still right, but for the periods of later loads."""
        if before is None or not basis or before.basis != basis:
            return None
        if before.stamp != self._warehouse.stamp(node.relation):  # something else wrote to it
            return None
        # A build that failed may have left its own periods in any state.
        return before.invocation_id if before.status in PASSED else before.changes_since

    def _write(self, rows: Collection[_Row]) -> None:
        def texts(row: _Row) -> list[str | None]:
            age, result = int((monotonic() - row.at) * 1000), row.result
            details = (getattr(result, name) for name in _DETAILS)
            return [
                str(age),
                row.node_id,
                result.invocation_id,
                result.status,
                row.message,
                *details,
            ]

        columns = {
            "started_at": literal(self._started_at),
            # Times are on the warehouse's clock alone, less the milliseconds since each outcome.
            "recorded_at": "timestamp_sub(current_timestamp(), "
            "interval cast({} as int64) millisecond)",
            **dict.fromkeys(("node_id", "invocation_id", "status", "message", *_DETAILS), "{}"),
        }
        insert_texts(self._warehouse, RESULTS.of(self._warehouse), columns, map(texts, rows))
