"""The commit step: a plan's rows, rejects and ledger entries go in together, once."""

from beam_ingest.model.entry import Entry
from beam_ingest.model.plan import Plan
from beam_ingest.model.table_state import TableState
from beam_ingest.pipeline.saved import load_extract
from weir.records.ledger import read_load, read_state
from weir.steps.ingest import transaction
from weir.steps.ingest.changes import decide_change
from weir.steps.ingest.checks import count_check, key_check
from weir.steps.ingest.classify import classify_deliveries
from weir.steps.ingest.entries import entries_to_write
from weir.steps.ingest.load import Change, Load, StalePlan
from weir.steps.ingest.load_folders import remove_others
from weir.steps.ingest.masks import withhold_messages
from weir.steps.ingest.partitions import fit_partitions
from weir.steps.ingest.prepare import in_next_place, prepare_own_tables, prepare_tables, start_anew
from weir.steps.ingest.raw_table import all_columns, changed_types, stored_columns
from weir.steps.ingest.staging import (
    stage_entries,
    stage_rejects,
    staged_columns,
    staged_name,
)
from weir.steps.ingest.transaction import Staged
from weir.steps.ingest.verify_scope import narrow_verify
from weir.warehouse.base import Warehouse, WarehouseError


def commit(warehouse: Warehouse, plan: Plan, state: TableState | None = None) -> list[Entry]:
    """Safe to repeat: a load that has committed only returns its entries.

    `state` may have been read a while ago, as the transaction fails if a commit came between.
    """
    state = state or read_state(warehouse, plan.table)
    entries = already_committed(warehouse, plan) if state.sequence >= plan.sequence else None
    if entries is None:
        try:
            load = _stage(warehouse, plan, state)
            has_key = bool(plan.table.ingest.key)
            with warehouse.loading(load.raw, load.staged, has_key) as load.stage_long_rows:
                entries = _write(load)
        except WarehouseError as error:
            # The commit may have lost a race, or succeeded and lost only its answer.
            if (entries := already_committed(warehouse, plan)) is None:
                if not plan.verifies:
                    raise
                entries = record_failed_verify(warehouse, plan, str(error))
    remove_others(plan.folder, up_to=plan.sequence)
    return entries


def _stage(warehouse: Warehouse, plan: Plan, state: TableState) -> Load:
    """Puts what the extract wrote where SQL can read it, and classifies each delivery."""
    table, extract = plan.table, load_extract(plan)
    stored = stored_columns(warehouse, table)
    plan, state = prepare_tables(warehouse, plan, state, stored)
    columns = staged_columns(table) | dict.fromkeys(extract.parsed_json, "json")
    load = Load(
        warehouse,
        plan,
        state,
        extract.read_stats,
        entries=classify_deliveries(plan, extract.read_stats, state),
        staged=warehouse.stage_files(staged_name(plan), extract.row_files, columns),
        parsed=extract.parsed_json,
        rejects=stage_rejects(warehouse, plan, extract),
        retyped=() if plan.starts_anew else {*changed_types(table, stored or {}), *plan.remasked},
        stored_columns=all_columns(table, stored or {}),
    )
    narrow_verify(load, extract.row_files)
    return load


def _write(load: Load) -> list[Entry]:
    """Works out how the raw table changes, and writes that and the entries in one transaction."""
    warehouse, plan = load.warehouse, load.plan
    if plan.verifies and (entry := load.entries[plan.deliveries[0].name]).status == "failed":
        return _give_up_verify(warehouse, plan, entry, load.rejects)
    warning = fit_partitions(load)
    change = decide_change(load)
    if warning and load.accepted:
        load.tell(load.accepted[-1].name, warning)
    entries = entries_to_write(load)
    if load.retyped and change.old:
        plan = start_anew(
            warehouse, plan, f"a column changed its {'mask' if plan.remasked else 'type'}"
        )
        change = Change(("true",), change.new, flagged=change.flagged)
    staged = Staged(
        stage_entries(warehouse, plan, entries),
        load.rejects,
        change,
        kept_columns=load.stored_columns,
        checks=count_check(load) if change.new else [],
        last_checks=key_check(load),
        first=withhold_messages(warehouse, plan.table) if plan.has_new_masks else (),
    )
    transaction.write(warehouse, plan, staged)
    return entries


def already_committed(warehouse: Warehouse, plan: Plan) -> list[Entry] | None:
    """This load's entries if it has committed. Raises if another load took its place."""
    found = read_load(warehouse, plan.table, plan.sequence)
    if found and plan.load_id not in found:
        raise StalePlan
    entries = found.get(plan.load_id)
    if entries and plan.deliveries and all(entry.status == "dropped" for entry in entries):
        return already_committed(warehouse, in_next_place(plan))
    return entries


def record_failed_verify(warehouse: Warehouse, plan: Plan, why: str) -> list[Entry]:
    prepare_own_tables(warehouse, plan)
    return _give_up_verify(warehouse, plan, Entry(plan.deliveries[0].name, "failed", message=why))


def _give_up_verify(
    warehouse: Warehouse, plan: Plan, failed: Entry, rejects: str | None = None
) -> list[Entry]:
    """A verify that fails holds nothing up: the table is no worse than it was."""
    message = f"could not be verified: {failed.message}"
    entry = failed._replace(status="unverified", message=message, whole_read_on=plan.request.day)
    transaction.write(warehouse, plan, Staged(stage_entries(warehouse, plan, [entry]), rejects))
    return [entry]
