"""What Weir has published, and which of it no model makes any more."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from weir.project.manifest import ANALYTICS, Manifest
from weir.records.builds import Table
from weir.records.inserts import insert_rows
from weir.records.rollbacks import read_rollbacks, record_rollbacks
from weir.records.tables import BUILD_LOADS, PUBLICATIONS
from weir.records.takeovers import release
from weir.records.versions import kept_as, kept_numbers
from weir.sql import Relation, is_among, literal
from weir.warehouse.base import Warehouse


@dataclass(frozen=True)
class Published:
    at: datetime
    # The dbt command that built it.
    invocation_id: str | None
    # Of the published table, as Weir left it.
    stamp: str | None
    # The number of the version that readers have, and the highest so far. None before any is kept.
    version: int | None
    newest: int | None
    # The version of each raw table when it was built.
    loads: dict[Table, int] = field(default_factory=dict)


class Switch(NamedTuple):
    """A row of the log: readers got a table."""

    dataset: str
    model: str
    invocation_id: str | None
    version: int
    row_count: int
    stamp: str | None = None
    # The nodes without parents that the mart descended from, as JSON.
    roots: str | None = None
    # By default, now.
    published_at: datetime | None = None


def _dataset(stored: Collection[str]) -> str:
    """A row that names no dataset is of the default one."""
    return f"coalesce({'dataset, ' if 'dataset' in stored else 'null, '}{literal(ANALYTICS)})"


def read_publications(warehouse: Warehouse) -> dict[Relation, Published]:
    """The latest, by the table's name on prod."""
    found: dict[Relation, Published] = {}
    if (stored := warehouse.columns(log := PUBLICATIONS.of(warehouse))) is None:
        return found
    stamp, version = (name if name in stored else "null" for name in ("stamp", "version"))
    for dataset, name, at, *details, source, table, sequence in warehouse.rows(
        f"""select place, model, published_at, invocation_id, stamp, version, newest,
            source_name, table_name, sequence
        from (
            select *, max(version) over (partition by place, model) as newest
            from (
                select {_dataset(stored)} as place, model, published_at, invocation_id,
                    {stamp} as stamp, {version} as version
                from {log}
            )
            where true
            qualify row_number() over (
                partition by place, model order by published_at desc, version desc nulls last
            ) = 1
        ) as latest
        left join {BUILD_LOADS.of(warehouse)} as loads using (invocation_id)"""
    ):
        published = found.setdefault(
            Relation(dataset, name), Published(at.astimezone(UTC), *details)
        )
        if source:
            published.loads[source, table] = sequence
    return found


def log_switches(warehouse: Warehouse, switches: Sequence[Switch]) -> None:
    def values(switch: Switch) -> str:
        *facts, at = ("null" if value is None else literal(value) for value in switch)
        return ", ".join([*facts, at if switch.published_at else "current_timestamp()"])

    into = f"{PUBLICATIONS.of(warehouse)} ({', '.join(Switch._fields)})"
    insert_rows(warehouse, into, map(values, switches))


def orphans(
    warehouse: Warehouse, manifest: Manifest, published: Iterable[Relation]
) -> list[Relation]:
    """By their names on prod. A table that dbt now builds in that place is no orphan."""
    current = [warehouse.own(*mart.published) for mart in manifest.marts]
    current += [node.relation for node in manifest.nodes.values() if node.can_be_published]
    # Locally, names that differ only in case are one table.
    names = {str(table).lower() for table in current}
    gone = [table for table in published if str(warehouse.own(*table)).lower() not in names]
    kept = kept_numbers(warehouse, gone)
    return sorted(t for t in gone if kept[t] or warehouse.columns(warehouse.own(*t)))


def unpublish(warehouse: Warehouse, tables: Collection[Relation]) -> None:
    if not tables:
        return
    record_rollbacks(warehouse, dict.fromkeys(read_rollbacks(warehouse).keys() & tables))
    kept = kept_numbers(warehouse, tables)
    warehouse.drop([kept_as(warehouse, table, n) for table in tables for n in kept[table]])
    for table in tables:
        warehouse.rows(f"drop table if exists {warehouse.own(*table)}")
    # A table that someone makes under such a name later is not Weir's to drop, or to overwrite.
    release(warehouse, tables)
    dataset = _dataset(warehouse.columns(log := PUBLICATIONS.of(warehouse)) or ())
    warehouse.rows(f"delete from {log} where {is_among(dataset, 'model', tables)}")
