"""What the first records of a chunk say of the keys and the types in the rest."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa
from msgspec import Raw

from beam_ingest.convert.nested import field_key
from beam_ingest.convert.numbers import NUMBER_TYPES
from beam_ingest.formats.json.decoding import NULL, Members, decode_list, decode_object
from beam_ingest.formats.json.records import REPLY_PREFIX, Level, Path, is_kept_as_json
from beam_ingest.model.data_types import DataType, element_type, field_types
from beam_ingest.model.names import plain
from beam_ingest.model.schema import ARROW_TYPES
from beam_ingest.model.spec import Column

# By a value's first character. Any other is a number's.
_KINDS = {'"': "text", "t": "bool", "f": "bool", "[": "list", "{": "object"}
# Arrow refuses the chunk if a later value is of another type than these.
_SAMPLES = 10


class IrregularError(Exception):
    """Only the exact reader can tell what these records hold."""


class Layout(NamedTuple):
    paths: dict[Column, Path]
    # Each value that a record may hold. Without a type, a column takes its text.
    types: dict[Path, pa.DataType | None]
    # By the column's name, the declared keys that these records lack. Later ones may have them.
    unseen: dict[str, str]
    undeclared: tuple[str, ...]


def _spellings(level: Level) -> list[str]:
    """In the order of the fullest record, as Arrow is quickest where each key is the next."""
    if any(others for _, *others in level.keys.values()):
        raise IrregularError
    fullest = max(level.records, key=len, default=())
    return list(dict.fromkeys(chain(fullest, *level.keys.values())))


def _samples(level: Level, key: str) -> Iterator[Raw]:
    return (value for record in level.records if (value := record.get(key, NULL)) != NULL)


def _inner_type(samples: Iterable[Raw], declared: Set[DataType]) -> pa.DataType | None:
    """Within an array or a struct, an integer is not turned back into text."""
    kind = _type(samples, declared)
    return None if kind == pa.int64() and declared != {"int64"} else kind


def _list_type(samples: Iterable[Raw], element: DataType) -> pa.DataType | None:
    items = (item for sample in samples for item in decode_list(sample) if item != NULL)
    kind = _inner_type(items, {element})
    # The search for numbers that Arrow would change looks only after keys.
    return None if kind is None or pa.types.is_decimal(kind) else pa.list_(kind)


def _struct_type(samples: Iterable[Raw], fields: Mapping[str, DataType]) -> pa.DataType | None:
    keys = _spellings(level := Level(list(map(decode_object, samples))))
    declared = {field_key(name, keys, fields): kind for name, kind in fields.items()}
    kinds = {
        key: _inner_type(_samples(level, key), {declared[key]} if key in declared else set())
        for key in keys
    }
    return pa.struct(kinds) if kinds and None not in kinds.values() else None


def _type(samples: Iterable[Raw], declared: Set[DataType]) -> pa.DataType | None:
    """The one in which Arrow gives what the values' own text would, as any of the declared."""
    first = list(islice(rest := iter(samples), _SAMPLES))
    texts = list(map(bytes, first))
    kinds = {_KINDS.get(chr(text[0]), "number") for text in texts}
    sole = next(iter(declared)) if len(declared) == 1 else ""
    if kinds == {"list"} and (element := element_type(sole)):
        return _list_type(chain(first, rest), element)
    if kinds == {"object"} and (fields := field_types(sole)):
        return _struct_type(chain(first, rest), fields)
    if len(kinds) > 1 or kinds & {"list", "object"} or any(map(is_kept_as_json, declared)):
        return None
    if kinds == {"bool"} or (not kinds and sole == "bool"):
        return pa.bool_() if declared <= {"bool"} else None
    if kinds == {"text"} or (not kinds and sole not in NUMBER_TYPES):
        return pa.string()
    number = sole if sole in NUMBER_TYPES else "int64" if declared else "float64"
    has_fraction = b"".join(texts).strip(b"-0123456789")
    return None if number == "int64" and has_fraction else ARROW_TYPES[number]


def _levels(level: Level) -> Iterator[Level]:
    yield level
    for child in level.children.values():
        yield from _levels(child)


def layout_of(records: Sequence[Members], columns: Sequence[Column]) -> Layout:
    if not records:
        raise IrregularError
    seen, claimed = Level(records).keys, {column.source_name for column in columns}
    unseen = {
        column.name: key
        for column in columns
        if (key := column.source_name).isascii() and key.isidentifier() and plain(key) not in seen
    }
    top = Level([*records, dict.fromkeys(unseen.values(), NULL)])
    paths, declared = {}, dict[Path, set[DataType]]()
    for column in columns:
        place = top.place(column.source_name, claimed)
        if not (place and place.keys) or column.source_name.startswith(REPLY_PREFIX):
            raise IrregularError
        paths[column] = (*place.level.above, place.keys[0])
        declared.setdefault(paths[column], set()).add(column.data_type)
    levels = {level.above: level for level in _levels(top)}
    if declared.keys() & levels.keys():
        raise IrregularError
    types = {
        path: _type(_samples(level, key), declared.get(path, set()))
        for level in levels.values()
        for key in _spellings(level)
        if (path := (*level.above, key)) not in levels
    }
    return Layout(paths, types, unseen, tuple(top.unused()))
