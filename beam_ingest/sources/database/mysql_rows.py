"""A MySQL result as Arrow columns, cut straight from the bytes that the server sends.

Python's drivers build an object for each value, which is twenty times slower. ConnectorX reads
ahead without limit, so its memory grows with the table. PyMySQL does the rest of the protocol.

The query runs as a prepared statement, whose rows hold numbers and dates in binary. A row is one
packet: 3 bytes of length, a sequence number, a zero, a bitmap of its NULLs, then its values.
Every row is made to end in a random marker, so that all the rows of a buffer are found at once;
the lengths must then agree with the markers.
"""

import mmap
import secrets
import select
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pymysql.err import raise_mysql_exception

from beam_ingest.errors import DataError
from beam_ingest.sources.database.mysql_fields import SLACK_BYTES, Fields, items_at
from beam_ingest.sources.database.mysql_values import Reader, reader_of
from beam_ingest.sources.database.pymysql_internals import RawResult, execute_prepared

BATCH_BYTES = 8 << 20
# A longer row is split over several packets.
MAX_ROW_BYTES = 0xFFFFFF
READ_BYTES = 1 << 18
_PAUSE_SECONDS = 0.001
_HEADER = 4
_FIRST_NULL_BIT = 2
_END, _ERROR = 0xFE, 0xFF
_NEVER_IN_UTF8 = 0xF5


def _new_marker() -> bytes:
    """A positive number that needs a BIGINT: three like bytes, then five others."""
    return bytes([*[_NEVER_IN_UTF8] * 3, *(1 + secrets.randbelow(127) for _ in range(5))])


def _find_markers(data: NDArray[np.uint8], marker: bytes) -> NDArray[np.int64]:
    # Each has two like bytes at an even offset, and pairs are half the work to search.
    last_start = len(data) - SLACK_BYTES - len(marker)
    is_pair = data[: last_start + last_start % 2 + 2].view(np.uint16) == _NEVER_IN_UTF8 * 0x0101
    is_pair[0] = False  # a packet's length
    found = 2 * np.flatnonzero(is_pair)
    found -= data[2:].take(found) != _NEVER_IN_UTF8
    is_marker = items_at(data, "<i8", found) == int.from_bytes(marker, "little")
    return found if is_marker.all() else found[is_marker]


def stream(connection: Any, expressions: Sequence[str], rest: str) -> Iterator[list[pa.Array]]:
    """A batch at a time, with text as bytes. The connection is fit only for closing afterwards."""
    marker = _new_marker()
    number = int.from_bytes(marker, "little")
    result = execute_prepared(connection, f"SELECT {', '.join(expressions)}, {number} {rest}")
    readers = [reader_of(*column) for column in result.columns[:-1]]
    for packets in _whole_rows(result, marker):
        yield _columns(packets, marker, readers)


def _receive(socket: Any, room: memoryview) -> int:
    waiting = select.poll()
    waiting.register(socket, select.POLLIN)
    if not waiting.poll(0):
        time.sleep(_PAUSE_SECONDS)  # to wake for each 16 kB that the server writes costs more
    if received := socket.recv_into(room):
        return int(received)
    raise DataError("the connection was lost during the read.")


def _whole_rows(result: RawResult, marker: bytes) -> Iterator[NDArray[np.uint8]]:
    """Runs of row packets, each with some slack after it and good until the next is asked for."""
    # Only the pages that are used take memory.
    buffer = mmap.mmap(-1, BATCH_BYTES + MAX_ROW_BYTES + 2 * READ_BYTES)
    room, rows_end, unsearched = memoryview(buffer)[:-SLACK_BYTES], 0, 0
    filled = buffer.write(result.start)
    while True:
        if (last := buffer.rfind(marker, unsearched, filled)) >= 0:
            rows_end = last + len(marker)
        payload = rows_end + _HEADER
        length = int.from_bytes(buffer[rows_end : min(filled, rows_end + 3)], "little")
        if length == MAX_ROW_BYTES:
            raise DataError(
                "a row is over the limit of 16 MB. Leave its largest column undeclared."
            )
        is_whole = filled >= payload + max(length, 1)
        if is_whole and buffer[payload] == _ERROR:
            raise_mysql_exception(buffer[payload : payload + length])
        is_done = is_whole and buffer[payload] == _END
        if rows_end >= (1 if is_done else BATCH_BYTES):
            yield np.frombuffer(buffer, np.uint8, rows_end + SLACK_BYTES)
            buffer.move(0, rows_end, filled - rows_end)
            filled, rows_end = filled - rows_end, 0
        if is_done:
            return
        unsearched = max(rows_end, filled - len(marker))
        filled += _receive(result.rest, room[filled : filled + READ_BYTES])


def _require_equal(found: NDArray[np.int64], expected: NDArray[np.int64]) -> None:
    if not np.array_equal(found, expected):
        raise DataError("the server's reply is not a well-formed result.")


def _columns(data: NDArray[np.uint8], marker: bytes, readers: Sequence[Reader]) -> list[pa.Array]:
    markers = _find_markers(data, marker)
    ends = markers + len(marker)
    starts = np.concatenate(([0], ends[:-1]))
    fields = Fields(data, starts)
    _require_equal(starts + ((fields.peek("<i4") & 0xFFFFFF) + _HEADER), ends)

    bitmap_bytes = (_FIRST_NULL_BIT + len(readers) + 1 + 7) // 8
    bitmap = [fields.peek("u1", _HEADER + 1 + n) for n in range(bitmap_bytes)]
    fields.skip(_HEADER + 1 + bitmap_bytes)
    columns = []
    for bit, read in enumerate(readers, _FIRST_NULL_BIT):
        is_null = bitmap[bit // 8] & (1 << bit % 8) != 0
        columns.append(read(fields, is_null if is_null.any() else None))
    _require_equal(fields.places(), markers)
    return columns
