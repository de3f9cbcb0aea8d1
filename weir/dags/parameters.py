"""The form with which a DAG is triggered by hand."""

from functools import partial

from airflow.sdk import Param

from weir.dags.pruning import prune_param
from weir.dags.reloading import reload_params
from weir.dags.rollback import rollback_params
from weir.dags.scopes import DagScope
from weir.dags.selection import build_params
from weir.project.declarations import Source


def dag_params(source: Source, scope: DagScope) -> dict[str, Param]:
    day = partial(Param, None, type=["null", "string"], format="date")
    days = {
        "from": day(description="Load these days again, from this one"),
        "to": day(description="The last of them; the latest that is due if empty"),
    }
    allow_shrink = Param(
        None,
        type=["null", "array", "string"],
        items={"type": "string"},
        description="Sources, tables (SOURCE.TABLE) and marts that may shrink past max_shrink",
    )
    return {
        **(days if source.tables else {}),
        **reload_params(source.tables),
        **(build_params() if scope.nodes else {}),
        "allow_shrink": allow_shrink,
        **rollback_params(scope),
        "prune": prune_param(),
    }
