"""The build step: `dbt build`, in a process of its own."""

import json
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from beam_ingest.errors import DataError, UsageError
from weir.project.last_parse import is_parsed, note_parse, project_digest
from weir.project.layout import dbt_command, dbt_variables, is_adopted, target_folder
from weir.project.manifest import Manifest, read_manifest
from weir.project.settings import Settings
from weir.steps.build_request import (
    VARIABLE,
    WAITING,
    BuildPlan,
    BuildRequest,
    read_plan,
    requesting,
)
from weir.steps.failure_messages import explained
from weir.steps.kept_open import hold, release
from weir.steps.request import RunOptions

NO_TELEMETRY = {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DO_NOT_TRACK": "1"}
# WEIR_DBT_PLUGIN tells the dbt plugin that the project is Weir's, whatever its profile is.
DBT_ENVIRONMENT = NO_TELEMETRY | {"WEIR_DBT_PLUGIN": "1"}
# -P keeps the project's folders off the import path.
DBT = (sys.executable, "-P", "-m", "weir.dbt_plugin")
_PROBLEMS = ("error", "fail", "warn", "partial success")
_NO_TARGET = re.compile("not have a target named|not find profile named|for '--profiles-dir'")
# By the project's folder.
_waiting: dict[Path, subprocess.Popen[str]] = {}


@dataclass
class Build:
    manifest: Manifest
    # By node id.
    statuses: dict[str, str] = field(default_factory=dict)
    # By status.
    models: Counter[str] = field(default_factory=Counter)
    tests: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Those of the failures that are of tests, by id.
    failed_tests: dict[str, str] = field(default_factory=dict)
    # What the local target has to say, such as which statements had no effect there.
    notes: list[str] = field(default_factory=list)
    plan: BuildPlan = field(default_factory=lambda: BuildPlan({}, {}))

    def follow(self, plan: BuildPlan) -> Self:
        """Counts the nodes that the plan passed over."""
        self.plan = plan
        for id, status in plan.unchanged.items():
            node = self.manifest.nodes[id]
            (self.tests if node.is_test else self.models)["unchanged"] += 1
            if status == "warn":
                self.warnings.append(f"test {node.name}: it warned, and nothing has changed since.")
        return self


def _stop(process: subprocess.Popen[str]) -> None:
    """Ctrl-C in a terminal has reached dbt too, but a signal to Weir alone has not."""
    for ending in (signal.SIGINT, signal.SIGKILL):
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=3)
        process.send_signal(ending)  # nothing, once it has ended


def dbt_environment(settings: Settings) -> dict[str, str]:
    return DBT_ENVIRONMENT | dbt_variables(settings.root) | {"DBT_ENGINE_TARGET": settings.target}


def _project_digest(settings: Settings) -> str | None:
    """Of the project as dbt would find it."""
    return project_digest(settings.root, os.environ | dbt_environment(settings))


def has_current_manifest(settings: Settings) -> bool:
    return is_parsed(settings.root, _project_digest(settings))


def dbt_events(
    settings: Settings, arguments: Sequence[str], **variables: str
) -> Iterator[dict[str, Any]]:
    """Of a dbt command on Weir's target."""
    return run_dbt(settings.root, arguments, dbt_environment(settings) | variables)


def _start(
    root: Path, arguments: Sequence[str], environment: Mapping[str, str], stdin: int
) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [*DBT, *arguments],
        cwd=root,
        env={**os.environ, **environment},
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )


@contextmanager
def early_dbt(settings: Settings) -> Iterator[Callable[[], None]]:
    """Gives a function that starts dbt for the next command, so that its imports run beside other
    work. Until it has a command, it touches nothing."""

    def start() -> None:
        if settings.root not in _waiting:
            environment = dbt_environment(settings)
            _waiting[settings.root] = _start(settings.root, [WAITING], environment, subprocess.PIPE)

    try:
        yield start
    finally:
        if unused := _waiting.pop(settings.root, None):
            with unused:
                unused.kill()


def run_dbt(
    root: Path, arguments: Sequence[str], environment: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    """Runs dbt and yields its log events. Lines that are not events come as errors, and the
    last event is `Exit`, with dbt's exit status."""
    arguments = [*arguments, "--log-format=json", "--no-use-colors"]
    # The log file keeps dbt's usual form, which takes less time to write than JSON.
    environment = {"DBT_LOG_FORMAT_FILE": "debug", **os.environ, **environment}
    if process := _waiting.pop(root, None):
        pipe, process.stdin = process.stdin, None
        assert pipe
        with suppress(BrokenPipeError), pipe:  # its output says why it has ended
            pipe.write(json.dumps([arguments, environment]))
    with process or _start(root, arguments, environment, subprocess.DEVNULL) as process:
        try:
            for line in process.stdout or ():
                try:
                    yield json.loads(line)
                except ValueError:
                    yield {
                        "info": {"name": "Output", "level": "error", "msg": line.rstrip()},
                        "data": {},
                    }
        except BaseException:
            _stop(process)
            raise
    yield {
        "info": {"name": "Exit", "level": "debug", "msg": ""},
        "data": {"status": process.returncode},
    }


def _stopped(root: Path, errors: Iterable[str]) -> str:
    text = "\n".join(["dbt stopped:", *errors])
    if _NO_TARGET.search(text) and not is_adopted(root):
        text += "\nTo add Weir's targets to a dbt project of your own, run `weir init .` in it."
    return text.replace('"dbt deps"', f'"{dbt_command(root)} deps"')


def require_parse(root: Path, events: Iterable[dict[str, Any]]) -> None:
    infos = [event["info"] for event in events]
    if not any(info["name"] == "ParsePerfInfoPath" for info in infos):
        raise UsageError(_stopped(root, (i["msg"] for i in infos if i["level"] == "error")))


def parse(settings: Settings) -> Path:
    """Writes the manifest that the DAGs are built from, and returns its path."""
    target, project = target_folder(settings.root), _project_digest(settings)
    arguments = ["parse", f"--target-path={target}", "--write-json"]
    require_parse(settings.root, dbt_events(settings, arguments))
    note_parse(settings.root, project)
    return target / "manifest.json"


def read_results(target: Path, target_name: str, causes: Mapping[str, str] | None = None) -> Build:
    results = json.loads((target / "run_results.json").read_bytes())["results"]
    for result in results:
        if result.get("batch_results") and (cause := (causes or {}).get(result["unique_id"])):
            result["message"] = f"{result['message']}: {cause}"
    return outcome_of(read_manifest(target / "manifest.json"), results, target_name)


def outcome_of(manifest: Manifest, results: Iterable[Mapping[str, Any]], target_name: str) -> Build:
    outcome = Build(manifest)
    for result in results:
        node, status = outcome.manifest.nodes.get(result["unique_id"]), result["status"]
        outcome.statuses[result["unique_id"]] = status
        if node:
            (outcome.tests if node.is_test else outcome.models)[status] += 1
        if status in _PROBLEMS:
            name = f"{node.kind.replace('_', ' ')} {node.name}" if node else result["unique_id"]
            found = outcome.warnings if status == "warn" else outcome.failures
            message = (result["message"] or status).strip()
            if node and node.is_test:
                message = explained(node, status, message, manifest, target_name)
                if status != "warn":
                    outcome.failed_tests[node.id] = f"{name}: {message}"
            found.append(f"{name}: {message}")
    return outcome


@dataclass
class _Log:
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # dbt's words for each selector that matches nothing.
    unmatched: list[str] = field(default_factory=list)
    # By node id. The result of a microbatch model says only that a batch failed.
    causes: dict[str, str] = field(default_factory=dict)
    has_parsed: bool = False
    status: int = 0


def _follow(events: Iterable[dict[str, Any]], on_step: Callable[[str], None]) -> _Log:
    log = _Log()
    for event in events:
        info, data = event["info"], event["data"]
        log.has_parsed |= info["name"] == "FoundStats"
        if info["name"] == "GenericExceptionOnRun":
            log.causes.setdefault(data["unique_id"], data["exc"])
        if info["name"] == "MainEncounteredError":  # it outweighs what came before
            log.errors = [info["msg"]]
        elif info["level"] == "error":
            log.errors.append(info["msg"])
        elif info["name"].startswith("AdapterEvent") and data["name"] == "Weir":
            log.notes.append(data["base_msg"])
        elif info["name"] == "NoNodesForSelectionCriteria":
            log.unmatched.append(info["msg"])
        elif info["name"] == "Exit":
            log.status = data["status"]
        elif info["name"] == "LogStartLine" and "hook" not in data["description"]:
            on_step(f"dbt {data['index']}/{data['total']}: {data['node_info']['node_name'][:60]}")
    return log


def build(
    settings: Settings,
    sources: Sequence[str],
    options: RunOptions,
    on_step: Callable[[str], None] = lambda step: None,
) -> Build:
    """Builds what has changed of the selection, or else of what descends from the sources, with
    all that this needs. With neither, it builds all that has changed."""
    target, project = target_folder(settings.root), _project_digest(settings)
    (target / "run_results.json").unlink(missing_ok=True)
    arguments = ["build", f"--target-path={target}", "--write-json"]
    arguments += ["--full-refresh"] if options.full_refresh else []
    selectors = options.select or [f"@source:{source}" for source in sources]
    arguments += [f"--select={selector}" for selector in selectors]
    on_step("Starting dbt")
    request = BuildRequest(options.builds_all, adds_needs=bool(options.select))
    release(settings)
    with requesting(request) as folder:
        log = _follow(dbt_events(settings, arguments, **{VARIABLE: str(folder)}), on_step)
        plan = read_plan(folder)
    hold(settings)
    status, errors = log.status, log.errors
    if plan and not plan.reasons and status >= 0:  # a project may make an error of "Nothing to do"
        outcome, status = Build(read_manifest(target / "manifest.json")), 0
    elif plan and (target / "run_results.json").exists() and status >= 0:
        outcome = read_results(target, settings.target, log.causes)
    else:
        is_data = status < 0 or (log.has_parsed and bool(plan or not options.select))
        raise (DataError if is_data else UsageError)(_why_stopped(settings.root, errors, status))
    note_parse(settings.root, project)
    outcome.notes = log.notes
    outcome.warnings += dict.fromkeys(log.unmatched if options.select else ())
    # 1 stands for the failures of nodes; an error in a hook, for one, is in no result.
    if status > 1 or (status and not outcome.failures):
        outcome.failures.append(_why_stopped(settings.root, errors, status))
    return outcome.follow(plan)


def _why_stopped(root: Path, errors: list[str], status: int) -> str:
    ending = f"It was ended by signal {-status}." if status < 0 else f"Its exit status is {status}."
    return _stopped(root, [*errors, ending] if status < 0 or not errors else errors)
