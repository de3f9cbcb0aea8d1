"""Opens the warehouse file, and runs each of dbt's queries there as one job."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import Lock, local
from time import perf_counter
from typing import TYPE_CHECKING, Any

import duckdb
from dbt.adapters.base import BaseConnectionManager
from dbt.adapters.contracts.connection import Connection, ConnectionState
from dbt.adapters.events.logging import AdapterLogger
from dbt.adapters.events.types import SQLQuery, SQLQueryStatus
from dbt.adapters.exceptions import FailedToConnectError
from dbt.adapters.sql import SQLConnectionManager
from dbt_common.events.contextvars import get_node_info
from dbt_common.events.functions import fire_event
from dbt_common.exceptions import DbtDatabaseError

from beam_ingest.errors import DataError, UsageError
from weir.dbt_plugin.bigquery_modules import bigquery_module
from weir.dbt_plugin.raw_tables import prepare_raw_tables
from weir.googlesql.catalog import Catalog
from weir.googlesql.jobs.job import Result
from weir.googlesql.messages import JobError, explain
from weir.googlesql.rules import TranslationError
from weir.googlesql.session import Session
from weir.warehouse.duck_file import open_file

if TYPE_CHECKING:
    import agate

logger = AdapterLogger("Weir")
_Response = bigquery_module("connections").BigQueryAdapterResponse
_OPENING = Lock()
_MOST_NAMES_LISTED = 5


class WeirConnectionManager(BaseConnectionManager):
    TYPE = "weir"
    _database: duckdb.DuckDBPyConnection | None = None

    def __init__(self, config: Any, mp_context: Any) -> None:
        super().__init__(config, mp_context)
        # Its `node` is the one that this thread builds.
        self.running = local()
        self.no_effect: set[str] = set()
        # dbt opens a connection for each node. A session keeps nothing of a job, so it serves many.
        self._idle: list[Session] = []

    def open(self, connection: Connection) -> Connection:
        if connection.state != ConnectionState.OPEN:
            root, credentials = Path(self.profile.project_root), connection.credentials
            with _OPENING:
                if self._database is None:
                    self._database = _open_warehouse(root, root / credentials.path)
                    Catalog(self._database).name_project(credentials.database)
                if not self._idle:
                    self._idle.append(Session(self._database.cursor(), credentials.database))
                connection.handle = self._idle.pop()
            connection.state = ConnectionState.OPEN
        return connection

    def close(self, connection: Connection) -> Connection:
        if connection.state == ConnectionState.OPEN:
            self._idle.append(connection.handle)
            connection.state = ConnectionState.CLOSED
        return connection

    def cleanup_all(self) -> None:
        """Lets go of the file after each command, also when dbt runs inside another program."""
        super().cleanup_all()
        with _OPENING:
            while self._idle:
                self._idle.pop().close()
            if self._database is not None:
                self._database.close()
                self._database = None
        if self.no_effect:
            logger.info(_listed(self.no_effect))
            self.no_effect.clear()

    def cancel_open(self) -> list[str]:
        with self.lock:
            own = self.get_if_exists()
            others = [each for each in self.thread_connections.values() if each is not own]
            for connection in others:
                if connection.state == ConnectionState.OPEN:
                    connection.handle.connection.interrupt()
        return [connection.name for connection in others if connection.name]

    # As on BigQuery, each statement commits unless the SQL itself begins a transaction.
    def begin(self) -> None:
        pass

    def commit(self) -> None:
        pass

    def set_query_header(self, query_header_context: dict[str, Any]) -> None:
        pass  # nothing here reads a query's comment

    @property
    def session(self) -> Session:
        # Under --single-threaded, dbt goes on with a connection that it has closed.
        return self.open(self.get_thread_connection()).handle

    @property
    def node(self) -> Any:
        return getattr(self.running, "node", None)

    @contextmanager
    def exception_handler(self, sql: str = "") -> Iterator[None]:
        """Counts an error's line in the node's compiled SQL, not in the statement around it."""
        code = (getattr(self.node, "compiled_code", None) or "").rstrip()
        code = code if code and code in sql else sql
        try:
            yield
        except (TranslationError, duckdb.Error) as error:
            if not isinstance(error, TranslationError | JobError):
                raise DbtDatabaseError(explain(error, code)) from error
            before = sql.count("\n", 0, sql.find(code))

            def renumber(found: re.Match[str]) -> str:
                line = int(found[0]) - before
                return str(line) if 0 < line <= code.count("\n") + 1 else found[0]

            raise DbtDatabaseError(re.sub(r"(?<=\n  line )\d+", renumber, str(error))) from error

    def run(self, sql: str) -> Result:
        name, started = self.get_thread_connection().name, perf_counter()
        fire_event(SQLQuery(conn_name=name, sql=sql, node_info=get_node_info()))
        with self.exception_handler(sql):
            result = self.session.run(sql)
        elapsed = perf_counter() - started
        fire_event(SQLQueryStatus(status="OK", elapsed=elapsed, node_info=get_node_info()))
        self.no_effect.update(each for each in result.no_effect if "__dbt_tmp" not in each)
        return result

    def execute(
        self, sql: str, auto_begin: bool = False, fetch: bool = False, limit: int | None = None
    ) -> tuple[Any, "agate.Table"]:
        from dbt_common.clients.agate_helper import table_from_data_flat

        result = self.run(sql)
        code = result.statement_type.removesuffix("_AS_SELECT").replace("_", " ")
        count = len(result.rows) if code == "SELECT" else result.affected_rows
        message = code if count is None else f"{code} ({count} rows)"
        response = _Response(message, code, count, bytes_processed=0, bytes_billed=0)
        if not fetch:
            return response, _no_rows()
        names = [name for name, _ in result.columns]
        rows = list(SQLConnectionManager.process_results(names, result.rows[: limit or None]))
        return response, table_from_data_flat(rows, names)

    def native(self, sql: str) -> duckdb.DuckDBPyConnection:
        """Runs DuckDB's own SQL, which is never the analyst's."""
        with self.exception_handler():
            return self.session.catalog.execute(sql)


@cache
def _no_rows() -> "agate.Table":
    from dbt_common.clients.agate_helper import empty_table

    return empty_table()


def _open_warehouse(root: Path, path: Path) -> duckdb.DuckDBPyConnection:
    try:
        database = open_file(path)
        prepare_raw_tables(root, path, database)
    except (DataError, UsageError) as error:
        raise FailedToConnectError(str(error)) from error
    return database


def _listed(statements: set[str]) -> str:
    """One line for each kind of statement, from texts such as "GRANT on marts.orders"."""
    places = defaultdict(list)
    for statement in sorted(statements):
        kind, _, place = statement.partition(" on ")
        places[kind].append(place)
    lines = ["These were accepted, and have no effect on the local target:"]
    for kind, names in places.items():
        shown, more = ", ".join(names[:_MOST_NAMES_LISTED]), len(names) - _MOST_NAMES_LISTED
        lines.append(kind + (f" on {shown}" if shown else "") + f" and {more} more" * (more > 0))
    return "\n  ".join(lines)
