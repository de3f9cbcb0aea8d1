"""Tells whether rows were written to a table since a stamp, even if its partitions expire."""

from weir.sql import Relation
from weir.warehouse.base import Warehouse

_WRITTEN = "written "


def stamp_of(warehouse: Warehouse, table: Relation) -> str | None:
    times = warehouse.write_times(table)
    return f"{_WRITTEN}{times[0]} {times[1]}" if times else warehouse.stamp(table)


def is_as_stamped(warehouse: Warehouse, table: Relation, stamp: str | None) -> bool:
    """An old copy's partitions have the time of the copying, or their own from before the stamp."""
    if stamp and stamp.startswith(_WRITTEN) and (now := warehouse.write_times(table)):
        first, last = map(int, stamp.split()[1:])
        return first <= now[0] and now[1] <= last
    return warehouse.stamp(table) == stamp
