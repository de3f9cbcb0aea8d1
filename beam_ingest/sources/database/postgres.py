"""PostgreSQL."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime

import adbc_driver_postgresql  # type: ignore[import-untyped]
import pyarrow as pa

from beam_ingest.convert.numbers import NUMBER_TYPES
from beam_ingest.errors import DataError
from beam_ingest.model.data_types import DataType, is_nested
from beam_ingest.model.fields import or_json, stated, stated_array, stated_struct
from beam_ingest.model.spec import Column
from beam_ingest.sources.database import postgres_dates
from beam_ingest.sources.database.adbc import AdbcSession, string_literal
from beam_ingest.sources.database.postgres_connections import connected
from beam_ingest.sources.database.session import (
    Address,
    Choices,
    Description,
    Kind,
    Listed,
    SourceColumn,
    foreign_keys,
    sized_decimal,
)

# By their names in pg_type. Any other is a string, unless it is an array or a composite.
_TYPES: dict[str, tuple[Kind, Choices]] = {
    **dict.fromkeys(("int2", "int4", "int8"), ("integer", ("int64",))),
    **dict.fromkeys(("text", "varchar", "bpchar", "citext", "name", "uuid"), ("text", ("string",))),
    **dict.fromkeys(("json", "jsonb"), ("other", ("json",))),
    "numeric": ("number", ("numeric", "bignumeric", "string")),
    "float8": ("number", ("float64",)),
    "float4": ("other", ("float64",)),
    "money": ("other", ("numeric",)),
    "bool": ("other", ("bool",)),
    "date": ("calendar", ("date", "string")),  # these three may be infinite
    "timestamp": ("calendar", ("datetime", "string")),
    "timestamptz": ("instant", ("timestamp", "string")),
    "time": ("other", ("time",)),
    "bytea": ("other", ("bytes",)),
}
# The source types that Arrow holds exactly, by declared type.
_NATIVE = {
    "int64": ("int2", "int4", "int8"),
    "float64": ("float8",),
    "bool": ("bool",),
    "bytes": ("bytea",),
}
# In pg_type: arrays, composites, geometric types and ranges.
_STRUCTURES = ("A", "C", "G", "R")
_BITS = ("bit", "varbit")
# Python refuses to spell out a very long number, and no numeric holds one anyway.
_MOST_BITS = 1024
_BATCH_SIZE = {adbc_driver_postgresql.StatementOptions.BATCH_SIZE_HINT_BYTES.value: str(8 << 20)}
_SETTINGS = {
    "TimeZone": "UTC",
    "DateStyle": "ISO, YMD",
    "IntervalStyle": "iso_8601",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "standard_conforming_strings": "on",
}

# The name by which `tables` finds the table c of the schema n.
_NAME = (
    "CASE WHEN pg_table_is_visible(c.oid) AND strpos(c.relname, '.') = 0 THEN c.relname::text "
    "ELSE n.nspname || '.' || c.relname END"
)
_FOREIGN_KEYS = f"""
    SELECT conrelid::int8::text, conname::text, {_NAME}, own.attname::text, theirs.attname::text
    FROM pg_constraint
    CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY AS pair (own_number, their_number, place)
    JOIN pg_class c ON c.oid = confrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_attribute own ON own.attrelid = conrelid AND own.attnum = own_number
    JOIN pg_attribute theirs ON theirs.attrelid = confrelid AND theirs.attnum = their_number
    WHERE contype = 'f' AND conparentid = 0 ORDER BY conname, place"""
# A table that inherits all of its columns is a partition in the older manner.
_LISTING = f"""
    SELECT c.oid::int8::text, {_NAME}, format('%I.%I', nspname, relname),
        CASE WHEN relispartition OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
            AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0
                AND NOT attisdropped AND attinhcount = 0) THEN 'partition'
            WHEN relkind IN ('r', 'p') THEN 'table' ELSE 'view' END,
        nspname::text, relname::text,
        relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema$)'
        AND NOT EXISTS (SELECT FROM pg_depend
            WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')"""


class Postgres(AdbcSession):
    product = "PostgreSQL"

    def __init__(self, address: Address) -> None:
        super().__init__(connected(address))
        # Settings that end with the transaction are safe behind a connection pooler.
        self.execute("BEGIN READ ONLY")
        self._now = self.rows("SELECT localtimestamp, now() AT TIME ZONE 'UTC'")[0]
        calls = (f"set_config('{name}', '{value}', true)" for name, value in _SETTINGS.items())
        self.execute(f"SELECT {', '.join(calls)}")

    def tables(self, wanted: str) -> Mapping[str, str]:
        found = {}
        for schema, name, sql, is_visible in self.rows(
            "SELECT nspname::text, relname::text, format('%I.%I', nspname, relname), "
            "pg_table_is_visible(c.oid) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
            " WHERE relkind IN ('r', 'p', 'v', 'm', 'f') "
            "AND nspname NOT IN ('pg_catalog', 'information_schema')"
        ):
            found[name if is_visible and "." not in wanted else f"{schema}.{name}"] = sql
        return found

    def listing(self) -> list[Listed]:
        keys = foreign_keys(self.rows(_FOREIGN_KEYS))
        return [
            Listed(name, sql, kind, (f"{schema}.{bare}", bare), keys[oid], has_heirs)
            for oid, name, sql, kind, schema, bare, has_heirs in self.rows(_LISTING)
        ]

    @contextmanager
    def attempt(self) -> Iterator[None]:
        # Going back also frees the locks that were taken, which would hold up a migration.
        self.execute("SAVEPOINT attempt")
        try:
            yield
        finally:
            self.execute("ROLLBACK TO attempt")
            self.execute("RELEASE attempt")

    def describe(self, relation: str) -> Description:
        indexes = "SELECT FROM pg_index WHERE indrelid = attrelid AND indkey[0] = attnum"
        columns, key = [], []
        for name, sql, type_, definition, category, oid, size, is_in_key, *leads in self.rows(
            "SELECT attname::text, quote_ident(attname), typname::text, "
            "format_type(base.oid, size), typcategory::text, base.oid::int8, size, "
            "EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'p' "
            f"AND attnum = ANY (conkey)), EXISTS ({indexes} AND indisprimary), EXISTS ({indexes}) "
            # A domain may rest on another domain.
            "FROM pg_attribute, LATERAL (WITH RECURSIVE types (id, size) AS ("
            "SELECT atttypid, atttypmod UNION ALL SELECT typbasetype, typtypmod "
            "FROM pg_type, types WHERE oid = id AND typtype = 'd') "
            "SELECT oid, size, typname, typcategory FROM pg_type, types "
            "WHERE oid = id AND typtype <> 'd') base "
            f"WHERE attrelid = {string_literal(relation)}::regclass "
            "AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        ):
            other: Kind = "structure" if category in _STRUCTURES else "other"
            kind, choices = _TYPES.get(type_, (other, ("string",)))
            if category in ("A", "C"):
                choices = or_json(self._inner_type(oid, size))
            else:
                choices = sized_decimal(definition) or choices
            field, (leads_key, leads_index) = stated(name, *choices), leads
            columns.append(
                SourceColumn(name, sql, type_, kind, field, leads_key, leads_index, definition)
            )
            if is_in_key:
                key.append(name)
        return Description(columns, key)

    def _inner_type(self, oid: int, size: int, depth: int = 0) -> DataType:
        """For an array or a composite, and for what is in one."""
        [(name, definition, category, base, base_size, element, relation)] = self.rows(
            f"SELECT typname::text, format_type(oid, {size}), typcategory::text, typbasetype::int8,"
            f" typtypmod, typelem::int8, typrelid::int8 FROM pg_type WHERE oid = {oid}"
        )
        if base:
            return self._inner_type(base, base_size, depth)
        if category == "A":
            return stated_array(self._inner_type(element, size, depth))
        if category != "C":
            return (sized_decimal(definition) or _TYPES.get(name, ("other", ("string",)))[1])[0]
        fields = self.rows(
            "SELECT attname::text, atttypid::int8, atttypmod FROM pg_attribute "
            f"WHERE attrelid = {relation} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        )
        return stated_struct(
            [(key, self._inner_type(of, mod, depth + 1)) for key, of, mod in fields], depth
        )

    def estimate_rows(self, relation: str) -> int:
        """The planner's, as pg_class has no count for a view or a partitioned table."""
        sql = f"EXPLAIN (FORMAT JSON) SELECT 1 FROM {relation}"
        without_copy = {adbc_driver_postgresql.StatementOptions.USE_COPY.value: "false"}
        [batch] = self.batches(sql, **without_copy)
        return int(json.loads(batch[0][0].as_py())[0]["Plan"]["Plan Rows"])

    def now(self) -> tuple[datetime, datetime]:
        return self._now

    def stream(
        self, columns: Sequence[tuple[Column, SourceColumn]], rest: str, cursor: Column | None
    ) -> Iterator[list[pa.Array]]:
        expressions = ", ".join(_expression(*pair) for pair in columns)
        for batch in self.batches(f"SELECT {expressions} {rest}", **_BATCH_SIZE):
            yield [
                _decode(array, *pair) for array, pair in zip(batch.columns, columns, strict=True)
            ]


def _as_base64(sql: str) -> str:
    """An array of bytea as JSON. One of several dimensions stays so, to be rejected."""
    items = (
        "SELECT translate(encode(item, 'base64'), chr(10), '') "
        f"FROM unnest({sql}) WITH ORDINALITY AS items (item, place) ORDER BY place"
    )
    return (
        f"CASE WHEN array_ndims({sql}) > 1 THEN to_json({sql}) "
        f"ELSE to_json(ARRAY({items})) END::text"
    )


def _expression(column: Column, source: SourceColumn) -> str:
    if source.type in _NATIVE.get(column.data_type, ()):
        return f"{source.sql}::{source.type}"
    if postgres_dates.is_binary(column, source):
        return postgres_dates.expression(source)
    if source.kind == "structure" and column.data_type in NUMBER_TYPES:
        # Its text could pass for a number: (5) is how accountants write -5.
        raise DataError(
            f"'{source.name}' is of type {source.type}, which is no {column.data_type}. "
            "Declare it as string or json."
        )
    if column.data_type == "bytes" and source.type not in _BITS:
        return f"convert_to({source.sql}::text, 'UTF8')"  # as text it would be taken for base64
    if source.type == "money":
        return f"{source.sql}::numeric::text"
    if source.kind == "instant" and column.data_type in ("date", "datetime"):
        return f"{source.sql}::timestamp::text"
    if source.type == "_money" and is_nested(column.data_type):
        return f"to_json({source.sql}::numeric[])::text"
    if source.type == "_bytea" and column.data_type == "array<bytes>":
        return _as_base64(source.sql)
    if (column.data_type == "json" or is_nested(column.data_type)) and source.kind != "text":
        return f"to_json({source.sql})::text"
    if source.type == "inet":  # a cast would add /32 to a single address
        return f"abbrev({source.sql})"
    return f"{source.sql}::text"


def _decode(values: pa.Array, column: Column, source: SourceColumn) -> pa.Array:
    if postgres_dates.is_binary(column, source):
        return postgres_dates.decode(values, source)
    # A bit string's text is a number in base 2.
    if source.type not in _BITS or column.data_type in ("string", "json"):
        return values
    convert = _bits_as_bytes if column.data_type == "bytes" else _bits_as_number
    converted = [None if bits is None else convert(bits) for bits in values.to_pylist()]
    return pa.array(converted, pa.binary() if column.data_type == "bytes" else pa.string())


def _bits_as_bytes(bits: str) -> bytes:
    return int(bits or "0", 2).to_bytes((len(bits) + 7) // 8)


def _bits_as_number(bits: str) -> str:
    return str(int(bits or "0", 2)) if len(bits) <= _MOST_BITS else f"B'{bits}'"
