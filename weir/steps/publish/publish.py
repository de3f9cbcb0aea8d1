"""The publish step: marts that passed are copied to where readers look, then exported."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date

from beam_ingest.errors import UsageError
from beam_ingest.model.spec import DEFAULT_MAX_SHRINK, TableSpec, check_percentage
from weir.project.manifest import Manifest, Node
from weir.project.settings import Settings
from weir.records.builds import BuildRecord, read_record
from weir.records.publications import read_publications
from weir.records.rollbacks import read_rollbacks
from weir.sql import Relation
from weir.steps.publish.export import export_path
from weir.steps.publish.exposed_versions import drop_exposing_versions
from weir.steps.publish.gate import gate, tables_in_gate
from weir.steps.publish.places import check_places, read_ownership
from weir.steps.publish.restore import Restored, restore
from weir.steps.publish.retest import repeat_tests
from weir.steps.publish.switch import ROLLED_BACK, switch
from weir.steps.publish.unchanged import already_published
from weir.steps.publish.versions import expire_versions
from weir.steps.shrink import shrinks_too_far
from weir.steps.withheld_errors import shown_error
from weir.warehouse.base import MartCopies, Warehouse, WarehouseError


@dataclass
class Publication:
    published: list[Node] = field(default_factory=list)
    # The names of those among them that readers already had, and that were left alone.
    unchanged: set[str] = field(default_factory=set)
    # Why, by mart.
    held: dict[str, str] = field(default_factory=dict)
    # Those of the held that no failed delivery, model or test accounts for.
    unexplained: list[str] = field(default_factory=list)
    # The version that readers have instead, by mart.
    rolled_back: dict[str, int] = field(default_factory=dict)
    # The published and the rolled back: those whose export and Asset are due.
    served: list[Node] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def published_relation(warehouse: Warehouse, mart: Node) -> Relation:
    return warehouse.own(*mart.published)


def _max_shrink(mart: Node) -> str:
    try:
        return check_percentage(
            DEFAULT_MAX_SHRINK if mart.max_shrink is None else str(mart.max_shrink)
        )
    except ValueError as error:
        raise UsageError(f"{mart.name}: `max_shrink`: {error}") from None


def _why_too_small(warehouse: Warehouse, mart: Node, copy: Relation) -> str | None:
    limit, before = _max_shrink(mart), warehouse.count_rows(published_relation(warehouse, mart))
    if limit == "100%" or not before:
        return None
    if (after := warehouse.count_rows(copy)) and not shrinks_too_far(before, after, limit):
        return None
    rule = f", by more than its max_shrink of {limit}" if after else ""
    return (
        f"its rows would go from {before:,} to {after:,}{rule} "
        f"(if that is right, run `weir run --no-ingest --allow-shrink {mart.name}`)"
    )


def _why_not_as_tested(
    mart: Node, manifest: Manifest, copies: MartCopies, before: BuildRecord, now: BuildRecord
) -> str | None:
    """dbt records a start before it touches a table, and a stamp before it tests one. So if both
    still stand, what was copied is what was tested."""
    if why := copies.refused.get(mart.relation):  # to copy a view is to run its query
        return shown_error(why, mart.is_view and mart.id in manifest.protected)
    if (result := now.results[mart.id]) != before.results[mart.id]:
        return "it was built again while it was being published"
    if not mart.is_view and result.stamp != copies.stamps.get(mart.relation):
        return f"{'.'.join(mart.relation)} was changed after dbt built it"
    return None


def _why_not_a_table(node: Node, manifest: Manifest) -> str | None:
    """A published view is a table of the rows that Weir's own account sees."""
    for each in manifest.shown_by(node):
        if each.reads_user and (each.is_view or each.is_ephemeral):
            return (
                f"the view {each.name} calls session_user(), and a copy would give each reader "
                "the same rows (set `publish: false`)"
            )
    return None


def check_marts(manifest: Manifest, prefix: str = "") -> None:
    check_places(manifest, prefix)
    for mart in manifest.marts:
        _max_shrink(mart)
    paths = Counter(export_path(mart, date(2000, 1, 2)) for mart in manifest.marts if mart.export)
    for path, count in paths.items():
        if count > 1:
            raise UsageError(f"{count} marts are exported to the same file, such as {path}.")


def _outcome(
    marts: Sequence[Node], unchanged: set[str], held: dict[str, str], restored: Restored
) -> Publication:
    outcome = Publication()
    for mart in marts:
        if version := restored.versions.get(mart.published):
            outcome.rolled_back[mart.name] = version
            outcome.served.append(mart)
            outcome.notes.append(
                f"{mart.name} is rolled back, so readers keep version {version} "
                f"until `weir rollback {mart.name} --release`."
            )
        elif why := restored.refused.get(mart.published) or held.get(mart.name):
            outcome.held[mart.name] = why
        else:
            outcome.published.append(mart)
            outcome.served.append(mart)
            outcome.unchanged |= unchanged & {mart.name}
    return outcome


def publish(
    settings: Settings,
    warehouse: Warehouse,
    manifest: Manifest,
    marts: Sequence[Node],
    tables: Collection[TableSpec],
    allow_shrink: Collection[str] = (),
) -> Publication:
    check_marts(manifest, settings.prefix)
    gated = tables_in_gate(marts, manifest, tables)
    record = read_record(warehouse, gated)
    publications, rollbacks = read_publications(warehouse), read_rollbacks(warehouse)
    ownership = read_ownership(warehouse, marts, settings, publications)
    why_not = gate(manifest, record)
    held = {
        mart.name: why
        for mart in marts
        if (
            why := (ROLLED_BACK if mart.published in rollbacks else None)
            or why_not(mart)
            or ownership.refused.get(mart.name)
            or _why_not_a_table(mart, manifest)
        )
    }
    passed = [mart for mart in marts if mart.name not in held]
    unchanged = already_published(warehouse, manifest, passed, record, publications)
    passed = [mart for mart in passed if mart.name not in unchanged]
    with warehouse.copy_marts([mart.relation for mart in passed]) as copies:
        now = read_record(warehouse, gated) if passed else record
        why_not = gate(manifest, now)
        for mart in passed:
            why = why_not(mart) or _why_not_as_tested(mart, manifest, copies, record, now)
            why = why or repeat_tests(warehouse, mart, copies.tables[mart.relation], manifest, now)
            if not why and mart.name not in allow_shrink:
                why = _why_too_small(warehouse, mart, copies.tables[mart.relation])
            if why:
                held[mart.name] = why
        ready = [mart for mart in passed if mart.name not in held]
        switched = switch(warehouse, manifest, ready, copies, record, ownership)
    restored = restore(warehouse, [m.published for m in marts], {m.published for m in ready})
    held |= switched.held
    exposed = drop_exposing_versions(warehouse, manifest, marts, tables, record, held)
    outcome = _outcome(marts, unchanged, held, restored.refusing(exposed.refused))
    outcome.notes += [*switched.notes, *exposed.notes]
    try:
        expire_versions(warehouse, publications, settings.keep_versions_days)
    except WarehouseError as error:
        outcome.notes.append(f"Old versions stay until the next run: {error}")
    return outcome
