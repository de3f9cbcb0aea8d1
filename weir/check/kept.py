"""What a check leaves for the next, which stands only with the same libraries."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from weir import kept
from weir.project.fingerprints import digest

_T = TypeVar("_T")
_LIBRARIES = ("zetasql", "dbt-core", "dbt-common", "dbt-adapters", "dbt-bigquery", "jinja2")
# A shell changes these from one command to the next.
_OF_THE_SHELL = ("_", "OLDPWD")


@cache
def _releases() -> str:
    return str([*map(version, _LIBRARIES)])


def environment_digest(environment: Mapping[str, str]) -> str:
    return digest(sorted(item for item in environment.items() if item[0] not in _OF_THE_SHELL))


def read_kept(file: Path, kind: type[_T], key: str = "") -> _T | None:
    return kept.read_kept(file, kind, _releases() + key)


def keep(file: Path, value: Any, key: str = "") -> None:
    kept.keep(file, value, _releases() + key)
