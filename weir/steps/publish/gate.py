"""Decides whether a mart may be published, from what dbt and the ledger have recorded."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain

from beam_ingest.model.spec import TableSpec
from weir.project.manifest import Manifest, Node
from weir.records.builds import FAILED, PASSED, BuildRecord, Table

_WORDS = {
    "started": "is still running, or was stopped",
    "partial": "ran on a part of the data only",
    "skipped": "was skipped",
}


def tables_in_gate(
    marts: Iterable[Node], manifest: Manifest, tables: Iterable[TableSpec]
) -> list[TableSpec]:
    """Those that the marts read, and those that the tests on their way read. On BigQuery the
    others' history in the ledger would be billed with each publish."""
    ids = set[str]().union(*(manifest.lineage[mart.id] for mart in marts))
    ids = ids.union(*(manifest.lineage[t.id] for id in ids for t in manifest.tests_on[id]))
    read = {manifest.nodes[id].table for id in ids}
    return [table for table in tables if (table.source, table.name) in read]


def _why_table_blocks(table: Table, record: BuildRecord) -> str | None:
    if (state := record.tables.get(table)) is None:  # something else loads it
        return None
    if state.failed:
        return f"{'.'.join(table)} has a failed load: {next(iter(state.failed))}"
    return None if state.settled else f"{'.'.join(table)} has not been loaded"


def _why_node_blocks(node: Node, manifest: Manifest, record: BuildRecord) -> str | None:
    name = f"{node.kind.replace('_', ' ')} {node.name}"
    if (result := record.results.get(node.id)) is None:
        return f"{name} has no recorded run"
    if result.status not in PASSED:
        return f"{name} {_WORDS.get(result.status, 'failed')}"
    # An empty fingerprint is explained best by the checks below.
    if result.fingerprint not in (node.fingerprint, "") or result.tests != node.tests:
        return f"{name} has not run since the project was edited"
    if node.kind == "unit_test":  # it reads no data
        return None
    for table in sorted(manifest.tables_of(node) & record.tables.keys()):
        if record.versions[result.invocation_id].get(table, 0) != record.tables[table].version:
            return f"{name} has not run since {'.'.join(table)} was last loaded"
    for id in sorted(manifest.lineage[node.id]):
        ancestor, built = manifest.nodes[id], record.results.get(id)
        if built is None or built.invocation_id == result.invocation_id:
            continue
        # Each DAG builds the seeds that it needs, which says nothing against another's models.
        is_its_test = node.is_test and id in node.parents and not manifest.tables_of(node)
        matters = is_its_test or bool(manifest.tables_of(ancestor))
        if matters and built.recorded_at > result.recorded_at:
            return f"{name} has not run since {ancestor.name} was last built"
    return None if result.fingerprint else f"{name} ran on models that were out of date"


def open_questions(mart: Node, manifest: Manifest, record: BuildRecord) -> list[str]:
    """About the incremental models whose logic changed, among the mart and its ancestors."""
    ids = sorted(manifest.lineage[mart.id] & record.questions.keys())
    # dbt never builds an ephemeral model, so nothing would end its question.
    return [record.questions[id] for id in ids if not manifest.nodes[id].is_ephemeral]


def gate(manifest: Manifest, record: BuildRecord) -> Callable[[Node], str | None]:
    """Gives why a mart has to wait, or None if it may go out. Each node is judged only once."""
    why_blocks = cache(lambda id: _why_node_blocks(manifest.nodes[id], manifest, record))

    def why_not(mart: Node) -> str | None:
        for table in sorted(manifest.tables_of(mart)):
            if reason := _why_table_blocks(table, record):
                return reason
        needed = [id for id in sorted(manifest.lineage[mart.id]) if manifest.nodes[id].is_run]
        needed += [test.id for test in manifest.tests_guarding(mart)]
        reasons = list(filter(None, map(why_blocks, needed)))
        # What was skipped is only the effect of what failed, and another run answers no question.
        failures = (reason for reason in reasons if reason.endswith(" failed"))
        return next(chain(failures, open_questions(mart, manifest, record), reasons), None)

    return why_not


def why_not_publishable(mart: Node, manifest: Manifest, record: BuildRecord) -> str | None:
    """For one mart."""
    return gate(manifest, record)(mart)


def is_blocked(mart: Node, manifest: Manifest, record: BuildRecord) -> bool:
    """Whether it waits for something to be mended, and not merely for the next run."""
    tables = [record.tables[table] for table in manifest.tables_of(mart) & record.tables.keys()]
    needed = {*manifest.lineage[mart.id], *(test.id for test in manifest.tests_guarding(mart))}
    return (
        any(table.failed for table in tables)
        or bool(open_questions(mart, manifest, record))
        or (mart.id in record.results and not all(table.settled for table in tables))
        or any(
            record.results[id].status in (*FAILED, "skipped")
            for id in needed & record.results.keys()
        )
    )
