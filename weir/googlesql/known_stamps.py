"""Remembers each table's stamp until the table is written, since a checksum reads all its rows.

While Weir has the file open, no other process can write, and each statement of Weir's own is noted
here. From one opening to the next, the stamps stand only if the file is untouched.
"""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from threading import RLock

import duckdb

from weir.kept import keep, read_kept
from weir.sql import Relation

_PART = r'"(?:[^"]|"")*+"|\w+'
_WRITES_NO_ROWS = re.compile(
    r"\s*(SELECT|FROM|DESCRIBE|SET|RESET|COMMENT|DROP MACRO|COPY(?= \()"
    r"|CREATE (OR REPLACE +)?(TEMP|MACRO|SCHEMA))\s",
    re.IGNORECASE,
)
_WRITES_ONE_TABLE = re.compile(
    r"\s*(?:INSERT INTO|UPDATE|DELETE FROM|MERGE INTO"
    r"|(?:CREATE(?: OR REPLACE)?|ALTER|DROP) (?:TABLE|VIEW)(?: IF(?: NOT)? EXISTS)?+)"
    rf" (?:(?:{_PART})\.)??(?:({_PART})\.)?({_PART})(?:\s|$)",
    re.IGNORECASE,
)
_ALL = "*"

ReadStamps = Callable[[Collection[Relation]], Mapping[Relation, str]]


def _key(dataset: str, name: str) -> str:
    """The same for a table and for the hidden one that holds a part of it, as NAME$rest."""
    return f"{dataset}.{name.partition('$')[0]}".lower().replace('"', "")


def written_by(statement: str) -> str | None:
    """What to forget after one of DuckDB's statements. In doubt, that is everything."""
    if _WRITES_NO_ROWS.match(statement):
        return None
    found = _WRITES_ONE_TABLE.match(statement)
    return _key(found[1] or "main", found[2]) if found else _ALL


def _state(database: Path) -> str | None:
    """Any write changes it. None if the file system's clock is too coarse to show that, or if a
    part of the database is in its log. To read the file itself would release its lock."""
    log = Path(f"{database}.wal")
    with suppress(OSError):
        found = database.stat()
        if found.st_ctime_ns % 1_000_000 and not (log.exists() and log.stat().st_size):
            times = found.st_mtime_ns, found.st_ctime_ns
            return str((duckdb.__version__, found.st_ino, found.st_size, *times))
    return None


class KnownStamps:
    def __init__(self) -> None:
        # A stamp goes into the list that was there before it was read. So if a write came between,
        # it goes nowhere.
        self._places: dict[str, list[tuple[Relation, str]]] = {}
        self._loaded: object = None
        self.writes, self._lock = 0, RLock()

    def read(self, tables: Collection[Relation], read_anew: ReadStamps) -> dict[Relation, str]:
        places = {table: self._places.setdefault(_key(*table), []) for table in tables}
        known = {t: stamp for t, place in places.items() for name, stamp in place if name == t}
        new = read_anew([table for table in places if table not in known])
        for table, stamp in new.items():
            places[table].append((table, stamp))
        return {**known, **new}

    def forget(self, written: str) -> None:
        with self._lock:
            self.writes += 1
            if written == _ALL:
                self._places.clear()
            self._places.pop(written, None)

    def follow(self, own: "OwnStamps", has_committed: bool) -> None:
        """After a COMMIT. What the transaction saw stands if no other has written meanwhile."""
        with self._lock:
            stands = has_committed and self.writes == own.writes_before
            for written in own.written:
                self.forget(written)
            if stands:
                self._places.update({key: place for key, place in own._places.items() if place})

    def _all(self) -> list[tuple[Relation, str]]:
        return [entry for place in self._places.values() for entry in place]

    def load(self, database: Path, file: Path) -> None:
        """Call with the database open, before anything is written."""
        state, self._places = _state(database), {}
        for table, stamp in (state and read_kept(file, list[tuple[Relation, str]], state)) or ():
            self._places.setdefault(_key(*table), []).append((table, stamp))
        self._loaded = state, self._all()

    def save(self, database: Path, file: Path, connection: duckdb.DuckDBPyConnection) -> None:
        """Call before it is closed, since another process may write from then on."""
        if (stamps := self._all()) and self._loaded != (_state(database), stamps):
            with suppress(duckdb.Error):
                connection.execute("CHECKPOINT")  # which closing would do
                if state := _state(database):
                    keep(file, stamps, state)


class OwnStamps(KnownStamps):
    """Those of an open transaction, which sees other rows than all other connections do."""

    def __init__(self, shared: KnownStamps) -> None:
        super().__init__()
        self.writes_before, self.written = shared.writes, set[str]()

    def forget(self, written: str) -> None:
        super().forget(written)
        self.written.add(written)
