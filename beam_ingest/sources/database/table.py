"""Finding a declared table and its columns in a database."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from importlib import import_module
from operator import eq

from beam_ingest.connections import redact
from beam_ingest.errors import DataError, suggest
from beam_ingest.formats.names import is_match
from beam_ingest.model.spec import Column, TableSpec
from beam_ingest.model.withholding import withholding
from beam_ingest.sources.database.config import Database, DatabaseIngest
from beam_ingest.sources.database.session import Session, SourceColumn, parse_address

_PRODUCTS = {
    **dict.fromkeys(("mysql", "mariadb"), "mysql"),
    **dict.fromkeys(("postgresql", "postgres"), "postgres"),
    "sqlite": "sqlite",
}


@dataclass(frozen=True)
class SourceTable:
    session: Session
    settings: Database
    name: str
    relation: str
    columns: dict[str, SourceColumn]
    primary_key: list[str]
    # The names that the declaration asks for. A column spelt like one of them is no other's.
    wanted: frozenset[str]

    def find(self, name: str) -> SourceColumn | None:
        match = match_name(
            name, [each for each in self.columns if each == name or each not in self.wanted]
        )
        return self.columns[match] if match else None

    def column(self, name: str) -> SourceColumn:
        if column := self.find(name):
            return column
        raise DataError(f"'{self.name}' has no column '{name}'. {suggest(name, self.columns)}")

    def declared(self, table: TableSpec) -> list[tuple[Column, SourceColumn]]:
        return [
            (column, self.column(column.source_name))
            for column in table.columns
            if not column.optional or self.find(column.source_name)
        ]

    def condition(self, *others: str) -> str:
        """The declared `where` and the others, as one."""
        # The line break ends a trailing comment.
        where = [f"({self.settings.where}\n)"] if self.settings.where else []
        return " AND ".join([*where, *others]) or "TRUE"

    def query_tail(self, condition: str) -> str:
        """A query for the rows that meet the condition, from FROM on."""
        return f"FROM {self.relation} WHERE {condition}"


def _product(url: str) -> str | None:
    # A driver's name, as in mysql+pymysql://, is ignored.
    return _PRODUCTS.get(re.split(r"[+:]", url)[0].lower())


def is_database(url: str) -> bool:
    return _product(url) is not None


def import_driver(url: str) -> None:
    """What `_connect` would import."""
    if product := _product(url):
        import_module(f"{__package__}.{product}")
        if product != "sqlite" and parse_address(url).is_cloud_sql:
            import_module(f"{__package__}.cloud_sql")


def _connect(url: str, stack: ExitStack) -> Session:
    # Only the driver in use is imported.
    match _product(url):
        case "mysql":
            from beam_ingest.sources.database.mysql import MySql

            return MySql(parse_address(url))
        case "postgres":
            from beam_ingest.sources.database.postgres import Postgres

            if (address := parse_address(url)).is_cloud_sql:
                from beam_ingest.sources.database.cloud_sql import postgres_tunnel

                address = stack.enter_context(postgres_tunnel(address))
            return Postgres(address)
        case "sqlite":
            from beam_ingest.sources.database.sqlite import Sqlite

            return Sqlite(url)
    raise DataError("a database's URL starts with mysql://, postgresql:// or sqlite:///.")


@contextmanager
def open_session(connection: str, url: str) -> Iterator[Session]:
    try:
        with ExitStack() as stack:
            with withholding(False):  # no row has been touched yet
                session = stack.enter_context(closing(_connect(url, stack)))
            yield session
    except DataError as error:
        raise DataError(f"Connection '{connection}': {redact(str(error), url)}") from None


@contextmanager
def open_table(table: TableSpec, url: str) -> Iterator[SourceTable]:
    settings = DatabaseIngest.of(table).database
    with open_session(settings.connection, url) as session:
        wanted = settings.table or table.name
        tables = session.tables(wanted)
        if not (name := match_name(wanted, tables)):
            raise DataError(f"there is no table '{wanted}'. {suggest(wanted, tables)}")
        columns, key = session.describe(tables[name])
        by_name = {column.name: column for column in columns}
        declared = frozenset(column.source_name for column in table.columns)
        yield SourceTable(session, settings, name, tables[name], by_name, key, declared)


def match_name(wanted: str, names: Iterable[str]) -> str | None:
    """The name itself, else the one that differs only in case, else in punctuation too."""
    for fits in (eq, lambda one, other: one.casefold() == other.casefold(), is_match):
        matches = [name for name in names if fits(wanted, name)]
        if len(matches) > 1:
            raise DataError(f"'{wanted}' could be {' or '.join(matches)}. Spell it exactly.")
        if matches:
            return matches[0]
    return None
