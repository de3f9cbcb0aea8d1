"""Airflow parses the DAG file again for each task that it runs. With a task for each model, a run's
time would grow as the square of their number, so that parse reads only the task's own slice of the
project, and leaves out the other tasks."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from airflow.sdk import DAG, BaseOperator, TaskGroup, get_parsing_context

from weir.dags.dbt_group import shown_nodes
from weir.dags.inputs import DagContents, DagInputs
from weir.dags.loading import table_group_id
from weir.dags.parameters import dag_params
from weir.dags.publishing import mart_task_id
from weir.dags.runs import BUILD, FINISH, FRESHNESS, PUBLISH, START
from weir.dags.scopes import DagScope
from weir.dags.slice_cache import cached_slices

_DBT = BUILD.partition(".")[0]
# A run has one of each, so these may read the whole project.
_OF_THE_WHOLE = (START, BUILD, PUBLISH, FRESHNESS, FINISH)
_OUTLINES = ()


class Outline(NamedTuple):
    """A DAG without its tables, models and marts."""

    contents: DagContents
    groups: list[str]
    # Of its parameters.
    defaults: dict[str, Any]


class WholeDag(DAG):
    def __hash__(self) -> int:
        """Airflow's own goes through all the tasks, and does so for each edge that is added."""
        return hash(self.dag_id)


class PartialDag(WholeDag):
    """The lines that a user has added to the DAG file may name what is left out."""

    def get_task(self, task_id: str) -> Any:
        if not self.has_task(task_id):
            BaseOperator(task_id=task_id, dag=self, task_group=self.task_group)
        return super().get_task(task_id)

    def fill_in(self, outline: Outline) -> None:
        for id in {*outline.groups} - self.task_group.children.keys():
            TaskGroup(id, dag=self)
        self.params.update({k: v for k, v in outline.defaults.items() if k not in self.params})


def _outline(whole: DagContents) -> Outline:
    source, scope = whole.source, whole.scope
    groups = {*map(table_group_id, source.tables), *([_DBT] if scope.nodes else [])}
    groups.update(mart_task_id(mart).partition(".")[0] for mart in scope.marts)
    bare = DagContents(replace(source, tables=()), DagScope(sources=scope.sources), whole.problems)
    defaults = {name: param.value for name, param in dag_params(source, scope).items()}
    return Outline(bare, sorted(groups), defaults)


def _slices(project: DagInputs) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The outlines, and then by DAG and task the contents that the task needs. The tasks of a table
    share theirs, under the id of their group and a dot."""
    yield _OUTLINES, (outlines := {id: _outline(whole) for id, whole in project.contents.items()})
    for id, whole in project.contents.items():
        bare = outlines[id].contents
        for table in whole.source.tables:
            source = replace(bare.source, tables=(table,))
            yield (id, f"{table_group_id(table)}."), replace(bare, source=source)
        for node in shown_nodes(whole.scope).values():
            scope = replace(bare.scope, nodes={node.id: replace(node, parents=())})
            yield (id, f"{_DBT}.{node.name}"), replace(bare, scope=scope)
        for mart in whole.scope.marts:
            zones = {mart.id: whole.timezones[mart.id]} if mart.export else {}
            scope = replace(bare.scope, marts=[mart])
            yield (id, mart_task_id(mart)), replace(bare, scope=scope, timezones=zones)


class PartialContents(NamedTuple):
    # What the running task works on, and the tables, models and marts that get tasks.
    known: DagContents
    shown: DagContents
    outline: Outline


def partial_contents(project: DagInputs) -> dict[str, PartialContents] | None:
    """By DAG id. None unless a task of Weir's is about to run: a user's may be made from others."""
    dag, task = get_parsing_context()
    if not (dag and task):
        return None
    find = cached_slices(project.settings.state, project.files(), lambda: _slices(project))
    outlines: dict[str, Outline] = find(_OUTLINES)
    parts = {id: PartialContents(o.contents, o.contents, o) for id, o in outlines.items()}
    if dag in parts and task in _OF_THE_WHOLE:
        return parts | {dag: parts[dag]._replace(known=project.contents[dag])}
    if own := find((dag, task)) or find((dag, "".join(task.partition(".")[:2]))):
        return parts | {dag: PartialContents(own, own, outlines[dag])}
    return None
