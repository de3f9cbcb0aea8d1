"""Cloud SQL by its instance's name, through Google's connector."""

import asyncio
import re
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Thread
from typing import Any, NamedTuple

from beam_ingest.errors import DataError, UsageError, suggest
from beam_ingest.google_errors import NEEDS_EXTRA, explained
from beam_ingest.sources.database.relay import relay
from beam_ingest.sources.database.session import Address

try:
    import aiohttp
    from google.cloud.sql.connector import create_async_connector, exceptions
except ImportError:
    raise UsageError(f"cloudsql= {NEEDS_EXTRA}") from None

ADMIN_API = "https://sqladmin.googleapis.com"
CONNECT_SECONDS = 60
# The first of each is the default.
_CHOICES = {"cloudsql_ip": ("public", "private"), "cloudsql_login": ("password", "iam")}
_OPTIONS = ("cloudsql", *_CHOICES)


class _Instance(NamedTuple):
    name: str
    ip: str
    is_iam: bool


def connect_mysql(address: Address, **arguments: Any) -> Any:
    """A PyMySQL connection on the connector's own socket.

    Over a relay's Unix socket PyMySQL would send a caching_sha2 password unencrypted, which
    Cloud SQL refuses.
    """
    with _connector(_instance(address)) as connect:
        return connect(driver="pymysql", ssl_disabled=True, **arguments)


@contextmanager
def postgres_tunnel(address: Address) -> Iterator[Address]:
    """An address on this machine that leads to the instance."""
    from beam_ingest.sources.database.cloud_sql_internals import SOCKET_ONLY

    with _connector(_instance(address)) as connect:
        first, user = connect(user=address.user, **SOCKET_ONLY)
        unused = [first]

        def dial() -> socket.socket:  # ADBC may connect twice
            return keep_alive(unused.pop() if unused else connect(user=user, **SOCKET_ONLY)[0])

        with first, relay(dial, ".s.PGSQL.5432") as path:
            local = {"host": str(path.parent), "port": "5432", "sslmode": "disable"}
            yield address._replace(user=user, options=address.driver_options | local)


def keep_alive(secured: socket.socket) -> socket.socket:
    """Without keepalives, a server that vanishes would be waited for without end."""
    secured.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if idle := getattr(socket, "TCP_KEEPIDLE", None):
        secured.setsockopt(socket.IPPROTO_TCP, idle, 60)
    return secured


def _instance(address: Address) -> _Instance:
    options = address.options
    for option, value in options.items():
        if option.startswith("cloudsql") and option not in _OPTIONS:
            advice = suggest(option, _OPTIONS)
            raise DataError(f"the connection has an unknown option '{option}'. {advice}")
        if option in _CHOICES and value not in _CHOICES[option]:
            raise DataError(f"{option} cannot be '{value}'. {suggest(value, _CHOICES[option])}")
    # A project that belongs to a domain has a colon of its own.
    if not re.fullmatch(r"([\w.-]+:){2,3}[\w-]+", name := options.get("cloudsql", "")):
        raise DataError("write the instance's connection name as cloudsql=PROJECT:REGION:INSTANCE.")
    if address.host or address.port or any(re.match("ssl|host|port|unix", o) for o in options):
        raise DataError(
            "Google's connector finds the address and sets up TLS. Leave out the host, port and "
            f"TLS options: user@/database?cloudsql={name}."
        )
    if not address.user:
        raise DataError(f"name the database's user: user@/database?cloudsql={name}.")
    is_iam = options.get("cloudsql_login") == "iam"
    if is_iam and address.password:
        raise DataError("cloudsql_login=iam takes no password. Leave out one of them.")
    return _Instance(name, options.get("cloudsql_ip", "public"), is_iam)


@contextmanager
def _connector(instance: _Instance) -> Iterator[Callable[..., Any]]:
    """The connector's `connect`, with a time limit.

    The connector dials with none and blocks its event loop meanwhile. So the loop has a thread
    that can be left behind.
    """
    started: Future[Any] = Future()
    stop: Future[None] = Future()

    async def serve() -> None:
        try:
            connector = await create_async_connector(
                instance.ip,
                instance.is_iam,
                sqladmin_api_endpoint=ADMIN_API,
                refresh_strategy="lazy",
            )
        except Exception as error:
            started.set_exception(error)
            return
        async with connector:
            started.set_result((connector, asyncio.get_running_loop()))
            await asyncio.wrap_future(stop)

    def connect(**arguments: Any) -> Any:
        with _as_data_errors(instance), explained(f"cannot look up {instance.name}"):
            connector, loop = started.result()
            connecting = connector.connect_async(instance.name, **arguments)
            return asyncio.run_coroutine_threadsafe(connecting, loop).result(CONNECT_SECONDS)

    thread = Thread(target=asyncio.run, args=(serve(),), daemon=True)
    thread.start()
    try:
        yield connect
    finally:
        stop.set_result(None)
        thread.join(timeout=1)


@contextmanager
def _as_data_errors(instance: _Instance) -> Iterator[None]:
    name = instance.name
    try:
        yield
    except aiohttp.ClientResponseError as error:
        advice = " Check the name, the role roles/cloudsql.client and the Cloud SQL Admin API."
        advice = advice if error.status in (403, 404) else ""
        raise DataError(f"cannot look up {name}: {error.message}{advice}") from None
    except (aiohttp.ClientError, exceptions.AutoIAMAuthNotSupported) as error:
        raise DataError(f"cannot look up {name}: {error}") from None
    except exceptions.IncompatibleDriverError as error:
        raise DataError(f"the URL's scheme does not match what {name} runs. {error}") from None
    except exceptions.CloudSQLIPTypeError:
        other = "private" if instance.ip == "public" else "public"
        raise DataError(f"{name} has no {instance.ip} address. Try cloudsql_ip={other}.") from None
    except (OSError, ValueError, exceptions.CloudSQLConnectionError) as error:
        cause = str(error) or f"it or the Admin API did not answer in {CONNECT_SECONDS} s."
        raise DataError(f"cannot reach the {instance.ip} address of {name}: {cause}") from None
