"""What a process of Weir's own does to have dbt ready sooner."""

from collections.abc import Container
from importlib import import_module

_OF_A_BUILD = (
    *("dbt.task.build", "croniter"),
    *("weir.dbt_plugin.selection", "weir.dbt_plugin.logic.tracker", "weir.dbt_plugin.observing"),
    *("weir.dbt_plugin.withholding", "weir.dbt_plugin.failed_tests"),
)
_OF_A_TRAINING = ("weir.dbt_plugin.ml", "scipy.optimize", "threadpoolctl")


def lighten_imports() -> None:
    """Call before dbt is imported, in a process that runs one command."""
    from mashumaro.config import BaseConfig

    BaseConfig.lazy_compilation = True  # as dbt has it for most of its classes


def import_ahead(target: str, materializations: Container[str] = ()) -> None:
    """All that a build would import sooner or later."""
    is_local = target == "local"
    trains = is_local and "ml_model" in materializations
    adapter = f"dbt.adapters.{'weir' if is_local else 'bigquery'}"
    for module in (adapter, *_OF_A_BUILD, *_OF_A_TRAINING * trains):
        import_module(module)
