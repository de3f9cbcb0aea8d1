"""Starts a module that parses the project offline, which changes how dbt works for good."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from beam_ingest.errors import DataError, UsageError
from weir.deploy.production import read_production
from weir.project.declarations import read_declarations
from weir.project.layout import dbt_variables
from weir.project.settings import Settings
from weir.steps.build import NO_TELEMETRY

_T = TypeVar("_T")


def offline_variables(settings: Settings) -> dict[str, str]:
    """The settings with which the project is read: on the local target, those of production."""
    declarations = read_declarations(settings.root).checked()
    variables = {} if settings.is_cloud else read_production(settings.root, declarations).variables
    # A warehouse that is in use is left out of the check, and not waited for.
    return variables | {"WEIR_LOCK_TIMEOUT": "2"}


def offline_environment(root: Path, variables: Mapping[str, str]) -> dict[str, str]:
    return {**os.environ, **variables, **NO_TELEMETRY, **dbt_variables(root)}


def run_module(
    module: str,
    root: Path,
    target: str,
    variables: Mapping[str, str],
    result: type[_T],
    show: Callable[[str], None],
) -> _T:
    """The module gets the target and a folder, in which `answer` leaves its result."""
    with tempfile.TemporaryDirectory() as scratch:
        with (
            (log := Path(scratch, "log")).open("wb") as errors,
            subprocess.Popen(
                [sys.executable, "-P", "-m", module, target, scratch],
                cwd=root,
                env=offline_environment(root, variables),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                encoding="utf-8",
                errors="replace",
            ) as process,
        ):
            for line in process.stdout or ():
                show(line.rstrip())
        if process.returncode:
            raise DataError(f"Reading the project stopped:\n{log.read_text('utf-8', 'replace')}")
        if (refusal := Path(scratch, "refusal.txt")).exists():
            raise UsageError(refusal.read_text("utf-8"))
        return msgspec.json.decode(Path(scratch, "report.json").read_bytes(), type=result)
