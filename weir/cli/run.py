"""`weir run` and `weir ingest`: the steps, in order."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from time import monotonic
from typing import TYPE_CHECKING

from beam_ingest.errors import UsageError
from weir.cli import report
from weir.cli.lean_imports import lean_imports
from weir.cli.terminal import note, progress
from weir.project.declarations import Declarations, read_declarations
from weir.project.settings import Settings, load_settings
from weir.records.step_failures import Step, recording_errors
from weir.steps.allow_shrink import check_names
from weir.steps.kept_open import hold, keeping_open, release
from weir.steps.request import RunOptions, make_request

if TYPE_CHECKING:
    from weir.steps.build import Build
    from weir.steps.ingest.run import Outcome


def _check_allow_shrink(
    names: Sequence[str], settings: Settings, declarations: Declarations, builds: bool
) -> None:
    from weir.project.lineage import known_lineage
    from weir.project.manifest import read_manifest
    from weir.steps.build import parse

    try:
        check_names(names, declarations, known_lineage(settings.root)[0].marts if builds else ())
    except UsageError:
        if not builds:
            raise
        # The last manifest may be older than the mart.
        check_names(names, declarations, read_manifest(parse(settings)).marts)


def _publish(
    settings: Settings,
    declarations: Declarations,
    built: "Build",
    sources: Sequence[str],
    options: RunOptions,
) -> report.Delivered:
    from weir.steps.publish.run import export_marts, publish_marts

    manifest = built.manifest
    marts = [m for m in manifest.marts if not sources or manifest.sources_of(m) & set(sources)]
    if options.select:
        selected = {*built.plan.reasons, *built.plan.unchanged}
        marts = [mart for mart in manifest.marts if mart.id in selected]
    with recording_errors(settings, [Step("publish", mart.name) for mart in marts]):
        publication = publish_marts(settings, declarations, manifest, marts, options.allow_shrink)
    written, failures = export_marts(settings, declarations, manifest, publication.served)
    return report.Delivered(built, publication, written, failures)


def run(names: Sequence[str], options: RunOptions, ingests: bool, builds: bool) -> int:
    """Returns the exit status."""
    started, settings = monotonic(), load_settings()
    if builds:
        from weir.steps.build import early_dbt, has_current_manifest

        with early_dbt(settings) as expect_build, keeping_open(settings):
            if options.asks_for_a_build or not has_current_manifest(settings):
                expect_build()
            has_failed = _run(settings, names, options, ingests, expect_build)
    else:
        has_failed = _run(settings, names, options, ingests, None)
    report.print_end(has_failed, monotonic() - started)
    return int(has_failed)


def _run(
    settings: Settings,
    names: Sequence[str],
    options: RunOptions,
    ingests: bool,
    expect_build: Callable[[], None] | None,
) -> bool:
    """Whether it failed. Without `expect_build`, nothing is built."""
    now, builds = datetime.now(UTC), expect_build is not None
    declarations = read_declarations(settings.root).checked()
    tables = declarations.select(names)
    requests = {}
    for table in tables:
        options.check(now, zone := declarations.timezone_of([table.source]))
        requests[table.label] = make_request(table.ingest, options, zone, now)
    if options.allow_shrink:
        _check_allow_shrink(options.allow_shrink, settings, declarations, builds)
    outcomes: list[Outcome] = []
    if ingests and builds and settings.target == "dev":
        note("On dev the models read production's raw tables, so nothing is ingested.")
    elif ingests:
        if tables:
            from weir.steps.ingest.run import ingest

            with lean_imports(), progress() as show:

                def on_step(step: str) -> None:
                    if expect_build and step == "Extracting":  # there may be new rows
                        expect_build()
                    show(step)
                    (release if step == "Extracting" else hold)(settings)

                outcomes = ingest(tables, requests, settings, on_step)
        report.print_loads(outcomes)
    problems = [f"{o.table.label}: {failure}" for o in outcomes for failure in o.failures]
    try:
        if builds:
            from weir.cli.failing_tests import print_failing_rows
            from weir.steps.build_outcomes import build_and_record

            sources = sorted({table.source for table in tables}) if names else []
            with progress() as show:
                hold(settings)
                built = build_and_record(settings, declarations, sources, options, show)
                show("Publishing")
                delivered = _publish(settings, declarations, built, sources, options)
            release(settings)
            report.print_delivered(delivered, settings.root)
            print_failing_rows(settings, built.manifest, built.statuses)
            problems += delivered.problems
    finally:
        report.print_problems(problems)
    return bool(problems)
