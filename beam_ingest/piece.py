"""The unit of reading: a whole file, a range of one, a page of a reply, or a range of a table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from beam_ingest.batch import Batch
from beam_ingest.tally import Tally


@dataclass(frozen=True)
class Piece:
    delivery: str
    # Yields batches and perhaps, last, the file's digest. It must pickle, and hold no secret.
    read: Callable[[], Iterator[Batch | str]] | None = None
    # Input bytes; a piece of unknown size gets a shard to itself.
    size: int | None = 0
    # Whether it is one of several that workers read side by side.
    is_part: bool = False
    page: str | None = None
    # Puts a piece's lines after those of earlier pages, when a merge picks the newest row.
    line_offset: int = 0
    # What was learnt while cutting the delivery.
    known: Tally = field(default_factory=Tally)
