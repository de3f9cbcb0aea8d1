"""JSON values as columns of text. Numbers stay as written, so none passes through a float."""

from collections.abc import Sequence

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw

from beam_ingest.convert.numbers import NUMBER_TYPES
from beam_ingest.convert.text import keep, mask, own_bytes, text_bytes
from beam_ingest.model.batch import CHECKED_JSON
from beam_ingest.model.spec import Column

NULL = Raw(b"null")
_decode_texts = msgspec.json.Decoder(str).decode_lines
_decode_values = msgspec.json.Decoder(Raw).decode_lines
_encode_lines = msgspec.json.Encoder().encode_lines


def raw_text(values: Sequence[Raw | bytes]) -> pa.Array:
    if not values:
        return pa.array([], pa.string())
    if isinstance(values[0], Raw):  # quicker than a join, and right unless one has a line break
        lines = pc.split_pattern(pa.array([_encode_lines(values)], pa.binary()), b"\n").values
        if len(lines) == len(values) + 1:
            return lines[:-1].view(pa.string())
    joined = pa.array([b"\xff".join(values)], pa.binary())  # no UTF-8 text holds this byte
    return pc.split_pattern(joined, b"\xff").values.view(pa.string())


def json_text(values: Sequence[Raw]) -> pa.Array:
    """NULL stands for JSON's null."""
    text = raw_text(values)
    return keep(text, ~mask(pc.equal(text, "null")))


def are_json_lines(text: pa.Array) -> bool:
    """Whether each is one value on one line, which it is if msgspec finds just those again."""
    values = text.drop_null()
    lines = own_bytes(pc.binary_join_element_wise(values, "", "\n")).tobytes()
    if ord("\n") in own_bytes(values) or b"\r" in lines:
        return False
    try:
        found = _decode_values(lines)
    except (msgspec.DecodeError, RecursionError):
        return False
    return len(found) == len(values) and _encode_lines(found) == lines


def as_checked(text: pa.Array) -> pa.Array:
    return pa.ExtensionArray.from_storage(CHECKED_JSON, text)


def unquoted(text: pa.Array, column: Column, decimal: str | None) -> pa.Array:
    """JSON values as the text that a CSV cell would hold."""
    characters = text_bytes(text)
    reads_commas = decimal == "," and column.data_type in NUMBER_TYPES
    if not reads_commas and ord('"') not in characters:
        return text
    is_string = pc.starts_with(text, '"')
    if reads_commas:  # that is how the strings write them
        text = pc.if_else(is_string, text, pc.replace_substring(text, ".", ","))
    inner = pc.binary_slice(text.view(pa.binary()), 1, -1).view(pa.string())
    if ord("\\") in characters:
        is_escaped = pc.and_(is_string, pc.match_substring(text, "\\")).fill_null(False)
        decoded = _decode_texts(b"\n".join(text.filter(is_escaped).view(pa.binary()).to_pylist()))
        inner = pc.replace_with_mask(inner, is_escaped, pa.array(decoded, pa.string()))
    return pc.if_else(is_string, inner, text) if is_string.false_count else inner
