"""One DAG for each source, and `shared` for what descends from several."""

from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import (
    DAG,
    AssetAny,
    BaseOperator,
    CronTriggerTimetable,
    get_current_context,
)
from airflow.sdk.exceptions import AirflowFailException

from weir.dags.alerts import finish_task
from weir.dags.dbt_group import dbt_group, freshness_task, shown_nodes
from weir.dags.inputs import DagContents, DagInputs
from weir.dags.loading import table_group
from weir.dags.parameters import dag_params
from weir.dags.pruning import prune
from weir.dags.publishing import mart_groups, publish_task, source_asset
from weir.dags.recording import TaskRecorder
from weir.dags.reloading import check_tables
from weir.dags.rollback import roll_back_or_release
from weir.dags.running_task import Outline, PartialDag, WholeDag, partial_contents
from weir.dags.runs import START, no_retry_on_misuse, note_cause, run_options
from weir.dags.scopes import DagScope
from weir.project.declarations import SHARED, Source
from weir.project.settings import load_settings
from weir.steps.allow_shrink import check_names

_DEFAULTS = {
    "retries": 3,
    "retry_delay": timedelta(minutes=1),
    "retry_exponential_backoff": 2,
    "execution_timeout": timedelta(hours=1),
    "on_failure_callback": note_cause,
}


def _start(project: DagInputs, source: Source, scope: DagScope, problems: list[str]) -> None:
    roll_back_or_release(project, scope)
    if problems:
        raise AirflowFailException("\n".join(problems))
    options = run_options(context := get_current_context(), source.pipeline.timezone)
    with no_retry_on_misuse():
        check_names(options.allow_shrink, project.declarations, project.manifest.marts)
        check_tables(context, source.tables)
    prune(project)


def _documentation(source: Source, scope: DagScope, problems: list[str]) -> str:
    if problems:
        lines = "\n".join(problems).splitlines()
        return "**The declaration is invalid.**\n\n" + "".join(f"    {line}\n" for line in lines)
    loads = (f"`{t.dataset}.{t.identifier}` ({t.ingest.mode})" for t in source.tables)
    marts = (f"`{'.'.join(mart.published)}`" for mart in scope.marts)
    return (
        f"{source.description}\n\n"
        f"- Loads: {', '.join(loads) or 'nothing'}\n"
        f"- Publishes: {', '.join(marts) or 'nothing'}\n\n"
        "Every run takes all that is not yet loaded, and any task is safe to clear."
    )


def _empty_dag(kind: type[DAG], source: Source, scope: DagScope, problems: list[str]) -> DAG:
    pipeline = source.pipeline
    schedule: Any = CronTriggerTimetable(pipeline.schedule, timezone=pipeline.timezone)
    # An adopted project may have a source of this name, whose models then have no other DAG.
    if source.name == SHARED and scope.sources - {SHARED}:
        schedule = AssetAny(*map(source_asset, sorted(scope.sources - {SHARED})))
    return kind(
        source.name,
        description=problems[0] if problems else source.description.strip().partition("\n")[0],
        doc_md=_documentation(source, scope, problems),
        schedule=schedule,
        catchup=False,
        max_active_runs=1,
        tags=["weir", *(["invalid"] if problems else [])],
        default_args={**_DEFAULTS, "owner": pipeline.owner or "weir"},
    )


def _add_steps(
    project: DagInputs,
    known: DagContents,
    shown: DagContents,
    start: BaseOperator,
    publish: BaseOperator,
) -> None:
    source = shown.source
    loads = [table_group(table, source.pipeline, project.settings) for table in source.tables]
    for group in loads:
        start >> group
    loaded = [task for group in loads for task in group.get_leaves()] or [start]
    build = None
    if known.scope.nodes:
        build = dbt_group(start.dag, project, known.scope, shown_nodes(shown.scope))
        build.set_upstream(loaded)
    # Not after each model's task: readers need not wait for Airflow to colour the graph.
    publish.set_upstream(build or loaded)
    for group in mart_groups(project.settings, shown):
        publish >> group
    if known.has_freshness:
        publish >> freshness_task(project, source.name)


def _dag(
    project: DagInputs, known: DagContents, shown: DagContents, outline: Outline | None = None
) -> DAG:
    source, scope, problems = known.source, known.scope, known.problems
    with _empty_dag(PartialDag if outline else WholeDag, source, scope, problems) as dag:
        begin = partial(_start, project, source, scope, problems)
        start = PythonOperator(task_id=START, python_callable=begin)
        outlets = [] if source.name == SHARED else [source_asset(source.name)]
        publish = publish_task(project, scope, outlets)
        if problems:
            start >> publish
        else:
            _add_steps(project, known, shown, start, publish)
        leaves, recorder = dag.leaves, TaskRecorder(project, source, scope)
        recorder.watch(dag)
        finish_task(project.settings, recorder).set_upstream(leaves)
    # Last, or each task would get copies of them, with their lists of all marts and tables.
    dag.params.update(dag_params(source, scope))
    if outline and isinstance(dag, PartialDag):
        dag.fill_in(outline)
    return dag


def build_dags(root: Path | None = None) -> dict[str, DAG]:
    """The DAGs by id, from the declarations and `target/manifest.json` of the project at `root`.

    Each has the tasks `start` and `publish`.
    """
    project = DagInputs(load_settings(root))
    if parts := partial_contents(project):
        return {id: _dag(project, *part) for id, part in parts.items()}
    return {id: _dag(project, whole, whole) for id, whole in project.contents.items()}
