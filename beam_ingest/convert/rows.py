"""A batch, sorted into typed rows and rejects."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ingest.convert.alike_columns import convert_alike
from beam_ingest.convert.doubts import Doubt
from beam_ingest.convert.hashes import UNFIT, hashed
from beam_ingest.convert.nested import NestedConverter
from beam_ingest.convert.reasons import explain
from beam_ingest.convert.text import keep, mask, unchunked
from beam_ingest.convert.value_format import settle
from beam_ingest.convert.values import as_text, convert
from beam_ingest.model.batch import REJECTS, Batch
from beam_ingest.model.data_types import is_nested
from beam_ingest.model.schema import arrow_type
from beam_ingest.model.spec import Column, TableSpec

_NO_REJECTS = REJECTS.empty_table()


def _locate(
    batch: Batch, positions: pa.Array, hashes: Mapping[str, pa.Array], hides_text: bool
) -> tuple[pa.Array, pa.Array]:
    if batch.locate:
        lines, raw = batch.locate(positions)
        return lines, pa.nulls(len(lines), pa.string()) if hides_text else raw
    rows = pa.table({name: hashes.get(name, batch.rows[name]) for name in batch.rows.schema.names})
    cells = (as_text(cell.combine_chunks()) for cell in rows.take(positions).columns)
    raw = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
    return pc.add(positions, batch.first_line), raw


def _values(batch: Batch, column: Column, present: set[str]) -> pa.Array:
    if column.name in present:
        return unchunked(batch.rows[column.name])
    return pa.nulls(batch.rows.num_rows, arrow_type(column.data_type))


def type_batch(
    batch: Batch,
    table: TableSpec,
    on_cut: Callable[[int], None] = lambda count: None,
    key: bytes | None = None,
    on_undeclared: Callable[[list[str]], None] = lambda paths: None,
    is_local: bool = False,
) -> tuple[pa.Table, pa.Table]:
    """The good rows, and one reject for each other row, naming its first bad column.

    `on_cut` is told how many times in the good rows have lost digits past the microsecond, and
    `on_undeclared` which fields of structs are not loaded. Local rows must fit into DuckDB. Masked
    columns are hashed with `key`. Without it they are only typed, and the rows must not be stored.
    """
    count = batch.rows.num_rows
    if batch.is_hashed:
        table = table.model_copy(update={"columns": tuple(c.as_hashes() for c in table.columns)})
    # In a bad line of text, a masked value may stand in any cell.
    hides_text = table.is_personal and not batch.is_hashed and batch.locate is not None
    hashes = {}
    value_format = settle(batch, table, [batch], "part")
    present = set(batch.rows.schema.names)
    typed, faults, cuts = {}, [], []
    rejected = np.zeros(count, bool)
    nested = NestedConverter(table.ingest.csv.decimal, is_local, may_quote=not hides_text)
    given = [(column, _values(batch, column, present)) for column in table.columns]
    flawless = convert_alike(given, value_format, is_local)
    for column, values in given:
        if is_nested(column.data_type):
            found = nested.convert(values, column)
            typed[column.name] = found.values
            if table.is_personal:  # a reject then shows only the declared fields
                hashes[column.name] = found.values
            cuts.append(found.cuts)
            if len(positions := np.setdiff1d(np.fromiter(found.faults, int), rejected.nonzero())):
                faults.append((positions, column, found.reasons(column.name, positions)))
                rejected[positions] = True
            continue
        typed[column.name], bad, doubts = (
            (flawless[column.name], None, {})
            if column.name in flawless
            else convert(values, column, value_format, is_local and not column.mask)
        )
        if (is_cut := doubts.pop(Doubt.PAST_MICROSECONDS, None)) is not None:
            is_cut = is_cut if bad is None else is_cut & ~bad
            cuts.append(is_cut.astype(np.int64))
            if column.name in table.ingest.key:
                doubts[Doubt.PAST_MICROSECONDS] = is_cut
                bad = is_cut if bad is None else bad | is_cut
        if bad is not None and len(positions := np.flatnonzero(bad & ~rejected)):
            reasons = explain(values, positions, column, doubts, not (column.mask or hides_text))
            faults.append((positions, column, reasons))
            rejected |= bad
        if column.mask and batch.is_hashed:
            is_unfit = mask(pc.starts_with(typed[column.name], UNFIT))
            if len(positions := np.flatnonzero(is_unfit & ~rejected)):
                reasons = pc.replace_substring(
                    values.take(positions), UNFIT, "the value ", max_replacements=1
                )
                faults.append((positions, column, reasons))
                rejected |= is_unfit
        elif column.mask and key:
            typed[column.name] = hashes[column.name] = hashed(typed[column.name], key)
        elif column.mask:
            hashes[column.name] = pa.nulls(count, pa.string())
        if column.name in table.ingest.key and typed[column.name].null_count:
            positions = np.flatnonzero(mask(typed[column.name].is_null()) & ~rejected)
            reason = "is empty, and a merge key cannot be"
            faults.append((positions, column, pa.repeat(reason, len(positions))))
            rejected[positions] = True
    on_cut(sum(int(cut[~rejected].sum()) for cut in cuts))
    on_undeclared(nested.undeclared)
    if table.ingest.mode == "merge":
        typed["_line"] = pa.array(np.arange(batch.first_line, batch.first_line + count))

    rejects = [] if batch.malformed is None else [batch.malformed]
    if rejects and table.is_personal:
        raw = keep(unchunked(rejects[0]["raw"]), mask(rejects[0]["column_name"].is_valid()))
        rejects = [rejects[0].drop_columns("raw").append_column("raw", raw)]
    for positions, column, reasons in faults:
        lines, raw = _locate(batch, pa.array(positions), hashes, hides_text)
        names = pa.repeat(column.name, len(positions))
        rejects.append(pa.table([lines, names, reasons, raw], schema=REJECTS))
    rows = pa.table(typed)
    if len(rejects) > 1:  # each is in order already
        rejects = [pa.concat_tables(rejects).sort_by("line")]
    good = rows.filter(pa.array(~rejected)) if faults else rows
    return good, rejects[0] if rejects else _NO_REJECTS
