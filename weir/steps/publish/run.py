"""Publishes and exports, and records how that ended, for the command and the DAGs alike."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from functools import partial
from zoneinfo import ZoneInfo

from beam_ingest.errors import DataError
from weir.project.declarations import Declarations
from weir.project.manifest import Manifest, Node
from weir.project.settings import Settings
from weir.records.builds import read_record
from weir.records.step_failures import Step, record_steps, recording_errors
from weir.sql import Relation
from weir.steps.publish.export import export, export_path
from weir.steps.publish.gate import gate, is_blocked, open_questions, tables_in_gate
from weir.steps.publish.publish import Publication, publish, published_relation
from weir.warehouse import connect
from weir.warehouse.base import Warehouse


def publish_marts(
    settings: Settings,
    declarations: Declarations,
    manifest: Manifest,
    marts: Sequence[Node],
    allow_shrink: Collection[str],
    may_wait: bool = False,
) -> Publication:
    """With `may_wait`, what the gate still lacks is another run's to bring, and no failure."""
    tables = declarations.select([])
    with connect(settings) as warehouse:
        publication = publish(settings, warehouse, manifest, marts, tables, allow_shrink)
        if held := [mart for mart in marts if mart.name in publication.held]:
            record = read_record(warehouse, tables_in_gate(held, manifest, tables))
            explains = (
                gate(manifest, record)
                if may_wait
                else partial(is_blocked, manifest=manifest, record=record)
            )
            publication.unexplained = [
                mart.name
                for mart in held
                # No other run answers a question.
                if not explains(mart) or (may_wait and open_questions(mart, manifest, record))
            ]
        record_steps(
            warehouse,
            {
                **{Step("export", mart.name): None for mart in marts if not mart.export},
                **{Step("publish", mart.name): None for mart in publication.served},
                **{
                    Step("publish", name): publication.held[name]
                    for name in publication.unexplained
                },
            },
        )
    return publication


def _export_latest(settings: Settings, warehouse: Warehouse, table: Relation, path: str) -> str:
    """On BigQuery a rollback can come between, whose file this must not replace with older rows."""
    stamp = settings.is_cloud and warehouse.stamp(table)
    written = export(warehouse, table, settings.exports, path)
    if stamp and stamp != warehouse.stamp(table):
        return export(warehouse, table, settings.exports, path)
    return written


def export_mart(settings: Settings, mart: Node, now: datetime, timezone: str) -> str:
    """Returns the file's path."""
    day = now.astimezone(ZoneInfo(timezone)).date()
    with connect(settings) as warehouse:
        table = published_relation(warehouse, mart)
        try:
            path = _export_latest(settings, warehouse, table, export_path(mart, day))
        except (DataError, OSError) as error:
            raise DataError(f"the export of {mart.name} failed: {error}") from None
        record_steps(warehouse, {Step("export", mart.name): None})
    return path


def export_marts(
    settings: Settings, declarations: Declarations, manifest: Manifest, marts: Collection[Node]
) -> tuple[list[str], list[str]]:
    """Those that have an export. Returns the files' paths, and the failures."""
    written, failures = [], []
    for mart in (mart for mart in marts if mart.export):
        try:
            with recording_errors(settings, [Step("export", mart.name)]):
                timezone = declarations.timezone_of(manifest.sources_of(mart))
                written.append(export_mart(settings, mart, datetime.now(UTC), timezone))
        except DataError as error:
            failures.append(str(error))
    return written, failures
