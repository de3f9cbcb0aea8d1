"""What a family of rules is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from sqlglot import exp

from beam_ingest.errors import UsageError
from beam_ingest.limits import LOCAL_BIGNUMERIC_SCALE

NUMERIC = "DECIMAL(38,9)"
BIGNUMERIC = f"DECIMAL(38,{LOCAL_BIGNUMERIC_SCALE})"
# DuckDB's types, by the word that starts the names of their functions.
TIME_TYPES = {"date": "DATE", "datetime": "TIMESTAMP", "timestamp": "TIMESTAMPTZ", "time": "TIME"}
# A BIGNUMERIC as a macro's signature sees it.
WRAPPED = f"STRUCT(big {BIGNUMERIC})"

# Takes a node whose children are already rewritten. Gives its replacement, or the node itself.
Rewrite = Callable[[Any], exp.Expr]
# Takes the rewritten arguments of a function, by position or by name.
Call = Callable[..., exp.Expr]


class TranslationError(UsageError):
    """The SQL is not GoogleSQL, or DuckDB cannot give BigQuery's answer to it."""


class Refusal(Exception):
    """Raised by a rule with the name of a construct; the translator adds the place."""


class Failure(Exception):
    """Raised while a query runs, for a value that BigQuery fails on too."""


@dataclass(frozen=True)
class Family:
    """A function that no family names in `unchanged`, `functions` or `calls` is refused."""

    # Functions that DuckDB has under the same name, with the same answers.
    unchanged: str = ""
    # "name(parameters)" to a body in DuckDB's SQL. Each becomes the macro bq_name.
    functions: Mapping[str, str] = field(default_factory=dict)
    # Macros of the same form that only other rules may call.
    helpers: Mapping[str, str] = field(default_factory=dict)
    # Functions whose translation depends on how their arguments are written.
    calls: Mapping[str, Call] = field(default_factory=dict)
    # Operators and other syntax, by kind of sqlglot node.
    rewrites: Mapping[type[exp.Expr], Rewrite] = field(default_factory=dict)
    # A pass before all others, for the few rules that must see a node's children as written.
    early: Mapping[type[exp.Expr], Rewrite] = field(default_factory=dict)


def call(name: str, *arguments: exp.Expr | str | int) -> exp.Expr:
    """A call of one of DuckDB's functions or of a macro, which no rule looks at again."""
    node = exp.Anonymous(this=name, expressions=[exp.convert(value) for value in arguments])
    node.meta["translated"] = True
    return node


def mapped(items: exp.Expr, variable: exp.Expr, body: exp.Expr) -> exp.Expr:
    return call("list_transform", items, exp.Lambda(this=body, expressions=[variable], colon=True))


def let(variable: exp.Expr, value: exp.Expr, body: exp.Expr) -> exp.Expr:
    """Computes the value once, however often the body uses it. The body can have no subquery."""
    return call("list_extract", mapped(call("list_value", value), variable, body), 1)


def packed(fields: Mapping[str, exp.Expr]) -> exp.Expr:
    pairs = (exp.PropertyEQ(this=exp.to_identifier(k), expression=v) for k, v in fields.items())
    return call("struct_pack", *pairs)


def everything_from(source: exp.Expr) -> exp.Select:
    return exp.Select(expressions=[exp.Star()], from_=exp.From(this=source))


def written_name(node: exp.Expr | None) -> str:
    """The name of the built-in function that `node` calls in the GoogleSQL, if it does."""
    if not isinstance(node, exp.Anonymous) or node.meta.get("translated"):
        return ""
    is_qualified = isinstance(node.parent, exp.Dot) and node.arg_key == "expression"
    return "" if is_qualified else node.name.lower()


@cache
def _data_type(duckdb_type: str) -> exp.DataType:
    return exp.DataType.build(duckdb_type, dialect="duckdb")


@cache
def _sqlglot_type(name: str) -> exp.DataType:
    return exp.DataType.build(name, udt=True)


def is_type(node: exp.Cast | exp.DataType, *names: str) -> bool:
    """sqlglot's own method would parse each name on each call."""
    return node.is_type(*map(_sqlglot_type, names))


def cast(value: exp.Expr, duckdb_type: str) -> exp.Expr:
    return exp.Cast(this=value, to=_data_type(duckdb_type).copy())


def range_of(element: str) -> str:
    """DuckDB sorts NULL last, so the first field puts a range with no start before the others."""
    return f"STRUCT(has_start BOOLEAN, range_start {element}, range_end {element})"


def coerced(value: exp.Expr, duckdb_type: str) -> exp.Expr:
    """A string literal or NULL takes the type that the function expects."""
    if value.is_string and duckdb_type == "TIMESTAMPTZ":
        return call("bq_to_timestamp", value)
    return cast(value, duckdb_type) if value.is_string or isinstance(value, exp.Null) else value


def is_bytes(value: exp.Expr) -> bool:
    """Whether a rewritten value is plainly BYTES: a literal, or a cast."""
    if isinstance(value, exp.Cast):
        return is_type(value, "binary", "varbinary")
    return isinstance(value, exp.Anonymous) and value.name in ("unhex", "bq_to_bytes")


def literal_text(value: exp.Expr, construct: str) -> str:
    if not value.is_string:
        raise Refusal(f"{construct} that is not a literal")
    return value.name


def joined(parts: list[exp.Expr]) -> exp.Expr:
    """The parts end to end, or NULL if one is. In halves, as DuckDB nests only 1,000 deep."""

    def chain(parts: list[exp.Expr]) -> exp.Expr:
        if not (half := len(parts) // 2):
            return parts[0]
        rest = joined(parts[half:]) if parts[half + 1 :] else parts[half]
        return exp.DPipe(this=chain(parts[:half]), expression=rest)

    return exp.Paren(this=chain(parts))


def refuse(construct: str) -> Rewrite:
    def rewrite(_: exp.Expr) -> exp.Expr:
        raise Refusal(construct)

    return rewrite


def quote_line(sql: str, line: int) -> str:
    """A numbered line of `sql`, to end an error message with."""
    text = sql.split("\n")[line - 1 : line]
    return f"\n  line {line}: {''.join(text).strip()[:200]}"
