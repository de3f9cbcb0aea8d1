"""The DAGs as Airflow parses them."""

import json
import shutil
from collections import defaultdict
from pathlib import Path

import pytest

from tests.support.airflow_project import add_two_sources
from tests.support.project import REPOSITORY, Project

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("dag_structure")]

BUILD = "dbt.dbt_producer_watcher"
EXAMPLES = {"census", "flights", "fuel", "sales", "titanic"}
ELSEWHERE = "sources: [{name: ads, tables: [{name: clicks}]}]"


def describe(project, *arguments, **env):
    home = project.root.parent
    project.env = {"AIRFLOW_HOME": str(home), "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "600", **env}
    script = REPOSITORY / "tests/support/airflow_describe.py"
    project.run("python", "-P", script, home / "dags.json", *arguments)
    found = json.loads((home / "dags.json").read_text())
    assert found["errors"] == {}
    assert found["outside_work"] == []
    return found["dags"]


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    project = add_two_sources(Project(tmp_path_factory.mktemp("dags") / "project", examples=True))
    shutil.copytree(REPOSITORY / "dags", project.root / "dags", dirs_exist_ok=True)
    project.write("dbt_project/models/_ads.yml", ELSEWHERE)
    project.write(
        "dbt_project/models/marts/a b/clicks.sql", "select 1 from {{source('ads','clicks')}}"
    )
    project.run("dbt", "parse")
    return project


@pytest.fixture(scope="module")
def dags(parsed):
    return describe(parsed, "--selections")


def test_each_source_has_a_dag_with_safe_limits(dags):
    assert dags.keys() == EXAMPLES | {"shop", "crm", "ads", "shared"}
    for dag in dags.values():
        assert dag["limits"] == [False, 1]
        assert dag["tasks"]["start"]["upstream"] == []
        assert dag["tasks"]["publish"]["upstream"] == [BUILD]
        assert dag["tasks"][BUILD]["retries"] == 3
        assert all(task["has_timeout"] for task in dag["tasks"].values())
    shop = dags["shop"]
    assert shop["owner"] == "ana"
    assert {"30 2 * * *", "Europe/Berlin"} <= set(map(str, shop["timetable"].values()))
    assert "The web shop." in shop["doc"]
    assert "`analytics.totals`" in shop["doc"]


def test_whatever_descends_from_a_source_runs_in_exactly_one_dag(parsed, dags):
    manifest = json.loads((parsed.root / "target/manifest.json").read_text())

    def sources(id):
        own = {id.split(".")[2]} if id.startswith("source.") else set()
        return own.union(*map(sources, manifest["parent_map"][id]))

    places = defaultdict(list)
    for name, dag in sorted(dags.items()):
        for id in dag["selected"]:
            places[id].append(name)
    nodes = [id for id in [*manifest["nodes"], *manifest["unit_tests"]] if "on-run" not in id]
    assert places.keys() == set(nodes)
    for id in filter(sources, nodes):
        assert places[id] == ([*sources(id)] if len(sources(id)) == 1 else ["shared"]), id
    assert places["model.weir.customer_orders"] == ["shared"]
    assert places["unit_test.weir.buyers.buyers_are_listed_once"] == ["shop"]
    [seed_test] = (id for id in nodes if "unique_regions" in id)
    assert places["seed.weir.regions"] == places[seed_test] == ["crm", "shared", "shop"]
    checked = {name for name, dag in dags.items() if "freshness" in dag["tasks"]}
    assert checked == EXAMPLES | {"shop"}


def test_a_mart_goes_out_from_the_dag_that_runs_its_last_test(dags):
    def assets(name):
        return {asset for task in dags[name]["tasks"].values() for asset in task["outlets"]}

    assert assets("shop") == {"source.shop", "analytics.totals", "analytics.store_count"}
    assert assets("crm") == {"source.crm", "analytics.customers"}
    marts = ("customer_orders", "buyers", "members", "constants")
    assert assets("shared") == {f"analytics.{mart}" for mart in marts}
    condition = dags["shared"]["timetable"]["asset_condition"]
    assert condition["__type"] == "asset_any"
    assert [asset["name"] for asset in condition["objects"]] == ["source.crm", "source.shop"]


def test_models_show_as_tasks_in_their_order(dags):
    tasks = dags["shop"]["tasks"]
    assert tasks[BUILD]["upstream"] == ["raw_orders.commit", "raw_stores.commit"]
    assert tasks["dbt.stg_orders"]["upstream"] == [BUILD]
    assert tasks["dbt.totals"]["upstream"] == ["dbt.regions", "dbt.stg_orders"]


def test_a_cloud_target_uses_googles_operators(parsed):
    cloud = {"WEIR_GCP_PROJECT": "acme", "WEIR_GCP_REGION": "europe-west3", "WEIR_BUCKET": "acme"}
    found = describe(parsed, WEIR_TARGET="prod", WEIR_LANDING="gs://acme/landing", **cloud)
    steps = {
        id.removeprefix("raw_orders."): task["type"]
        for id, task in found["shop"]["tasks"].items()
        if id.startswith("raw_orders.")
    }
    assert steps == {
        "wait": "GCSObjectExistenceSensor",
        "extract": "BranchPythonOperator",
        "dataflow": "BeamRunPythonPipelineOperator",
        "load": "GCSToBigQueryOperator",
        "commit": "PythonOperator",
    }


def test_an_invalid_declaration_breaks_its_own_dag_only(parsed, dags, tmp_path):
    project = Project(tmp_path / "project")
    shutil.copytree(parsed.root, project.root, dirs_exist_ok=True)
    shop = project.root / "dbt_project/models/staging/_shop.yml"
    shop.write_text(shop.read_text().replace("30 2 * * *", "30 25 * * *"))
    project.write("dbt_project/models/staging/_crm.yml", "sources: [{name: crm")
    found = describe(project)
    assert found.keys() == dags.keys()
    for name, cause in {"shop": "is not a schedule", "crm": "not valid YAML"}.items():
        assert found[name]["tags"] == ["invalid", "weir"]
        assert f"_{name}.yml:" in found[name]["doc"]
        assert cause in found[name]["doc"]
        assert found[name]["tasks"].keys() == {"start", "publish", "finish"}
    assert all(found[name]["tasks"] == dags[name]["tasks"] for name in EXAMPLES)


def test_a_running_task_parses_only_what_it_needs_and_is_the_same_task(parsed, dags, tmp_path):
    project = Project(tmp_path / "project")
    shutil.copytree(parsed.root, project.root, dirs_exist_ok=True)
    project.env = {"AIRFLOW_HOME": str(tmp_path)}
    project.run("python", "-P", Path(__file__).with_name("running_tasks.py"), tmp_path / "found")
    found, fixed = json.loads((tmp_path / "found").read_text()), {"start", "publish", "finish"}
    assert found.keys() == dags["shop"]["tasks"].keys()
    del found[f"{BUILD}_done"]  # the scheduler ends it, and no process
    for task, parse in found.items():
        assert parse["has_read"] == (task in {*fixed, BUILD, "freshness"}), task
        assert parse["tasks"].keys() == dags.keys()
        assert {*parse["tasks"]["titanic"]} == fixed
        others = {*parse["tasks"]["shop"]} - fixed - {task, "freshness", BUILD, f"{BUILD}_done"}
        if task.startswith("raw_"):
            assert {other.partition(".")[0] for other in others} == {task.partition(".")[0]}
        else:
            assert others == set()
