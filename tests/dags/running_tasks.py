"""Parses the DAGs of the project in this folder as each task of one DAG does when it runs."""

import json
import os
import sys
from pathlib import Path
from unittest import mock

from airflow.sdk import get_parsing_context
from airflow.serialization.serialized_objects import OperatorSerialization

from weir.dags import build_dags, inputs, slice_cache

SLICES = Path(".weir/dag_slices")


def described(dags, dag, task):
    """As Airflow stores them, but for what only the scheduler acts on."""
    params = sorted(dags[dag].params.dump().items())
    own = OperatorSerialization.serialize_operator(dags[dag].task_dict[task])
    own.pop("trigger_rule", None)
    if not task.endswith(".extract"):  # it chooses among the next tasks
        own.pop("downstream_task_ids", None)
    return repr((own, params, {id: sorted(each.task_group_dict) for id, each in dags.items()}))


def running(dag, task):
    """The DAGs, and whether the project was read for them."""
    variables = {"_AIRFLOW_PARSING_CONTEXT_DAG_ID": dag, "_AIRFLOW_PARSING_CONTEXT_TASK_ID": task}
    with (
        mock.patch.dict(os.environ, variables),
        mock.patch.object(inputs, "read_manifest", wraps=inputs.read_manifest) as manifest,
        mock.patch.object(inputs, "read_declarations", wraps=inputs.read_declarations) as declared,
    ):
        assert get_parsing_context() == (dag, task)
        return build_dags(), manifest.called or declared.called


def after_edit(file, old, new, task):
    """The edit keeps the file's size and its mtime."""
    before = (file := Path(file)).stat()
    file.write_text(file.read_text().replace(old, new))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size
    return running("shop", task)[0]["shop"].task_dict[task]


whole, found = build_dags(), {}
with mock.patch.object(slice_cache, "_SECONDS_TO_SETTLE", 3600):
    running("shop", "dbt.totals")
    assert not SLICES.exists()

slice_cache._SECONDS_TO_SETTLE = 0
running("shop", "dbt.totals")
for task in whole["shop"].task_ids:
    dags, has_read = running("shop", task)
    assert described(dags, "shop", task) == described(whole, "shop", task), task
    found[task] = {"has_read": has_read, "tasks": {id: each.task_ids for id, each in dags.items()}}
    # As a user's lines in the DAG file might.
    for id, each in whole.items():
        dags[id].get_task(each.task_ids[-2]) >> dags[id].get_task("finish")
assert not any(task.params for task in whole["shop"].tasks)
for users in (("shop", "refresh"), ("shop", "dbt.refresh"), ("mine", "start")):
    assert all(each.task_ids == whole[id].task_ids for id, each in running(*users)[0].items())

SLICES.write_bytes(SLICES.read_bytes()[:-100])
assert running("shop", "dbt.totals")[1]
shop = "dbt_project/models/staging/_shop.yml"
assert after_edit(shop, "timeout: 1s", "timeout: 2s", "raw_orders.wait").timeout == 2
edited = after_edit("target/manifest.json", "model.weir.totals", "model.weir.totalz", "dbt.totals")
assert edited.model_unique_id == "model.weir.totalz"
Path(sys.argv[1]).write_text(json.dumps(found))
