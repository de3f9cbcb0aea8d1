"""Airflow's command line as `weir airflow` starts its scheduler.

Each task is forked from that process, so what it has imported no task imports again. Imports are
most of a small task's time.
"""

import gc
import multiprocessing
from importlib import import_module

from airflow.__main__ import main

from weir.project.settings import load_settings

_ON_ANY_TARGET = (
    "airflow.dag_processing.dagbag",
    "beam_ingest.pipeline.job",
    "dbt.cli.main",
    "dbt.task.build",
    "weir.dbt_plugin.recording",
    "weir.steps.build_outcomes",
    "weir.steps.ingest.run",
    "weir.steps.publish.run",
)
_LOCALLY = ("dbt.adapters.weir", "weir.warehouse.duck")
_ON_CLOUD = (
    "airflow.providers.google.cloud.sensors.gcs",
    "airflow.providers.google.cloud.transfers.gcs_to_bigquery",
    "dbt.adapters.bigquery",
    "weir.dags.dataflow",
    "weir.warehouse.bigquery",
)

if __name__ == "__main__":
    if multiprocessing.get_start_method() == "fork":  # not on macOS
        for module in (*_ON_ANY_TARGET, *(_ON_CLOUD if load_settings().is_cloud else _LOCALLY)):
            import_module(module)
        gc.freeze()
    main()  # type: ignore[no-untyped-call]
