"""Builds, tests and compares what a save touches, with a dbt that stays in memory.

It is an ordinary `dbt build`, so the plugin records it for the gate as it does any other.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from dbt.cli.main import dbtRunner

from beam_ingest.errors import DataError, UsageError
from weir.dbt_plugin.dbt_internals import changed_selection, running_config
from weir.dbt_plugin.recording import manifest_of, raw_manifest
from weir.diff.difference import Difference
from weir.diff.project import Project
from weir.diff.published import diff_published
from weir.project.layout import target_folder
from weir.project.manifest import Node
from weir.project.settings import Settings
from weir.records.builds import PASSED, read_record, read_versions
from weir.steps.build import dbt_environment, outcome_of
from weir.warehouse import connect
from weir.warehouse.base import Warehouse
from weir.watch.edits import Progress, digests, touched, with_seeds_linked
from weir.watch.replies import Built
from weir.watch.selection import Selection, select
from weir.watch.warm_up import warm_up

_QUIET = ("--log-level=none", "--log-level-file=none", "--no-use-colors", "--no-write-json")


class _Plan(NamedTuple):
    parsed: Any
    project: Project
    selection: Selection
    # Seeds that a source names. dbt would build them at the same time as their readers.
    first: set[str]


def _opening(settings: Settings, held: ExitStack, is_save: bool) -> Callable[[], Warehouse]:
    """For a save, it opens while dbt parses. Each later step then finds the file open."""
    if not is_save:
        return cache(lambda: held.enter_context(connect(settings)))
    own = ExitStack()
    opened = ThreadPoolExecutor(1).submit(own.enter_context, connect(settings))
    held.callback(opened.add_done_callback, lambda _: own.close())
    return opened.result


def _differences(
    settings: Settings, warehouse: Warehouse, project: Project, marts: Sequence[Node]
) -> list[Difference]:
    """Locally the checksums show at no cost which marts an edit has left as they were."""
    pairs = {} if settings.is_cloud else {mart.relation: mart.published for mart in marts}
    equal = warehouse.equal_tables(pairs) if pairs else set()
    others = [mart.name for mart in marts if mart.relation not in equal]
    same = [Difference(mart.name) for mart in marts if mart.relation in equal]
    return same + (diff_published(settings, warehouse, project, others) if others else [])


class Building:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        os.environ.update(dbt_environment(settings))
        self._settings = settings
        self._plan: _Plan | None = None
        self._still_held = ExitStack()

    def _planned(self, parsed: Any, progress: Progress, opened: Callable[[], Warehouse]) -> _Plan:
        config, root = running_config(), self._settings.root
        project = Project(raw_manifest(parsed, config), root, manifest_of(parsed, config))
        manifest = with_seeds_linked(project.manifest)
        if not (ids := touched(manifest, progress)):
            return _Plan(parsed, project, Selection(set(), [], []), set())
        warehouse = opened()
        configs = {id: raw["config"] for id, raw in project.raw["nodes"].items()}
        selection = select(
            manifest, configs, ids, lambda: (read_record(warehouse, ()), read_versions(warehouse))
        )
        named = {id for node in manifest.nodes.values() if node.table for id in node.parents}
        return _Plan(parsed, project, selection, named & selection.ids)

    def _build(
        self, progress: Progress, opened: Callable[[], Warehouse], done: set[str]
    ) -> tuple[_Plan, list[dict[str, Any]]]:
        self._plan = None

        def choose(parsed: Any, selected: set[str]) -> set[str]:
            plan = self._plan = self._plan or self._planned(parsed, progress, opened)
            return (plan.first - done) or (plan.selection.ids - done)

        with changed_selection(choose):
            target = f"--target-path={target_folder(self._settings.root)}"
            # The first request builds nothing. A whole parse readies the parser for any edit.
            whole = ["--no-partial-parse"] * (progress.seen is None)
            ended = dbtRunner().invoke(["build", target, *whole, *_QUIET, "--no-populate-cache"])
        if isinstance(ended.exception, KeyboardInterrupt | DataError):
            raise ended.exception
        # A project may make an error of "Nothing to do".
        if self._plan is None or (ended.exception and self._plan.selection.ids - done):
            raise UsageError(f"dbt stopped:\n{ended.exception}")
        return self._plan, [
            {"unique_id": each.node.unique_id, "status": str(each.status), "message": each.message}
            for each in getattr(ended.result, "results", ())
        ]

    def run(self, progress: Progress) -> Iterator[Built | list[Difference] | Progress]:
        settings, differences = self._settings, []
        with ExitStack() as held:
            opened = _opening(settings, held, bool(progress.files))
            plan, results = self._build(progress, opened, set())
            if plan.first:
                plan, later = self._build(progress, opened, plan.first)
                results += later
            build = outcome_of(manifest := plan.project.manifest, results, settings.target)
            unsettled = (id for id, status in build.statuses.items() if status not in PASSED)
            yield Progress(digests(manifest), frozenset(unsettled))
            yield Built(build, plan.selection.spared, plan.selection.waiting)
            if marts := [m for m in manifest.marts if build.statuses.get(m.id) == "success"]:
                differences = _differences(settings, opened(), plan.project, marts)
            # Closing the file takes time. That can wait, unless a test's rows are to be read.
            if set(build.statuses.values()) <= {"success", "pass"}:
                self._still_held = held.pop_all()
        yield differences
        if progress.seen is None:
            warm_up(settings, plan.parsed)

    def rest(self) -> None:
        """`weir diff` and `weir status` go by the last manifest. It waits, as it takes time."""
        self._still_held.close()
        plan, self._plan = self._plan, None
        if plan:
            file = target_folder(self._settings.root) / "manifest.json"
            plan.parsed.write(str(whole := file.with_suffix(f".{os.getpid()}")))
            whole.replace(file)
