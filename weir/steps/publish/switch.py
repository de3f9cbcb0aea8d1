"""Puts checked copies before readers: each is kept as a version, switched in, and logged."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from weir.project.manifest import Manifest, Node
from weir.records.builds import BuildRecord
from weir.records.publications import Switch, log_switches
from weir.records.rollbacks import read_rollbacks
from weir.records.tables import PUBLICATIONS
from weir.records.takeovers import record_takeovers
from weir.sql import Relation
from weir.steps.publish.places import Ownership
from weir.steps.publish.version_limits import roots_of
from weir.steps.publish.versions import keep_versions, limit_versions
from weir.warehouse.base import MartCopies, Origin, Warehouse, WarehouseError

ROLLED_BACK = "it was rolled back when this run came to it"


class Switched(NamedTuple):
    # Why, by mart.
    held: dict[str, str]
    notes: list[str]


def switch(
    warehouse: Warehouse,
    manifest: Manifest,
    ready: Sequence[Node],
    copies: MartCopies,
    record: BuildRecord,
    ownership: Ownership,
) -> Switched:
    if not ready:
        return Switched({}, [])
    PUBLICATIONS.prepare(warehouse)
    # First, so that a crash between a copy and its entry leaves no table that seems another's.
    record_takeovers(warehouse, "publish", ownership.free & {mart.published for mart in ready})
    tables = {mart.published: copies.tables[mart.relation] for mart in ready}
    kept = keep_versions(warehouse, tables, [mart.published for mart in ready if mart.keeps_rows])
    # A rollback may have come while the copies were being checked.
    stops = kept.refused | dict.fromkeys(read_rollbacks(warehouse), ROLLED_BACK)
    held = {mart.name: stops[mart.published] for mart in ready if mart.published in stops}
    marts = {warehouse.own(*mart.published): mart for mart in ready if mart.name not in held}
    sources = {target: copies.tables[mart.relation] for target, mart in marts.items()}
    # Within the switch's transaction, each count would search the whole catalog.
    rows = {target: warehouse.count_rows(copy) for target, copy in sources.items()}
    notes: list[str] = []

    def finish(switched: Collection[Relation]) -> None:
        # Before the log, so that after a crash the next run comes here again.
        notes.extend(limit_versions(warehouse, [marts[target].published for target in switched]))
        stamps, switches = warehouse.stamps(switched), []
        for target in switched:
            table, built = marts[target].published, record.results[marts[target].id].invocation_id
            number, stamp = kept.numbers[table], stamps.get(target)
            roots = json.dumps(sorted(roots_of(marts[target], manifest)))
            switches += [kept.found[table]] if table in kept.found else []
            switches.append(Switch(*table, built, number, rows[target], stamp, roots))
        log_switches(warehouse, switches)

    origins = {
        target: Origin(mart.relation, mart.sets_grants, mart.published in ownership.taken_over)
        for target, mart in marts.items()
    }
    refused = warehouse.publish(sources, finish, origins) if marts else {}
    # One reason for a refusal is a limit that was set by hand. Any other is told by the refusal.
    with suppress(WarehouseError):
        notes += limit_versions(warehouse, [marts[target].published for target in refused])
    return Switched(held | {marts[target].name: why for target, why in refused.items()}, notes)
