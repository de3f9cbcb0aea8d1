"""The load and commit steps: a plan's rows, rejects and ledger entries go in together, once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import pyarrow as pa

from beam_ingest.errors import DataError
from beam_ingest.plan import Plan, Window
from beam_ingest.schema import ARROW_TYPES
from beam_ingest.tally import Extract, load_extract
from weir import ledger
from weir.ingest import verdicts
from weir.ingest.load_folders import remove_others
from weir.ingest.losses import find_loss
from weir.ingest.raw_table import add_new_columns, changed_types, raw_layout, raw_relation
from weir.ingest.slices import Slice, key_range, merge_slice, window_condition
from weir.ingest.staging import staged_columns, staged_name
from weir.ingest.transaction import Staged, guard_relation, statements
from weir.ingest.verify import mend_drift
from weir.ledger import Entry, TableState
from weir.warehouse.base import Warehouse, WarehouseError
from weir.warehouse.sql import literal

_OVERTAKEN = "another load of this table committed first. Run again."


class StalePlan(DataError):
    """Another load of the table committed after this one was planned."""


def already_committed(warehouse: Warehouse, plan: Plan) -> list[Entry] | None:
    """This load's entries if it has committed. Raises if another load took its place."""
    found = ledger.read_load(warehouse, plan.table, plan.sequence)
    # A load that starts its table anew takes two places; see `_start_anew`.
    if plan.load_id in found and all(e.status == "dropped" for e in found[plan.load_id]):
        return already_committed(warehouse, _next(plan)) if plan.deliveries else found[plan.load_id]
    if found and plan.load_id not in found:
        raise StalePlan(_OVERTAKEN)
    return found.get(plan.load_id)


def _next(plan: Plan) -> Plan:
    return plan.model_copy(update={"sequence": plan.sequence + 1})


def _stage_entries(warehouse: Warehouse, plan: Plan, entries: Sequence[Entry]) -> str:
    schema = pa.schema([(name, ARROW_TYPES[kind]) for name, kind in ledger.ENTRY_COLUMNS.items()])
    rows = pa.table(list(map(list, zip(*entries, strict=True))), schema=schema)
    return warehouse.stage_rows(f"entries_{plan.load_id}_{plan.sequence}", rows)


def _write(warehouse: Warehouse, plan: Plan, staged: Staged) -> None:
    warehouse.transaction(statements(warehouse, plan, staged, datetime.now(UTC)))


def _create_bookkeeping(warehouse: Warehouse, plan: Plan) -> None:
    warehouse.create(ledger.loads(warehouse), ledger.LOADS)
    warehouse.create(ledger.rejects(warehouse), ledger.REJECTS)
    if warehouse.columns(guard := guard_relation(warehouse, plan)) is None:
        warehouse.create_dataset(guard.dataset)
        warehouse.rows(f"create table if not exists {guard} as select cast(0 as int64) as sequence")


def _start_anew(warehouse: Warehouse, plan: Plan, reason: str) -> Plan:
    """Make the table again. No transaction can hold that, so the ledger forgets its rows first:
    after a crash here, the next run reads everything again."""
    entries = _stage_entries(warehouse, plan, [verdicts.dropped(reason)])
    _write(warehouse, plan, Staged(entries))
    warehouse.create(raw_relation(warehouse, plan.table), raw_layout(plan.table), replace=True)
    return _next(plan)


def _slice(
    warehouse: Warehouse, plan: Plan, extract: Extract, staged: Staged, rewrites: bool
) -> Slice:
    first, rows = next(iter(plan.deliveries), None), staged.rows or ""
    tally = extract.tallies[first.name] if first else None
    if plan.table.ingest.mode == "merge":
        raw = raw_relation(warehouse, plan.table)
        keys = "true" if plan.replaces_all else key_range(warehouse, plan.table, rows)
        return merge_slice(plan, raw, rows, tally.clock if tally else None, keys)
    if plan.replaces_all:
        return Slice(("true",), rows)
    if isinstance(first, Window):
        return Slice((window_condition(plan, first, tally),), rows)
    if not rewrites:
        return Slice((), rows)
    files = f"select file from {staged.entries} where changes_rows"
    # The literal lets BigQuery skip the partitions from before these files.
    since = literal(ledger.first_loaded_at(warehouse, plan.table, files))
    return Slice((f"stored._loaded_at >= {since} and stored._file in ({files})",), rows)


def _stage_rejects(warehouse: Warehouse, plan: Plan, extract: Extract) -> str | None:
    if not extract.reject_files:
        return None
    columns = ledger.REJECT_COLUMNS | {"_file": "string"}
    return warehouse.stage_files(f"rejects_{plan.load_id}", extract.reject_files, columns)


def _accepted(rows: str, entries: Sequence[Entry], staged_entries: str) -> str:
    if all(entry.status == "loaded" for entry in entries):
        return rows
    files = f"select file from {staged_entries} where status = 'loaded'"
    return f"(select * from {rows} where _file in ({files}))"


def _make_ready(
    warehouse: Warehouse, plan: Plan, state: TableState, stored: Mapping[str, str] | None
) -> tuple[Plan, TableState]:
    """Makes the tables that the commit writes, unless the plan is stale."""
    if state.sequence == plan.sequence:  # an earlier try got as far as `_start_anew`
        plan = _next(plan)
    if state.sequence != plan.sequence - 1:
        raise StalePlan(_OVERTAKEN)
    _create_bookkeeping(warehouse, plan)
    raw = raw_relation(warehouse, plan.table)
    if stored is not None:
        add_new_columns(warehouse, plan.table, stored)
    elif state.settled:
        return _start_anew(warehouse, plan, "the table was gone"), TableState()
    else:
        warehouse.create(raw, raw_layout(plan.table))
    return plan, state


def _commit(warehouse: Warehouse, plan: Plan, state: TableState) -> list[Entry]:
    table, raw, extract = plan.table, raw_relation(warehouse, plan.table), load_extract(plan)
    stored = warehouse.columns(raw)
    plan, state = _make_ready(warehouse, plan, state, stored)
    retyped = changed_types(table, stored or {})
    rows = warehouse.stage_files(staged_name(plan), extract.row_files, staged_columns(table))

    entries = verdicts.judge(plan, extract.tallies, state)
    may_lose = state.settled and any(entry.status == "loaded" for entry in entries)
    if may_lose and (loss := find_loss(warehouse, plan, extract, raw, rows, retyped)):
        entries = [verdicts.fail(e, loss) if e.status == "loaded" else e for e in entries]
    mending, first = None, next(iter(plan.deliveries), None)
    if isinstance(first, Window) and first.verifies and entries[0].status == "loaded":
        tally = extract.tallies[first.name]
        entries[0], mending = mend_drift(warehouse, plan, first, tally, entries[0], rows)
    changed = {entry.file for entry in entries if entry.changes_rows}
    if changed and retyped and plan.replaces_all:
        plan = _start_anew(warehouse, plan, "a column changed its type")

    staged = Staged(
        _stage_entries(warehouse, plan, entries), _stage_rejects(warehouse, plan, extract)
    )
    if changed:
        rows = mending.new if mending else _accepted(rows, entries, staged.entries)
        staged = replace(staged, rows=rows, row_count=sum(entry.rows_loaded for entry in entries))
        rewrites = not changed.isdisjoint(state.loaded)
        staged = replace(
            staged, slice=mending or _slice(warehouse, plan, extract, staged, rewrites)
        )
    _write(warehouse, plan, staged)
    return entries


def commit(warehouse: Warehouse, plan: Plan) -> list[Entry]:
    """Safe to repeat: a load that has committed only returns its entries."""
    state = ledger.read_state(warehouse, plan.table)
    entries = already_committed(warehouse, plan) if state.sequence >= plan.sequence else None
    if entries is None:
        try:
            entries = _commit(warehouse, plan, state)
        except WarehouseError:
            # The commit may have lost a race, or succeeded and lost only its answer.
            if (entries := already_committed(warehouse, plan)) is None:
                raise
    remove_others(plan.folder, up_to=plan.sequence)
    return entries
