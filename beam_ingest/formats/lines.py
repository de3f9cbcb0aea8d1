"""Cuts a text stream into chunks of whole records, keeping count of lines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from io import BufferedIOBase
from typing import BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from beam_ingest import limits
from beam_ingest.errors import DataError
from beam_ingest.formats.prefetch import prefetch

Positions = NDArray[np.int64]
Bytes = bytes | bytearray
LF, CR = 10, 13
BOM = "\ufeff"
# Left free before each block, so that the end of the last one joins it without a copy.
_HEADROOM = 1 << 16


@dataclass
class Chunk:
    data: Bytes
    first_line: int
    # How many lines end in it. A reader that has found that out saves the count.
    ended_lines: int | None = None

    @cached_property
    def line_ends(self) -> Positions:
        found = np.flatnonzero(is_line_end(self.data))
        self.ended_lines = len(found)
        return found

    @property
    def next_line(self) -> int:
        if self.ended_lines is None:
            self.ended_lines = count_lines(self.data)
        return self.first_line + self.ended_lines


def without_bom(data: bytes) -> bytes:
    """Delivered text, from its start. Digests and offsets count the mark, so streams keep it."""
    return data.removeprefix(BOM.encode())


def as_array(data: Bytes) -> NDArray[np.uint8]:
    return np.frombuffer(data, np.uint8)


def is_line_end(data: Bytes) -> NDArray[np.bool_]:
    """True at each LF, and at each CR that no LF follows."""
    array = as_array(data)
    ends: NDArray[np.bool_] = array == LF
    if b"\r" in data:
        bare = array == CR
        bare[:-1] &= ~ends[1:]
        ends |= bare
    return ends


def count_lines(data: Bytes) -> int:
    return int(np.count_nonzero(is_line_end(data)))


def last_line_end(data: Bytes, before: int | None = None) -> int:
    """The offset after the last line break. A final CR does not count, as an LF may follow it."""
    before = len(data) if before is None else before
    feed = data.rfind(b"\n", 0, before)
    return max(feed, data.rfind(b"\r", feed + 1, min(before, len(data) - 1))) + 1


def _blocks(stream: BinaryIO) -> Iterator[bytearray]:
    while first := stream.read(1):  # a small file has ended already, and needs no block
        block = bytearray(_HEADROOM + limits.CHUNK_BYTES)
        block[_HEADROOM], rest = first[0], _HEADROOM + 1
        with memoryview(block)[rest:] as space:
            count = cast(BufferedIOBase, stream).readinto(space)
        del block[rest + count :]
        yield block


def chunks(stream: BinaryIO, record_end: Callable[[Bytes], int], start: Chunk) -> Iterator[Chunk]:
    """`start` is what has been read already; `record_end` finds where whole records stop."""
    pending, line = start.data, start.first_line
    for data in prefetch(_blocks(stream)):
        data[:_HEADROOM] = pending
        end = record_end(data) if len(data) >= limits.CHUNK_BYTES else 0
        pending = data[end:]
        if end:
            del data[end:]
            yield (chunk := Chunk(data, line))
            line = chunk.next_line
        if len(pending) > limits.MAX_RECORD_BYTES:
            raise DataError(
                f"line {line}: the record is over {limits.MAX_RECORD_BYTES // limits.MIB} MiB, "
                "which is the limit. Is a closing quote or a line break missing?"
            )
    if pending:
        yield Chunk(pending, line)


def decode(chunk: Chunk, advice: str) -> str:
    try:
        return chunk.data.decode()
    except UnicodeDecodeError as error:
        line = chunk.first_line + count_lines(chunk.data[: error.start])
        raise DataError(
            f"line {line}: byte 0x{chunk.data[error.start]:02X} is not in the encoding UTF-8. "
            f"{advice}"
        ) from None
