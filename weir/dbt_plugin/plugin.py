"""Gives a Weir project its macros on BigQuery and its record, and leaves other projects alone."""

import atexit
import gc
import os
import sys
from pathlib import Path
from typing import Any

import click
from dbt.config.profile import read_profile
from dbt.flags import get_flags
from dbt.plugins import dbt_hook, dbtPlugin
from dbt_common.events.event_manager_client import add_callback_to_manager

from weir.dbt_plugin.dbt_internals import (
    after_each_new_dataset,
    after_each_parse,
    around_each_model,
    before_bigquery_writes,
    command_state,
    full_refresh_flags,
    late_sql_headers,
    macros_on_bigquery,
    only_whole_datasets_cached,
)


def _is_weirs(project: Any, profile: Any) -> bool:
    """Any one sign will do, since a team may rename its profile, or drop a target or the hooks."""
    if profile.credentials.type is None:  # `dbt deps` and `dbt clean` read no profile
        return False
    if "WEIR_DBT_PLUGIN" in os.environ or "weir" in (
        profile.profile_name,
        profile.credentials.type,
    ):
        return True
    targets = read_profile(get_flags().PROFILES_DIR)[profile.profile_name]["outputs"].values()
    return (
        any(isinstance(target, dict) and target.get("type") == "weir" for target in targets)
        or "WEIR_GCP_PROJECT" in str(targets)
        or any("weir_record_" in hook for hook in (*project.on_run_start, *project.on_run_end))
    )


def _collect_garbage_less() -> None:
    """That saves half a second. Never inside another program."""
    if Path(sys.argv[0]).stem == "dbt":
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)


def _guard_production(profile: Any) -> None:
    """A retry may go back to dev from any target."""
    is_dev = (profile.credentials.type, profile.target_name) == ("bigquery", "dev")
    command = getattr(get_flags(), "WHICH", None)
    if command == "retry" or (is_dev and command != "parse"):
        from weir.dbt_plugin.dev_writes import check_relation, check_sql

        click.get_current_context().with_resource(before_bigquery_writes(check_sql, check_relation))


def _share_new_datasets(profile: Any) -> None:
    is_prod = (profile.credentials.type, profile.target_name) == ("bigquery", "prod")
    if is_prod and getattr(get_flags(), "WHICH", None) != "parse":
        from weir.warehouse.bigquery_owners import share_with_dags

        click.get_current_context().with_resource(after_each_new_dataset(share_with_dags))


class WeirPlugin(dbtPlugin):
    """dbt makes one for each command, after it reads dbt_project.yml and before the macros."""

    def initialize(self) -> None:
        self._recording = None
        state = command_state()
        if "project" in state and _is_weirs(state["project"], state["profile"]):
            from weir.dbt_plugin.dbt_shortcuts import shortcuts
            from weir.dbt_plugin.recording import Recording

            click.get_current_context().with_resource(shortcuts())
            click.get_current_context().with_resource(macros_on_bigquery())
            click.get_current_context().with_resource(late_sql_headers())
            click.get_current_context().with_resource(only_whole_datasets_cached())
            self._keep_to_own_datasets(state["profile"])
            _guard_production(state["profile"])
            _share_new_datasets(state["profile"])
            _collect_garbage_less()
            self._recording = Recording()
            self._track_logic(self._recording)
            add_callback_to_manager(self._recording.on_event)

    def _track_logic(self, recording: Any) -> None:
        """Its record is written first, as a model that is recorded as built may be passed over."""
        from weir.dbt_plugin.logic.tracking import Tracking

        tracking = Tracking(recording)
        click.get_current_context().with_resource(around_each_model(tracking.build))
        click.get_current_context().with_resource(full_refresh_flags())
        add_callback_to_manager(tracking.on_event)

    def _keep_to_own_datasets(self, profile: Any) -> None:
        from weir.project.layout import OWN_DATASET, OWN_FOLDER

        # The dataset also marks a target that was copied into another profile.
        folder = Path(get_flags().PROFILES_DIR).resolve().name
        if folder == OWN_FOLDER or profile.credentials.schema == OWN_DATASET:
            from weir.dbt_plugin.own_datasets import move_to_own_datasets

            click.get_current_context().with_resource(after_each_parse(move_to_own_datasets))

    @dbt_hook
    def get_manifest_artifacts(self, manifest: Any) -> dict[str, Any]:
        if self._recording:
            self._recording.parsed = manifest
        return {}
