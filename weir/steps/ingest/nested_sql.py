"""SQL for a value of any type. BigQuery can neither compare nor cast an array or a struct."""

from collections.abc import Callable

from beam_ingest.model.data_types import DataType, element_type, field_types, leaf_types
from weir.sql import quote


def _each(array: str, item: str, value: str) -> str:
    """`value`, which speaks of `item`, for each element in its order."""
    return f"""array(select {value} from unnest({array}) as {item}
        with offset as {item}_place order by {item}_place)"""


def leaf_text(value: str, kind: DataType) -> str:
    # Quotes keep a string from passing for NULL, or for two values. No spelling names the value
    # twice, or DuckDB's time to plan a row's hash would grow with the square of its columns.
    spellings = {
        "string": f"""concat('"', replace({value}, '"', '""'), '"')""",
        "bytes": f"to_hex({value})",
        "json": f"to_json_string({value})",
    }
    return f"coalesce({spellings.get(kind, f'cast({value} as string)')}, 'null')"


def as_text(
    value: str, kind: DataType, leaf: Callable[[str, DataType], str] = leaf_text, depth: int = 0
) -> str:
    """Text that only equal values share. It covers the fields that `kind` has."""
    if element := element_type(kind):
        items = _each(value, item := f"_item{depth}", as_text(item, element, leaf, depth + 1))
        return f"concat('[', array_to_string({items}, ','), ']')"
    if fields := field_types(kind):
        texts = (as_text(f"{value}.{quote(n)}", each, leaf, depth) for n, each in fields.items())
        members = ", ',', ".join(texts)
        return f"concat(if({value} is null, 'null(', '('), {members}, ')')"
    return leaf(value, kind)


def with_json_parsed(value: str, kind: DataType, depth: int = 0) -> str:
    """From a staged value, which holds each JSON as text."""
    if "json" not in leaf_types(kind):
        return value
    if element := element_type(kind):
        return _each(value, item := f"_item{depth}", with_json_parsed(item, element, depth + 1))
    if fields := field_types(kind):
        members = (
            f"{with_json_parsed(f'{value}.{quote(name)}', each, depth)} as {quote(name)}"
            for name, each in fields.items()
        )
        return f"if({value} is null, null, struct({', '.join(members)}))"
    return f"parse_json({value}, wide_number_mode => 'round')"


def count_filled(name: str, kind: DataType) -> str:
    """How many rows of `stored` have a value. An array that was never given is empty."""
    value = f"stored.{quote(name)}"
    return f"countif(array_length({value}) > 0)" if element_type(kind) else f"count({value})"
