"""Connections to PostgreSQL, which share the driver's handle of their database.

A new handle reads the columns of every table in the database, so one for each connection would take
time with the square of the tables that are loaded. It holds no connection itself. What it knows of
types cannot go stale, as Weir selects only built-in ones.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from urllib.parse import quote, urlencode

import adbc_driver_postgresql  # type: ignore[import-untyped]
from adbc_driver_manager import AdbcConnection, AdbcDatabase

from beam_ingest.sources.database.session import CONNECT_TIMEOUT_SECONDS, Address

# The driver counts a handle's connections without a lock of its own.
_handles: dict[tuple[str, int | None, str], tuple[AdbcDatabase, RLock]] = {}


def _uri(address: Address) -> str:
    settings = {
        "host": address.host,
        "port": address.port,
        "user": address.user,
        "password": address.password,
        "dbname": address.database,
        "application_name": "weir",
        "connect_timeout": CONNECT_TIMEOUT_SECONDS,
        "keepalives_idle": 60,
        **address.options,
        "client_encoding": "UTF8",
    }
    query = urlencode({key: value for key, value in settings.items() if value}, quote_via=quote)
    return f"postgresql://?{query}"


@contextmanager
def connected(address: Address) -> Iterator[AdbcConnection]:
    uri, place = _uri(address), (address.host, address.port, address.database)
    if place not in _handles:
        _handles.setdefault(place, (adbc_driver_postgresql.connect(uri), RLock()))
    handle, lock = _handles[place]
    with lock:
        handle.set_options(uri=uri)  # the login may differ, and so does each tunnel to Cloud SQL
        connection = AdbcConnection(handle)
    try:
        yield connection
    finally:
        with lock:
            connection.close()
