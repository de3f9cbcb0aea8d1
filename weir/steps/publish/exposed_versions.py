"""Drops the kept versions that would undo a mask or a policy tag which was added after them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from beam_ingest.model.spec import TableSpec
from weir.project.manifest import Manifest, Node
from weir.records.builds import BuildRecord
from weir.records.logic import read_makers
from weir.records.publications import Published, read_publications
from weir.records.rollbacks import read_rollbacks
from weir.records.version_checks import VersionCheck, read_checks, write_checks
from weir.records.versions import kept_as, read_versions
from weir.sql import Relation
from weir.steps.publish.clear_values import unmasked_columns, was_clear, why_untagged
from weir.steps.publish.gate import gate
from weir.steps.publish.version_limits import Limits, column_of, read_limits, root_of
from weir.steps.publish.versions import limit_versions
from weir.warehouse.base import Warehouse, WarehouseError

_UNCHECKED = VersionCheck([], [], {})
_NO_LIMITS = Limits(set(), set(), {}, set())


@dataclass
class Exposed:
    notes: list[str] = field(default_factory=list)
    # Why, for each table that is rolled back to such a version. It goes by its name on prod.
    refused: dict[Relation, str] = field(default_factory=dict)


class _Finding(NamedTuple):
    why: str
    # Nothing shows that the version ever read the masked table, so a person has to judge.
    is_doubt: bool = False


@dataclass
class _Search:
    warehouse: Warehouse
    manifest: Manifest
    tables: Collection[TableSpec]
    record: BuildRecord
    notes: list[str]
    # Many marts ask about the same masks.
    _were_clear: dict[frozenset[str], bool] = field(default_factory=dict)

    @cached_property
    def _makers(self) -> dict[str, str | None]:
        return read_makers(self.warehouse)

    @cached_property
    def _publications(self) -> dict[Relation, Published]:
        return read_publications(self.warehouse)

    def _once_clear(self, masks: Collection[str]) -> set[str]:
        """The masks of the tables that have held one of these columns in the clear."""
        found = set[str]()
        for table in self.tables if masks else ():
            own = frozenset(m for m in masks if root_of(m) == f"{table.source}.{table.name}")
            if own and own not in self._were_clear:
                self._were_clear[own] = was_clear(self.warehouse, table, set(map(column_of, own)))
            found |= own if self._were_clear.get(own) else set()
        return found

    def _remaking(self, id: str) -> list[str | None]:
        result = self.record.results.get(id)
        return [self._makers.get(id), result.refreshed_by if result else None]

    def _keeping(self, mart: Node, masks: set[str]) -> list[Node]:
        """Its ancestors whose last build may have left rows from before the mask."""
        nodes = (self.manifest.nodes[id] for id in sorted(self.manifest.lineage[mart.id]))
        masked = set(map(root_of, masks))
        return [
            node
            for node in nodes
            if node.keeps_rows
            and node.followed is None  # weir_changed rebuilds all after a raw table is made anew
            and not masked.isdisjoint(map(".".join, self.manifest.tables_of(node)))
            and self._makers.get(node.id) != self.record.results[node.id].invocation_id
        ]

    def check(
        self, mart: Node, limits: Limits, last: VersionCheck, today: Relation
    ) -> VersionCheck:
        """`today` holds the mart as it is built from the present loads."""
        new_masks, new_tags = limits.masked - {*last.masked}, limits.tagged - {*last.tagged}
        due = self._once_clear(new_masks)
        lineage = self.manifest.lineage[mart.id]
        now = {id: self._remaking(id) for id in last.keeping if id in lineage}
        keeping = {id: each for id, each in now.items() if each[0] == last.keeping[id][0]}
        if unrefreshed := self._keeping(mart, due):
            keeping |= {node.id: self._remaking(node.id) for node in unrefreshed}
            self.notes.append(
                f"{mart.name} may still hold values from before a mask, as rows stay in "
                f"{', '.join(node.name for node in unrefreshed)}. Drop or clean a snapshot, and "
                "run `weir run --no-ingest --full-refresh`."
            )
        doubted = {n: why for n, why in last.doubted.items() if int(n) in limits.roots}
        check = last._replace(
            masked=sorted(limits.masked),
            tagged=sorted(limits.tagged),
            keeping=keeping,
            doubted=doubted,
        )
        due = limits.masked if now != last.keeping else due
        if not (due or new_masks or new_tags or last.unsearched):
            return check
        table, exposing, unsearched = mart.published, {}, {}
        logged = read_versions(self.warehouse, {table: limits.found})[table]
        is_published = today == self.warehouse.own(*table)
        for number in sorted(limits.roots):
            if is_published and number == self._publications[table].version:
                continue
            # A table that Weir found in the mart's place never came through its masks.
            is_taken_over = number in logged and logged[number].invocation_id is None
            masks, tags = due | new_masks if is_taken_over else due, new_tags
            if str(number) in last.unsearched:
                masks, tags = limits.masked, limits.tagged
            try:
                finding = self._find(mart, number, limits, today, masks, tags)
            except WarehouseError as error:
                unsearched[str(number)] = str(error)
                self.notes.append(
                    f"Version {number} of {mart.name} is from before a mask, and could not be "
                    f"searched ({error}). It stays, but no rollback goes to it until a publish "
                    f"has searched it. Its table is {kept_as(self.warehouse, table, number)}."
                )
                continue
            if finding and not finding.is_doubt:
                exposing[number] = finding.why
            elif finding:
                doubted[str(number)] = why = (
                    f"{finding.why}. Look at {kept_as(self.warehouse, table, number)}, and either "
                    f"drop it or add --allow-unmasked to `weir rollback {mart.name} --to {number}`"
                )
                self.notes.append(f"No rollback goes to version {number} of {mart.name}, as {why}.")
        return self._drop(mart, check._replace(unsearched=unsearched, doubted=doubted), exposing)

    def _find(
        self,
        mart: Node,
        number: int,
        limits: Limits,
        today: Relation,
        masks: set[str],
        tags: set[str],
    ) -> _Finding | None:
        version, roots = kept_as(self.warehouse, mart.published, number), limits.roots[number]
        is_found = number in limits.found
        tagged = {column_of(tag) for tag in tags if is_found or root_of(tag) in roots}
        if tagged and (why := why_untagged(self.warehouse, version, today, tagged)):
            return _Finding(why)
        descends = not roots.isdisjoint(map(root_of, masks))
        if not (descends or (masks and is_found)):
            return None
        sure = names = unmasked_columns(self.warehouse, version, today)
        if names and not descends:
            now, masked = self.warehouse.columns(today) or {}, set(map(column_of, masks))
            sure = [name for name in names if name in masked or name not in now]
        why = f"{', '.join(sure or names)} may hold values that are now masked"
        return _Finding(why, is_doubt=not sure) if names else None

    def _drop(self, mart: Node, check: VersionCheck, found: dict[int, str]) -> VersionCheck:
        rollback = read_rollbacks(self.warehouse).get(mart.published) if found else None
        if rollback and rollback.version in found:
            spared = {check.spared: check.why} if check.spared else {}
            check = check._replace(spared=rollback.version, why=found[rollback.version])
            found = {n: why for n, why in (spared | found).items() if n != rollback.version}
        self.drop(mart, found)
        return check

    def drop(self, mart: Node, found: dict[int, str]) -> None:
        self.warehouse.drop([kept_as(self.warehouse, mart.published, n) for n in found])
        numbers = defaultdict(list)
        for number, why in sorted(found.items()):
            numbers[why].append(str(number))
        name = ".".join(self.warehouse.own(*mart.published))
        self.notes += (
            f"Dropped version{'s' * (len(each) > 1)} {', '.join(each)} of {name}, as {why}."
            for why, each in numbers.items()
        )


def _limit_rolled_back(warehouse: Warehouse, mart: Node, exposed: Exposed) -> None:
    """A model's first tags and policies do not wait for the release. Later ones do, as they may
    also let more readers in."""
    published = warehouse.own(*mart.published)
    with suppress(WarehouseError):
        if warehouse.is_restricted(f"select 1 from {published}"):
            return
    if why := warehouse.pass_on_limits({published: mart.relation}).get(published):
        exposed.refused[mart.published] = (
            f"it is rolled back to a version that lacks the model's limits, as {why} "
            f"(run `weir rollback {mart.name} --release`)"
        )
    exposed.notes += limit_versions(warehouse, [mart.published])


def drop_exposing_versions(
    warehouse: Warehouse,
    manifest: Manifest,
    marts: Sequence[Node],
    tables: Collection[TableSpec],
    record: BuildRecord,
    held: Collection[str],
) -> Exposed:
    """Called once the marts that are not `held` are published. A project with no limits
    pays nothing, and one whose limits have not changed reads no version."""
    exposed = Exposed()
    search = _Search(warehouse, manifest, tables, record, exposed.notes)
    limits, checks = read_limits(warehouse, manifest, marts, tables, record), read_checks(warehouse)
    if not (limits or checks or any(mart.has_limits for mart in marts)):
        return exposed
    why_not, rollbacks, changed = gate(manifest, record), read_rollbacks(warehouse), {}
    for mart in marts:
        table = mart.published
        check = last = checks.get(table, _UNCHECKED)
        bearing, wanted = limits.get(table, _NO_LIMITS), rollbacks.get(table)
        if wanted and not why_not(mart):
            check = search.check(mart, bearing, last, mart.relation)
            if mart.has_limits:
                _limit_rolled_back(warehouse, mart, exposed)
        elif not wanted and mart.name not in held:
            check = search.check(mart, bearing, last, warehouse.own(*table))
        if wanted and (why := check.why_withheld(wanted.version)):
            exposed.refused[table] = (
                f"it is rolled back to version {wanted.version}, and {why} "
                f"(run `weir rollback {mart.name} --release`)"
            )
        if check.spared and not (wanted and wanted.version == check.spared):
            search.drop(mart, {check.spared: check.why})
            check = check._replace(spared=None, why="")
        if check != last:
            changed[table] = check
    write_checks(warehouse, changed)
    return exposed
