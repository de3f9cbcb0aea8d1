"""The commit as GoogleSQL, the same on every warehouse. No text from the data appears in it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from beam_ingest.model.entry import ENTRY_COLUMNS
from beam_ingest.model.plan import Plan
from weir.project.raw_columns import ADDED_COLUMNS, DELETED_AT, MISSING_FILE
from weir.records.ledger import by_name_or_raw_table, raw_table_of
from weir.records.tables import LOADS, REJECT_COLUMNS, REJECTS, commit_guard
from weir.sql import Relation, literal, names, quote, require
from weir.steps.ingest.load import Change
from weir.steps.ingest.raw_table import raw_relation
from weir.warehouse.base import FileInsert, StagedRows, Update, Warehouse


@dataclass(frozen=True)
class Staged:
    """Table expressions for what a commit writes."""

    entries: str
    rejects: str | None = None
    change: Change = field(default_factory=Change)
    kept_columns: Collection[str] = ()
    # Statements that fail the commit, before and after the change.
    checks: Sequence[str] = ()
    last_checks: Sequence[str] = ()
    # Statements that change what earlier loads recorded.
    first: Sequence[str] = ()


def _touched_cursors(plan: Plan, raw: Relation, staged: Staged) -> str:
    """One row: the least and the greatest cursor among the rows that go, come or are flagged."""
    cursor, change = quote(plan.table.ingest.cursor or ""), staged.change
    formers = f"(select former_file from {staged.entries})"
    renamed = change.renames and f"{change.renames} and stored._file in {formers}"
    touched = [f"select staged.{cursor} as value from {change.new} as staged"] if change.new else []
    for old in () if plan.replaces_all else filter(None, (*change.old, change.flagged, renamed)):
        touched.append(f"select stored.{cursor} as value from {raw} as stored where {old}")
    if not (plan.table.cursor and touched):
        return "select cast(null as string) as least, cast(null as string) as most"
    return f"""select cast(min(value) as string) as least, cast(max(value) as string) as most
        from ({" union all ".join(touched)})"""


def _apply(plan: Plan, raw: Relation, staged: Staged, now: datetime) -> Iterator[str]:
    change, declared = staged.change, [column.name for column in plan.table.columns]
    if change.marked:
        yield Update(raw, "_file", literal(MISSING_FILE), change.marked)
    for old in change.old:
        yield f"delete from {raw} as stored where {old}"
    if change.kept:
        columns = staged.kept_columns
        values = ", ".join(f"kept.{quote(name)}" for name in columns)
        insert = f"insert into {raw} ({names(columns)}) select {values} from {change.kept} as kept"
        yield FileInsert(insert, StagedRows(change.kept, raw, [*columns], {}, True))
    if change.new:
        insert = f"""insert into {raw} ({names([*declared, *ADDED_COLUMNS])})
            select {", ".join(f"staged.{quote(name)}" for name in declared)},
                {literal(plan.load_id)}, {literal(now)}, staged._file
            from {change.new} as staged"""
        constants: dict[str, str | datetime] = {"_load_id": plan.load_id, "_loaded_at": now}
        is_merge = plan.table.ingest.mode == "merge"
        rows = StagedRows(change.new, raw, [*declared, "_file"], constants, is_merge)
        yield FileInsert(insert, rows)
    if change.flagged:
        yield Update(raw, DELETED_AT, literal(now), change.flagged)
    if change.renames:
        is_renamed = f"{change.renames} and stored._file = entries.former_file"
        yield Update(raw, "_file", "entries.file", is_renamed, f"{staged.entries} as entries")


def _statements(warehouse: Warehouse, plan: Plan, staged: Staged, now: datetime) -> list[str]:
    table, raw, loads = plan.table, raw_relation(warehouse, plan.table), LOADS.of(warehouse)
    load = ", ".join(map(literal, (plan.load_id, table.source, table.name)))
    later = f"""select 1 from {loads}
        where {by_name_or_raw_table(table)} and sequence >= {plan.sequence}"""
    cursor_column = literal(table.cursor.name) if table.cursor else "cast(null as string)"
    script = [
        # Inserts never conflict on BigQuery, but two updates of this row do.
        f"update {commit_guard(warehouse, plan.table)} set sequence = {plan.sequence} where true",
        require(f"not exists ({later})", "another load of this table committed first"),
        *staged.first,
        # With no cursor column, an entry says that any row may have changed.
        f"""insert into {loads} ({names(LOADS.layout.columns)})
        select {load}, {names(ENTRY_COLUMNS)}, {plan.sequence}, {literal(now)},
            if(status in ('redeclared', 'forwarded'), null, {cursor_column}),
            if(changes_rows, touched.least, null), if(changes_rows, touched.most, null),
            {literal(raw_table_of(table))}
        from {staged.entries} as entries
        cross join ({_touched_cursors(plan, raw, staged)}) as touched""",
        *staged.checks,
        *_apply(plan, raw, staged, now),
        *staged.last_checks,
    ]
    if staged.rejects:
        script.append(
            f"""insert into {REJECTS.of(warehouse)} ({names(REJECTS.layout.columns)})
            select {load}, {names(REJECT_COLUMNS)} from {staged.rejects} as staged
            where _file in (select file from {staged.entries} where rows_rejected > 0)"""
        )
    return script


def write(warehouse: Warehouse, plan: Plan, staged: Staged) -> None:
    warehouse.transaction(_statements(warehouse, plan, staged, datetime.now(UTC)))
