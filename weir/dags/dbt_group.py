"""The build step in Cosmos's WATCHER mode: dbt starts once, and each model shows as a task."""

import gc
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from logging import getLogger
from pathlib import Path
from typing import Any
from zlib import crc32

import cosmos.settings
from airflow.sdk import DAG, BaseOperator, Context, TaskGroup, TriggerRule
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException
from cosmos.airflow.graph import build_airflow_graph
from cosmos.config import ProfileConfig, RenderConfig
from cosmos.constants import (
    PRODUCER_WATCHER_DONE_TASK_ID,
    PRODUCER_WATCHER_TASK_ID,
    DbtResourceType,
    ExecutionMode,
    InvocationMode,
    TestBehavior,
    TestIndirectSelection,
)
from cosmos.dbt.graph import DbtNode
from cosmos.exceptions import CosmosDbtRunError

from beam_ingest.errors import DataError
from weir.dags.cosmos_internals import FAILED_TESTS, DbtModel, Freshness, Producer
from weir.dags.inputs import DagInputs
from weir.dags.reloading import refreshes_models
from weir.dags.runs import skip_unless_started
from weir.dags.scopes import DagScope
from weir.dags.selection import SELECTED, SUMMARY, build_options
from weir.project.declarations import SHARED
from weir.project.layout import own_folder, profile_name
from weir.project.manifest import Manifest, Node
from weir.report.build_summary import counts, reasons
from weir.steps.build import DBT_ENVIRONMENT, Build, has_current_manifest, read_results
from weir.steps.build_request import VARIABLE, BuildRequest, read_plan, requesting
from weir.warehouse import connect

_SHOWN = (DbtResourceType.MODEL, DbtResourceType.SEED, DbtResourceType.SNAPSHOT)
_SHOWN_KINDS = [kind.value for kind in _SHOWN]
# Cosmos looks for dbt's results in target/, whatever the project's `target-path` is.
_ENVIRONMENT = {**DBT_ENVIRONMENT, "DBT_USE_COLORS": "false", "DBT_TARGET_PATH": "target"}


def _on_passed_inputs(project: DagInputs, nodes: Collection[Node]) -> list[Node]:
    """Those of `shared`'s nodes whose inputs from other DAGs stand built and tested."""
    from weir.records.builds import read_record
    from weir.steps.publish.gate import why_not_publishable

    manifest = project.manifest
    own = {node.id for node in nodes if manifest.tables_of(node)}
    others = Manifest({id: node for id, node in manifest.nodes.items() if id not in own})
    with connect(project.settings) as warehouse:
        record = read_record(warehouse, project.declarations.select([]))
    inputs = {parent for id in own for parent in manifest.nodes[id].parents} & others.nodes.keys()
    unready = set()
    for node in (manifest.nodes[id] for id in sorted(inputs)):
        is_invalid = manifest.sources_of(node) & project.problems.keys()
        reason = (
            "its declaration is invalid"
            if is_invalid
            else why_not_publishable(node, others, record)
        )
        if reason and manifest.tables_of(node):
            getLogger(__name__).info("Leaving out what reads %s: %s", node.name, reason)
            unready.add(node.id)
    return [node for node in nodes if unready.isdisjoint(manifest.lineage[node.id])]


@contextmanager
def _quick_dbt() -> Iterator[None]:
    """As in the process that `weir run` starts for dbt."""
    from weir.dbt_plugin.dbt_shortcuts import kept_schemas

    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        with kept_schemas():
            yield
    finally:
        gc.set_threshold(*thresholds)


class DbtBuild(Producer):
    """Builds and tests those of the DAG's nodes that have changed."""

    project: DagInputs
    scope: DagScope

    def execute(self, context: Context, **arguments: Any) -> None:
        from weir.records.trimming import trim_records
        from weir.steps.build_plan import idle_plan
        from weir.steps.ingest.raw_table import prepare_raw_table

        skip_unless_started(context)
        settings, manifest = self.project.settings, self.project.manifest
        nodes, is_shared = list(self.scope.nodes.values()), self.dag_id == SHARED
        ids = [node.id for node in (_on_passed_inputs(self.project, nodes) if is_shared else nodes)]
        if not ids:
            raise AirflowSkipException("No input is ready.")
        builds_all, select = build_options(context)
        full_refresh = refreshes_models(context)
        may_be_idle = not (builds_all or select or full_refresh) and has_current_manifest(settings)
        with connect(settings) as warehouse:
            trim_records(warehouse)
            for table in () if is_shared else self.project.sources[self.dag_id].tables:
                prepare_raw_table(warehouse, table)
            plan = idle_plan(warehouse, manifest, settings.target, ids) if may_be_idle else None
        if plan:
            self._report(Build(manifest).follow(plan), context)
            return
        # Cosmos's own flags would leave the tests out. The request narrows this to the DAG.
        self.dbt_cmd_flags = [f"--select={select or 'fqn:*'}", *["--full-refresh"] * full_refresh]
        with requesting(BuildRequest(builds_all, bool(select), ids)) as self._request:
            self.env = {**_ENVIRONMENT, VARIABLE: str(self._request)}
            self.callback = self._report_results
            try:
                with _quick_dbt():
                    super().execute(context, **arguments)
            except CosmosDbtRunError:
                # A project may make an error of dbt's "Nothing to do".
                if (plan := read_plan(self._request)) is None or plan.reasons:
                    raise
                self._report(Build(manifest).follow(plan), context)

    def _report_results(self, folder: str, context: Context) -> None:
        plan, target = read_plan(self._request), Path(folder, "target")
        if plan is None or not (target / "run_results.json").exists():
            return  # Cosmos raises dbt's own error next
        self._report(read_results(target, self.project.settings.target).follow(plan), context)

    def _report(self, build: Build, context: Context) -> None:
        """Gives each watching task its node's status, or that of a failed test on it."""
        if select := build_options(context).select:
            context["ti"].xcom_push(SELECTED, ids := [*build.plan.reasons, *build.plan.unchanged])
            if not ids:
                raise AirflowFailException(f"`select`: {select} matches nothing in this DAG.")
        for names, why in reasons(build):
            self.log.info("Built %s: %s", names, why)
        context["ti"].xcom_push(SUMMARY, summary := counts(build))
        self.log.info("Models: %(Models)s. Tests: %(Tests)s.", summary)
        statuses, manifest = build.plan.unchanged | build.statuses, build.manifest
        causes = defaultdict(list)
        for id, message in build.failed_tests.items():
            parents = set(manifest.nodes[id].parents) & manifest.nodes.keys()
            earlier = {a for parent in parents for a in manifest.lineage[parent] - {parent}}
            for parent in parents - earlier:
                statuses[parent] = build.statuses[id]
                causes[parent].append(message)
        if causes:
            context["ti"].xcom_push(FAILED_TESTS, dict(causes))
        for id, node in self.scope.nodes.items():
            if node.kind in _SHOWN_KINDS and id in statuses:
                self.push_status(context, id, statuses[id])
        if build.failures:
            # An error may pass, but a test finds the same rows again.
            may_pass = "error" in build.statuses.values()
            raise (DataError if may_pass else AirflowFailException)("\n".join(build.failures))


class DbtFreshness(Freshness):
    def execute(self, context: Context, **arguments: Any) -> None:
        with _quick_dbt():
            super().execute(context, **arguments)

    def handle_exception_dbt_runner(self, result: Any) -> None:
        results = result.result.results if result.result else []
        stale = [
            f"{r.node.source_name}.{r.node.name} is stale: its newest row is of {r.max_loaded_at}"
            for r in results
            if r.status == "error" and hasattr(r, "max_loaded_at")
        ]
        if stale:
            raise AirflowFailException("\n".join(stale))
        super().handle_exception_dbt_runner(result)


def _dbt_arguments(project: DagInputs) -> dict[str, Any]:
    root = project.settings.root
    return {
        # Cosmos runs dbt in a temporary folder of links to this one, so it may be read-only.
        "project_dir": str(root),
        "profile_config": ProfileConfig(
            profile_name(root), project.settings.target, own_folder(root) / "profiles.yml"
        ),
        # In the task's own process, where Weir's macros and adapter are on the path.
        "invocation_mode": InvocationMode.DBT_RUNNER,
        "cache_dir": cosmos.settings.cache_dir
        / f"weir-{crc32(bytes(root))}-{project.settings.target}",
        "env": _ENVIRONMENT,
        "install_deps": False,
        "emit_datasets": False,
        "should_store_compiled_sql": False,
    }


def _model_task(node: DbtNode, task_args: dict[str, Any], **rest: Any) -> BaseOperator:
    return DbtModel(
        task_id=node.config["name"],
        dag=rest["dag"],
        task_group=rest["task_group"],
        extra_context={"dbt_node_config": {"unique_id": node.unique_id}},
        deferrable=False,
        retries=0,
        **task_args,
    )


def shown_nodes(scope: DagScope) -> dict[str, Node]:
    """Those that have a task."""
    return {i: n for i, n in scope.nodes.items() if n.kind in _SHOWN_KINDS and not n.is_ephemeral}


def dbt_group(dag: DAG, project: DagInputs, scope: DagScope, shown: dict[str, Node]) -> DbtBuild:
    """Returns the task that runs dbt, which is the group's first."""
    root = project.settings.root

    def parents(node: Node) -> list[str]:
        """The nearest nodes that are shown."""
        if not node.parents:  # as in a task's slice, which spares it the manifest
            return []
        direct, lineage = shown.keys() & node.parents, project.manifest.lineage
        others = (lineage[id] for id in node.parents if id in lineage and id not in shown)
        further = set[str]().union(*others) & shown.keys()
        hidden = set[str]().union(*(lineage[id] - {id} for id in direct))
        # An ancestor has the shorter lineage, so it comes after any node that hides it.
        for id in sorted(further - hidden, key=lambda id: -len(lineage[id])):
            if id not in hidden:
                direct.add(id)
                hidden |= lineage[id]
        return sorted(direct)

    group = TaskGroup("dbt", dag=dag)
    tasks: dict[str, Any] = build_airflow_graph(
        nodes={
            id: DbtNode(
                id,
                DbtResourceType(node.kind),
                parents(node),
                root,
                Path(node.file),
                config={"name": node.name},
            )
            for id, node in shown.items()
        },
        dag=dag,
        task_group=group,
        execution_mode=ExecutionMode.WATCHER,
        task_args=_dbt_arguments(project),
        test_indirect_selection=TestIndirectSelection.EMPTY,
        dbt_project_name="weir",
        # A model's task stands for its tests too, which halves the tasks.
        render_config=RenderConfig(
            test_behavior=TestBehavior.NONE,
            node_converters=dict.fromkeys(_SHOWN, _model_task),
        ),
    )
    build = DbtBuild.in_place_of(tasks[PRODUCER_WATCHER_TASK_ID])
    build.project, build.scope = project, scope
    build.select, build.indirect_selection = None, TestIndirectSelection.EAGER.value
    build.trigger_rule = TriggerRule.ALL_DONE
    build.execution_timeout = timedelta(hours=6)
    build.max_active_tis_per_dag = 1  # a backfill's runs go side by side
    done = tasks[PRODUCER_WATCHER_DONE_TASK_ID]
    done.trigger_rule = TriggerRule.ALL_DONE
    for task in (tasks[id] for id in shown):
        if not task.upstream_task_ids:
            task.trigger_rule = TriggerRule.ALL_DONE
            build >> task
        if not task.downstream_task_ids:
            task >> done
    return build


def freshness_task(project: DagInputs, source: str) -> BaseOperator:
    return DbtFreshness(
        task_id="freshness",
        select=f"source:{source}",
        trigger_rule=TriggerRule.ALL_DONE,
        pre_execute=skip_unless_started,
        **_dbt_arguments(project),
    )
