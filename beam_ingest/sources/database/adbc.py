"""What the databases that are read through an ADBC driver have in common."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, ClassVar

import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcStatement, Error

from beam_ingest.errors import DataError
from beam_ingest.model.withholding import shown_up_to_values
from beam_ingest.sources.database.session import Session


class AdbcSession(Session):
    product: ClassVar[str]

    def __init__(self, connecting: AbstractContextManager[AdbcConnection]) -> None:
        self._opened = ExitStack()
        with self._as_data_errors():
            self._connection = self._opened.enter_context(connecting)

    @contextmanager
    def _as_data_errors(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except (Error, pa.ArrowException, OSError) as error:
            # The drivers append the whole query and their own status codes.
            message = str(error).split("Query was:")[0].split("\nquery:")[0].split("\nLINE ")[0]
            message = message.rpartition("[libpq]")[2].rpartition("[SQLite]")[2]
            message = shown_up_to_values(" ".join(message.split()))
            raise DataError(f"{self.product}: {message}") from None

    def close(self) -> None:
        self._opened.close()

    def execute(self, sql: str) -> None:
        with self._as_data_errors(), AdbcStatement(self._connection) as statement:
            statement.set_sql_query(sql)
            statement.execute_update()

    def batches(self, sql: str, **options: str) -> Iterator[pa.RecordBatch]:
        with self._as_data_errors(), AdbcStatement(self._connection) as statement:
            statement.set_options(**options)
            statement.set_sql_query(sql)
            with pa.RecordBatchReader.from_stream(statement.execute_query()[0]) as reader:
                yield from reader

    def rows(self, sql: str) -> Sequence[tuple[Any, ...]]:
        return [
            row
            for batch in self.batches(sql)
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
        ]

    def text(self, sql: str) -> str:
        return f"CAST({sql} AS TEXT)"


def string_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
