"""Does at the start of the watch what its first build would otherwise wait for."""

from contextlib import closing, suppress
from typing import Any

from dbt_common.clients.jinja import template_cache
from dbt_common.exceptions import DbtRuntimeError

from weir.dbt_plugin.dbt_internals import rehearse_saved_parse
from weir.dbt_plugin.dbt_shortcuts import shortcuts
from weir.dbt_plugin.head_start import import_ahead
from weir.project.settings import Settings


def warm_up(settings: Settings, parsed: Any) -> None:
    kinds = {node.config.get("materialized") for node in parsed.nodes.values()}
    import_ahead(settings.target, kinds)
    rehearse_saved_parse(parsed)
    with shortcuts():
        for macro in parsed.macros.values():
            with suppress(DbtRuntimeError):  # a build that calls it will tell
                template_cache.get_node_template(macro)
    if not settings.is_cloud:
        import duckdb

        from weir.googlesql.session import Session

        with closing(Session(duckdb.connect())) as session:
            session.run("create temp table t as select 1 + 1 as n; insert t select n from t")
