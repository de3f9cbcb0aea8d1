"""Runs GoogleSQL on a DuckDB connection as BigQuery runs a job."""

from contextlib import suppress

import duckdb

from weir.googlesql.catalog import Catalog
from weir.googlesql.database import Database
from weir.googlesql.jobs.job import Job, Result
from weir.googlesql.jobs.scripts import Script, run_query
from weir.googlesql.jobs.translations import recalled
from weir.googlesql.linked_files import locate
from weir.googlesql.messages import JobError
from weir.googlesql.rules import TranslationError, quote_line

_SETTINGS = """
    SET python_enable_replacements = false;
    SET TimeZone = 'UTC';
    SET Calendar = 'gregorian';
    SET ieee_floating_point_ops = false;
"""


class Session:
    """Serves one connection or cursor. `project` is the name of the database's own project.

    Temporary objects and an open transaction end with their job. With `keeps_state` they stay for
    later jobs, as in one of BigQuery's sessions.
    """

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, project: str = "", keeps_state: bool = False
    ) -> None:
        self.connection, self._keeps_state = connection, keeps_state
        self.catalog = Catalog(connection, project)
        connection.execute(_SETTINGS + locate(self.catalog))
        self._database: Database | None = self.catalog.shared
        self._database.enter()

    def close(self) -> None:
        """Closes the connection too. Only then does the next run gain by this one's work."""
        database, self._database = self._database, None
        try:
            if database:
                database.leave(self.connection)
        finally:
            self.connection.close()

    def run(self, sql: str, *, as_arrow: bool = False) -> Result:
        """Raises TranslationError, or a duckdb.Error that `explain` puts into words.

        Read the batches of `as_arrow` before the next job.
        """
        job = Job(self.catalog, sql, as_arrow)
        try:
            if text := recalled(job, sql):  # it is one query, and need not even be parsed
                job.is_one_query = True
                return run_query(job, text)
            script = Script(sql)
            job.is_one_query = script.is_one_query
            script.run(job)
        except RecursionError:
            raise TranslationError("The SQL is nested too deeply. Split it into steps.") from None
        except JobError as error:
            raise JobError(f"{error}{quote_line(sql, job.resolver.line)}") from None
        finally:
            if not self._keeps_state:
                self._end(job)
        if not script.is_one_statement:
            job.result.statement_type = "SCRIPT"
        job.result.no_effect = list(dict.fromkeys(job.no_effect))
        return job.result

    def _end(self, job: Job) -> None:
        self.catalog.rollback()
        self.catalog.temporary.clear()
        for statement in job.cleanup:
            with suppress(duckdb.Error):  # after a fatal error, which is the one to tell
                self.catalog.rows(statement)
