"""The record of logic during one dbt command. Logic belongs to a table's rows, so an entry stays
with its table when a model moves to another, and passes to a model that takes the table over."""

from dbt_common.invocation import get_invocation_id

from weir.project.manifest import Manifest
from weir.records.logic import ADOPTED, LogicEntry, read_entries, write_entries
from weir.sql import Relation
from weir.steps.sql_reads import relation_in
from weir.warehouse.base import Warehouse


class Entries:
    def __init__(self, warehouse: Warehouse, manifest: Manifest, project: str) -> None:
        self._warehouse, self._nodes, self._project = warehouse, manifest.nodes, project
        stored = read_entries(warehouse)
        self._of_model = dict(stored)
        # With the model that last built it. Locally, names that differ only in case are one table.
        self._of_table = {entry.place.lower(): (id, entry) for id, entry in stored if entry.place}
        self._unwritten: dict[str, LogicEntry] = {}

    def table(self, id: str) -> Relation:
        return relation_in(self._project, self._nodes[id].database, *self._nodes[id].relation)

    def _place(self, id: str) -> str:
        return ".".join(self.table(id))

    def __contains__(self, id: str) -> bool:
        return id in self._of_model or self._place(id).lower() in self._of_table

    def get(self, id: str) -> LogicEntry | None:
        """What is known of the table in which the model is built now."""
        own, found = self._of_model.get(id), self._of_table.get(self._place(id).lower())
        if own and own.materialized == ADOPTED:
            return None
        if found is None:
            return own if own and not own.place else None
        builder, entry = found
        logic = dict(entry.logic)
        if builder in logic:
            logic[id] = logic.pop(builder)
        return entry._replace(logic=logic)

    def moved(self, id: str) -> LogicEntry | None:
        """For a model that finds an unknown table, and was last built in another. That one's
        entry holds if it was renamed or copied."""
        if not ((own := self._of_model.get(id)) and own.place and own.materialized != "view"):
            return None
        earlier = Relation(*own.place.rsplit(".", 1))
        is_gone = self._warehouse.columns(earlier) is None
        if is_gone or self._warehouse.equal_tables({self.table(id): earlier}):
            return own if own.question else own._replace(stamp=None)
        return own._replace(materialized="unknown")

    def note(self, id: str, entry: LogicEntry) -> LogicEntry:
        entry = entry._replace(invocation_id=get_invocation_id(), place=(place := self._place(id)))
        own = self._of_model.get(id)
        if not (own and own[1:] == entry[1:] and self._of_table.get(place.lower()) == (id, own)):
            self._of_model[id] = self._unwritten[id] = entry
            self._of_table[place.lower()] = id, entry
        return entry

    def write_now(self, id: str) -> None:
        """If there is news of this model."""
        if id in self._unwritten:
            self.write()

    def write(self) -> None:
        if self._unwritten:
            write_entries(self._warehouse, self._unwritten)
            self._unwritten.clear()
