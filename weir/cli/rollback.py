"""`weir rollback`."""

import json
from collections.abc import Sequence

from beam_ingest.errors import UsageError
from weir.cli.terminal import complain, note, print_table, progress, say
from weir.project.declarations import read_declarations
from weir.project.lineage import known_lineage
from weir.project.manifest import Manifest, Node, read_manifest
from weir.project.settings import Settings, load_settings
from weir.report.status.health import reading
from weir.report.status.versions import kept_versions
from weir.steps.build import parse
from weir.steps.publish.rollback import named_marts, release, roll_back
from weir.steps.publish.run import export_marts, publish_marts
from weir.warehouse import connect
from weir.warehouse.results import plain


def _parse(settings: Settings) -> Manifest:
    with progress() as show:
        show("Parsing the dbt project")
        return read_manifest(parse(settings))


def _manifest(settings: Settings, names: Sequence[str]) -> Manifest:
    """A rollback should not have to wait for dbt, nor for a half-made fix to parse."""
    manifest, parsed_at = known_lineage(settings.root)
    parsed = {mart.name for mart in manifest.marts if mart.file}
    # On BigQuery, others deploy what this machine last parsed.
    if parsed_at and parsed >= set(names) and not settings.is_cloud:
        return manifest
    try:
        return _parse(settings)
    except UsageError:
        if not parsed_at:
            raise
        note("The project does not parse, so the marts are taken from when it last did.")
        return manifest


def _list(settings: Settings, marts: Sequence[Node], output_format: str) -> None:
    with reading(settings) as warehouse:
        versions = kept_versions(warehouse, marts)
    if output_format == "json":
        print(json.dumps([plain(vars(version)) for version in versions], indent=2))
    elif not versions:
        say("No version is kept yet. The first is kept when `weir run` next publishes.")
    else:
        rows = (
            (
                *(each.model, each.version, f"{each.published_at:%F %H:%M:%S}", f"{each.rows:,}"),
                "rolled back to" if each.is_rolled_back_to else "current" * each.is_current,
            )
            for each in versions
        )
        headings = ("Mart", "Version", "Published (UTC)", "Rows", "State")
        print_table(headings, rows, numbers=("Version", "Rows"))


def _export(settings: Settings, manifest: Manifest, marts: Sequence[Node]) -> list[str]:
    """Returns the failures."""
    written, failures = export_marts(settings, read_declarations(settings.root), manifest, marts)
    for path in written:
        say(f"Exported {path.removeprefix(f'{settings.root}/')}")
    return failures


def _roll_back(
    settings: Settings, names: Sequence[str], to: int | None, allows_unmasked: bool
) -> list[str]:
    marts = named_marts(names, (manifest := _manifest(settings, names)).marts)
    with connect(settings) as warehouse:
        outcome = roll_back(warehouse, manifest, marts, to, allows_unmasked)
    for line in outcome.lines:
        say(line)
    failures = _export(settings, manifest, outcome.done)
    for text in outcome.notes:
        note(text)
    say(f"This lasts until `weir rollback {' '.join(mart.name for mart in marts)} --release`.")
    return [*outcome.failures, *failures]


def _release(settings: Settings, names: Sequence[str]) -> list[str]:
    # Parsed anew, so that the gate knows of a fix that is written but not yet built.
    declarations, manifest = read_declarations(settings.root).checked(), _parse(settings)
    marts = named_marts(names, manifest.marts)
    with connect(settings) as warehouse:
        released = release(warehouse, marts)
    for mart in (mart for mart in marts if mart not in released):
        note(f"{mart.name} is not rolled back.")
    if not released:
        return []
    say(f"Released {', '.join(mart.name for mart in released)}.")
    outcome = publish_marts(settings, declarations, manifest, released, (), may_wait=True)
    if outcome.published:
        say(f"Published the last build of {', '.join(mart.name for mart in outcome.published)}.")
    failures = _export(settings, manifest, outcome.published)
    for name, why in outcome.held.items():
        if name in outcome.unexplained:
            failures.append(f"not published, as {why}: {name}")
        else:
            note(f"Readers keep their version of {name} until a run publishes it, as {why}.")
    for text in outcome.notes:
        note(text)
    return failures


def rollback(
    names: Sequence[str],
    to: int | None,
    releases: bool,
    lists: bool,
    output_format: str,
    allows_unmasked: bool,
) -> int:
    """Returns the exit status."""
    if sum((to is not None, releases, lists)) > 1:
        raise UsageError("Give only one of --to, --release and --list.")
    if allows_unmasked and (releases or lists):
        raise UsageError("--allow-unmasked goes with neither --release nor --list.")
    if not lists and output_format != "table":
        raise UsageError("--format needs --list.")
    if not (names or lists):
        raise UsageError("Name the marts. `weir rollback --list` shows them, with their versions.")
    settings = load_settings()
    if lists:
        marts = _manifest(settings, names).marts
        _list(settings, named_marts(names, marts) or marts, output_format)
        return 0
    failures = (
        _release(settings, names) if releases else _roll_back(settings, names, to, allows_unmasked)
    )
    for failure in failures:
        complain(failure)
    return 1 if failures else 0
