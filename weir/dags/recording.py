"""Records how a DAG's tasks ended, for `weir status` and the report.

Callbacks do it at once. Airflow runs none for a task that is killed, and stops one that takes long,
so `finish` makes up for those.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from airflow.sdk import DAG, Context
from airflow.sdk.exceptions import AirflowFailException

from beam_ingest.errors import DataError
from beam_ingest.model.spec import TableSpec
from weir.dags.inputs import DagInputs
from weir.dags.publishing import mart_task_id
from weir.dags.runs import (
    BUILD,
    CAUSE,
    FRESHNESS,
    PUBLISH,
    PUBLISHED,
    START,
    failure_cause,
    note_cause,
    run_day,
)
from weir.dags.scopes import DagScope
from weir.project.declarations import SHARED, Source
from weir.records.step_failures import Outcomes, Step, read_failures, told_on_failure, write_steps
from weir.steps.waits import ended_waits, wait_step
from weir.warehouse import connect
from weir.warehouse.base import Warehouse

_RECORDED = "recorded"
_KILLED = "it was killed, or stopped without a message."


@dataclass(frozen=True)
class TaskRecorder:
    project: DagInputs
    source: Source
    scope: DagScope

    def watch(self, dag: DAG) -> None:
        for task in dag.tasks:
            if not task.task_id.startswith("dbt.") or task.task_id == BUILD:
                task.on_failure_callback = [note_cause, self._on_end]
            if self._is_passed_here(task.task_id):
                task.on_success_callback = [self._on_end]

    def make_up(self, context: Context, states: Mapping[str, str]) -> None:
        """For `finish`: records what no callback has."""
        ti = context["ti"]
        for task, state in states.items():
            is_due = state == "failed" or (state == "success" and self._is_passed_here(task))
            is_model = task.startswith("dbt.") and task != BUILD
            if is_due and not is_model and ti.xcom_pull(task, key=_RECORDED) != state:
                cause = ti.xcom_pull(task, key=CAUSE) if state == "failed" else None
                why = (cause or _KILLED) if state == "failed" else None
                with told_on_failure():
                    self._record(context, task, why, was_raised=bool(cause))
        with told_on_failure(), connect(self.project.settings) as warehouse:
            write_steps(warehouse, self._outlived(context, warehouse))

    def _on_end(self, context: Context) -> None:
        ti, error = context["ti"], context.get("exception")
        if ti.state != "success" and not error:  # the DAG processor calls this for a lost task
            return
        # Airflow gives a callback 20 seconds. This is the last thing that the process does.
        os.environ["WEIR_LOCK_TIMEOUT"] = "5"
        was_raised = isinstance(error, DataError | AirflowFailException)
        with told_on_failure():
            self._record(context, ti.task_id, failure_cause(context), was_raised)
            ti.xcom_push(_RECORDED, "failed" if error else "success")

    def _table(self, task: str) -> TableSpec | None:
        group = task.partition(".")[0]
        return next((table for table in self.source.tables if f"raw_{table.name}" == group), None)

    def _is_passed_here(self, task: str) -> bool:
        """The other steps record their own passes."""
        return task in (BUILD, FRESHNESS) or bool(self._table(task) and task.endswith(".wait"))

    def _record(self, context: Context, task: str, why: str | None, was_raised: bool) -> None:
        with connect(self.project.settings) as warehouse:
            if table := self._table(task):
                outcomes = self._of_table(context, warehouse, table, task, why, was_raised)
            else:
                outcomes = self._of_others(context, task, why, was_raised)
            write_steps(warehouse, outcomes)

    def _of_table(
        self,
        context: Context,
        warehouse: Warehouse,
        table: TableSpec,
        task: str,
        why: str | None,
        was_raised: bool,
    ) -> Outcomes:
        if task.endswith(".wait"):
            day = run_day(context, self.source.pipeline, table)
            if why is None:
                return ended_waits(table, day, self.project.settings, read_failures(warehouse))
            return {wait_step(table, day): why}
        if was_raised and str(why).startswith(f"{table.label}: "):
            return {}  # the step's own report, of what it has recorded or put in the ledger
        return {Step("ingest", table.label): why if was_raised else f"the task {task}: {why}"}

    def _of_others(
        self, context: Context, task: str, why: str | None, was_raised: bool
    ) -> Outcomes:
        from weir.steps.build_outcomes import build_outcomes

        name, marts = self.source.name, self.scope.marts
        if task == START and not was_raised:  # it raises for a wrong call or declaration
            steps = [Step("ingest", table.label) for table in self.source.tables]
            steps += [Step("build", name)] if self.scope.nodes else []
            return dict.fromkeys(steps, f"the task {task}: {why}")
        if task == BUILD and (why is None or was_raised):
            return build_outcomes([name], _split_failures(why or ""), self.project.manifest)
        if task == BUILD:
            return {Step("build", name): why}
        if task == FRESHNESS:
            return {Step("freshness", name): why}
        if task == PUBLISH and context["ti"].xcom_pull(PUBLISH, key=PUBLISHED) is None:
            return {Step("publish", mart.name): why for mart in marts}
        exported = (m for m in marts if m.export and task == mart_task_id(m))
        return {Step("export", mart.name): why for mart in exported}

    def _outlived(self, context: Context, warehouse: Warehouse) -> Outcomes:
        """Failures that no task of a later run would clear."""
        standing, outcomes = read_failures(warehouse), dict[Step, str | None]()
        for table in self.source.tables:  # a run for past days has no wait that could pass
            day = run_day(context, self.source.pipeline, table)
            outcomes |= ended_waits(table, day, self.project.settings, standing)
        dags = self.project.contents
        for name in (*dags, SHARED):
            if not (name in dags and dags[name].scope.nodes):
                outcomes[Step("build", name)] = None
        return outcomes


def _split_failures(message: str) -> list[str]:
    """The build task raises one line for each, and dbt indents the rest of a message."""
    return re.split(r"\n(?=\w[^\n]*: )", message) if message else []
