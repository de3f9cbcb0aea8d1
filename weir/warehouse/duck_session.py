"""The connection to the local warehouse, and the statements that run on it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import duckdb

from weir.googlesql.linked_files import tidy
from weir.googlesql.messages import explain
from weir.googlesql.session import Session
from weir.warehouse.base import WarehouseError
from weir.warehouse.duck_file import open_file

if TYPE_CHECKING:
    import pyarrow as pa

_T = TypeVar("_T")


class DuckSession:
    def __init__(self, path: Path, read_only: bool = False) -> None:
        self._connection = open_file(path, read_only)
        self._session = Session(self._connection, keeps_state=True)
        self._worker = ThreadPoolExecutor(1)
        self._is_in_transaction, self._is_read_only = False, read_only

    def _call(self, work: Callable[[], _T], sql: str = "") -> _T:
        """Python handles Ctrl-C only between its own steps, so DuckDB works in another thread."""
        future = self._worker.submit(work)
        try:
            return future.result()
        except (OSError, duckdb.Error) as error:  # Arrow passes DuckDB's errors on as OSError
            raise WarehouseError(explain(error, sql)) from None
        finally:
            while not future.done():  # an interrupt is lost if the statement has yet to begin
                self._connection.interrupt()
                wait([future], 0.05)

    def _native(self, statement: str, sql: str = "") -> list[tuple[Any, ...]]:
        """Runs DuckDB's own SQL. An error quotes `sql`, which it was translated from."""
        return self._call(partial(self._session.catalog.rows, statement), sql)

    @contextmanager
    def _atomic(self) -> Iterator[None]:
        catalog = self._session.catalog
        try:
            self._call(catalog.begin)
            self._is_in_transaction = True
            yield
            self._call(catalog.commit)
        finally:
            self._is_in_transaction = False
            self._call(catalog.rollback)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self._call(lambda: self._session.run(sql), sql).rows

    def batches(self, sql: str) -> tuple["pa.Schema", Iterator["pa.RecordBatch"]]:
        reader = self._call(lambda: self._session.run(sql, as_arrow=True), sql).batches
        if reader is None:  # the statement was no query
            import pyarrow

            return pyarrow.schema([]), iter(())

        def read() -> Iterator["pa.RecordBatch"]:
            while (batch := self._call(lambda: next(reader, None), sql)) is not None:
                yield batch

        return reader.schema, read()

    def close(self) -> None:
        if not self._is_read_only:
            with suppress(WarehouseError):  # the next run tries again
                self._call(partial(tidy, self._connection))
        self._worker.shutdown()
        self._session.close()
