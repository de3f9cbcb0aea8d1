"""Adds up a plan's shards, and saves the result in the lake for the commit."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from beam_ingest.errors import DataError
from beam_ingest.formats.digest import add_digests
from beam_ingest.formats.names import require_columns
from beam_ingest.model.cursors import to_value
from beam_ingest.model.plan import Delivery, Plan
from beam_ingest.model.read_stats import Extract, ReadStats
from beam_ingest.model.withholding import withholding
from beam_ingest.pipeline.extract import ShardResult
from beam_ingest.pipeline.saved import save_extract
from beam_ingest.pipeline.stitch import stitch
from beam_ingest.sources.registry import kind_of


def _require_one_day_order(read_stats: Sequence[ReadStats]) -> None:
    orders = {order for stats in read_stats for order in stats.day_orders}
    for name in sorted(name for name, is_first in orders if (name, not is_first) in orders):
        raise DataError(
            f"the column {name} has the day first in some rows and the month first in others. "
            'Set its `format`, such as "%d/%m/%Y".'
        )


def _add(read_stats: Sequence[ReadStats], delivery: Delivery, plan: Plan) -> ReadStats:
    def given(field: str) -> list[str]:
        return [value for stats in read_stats if (value := getattr(stats, field)) is not None]

    table, by_value = plan.table_for(delivery), partial(to_value, column=plan.table.cursor)
    rows_read = sum(stats.rows_read for stats in read_stats)
    rows_rejected = sum(stats.rows_rejected for stats in read_stats)
    undeclared = tuple(dict.fromkeys(name for stats in read_stats for name in stats.undeclared))
    present = {name for stats in read_stats for name in stats.present}
    error, floor = next(iter(given("error")), None), None
    is_read = error is None
    try:
        # A JSON key may be absent from any one record, but not from all of them.
        if error is None and rows_read and (undeclared or rows_read > rows_rejected):
            require_columns(table.columns, present, undeclared)
        if error is None:
            _require_one_day_order(read_stats)
        may_be_purged = table.ingest.mode == "append" and not plan.discards_all
        if error is None and may_be_purged:
            with withholding(table.is_personal):
                floor = kind_of(table).least_cursor(plan)
    except DataError as failure:
        error = str(failure)
    return ReadStats(
        rows_read=rows_read,
        rows_rejected=rows_rejected,
        zero_dates=sum(stats.zero_dates for stats in read_stats),
        times_cut=sum(stats.times_cut for stats in read_stats),
        error=error,
        first_reject=next(iter(given("first_reject")), None),
        digest=add_digests(digests) if (digests := given("digest")) and is_read else None,
        present=tuple(sorted(present))
        if delivery.may_lack or not delivery.can_be_read_again
        else (),
        undeclared=undeclared,
        least_cursor=min(given("least_cursor"), key=by_value, default=None),
        watermark=max(given("watermark"), key=by_value, default=None),
        clock=next(iter(given("clock")), None),
        source_floor=floor,
    )


def save_summary(plan: Plan, results: Iterable[ShardResult]) -> None:
    results = list(stitch(plan, results))
    read_stats = defaultdict(list)
    for count in sorted((c for result in results for c in result.counts), key=lambda c: c.place):
        read_stats[count.delivery].append(count.stats)
    parsed_json = [result.parsed_json for result in results]
    extract = Extract(
        row_files=[path for result in results for path in result.row_files],
        reject_files=[path for result in results for path in result.reject_files],
        parsed_json=sorted(set.intersection(*parsed_json)) if parsed_json else [],
        read_stats={d.name: _add(read_stats[d.name], d, plan) for d in plan.deliveries},
    )
    save_extract(plan, extract)
