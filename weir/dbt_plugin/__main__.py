"""dbt's command line as Weir starts it, with less to do at its start than the `dbt` program."""

import gc
import json
import os
import sys
from contextlib import nullcontext

from weir.dbt_plugin.head_start import import_ahead, lighten_imports
from weir.program import run_program
from weir.steps.build_request import WAITING


def _await_command() -> list[str]:
    import_ahead(os.environ["DBT_ENGINE_TARGET"])
    if not (command := sys.stdin.read()):  # Weir has ended
        sys.exit(1)
    arguments, variables = json.loads(command)
    os.environ.update(variables)
    return list(arguments)


def main() -> None:
    gc.disable()
    lighten_imports()

    from dbt.cli.main import cli

    from weir.dbt_plugin.dbt_shortcuts import kept_schemas

    if sys.argv[1:] == [WAITING]:
        sys.argv[1:] = _await_command()
    gc.freeze()  # so that no search for cycles goes through the modules
    gc.enable()
    with kept_schemas() if "WEIR_DBT_PLUGIN" in os.environ else nullcontext():
        cli(prog_name="dbt")


if __name__ == "__main__":
    run_program(main)
