"""A read that brings exactly the rows which it would replace leaves the table as it is."""

from beam_ingest.model.data_types import is_nested
from beam_ingest.model.declaration import Declaration
from beam_ingest.model.spec import Column
from weir.project.raw_columns import DELETED_AT, MISSING_FILE, raw_columns
from weir.sql import literal, quote
from weir.steps.ingest.equal_rows import row_hash
from weir.steps.ingest.load import Change, Load
from weir.steps.ingest.nested_sql import as_text


def _may_stay(load: Load, change: Change) -> bool:
    """Whether no later commit needs the stored rows to carry this load's id and names."""
    plan, accepted = load.plan, load.accepted
    is_edited = load.state.declared != Declaration.of(load.table) or bool(load.retyped)
    if is_edited or plan.request.full_refresh or plan.starts_anew or change.renames:
        return False
    # Only its name would let this read win over an earlier one that has yet to load.
    if load.state.failed or len(accepted) < len(load.entries):
        return False
    is_replaced = load.table.ingest.mode == "replace"
    return bool(accepted) and (is_replaced or all(d.replaces != "own rows" for d in accepted))


def _comparable(column: Column) -> str:
    """Arrays and structs are not stored just as they are staged."""
    name, kind = quote(column.name), column.stored_type
    return f"{as_text(f'side.{name}', kind) if is_nested(kind) else f'side.{name}'} as {name}"


def _brings_the_same(load: Load, change: Change) -> bool:
    touched = " or ".join(f"({each})" for each in (change.flagged, change.marked) if each)
    old = " or ".join(f"({each})" for each in change.old) or "false"
    has_flags = DELETED_AT in raw_columns(load.table)
    sides = [(f"(select * from {load.raw} as stored where {old})", 1, has_flags)]
    sides += [(change.new, -1, False)] if change.new else []
    sides += [(change.kept, -1, has_flags)] if change.kept else []
    counts = " + ".join(
        f"{sign} * (select count(*) from {rows} as side)" for rows, sign, _ in sides
    )
    if load.one(f"select {counts}")[0] or (touched and load.count(load.raw, touched)):
        return False
    # A model may read a file's name. That of a poll only tells when it was made.
    is_polled = all(delivery.saved_in and not delivery.day for delivery in load.accepted)
    name = f"side._file = {literal(MISSING_FILE)}" if is_polled else "side._file"

    def select(values: str, rows: str, is_flagged: bool) -> str:
        is_gone = f"side.{DELETED_AT} is not null" if is_flagged else "false"
        return f"select {values}, {name} as _name, {is_gone} as _is_gone from {rows} as side"

    values = ", ".join(map(_comparable, load.table.columns))
    before, *after = (select(values, rows, is_flagged) for rows, _, is_flagged in sides)
    if after and (stored := load.warehouse.checksum(before)):
        return stored == load.warehouse.checksum(" union all ".join(after))
    digest = row_hash(load, load.table.columns, "side")
    signed = " union all ".join(
        select(f"{digest} as digest, {sign} as weight", rows, is_flagged)
        for rows, sign, is_flagged in sides
    )
    differing = f"""(select 1 from ({signed}) group by digest, _name, _is_gone
        having sum(weight) <> 0)"""
    return not load.count(differing)


def unless_same(load: Load, change: Change) -> Change:
    """The change, or none if the table would come out with the rows that it has."""
    if not (_may_stay(load, change) and _brings_the_same(load, change)):
        return change
    for name in load.entries:
        load.note(name, changes_rows=False)
    return Change()
