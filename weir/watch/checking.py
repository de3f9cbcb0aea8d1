"""Checks what a save touches. The columns of the other models are kept from earlier saves."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from weir.check.catalog import Table
from weir.check.findings import Report
from weir.check.nodes import Checker, NodeCheck, report_of, table_name
from weir.check.process import offline_variables
from weir.check.project import DbtProject
from weir.check.start import start_analyzer
from weir.dbt_plugin.dbt_internals import rehearse_saved_parse
from weir.dbt_plugin.recording import manifest_of
from weir.project.settings import Settings
from weir.watch.edits import Progress, digests, touched, with_ancestors, with_seeds_linked

# These may define a table or a function that any model uses.
_ALWAYS_NEEDED = ("operation", "function")
# So many nodes are checked at the start, which makes the first saves as quick as later ones.
_CHECKED_AHEAD = 100
_DEFINITION = re.compile(r"\b(create|alter)\b", re.I)


def _has_failed(check: NodeCheck) -> bool:
    return any(finding.verdict == "failed" for finding in check.findings)


def _only_makes_table(check: NodeCheck) -> bool:
    scripts = (*check.scripts, check.node.config.get("sql_header") or "")
    is_table = check.node.resource_type in ("model", "seed", "snapshot")
    return is_table and not any(map(_DEFINITION.search, scripts))


class Checking:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        self._settings, self._scratch, self._analyzer = settings, scratch, start_analyzer()
        self._given: object = None
        # By node, with the digest that it had.
        self._tables: dict[tuple[str, str], Table] = {}

    def run(self, progress: Progress) -> Iterator[Report | Progress]:
        settings = self._settings
        os.environ.update(offline_variables(settings))
        target = settings.target if settings.is_cloud else "prod"
        project = DbtProject(settings.root, target, self._scratch)
        manifest = with_seeds_linked(manifest_of(project.manifest, project.config))
        checker, now = Checker(project, self._analyzer(), {}), digests(manifest)
        ids, catalog = touched(manifest, progress), checker.catalog.tables
        # The columns of a source are in no digest.
        kept, self._given, self._tables = (
            self._tables if catalog == self._given else {},
            dict(catalog),
            {},
        )
        needed = with_ancestors(manifest, ids)
        nodes = []
        ahead = _CHECKED_AHEAD if progress.seen is None else 0
        for number, node in enumerate(project.in_order()):
            key = id, _ = node.unique_id, now.get(node.unique_id, "")
            if key in kept and id not in ids:
                self._tables[key] = catalog[table_name(node)] = kept[key]
            elif id in needed or number < ahead or node.resource_type in _ALWAYS_NEEDED:
                nodes.append(node)
        checks = list(checker.checks(nodes))
        for node in (check.node for check in checks if _only_makes_table(check)):
            if isinstance(table := catalog.get(table_name(node)), Table):
                self._tables[node.unique_id, now[node.unique_id]] = table
        failed = frozenset(check.node.unique_id for check in checks if _has_failed(check))
        yield Progress(now, failed)
        yield report_of(check for check in checks if check.node.unique_id in ids | failed)
        if progress.seen is None:
            rehearse_saved_parse(project.manifest)

    def rest(self) -> None:
        pass
