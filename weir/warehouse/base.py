"""What the steps need of a warehouse."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

from beam_ingest.errors import DataError
from weir.sql import Relation
from weir.warehouse.layouts import Layouts

if TYPE_CHECKING:
    import pyarrow as pa

# The dataset for tables that Weir needs only during a step.
STAGING = "weir_staging"
# The one for the published versions of marts, which is not for their readers.
VERSIONS = "weir_versions"

StageQuery = Callable[[str, str], str]


class WarehouseError(DataError):
    """The warehouse refused a statement, or could not be reached."""


@dataclass(frozen=True)
class TableLayout:
    columns: Mapping[str, str]
    partition_by: str | None = None
    cluster_by: Sequence[str] = ()


@dataclass(frozen=True)
class MartCopies:
    """By mart: a table with its rows that nothing else writes, or why there is none."""

    tables: Mapping[Relation, Relation]
    refused: Mapping[Relation, str]
    # The stamp of each mart, taken no earlier than its rows.
    stamps: Mapping[Relation, str | None]


@dataclass(frozen=True)
class Origin:
    """What a published table comes from."""

    mart: Relation
    sets_grants: bool = False
    may_replace_view: bool = False
    # It is a kept version, and has no say in who may read the published table.
    is_version: bool = False


class StagedRows(NamedTuple):
    """All rows of a table expression, on their way into a table."""

    # Perhaps just what `stage_files` returned.
    staged: str
    table: Relation
    # Those that keep their staged values, and those in which every row gets the same.
    columns: Sequence[str]
    constants: Mapping[str, str | datetime]
    # Whether later loads will replace rows here and there.
    is_merged_into: bool = False


class FileInsert(str):
    """An INSERT that says what it adds, so that a warehouse may keep the files instead."""

    rows: StagedRows

    def __new__(cls, sql: str, rows: StagedRows) -> Self:
        self = super().__new__(cls, sql)
        self.rows = rows
        return self


class InParts(str):
    """A query that may run once for each part of a staged table, as all results add up to its own.

    Then the table can be the right side of a join, however long its rows are.
    """

    staged: str

    def __new__(cls, sql: str, staged: str) -> Self:
        self = super().__new__(cls, sql)
        self.staged = staged
        return self


class Update(str):
    """An UPDATE of one column, with the parts of a DELETE and an INSERT that do the same.

    The table is `stored`. `joined` is another one, with its alias, in which no row meets two.
    """

    table: Relation
    # A query of the rows as they become, and the statement that deletes them as they are.
    changed: str
    delete: str

    def __new__(
        cls, table: Relation, column: str, value: str, condition: str, joined: str = ""
    ) -> Self:
        rows, others = f"{table} as stored", f" from {joined}" if joined else ""
        self = super().__new__(
            cls, f"update {rows} set {column} = {value}{others} where {condition}"
        )
        self.table = table
        self.changed = f"""select stored.* replace ({value} as {column})
            from {", ".join(filter(None, (rows, joined)))} where {condition}"""
        is_met = f"exists (select 1{others} where {condition})" if joined else condition
        self.delete = f"delete from {rows} where {is_met}"
        return self


class Warehouse(Protocol):
    @property
    def layouts(self) -> Layouts | None:
        """None where the way that a table lies costs nothing."""

    def own(self, dataset: str, name: str) -> Relation:
        """Where this target writes a table."""

    def rows(self, sql: str) -> list[tuple[Any, ...]]: ...

    def batches(self, sql: str) -> tuple["pa.Schema", Iterator["pa.RecordBatch"]]: ...

    def transaction(self, statements: Sequence[str]) -> None: ...

    def columns(self, relation: Relation) -> dict[str, str] | None:
        """GoogleSQL types by lower-case name, or None if there is no such table."""

    def all_columns(self, relations: Collection[Relation]) -> dict[Relation, dict[str, str]]:
        """The columns of those that exist, sooner than one at a time."""

    def tables(self, dataset: str) -> set[str]:
        """The names of its tables, without the views."""

    def is_restricted(self, sql: str) -> bool:
        """Whether a query reads a table with policy tags or row access policies."""

    def count_rows(self, relation: Relation) -> int:
        """Of a table; 0 if there is none."""

    def stamp(self, relation: Relation) -> str | None:
        """A text that changes whenever a table's rows or a view's query do. None if it is gone."""

    def stamps(self, relations: Collection[Relation]) -> dict[Relation, str]:
        """The stamps of those that exist, in a few queries however many they are."""

    def checksum(self, sql: str) -> str | None:
        """Of a query's columns and rows, in any order. None if SQL can compare them as quickly."""

    def digest(self, values: Sequence[str]) -> str | None:
        """SQL for hexadecimal text that only equal values of the same types share. None if the
        warehouse has nothing quicker than a hash of their text."""

    def outside_stamps(self, relations: Collection[Relation]) -> dict[Relation, str | None]:
        """For tables that anything may write. One that does not exist is left out, and one whose
        rows can change without a trace, such as a view, has None."""

    def write_stamp(self, relation: Relation) -> str | None:
        """For `is_written_since`. None if the table is gone."""

    def is_written_since(self, relation: Relation, stamp: str) -> bool:
        """A change of the table's settings is no write, and nor is a partition that expires."""

    def create_dataset(self, name: str) -> None: ...

    def create(self, relation: Relation, layout: TableLayout, replace: bool = False) -> None: ...

    def add_columns(self, relation: Relation, columns: Mapping[str, str]) -> None:
        """Add those that the table lacks."""

    def add_fields(self, relation: Relation, columns: Mapping[str, str]) -> None:
        """Give these columns their types, which extend the stored ones."""

    def describe(self, relation: Relation, text: str, columns: Mapping[str, str]) -> None:
        """Give a table and its columns their descriptions, if it exists."""

    def stage_files(self, name: str, paths: Sequence[str], columns: Mapping[str, str]) -> str:
        """Make Parquet files readable for a while, and return the table's name in SQL."""

    def stage_rows(self, name: str, rows: "pa.Table") -> str: ...

    def stage_query(self, name: str, sql: str) -> str:
        """Keep a query's result for a while, and return the table's name in SQL."""

    def loading(
        self, table: Relation, staged: str, has_key: bool
    ) -> AbstractContextManager[StageQuery | None]:
        """Around the commit of what `stage_files` returned. With no key, rows are compared whole.

        The rows may be so long that no sort or window can hold them, nor the right side of a join.
        Then it gives a `stage_query` that adds a unique `_number`, which can stand for a row.
        """

    def copy_marts(self, marts: Collection[Relation]) -> AbstractContextManager[MartCopies]: ...

    def publish(
        self,
        copies: Mapping[Relation, Relation],
        record: Callable[[Collection[Relation]], object],
        origins: Mapping[Relation, Origin] | None = None,
    ) -> dict[Relation, str]:
        """Make each key a copy of its value, and call `record` with those made. Locally, all of
        that is one transaction.

        Returns why, for each that was not.
        """

    def clone(self, sources: Mapping[Relation, Relation]) -> dict[Relation, str]:
        """Make each key a lasting copy of its value. Returns why, for each that was not made."""

    def drop(self, tables: Collection[Relation]) -> None: ...

    def equal_tables(
        self, pairs: Mapping[Relation, Relation], incremental: Collection[Relation] = ()
    ) -> set[Relation]:
        """The keys that are known to have the columns, layout and rows of their values.

        Of a key in `incremental`, it may be enough to read what its builds wrote. A mart's copy
        is not known to be equal where reading it would cost more than keeping it.
        """

    def pass_on_limits(self, sources: Mapping[Relation, Relation]) -> dict[Relation, str]:
        """Give each key the policy tags and row access policies of its value, if that has any.

        Returns why, for each that cannot take them.
        """

    def close(self) -> None: ...
