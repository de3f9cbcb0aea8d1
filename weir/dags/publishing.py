"""The publish task, and a task for each mart that announces its Asset and exports it."""

import re
from functools import partial
from logging import getLogger

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import Asset, BaseOperator, TaskGroup, TriggerRule, get_current_context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from beam_ingest.errors import DataError
from weir.dags.inputs import DagContents, DagInputs
from weir.dags.runs import (
    PUBLISH,
    PUBLISHED,
    allowed_to_shrink,
    is_backfill,
    no_retry_on_misuse,
    skip_unless_started,
    started_at,
    task_states,
)
from weir.dags.scopes import DagScope
from weir.dags.selection import selected_marts
from weir.dags.summary import note_publication
from weir.project.declarations import SHARED
from weir.project.manifest import ANALYTICS, Node
from weir.project.publish_hint import why_nothing_is_published
from weir.project.settings import Settings
from weir.report.dag_advice import with_dag_advice

_log = getLogger(__name__)


def source_asset(source: str) -> Asset:
    return Asset(f"source.{source}")


def _publish(project: DagInputs, scope: DagScope) -> None:
    """The gate goes by what dbt recorded, so task states only choose how a held mart is told."""
    from weir.steps.publish.run import publish_marts

    context, manifest = get_current_context(), project.manifest
    invalid = {m.name for m in scope.marts if manifest.sources_of(m) & project.problems.keys()}
    marts = [mart for mart in selected_marts(context, scope.marts) if mart.name not in invalid]
    # What these runs lack is another run's to bring, or to alert on.
    may_wait = context["ti"].dag_id == SHARED or is_backfill(context)
    with no_retry_on_misuse():
        allowed = allowed_to_shrink(context)
        outcome = publish_marts(
            project.settings, project.declarations, manifest, marts, allowed, may_wait
        )
    context["ti"].xcom_push(PUBLISHED, [mart.name for mart in outcome.served])
    note_publication(context, project.settings, outcome)
    _log.info("Published: %s", ", ".join(mart.name for mart in outcome.published) or "nothing")
    for note in outcome.notes:
        _log.warning("%s", with_dag_advice(note))
    if hint := why_nothing_is_published(manifest):
        _log.warning("%s", hint)
    held = outcome.held | dict.fromkeys(invalid, "a source's declaration is invalid")
    if not held:
        return
    message = "\n".join(f"{mart} is not published: {reason}" for mart, reason in held.items())
    if "failed" in task_states(context).values():
        raise AirflowFailException(message)
    if may_wait and not outcome.unexplained:
        raise AirflowSkipException(message)
    raise DataError(message)  # another DAG may be building a seed just now


def _announce(settings: Settings, mart: Node, timezone: str | None) -> str | None:
    context = get_current_context()
    if mart.name not in (context["ti"].xcom_pull(PUBLISH, key=PUBLISHED) or ()):
        raise AirflowSkipException(f"{mart.name} was not published.")
    if timezone is None:  # it has no export
        return None
    from weir.steps.publish.run import export_mart

    # Not the logical date: a rerun would overwrite that day's file with today's rows.
    now = started_at(context)
    with no_retry_on_misuse():
        return export_mart(settings, mart, now, timezone)


def publish_task(project: DagInputs, scope: DagScope, outlets: list[Asset]) -> BaseOperator:
    return PythonOperator(
        task_id=PUBLISH,
        python_callable=partial(_publish, project, scope),
        trigger_rule=TriggerRule.ALL_DONE,
        pre_execute=skip_unless_started,
        outlets=outlets,
    )


def _group_id(mart: Node) -> str:
    """A dataset could be named like another task or group."""
    dataset = mart.published.dataset
    return dataset if dataset == ANALYTICS else "to_" + re.sub(r"\W", "_", dataset)


def mart_task_id(mart: Node) -> str:
    return _group_id(mart) + "." + re.sub(r"[^\w-]", "_", mart.published.name)


def mart_groups(settings: Settings, contents: DagContents) -> list[TaskGroup]:
    """One for each dataset."""
    groups: dict[str, TaskGroup] = {}
    for mart in contents.scope.marts:
        group, _, task = mart_task_id(mart).partition(".")
        if group not in groups:
            tooltip = "Emits each published mart's Asset, and exports"
            groups[group] = TaskGroup(group, tooltip=tooltip)
        PythonOperator(
            task_id=task,
            task_group=groups[group],
            python_callable=partial(_announce, settings, mart, contents.timezones.get(mart.id)),
            trigger_rule=TriggerRule.ALL_DONE,
            outlets=[Asset(settings.prefix + ".".join(mart.published))],
        )
    return list(groups.values())
