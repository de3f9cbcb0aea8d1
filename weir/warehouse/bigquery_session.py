"""A client of BigQuery with a target's labels, byte cap and datasets."""

from collections import ChainMap
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from google.api_core.exceptions import BadRequest, Forbidden, NotFound
from google.cloud import bigquery

from beam_ingest.google_errors import explained
from weir.project.settings import Settings
from weir.sql import Relation
from weir.warehouse.base import STAGING, VERSIONS, WarehouseError
from weir.warehouse.bigquery_owners import share_with_dags

STAGING_LIFE = timedelta(days=1)
JOBS_AT_ONCE = 8
_TABLES_PER_PAGE = 1000
_EPOCH = datetime.fromtimestamp(0, UTC)


def _stamp(modified: datetime | None, count: int | None) -> str:
    return f"{modified} {count or 0}"


def refusals() -> AbstractContextManager[None]:
    return explained("BigQuery", WarehouseError)


@contextmanager
def query_refusals() -> Iterator[None]:
    try:
        with refusals():
            yield
    except WarehouseError as error:
        if "limit for bytes billed" in str(error):
            raise WarehouseError(f"{error} WEIR_MAX_GB_BILLED sets the limit.") from None
        raise


class BigQuerySession:
    def __init__(self, settings: Settings, credentials: Any = None, prefix: str = "") -> None:
        """dbt's profile may have credentials of its own, and a target with another prefix."""
        self._settings, self._prefix = settings, prefix or settings.prefix
        self.credentials = credentials
        self.labels = {"app": "weir", "weir_target": settings.target}
        if settings.prefix:
            self.labels["weir_developer"] = settings.developer
        with refusals():
            self.client = bigquery.Client(
                settings.gcp_project,
                credentials,
                location=settings.location,
                default_query_job_config=bigquery.QueryJobConfig(
                    labels=self.labels, maximum_bytes_billed=settings.max_bytes_billed
                ),
            )
        # Loads run side by side, until a query might need one.
        self._loading: list[Callable[[], None]] = []
        self._datasets: set[str] = set()
        # By the clone that holds a mart still: dbt's table, as it was just before.
        self.cloned_from: dict[Relation, bigquery.Table] = {}

    def own(self, dataset: str, name: str) -> Relation:
        return Relation(self._prefix + dataset, name)

    def reference(self, relation: Relation) -> bigquery.TableReference:
        """A dataset of another project is named PROJECT.DATASET."""
        project, _, name = relation.dataset.rpartition(".")
        dataset = bigquery.DatasetReference(project or self._settings.gcp_project, name)
        return dataset.table(relation.name)

    def table(self, relation: Relation) -> bigquery.Table | None:
        with refusals():
            try:
                return self.client.get_table(self.reference(relation))
            except NotFound:
                return None

    def tables(self, dataset: str) -> set[str]:
        with refusals(), suppress(NotFound):
            listed = self.client.list_tables(dataset, page_size=_TABLES_PER_PAGE)
            return {table.table_id for table in listed if table.table_type == "TABLE"}
        return set()

    def _finish_loads(self) -> None:
        loading, self._loading = self._loading, []
        for wait in loading:
            wait()

    def _query(self, sql: str) -> bigquery.table.RowIterator:
        with query_refusals():
            self._finish_loads()
            return self.client.query_and_wait(sql)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with refusals():
            return [tuple(row) for row in self._query(sql)]

    def stamp(self, relation: Relation) -> str | None:
        table = self.table(relation)
        return _stamp(table.modified, table.num_rows) if table else None

    def stamps(self, relations: Collection[Relation]) -> dict[Relation, str]:
        """One query for each dataset, of the metadata that dbt's own catalog reads."""

        def read(dataset: str) -> dict[Relation, str]:
            tables = Relation(dataset, "__TABLES__")
            sql = f"select table_id, last_modified_time, row_count from {tables}"
            with refusals(), suppress(NotFound):
                rows = self.client.query_and_wait(
                    sql, job_config=bigquery.QueryJobConfig(use_query_cache=False)
                )
                return {
                    Relation(dataset, name): _stamp(_EPOCH + timedelta(milliseconds=at), count)
                    for name, at, count in rows
                }
            return {}

        with ThreadPoolExecutor(JOBS_AT_ONCE) as pool:
            found = ChainMap(*pool.map(read, {relation.dataset for relation in relations}))
        return {relation: found[relation] for relation in relations if relation in found}

    def outside_stamps(self, relations: Collection[Relation]) -> dict[Relation, str | None]:
        """A free request for each, as no query shows that rows are being streamed in."""

        def read(relation: Relation) -> dict[Relation, str | None]:
            with refusals():
                try:
                    table = self.client.get_table(self.reference(relation))
                except (NotFound, BadRequest):  # no table has, or can have, that name
                    return {}
                except Forbidden:
                    return {relation: None}
            is_still = table.table_type in ("TABLE", "SNAPSHOT") and not table.streaming_buffer
            expires = table.time_partitioning and table.time_partitioning.expiration_ms
            stamp = _stamp(table.modified, table.num_rows)
            return {relation: stamp if is_still and not expires else None}

        with ThreadPoolExecutor(JOBS_AT_ONCE) as pool:
            return dict(ChainMap(*pool.map(read, relations)))

    def create_dataset(self, name: str) -> None:
        if name in self._datasets:
            return
        dataset = bigquery.Dataset(bigquery.DatasetReference(self._settings.gcp_project, name))
        dataset.location = self._settings.location
        if name == self._prefix + STAGING:
            dataset.default_table_expiration_ms = STAGING_LIFE // timedelta(milliseconds=1)
        with refusals():
            try:  # Looking first spares an account that may not create datasets.
                self.client.get_dataset(dataset.reference)
            except NotFound:
                created = self.client.create_dataset(dataset, exists_ok=True)
                if name == self._prefix + VERSIONS:
                    # A new dataset is open to the project's viewers, and a mart's may not be.
                    created.access_entries = [
                        entry for entry in created.access_entries if entry.role == "OWNER"
                    ]
                    self.client.update_dataset(created, ["access_entries"])
                if not self._prefix:
                    share_with_dags(self.client, self._settings.gcp_project, dataset.reference)
        self._datasets.add(name)

    def staging(self, name: str) -> Relation:
        relation = self.own(STAGING, name)
        self.create_dataset(relation.dataset)
        return relation

    def close(self) -> None:
        self.client.close()  # type: ignore[no-untyped-call]
