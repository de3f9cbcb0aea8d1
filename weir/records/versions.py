"""The kept versions of published tables: a table each, and their rows in the log of publications.

A published table goes by its name on prod.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from weir.records.tables import PUBLICATIONS
from weir.sql import Relation, literal
from weir.warehouse.base import VERSIONS, Warehouse

_BEFORE_NUMBER = "__v"


class Version(NamedTuple):
    number: int
    published_at: datetime
    # When readers last had it.
    seen_until: datetime
    rows: int
    invocation_id: str | None
    # The one that readers had when it came, or 0.
    replaced: int


def kept_as(warehouse: Warehouse, table: Relation, number: int) -> Relation:
    return warehouse.own(VERSIONS, f"{'__'.join(table)}{_BEFORE_NUMBER}{number}")


def kept_numbers(warehouse: Warehouse, tables: Collection[Relation]) -> dict[Relation, set[int]]:
    """Of the tables that exist, also one that a crash kept out of the log."""
    found = defaultdict(set)
    for name in warehouse.tables(warehouse.own(VERSIONS, "").dataset) if tables else ():
        stem, _, number = name.rpartition(_BEFORE_NUMBER)
        if number.isdecimal():
            found[stem].add(int(number))
    return {table: found["__".join(table)] for table in tables}


def read_versions(
    warehouse: Warehouse, kept: Mapping[Relation, Collection[int]]
) -> dict[Relation, dict[int, Version]]:
    """What the log says of these versions, by number, oldest first."""
    found: dict[Relation, dict[int, Version]] = {table: {} for table in kept}
    oldest = {".".join(table): min(numbers) for table, numbers in kept.items() if numbers}
    if not oldest or "version" not in (warehouse.columns(log := PUBLICATIONS.of(warehouse)) or ()):
        return found
    # The log is never trimmed. One JSON text translates far faster than a term for each table.
    in_order = "over (partition by dataset, model order by published_at, version)"
    for dataset, name, number, first, last, *facts in warehouse.rows(
        f"""select dataset, model, version, min(published_at), max(seen_until), max(row_count),
            max_by(invocation_id, published_at), min_by(replaced, published_at)
        from (
            select *, coalesce(lag(version) {in_order}, 0) as replaced,
                coalesce(lead(published_at) {in_order}, current_timestamp()) as seen_until
            from {log} where version is not null
        )
        join (
            select json_value(item, '$[0]') as name, json_value(item, '$[1]') as oldest
            from unnest(json_query_array({literal(json.dumps(list(oldest.items())))})) as item
        ) as wanted on name = concat(dataset, '.', model)
        where version >= cast(oldest as int64)
        group by dataset, model, version
        order by version"""
    ):
        if number in kept[table := Relation(dataset, name)]:
            times = first.astimezone(UTC), last.astimezone(UTC)
            found[table][number] = Version(number, *times, *facts)
    return found


def read_roots(
    warehouse: Warehouse, kept: Mapping[Relation, Collection[int]]
) -> dict[Relation, dict[int, set[str]]]:
    """What the marts descended from, for those of these versions where the log says so."""
    found: dict[Relation, dict[int, set[str]]] = {table: {} for table in kept}
    if "roots" not in (warehouse.columns(log := PUBLICATIONS.of(warehouse)) or ()):
        return found
    # Roots seldom change, so a range of versions stands for thousands of rows.
    for dataset, name, text, first, last in warehouse.rows(
        f"""select dataset, model, roots, min(version), max(version) from {log}
        where roots is not null group by dataset, model, roots"""
    ):
        table, roots = Relation(dataset, name), json.loads(text)
        for number in (n for n in kept.get(table, ()) if first <= n <= last):
            found[table].setdefault(number, set()).update(roots)
    return found
