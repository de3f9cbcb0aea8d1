"""Keeps a panic of Polars off the screen.

Polars panics where damage makes a length point past the data. Rust writes that straight to the
process's standard error before Python hears of it, and has no setting against it.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from tempfile import TemporaryFile
from threading import Lock

_STDERR = 2
_PANIC = b"\nthread '"


@contextmanager
def _held_back() -> Iterator[None]:
    with TemporaryFile() as held, os.fdopen(os.dup(_STDERR), "wb") as real:
        os.dup2(held.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(real.fileno(), _STDERR)
            held.seek(0)
            real.write(held.read().partition(_PANIC)[0])


class _Hidden:
    """Threads share standard error, so the first to come diverts it and the last restores it."""

    def __init__(self) -> None:
        self._lock, self._diversion, self._users = Lock(), ExitStack(), 0

    def __enter__(self) -> None:
        with self._lock, suppress(OSError):  # there may be no standard error, or no room
            self._users += 1
            if self._users == 1:
                self._diversion.enter_context(_held_back())

    def __exit__(self, *_: object) -> None:
        with self._lock, suppress(OSError):
            self._users -= 1
            if not self._users:
                self._diversion.close()


hidden_panics = _Hidden()
