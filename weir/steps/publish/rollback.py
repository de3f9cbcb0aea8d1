"""Rolls marts back and releases them, for the command and the DAGs alike."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from beam_ingest.errors import UsageError, suggest
from weir.project.manifest import Manifest, Node
from weir.records.publications import Published, read_publications
from weir.records.rollbacks import read_rollbacks, record_rollbacks
from weir.records.step_failures import Step, record_steps
from weir.records.version_checks import read_checks, write_checks
from weir.records.versions import Version, kept_as, kept_numbers, read_versions
from weir.sql import Relation
from weir.steps.publish.restore import restore, take_limits
from weir.steps.publish.versions import limit_versions
from weir.warehouse.base import Warehouse


@dataclass(frozen=True)
class RolledBack:
    # The marts whose readers have the version, and a sentence on each.
    done: list[Node]
    lines: list[str]
    failures: list[str]
    notes: list[str]


def named_marts(names: Sequence[str], marts: Collection[Node], where: str = "") -> list[Node]:
    known = {mart.name: mart for mart in marts}
    for name in names:
        if name not in known:
            raise UsageError(f"No mart{where} is named '{name}'. {suggest(name, known)}")
    return [known[name] for name in dict.fromkeys(names)]


def _is_as_published(warehouse: Warehouse, mart: Node, last: Published) -> bool:
    """On BigQuery a grant changes the stamp too, so the rows have the last word."""
    table = warehouse.own(*mart.published)
    return warehouse.stamp(table) == last.stamp or bool(
        warehouse.equal_tables({table: kept_as(warehouse, mart.published, last.version or 0)})
    )


def _previous(
    warehouse: Warehouse, mart: Node, last: Published, versions: dict[int, Version]
) -> int:
    """The version that readers had before their table."""
    if current := versions.get(last.version or 0):
        if not _is_as_published(warehouse, mart, last):  # a person wrote it, or a publish crashed
            return current.number
        if current.replaced in versions:
            return current.replaced
    if earlier := [number for number in versions if number < (last.version or 0)]:
        return earlier[-1]
    raise UsageError(
        f"{mart.name} has no version before the one that readers have. "
        f"`weir rollback {mart.name} --list` shows those that are kept."
    )


def _choose(warehouse: Warehouse, marts: Sequence[Node], to: int | None) -> dict[Relation, Version]:
    if to is not None and len(marts) > 1:
        raise UsageError("Each mart numbers its own versions, so give a number for one at a time.")
    publications, rollbacks = read_publications(warehouse), read_rollbacks(warehouse)
    kept = read_versions(warehouse, kept_numbers(warehouse, [mart.published for mart in marts]))
    chosen = {}
    for mart in marts:
        if not (versions := kept[mart.published]):
            raise UsageError(f"No version of {mart.name} is kept yet, so there is none to go to.")
        if to is not None:
            number = to
        elif mart.published in rollbacks:  # a retry must not go back twice
            number = rollbacks[mart.published].version
        else:
            number = _previous(warehouse, mart, publications[mart.published], versions)
        if number not in versions:
            latest = ", ".join(map(str, list(versions)[-10:]))
            raise UsageError(f"{mart.name} has no version {number}. Its latest are {latest}.")
        chosen[mart.published] = versions[number]
    return chosen


def _column_notes(warehouse: Warehouse, mart: Node, version: Version) -> list[str]:
    today = warehouse.columns(warehouse.own(*mart.published)) or {}
    then = warehouse.columns(kept_as(warehouse, mart.published, version.number)) or {}
    changes = {
        "lacks": [name for name in today if name not in then],
        "brings back": [name for name in then if today and name not in today],
        "has another type for": [
            name for name in then if today.get(name, then[name]) != then[name]
        ],
    }
    return [
        f"Version {version.number} of {mart.name} {change} {', '.join(columns)}."
        for change, columns in changes.items()
        if columns
    ]


def roll_back(
    warehouse: Warehouse,
    manifest: Manifest,
    marts: Sequence[Node],
    to: int | None,
    allows_unmasked: bool = False,
) -> RolledBack:
    """If one of the marts has no such version, none is touched."""
    chosen = _choose(warehouse, marts, to)
    numbers = {table: version.number for table, version in chosen.items()}
    checks = read_checks(warehouse)
    allowed = {
        table: checks[table].allowing(number)
        for table, number in numbers.items()
        if allows_unmasked and table in checks
    }
    checks |= allowed
    withheld = {
        table: why
        for table, number in numbers.items()
        if table in checks and (why := checks[table].why_withheld(number))
    }
    for table, why in (withheld or take_limits(warehouse, numbers)).items():
        raise UsageError(f"Version {numbers[table]} of {'.'.join(table)} cannot go out: {why}.")
    write_checks(warehouse, allowed)
    notes = [note for m in marts for note in _column_notes(warehouse, m, chosen[m.published])]
    # The version that goes out may lack a column, and with it the only trace of a tag set by hand.
    notes += limit_versions(warehouse, numbers)
    standing = {table: each.version for table, each in read_rollbacks(warehouse).items()}
    record_rollbacks(warehouse, {t: n for t, n in numbers.items() if standing.get(t) != n})
    refused = restore(warehouse, numbers).refused
    if to is None and (again := [mart.name for mart in marts if mart.published in standing]):
        notes.append(f"Already rolled back: {', '.join(again)}. To go further, name the version.")
    ids, covered = {mart.id for mart in marts}, {*numbers, *standing}
    if built_on := [
        mart.name
        for mart in manifest.marts
        if mart.published not in covered and manifest.lineage[mart.id] & ids
    ]:
        notes.append(f"Built from the same rows, and not rolled back: {', '.join(built_on)}.")
    done = [mart for mart in marts if mart.published not in refused]
    record_steps(warehouse, {Step("publish", mart.name): None for mart in done})
    lines = [
        f"Readers of {'.'.join(warehouse.own(*table))} have version {v.number}: "
        f"{v.rows:,} row{'' if v.rows == 1 else 's'}, published {v.published_at:%F %H:%M} UTC."
        for table, v in chosen.items()
        if table not in refused
    ]
    failures = [f"{m.name}: {refused[m.published]}" for m in marts if m.published in refused]
    return RolledBack(done, lines, failures, notes)


def release(warehouse: Warehouse, marts: Sequence[Node]) -> list[Node]:
    """Lets the marts be published again. Returns those that were rolled back."""
    rollbacks = read_rollbacks(warehouse)
    released = [mart for mart in marts if mart.published in rollbacks]
    record_rollbacks(warehouse, {mart.published: None for mart in released})
    return released
