"""The parameter with which a run drops published tables whose model is gone."""

from logging import getLogger

from airflow.sdk import Param, get_current_context

from beam_ingest.errors import UsageError, suggest
from weir.dags.inputs import DagInputs
from weir.dags.reloading import listed
from weir.dags.runs import no_retry_on_misuse
from weir.records.publications import orphans, read_publications, unpublish
from weir.warehouse import connect


def prune_param() -> Param:
    return Param(
        None,
        type=["null", "array", "string"],
        items={"type": "string"},
        description="Published tables (DATASET.TABLE) to drop, as no model makes them any more",
    )


def prune(project: DagInputs) -> None:
    """There is no one to ask, so it drops only what the run names."""
    if not (names := listed(context := get_current_context(), "prune")):
        return
    with no_retry_on_misuse(), connect(project.settings) as warehouse:
        found = orphans(warehouse, project.manifest, read_publications(warehouse))
        gone = {".".join(warehouse.own(*table)): table for table in found}
        for name in names:
            # An earlier try may have dropped it.
            if name not in gone and context["ti"].try_number == 1:
                raise UsageError(
                    f"`prune`: '{name}' is no published table whose model is gone. "
                    f"{suggest(name, gone)}"
                )
        unpublish(warehouse, [gone[name] for name in gone.keys() & names])
        for name in sorted(gone.keys() & names):
            getLogger(__name__).info("Dropped %s.", name)
