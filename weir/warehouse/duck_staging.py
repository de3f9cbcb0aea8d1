"""Staged Parquet files in the local warehouse: read through a view, and perhaps kept."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from weir.googlesql.catalog import Catalog, Name, Table
from weir.googlesql.duck_sql import native_glob, native_name, native_text
from weir.googlesql.linked_files import LinkedTable, long_bytes, write_files
from weir.warehouse.base import StagedRows

# Less is copied in a moment, and then each query is spared the opening of the files.
LINKED_FROM_BYTES = 4 << 20
# Each file may hold a number column in a smaller type of its own, and text may be marked as JSON.
_CASTS = {
    "int64": "::bigint",
    "numeric": "::decimal(38, 9)",
    "string": "::varchar",
    "json": "::json",
}


def _lowered(by_name: Mapping[str, object]) -> dict[str, str]:
    return {name.lower(): str(value) for name, value in by_name.items()}


@dataclass(frozen=True)
class StagedFiles:
    name: str
    paths: Sequence[str]
    # By column, what selects it from the files.
    values: Mapping[str, str]

    @classmethod
    def of_extract(cls, name: str, paths: Sequence[str], columns: Mapping[str, str]) -> Self:
        values = {name: native_name(name) + _CASTS.get(kind, "") for name, kind in columns.items()}
        return cls(name, paths, values)

    @classmethod
    def of_query(
        cls, catalog: Catalog, name: str, query: str, are_long: bool, parted: Self | None = None
    ) -> Self:
        """Writes the files. The query is in DuckDB's SQL, and runs for each file of `parted`."""
        # Under other names, so that none hides those that `numbered` reads.
        columns = {f"c{number}": column for number, column in enumerate(catalog.bind(query))}
        renamed = f"from ({query}) as _written({', '.join(columns)})"
        parts = parted._show_each(catalog) if parted else [None]
        paths = [path for _ in parts for path in write_files(catalog, renamed, are_long)]
        return cls(name, paths, {own: f"{c}::{kind}" for c, (own, kind) in columns.items()})

    def numbered(self) -> Self:
        """For the files of a query. DuckDB's `row_number` would gather all rows first."""
        number = "(file_index::bigint << 32) + file_row_number"
        return replace(self, values={**self.values, "_number": number})

    @property
    def _listed(self) -> str:
        return f"[{', '.join(map(native_glob, self.paths))}]"

    def show(self, catalog: Catalog, where: str = "") -> None:
        """As a view of its name."""
        values = ", ".join(f"{value} as {native_name(name)}" for name, value in self.values.items())
        rows = f"read_parquet({self._listed}, hive_partitioning = false, union_by_name = true)"
        view = native_name(self.name)
        catalog.rows(f"create or replace temp view {view} as select {values} from {rows}{where}")

    def _show_each(self, catalog: Catalog) -> Iterator[None]:
        for number in range(len(self.paths)):
            self.show(catalog, f" where file_index = {number}")
            yield
        self.show(catalog)

    def long_bytes(self, catalog: Catalog) -> int:
        return sum(long_bytes(catalog, self._listed).values())

    def has_many_long_rows(self, catalog: Catalog) -> bool:
        return self.is_large and self.long_bytes(catalog) >= max(LINKED_FROM_BYTES, 1)

    @property
    def is_large(self) -> bool:
        return sum(Path(path).stat().st_size for path in self.paths) >= LINKED_FROM_BYTES

    def are_worth_keeping(self, catalog: Catalog, rows: StagedRows) -> bool:
        """A merge would soon have to copy short rows, and files of many loads slow each query."""
        is_unwanted = rows.is_merged_into or LinkedTable(catalog, Name(*rows.table)).files
        return self.is_large and (not is_unwanted or self.has_many_long_rows(catalog))

    def _fit(self, catalog: Catalog, rows: StagedRows, table: Table) -> bool:
        """Whether an insert stores each value as it is, and a view can stand for the table."""
        given = _lowered(dict(catalog.columns(Name("", self.name)) or ()))
        stored = _lowered(table.columns)
        arrays = {name.lower() for name, kind in table.columns.items() if kind.id == "list"}
        return (
            all(given[name] == stored.get(name) for name in map(str.lower, rows.columns))
            and stored.keys() >= rows.constants.keys()
            and table.kind == "BASE TABLE"
            and all(name in arrays and text == "[]" for name, text in table.defaults.items())
            and not (table.required or table.description or table.descriptions)
        )

    def link(self, catalog: Catalog, rows: StagedRows) -> bool:
        """Whether the table took the files, in place of a copy of their rows."""
        name = Name(*rows.table)
        if not self.are_worth_keeping(catalog, rows):
            return False
        if not ((table := catalog.table(None, *name)) and self._fit(catalog, rows, table)):
            return False
        own = _lowered(self.values)
        values = {column: own[column] for column in map(str.lower, rows.columns)}
        values |= {column: native_text(str(value)) for column, value in rows.constants.items()}
        LinkedTable(catalog, name).link(self.paths, values)
        return True
