"""A table whose rows lie partly in Parquet files beside the database, which spares copying them.

To GoogleSQL it is a table like any other. In DuckDB it is a view of the files and of a hidden
table, which takes all later rows. No file is ever changed: its rows move into the hidden table
first, or into new files if they are long. The view and its list of files change in the statement's
transaction, and `tidy` deletes files afterwards.
"""

import json
import os
import shutil
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from threading import RLock
from uuid import uuid4

import duckdb

from beam_ingest.model import long_rows
from weir.googlesql.catalog import REST, Catalog, Facts, Name
from weir.googlesql.database import FACTS
from weir.googlesql.duck_sql import native_glob, native_name, native_text

_SPACE, _OWN_FOLDER = "linked", Name("main", "")
_FILE, _ROW = "_weir_file", "file_row_number"
# Hold it from `link` or `write_files` until the transaction ends, or another thread's `tidy` would
# delete the files.
LINKING = RLock()
# The variable by which a connection says that it holds the lock, and that `delete` may write files.
MAY_WRITE = "weir_may_write_files"
# A change to one row writes at most so much again.
_FILE_BYTES = 64 << 20
_VECTOR_ROWS = 2048


def _root(catalog: Catalog) -> Path:
    return Path(f"{catalog.path}.files").absolute()


def locate(catalog: Catalog) -> str:
    """Each connection finds the files from where the database is now, so a project can move."""
    return f"SET VARIABLE weir_files = {native_glob(f'{_root(catalog)}/')};"


def own_folder(catalog: Catalog) -> Path:
    """One for each database, as another may have stood under this name and come back."""
    if not (own := catalog.facts(_SPACE, _OWN_FOLDER)):
        catalog.store_facts(_SPACE, _OWN_FOLDER, own := {"folder": uuid4().hex})
    (folder := _root(catalog) / str(own["folder"])).mkdir(parents=True, exist_ok=True)
    return folder


def write_files(catalog: Catalog, query: str, are_long: bool = True) -> list[str]:
    """Its rows in any order. The files last until `tidy`, unless a table links them."""
    # A dictionary would hide from `long_bytes` how long the values are that repeat.
    dictionary = 0 if are_long else _VECTOR_ROWS
    [(_, paths)] = catalog.rows(f"""
        COPY ({query}) TO {native_text(str(own_folder(catalog)))} (
            FORMAT parquet, COMPRESSION uncompressed, PARQUET_VERSION v2,
            DICTIONARY_SIZE_LIMIT {dictionary}, WRITE_BLOOM_FILTER false,
            ROW_GROUP_SIZE_BYTES {long_rows.ROW_GROUP_BYTES}, FILE_SIZE_BYTES {_FILE_BYTES},
            APPEND, RETURN_FILES
        )
    """)
    return list(paths)


def long_bytes(catalog: Catalog, paths: str) -> dict[str, int]:
    """By the name of each file with long rows, their size. `paths` is a list in DuckDB's SQL."""
    return dict(
        catalog.rows(f"""
            SELECT parse_filename(file_name), sum(row_group_bytes) FROM parquet_metadata({paths})
            WHERE column_id = 0 AND row_group_bytes > row_group_num_rows * {long_rows.ROW_BYTES}
            GROUP BY 1
        """)
    )


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _keep(paths: Sequence[str], folder: Path) -> list[str]:
    """Gives the files second names, so that they outlast their first ones and a loss of power."""
    kept = [folder / f"{uuid4().hex}.parquet" for _ in paths]
    for path, target in zip(paths, kept, strict=True):
        try:
            os.link(path, target)
        except OSError:  # as on another disk
            shutil.copyfile(path, target)
    for each in (*kept, folder, *folder.parents[:2]):
        _sync(each)
    return [f"{folder.name}/{each.name}" for each in kept]


def _files(facts: Facts) -> list[str]:
    """Its `parts` are lists of files, by the values that are selected from them."""
    return [file for files in facts.get("parts", {}).values() for file in files]


def _is_view(catalog: Catalog, name: Name) -> bool:
    place = ", ".join(map(native_text, name.key))
    return bool(
        catalog.rows(
            "SELECT 1 FROM duckdb_views() WHERE database_name = current_database()"
            f" AND (lower(schema_name), lower(view_name)) = ({place})"
        )
    )


def linked_tables(catalog: Catalog) -> dict[Name, str]:
    """By name in lower case, a digest that stands for the rows in its files."""
    return {
        name: sha256(json.dumps(facts["parts"]).encode()).hexdigest()[:32]
        for name, facts in catalog.all_facts(_SPACE).items()
        if name != _OWN_FOLDER
    }


class LinkedTable:
    """Any table. Where it has no files, `target` is the table itself, and there is none to move."""

    def __init__(self, catalog: Catalog, name: Name) -> None:
        self._catalog, self._facts = catalog, catalog.facts(_SPACE, name)
        if self._facts and not _is_view(catalog, name):  # another program has dropped it
            self._facts = {}
        self._name = Name(*self._facts.get("name", name))
        self._quoted = catalog.quoted(self._name)
        self._rest = self._name._replace(name=self._name.name + REST)

    @property
    def files(self) -> list[str]:
        return _files(self._facts)

    @property
    def target(self) -> str:
        """What DuckDB's own statements write to."""
        return self._catalog.quoted(self._rest) if self.files else self._quoted

    def long_files(self) -> list[str]:
        found = long_bytes(self._catalog, self._paths(self.files)) if self.files else {}
        return [file for file in self.files if Path(file).name in found]

    def _paths(self, files: Sequence[str]) -> str:
        # Other programs set no variable, and look where Weir last saw the files.
        root = f"coalesce(getvariable('weir_files'), {native_glob(self._facts['root'] + '/')})"
        return f"[{', '.join(f'{root} || {native_text(file)}' for file in files)}]"

    def _parts(self, files: Collection[str]) -> dict[str, list[str]]:
        chosen = set(files)
        parts = ((v, [f for f in own if f in chosen]) for v, own in self._facts["parts"].items())
        return {values: own for values, own in parts if own}

    def _select(self, files: Collection[str], more: str = "") -> str:
        return " UNION ALL ".join(
            f"SELECT {values}{more} FROM read_parquet({self._paths(own)},"
            f" hive_partitioning = false, union_by_name = true, filename = '{_FILE}')"
            for values, own in self._parts(files).items()
        )

    def _hold(self, files: Collection[str]) -> None:
        """Keeps only these of its files. With none, it is a plain table again."""
        catalog, name = self._catalog, self._name
        facts = catalog.facts("table", name)
        if files:
            self._facts |= {"parts": self._parts(files), "root": str(_root(catalog))}
            catalog.rows(
                f"CREATE OR REPLACE VIEW {self._quoted} AS {self._select(files)}"
                f" UNION ALL FROM {self.target}"
            )
            facts["kind"] = "BASE TABLE"
        else:
            catalog.rows(f"DROP VIEW {self._quoted}")
            catalog.rows(f"ALTER TABLE {self.target} RENAME TO {native_name(name.name)}")
            self._facts = {}
            del facts["kind"]
        catalog.store_facts("table", name, facts)
        catalog.store_facts(_SPACE, name, self._facts)

    def _move_in(self, files: Sequence[str]) -> None:
        if files:
            self._catalog.rows(f"INSERT INTO {self.target} {self._select(files)}")

    def _selected(self, values: Mapping[str, str]) -> str:
        return ", ".join(
            f"{values.get(name.lower(), '[]' if kind.id == 'list' else 'null')}::{kind}"
            f" as {native_name(name)}"
            for name, kind in self._catalog.columns(self._name) or ()
        )

    def columns(self) -> dict[str, str]:
        """As `link` takes them, for files that hold the table's own columns."""
        return {n.lower(): native_name(n) for n, _ in self._catalog.columns(self._name) or ()}

    def link(self, paths: Sequence[str], values: Mapping[str, str]) -> None:
        """Adds the rows of Parquet files. `values` are by name in lower case; others stay empty."""
        catalog, selected = self._catalog, self._selected(values)
        with catalog.atomic():
            files = _keep(paths, own_folder(catalog))
            if not self.files:
                catalog.rows(f"DROP TABLE IF EXISTS {catalog.quoted(self._rest)}")
                catalog.rows(f"ALTER TABLE {self._quoted} RENAME TO {native_name(self._rest.name)}")
                self._facts = {"name": self._name, "parts": {}}
            self._facts["parts"].setdefault(selected, []).extend(files)
            self._hold(self.files)

    def unlink(self, keeps_rows: bool = True) -> None:
        if self.files:
            with self._catalog.atomic():
                self._move_in(self.files if keeps_rows else ())
                self._hold(())

    def take_out(self, files: Sequence[str], values: str) -> list[str]:
        """Moves these files' rows out of the table, as `values` selects them, into other files."""
        paths = write_files(self._catalog, f"SELECT {values} FROM ({self._select(files)})")
        self._hold([file for file in self.files if file not in files])
        return paths

    def overgrown(self, from_bytes: int) -> str | None:
        """A query of the last rows in DuckDB's own storage, if one vector of them has that size."""
        catalog, columns = self._catalog, self.columns()
        if "rowid" in columns:  # which hides DuckDB's own
            return None
        last = f"SELECT rowid FROM {self.target} ORDER BY rowid DESC LIMIT {_VECTOR_ROWS}"
        [(first,)] = catalog.rows(f"SELECT coalesce(min(rowid), 0) FROM ({last})")
        rows = f"FROM {self.target} WHERE rowid >= {first}"
        sizes = ", ".join(f"coalesce(sum(strlen({name}::VARCHAR)), 0)" for name in columns.values())
        return rows if sum(catalog.rows(f"SELECT {sizes} {rows}")[0]) >= from_bytes else None

    def move_out(self, overgrown: str) -> None:
        with self._catalog.atomic():
            paths = write_files(self._catalog, overgrown)
            self._catalog.rows(f"DELETE {overgrown}")
            self.link(paths, self.columns())

    def _to_rewrite(self, files: Collection[str]) -> list[str]:
        catalog = self._catalog
        if not (files and catalog.rows(f"SELECT getvariable('{MAY_WRITE}')")[0][0]):
            return []
        if _ROW in self.columns():  # which hides DuckDB's own
            return []
        return [file for file in self.long_files() if file in files]

    def _write_without(self, files: Sequence[str], chosen: str) -> list[str]:
        """Only the rows' places are joined, so that no long value is gathered."""
        rows = f"({self._select(files, f', {_FILE}, {_ROW}')})"
        return write_files(
            self._catalog,
            f"SELECT * EXCLUDE ({_FILE}, {_ROW}) FROM {rows}"
            f" ANTI JOIN (SELECT {_FILE}, {_ROW} FROM {rows} {chosen}) USING ({_FILE}, {_ROW})",
        )

    def delete(self, alias: str, condition: str) -> int:
        """Only a file that loses some of its rows, and not all, is copied."""
        catalog, files = self._catalog, self.files
        catalog.define(condition)
        chosen = f"AS {native_name(alias)} WHERE {condition}"
        if not files:
            return int(catalog.rows(f"DELETE FROM {self.target} {chosen}")[0][0])
        found = catalog.rows(f"""
            SELECT parse_filename(file_name), lost, num_rows
            FROM parquet_file_metadata({self._paths(files)}) JOIN (
                SELECT {_FILE}, count(*) AS lost FROM ({self._select(files, f", {_FILE}")}) {chosen}
                GROUP BY 1
            ) ON parse_filename({_FILE}) = parse_filename(file_name)
        """)
        by_name = {Path(file).name: file for file in files}
        losses = {by_name[name]: lost for name, lost, _ in found}
        partial = [by_name[name] for name, lost, rows in found if lost < rows]
        rewritten = self._to_rewrite(partial)
        with catalog.atomic():
            remains = self._write_without(rewritten, chosen) if rewritten else []
            if moved := [file for file in partial if file not in rewritten]:
                self._move_in(moved)
                self._hold([file for file in files if file not in moved])
            # The condition may read the table, so the other files go last.
            [(count,)] = catalog.rows(f"DELETE FROM {self.target} {chosen}")
            if remains:
                self.link(remains, self.columns())
            if gone := losses.keys() - moved:
                self._hold([file for file in self.files if file not in gone])
        return int(count + sum(losses[file] for file in gone))

    def follow(self, root: Path) -> None:
        """Shows other programs the way, if the database has moved."""
        if self.files and self._facts["root"] != str(root):
            with self._catalog.atomic():
                self._hold(self.files)


def tidy(connection: duckdb.DuckDBPyConnection) -> None:
    """Deletes the files that no table has. A cursor of its own sees only what was committed."""
    with LINKING, connection.cursor() as cursor:
        catalog = Catalog(cursor)
        if not (own := catalog.facts(_SPACE, _OWN_FOLDER)):
            return
        # Not the facts that are kept in memory, which would miss a commit that lost its answer.
        stored = catalog.rows(f"SELECT facts FROM {FACTS} WHERE space = '{_SPACE}'")
        root = _root(catalog)
        used = {root / file for (facts,) in stored for file in _files(json.loads(facts))}
        for path in set((root / own["folder"]).glob("*.parquet")) - used:
            with suppress(OSError):
                path.unlink()
        for name in linked_tables(catalog):
            LinkedTable(catalog, name).follow(root)
