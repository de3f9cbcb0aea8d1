"""An array or struct column, from Arrow's nested types or from JSON text.

Each level is taken apart into columns, so that the leaves are converted as any column is.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw
from numpy.typing import NDArray

from beam_ingest.convert.doubts import Doubt
from beam_ingest.convert.json_text import NULL, as_checked, json_text, unquoted
from beam_ingest.convert.reasons import explain, quoted
from beam_ingest.convert.text import Mask, checked_text, mask
from beam_ingest.convert.values import as_text, convert
from beam_ingest.errors import DataError
from beam_ingest.model.batch import CHECKED_JSON, ValueFormat
from beam_ingest.model.data_types import element_type, field_types
from beam_ingest.model.names import plain
from beam_ingest.model.schema import ARROW_TYPES, COMPACT_TYPES, is_list
from beam_ingest.model.spec import Column

# By position: the path from there to the first bad value, and what is wrong with that.
Faults = dict[int, tuple[str, str]]

_decode_list = msgspec.json.Decoder(list[Raw] | None).decode
_decode_object = msgspec.json.Decoder(dict[str, Raw] | None).decode
_NULL_ELEMENT = "is NULL, which an array in BigQuery cannot hold: declare the column as `json`"
_INNER_LIST = "is a list, and BigQuery has no array of arrays: declare the column as `json`"


class Nested(NamedTuple):
    values: pa.Array
    faults: Faults
    # For each value, how many times in it have lost digits past the microsecond.
    cuts: NDArray[np.int64]

    def reasons(self, name: str, positions: Iterable[int]) -> pa.Array:
        found = (self.faults[position] for position in positions)
        return pa.array([f"{name}{path}: {why}" if path else why for path, why in found])


def _decoded(values: pa.Array, decode: Callable[[str], Any]) -> tuple[list[Any], Mask]:
    """Also which are not what `decode` takes. A blank cell stands for NULL, as in any column."""
    text, decoded = as_text(values), list[Any]()
    bad = mask(pc.and_(values.is_valid(), text.is_null())).copy()
    for cell in text.to_pylist():
        try:
            decoded.append(decode(cell) if cell and not cell.isspace() else None)
        except (msgspec.MsgspecError, RecursionError):
            bad[len(decoded)] = True
            decoded.append(None)
    return decoded, bad


def split_lists(values: pa.Array) -> tuple[pa.Array, NDArray[np.int64], Mask]:
    """The elements, end to end; how many each list has; and which are no lists."""
    if pa.types.is_map(kind := values.type):
        values = values.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    if is_list(values.type):
        lengths = pc.list_value_length(values).fill_null(0)
        return pc.list_flatten(values), np.asarray(lengths, np.int64), np.zeros(len(values), bool)
    lists, bad = _decoded(values, _decode_list)
    lengths = np.array([len(items) if items else 0 for items in lists], np.int64)
    elements = json_text([item for items in lists if items for item in items])
    return as_checked(elements), lengths, bad


def _are_lists(values: pa.Array) -> Mask:
    if values.type == CHECKED_JSON:
        return mask(pc.starts_with(values.storage, "["))
    return mask(values.is_valid()) & is_list(values.type)


def field_key(name: str, keys: Collection[str], declared: Collection[str]) -> str | None:
    """The key that is the field's very name, or else has another case or punctuation."""
    if name in keys:
        return name
    alike = [key for key in keys if plain(key) == plain(name) and key not in declared]
    if alike[1:]:
        raise DataError(
            f"the keys '{alike[0]}' and '{alike[1]}' both match the field '{name}'. "
            "Rename one, or spell the field exactly as its key."
        )
    return alike[0] if alike else None


def _members(
    records: list[dict[str, Raw]], declared: Collection[str]
) -> tuple[dict[str, pa.Array], set[str]]:
    """Each field's JSON, and the keys that no field reads."""
    # Records have few different sets of keys, so each set is matched once.
    shapes: dict[tuple[str, ...], int] = {}
    numbers = [shapes.setdefault(tuple(record), len(shapes)) for record in records]
    members, unread = {}, set[str]().union(*shapes)
    for name in declared:
        keys: list[Any] = [field_key(name, shape, declared) for shape in shapes]
        unread.difference_update(keys)
        pairs = zip(records, numbers, strict=True)
        values = [record.get(keys[number], NULL) for record, number in pairs]
        members[name] = as_checked(json_text(values))
    return members, unread


def split_structs(
    values: pa.Array, declared: Collection[str]
) -> tuple[Mapping[str, pa.Array], Mask, set[str], Mask]:
    """Each field's values; which are NULL; the keys that none reads; and which are no structs."""
    if not pa.types.is_struct(values.type):
        records, bad = _decoded(values, _decode_object)
        members, unread = _members([record or {} for record in records], declared)
        return members, np.array([record is None for record in records], bool), unread, bad
    children = dict(zip(values.type.names, values.flatten(), strict=True))
    keys = {name: field_key(name, children, declared) for name in declared}
    members = {name: children[key] if key else pa.nulls(len(values)) for name, key in keys.items()}
    return (
        members,
        mask(values.is_null()),
        children.keys() - keys.values(),
        np.zeros(len(values), bool),
    )


class NestedConverter:
    def __init__(self, decimal: str | None, is_local: bool, may_quote: bool = True) -> None:
        """Only the declared `decimal` and `format` count: what other columns show does not."""
        self._decimal, self._is_local, self._may_quote = decimal, is_local, may_quote
        # The dotted paths of the fields that are not loaded.
        self.undeclared: list[str] = []

    def convert(self, values: pa.Array, column: Column) -> Nested:
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if values.type == CHECKED_JSON and column.data_type != "json":
            values = unquoted(values.storage, column, self._decimal)
        if element := element_type(column.data_type):
            return self._array(values, column.model_copy(update={"data_type": element}))
        if field_types(column.data_type):
            return self._struct(values, column)
        return self._leaf(checked_text(values), column)

    def _faults(self, values: pa.Array, bad: Mask, why: str) -> Faults:
        if not len(positions := np.flatnonzero(bad)):
            return {}
        texts = quoted(values.take(positions), self._may_quote).to_pylist()
        return {int(at): ("", f"{text} {why}") for at, text in zip(positions, texts, strict=True)}

    def _leaf(self, values: pa.Array, column: Column) -> Nested:
        typed, bad, doubts = convert(values, column, ValueFormat(self._decimal), self._is_local)
        if column.data_type in COMPACT_TYPES:
            typed = typed.cast(ARROW_TYPES[column.data_type])
        cuts = doubts.pop(Doubt.PAST_MICROSECONDS, np.zeros(len(values), bool)).astype(np.int64)
        if bad is None or not len(positions := np.flatnonzero(bad)):
            return Nested(typed, {}, cuts)
        reasons = explain(values, positions, column, doubts, self._may_quote).to_pylist()
        faults = {int(at): ("", why) for at, why in zip(positions, reasons, strict=True)}
        return Nested(typed, faults, cuts)

    def _array(self, values: pa.Array, element: Column) -> Nested:
        """A NULL array becomes an empty one, as BigQuery stores it."""
        items, lengths, is_other = split_lists(values)
        faults = self._faults(values, is_other, "is not a JSON list")
        if element.data_type == "json" and items.type == CHECKED_JSON:  # its null is a value
            items = as_checked(items.storage.fill_null("null"))
        typed, bad, cuts = self.convert(items, element)
        nulls = np.flatnonzero(mask(typed.is_null())).tolist()
        bad = dict.fromkeys(nulls, ("", _NULL_ELEMENT)) | bad
        if element.data_type != "json":
            bad |= self._faults(items, _are_lists(items), _INNER_LIST)
        offsets = np.append(0, np.cumsum(lengths))
        positions = sorted(bad)
        owners = np.searchsorted(offsets, positions, "right") - 1
        for position, owner in zip(positions, owners.tolist(), strict=True):
            path, why = bad[position]
            faults.setdefault(owner, (f"[{position - offsets[owner]}]{path}", why))
        lists = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), typed)
        return Nested(lists, faults, np.diff(np.append(0, np.cumsum(cuts))[offsets]))

    def _struct(self, values: pa.Array, column: Column) -> Nested:
        fields = field_types(column.data_type)
        members, is_null, unread, is_other = split_structs(values, fields)
        faults = self._faults(values, is_other, "is not a JSON object")
        self.undeclared += (f"{column.name}.{key}" for key in sorted(unread))
        children, cuts = [], np.zeros(len(values), np.int64)
        for name, data_type in fields.items():
            update = {"name": f"{column.name}.{name}", "data_type": data_type}
            child = self.convert(members[name], column.model_copy(update=update))
            children.append(child.values)
            cuts += child.cuts
            for position, (path, why) in child.faults.items():
                faults.setdefault(position, (f".{name}{path}", why))
        structs = pa.StructArray.from_arrays(children, list(fields), mask=pa.array(is_null))
        return Nested(structs, faults, cuts)
