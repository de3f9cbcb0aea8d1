"""`weir prune`."""

import sys

import typer

from beam_ingest.errors import UsageError
from weir.cli.terminal import progress, say
from weir.project.manifest import read_manifest
from weir.project.settings import load_settings
from weir.records.publications import orphans, read_publications, unpublish
from weir.report.status.health import reading
from weir.report.status.wording import counted
from weir.steps.build import parse
from weir.warehouse import connect


def prune(yes: bool) -> None:
    settings = load_settings()
    with progress() as show:
        show("Parsing the dbt project")
        manifest = read_manifest(parse(settings))
    with reading(settings) as warehouse:
        published = read_publications(warehouse)
        gone = orphans(warehouse, manifest, published)
    if not gone:
        say("Every published table has its model.")
        return
    say(f"No model in this copy of the project makes these tables on {settings.target}:")
    for table in gone:
        at = published[table].at
        say(f"  {settings.prefix}{'.'.join(table)}, last published {at:%F %H:%M} UTC")
    if not (yes or sys.stdin.isatty()):
        raise UsageError("Nothing was dropped, as there is no terminal to ask on. Add --yes.")
    if not (yes or typer.confirm(f"Drop {counted(len(gone), 'table')}, and every kept version?")):
        say("Nothing was dropped.")
        return
    with connect(settings) as warehouse:
        # The question may have stood for hours.
        latest = read_publications(warehouse)
        same = {table for table in gone if latest.get(table) == published[table]}
        unpublish(warehouse, same)
        for table in gone:
            if table in same:
                say(f"Dropped {settings.prefix}{'.'.join(table)}.")
            else:
                say(f"Left {settings.prefix}{'.'.join(table)} alone: it has changed meanwhile.")
