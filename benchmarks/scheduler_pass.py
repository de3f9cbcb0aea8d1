"""Writes the CPU seconds of one pass of Airflow's scheduler over a run that is half done: for the
DAG `shop` of the project in this folder, and for plain tasks with the same edges."""

import json
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from airflow.dag_processing.bundles.manager import DagBundlesManager
from airflow.dag_processing.dagbag import DagBag, sync_bag_to_db
from airflow.models.serialized_dag import SerializedDagModel
from airflow.sdk import DAG, BaseOperator
from airflow.utils.db import initdb
from airflow.utils.session import create_session
from airflow.utils.state import DagRunState
from airflow.utils.types import DagRunTriggeredByType, DagRunType


def _plain_like(dag: Any) -> DAG:
    plain = DAG("plain")
    tasks = {id: BaseOperator(task_id=id, dag=plain) for id in dag.task_ids}
    for id, task in tasks.items():
        task.set_upstream([tasks[parent] for parent in dag.get_task(id).upstream_task_ids])
    return plain


def _pass_seconds(dag_id: str, done: set[str]) -> float:
    with create_session() as session:
        stored: Any = SerializedDagModel.get_dag(dag_id, session=session)
        run = stored.create_dagrun(
            run_id="half",
            run_after=datetime.now(UTC),
            run_type=DagRunType.MANUAL,
            triggered_by=DagRunTriggeredByType.CLI,
            state=DagRunState.RUNNING,
            session=session,
        )
        for task in run.get_task_instances(session=session):
            task.state = "success" if task.task_id in done else None
        for _ in range(2):  # the first schedules what is ready, which then waits for a worker
            session.commit()
            started = time.process_time()
            run.schedule_tis(run.update_state(session=session)[0], session=session)
        return time.process_time() - started


if __name__ == "__main__":
    initdb()
    DagBundlesManager().sync_bundles_to_db()  # type: ignore[no-untyped-call]
    bag = DagBag("dags")
    ours = bag.dags["shop"]
    bag.bag_dag(_plain_like(ours))
    sync_bag_to_db(bag, "dags-folder", None)
    models = sorted(id for id in ours.task_ids if id.startswith("dbt.model"))
    marts = sorted(id for id in ours.task_ids if id.startswith("analytics."))
    waiting = {*models[len(models) // 2 :], *marts[len(marts) // 2 :], "finish"}
    done = {id for id in ours.task_ids if id not in waiting and not id.endswith("_done")}
    Path(sys.argv[1]).write_text(json.dumps([_pass_seconds(id, done) for id in ("shop", "plain")]))
