"""Windows on a database table, cut into ranges that workers read apart."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from beam_ingest import connections
from beam_ingest.convert.value_format import settle
from beam_ingest.errors import DataError
from beam_ingest.model.batch import Batch
from beam_ingest.model.cursors import to_text, to_value
from beam_ingest.model.piece import Piece
from beam_ingest.model.plan import Delivery, Plan
from beam_ingest.model.read_stats import ReadStats
from beam_ingest.model.spec import CALENDAR_TYPES
from beam_ingest.sources.database import reader
from beam_ingest.sources.database.table import open_table


def url_of(plan: Plan) -> str:
    return connections.resolve(
        plan.table.ingest.connection or "", plan.root, plan.connection_reference
    )


def _read(plan: Plan, predicate: str) -> Iterator[Batch]:
    # A table cannot be read ahead, so each batch settles its own, and they are compared later.
    for batch in reader.read(plan.table, url_of(plan), predicate):
        yield replace(batch, value_format=settle(batch, plan.table, [batch], "part"))
        del batch  # before the next is made


def cut_window(window: Delivery, plan: Plan) -> list[Piece]:
    cursor = plan.table.cursor
    lower, upper = to_value(window.lower, cursor), to_value(window.upper, cursor)
    cut = reader.cut(plan.table, url_of(plan), lower, upper)
    clock = to_text(cut.counter)
    if cursor and cursor.data_type in CALENDAR_TYPES:
        clock = to_text(cut.clock.date() if cursor.data_type == "date" else cut.clock)
    known, is_part = ReadStats(clock=clock), len(cut.predicates) > 1
    return [
        Piece(
            window.name,
            partial(_read, plan, predicate),
            None,
            is_part,
            has_lines=False,
            known=known,
        )
        for predicate in cut.predicates
    ]


def source_floor(plan: Plan) -> str | None:
    return to_text(reader.smallest_cursor(plan.table, url_of(plan)))


def estimate_rows(plan: Plan) -> int:
    """0 where no Dataflow worker could read the table."""
    # A database that cannot be reached fails in the extract, which puts that in the ledger.
    with suppress(DataError):
        if not (url := url_of(plan)).startswith("sqlite"):
            with open_table(plan.table, url) as source_table:
                return source_table.session.estimate_rows(source_table.relation)
    return 0
