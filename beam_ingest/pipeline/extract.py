"""Reads one shard: pieces to Arrow batches, to typed rows and rejects, to Parquet."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ingest.convert.rows import type_batch
from beam_ingest.convert.stored_json import storing_json, with_stored_json
from beam_ingest.convert.values import as_text
from beam_ingest.errors import DataError, UsageError
from beam_ingest.formats.prefetch import prefetch
from beam_ingest.model.batch import Batch
from beam_ingest.model.cursors import is_ahead, to_text, to_value
from beam_ingest.model.piece import EndOfFile, Piece
from beam_ingest.model.plan import Plan
from beam_ingest.model.read_stats import ReadStats
from beam_ingest.model.schema import ARROW_TYPES, STAGED_REJECTS, staged_rows
from beam_ingest.model.spec import TableSpec
from beam_ingest.model.withholding import shown, shown_names, withholding
from beam_ingest.pipeline.parquet_sink import ParquetSink
from beam_ingest.sources.mask_key import key_of
from beam_ingest.stores import storage

progress = logging.getLogger("beam_ingest.progress")
# Once a piece has too many rejects to load, only so many more are kept to show why.
_REJECTS_KEPT_ON_FAILURE = 1_000
_UNDECLARED_KEPT = 100


class PieceResult(NamedTuple):
    delivery: str
    # Orders a delivery's pieces by where they, or their first rejects, stand.
    place: int
    stats: ReadStats
    # What `stitch` needs of a range of text.
    next_line: int
    to_end: Callable[[int], Piece] | None


class ShardResult(NamedTuple):
    row_files: list[str]
    reject_files: list[str]
    counts: list[PieceResult]
    parsed_json: set[str]


def _row_name(batch: Batch, line: int, table: TableSpec) -> str:
    """A table's row has no line. Only its key is printed, as the rest may be personal."""
    names = [name for name in table.ingest.key if name in batch.rows.column_names]
    is_masked = any(table.column(name).mask for name in names)
    # With malformed rows, lines are not positions.
    if not names or is_masked or (batch.malformed and len(batch.malformed)):
        return "a row (`raw` in weir.rejects has it)"
    keys = (
        as_text(batch.rows[name].slice(line - batch.first_line, 1).combine_chunks())
        for name in names
    )
    return "the row with " + ", ".join(
        f"{n} {str(k[0])[:60]}" for n, k in zip(names, keys, strict=True)
    )


def describe_reject(rejects: pa.Table, place: str | None = None) -> str:
    [reject] = rejects.slice(0, 1).to_pylist()
    place = place or f"line {reject['line']}"
    column = f", column {reject['column_name']}:" if reject["column_name"] else ""
    return f"{place}{column} {reject['reason']}"


def _rejected_keys(
    batch: Batch, rows: pa.Table, table: TableSpec, key: bytes | None, is_local: bool
) -> pa.Table:
    """Rows with only a key, and no line, so that no rejected row is taken for a missing one."""
    keys = table.model_copy(update={"columns": tuple(map(table.column, table.ingest.key))})
    keyed, _ = type_batch(replace(batch, malformed=None), keys, key=key, is_local=is_local)
    keyed = keyed.filter(pc.invert(pc.is_in(keyed["_line"], rows["_line"].combine_chunks())))
    return pa.table(
        {
            field.name: keyed[field.name]
            if field.name in table.ingest.key
            else pa.nulls(len(keyed), field.type)
            for field in rows.schema
        }
    )


def _repeated(name: str, rows: pa.Table) -> pa.Array:
    zeros = pa.array(np.zeros(len(rows), np.int32))
    return pa.DictionaryArray.from_arrays(zeros, pa.array([name], pa.string()), safe=False)


def _staged_rejects(rejects: pa.Table, piece: Piece) -> pa.Table:
    names = (_repeated(name, rejects) for name in (piece.page or piece.delivery, piece.delivery))
    return pa.table([*rejects.columns, *names], schema=STAGED_REJECTS)


def _cursor_bounds(rows: pa.Table, table: TableSpec, clock: str | None) -> tuple[Any, Any]:
    if table.cursor is None or not table.ingest.resumes_by_cursor:
        return None, None
    values = rows[table.cursor.name].cast(ARROW_TYPES[table.cursor.data_type])
    least, most = pc.min_max(values).as_py().values()
    if is_ahead(to_text(most), clock, table.cursor):
        now = pa.scalar(to_value(clock, table.cursor), values.type)
        most = pc.max(values.filter(pc.less_equal(values, now))).as_py()
    return least, most


def _extract_piece(
    piece: Piece,
    table: TableSpec,
    key: bytes | None,
    row_sink: ParquetSink,
    reject_sink: ParquetSink,
) -> PieceResult:
    read = rejected = zero_dates = first_bad_line = 0
    first_reject, ending, error = None, None, piece.known.error
    present: set[str] = set()
    day_orders: set[tuple[str, bool]] = set()
    undeclared: dict[str, None] = {}
    lows, highs, cuts = [], [], list[int]()
    most_kept = table.ingest.rejects_allowed(1e18) + _REJECTS_KEPT_ON_FAILURE
    prefix = f"{piece.page}: " if piece.page else ""
    try:
        batches = piece.read() if piece.read else iter(())
        # Parts keep the cores busy as it is, and lose by a second thread.
        for batch in batches if piece.is_part else prefetch(batches):
            if isinstance(batch, EndOfFile):
                ending = batch
                continue
            fields: list[str] = []
            day_orders |= batch.value_format.day_first.items()
            rows, rejects = type_batch(
                batch, table, cuts.append, key, fields.extend, row_sink.is_local
            )
            if len(rejects) and table.ingest.key and table.ingest.rejects_allowed(1e18):
                keys = _rejected_keys(batch, rows, table, key, row_sink.is_local)
                row_sink.add(keys.append_column("_file", _repeated(piece.delivery, keys)))
            if piece.line_offset and table.ingest.mode == "merge":
                lines = pc.add(rows["_line"], piece.line_offset)
                rows = rows.drop_columns("_line").append_column("_line", lines)
            rows = with_stored_json(rows, batch.rows.schema)
            row_sink.add(rows.append_column("_file", _repeated(piece.delivery, rows)))
            if len(rejects) and rejected < most_kept:
                if first_reject is None:
                    first_bad_line = rejects["line"][0].as_py()
                    row = None if piece.has_lines else _row_name(batch, first_bad_line, table)
                    first_reject = prefix + describe_reject(rejects, row)
                count = int(min(len(rejects), most_kept - rejected))
                reject_sink.add(_staged_rejects(rejects.slice(0, count), piece))
            read += len(rows) + len(rejects)
            rejected += len(rejects)
            zero_dates += batch.zero_dates
            present.update(batch.rows.schema.names)
            if len(undeclared) < _UNDECLARED_KEPT:
                undeclared |= dict.fromkeys(
                    shown_names([*batch.undeclared, *fields][:_UNDECLARED_KEPT])
                )
            low, high = _cursor_bounds(rows, table, piece.known.clock)
            lows += [] if low is None else [low]
            highs += [] if high is None else [high]
            progress.debug("%s: read %d rows", table.label, len(rows) + len(rejects))
            del batch, rows, rejects  # before the next are made
    except (DataError, UsageError) as failure:
        error = prefix + str(failure)
    except pa.ArrowException as failure:
        error = prefix + shown(failure)
    stats = ReadStats(
        rows_read=read,
        rows_rejected=rejected,
        zero_dates=zero_dates,
        times_cut=sum(cuts),
        error=error,
        first_reject=first_reject,
        digest=ending.digest if ending and (piece.is_member or not piece.page) else None,
        present=tuple(present),
        day_orders=tuple(day_orders),
        undeclared=tuple(undeclared),
        least_cursor=to_text(min(lows, default=None)),
        watermark=to_text(max(highs, default=None)),
        clock=piece.known.clock,
    )
    place, next_line = piece.line_offset + first_bad_line, ending.next_line if ending else 1
    return PieceResult(piece.delivery, place, stats, next_line, piece.to_end)


def extract_shard(plan: Plan, pieces: Sequence[Piece]) -> ShardResult:
    # A new name for each attempt, as Beam may run a shard twice and keep either result.
    attempt = uuid4().hex
    rows_stem = storage.join(plan.folder, f"rows-{attempt}")
    rejects_stem = storage.join(plan.folder, f"rejects-{attempt}")
    table, key = plan.table, key_of(plan)
    json_columns = [column.name for column in table.columns if column.stored_type == "json"]
    with (
        withholding(table.is_personal),
        ParquetSink(rows_stem, staged_rows(table), json_columns) as row_sink,
        ParquetSink(rejects_stem, STAGED_REJECTS) as reject_sink,
        # BigQuery loads no JSON from Parquet, so there the commit parses it in any case.
        storing_json(json_columns if row_sink.is_local else ()) as parsed_json,
    ):
        counts = [_extract_piece(piece, table, key, row_sink, reject_sink) for piece in pieces]
        return ShardResult(row_sink.finish(), reject_sink.finish(), counts, parsed_json)
