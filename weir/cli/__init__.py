"""The `weir` command. Each command imports what it needs, so that the others start quickly."""

import io
import sys
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from beam_ingest.errors import DataError, UsageError
from weir.cli import lean_imports
from weir.cli.interrupts import ending_on_interrupt
from weir.program import run_program

app = typer.Typer(
    help="Load sources, build and test dbt models, and publish the marts that pass.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, secrets among them
    rich_markup_mode=None,
)


def _parse_day(text: str) -> date:
    try:
        return datetime.strptime(text, "%Y-%m-%d").date()
    except ValueError:
        raise typer.BadParameter(f"'{text}' is not a day. Write it like 2027-01-31.") from None


def _day(flag: str, text: str) -> object:
    return typer.Option(flag, parser=_parse_day, metavar="DAY", help=text)


FullRefresh = Annotated[bool, typer.Option("--full-refresh", help="Load everything anew.")]
AllowLoss = Annotated[
    bool, typer.Option("--allow-loss", help="Also delete rows that cannot be read again.")
]
AllowShrink = Annotated[
    list[str] | None,
    typer.Option(
        "--allow-shrink", metavar="NAME", help="Let this table or mart shrink past max_shrink."
    ),
]
Verify = Annotated[
    bool,
    typer.Option("--verify", help="Read databases and APIs from the start, and mend what differs."),
]
Forward = Annotated[
    bool, typer.Option("--forward", help="Apply an edited declaration to new deliveries only.")
]
FirstDay = Annotated[date | None, _day("--from", "The first day to load again.")]
LastDay = Annotated[date | None, _day("--to", "The last one. By default, the latest that is due.")]


@app.command("init")
def init_command(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    empty: Annotated[bool, typer.Option("--empty", help="Leave the examples out.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the changes.")] = False,
) -> None:
    """Start a project with five examples, or adopt the dbt project in DIR."""
    from weir.cli.init import init

    init(folder, empty, dry_run)


@app.command(
    "dbt",
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
    add_help_option=False,
)
def dbt_command(context: typer.Context) -> None:
    """Run a dbt command with Weir's settings and target."""
    from weir.cli.dbt import dbt

    dbt(context.args)


imports = typer.Typer(help="Convert another tool's project into this one.", no_args_is_help=True)
app.add_typer(imports, name="import")


@imports.command("dataform")
def dataform_command(
    path: Annotated[Path, typer.Argument(metavar="PATH")],
    folder: Annotated[str, typer.Option(help="The new folder of models and tests.")] = "dataform",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the files.")] = False,
) -> None:
    """Convert a Dataform project, or the JSON that `dataform compile --json` printed."""
    from weir.cli.dataform import import_project

    import_project(path, folder, dry_run)


@app.command("run")
def run_command(
    sources: Annotated[list[str] | None, typer.Argument(metavar="[SOURCE]...")] = None,
    no_ingest: Annotated[bool, typer.Option("--no-ingest", help="Only build and publish.")] = False,
    select: Annotated[
        list[str] | None,
        typer.Option("--select", "-s", metavar="SELECTOR", help="Only these, as dbt selects them."),
    ] = None,
    builds_all: Annotated[bool, typer.Option("--all", help="Also build the unchanged.")] = False,
    full_refresh: FullRefresh = False,
    first_day: FirstDay = None,
    last_day: LastDay = None,
    allow_loss: AllowLoss = False,
    allow_shrink: AllowShrink = None,
    verify: Verify = False,
    forward: Forward = False,
) -> None:
    """Ingest, build and test, then publish and export what passed."""
    from weir.cli import run
    from weir.steps.request import RunOptions

    of_loads = first_day, last_day, tuple(allow_shrink or ()), full_refresh, allow_loss, verify
    options = RunOptions(*of_loads, forward, builds_all=builds_all, select=tuple(select or ()))
    raise typer.Exit(run.run(sources or [], options, ingests=not no_ingest, builds=True))


@app.command("ingest")
def ingest_command(
    names: Annotated[list[str] | None, typer.Argument(metavar="[SOURCE[.TABLE]]...")] = None,
    full_refresh: FullRefresh = False,
    first_day: FirstDay = None,
    last_day: LastDay = None,
    allow_loss: AllowLoss = False,
    allow_shrink: AllowShrink = None,
    verify: Verify = False,
    forward: Forward = False,
) -> None:
    """Load what is new into the raw tables."""
    from weir.cli import run
    from weir.steps.request import RunOptions

    options = RunOptions(
        first_day, last_day, tuple(allow_shrink or ()), full_refresh, allow_loss, verify, forward
    )
    raise typer.Exit(run.run(names or [], options, ingests=True, builds=False))


@app.command("diff")
def diff_command(
    models: Annotated[list[str] | None, typer.Argument(metavar="[MODEL]...")] = None,
    base: Annotated[
        str | None, typer.Option(metavar="GIT_REF", help="Compare with this commit's code.")
    ] = None,
    version: Annotated[
        int | None, typer.Option(metavar="N", help="Compare with this published version.")
    ] = None,
    key: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Match rows by this column.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Leave this column out.")
    ] = None,
    examples: Annotated[int, typer.Option(min=0, max=1000, help="How many of each kind.")] = 3,
    output: Annotated[Literal["table", "markdown", "json"], typer.Option("--format")] = "table",
) -> None:
    """Show how built models differ from the published ones, or from a commit's."""
    from weir.cli.diff import diff
    from weir.diff.compare import Options

    options = Options(key or (), exclude or (), examples)
    raise typer.Exit(diff(models or [], base, options, output, version))


@app.command("query")
def query_command(
    sql: Annotated[str, typer.Argument(metavar="[SQL]", show_default=False)] = "",
    test: Annotated[
        str | None, typer.Option(metavar="NAME", help="Give the rows that fail this test.")
    ] = None,
    error: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Give this model's or test's withheld error in full."),
    ] = None,
    target: Annotated[
        Literal["local", "dev", "prod"] | None, typer.Option(help="In place of WEIR_TARGET.")
    ] = None,
    output: Annotated[Literal["table", "csv", "json"], typer.Option("--format")] = "table",
) -> None:
    """Run GoogleSQL on the current target, or give the rows that fail a test."""
    from weir.cli.query import print_query, repeat_error

    if error is not None:
        repeat_error(error, target, is_alone=not sql and test is None)
        return
    print_query(sql, output, test, target)


@app.command("add")
def add_command(
    name: Annotated[str, typer.Argument(metavar="SOURCE[.TABLE]")],
    origin: Annotated[str | None, typer.Argument(metavar="[FILE_OR_CONNECTION]")] = None,
    table: Annotated[
        list[str] | None,
        typer.Option(help="The database's table, or the sheet. With SOURCE alone, a glob."),
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Follow the changes in SOURCE's database.")
    ] = False,
    path: Annotated[str | None, typer.Option(help="The API's path.")] = None,
    param: Annotated[list[str] | None, typer.Option(help="An API parameter, KEY=VALUE.")] = None,
    header: Annotated[list[str] | None, typer.Option(help="An API header, NAME=VALUE.")] = None,
    method: Annotated[str | None, typer.Option(help="GET or POST. A body implies POST.")] = None,
    body: Annotated[str | None, typer.Option(help="The JSON to send, or @FILE.")] = None,
    graphql: Annotated[str | None, typer.Option(help="The query to send, or @FILE.")] = None,
    each: Annotated[str | None, typer.Option(help="Ask for each record of this table.")] = None,
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing", help="With --each, a 404 means no records.")
    ] = False,
    auth: Annotated[
        str | None, typer.Option(help="bearer, basic, header:NAME, oauth2 or google.")
    ] = None,
    token_url: Annotated[str | None, typer.Option(help="Where OAuth2 gets tokens.")] = None,
    token_auth: Annotated[str | None, typer.Option(help="basic or body, for OAuth2.")] = None,
    token_header: Annotated[str | None, typer.Option(help="The one that takes the token.")] = None,
    scope: Annotated[str | None, typer.Option(help="For OAuth2 or Google.")] = None,
    records: Annotated[str | None, typer.Option(help="The dotted path to the list.")] = None,
    header_row: Annotated[
        bool, typer.Option("--header-row", help="The API's first record names the columns.")
    ] = False,
    mode: Annotated[str | None, typer.Option(help="replace, append or merge.")] = None,
    key: Annotated[list[str] | None, typer.Option(help="A column of the merge key.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The file's, if not UTF-8.")] = None,
    quote: Annotated[str | None, typer.Option(help="What encloses a CSV cell, or none.")] = None,
    escape: Annotated[str | None, typer.Option(help="The CSV file's escape character.")] = None,
    footer: Annotated[int | None, typer.Option(help="How many closing lines to drop.")] = None,
    footer_starts_with: Annotated[str | None, typer.Option(help="Their first word.")] = None,
    member: Annotated[str | None, typer.Option(help="The files to read in a zip archive.")] = None,
    connection: Annotated[str | None, typer.Option(help="The one that a function gets.")] = None,
) -> None:
    """Declare a table from a sample, or every table of a database, with staging models."""
    from weir.cli import add

    options: dict[str, object]
    options = {"path": path, "records": records, "encoding": encoding, "member": member}
    options["connection"] = connection
    options |= {"quote": quote, "escape": escape, "footer": footer}
    options |= {"footer-starts-with": footer_starts_with, "header-row": header_row}
    options |= {"token-url": token_url, "token-auth": token_auth, "scope": scope}
    options |= {"token-header": token_header, "method": method, "body": body, "graphql": graphql}
    of_api = {"auth": auth, "param": param, "header": header}
    of_each = {"each": each, "allow-missing": allow_missing}
    add.add(name, origin, mode, key or [], table or [], update, **options, **of_api, **of_each)


@app.command("pull")
def pull_command(
    names: Annotated[list[str] | None, typer.Argument(metavar="[SOURCE[.TABLE]]...")] = None,
    rows: Annotated[int | None, typer.Option(min=1, help="Also get so many rows of each.")] = None,
    days: Annotated[
        int | None, typer.Option(min=1, max=36_500, help="Also get rows of the latest days.")
    ] = None,
    catalog: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Read dbt's catalog.json, offline.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what it would do.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before a billed query.")] = False,
) -> None:
    """Get the column types of sources that Weir does not load, and samples, from production."""
    from weir.cli import pull

    raise typer.Exit(pull.pull(names or [], pull.PullOptions(rows, days, catalog, dry_run, yes)))


@app.command("check")
def check_command(
    strict: Annotated[
        bool, typer.Option("--strict", help="Also fail on what is unchecked.")
    ] = False,
) -> None:
    """Check that the project would pass on BigQuery, offline and without data."""
    from weir.cli import check

    raise typer.Exit(check.check(strict))


@app.command("lineage")
def lineage_command(
    name: Annotated[str, typer.Argument(metavar="MODEL[.COLUMN]")],
    output: Annotated[Literal["table", "json"], typer.Option("--format")] = "table",
) -> None:
    """Show where a model or a column comes from, and what reads it."""
    from weir.cli.lineage import lineage

    lineage(name, output)


@app.command("watch")
def watch_command(
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before building on dev.")] = False,
) -> None:
    """On each save, check, build, test and diff what the edit touches. Publishes nothing."""
    from weir.cli.watch import watch

    watch(yes)


@app.command("status")
def status_command(
    output: Annotated[Literal["table", "json"], typer.Option("--format")] = "table",
) -> None:
    """Show how each table and mart stands. Exits 1 if one is stale or has failed."""
    from weir.cli import status

    raise typer.Exit(status.status(output))


@app.command("rollback")
def rollback_command(
    names: Annotated[list[str] | None, typer.Argument(metavar="MODEL...")] = None,
    to: Annotated[
        int | None, typer.Option(metavar="N", help="This version, not the one before.")
    ] = None,
    release: Annotated[bool, typer.Option("--release", help="End the rollback.")] = False,
    lists: Annotated[bool, typer.Option("--list", help="Only show the kept versions.")] = False,
    output: Annotated[
        Literal["table", "json"], typer.Option("--format", help="Of the list.")
    ] = "table",
    unmasked: Annotated[
        bool,
        typer.Option("--allow-unmasked", help="Accept a version that Weir doubts since a mask."),
    ] = False,
) -> None:
    """Give readers an earlier published version of a mart, until it is released."""
    from weir.cli import rollback

    raise typer.Exit(rollback.rollback(names or [], to, release, lists, output, unmasked))


@app.command("prune")
def prune_command(
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Drop the published tables whose model is gone."""
    from weir.cli import prune

    prune.prune(yes)


@app.command("cutover")
def cutover_command(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the plan.")] = False,
    target: Annotated[
        str | None, typer.Option("--from", metavar="TARGET", help="The old job's dbt target.")
    ] = None,
    manifest: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Or a manifest.json that it wrote.")
    ] = None,
    new_names: Annotated[
        bool, typer.Option("--allow-new-names", help="Readers will move to the new names.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="The old job is off.")] = False,
) -> None:
    """Take an adopted project's tables over from the job that builds them today."""
    from weir.cli.cutover import cutover

    cutover(dry_run, target, manifest, new_names, yes)


@app.command("docs")
def docs_command(
    serve: Annotated[bool, typer.Option("--serve", help="Also serve it to this machine.")] = False,
    port: Annotated[int, typer.Option(help="The port to serve it on.")] = 8000,
) -> None:
    """Write the docs site and the report page, as static files."""
    from weir.cli import docs

    docs.docs(serve, port)


@app.command("airflow", context_settings={"allow_interspersed_args": False})
def airflow_command(
    command: Annotated[
        list[str] | None,
        typer.Argument(help="One of Airflow's own commands for it, such as: dags trigger sales"),
    ] = None,
    port: Annotated[int, typer.Option(help="The port of its web page.")] = 8080,
) -> None:
    """Start a local Airflow with this project's DAGs, or give it a command."""
    from weir.cli import airflow

    if command:
        airflow.run_command(command, port)
    airflow.serve(port)


@app.command("doctor")
def doctor_command(
    production: Annotated[
        bool, typer.Option("--production", help="With the settings that a deploy uploads.")
    ] = False,
) -> None:
    """Try the target's settings, connections and permissions. It changes nothing."""
    from weir.cli.doctor import doctor

    raise typer.Exit(doctor(production))


@app.command("deploy")
def deploy_command(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only build and list it.")] = False,
) -> None:
    """Build the bundle for Composer, and upload it."""
    from weir.cli import deploy

    deploy.deploy(dry_run)


def start() -> None:
    """The program's entry point."""
    lean_imports.allow()
    run_program(ending_on_interrupt()(main))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except (DataError, UsageError, OSError) as error:
        from weir.cli.terminal import complain

        complain(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
