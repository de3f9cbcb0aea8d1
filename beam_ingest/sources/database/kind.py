"""The kind of source that `database` declares."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from beam_ingest import connections
from beam_ingest.model.plan import Delivery, Plan
from beam_ingest.model.spec import TableSpec
from beam_ingest.model.work import Work
from beam_ingest.sources.database.config import DatabaseIngest
from beam_ingest.sources.database.planner import plan_window
from beam_ingest.sources.kind import SourceKind
from beam_ingest.sources.planning import Planned, Planning

if TYPE_CHECKING:
    from beam_ingest.model.piece import Piece
    from beam_ingest.sources.sampling.proposal import AddRequest, Proposal


class Database(SourceKind):
    config = DatabaseIngest

    def plan(self, planning: Planning) -> Planned:
        return plan_window(planning)

    def reading_ahead(self, plans: Sequence[Plan]) -> AbstractContextManager[None]:
        from beam_ingest.sources.database import ahead

        return ahead.reading_ahead(plans)

    def cut(self, delivery: Delivery, plan: Plan) -> "list[Piece]":
        from beam_ingest.sources.database import ahead

        return ahead.cut_window(delivery, plan)

    def probe(self, table: TableSpec, root: str, landing: str) -> str:
        from beam_ingest.sources.database.table import open_table

        url = connections.resolve(table.ingest.connection or "", root)
        with open_table(table, url) as found:
            columns = ", ".join(source.sql for _, source in found.declared(table))
            found.session.rows(f"SELECT {columns} {found.query_tail(found.condition('1 = 0'))}")
        return f"The declared columns of {found.name} can be read."

    def propose(self, request: "AddRequest") -> "Proposal | None":
        from beam_ingest.sources.database.sampler import from_database

        return from_database(request)

    def work(self, plan: Plan) -> Work:
        from beam_ingest.sources.database import windows

        # A window has no size. Only a read of the whole table is taken to be as large as it.
        rows = windows.estimate_rows(plan) if plan.deliveries[0].lower is None else 0
        connections = DatabaseIngest.of(plan.table).most_connections
        return Work.of_table(rows * len(plan.table.columns), connections)

    def least_cursor(self, plan: Plan) -> str | None:
        from beam_ingest.sources.database import windows

        return windows.source_floor(plan)
