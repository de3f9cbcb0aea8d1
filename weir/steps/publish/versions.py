"""Keeps each distinct version of a published table, and lets the old ones go.

A published table goes by its name on prod.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from weir.records.publications import Published, Switch, read_publications
from weir.records.rollbacks import read_rollbacks
from weir.records.versions import kept_as, kept_numbers, read_versions
from weir.sql import Relation
from weir.warehouse.base import Warehouse

_ALWAYS_KEPT = 3
# BigQuery allows 1,000 clones of one table, and an incremental mart is always the same table.
_MOST_KEPT = 900


@dataclass(frozen=True)
class Kept:
    # The version that each copy is.
    numbers: dict[Relation, int]
    # For the log: the tables that readers had before any version was kept.
    found: dict[Relation, Switch]
    refused: dict[Relation, str]


def _clone(
    warehouse: Warehouse, sources: Mapping[Relation, Relation], numbers: Mapping[Relation, int]
) -> dict[Relation, str]:
    tables = {kept_as(warehouse, table, numbers[table]): table for table in sources}
    refused = warehouse.clone({version: sources[table] for version, table in tables.items()})
    return {tables[v]: f"its version could not be kept: {why}" for v, why in refused.items()}


def _keep_found(
    warehouse: Warehouse, tables: Collection[Relation], publications: Mapping[Relation, Published]
) -> Kept:
    """A table from an earlier release, or from the job before a cut-over, is version 1."""
    places = {table: warehouse.own(*table) for table in tables}
    names = {dataset: warehouse.tables(dataset) for dataset in {p.dataset for p in places.values()}}
    places = {table: p for table, p in places.items() if p.name in names[p.dataset]}
    # After a crash, the kept table is the old one, and the published one may not be.
    kept, numbers = kept_numbers(warehouse, places), dict.fromkeys(places, 1)
    refused = _clone(warehouse, {t: p for t, p in places.items() if 1 not in kept[t]}, numbers)
    found = {}
    for table in places:
        last, rows = publications.get(table), warehouse.count_rows(kept_as(warehouse, table, 1))
        # With no row in the log it has no time, but must come before the one that replaces it.
        at = last.at if last else datetime.now(UTC) - timedelta(minutes=1)
        built = last.invocation_id if last else None
        found[table] = Switch(*table, built, 1, rows, published_at=at)
    return Kept(numbers, found, refused)


def keep_versions(
    warehouse: Warehouse, copies: Mapping[Relation, Relation], incremental: Collection[Relation]
) -> Kept:
    """Called before the switch, so that readers never have a table that is not kept."""
    publications = read_publications(warehouse)
    current = {t: p.version for t in copies if (p := publications.get(t)) and p.version}
    newest = {table: publications[table].newest or 0 for table in current}
    first = _keep_found(warehouse, copies.keys() - current.keys(), publications)
    current, newest = current | first.numbers, newest | first.numbers
    numbers: dict[Relation, int] = {}
    # After a rollback these differ, and the build may equal either.
    for known in (current, {t: number for t, number in newest.items() if number != current[t]}):
        pairs = {copies[t]: kept_as(warehouse, t, n) for t, n in known.items() if t not in numbers}
        equal = warehouse.equal_tables(pairs, {copies[table] for table in incremental})
        numbers |= {table: number for table, number in known.items() if copies[table] in equal}
    new = {t: copy for t, copy in copies.items() if t not in numbers and t not in first.refused}
    numbers |= {table: newest.get(table, 0) + 1 for table in new}
    return Kept(numbers, first.found, first.refused | _clone(warehouse, new, numbers))


def limit_versions(warehouse: Warehouse, tables: Collection[Relation]) -> list[str]:
    """No version may show more than its published table does. Returns a note on each that had
    to be dropped for that."""
    versions = {
        kept_as(warehouse, table, number): (table, number)
        for table, numbers in kept_numbers(warehouse, tables).items()
        for number in sorted(numbers)
    }
    refused = warehouse.pass_on_limits({v: warehouse.own(*t) for v, (t, _) in versions.items()})
    warehouse.drop(refused)
    return [
        f"Version {number} of {'.'.join(warehouse.own(*table))} was dropped, as {refused[version]}."
        for version, (table, number) in versions.items()
        if version in refused
    ]


def expire_versions(warehouse: Warehouse, tables: Collection[Relation], days: int) -> None:
    """The days count from when readers last had a version."""
    kept = {
        t: found
        for t, found in kept_numbers(warehouse, tables).items()
        if len(found) > _ALWAYS_KEPT
    }
    now, old = datetime.now(UTC), []
    for table, by_number in read_versions(warehouse, kept).items():
        versions = list(by_number.values())
        seen_last = max((version.seen_until for version in versions), default=None)
        old += [
            (table, version.number)
            for later, version in enumerate(reversed(versions))
            if later >= _ALWAYS_KEPT
            and version.seen_until != seen_last
            and (later >= _MOST_KEPT or (now - version.seen_until).days >= days)
        ]
    if old:
        wanted = {(table, each.version) for table, each in read_rollbacks(warehouse).items()}
        warehouse.drop([kept_as(warehouse, *version) for version in old if version not in wanted])
