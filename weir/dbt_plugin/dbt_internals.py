"""All that Weir does to dbt for which dbt has no interface.

None of it has an effect on another project in the same environment.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache, partial, wraps
from inspect import signature
from pathlib import Path
from types import ModuleType
from typing import Any

import click
from dbt.adapters.base import AdapterPlugin, BaseAdapter
from dbt.adapters.factory import FACTORY
from dbt.config.profile import Profile
from dbt.context.providers import BaseDatabaseWrapper
from dbt.include import bigquery

# The dbt package that holds them.
MACROS = Path(__file__).parent
BIGQUERY_MACROS: str = bigquery.PACKAGE_PATH
_PACKAGE = "dbt_weir"
_REBUILT = "weir_rebuilt"


def command_state() -> dict[str, Any]:
    """The running command's `project`, `profile` and `manifest`, which dbt gives no plugin.

    It is empty under a tool that only borrows dbt's parser, such as sqlfluff.
    """
    context = click.get_current_context(silent=True)
    return context.obj if context and isinstance(context.obj, dict) else {}


def running_config() -> Any:
    """Unlike the command's profile, it has the target that a `dbt retry` goes back to."""
    [adapter] = FACTORY.adapters.values()
    return adapter.config


@contextmanager
def macros_on_bigquery() -> Iterator[None]:
    """Makes Weir's macros one of dbt's built-in packages on a BigQuery target.

    Only such a package needs no prefix and no `dbt deps`, and only an adapter can declare one.
    """
    before = FACTORY.get_adapter_package_names

    def package_names(adapter: str | None) -> list[str]:
        names: list[str] = before(adapter)
        return [_PACKAGE, *names] if adapter == "bigquery" and _PACKAGE not in names else names

    FACTORY.packages[_PACKAGE] = MACROS
    FACTORY.get_adapter_package_names = package_names
    try:
        yield
    finally:
        FACTORY.get_adapter_package_names = before


@contextmanager
def late_sql_headers() -> Iterator[None]:
    """Lets the macro weir_sql_header set a model's header while the model is compiled.

    dbt takes a header only while it parses, when `ref` and `is_incremental` give placeholders.
    """
    from dbt.context.providers import RuntimeConfigObject

    before = RuntimeConfigObject.set

    def set_config(config: Any, name: str, value: Any) -> Any:
        if name == "weir_sql_header":
            config.model.config["sql_header"] = value
        return before(config, name, value)

    RuntimeConfigObject.set = set_config
    try:
        yield
    finally:
        RuntimeConfigObject.set = before


@contextmanager
def after_each_parse(change: Callable[[Any, Any], None]) -> Iterator[None]:
    """Hands over the manifest and the config, once dbt has saved its own state of the parse.

    A plugin gets the manifest only if it is to be written, and then after it was.
    """
    from dbt.parser.manifest import ManifestLoader

    before = vars(ManifestLoader)["get_full_manifest"]

    def parse(loader: Any, /, config: Any, **options: Any) -> Any:
        change(manifest := before.__func__(loader, config, **options), config)
        return manifest

    ManifestLoader.get_full_manifest = classmethod(parse)
    try:
        yield
    finally:
        ManifestLoader.get_full_manifest = before


@contextmanager
def changed_selection(change: Callable[[Any, set[str]], set[str]]) -> Iterator[None]:
    """Hands over the manifest and the ids that dbt has selected, and runs those that come back.

    A selector for each node would do, but dbt searches all nodes for each one. `dbt build` selects
    three times, and only the first has the unit tests.
    """
    from dbt.graph.selector import NodeSelector

    before = NodeSelector.get_selected

    def get_selected(selector: Any, /, *arguments: Any, **options: Any) -> Any:
        selected = before(selector, *arguments, **options)
        return selector.filter_selection(change(selector.manifest, selected))

    NodeSelector.get_selected = get_selected
    try:
        yield
    finally:
        NodeSelector.get_selected = before


@contextmanager
def around_each_model(build: Callable[[Any, Any, Callable[[], Any]], Any]) -> Iterator[None]:
    """Hands over each model with the adapter, and a function that compiles and builds it.

    An event cannot fail a model. A microbatch model comes once, and not for each of its batches.
    """
    from dbt.task.run import MicrobatchModelRunner, ModelRunner

    before = ModelRunner.compile_and_execute

    def compile_and_execute(runner: Any, *arguments: Any) -> Any:
        run = partial(before, runner, *arguments)
        is_whole_model = type(runner) in (ModelRunner, MicrobatchModelRunner)
        return build(runner.node, runner.adapter, run) if is_whole_model else run()

    ModelRunner.compile_and_execute = compile_and_execute
    try:
        yield
    finally:
        ModelRunner.compile_and_execute = before


@contextmanager
def full_refresh_flags() -> Iterator[None]:
    """Shows `flags.FULL_REFRESH` to a model that full_refresh_of rebuilds, since some test that
    in place of is_incremental()."""
    from dbt.context.providers import ModelContext

    before = ModelContext.to_dict

    def to_dict(context: Any) -> Any:
        values = before(context)
        if context.model.config.get(_REBUILT):
            values["flags"].FULL_REFRESH = True
        return values

    ModelContext.to_dict = to_dict
    try:
        yield
    finally:
        ModelContext.to_dict = before


@contextmanager
def full_refresh_of(model: Any) -> Iterator[None]:
    """As --full-refresh, for this model alone."""
    before = model.config.full_refresh
    model.config.full_refresh = model.config[_REBUILT] = True
    try:
        yield
    finally:
        model.config.full_refresh = before
        del model.config[_REBUILT]


@contextmanager
def only_whole_datasets_cached() -> Iterator[None]:
    """Under --no-populate-cache, dbt takes the first table that it builds in a dataset for the only
    one there. It would then replace the incremental models and snapshots beside it."""
    added, renamed = BaseAdapter.cache_added, BaseAdapter.cache_renamed

    def is_listed(adapter: Any, relation: Any) -> bool:
        return relation is None or (relation.database, relation.schema) in adapter.cache

    @wraps(added)
    def cache_added(adapter: Any, relation: Any) -> Any:
        return added(adapter, relation) if is_listed(adapter, relation) else ""

    @wraps(renamed)
    def cache_renamed(adapter: Any, from_relation: Any, to_relation: Any) -> Any:
        if is_listed(adapter, to_relation):
            return renamed(adapter, from_relation, to_relation)
        return adapter.cache_dropped(from_relation)

    BaseAdapter.cache_added, BaseAdapter.cache_renamed = cache_added, cache_renamed
    try:
        yield
    finally:
        BaseAdapter.cache_added, BaseAdapter.cache_renamed = added, renamed


@contextmanager
def before_bigquery_writes(
    on_sql: Callable[[str], None], on_relation: Callable[[Any], None]
) -> Iterator[None]:
    """Hands over each statement, and each relation that a macro changes through BigQuery's API."""
    from unittest.mock import patch

    from dbt.adapters.bigquery import BigQueryAdapter, BigQueryConnectionManager

    def checked(owner: type, name: str, check: Callable[[Any], None], parameter: int) -> Any:
        method = getattr(owner, name)

        @wraps(method)
        def call(*arguments: Any, **options: Any) -> Any:
            check([*signature(method).bind(*arguments, **options).arguments.values()][parameter])
            return method(*arguments, **options)

        return patch.object(owner, name, call)

    with (
        checked(BigQueryConnectionManager, "raw_execute", on_sql, 1),
        checked(BigQueryAdapter, "drop_relation", on_relation, 1),
        checked(BigQueryAdapter, "drop_schema", on_relation, 1),
        checked(BigQueryAdapter, "rename_relation", on_relation, 1),
        checked(BigQueryAdapter, "copy_table", on_relation, 2),
    ):
        yield


@contextmanager
def after_each_new_dataset(on_made: Callable[[Any, str, Any], None]) -> Iterator[None]:
    """Hands over dbt's client of BigQuery, the target's project, and a dataset that dbt made."""
    from dbt.adapters.bigquery import BigQueryAdapter

    before = BigQueryAdapter.create_schema

    @wraps(before)
    def create_schema(adapter: Any, relation: Any) -> None:
        before(adapter, relation)
        connections = adapter.connections
        with connections.exception_handler(f"share {relation}"):
            made = connections.dataset_ref(relation.database, relation.schema)
            client = connections.get_thread_connection().handle
            on_made(client, adapter.config.credentials.database, made)

    BigQueryAdapter.create_schema = create_schema
    try:
        yield
    finally:
        BigQueryAdapter.create_schema = before


def model_context(model: Any, config: Any, manifest: Any, now: datetime) -> dict[str, Any]:
    """What the model's Jinja sees while dbt compiles it. A microbatch model gets a batch."""
    from dbt.context.providers import generate_runtime_model_context
    from dbt.contracts.graph.nodes import BatchContext

    if model.config.incremental_strategy == "microbatch":
        model.batch = BatchContext("0", now, now)
    context: dict[str, Any] = generate_runtime_model_context(model, config, manifest)
    return context


def variables_of(context: dict[str, Any]) -> dict[str, Any]:
    """All that `var` could give, as written."""
    return dict(context["builtins"]["var"]._merged)


def pass_for_bigquery(adapter: Any) -> None:
    """Gives a target of `type: weir` dbt-bigquery's macros, and tells the project "bigquery".

    AdapterPlugin's `dependencies` would do the first, but it imports Google's clients. dbt itself
    still knows the target as `weir`, so it can never hand it to the real adapter.
    """
    parent = AdapterPlugin(adapter, None, BIGQUERY_MACROS)
    FACTORY.packages[parent.project_name] = Path(BIGQUERY_MACROS)
    plugins, target = FACTORY.get_adapter_plugins, Profile.to_target_dict
    adapter_type = BaseDatabaseWrapper.type

    def told(name: str) -> str:
        return "bigquery" if name == "weir" else name

    FACTORY.get_adapter_plugins = lambda name: plugins(name) + [parent] * (name == "weir")
    Profile.to_target_dict = lambda self: target(self) | {"type": told(self.credentials.type)}
    BaseDatabaseWrapper.type = lambda self: told(adapter_type(self))


def start_commands_quickly() -> None:
    """For the rest of a process that runs many commands. For each, dbt would search every package
    for plugins."""
    from dbt.plugins.manager import PluginManager

    PluginManager.get_prefixed_modules = staticmethod(cache(PluginManager.get_prefixed_modules))


def rehearse_saved_parse(manifest: Any) -> None:
    """dbt generates the code that saves and loads a parse only when it first needs that."""
    from dbt.parser.manifest import extended_mashumaro_encoder, extended_mashumuro_decoder

    saved = manifest.to_msgpack(extended_mashumaro_encoder)
    type(manifest).from_msgpack(saved, decoder=extended_mashumuro_decoder)


def replace_bigquery_adapter(plugin: Any) -> None:
    """For the rest of this process. dbt finds an adapter only by the name of its module."""
    for suffix, contents in {"": {"Plugin": plugin}, ".__about__": {"version": "1.12.0"}}.items():
        module = ModuleType(f"dbt.adapters.bigquery{suffix}")
        vars(module).update(contents)
        sys.modules[module.__name__] = module
