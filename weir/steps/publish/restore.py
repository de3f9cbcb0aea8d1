"""Gives readers the versions that their marts are rolled back to.

A rollback is recorded before any table changes, and every publish step ends here. So one that
crashed is finished, and one that a publish overtook is put back.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from weir.records.publications import Switch, log_switches, read_publications
from weir.records.rollbacks import read_rollbacks
from weir.records.tables import PUBLICATIONS
from weir.records.versions import kept_as, kept_numbers, read_versions
from weir.sql import Relation
from weir.warehouse.base import Origin, Warehouse


class Restored(NamedTuple):
    """By the table's name on prod."""

    versions: dict[Relation, int]
    refused: dict[Relation, str]

    def refusing(self, reasons: Mapping[Relation, str]) -> "Restored":
        versions = {table: n for table, n in self.versions.items() if table not in reasons}
        return Restored(versions, {**self.refused, **reasons})


def take_limits(warehouse: Warehouse, numbers: Mapping[Relation, int]) -> dict[Relation, str]:
    """Gives these versions the limits that their published tables have today, or says why not."""
    tables = {kept_as(warehouse, table, number): table for table, number in numbers.items()}
    refused = warehouse.pass_on_limits({v: warehouse.own(*table) for v, table in tables.items()})
    return {tables[version]: why for version, why in refused.items()}


def _copy_back(warehouse: Warehouse, numbers: Mapping[Relation, int]) -> dict[Relation, str]:
    versions = read_versions(warehouse, kept_numbers(warehouse, numbers))
    refused = take_limits(warehouse, numbers)
    refused |= {table: "it is gone" for table in numbers if numbers[table] not in versions[table]}
    tables = {warehouse.own(*table): table for table in numbers if table not in refused}

    def record(switched: Collection[Relation]) -> None:
        stamps, switches = warehouse.stamps(switched), []
        for target in switched:
            version = versions[table := tables[target]][numbers[table]]
            switch = Switch(*table, version.invocation_id, version.number, version.rows)
            switches.append(switch._replace(stamp=stamps.get(target)))
        log_switches(warehouse, switches)

    if sources := {target: kept_as(warehouse, t, numbers[t]) for target, t in tables.items()}:
        PUBLICATIONS.prepare(warehouse)
        origins = {target: Origin(source, is_version=True) for target, source in sources.items()}
        failed = warehouse.publish(sources, record, origins)
        refused |= {tables[target]: why for target, why in failed.items()}
    return refused


def _wanted(warehouse: Warehouse, tables: Collection[Relation]) -> dict[Relation, int]:
    rollbacks = read_rollbacks(warehouse)
    return {table: rollbacks[table].version for table in tables if table in rollbacks}


def _in_place(warehouse: Warehouse, numbers: Mapping[Relation, int]) -> dict[Relation, int]:
    publications = read_publications(warehouse) if numbers else {}
    stamps = warehouse.stamps([warehouse.own(*table) for table in numbers])
    return {
        table: number
        for table, number in numbers.items()
        if (last := publications.get(table))
        and (last.version, last.stamp) == (number, stamps.get(warehouse.own(*table), ""))
    }


def restore(
    warehouse: Warehouse, tables: Collection[Relation], just_written: Collection[Relation] = ()
) -> Restored:
    """Of `tables`, only those that are rolled back are touched."""
    wanted, refused = _wanted(warehouse, tables), dict[Relation, str]()
    done = _in_place(warehouse, {t: n for t, n in wanted.items() if t not in just_written})
    while due := {table: number for table, number in wanted.items() if done.get(table) != number}:
        refused = {t: why for t, why in refused.items() if t not in due}
        refused |= _copy_back(warehouse, due)
        done, wanted = done | due, _wanted(warehouse, tables)  # another may have come meanwhile
    return Restored(
        {table: number for table, number in wanted.items() if table not in refused},
        {
            table: f"its rollback to version {number} did not finish: {refused[table]}"
            for table, number in wanted.items()
            if table in refused
        },
    )
