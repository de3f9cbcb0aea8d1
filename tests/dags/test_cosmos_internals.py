"""Cosmos would ignore an override without a word, if it renamed the method."""

import subprocess
import sys

import pytest

# In a process of its own, since importing Airflow writes its home folder and takes over logging.
CHECK = """
import inspect
import cosmos.settings

assert hasattr(cosmos.settings, "enable_telemetry")

from weir.dags.cosmos_internals import DbtModel, Freshness, Producer
from weir.dags.dbt_group import DbtFreshness

used = [(Producer, "_push_node_state_xcom"), (DbtFreshness, "handle_exception_dbt_runner")]
for ours in (Producer, DbtModel, Freshness):
    methods = [name for name, value in vars(ours).items() if inspect.isfunction(value)]
    used += [(ours, name) for name in methods if name[0] == "_" and name[1] != "_"]
for ours, name in used:
    theirs = [base for base in ours.__mro__ if base.__module__.startswith("cosmos.")]
    source = "".join(map(inspect.getsource, theirs))
    print("found", name, hasattr(ours.__base__, name) and f"self.{name}" in source)
"""


@pytest.mark.slow
def test_cosmos_still_has_and_calls_each_method(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    lines = subprocess.check_output([sys.executable, "-c", CHECK], text=True).splitlines()
    found = dict(line.split()[1:] for line in lines if line.startswith("found "))
    assert len(found) >= 5
    assert found == dict.fromkeys(found, "True")
