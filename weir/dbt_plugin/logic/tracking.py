"""Starts the tracker at a command's first model, so that other commands import none of it."""

from collections.abc import Callable
from threading import Lock
from typing import TYPE_CHECKING, Any

from weir.dbt_plugin.dbt_internals import running_config
from weir.dbt_plugin.recording import Recording, as_dbts_error, open_warehouse

if TYPE_CHECKING:
    from weir.dbt_plugin.logic.tracker import LogicTracker


class Tracking:
    def __init__(self, recording: Recording) -> None:
        self._recording, self._lock = recording, Lock()
        self._tracker: LogicTracker | None = None

    def build(self, model: Any, adapter: Any, run: Callable[[], Any]) -> Any:
        if (manifest := self._recording.manifest) is None:  # the command is not recorded
            return run()
        from weir.dbt_plugin.logic.tracker import LogicTracker

        with as_dbts_error():
            with self._lock:
                if self._tracker is None:
                    config, parsed = running_config(), self._recording.parsed
                    warehouse, unfinished = open_warehouse(config), self._recording.unfinished
                    self._tracker = LogicTracker(warehouse, manifest, config, parsed, unfinished)
            return self._tracker.build(model, adapter, run)

    def on_event(self, event: Any) -> None:
        if event.info.name in ("FinishedRunningStats", "CommandCompleted") and self._tracker:
            tracker, self._tracker = self._tracker, None
            with as_dbts_error():
                tracker.end()
