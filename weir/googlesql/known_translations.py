"""Holds encoded translations, by a digest of all that they were made from."""

from pathlib import Path
from threading import Lock

import duckdb
import sqlglot

from weir.kept import keep, read_kept

_MOST_BYTES = 8_000_000
_RELEASES = f"{duckdb.__version__} {sqlglot.__version__}"  # type: ignore[attr-defined]


class KnownTranslations:
    """When it is full, it forgets those that were used longest ago."""

    def __init__(self) -> None:
        self._entries: dict[bytes, bytes] = {}
        self._size, self._has_new, self._lock = 0, False, Lock()

    def get(self, key: bytes) -> bytes | None:
        return self._entries.get(key)

    def use(self, key: bytes, entry: bytes) -> None:
        with self._lock:
            before = self._entries.pop(key, b"")
            self._entries[key] = entry
            self._size += len(entry) - len(before)
            self._has_new |= entry != before
            while self._size > _MOST_BYTES:
                self._size -= len(self._entries.pop(next(iter(self._entries))))

    def load(self, file: Path) -> None:
        self._entries = read_kept(file, dict[bytes, bytes], _RELEASES) or {}
        self._size, self._has_new = sum(map(len, self._entries.values())), False

    def save(self, file: Path) -> None:
        if self._has_new:
            keep(file, self._entries, _RELEASES)
