"""Finds the declared columns in JSON records."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import NamedTuple

import msgspec
import pyarrow as pa
from msgspec import Raw

from beam_ingest.convert.json_text import as_checked, json_text, unquoted
from beam_ingest.errors import DataError
from beam_ingest.formats.json.decoding import NULL, Members, decode_list, decode_object, is_list
from beam_ingest.formats.names import is_match, path_splits
from beam_ingest.model.batch import REJECTS, Batch, Locate, ValueFormat
from beam_ingest.model.data_types import DataType, is_nested
from beam_ingest.model.names import plain
from beam_ingest.model.spec import Column, TableSpec

REPLY_PREFIX = "$."
# Where a batch has records of many replies, each carries the fields of its own under this.
OWN_REPLY = "$reply."

Path = tuple[str, ...]


class Place(NamedTuple):
    level: "Level"
    # The spellings of one key. There is none below a key that never holds an object.
    keys: list[str]

    def values(self) -> list[Raw]:
        records = self.level.records
        values: Iterable[Raw] = repeat(NULL, len(records))
        for key in self.keys:
            values = map(dict.get, records, repeat(key), values)
        return list(values)


class Level:
    """The objects found at one path in each record."""

    def __init__(self, records: Sequence[Members], above: Path = ()) -> None:
        self.records, self.above = records, above
        self.keys = defaultdict(list)
        for key in sorted(set[str]().union(*records)):
            self.keys[plain(key)].append(key)
        self.used: set[str] = set()
        self.children: dict[str, Level] = {}

    def _keys(self, name: str, claimed: set[str]) -> list[str]:
        """Records may spell a key in several ways, but each in one."""
        alike = self.keys.get(plain(name), ())
        keys = [key for key in alike if key == name or (key not in claimed and is_match(name, key))]
        if name in keys and keys[1:]:  # those that stand beside the very name are other keys
            beside = set[str]().union(*(record for record in self.records if name in record))
            keys = [key for key in keys if key == name or key not in beside]
        for record in self.records if keys[1:] else ():
            if (twins := [key for key in keys if key in record])[1:]:
                raise DataError(
                    f"the keys '{twins[0]}' and '{twins[1]}' both match '{name}'. "
                    "Rename one, or give the exact key as the column's `from`."
                )
        return keys

    def _here(self, name: str, claimed: set[str]) -> Place | None:
        self.used.update(keys := self._keys(name, claimed))
        return Place(self, keys) if keys else None

    def _below(self, name: str, rest: str, claimed: set[str]) -> Place | None:
        if name not in self.children:
            if not (parent := self._here(name, set())):
                return None
            above = (*self.above, parent.keys[0])
            self.children[name] = Level(list(map(_members, parent.values())), above)
        child = self.children[name]
        below = {path.removeprefix(f"{name}.") for path in claimed if path.startswith(f"{name}.")}
        return child.place(rest, below) if child.keys else Place(child, [])

    def place(self, path: str, claimed: set[str]) -> Place | None:
        """A key may hold dots. `user.id` is that key, else the id of `user`, else `user_id`."""
        is_key = path in self.keys.get(plain(path), ())
        for name, rest in () if is_key else path_splits(path):
            if rest and (found := self._below(name, rest, claimed)):
                return found
        return self._here(path, claimed)

    def find(self, path: str, claimed: set[str]) -> list[Raw] | None:
        return found.values() if (found := self.place(path, claimed)) else None

    def unused(self) -> list[str]:
        own = [key for keys in self.keys.values() for key in keys if key not in self.used]
        return own + [f"{name}.{key}" for name, c in self.children.items() for key in c.unused()]


def _members(value: Raw) -> Members:
    """An object's members, or a list's by position."""
    try:
        return decode_object(value)
    except msgspec.ValidationError:
        return {str(i): item for i, item in enumerate(decode_list(value))} if is_list(value) else {}


def is_kept_as_json(data_type: DataType) -> bool:
    return data_type == "json" or is_nested(data_type)


def column_text(text: pa.Array, column: Column, decimal: str | None) -> pa.Array:
    """What the column's converter takes, from its values' JSON."""
    is_kept = is_kept_as_json(column.data_type)
    return as_checked(text) if is_kept else unquoted(text, column, decimal)


def json_batch(
    texts: Sequence[Raw | bytes],
    table: TableSpec,
    first_line: int,
    locate: Locate,
    reply: Members,
) -> Batch:
    """`locate` takes positions in `texts`; `reply` is the object that holds the records."""
    records, good, bad, reasons = [], [], [], []
    for position, text in enumerate(texts):
        try:
            records.append(decode_object(text))
            good.append(position)
        except (msgspec.DecodeError, RecursionError) as error:
            bad.append(position)
            reasons.append(f"is not a JSON object: {error}")
    malformed = None
    if bad:
        lines, raw = locate(pa.array(bad))
        malformed = pa.table([lines, [None] * len(bad), reasons, raw], schema=REJECTS)

    level, top = Level(records), Level([reply])
    claimed = {column.source_name for column in table.columns}
    columns = {}
    for column in table.columns:
        if column.source_name.startswith(REPLY_PREFIX):
            values = top.find(column.source_name.removeprefix(REPLY_PREFIX), set())
            values = values and values * len(records)
        else:
            values = level.find(column.source_name, claimed)
        if values is not None:
            columns[column.name] = column_text(json_text(values), column, table.ingest.csv.decimal)
    return Batch(
        # The extra column keeps the row count where records hold no declared key.
        pa.table(columns or {"": pa.nulls(len(records))}),
        first_line,
        locate=lambda positions: locate(pa.array(good).take(positions)),
        malformed=malformed,
        undeclared=tuple(level.unused()),
        value_format=ValueFormat(table.ingest.csv.decimal),
    )
