"""One column, from text or any Arrow type to its declared type. What does not fit turns NULL."""

import base64
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from beam_ingest.convert.doubts import Doubt, Doubts
from beam_ingest.convert.json_limits import beyond_limits
from beam_ingest.convert.json_text import are_json_lines
from beam_ingest.convert.numbers import NUMBER_TYPES, parse_numbers, short_decimals
from beam_ingest.convert.temporal import cut_nanoseconds, in_nanoseconds, parse_temporal
from beam_ingest.convert.text import Mask, keep, mask, stripped, try_cast
from beam_ingest.convert.zones import localize
from beam_ingest.model.batch import CHECKED_JSON, STORED_JSON, ValueFormat
from beam_ingest.model.data_types import DataType
from beam_ingest.model.schema import ARROW_TYPES, COMPACT_TYPES, LOCAL_BIGNUMERIC
from beam_ingest.model.spec import Column

_BOOLEANS = pa.array(["false", "true", "f", "t", "no", "yes", "n", "y", "0", "1", "off", "on"])
# A float64 holds every whole number of so many digits.
_FLOAT_DIGITS = 15
_NUMERIC_DIGITS = 29
_MOST_NUMERIC = Decimal("9" * _NUMERIC_DIGITS + "." + "9" * 9)
# BigQuery's ranges, which are narrower than Arrow's.
_RANGES: dict[DataType, tuple[object, object]] = {
    "numeric": (_MOST_NUMERIC.copy_negate(), _MOST_NUMERIC),
    "date": (date.min, date.max),
    "datetime": (datetime.min, datetime.max),
    "timestamp": (datetime.min, datetime.max),
}
# Above these, a float of so many bits no longer holds every whole number.
_EXACT_UP_TO = {16: 2.0**11, 32: 2.0**24, 64: 2.0**53}
to_json = msgspec.json.Encoder(decimal_format="number").encode
_check_json = msgspec.json.Decoder(msgspec.Raw).decode


def in_python(values: pa.Array) -> list[object]:
    """Maps become dicts. Arrow takes ten times as long once it is asked for that."""
    maps = str(values.type).count("map<")
    if maps == 1 and pa.types.is_map(values.type):
        return [None if pairs is None else dict(pairs) for pairs in values.to_pylist()]
    return list(values.to_pylist(maps_as_pydicts="lossy" if maps else None))


def _each(values: pa.Array, function: Callable[..., object], result: pa.DataType) -> pa.Array:
    """For the few conversions that Arrow has no kernel for."""

    def attempt(value: object) -> object:
        try:
            return None if value is None else function(value)
        except (ValueError, TypeError, RecursionError, msgspec.MsgspecError):
            return None

    return pa.array([attempt(value) for value in in_python(values)], result)


def _with_leaves_as(
    kind: pa.DataType, fits: Callable[[pa.DataType], bool], other: pa.DataType
) -> pa.DataType:
    """The type, with `other` for each leaf in it that fits."""
    if pa.types.is_struct(kind):
        return pa.struct([f.with_type(_with_leaves_as(f.type, fits, other)) for f in kind])
    if pa.types.is_map(kind):
        return pa.map_(kind.key_field, _with_leaves_as(kind.item_type, fits, other))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        items = _with_leaves_as(kind.value_type, fits, other)
        return kind if items == kind.value_type else pa.large_list(items)
    return other if fits(kind) else kind


def _nested_as_json(values: pa.Array) -> pa.Array:
    try:
        return _each(values, to_json, pa.string())
    except (OverflowError, ValueError):  # Python has no such time, so Arrow spells it
        if len(values) > 1:
            return pa.concat_arrays(
                [_nested_as_json(values[i : i + 1]) for i in range(len(values))]
            )
        spelt = try_cast(values, _with_leaves_as(values.type, pa.types.is_temporal, pa.string()))
        is_mended = spelt is not None and spelt.type != values.type
        return _nested_as_json(spelt) if is_mended else pa.nulls(1, pa.string())


def _uuid_text(value: bytes) -> str:
    digits = value.hex()
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def as_text(values: pa.Array) -> pa.Array:
    if values.type in (CHECKED_JSON, STORED_JSON):
        return values.storage
    if pa.types.is_nested(kind := values.type):  # by way of text, a float32 3.14 stays 3.14
        values = values.cast(_with_leaves_as(kind, pa.types.is_float32, pa.string()))
        values = values.cast(_with_leaves_as(kind, pa.types.is_float32, pa.float64()))
        return _nested_as_json(values)
    if values.type == pa.uuid():
        return _each(values.storage, _uuid_text, pa.string())
    if (text := try_cast(values, pa.string())) is not None:
        if pa.types.is_decimal(values.type) and pc.match_substring(text, "E").true_count:
            return _each(values, lambda number: format(number, "f"), pa.string())
        return text
    return _each(values, bytes.decode, pa.string())


def _nearest_floats(decimals: pa.Array) -> pa.Array | None:
    """Arrow's own cast may miss by a bit. A division of two exact floats cannot."""
    scale = decimals.type.scale
    if not 0 <= scale <= _FLOAT_DIGITS:
        return None
    if (short := try_cast(decimals, pa.decimal64(_FLOAT_DIGITS, scale))) is None:
        return None
    return pc.divide(short.view(pa.int64()).cast(pa.float64()), float(10**scale))


def _cast_exactly(values: pa.Array, column: Column) -> pa.Array | None:
    """The conversions between Arrow types that either keep each value or fail."""
    kind, target = values.type, column.data_type
    is_exact_number = pa.types.is_integer(kind) or pa.types.is_decimal(kind)
    if pa.types.is_timestamp(kind) and target == "timestamp" and kind.tz is None:
        wall_clock = try_cast(values, ARROW_TYPES["datetime"])
        return None if wall_clock is None else localize(wall_clock, column.timezone)
    if pa.types.is_decimal(kind) and target == "bignumeric":
        fits = 0 <= kind.scale <= 38 and kind.precision - kind.scale <= 38
        return try_cast(values, ARROW_TYPES[target]) if fits else None
    if pa.types.is_decimal(kind) and target == "float64":
        return _nearest_floats(values)
    is_wide = pa.types.is_decimal(kind) and kind.precision - kind.scale > _NUMERIC_DIGITS
    if is_wide and (pc.max(pc.abs(values)).as_py() or 0) > _MOST_NUMERIC:
        return None  # Arrow would wrap it round
    if (
        (is_exact_number and target in ("int64", "numeric"))
        or (pa.types.is_integer(kind) and target in ("float64", "bignumeric"))
        or (pa.types.is_timestamp(kind) and target == ("timestamp" if kind.tz else "datetime"))
        or (target == "bytes" and "binary" in str(kind) and not pa.types.is_nested(kind))
    ):
        return try_cast(values, ARROW_TYPES[target])
    return None


def _parse(
    text: pa.Array, column: Column, value_format: ValueFormat, is_typed_in: bool
) -> tuple[pa.Array, Doubts]:
    match column.data_type:
        case "bool":
            position = pc.index_in(pc.ascii_lower(text), _BOOLEANS)
            return pc.equal(pc.bit_wise_and(position, 1), 1), {}
        case "bytes":
            return _each(text, lambda x: base64.b64decode(x, validate=True), pa.binary()), {}
        case "json" if are_json_lines(text):
            return text, {}
        case "json":
            return _each(text, lambda x: bytes(_check_json(x)), pa.string()), {}
        # Only what people typed follows the file's value format; a stored number has a point.
        case data_type if data_type in NUMBER_TYPES:
            return parse_numbers(
                text, column, value_format if is_typed_in else ValueFormat(), is_typed_in
            )
        case _:
            return parse_temporal(text, column, value_format.day_first.get(column.name))


def _beyond_duckdb(numbers: pa.Array) -> Mask:
    """Bignumerics that change when they are cut down to the local type."""
    local = numbers.cast(LOCAL_BIGNUMERIC, safe=False)
    most = pa.scalar(10 ** (local.type.precision - local.type.scale), numbers.type)
    is_cut = pc.not_equal(local.cast(numbers.type), numbers)
    return mask(pc.or_(is_cut, pc.greater_equal(pc.abs(numbers), most)))


def _inexact(values: pa.Array, typed: pa.Array, data_type: DataType) -> Doubts:
    """The typed values that would not be stored as their source meant them."""
    if data_type == "json":
        return {Doubt.JSON_LIMITS: beyond_limits(typed)}
    if data_type == "int64" and pa.types.is_floating(values.type):
        sizes = pc.abs(values.cast(pa.float64()))
        return {Doubt.SHORTENED: mask(pc.greater(sizes, _EXACT_UP_TO[values.type.bit_width]))}
    return {}


def _within_range(values: pa.Array, data_type: DataType) -> pa.Array:
    if data_type not in _RANGES:
        return values
    least, most = (pa.scalar(bound, values.type) for bound in _RANGES[data_type])
    outside = pc.or_(pc.less(values, least), pc.greater(values, most))
    return keep(values, ~mask(outside)) if outside.true_count else values


def convert(
    values: pa.Array, column: Column, value_format: ValueFormat, is_local: bool = False
) -> tuple[pa.Array, Mask | None, Doubts]:
    """The typed values, which of them were bad, and the doubts about bad and good ones."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if values.type in COMPACT_TYPES.get(column.data_type, ()):
        return values, None, {}
    if values.type == STORED_JSON:
        return values.storage, None, {}
    is_amount = is_local and column.data_type == "numeric" and values.type == pa.string()
    if is_amount and (short := short_decimals(values, value_format)) is not None:
        return short, None, {}
    if column.name in value_format.epoch_millis:
        column = column.model_copy(update={"format": "epoch_millis"})
    doubts: Doubts = {}
    blanks = 0
    if in_nanoseconds(values.type) and column.data_type in ("time", "datetime", "timestamp"):
        values, doubts = cut_nanoseconds(values)
    if values.type == CHECKED_JSON and column.data_type == "json":
        typed = values.storage
    elif values.type == ARROW_TYPES[column.data_type] and column.data_type != "json":
        typed = values
    elif (typed := _cast_exactly(values, column)) is None:
        typed = text = as_text(values)
        if column.data_type != "string":
            text = stripped(text)
            is_blank = mask(pc.equal(text, ""))
            if blanks := int(is_blank.sum()):
                text = keep(text, ~is_blank)
            typed, found = _parse(text, column, value_format, values.type == pa.string())
            doubts = found | doubts
    for doubt, is_inexact in _inexact(values, typed, column.data_type).items():
        typed, doubts[doubt] = keep(typed, ~is_inexact), is_inexact
    typed = _within_range(typed, column.data_type)
    if is_local and column.data_type == "bignumeric":
        doubts[Doubt.LOCAL_DIGITS] = _beyond_duckdb(typed)
        typed = keep(typed, ~doubts[Doubt.LOCAL_DIGITS]).cast(LOCAL_BIGNUMERIC)
    if typed.null_count == values.null_count + blanks:
        return typed, None, doubts
    bad = mask(pc.and_(values.is_valid(), typed.is_null()))
    return typed, bad & ~is_blank if blanks else bad, doubts
