"""Keeps the local warehouse open between steps. Opening it anew reads its whole catalog."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from weir.project.settings import Settings
from weir.warehouse import connect

# By the project's folder. None while it is not held.
_kept: dict[Path, ExitStack | None] = {}


@contextmanager
def keeping_open(settings: Settings) -> Iterator[None]:
    """Outside of this, `hold` does nothing."""
    if not settings.is_cloud:
        _kept[settings.root] = None
    try:
        yield
    finally:
        if held := _kept.pop(settings.root, None):
            held.close()


def hold(settings: Settings) -> None:
    if settings.root in _kept and not _kept[settings.root]:
        (held := ExitStack()).enter_context(connect(settings))
        _kept[settings.root] = held


def release(settings: Settings) -> None:
    if held := _kept.get(settings.root):
        _kept[settings.root] = None
        held.close()
