"""Finds the masks and policy tags that bear on a mart's kept versions.

A version may be of code that read other tables than the mart does today. So each publication
records its roots: the sources, seeds and models without parents that the mart descended from.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from beam_ingest.model.spec import TableSpec
from weir.project.manifest import Manifest, Node
from weir.records.builds import BuildRecord
from weir.records.ledger import read_states
from weir.records.tables import LOADS
from weir.records.versions import kept_numbers, read_roots
from weir.sql import Relation
from weir.warehouse.base import Warehouse


class Limits(NamedTuple):
    # As ROOT.COLUMN. A tag counts for each root of the model that has it.
    masked: set[str]
    tagged: set[str]
    # By version. Today's stand in for those that are unknown, or have perhaps been renamed.
    roots: dict[int, set[str]]
    # The versions that Weir found, and did not make. They may have had any other root too.
    found: set[int]


def root_of(limit: str) -> str:
    return limit.rpartition(".")[0]


def column_of(limit: str) -> str:
    return limit.rpartition(".")[2]


def _name(node: Node) -> str:
    return ".".join(node.table or [node.name])


def roots_of(node: Node, manifest: Manifest) -> set[str]:
    ancestors = (manifest.nodes[id] for id in manifest.lineage[node.id])
    return {_name(each) for each in ancestors if not each.parents}


def read_limits(
    warehouse: Warehouse,
    manifest: Manifest,
    marts: Sequence[Node],
    tables: Collection[TableSpec],
    record: BuildRecord,
) -> dict[Relation, Limits]:
    """By the mart's name on prod. It reads nothing for a project that has no limits."""
    masking = {f"{t.source}.{t.name}": t for t in tables if any(c.mask for c in t.columns)}
    tags = defaultdict[str, set[str]](set)
    for node in (node for node in manifest.nodes.values() if node.tagged_columns):
        for root in roots_of(node, manifest):
            tags[root].update(node.tagged_columns)
    if not (masking or tags):
        return {}

    @cache
    def hashed(root: str) -> set[str]:
        """A mask counts once a load has applied it."""
        key = (table := masking[root]).source, table.name
        states = record.tables
        if key not in states:
            states = read_states(warehouse, LOADS.of_raw_tables, [table])
        return states[key].hashed_columns

    kept = kept_numbers(warehouse, [mart.published for mart in marts])
    existing = set(map(_name, manifest.nodes.values()))
    recorded, limits = read_roots(warehouse, kept), {}
    for mart in marts:
        today, known = roots_of(mart, manifest), recorded[table := mart.published]
        found = kept[table] - known.keys()
        roots = {n: then if then <= existing else then | today for n, then in known.items()}
        roots |= dict.fromkeys(found, today)
        bearing = {*masking, *tags} if found else today.union(*roots.values())
        limits[table] = Limits(
            {f"{root}.{name}" for root in bearing & masking.keys() for name in hashed(root)},
            {f"{root}.{name}" for root in bearing & tags.keys() for name in tags[root]},
            roots,
            found,
        )
    return limits
