"""What an Airflow run asks for, and how a step's errors become a task's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from logging import getLogger
from zoneinfo import ZoneInfo

from airflow.sdk import BaseSensorOperator, Context
from airflow.sdk.exceptions import AirflowFailException, AirflowSensorTimeout, AirflowSkipException
from croniter import croniter

from beam_ingest.errors import UsageError
from beam_ingest.model.request import Request
from beam_ingest.model.spec import TableSpec
from weir.dags.reloading import is_left_out, listed, with_reloading
from weir.project.pipeline import Pipeline
from weir.report.dag_advice import with_dag_advice
from weir.steps.request import RunOptions, due_day, make_request

START, BUILD, PUBLISH = "start", "dbt.dbt_producer_watcher", "publish"
FRESHNESS, FINISH = "freshness", "finish"
# Keys in XCom.
CAUSE, PUBLISHED = "cause", "published"
_LONGEST_CAUSE = 4_000


def task_states(context: Context, only: list[str] | None = None) -> dict[str, str]:
    ti, run = context["ti"], context["run_id"]
    return dict(ti.get_task_states(dag_id=ti.dag_id, task_ids=only, run_ids=[run])[run])


def failure_cause(context: Context) -> str | None:
    """In a task's callback."""
    error, task = context.get("exception"), context["task"]
    if isinstance(error, AirflowSensorTimeout) and isinstance(task, BaseSensorOperator):
        return f"{getattr(task, 'object', 'the file')} did not arrive in time."
    return (str(error) or type(error).__name__) if error else None


def note_cause(context: Context) -> None:
    """Every task's failure callback."""
    if cause := failure_cause(context):
        ti = context["ti"]
        loads = re.match(r"raw_(.+)\.", ti.task_id)
        told = with_dag_advice(cause, f"{ti.dag_id}.{loads[1]}" if loads else "", context["params"])
        if told != cause:
            getLogger(__name__).error("%s", told)
        ti.xcom_push(CAUSE, told[:_LONGEST_CAUSE])


def skip_unless_started(context: Context) -> None:
    """For tasks that outlive failures upstream. A user's task before `start` still stops them."""
    if task_states(context, [START])[START] != "success":
        raise AirflowSkipException("The run did not start.")


@contextmanager
def no_retry_on_misuse() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise AirflowFailException(str(error)) from None


def is_backfill(context: Context) -> bool:
    return bool(context["dag_run"].run_type == "backfill")


def started_at(context: Context) -> datetime:
    """Stays through retries, and moves when a finished run is cleared."""
    return context["dag_run"].start_date or datetime.now(UTC)


def allowed_to_shrink(context: Context) -> tuple[str, ...]:
    return tuple(listed(context, "allow_shrink"))


def run_options(context: Context, timezone: str) -> RunOptions:
    """The parameters that a run by hand was given."""
    params = context["params"]
    first, last = (date.fromisoformat(d) if (d := params.get(k)) else None for k in ("from", "to"))
    options = with_reloading(RunOptions(first, last, allowed_to_shrink(context)), context)
    with no_retry_on_misuse():
        options.check(started_at(context), timezone, "`{}`")
    return options


def _moment(context: Context, pipeline: Pipeline) -> datetime:
    run = context["dag_run"]
    return (run.logical_date or run.run_after).astimezone(ZoneInfo(pipeline.timezone))


def run_day(context: Context, pipeline: Pipeline, table: TableSpec) -> date:
    return due_day(table.ingest, _moment(context, pipeline), pipeline.timezone)


def request_of(context: Context, pipeline: Pipeline, table: TableSpec) -> Request:
    if is_left_out(context, table):
        raise AirflowSkipException("The run's `tables` leaves it out.")
    ingest, zone, moment = table.ingest, pipeline.timezone, _moment(context, pipeline)
    options = run_options(context, zone)
    if options.first_day is None and is_backfill(context):
        # A weekly run stands for seven days.
        day = due_day(ingest, moment, zone)
        previous = due_day(ingest, croniter(pipeline.schedule, moment).get_prev(datetime), zone)
        options = replace(options, first_day=min(day, previous + timedelta(days=1)), last_day=day)
    # A backfill shares `run_after` with the run that it repeats, whose polls it must replace.
    now = started_at(context) if options.first_day else context["dag_run"].run_after
    return make_request(ingest, options, zone, now, scheduled_for=moment)
