"""What every reader yields: columns as the source gave them, before typing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import pyarrow as pa

REJECTS = pa.schema(
    [
        ("line", pa.int64()),
        ("column_name", pa.string()),
        ("reason", pa.string()),
        ("raw", pa.string()),
    ]
)

# Text that a reader has parsed as JSON already. A file's own JSON type promises less.
CHECKED_JSON = pa.opaque(pa.string(), "checked_json", "weir")
# Text that a reader has also given the form which the local warehouse stores.
STORED_JSON = pa.opaque(pa.string(), "stored_json", "weir")

# Row positions in the batch -> their line numbers and their raw text.
Locate = Callable[[pa.Array], tuple[pa.Array, pa.Array]]


class Question(NamedTuple):
    """What one value cannot tell, and the rest of its file may."""

    topic: Literal[".", ",", "order", "currency"]
    column: str = ""


# What each mark means in the numbers of a file.
POINT, COMMA = Question("."), Question(",")


@dataclass(frozen=True)
class ValueFormat:
    """What is known of how a file writes numbers and dates."""

    decimal: str | None = None
    # Whether the values may settle `decimal`. Where they may not, only plain numbers are read.
    infers_decimal: bool = False
    # Semicolons suggest a locale in which 1.234 is over a thousand.
    doubts_point: bool = False
    day_first: Mapping[str, bool] = field(default_factory=dict)
    currency: Mapping[str, str] = field(default_factory=dict)
    # Those that the file has answered, or is known not to answer.
    settled: frozenset[Question] = frozenset()
    # Columns whose numbers count milliseconds since 1970.
    epoch_millis: frozenset[str] = frozenset()

    @property
    def needs_decimal(self) -> bool:
        return self.infers_decimal and self.decimal is None

    @property
    def reads_point(self) -> bool:
        """Whether 1.234 is a little over one, as Arrow's own parsers take it."""
        return self.decimal == "." or not (self.decimal or self.doubts_point)


@dataclass(frozen=True)
class Batch:
    # Under their declared names, as text or in any Arrow type. An absent optional one is left out.
    rows: pa.Table
    first_line: int = 1
    # Called only when rows are rejected. Without it, rows count on from `first_line`.
    locate: Locate | None = None
    # Records that could not be cut into columns at all, in the REJECTS schema.
    malformed: pa.Table | None = None
    undeclared: tuple[str, ...] = ()
    # Dates such as 0000-00-00 that the reader turned into NULL.
    zero_dates: int = 0
    # Whether its masked columns hold their hashes already, as those of a saved poll do.
    is_hashed: bool = False
    value_format: ValueFormat = field(default_factory=ValueFormat)
