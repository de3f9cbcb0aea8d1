"""dbt gives the same answers with the shortcuts as without."""

from types import SimpleNamespace

import pytest
from dbt.adapters.events.types import SQLQuery
from dbt.artifacts.resources import NodeConfig
from dbt.artifacts.schemas.results import RunStatus
from dbt.clients.jinja import MacroGenerator, get_rendered
from dbt.context.manifest import ManifestContext
from dbt.contracts.project import ProjectFlags
from dbt.events.types import NodeFinished, NodeStart
from dbt_common.clients import agate_helper
from dbt_common.clients.jinja import parse
from dbt_common.dataclass_schema import ValidationError, dbtClassMixin
from dbt_common.events.base_types import EventLevel, msg_from_base_event
from dbt_common.events.event_manager import EventManager
from dbt_common.events.logger import LoggerConfig
from dbt_common.exceptions import CompilationError

from weir.dbt_plugin.dbt_shortcuts import shortcuts
from weir.dbt_plugin.user_cache import kept

PACKAGES = {
    "dbt": ["a", "b", "c", "d"],
    "dbt_bigquery": ["b", "c", "d"],
    "root": ["c", "d", "e"],
    "utils": ["d", "f", "root"],
    "other": ["a", "g"],
    "empty": [],
}


def macros_seen_from(package, monkeypatch):
    def named(value):
        if isinstance(value, MacroGenerator):
            return value.macro.package_name, value.context is values
        return {name: named(each) for name, each in value.items()}

    macros = {
        owner: {name: SimpleNamespace(name=name, package_name=owner) for name in names}
        for owner, names in PACKAGES.items()
    }
    internal = ["dbt_bigquery", "dbt"]
    monkeypatch.setattr("dbt.adapters.factory.get_adapter_package_names", lambda _: internal)
    monkeypatch.setattr(ManifestContext, "generate_builtins", lambda _: {})
    profile = SimpleNamespace(type="bigquery")
    config = SimpleNamespace(
        project_name="root", credentials=profile, cli_vars={}, to_target_dict=dict
    )
    manifest = SimpleNamespace(get_macros_by_package=lambda: macros)
    values = ManifestContext(config, manifest, package).to_dict()
    return {name: named(value) for name, value in values.items() if name != "context"}


@pytest.mark.parametrize("package", ["root", "utils", "dbt"])
def test_each_name_means_the_same_macro(package, monkeypatch):
    expected = macros_seen_from(package, monkeypatch)
    with shortcuts():
        assert macros_seen_from(package, monkeypatch) == expected
    assert expected["d"] == ("utils" if package == "utils" else "root", True)


def test_a_template_is_rendered_anew_each_time():
    with shortcuts():
        assert [get_rendered("{{ x }}", {"x": x}) for x in (1, 2)] == ["1", "2"]
        assert get_rendered("{{ x | as_number }}", {"x": "3"}) == "3"
        assert get_rendered("{{ x | as_number }}", {"x": "3"}, native=True) == 3
        assert get_rendered("{{ absent() }}", {}, capture_macros=True) == ""
        with pytest.raises(CompilationError, match="absent"):
            get_rendered("{{ absent() }}", {})


@pytest.mark.parametrize(
    "meta", [{}, {"a": [1, None, {"b": 2.5}]}, {"fields": {}}, {"fields": {"a": {}}}, {"fields": 1}]
)
def test_an_event_holds_the_same(meta):
    def finished():
        timing = [{"name": "compile", "started_at": "2027-01-04T11:00:00.500000Z"}]
        node = {"unique_id": "a", "meta": meta, "node_finished_at": None}
        results = {"status": RunStatus.Error, "message": None}, {"timing_info": timing}
        events = (NodeFinished(node_info=node, run_result=result) for result in results)
        return [msg_from_base_event(event) for event in events]

    expected = finished()
    with shortcuts():
        for event, wanted in zip(finished(), expected, strict=True):
            assert 0 <= event.info.ts.seconds - wanted.info.ts.seconds < 600
            event.info.ts.CopyFrom(wanted.info.ts)
            assert event == wanted


def test_a_kept_schema_is_dbts_own():
    expected = ProjectFlags.json_schema()
    with shortcuts():
        assert ProjectFlags.json_schema() == expected


def test_only_the_same_config_passes_unchecked():
    with shortcuts():
        for _ in range(2):
            NodeConfig.validate({"enabled": True})
            with pytest.raises(ValidationError):
                NodeConfig.validate({"enabled": 1})


def test_they_end_with_the_command():
    before = dict(vars(dbtClassMixin)), dict(vars(ManifestContext))
    with shortcuts():
        assert vars(ManifestContext) != before[1]
    assert (vars(dbtClassMixin), vars(ManifestContext)) == before


def test_a_value_is_kept_for_one_release(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert kept("key", lambda: {"v": 1}) == {"v": 1}
    assert kept("key", lambda: {"v": 2}) == {"v": 1}

    [file] = tmp_path.glob("weir/dbt/*")
    file.write_bytes(file.read_bytes()[:-2])
    assert kept("key", lambda: {"v": 3}) == {"v": 3}

    monkeypatch.setattr("weir.dbt_plugin.user_cache._releases", lambda: ["next"])
    assert kept("key", lambda: {"v": 4}) == {"v": 4}

    monkeypatch.setenv("XDG_CACHE_HOME", str(file))  # no folder
    assert kept("key", lambda: {"v": 5}) == {"v": 5}


def test_the_log_file_has_each_line_in_order_and_a_query_at_once(tmp_path):
    def logged(name):
        file, manager = tmp_path / name, EventManager()
        manager.add_logger(LoggerConfig(name, level=EventLevel.DEBUG, output_file_name=str(file)))
        for event in (NodeStart(node_info={"unique_id": "a"}), SQLQuery(sql="select 1")):
            manager.fire_event(event)
        return [line.partition("  ")[2] for line in file.read_text().splitlines()]

    expected = logged("plain")
    with shortcuts():
        assert logged("short") == expected
    assert len(expected) == 2


def test_a_kept_tree_of_a_macro_is_that_of_a_new_parse(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    expected = parse(macro := "{% macro f(a: int, b=[1]) %}{{ g(a) ~ 'x' }}{% endmacro %}")
    for _ in range(2):
        with shortcuts():
            assert (tree := parse(macro)) == expected
            assert tree.body[0].arg_types == expected.body[0].arg_types
            with pytest.raises(CompilationError):
                parse("{% macro f( %}{% endmacro %}")


def test_seeds_and_rows_of_queries_get_the_same_types(tmp_path):
    def read():
        tables = [agate_helper.from_csv(str(file), texts) for texts in ({}, {"a": "string"})]
        tables += [agate_helper.table_from_data_flat([{"a": a}], ["a"]) for a in (5, "005", "")]
        return [repr(table.rows[0]["a"]) for table in tables]

    (file := tmp_path / "seed.csv").write_text("a\n005\n")
    expected = read()
    with shortcuts():
        assert read() == expected
