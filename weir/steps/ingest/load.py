"""A load on its way into the raw table: what was read, and the change that it comes to."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa
from xxhash import xxh64_hexdigest

from beam_ingest.errors import DataError
from beam_ingest.model.cursors import to_value
from beam_ingest.model.entry import Entry
from beam_ingest.model.plan import Delivery, Plan
from beam_ingest.model.read_stats import ReadStats
from beam_ingest.model.spec import Column, TableSpec
from beam_ingest.model.table_state import TableState
from weir.records.ledger import first_loaded_at
from weir.sql import Relation, literal, quote
from weir.steps.ingest.raw_table import raw_relation
from weir.steps.ingest.staging import typed_rows
from weir.warehouse.base import StageQuery, Warehouse
from weir.warehouse.layouts import Partitioning

# A commit repeats a list of deliveries many times, and BigQuery limits the length of its SQL.
_MOST_LISTED = 1_000


class PlanAgain(DataError):
    """The plan cannot commit as it is, but another one may."""


class StalePlan(PlanAgain):
    def __init__(self) -> None:
        super().__init__("another load of this table committed first. Run again.")


class ReadAll(PlanAgain):
    """What the deliveries lack may stand in a part of the source that was not read."""


@dataclass(frozen=True)
class Change:
    """Conditions are on the raw table, as `stored`. The rest are table expressions."""

    # Each is a DELETE of its own, and no row meets two.
    old: tuple[str, ...] = ()
    new: str | None = None
    # Those of the old rows that are put back as they were.
    kept: str | None = None
    # The rows that get their `_deleted_at`, once the new ones are in.
    flagged: str | None = None
    # The rows whose `_file` is to say that the source has lost them.
    marked: str | None = None
    # Among these rows are those that follow their file to its new name, as the entries say.
    renames: str | None = None


@dataclass
class Load:
    warehouse: Warehouse
    plan: Plan
    state: TableState
    read_stats: Mapping[str, ReadStats]
    # By delivery. The steps of a commit fill them in.
    entries: dict[str, Entry]
    # The staging table, with the rows of every delivery.
    staged: str
    # The staging table of the rejects, if there are any.
    rejects: str | None = None
    retyped: Collection[str] = ()
    # All of the raw table's, also those that are no longer declared.
    stored_columns: Collection[str] = ()
    # The raw table's, where the warehouse bills by the partition.
    partitioning: Partitioning | None = None
    # A verify may find the other stored rows equal to the source's, and stage only what is left.
    scope: str = "true"
    # Set where the rows are too long to be sorted; see `pick`.
    stage_long_rows: StageQuery | None = None
    # The `json` columns that are staged as JSON. The others are text.
    parsed: Collection[str] = ()
    _staged_queries: int = field(default=0, repr=False)
    _staged_numbers: dict[tuple[int, ...], str] = field(default_factory=dict, repr=False)

    @property
    def table(self) -> TableSpec:
        return self.plan.table

    @property
    def raw(self) -> Relation:
        return raw_relation(self.warehouse, self.table)

    @property
    def accepted(self) -> list[Delivery]:
        return [d for d in self.plan.deliveries if self.entries[d.name].status == "loaded"]

    @property
    def last_whole(self) -> Delivery | None:
        """The last accepted delivery that stands for everything."""
        return next((d for d in reversed(self.accepted) if d.replaces == "everything"), None)

    @property
    def absent_columns(self) -> list[Column]:
        """Optional columns that the source lacks now, and whose values it cannot give again."""
        first = self.plan.deliveries[0]
        present = () if first.can_be_read_again else self.read_stats[first.name].present
        return [c for c in self.table.columns if present and c.name not in present]

    def note(self, name: str, **fields: Any) -> None:
        self.entries[name] = self.entries[name]._replace(**fields)

    def tell(self, name: str, text: str) -> None:
        """Puts a sentence before the delivery's message."""
        self.note(name, message=" ".join(filter(None, (text, self.entries[name].message))))

    def one(self, sql: str) -> tuple[Any, ...]:
        return self.warehouse.rows(sql)[0]

    def count(self, rows: object, condition: str = "true") -> int:
        return int(self.one(f"select count(*) from {rows} as stored where {condition}")[0])

    def keep(self, sql: str, stage: StageQuery | None = None) -> str:
        """A query's result as a table, which the transaction can read after its deletes."""
        self._staged_queries += 1
        name = f"query_{self.plan.load_id}_{self._staged_queries}"
        return (stage or self.warehouse.stage_query)(name, sql)

    def apart(self, sql: str) -> str:
        """A query as a table expression. That of long rows runs by itself, to save memory."""
        return self.keep(sql) if self.stage_long_rows else f"({sql})"

    def pick(self, rows: str, choose: Callable[[str], str], more: Iterable[str] = ()) -> str:
        """`choose(rows)`: a table expression of some of the rows, which gain the columns `more`.

        Of long rows, only their numbers and what `choose` looks at go through its sorts and joins.
        """
        if not self.stage_long_rows:
            return choose(rows)
        rows = self.keep(f"select * from {rows}", self.stage_long_rows)
        chosen = self.keep(f"select {', '.join(['_number', *more])} from {choose(rows)}")
        return f"(select * except (_number) from {rows} join {chosen} using (_number))"

    def keep_picked(self, rows: str, choose: Callable[[str], str], more: Iterable[str] = ()) -> str:
        return self.keep(f"select * from {self.pick(rows, choose, more)}")

    @cached_property
    def _numbers(self) -> dict[str, int]:
        names = sorted({*self.state.settled, *self.entries})
        return {name: number for number, name in enumerate(names)}

    @cached_property
    def _deliveries(self) -> str:
        """Numbers for the deliveries' names, so that no name has to stand in SQL."""
        names, by = list(self._numbers), self.state.settled_by
        table = {
            "file": pa.array(names, pa.string()),
            "number": pa.array(range(len(names)), pa.int64()),
            "load_id": pa.array([by[n].load_id if n in by else "" for n in names], pa.string()),
        }
        return self.warehouse.stage_rows(f"deliveries_{self.plan.load_id}", pa.table(table))

    def _select(self, value: str, names: Iterable[str]) -> str:
        numbers = tuple(sorted(self._numbers[name] for name in names))
        if len(numbers) <= _MOST_LISTED:
            listed = ", ".join(map(str, numbers)) or "-1"
        else:
            if numbers not in self._staged_numbers:
                name = f"numbers_{self.plan.load_id}_{xxh64_hexdigest(str(numbers).encode())}"
                rows = pa.table({"chosen": pa.array(numbers, pa.int64())})
                self._staged_numbers[numbers] = self.warehouse.stage_rows(name, rows)
            listed = f"select chosen from {self._staged_numbers[numbers]}"
        return f"select {value} from {self._deliveries} where number in ({listed})"

    def is_from(self, names: Iterable[str], alias: str = "stored") -> str:
        return f"{alias}._file in ({self._select('file', names)})"

    def stored_from(self, names: Collection[str]) -> str:
        """The rows of these deliveries, in any of their versions."""
        # The literal lets BigQuery skip the partitions from before these deliveries.
        since = first_loaded_at(self.warehouse, self.table, self._select("file", names))
        return (
            f"{f'stored._loaded_at >= {literal(since)} and ' if since else ''}{self.is_from(names)}"
        )

    def is_own(self, names: Iterable[str]) -> str:
        """The rows of these deliveries' last versions, and not those kept from earlier ones."""
        loads = self._select("concat(load_id, file)", names)
        return f"concat(stored._load_id, stored._file) in ({loads})"

    def staged_rows(self, names: Collection[str]) -> str:
        """As staged. A row with no `_line` is only the key of a rejected one."""
        if len(names) == len(self.plan.deliveries):
            return self.staged
        return f"(select * from {self.staged} as staged where {self.is_from(names, 'staged')})"

    def rows(self, names: Collection[str] | None = None) -> str:
        """The good rows of these deliveries, by default the accepted ones, in their raw types."""
        names = [d.name for d in self.accepted] if names is None else names
        rows = self.staged_rows(names)
        if self.table.ingest.key and any(self.read_stats[name].rows_rejected for name in names):
            rows = f"(select * from {rows} as staged where _line is not null)"
        return typed_rows(self.table, rows, self.parsed)

    def in_range(self, delivery: Delivery) -> str:
        """The stored rows that a window, or a read of everything, should hold."""
        if (column := self.table.cursor) is None or not (delivery.lower or delivery.upper):
            return self.scope
        cursor = f"stored.{quote(column.name)}"
        bounds = [
            f"{cursor} {operator} {literal(to_value(text, column))}"
            for operator, text in ((">=", delivery.lower), ("<", delivery.upper))
            if text is not None
        ]
        return f"({' and '.join(bounds)} or {cursor} is null)"
