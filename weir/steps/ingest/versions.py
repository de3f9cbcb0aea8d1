"""Which version of a key is the newest: by cursor, then by delivery and line."""

import re
from collections.abc import Collection, Mapping

import pyarrow as pa

from beam_ingest.model.cursors import ISO_DATE, to_value
from beam_ingest.model.spec import CALENDAR_TYPES, TableSpec
from weir.sql import literal, quote
from weir.steps.ingest.carried import with_carried
from weir.steps.ingest.copies import rank
from weir.steps.ingest.equal_rows import filled_columns
from weir.steps.ingest.load import Load
from weir.steps.ingest.pruning import partitions_of

_ORDERED_TYPES = ("int64", *CALENDAR_TYPES)
# A bound stands in the job's history, so it is an id at most, and no name or address.
_PLAIN_TEXT = re.compile(r"(?=.*\d)[\w-]{1,64}", re.ASCII)


def same_key(table: TableSpec) -> str:
    return " and ".join(f"stored.{quote(key)} = staged.{quote(key)}" for key in table.ingest.key)


def key_is_in(table: TableSpec, rows: object) -> str:
    """Whether `rows` has the key of `stored`."""
    # Inside the subquery, a column that is named `stored` would hide the outer row.
    keys = {f"_key{number}": quote(key) for number, key in enumerate(table.ingest.key)}
    values = ", ".join(f"other.{key} as {name}" for name, key in keys.items())
    is_same = " and ".join(f"{name} = stored.{key}" for name, key in keys.items())
    return f"exists (select 1 from (select {values} from {rows} as other) where {is_same})"


def key_list(table: TableSpec, alias: str) -> str:
    return ", ".join(f"{alias}.{quote(key)}" for key in table.ingest.key)


def _key_range(load: Load, rows: str, types: Collection[str]) -> str:
    """Bounds on the first column of the key. BigQuery skips blocks by literals only."""
    key = load.table.ingest.key[0]
    if load.table.column(key).stored_type not in types:
        return "true"
    column = f"staged.{quote(key)}"
    least, most = load.one(f"select min({column}), max({column}) from {rows} as staged")
    if least is None:
        return "false"
    if isinstance(least, str) and not all(map(_PLAIN_TEXT.fullmatch, (least, most))):
        return "true"
    return f"stored.{quote(key)} between {literal(least)} and {literal(most)}"


def near_keys(load: Load, rows: str) -> str:
    """A condition that the stored rows with these keys meet, and most others do not."""
    if not load.partitioning:
        return _key_range(load, rows, _ORDERED_TYPES)
    if load.partitioning.column in load.table.ingest.key:
        return partitions_of(load, rows)
    bounds = _key_range(load, rows, (*_ORDERED_TYPES, "string"))
    rivals = f"{load.scope} and {bounds} and {key_is_in(load.table, rows)}"
    return partitions_of(load, load.raw, rivals)


class Versions:
    def __init__(self, load: Load) -> None:
        self._load, self._table = load, load.table
        entries = load.state.settled | {d.name: load.entries[d.name] for d in load.accepted}
        self._ranks = None
        if (ranked := sorted(entries, key=lambda name: rank(entries[name]))) != sorted(entries):
            ranks = {"file": ranked, "place": [f"{n:010}" for n in range(len(ranked))]}
            self._ranks = load.warehouse.stage_rows(f"ranks_{load.plan.load_id}", pa.table(ranks))

    def _ranked(self, rows: str, condition: str = "true") -> str:
        """The rows with a `_rank` that orders their deliveries. Mostly the names do."""
        if self._ranks is None:
            return f"(select *, _file as _rank from {rows} as stored where {condition})"
        return f"""(select stored.*, coalesce(ranks.place, '') as _rank
            from (select * from {rows} as stored where {condition}) as stored
            left join {self._ranks} as ranks on ranks.file = stored._file)"""

    def _is_ahead(self, alias: str) -> str | None:
        """A version that is dated in the future must still take its correction."""
        cursor = self._table.cursor
        clocks = [clock for stats in self._load.read_stats.values() if (clock := stats.clock)]
        if cursor is None or not clocks:
            return None
        value, now = f"{alias}.{quote(cursor.name)}", max(to_value(c, cursor) for c in clocks)
        is_time = f" and regexp_contains({value}, r'{ISO_DATE}')" if isinstance(now, str) else ""
        return f"coalesce({value} > {literal(now)}{is_time}, false)"

    def newest(self, rows: str) -> str:
        return self._load.pick(self._ranked(rows), self._newest)

    def _newest(self, rows: str) -> str:
        # In QUALIFY a column hides a table of its name, and no column's starts with an underscore.
        table, keys = self._table, key_list(self._table, "_read")
        if self._load.accepted[1:] and (is_ahead := self._is_ahead("_read")):
            rows = f"""(select * from {rows} as _read where true
                qualify not {is_ahead} or _rank = max(_rank) over (partition by {keys}))"""
        by_cursor = f"_read.{quote(table.cursor.name)} desc nulls last, " if table.cursor else ""
        return f"""(select * from {rows} as _read where true qualify row_number() over (
            partition by {keys} order by {by_cursor}_rank desc, _line desc
        ) = 1)"""

    def _stored_is_newer(self, is_snapshot: bool) -> str:
        cursor, is_later = self._table.cursor, "stored._rank > staged._rank"
        if cursor is None:
            return "false" if is_snapshot else is_later
        stored, staged = f"stored.{quote(cursor.name)}", f"staged.{quote(cursor.name)}"
        is_ahead = self._is_ahead("stored") or "false"
        if is_snapshot:
            return f"coalesce({stored} > {staged}, false) and not {is_ahead}"
        return f"""case
            when {stored} is not distinct from {staged} or {is_ahead} then {is_later}
            else coalesce({stored} > {staged}, {staged} is null)
        end"""

    def winners(self, newest: str, keys: str, rivals: str | None, is_snapshot: bool) -> str:
        """A table of the read versions that no stored row among `rivals` beats.

        They keep the stored values of columns that the source has dropped.
        """
        load, table = self._load, self._table
        sql = f"select staged.* from {newest} as staged"
        if rivals:
            sql += f""" left join {self._ranked(str(load.raw), f"{keys} and {rivals}")} as stored
                on {same_key(table)} and {self._stored_is_newer(is_snapshot)}
                where stored._rank is null"""

        def match(old: str, taken: Mapping[str, str]) -> str:
            found = ", ".join(f"stored.{name} as {to}" for name, to in taken.items())
            return f"""(select staged.*, {found} from ({sql}) as staged
                left join (
                    select * from {old} as _old where true qualify row_number() over (
                        partition by {key_list(table, "_old")} order by _loaded_at desc
                    ) = 1
                ) as stored on {same_key(table)})"""

        carried = filled_columns(load, keys, load.absent_columns)
        return with_carried(load, carried, keys, match) if carried else load.keep(sql)
