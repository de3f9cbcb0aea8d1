"""What all connections to one open database share. No other process can change it meanwhile."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from threading import RLock
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

import duckdb

from weir.googlesql.callback import note_views
from weir.googlesql.known_stamps import KnownStamps
from weir.googlesql.known_translations import KnownTranslations

FACTS = "main.bq_catalog"
# By space, schema and name, as JSON. None until their table exists.
StoredFacts = dict[tuple[str, str, str], str] | None

# DuckDB does not tell whether two connections are to the same open database. So each is marked in
# a setting that lasts until it closes, and that is idle since no extension is ever installed.
_MARK = "autoinstall_extension_repository"
_SETTINGS = """
    SET autoinstall_known_extensions = false;
    SET autoload_known_extensions = false;
"""
_ABOUT = """
    SELECT database_name, coalesce(path, ''), path IS NOT NULL AND NOT readonly
    FROM duckdb_databases() WHERE database_name = current_database()
"""
# Two threads that stored the same macro, schema or table at once would conflict.
SHARED = RLock()


@dataclass
class Database:
    # What is committed. A change makes a new dict, so a transaction can keep the one it began with.
    facts: StoredFacts
    name: str
    # Empty if it is in memory.
    path: str
    is_writable_file: bool
    # By view: a text of all that it read when it was last bound, and the columns that it then had.
    views: dict[Hashable, tuple[str, list[Any] | None]] = field(default_factory=dict)
    stamps: KnownStamps = field(default_factory=KnownStamps)
    translations: KnownTranslations = field(default_factory=KnownTranslations)
    _sessions: int = 0

    def _kept(self, name: str) -> Path:
        return Path(f"{self.path}.cache", name)

    def enter(self) -> None:
        """The first session takes up what the last one left, also that of another process."""
        with SHARED:
            self._sessions += 1
            if self._sessions == 1 and self.path:
                self.stamps.load(Path(self.path), self._kept("stamps"))
                self.translations.load(self._kept("translations"))

    def leave(self, connection: duckdb.DuckDBPyConnection) -> None:
        with SHARED:
            self._sessions -= 1
            if not self._sessions and self.is_writable_file:
                self.stamps.save(Path(self.path), self._kept("stamps"), connection)
                self.translations.save(self._kept("translations"))


_OPEN = WeakValueDictionary[str, Database]()


def database_of(connection: duckdb.DuckDBPyConnection) -> Database:
    with SHARED:
        [(mark,)] = connection.execute(f"SELECT current_setting('{_MARK}')").fetchall()
        if (database := _OPEN.get(mark)) is None:
            connection.execute(f"{_SETTINGS} SET GLOBAL {_MARK} = '{(mark := uuid4().hex)}'")
            [about] = connection.execute(_ABOUT).fetchall()
            database = _OPEN[mark] = Database(_read_facts(connection), *about)
            note_views(connection)
        return database


def _read_facts(connection: duckdb.DuckDBPyConnection) -> StoredFacts:
    try:
        return {row[:3]: row[3] for row in connection.execute(f"FROM {FACTS}").fetchall()}
    except duckdb.CatalogException:
        return None
