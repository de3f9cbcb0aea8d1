"""All that Weir overrides of Cosmos's private parts. Its WATCHER mode has no settings for these.

Cosmos would ignore an override whose name it has changed, so its version is pinned exactly, and
tests/dags/test_cosmos_internals.py checks each name.
"""

import json
from collections.abc import Callable
from logging import getLevelName
from pathlib import Path
from typing import Any, Self

import cosmos.settings
from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException
from cosmos.operators.local import DbtLocalBaseOperator, DbtSourceLocalOperator
from cosmos.operators.watcher import DbtProducerWatcherOperator, DbtRunWatcherOperator

from weir.project.layout import is_adopted
from weir.steps.failure_messages import shows_rows

# The build task's XCom: by node, the messages of its failed tests.
FAILED_TESTS = "failed_tests"

# Cosmos has read Airflow's configuration by now, and would report each run unless that forbids it.
cosmos.settings.enable_telemetry = False


def _as_weir_parses(flags: list[str], root: str) -> list[str]:
    """Weir names the profile only in an adopted project. If Cosmos differs in that, dbt discards
    Weir's parse, and parses every model again."""
    at = flags.index("--profile")
    return flags if is_adopted(Path(root)) else flags[:at] + flags[at + 2 :]


class Freshness(DbtSourceLocalOperator):
    def _generate_dbt_flags(self, *arguments: Any) -> list[str]:
        return _as_weir_parses(super()._generate_dbt_flags(*arguments), self.project_dir)


class Producer(DbtProducerWatcherOperator):
    """The task that runs dbt."""

    @classmethod
    def in_place_of(cls, task: Any) -> Self:
        task.__class__ = cls  # Cosmos has no setting for its producer's class
        return task

    def execute(self, context: Context, **arguments: Any) -> None:
        """Cosmos's own skips a second try and leaves each model to run alone, without the tests
        before it."""
        DbtLocalBaseOperator.execute(self, context, **arguments)

    def push_status(self, context: Context, node_id: str, status: str) -> None:
        """Tells the node's own task how it ended."""
        self._push_node_state_xcom(context["ti"], node_id, status)

    def _generate_dbt_flags(self, *arguments: Any) -> list[str]:
        return _as_weir_parses(super()._generate_dbt_flags(*arguments), self.project_dir)

    def _make_parse_callable(self) -> Callable[[str, Any], None]:
        """Only logs. Cosmos's own would put each model's compiled SQL in XCom."""

        def log(line: str, _: Any) -> None:
            if shows_rows(event := json.loads(line)):
                return
            info = event["info"]
            self.log.log(getLevelName(info.get("level", "info").upper()), "%s", info.get("msg", ""))

        return log


class DbtModel(DbtRunWatcherOperator):
    """Shows how a node and its tests ended. Unlike Cosmos's, it never runs dbt itself."""

    def poke(self, context: Context) -> Any:
        """Cosmos's own error says only that the node failed."""
        try:
            return super().poke(context)
        except AirflowSkipException:
            raise
        except AirflowException:
            failed = context["ti"].xcom_pull(self.producer_task_id, key=FAILED_TESTS) or {}
            if tests := failed.get(self.model_unique_id):
                raise AirflowFailException("\n".join(tests)) from None
            raise

    def _handle_retry(self, *_: Any, **__: Any) -> None:
        return None

    def _handle_no_dbt_node_status(self, *_: Any, **__: Any) -> bool:
        raise AirflowSkipException("dbt did not get to this node.")
