"""Compares each incremental model with the logic of its rows, just before dbt builds it."""

from collections.abc import Callable, Collection
from contextlib import closing, nullcontext
from threading import Lock
from typing import Any

from dbt.adapters.events.logging import AdapterLogger
from dbt.flags import get_flags
from dbt_common.events.base_types import EventLevel
from dbt_common.events.functions import fire_event
from dbt_common.events.types import Note
from dbt_common.exceptions import DbtRuntimeError
from dbt_common.invocation import get_invocation_id

from weir.dbt_plugin.dbt_internals import full_refresh_of
from weir.dbt_plugin.logic.entries import Entries
from weir.dbt_plugin.logic.render import Renderer
from weir.project.manifest import Manifest, Node
from weir.records.logic import REBUILD_DUE, Logic, LogicEntry, ModelLogic, read_entries
from weir.warehouse.base import Warehouse


def _is_cut_short(model: Any) -> bool:
    """Whether a full refresh by this command would leave the table with a part of its rows."""
    limits = ["EMPTY", "SAMPLE", "FAVOR_STATE"]
    if model.config.incremental_strategy == "microbatch":
        limits += ["EVENT_TIME_START", "EVENT_TIME_END"]
    is_limited = any(getattr(get_flags(), name, None) for name in limits)
    return is_limited or model.previous_batch_results is not None


def _question(name: str, edited: list[str], choice: str | None, is_protected: bool) -> str:
    if choice == "rebuild" and not is_protected:
        return f"the incremental model {name} {REBUILD_DUE}"
    place = f" (in {', '.join(edited)})" if edited and edited != [name] else ""
    cause = (
        f"the logic of the incremental model {name} changed{place}, so its old and new rows differ"
        if edited
        else f"the incremental model {name} may hold rows of other logic, from an edit that was "
        "since undone, from an earlier table under its name, or from a write outside its builds"
    )
    forward = "to `forward` to keep the old rows"
    once = f"run `weir run --no-ingest --select {name} --full-refresh` and then `weir run`"
    if is_protected:
        return (
            f"{cause} (set its `meta.on_change` {forward}; to rebuild it, remove its "
            f"`full_refresh: false`, and either set `rebuild` or {once})"
        )
    return (
        f"{cause} (set its `meta.on_change` to `rebuild` to refresh it fully after each such "
        f"edit, or {forward}; to rebuild it just this once, {once})"
    )


def _new(materialized: str, logic: Logic) -> LogicEntry:
    return LogicEntry(get_invocation_id(), materialized, logic)


def _settled(logic: Logic, entry: LogicEntry | None) -> Logic:
    """What was made from the same inputs is the same, even if Jinja ordered it otherwise."""
    known = entry.logic if entry else {}
    return {
        id: known[id] if id in known and known[id].inputs == model.inputs else model
        for id, model in logic.items()
    }


class LogicTracker:
    """For one dbt command, whose threads share it. It closes the warehouse at the end."""

    def __init__(
        self,
        warehouse: Warehouse,
        manifest: Manifest,
        config: Any,
        parsed: Any,
        unfinished: Collection[str],
    ) -> None:
        """`unfinished` are the nodes of earlier commands that were killed, or are still running."""
        self._unfinished = unfinished
        self._warehouse, self._nodes, self._parsed = warehouse, manifest.nodes, parsed
        self._renderer, self._rendered = Renderer(config, parsed), dict[str, ModelLogic]()
        self._lock = Lock()
        self._entries = Entries(warehouse, manifest, config.credentials.database)
        # The logic with which this command has added rows to each model.
        self._added_to: dict[str, Logic] = {}
        # The incremental models that it has begun to build.
        self._written: set[str] = set()
        self._views_read = {
            view.id
            for id, model in parsed.nodes.items()
            if model.config.materialized == "incremental"
            for view in self._inlined(id, lambda node: node.is_view or node.is_ephemeral)
        }

    def build(self, model: Any, adapter: Any, run: Callable[[], Any]) -> Any:
        """`run` has dbt build the model, and gives its result."""
        id, kind = model.unique_id, model.config.materialized
        if kind == "incremental":
            return self._build_incremental(model, adapter, run)
        result = run()
        if result and result.status == "success":
            with self._lock:
                is_known = id in self._entries
                if self._nodes[id].is_view and (id in self._views_read or is_known):
                    logic = _settled(self._own_logic(id), self._entries.get(id))
                    self._entries.note(id, _new(kind, logic))
                elif kind == "table" or is_known:
                    self._entries.note(id, _new(kind, {}))
        return result

    def end(self) -> None:
        with closing(self._warehouse), self._lock:
            # On BigQuery, another command may have rebuilt a model meanwhile, from other code.
            stored = dict(read_entries(self._warehouse)) if self._added_to else {}
            for id, logic in self._added_to.items():
                model, entry = self._parsed.nodes[id], stored[id]
                if entry.question or self._on_change(model) == "forward" or not entry.logic:
                    continue
                if edited := self._edited(model, entry.logic, logic, counts_columns=False):
                    self._ask(model, entry, edited)
            for id in self._written:  # by now the project's hooks have run too
                last = self._entries.get(id)
                if last and last.former_rows is not None and not last.question:
                    self._entries.note(id, last._replace(stamp=self._stamp(id)))
            self._entries.write()

    def _build_incremental(self, model: Any, adapter: Any, run: Callable[[], Any]) -> Any:
        id, config, name = model.unique_id, model.config, self._nodes[model.unique_id].name
        with adapter.connection_named(id, model):  # dbt may not have listed its dataset
            table = adapter.get_relation(model.database, model.schema, model.identifier)
        refreshes = config.full_refresh
        if refreshes is None:
            refreshes = getattr(get_flags(), "FULL_REFRESH", False)
        starts_anew = refreshes or not (table and table.is_table)
        with self._lock:
            logic = _settled(self._logic(id), self._entries.get(id))
            entry, why = self._prepare(model, logic, starts_anew)
            self._entries.write_now(id)
            is_anew, rows = starts_anew or bool(why), self._count(id) if entry.question else 0
            self._written.add(id)
        if why:
            AdapterLogger("Weir").info(f"{name} is rebuilt in full, as {why}.")
        with full_refresh_of(model) if why else nullcontext():
            result = run()
        with self._lock:
            if not is_anew:
                self._added_to[id] = logic
            if entry.question and not is_anew:
                message = f"The marts that read {name} wait, as {entry.question}."
                fire_event(Note(msg=message), level=EventLevel.WARN)
            elif result.status == "success":
                if entry.question:
                    # A table that was moved aside had about as many rows as the new one.
                    is_first = not (rows or entry.made_by)
                    former = entry.former_rows if is_first else rows or self._count(id)
                    entry = entry._replace(question=None, stamp=self._stamp(id), former_rows=former)
                made_by = get_invocation_id() if is_anew else entry.made_by
                self._entries.note(id, entry._replace(logic=logic, made_by=made_by))
                if is_anew:
                    self._entries.write()
        return result

    def _prepare(
        self, model: Any, logic: Logic, starts_anew: bool
    ) -> tuple[LogicEntry, str | None]:
        """Notes a change before any row is written. Also says why the model is to be rebuilt."""
        id, choice, note = model.unique_id, self._on_change(model), self._entries.note
        entry = self._entries.get(id) or (None if starts_anew else self._entries.moved(id))
        is_free = not (starts_anew or self._is_protected(id))
        may_rebuild = is_free and not _is_cut_short(model)
        new = _new("incremental", logic)
        if entry is None or choice == "forward":
            return note(id, new._replace(made_by=entry.made_by if entry else None)), None
        if starts_anew and entry.materialized == "view":
            return note(id, new._replace(former_rows=0)), None
        if entry.materialized == "table" and is_free:
            due = entry._replace(question=_question(self._nodes[id].name, [], "rebuild", False))
            return note(id, due), "it was a plain table until now" if may_rebuild else None
        rebuilds = may_rebuild and choice == "rebuild"
        if entry.materialized != "incremental":  # nothing tells how its rows were made
            why = "its rows may be of other logic and its `on_change` is `rebuild`"
            return self._ask(model, new, []), why if rebuilds else None
        edited = self._edited(model, entry.logic, logic, counts_columns=rebuilds)
        is_intact = self._is_intact(id, entry, starts_anew)
        if is_intact and not edited:  # if there was an edit, it was undone before it wrote a row
            return note(id, entry._replace(question=None)), None
        if is_intact:
            entry = entry._replace(stamp=self._stamp(id))
        cause = "its logic changed" if edited else "its rows may be of other logic"
        why = f"{cause} and its `on_change` is `rebuild`"
        return self._ask(model, entry, edited), why if rebuilds else None

    def _stamp(self, id: str) -> str | None:
        return self._warehouse.write_stamp(self._entries.table(id))

    def _count(self, id: str) -> int:
        return self._warehouse.count_rows(self._entries.table(id))

    def _is_intact(self, id: str, entry: LogicEntry, starts_anew: bool) -> bool:
        """Whether the table surely holds only rows of the entry's logic."""
        # A write by hand brings no rows of other logic where there never were any.
        is_watched = entry.former_rows is not None and entry.stamp and not starts_anew
        if not (entry.question or is_watched):
            return True
        table = self._entries.table(id)
        if entry.stamp and not self._warehouse.is_written_since(table, entry.stamp):
            return True
        if entry.question:
            return False
        # Where dbt itself wrote after the stamp, only the size can tell an old copy.
        rows = self._count(id)
        return not rows or (id in self._unfinished and rows > (entry.former_rows or 0))

    def _edited(self, model: Any, old: Logic, new: Logic, counts_columns: bool) -> list[str]:
        """The names of the models whose edits set new rows apart from the old."""
        if old == new:
            return []
        from weir.dbt_plugin.logic.compare import compare

        difference = compare(old, new, model.unique_id)
        ids, rule = difference.edited, model.config.on_schema_change
        if counts_columns or rule not in ("append_new_columns", "sync_all_columns"):
            ids |= difference.adding
        if rule != "sync_all_columns":
            ids |= difference.removing
        return sorted(self._nodes[id].name for id in ids if id in self._nodes)

    def _ask(self, model: Any, entry: LogicEntry, edited: list[str]) -> LogicEntry:
        id = model.unique_id
        question = _question(
            self._nodes[id].name, edited, self._on_change(model), self._is_protected(id)
        )
        return self._entries.note(id, entry._replace(question=question))

    def _on_change(self, model: Any) -> str | None:
        choice: str | None = model.config.meta.get("on_change")
        if choice not in (None, "rebuild", "forward"):
            raise DbtRuntimeError(f"`meta.on_change` is `rebuild` or `forward`, not `{choice}`.")
        # weir_changed rebuilds every period after an edit, which leaves nothing to do.
        return choice if self._nodes[model.unique_id].followed is None else "forward"

    def _is_protected(self, id: str) -> bool:
        """By the project's own `full_refresh: false`. A run may set that for itself too."""
        return self._parsed.flat_graph["nodes"][id]["config"]["full_refresh"] is False

    def _inlined(self, id: str, counts: Callable[[Node], bool]) -> list[Node]:
        """The ancestors that count, and that it reads directly or through others that do."""
        found, ids = dict[str, Node](), [id]
        while ids:
            for parent in map(self._nodes.get, self._nodes[ids.pop()].parents):
                if (
                    parent
                    and parent.id not in found
                    and (parent.kind == "function" or counts(parent))
                ):
                    found[parent.id] = parent
                    ids.append(parent.id)
        return list(found.values())

    def _own_logic(self, id: str) -> dict[str, ModelLogic]:
        """As the project has it now, with the ephemeral models and functions that it uses."""
        nodes = [self._nodes[id], *self._inlined(id, lambda node: node.is_ephemeral)]
        for node in nodes:
            if node.id not in self._rendered:
                parsed = self._parsed.nodes.get(node.id) or self._parsed.functions[node.id]
                self._rendered[node.id] = self._renderer.logic_of(parsed, node.fingerprint)
        return {node.id: self._rendered[node.id] for node in nodes}

    def _logic(self, id: str) -> Logic:
        """A view counts as it was last built, since this command may have left it out."""
        logic: dict[str, ModelLogic] = {}
        for view in self._inlined(id, lambda node: node.is_view or node.is_ephemeral):
            if view.is_view:
                if not ((entry := self._entries.get(view.id)) and entry.logic):
                    entry = self._entries.note(view.id, _new("view", self._own_logic(view.id)))
                logic |= entry.logic
        return logic | self._own_logic(id)
