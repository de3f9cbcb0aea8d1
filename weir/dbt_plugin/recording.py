"""Passes dbt's events to the recorder."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

import click
from dbt import selected_resources
from dbt.adapters.factory import get_adapter
from dbt.flags import get_flags
from dbt_common.exceptions import DbtRuntimeError

from beam_ingest.errors import DataError, UsageError
from weir.dbt_plugin.dbt_internals import changed_selection, command_state, running_config
from weir.project.scratch import is_scratch_build
from weir.steps.build_request import VARIABLE
from weir.steps.withheld_errors import for_others

# Many of dbt's commands record nothing, so the rest is imported only to record.
if TYPE_CHECKING:
    from weir.dbt_plugin.observing import Observer
    from weir.project.manifest import Manifest
    from weir.steps.publish.recorder import Recorder
    from weir.warehouse.base import Warehouse

_RECORDED_COMMANDS = ("build", "run", "test", "seed", "snapshot", "clone")
_OBSERVED = ("NodeCompiling", "NodeExecuting", "SQLQuery")
_MADE = "weir_manifest"
_ADAPTERS = ("weir", "bigquery")


def _prefix(config: Any) -> str:
    """As the macro weir_prefix."""
    is_shared = config.credentials.type != "bigquery" or config.target_name == "prod"
    return "" if is_shared else config.credentials.schema.removesuffix("_dbt") + "_"


def _refuse_foreign_writes(config: Any, node: Any) -> None:
    """A snapshot's target_schema, or a project's generate_schema_name, can drop the prefix."""
    prefix = _prefix(config)
    if node and node.relation_name and not node.schema.startswith(prefix[:-1]):
        raise UsageError(
            f"{node.name} would be written to {node.schema}, but the target {config.target_name} "
            f"writes only datasets named {prefix}... Set its `schema`, not `target_schema`."
        )


def open_warehouse(config: Any) -> "Warehouse":
    root, profile = Path(config.project_root), config.credentials
    if profile.type == "weir":
        from weir.warehouse.duck import DuckWarehouse

        return DuckWarehouse(root / profile.path)

    from dbt.adapters.bigquery.credentials import create_google_credentials

    from weir.project.settings import DEFAULT_MAX_GB_BILLED, Settings
    from weir.warehouse.bigquery import BigQueryWarehouse
    from weir.warehouse.bigquery_session import refusals

    settings = Settings(
        root,
        config.target_name,
        landing="",
        exports="",
        gcp_project=profile.database,
        gcp_region=profile.location,
        developer=os.environ.get("WEIR_DEVELOPER", ""),
        max_gb_billed=(profile.maximum_bytes_billed or 0) // 10**9 or DEFAULT_MAX_GB_BILLED,
    )
    with refusals():
        return BigQueryWarehouse(settings, create_google_credentials(profile), _prefix(config))


def raw_manifest(parsed: Any, config: Any) -> dict[str, Any]:
    """As much of manifest.json as Weir reads."""
    return dict(parsed.flat_graph) | {
        "metadata": {"project_name": config.project_name},
        "unit_tests": {id: test.to_dict() for id, test in parsed.unit_tests.items()},
        "macros": {
            id: vars(macro) | {"depends_on": vars(macro.depends_on)}
            for id, macro in parsed.macros.items()
        },
    }


def manifest_of(parsed: Any, config: Any) -> "Manifest":
    """Made once for each command."""
    from weir.project.manifest import make_manifest

    state, root = command_state(), Path(config.project_root)
    if state.get(_MADE, [None])[0] is not parsed:
        state[_MADE] = parsed, make_manifest(raw_manifest(parsed, config), root, config.cli_vars)
    made: Manifest = state[_MADE][1]
    return made


def _test_sql(test: Any) -> str:
    """A query that is true where dbt would fail the test."""
    limit = "" if test.config.limit is None else f"limit {test.config.limit}"
    return (
        f"select {test.config.fail_calc} {test.config.error_if} "
        f"from ({test.compiled_code}\n{limit}) dbt_internal_test"
    )


def _is_full_refresh() -> bool:
    return bool(getattr(get_flags(), "FULL_REFRESH", False))


@contextmanager
def as_dbts_error() -> Iterator[None]:
    try:
        yield
    except (DataError, UsageError) as error:
        raise DbtRuntimeError(str(error)) from None


class Recording:
    def __init__(self) -> None:
        self.parsed: Any = None
        # Set once a recorded command begins.
        self.manifest: Manifest | None = None
        self.unfinished: set[str] = set()
        self._recorder: Recorder | None = None
        self._observer: Observer | None = None
        self._lock = Lock()
        self._error: Exception | None = None
        # A retry leaves the selection unset, so its nodes are recorded as each starts.
        self._is_retry = getattr(get_flags(), "WHICH", None) == "retry"
        # Where Weir started the build: the nodes to run, and those added to the selection.
        self._to_run: set[str] | None = None
        self._spared: set[str] = set()
        if VARIABLE in os.environ and getattr(get_flags(), "WHICH", None) == "build":
            click.get_current_context().with_resource(changed_selection(self._select))

    def _select(self, parsed: Any, selected: set[str]) -> set[str]:
        from weir.dbt_plugin.selection import nodes_to_run

        config = running_config()
        if self._to_run is None:
            self.manifest, refreshes = manifest_of(parsed, config), _is_full_refresh()
            with as_dbts_error():
                # It stays open for the command, which spares the build opening the file again.
                context, target = click.get_current_context(), config.target_name
                warehouse = context.with_resource(closing(open_warehouse(config)))
                self._to_run = nodes_to_run(warehouse, self.manifest, target, selected, refreshes)
            if refreshes:
                self._spared = (self._to_run - selected) & parsed.nodes.keys()
            for id in self._spared:
                parsed.nodes[id].config.full_refresh = False
        return self._to_run

    def on_event(self, event: Any) -> None:
        name = event.info.name
        with as_dbts_error():
            if name == "ConcurrencyLine":  # before any hook or node
                self._begin(event.info.invocation_id)
            elif name in ("NodeStart", "NodeFinished") and self._recorder:
                self._on_node(self._recorder, name, event.data)
            elif name in _OBSERVED and self._recorder and self._observer:
                with self._in_turn():
                    self._observer.on_event(name, event.data)
            elif name in ("FinishedRunningStats", "CommandCompleted") and self._recorder:
                self._end(self._recorder)

    def _begin(self, invocation_id: str) -> None:
        flags, config = get_flags(), running_config()
        is_watched = flags.WHICH in (*_RECORDED_COMMANDS, "freshness")
        if not is_watched or config.credentials.type not in _ADAPTERS:
            return
        from weir.dbt_plugin.failed_tests import FailedTests
        from weir.dbt_plugin.observing import Observer
        from weir.dbt_plugin.withholding import Withholding
        from weir.steps.publish.recorder import Invocation, Recorder

        # dbt passes it to a plugin only when it writes manifest.json.
        self.parsed = self.parsed or command_state().get("manifest")
        if self.parsed is None:
            raise UsageError("Weir cannot record this command. Run it with --write-json.")
        withholding = Withholding(
            config,
            self.parsed,
            lambda: self.manifest or manifest_of(self.parsed, config),
            lambda: open_warehouse(config),
        )
        withholding.watch(get_adapter(config))
        if flags.WHICH == "freshness":
            return
        selected = [] if self._is_retry else selected_resources.SELECTED_RESOURCES
        for id in selected:
            _refuse_foreign_writes(config, self.parsed.nodes.get(id))
        if is_scratch_build(self.parsed, selected):  # `weir diff --base`
            return
        invocation = Invocation(
            invocation_id,
            is_partial=flags.WHICH == "clone"
            or any(getattr(flags, name, None) for name in ("EMPTY", "SAMPLE", "FAVOR_STATE")),
            is_full_refresh=_is_full_refresh(),
            target=config.target_name,
            project=config.credentials.database,
            spared=self._spared,
        )
        self.manifest = self.manifest or manifest_of(self.parsed, config)
        warehouse = open_warehouse(config)
        self._tests = FailedTests(warehouse, self.parsed, self.manifest, invocation_id, withholding)
        self._recorder = Recorder(warehouse, self.manifest, invocation)
        self._recorder.begin(selected)
        self.unfinished = self._recorder.unfinished()
        self._observer = Observer(
            self._recorder.reads, self.parsed, invocation.project, self._in_turn
        )
        self._observer.watch(get_adapter(config))

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except Exception as error:  # raised in one of dbt's threads, it would hang the run
            self._error = error

    def _on_node(self, recorder: "Recorder", name: str, data: Any) -> None:
        id = data.node_info.unique_id
        with self._in_turn():
            if self._observer:
                self._observer.between_nodes()
            if name == "NodeStart":
                recorder.start(id)
            else:
                sql = _test_sql(self.parsed.nodes[id]) if id in recorder.repeated else None
                status, message = data.run_result.status, for_others(data.run_result.message)
                recorder.finish(id, status, message, sql)
                self._tests.note(id, status, message)

    def _end(self, recorder: "Recorder") -> None:
        self._recorder = None
        try:
            self._tests.write()
        finally:
            recorder.end(saw_all=self._error is None)
        if self._error:
            raise self._error
