"""A MySQL result as Arrow columns, cut straight from the bytes that the server sends.

Python's drivers build an object for each value, which is twenty times slower. ConnectorX reads
ahead without limit, so its memory grows with the table. PyMySQL does the rest of the protocol.

The query runs as a prepared statement, whose rows hold numbers and dates in binary. A row is one
packet: 3 bytes of length, a sequence number, a zero, a bitmap of its NULLs, then its values.
Every row is made to end in a random marker, so that all the rows of a buffer are found at once;
the lengths must then agree with the markers.
"""

import os
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pymysql.connections import MySQLResult
from pymysql.constants import COMMAND
from pymysql.err import raise_mysql_exception

from beam_ingest.database.mysql_values import Reader, numbers_at, reader_of
from beam_ingest.errors import DataError

BATCH_BYTES = 4 << 20
# A longer row is split over several packets.
MAX_ROW_BYTES = 0xFFFFFF
_HEADER = 4
_FIRST_NULL_BIT = 2
_END, _ERROR = 0xFE, 0xFF
_NEVER_IN_UTF8 = b"\xf5"


def _execute(connection: Any, sql: str) -> list[Any]:
    """Starts the query, and returns the descriptions of its columns."""
    connection._execute_command(COMMAND.COM_STMT_PREPARE, sql)
    _, statement, columns, parameters = connection._read_packet().read_struct("<BIHH")
    if parameters:
        raise DataError("`where` has a ? outside quotes. Write the value in its place.")
    for _ in range(columns + 1):  # the execution describes them again
        connection._read_packet()
    no_cursor, once = 0, 1
    request = struct.pack("<IBI", statement, no_cursor, once)
    connection._execute_command(COMMAND.COM_STMT_EXECUTE, request)
    result: Any = MySQLResult(connection)
    result.init_unbuffered_query()
    result.unbuffered_active = False  # or PyMySQL would try to read the rows too
    return list(result.fields)


def stream(connection: Any, expressions: Sequence[str], rest: str) -> Iterator[list[pa.Array]]:
    """A batch at a time, with text as bytes. The connection is fit only for closing afterwards."""
    marker = _NEVER_IN_UTF8 + os.urandom(6) + b"\x7f"  # a positive number that needs a BIGINT
    number = int.from_bytes(marker, "little")
    *fields, _ = _execute(connection, f"SELECT {', '.join(expressions)}, {number} {rest}")
    readers = [reader_of(field.type_code, field.flags, field.scale) for field in fields]
    for packets in _whole_rows(connection._rfile, marker):
        yield _columns(packets, marker, readers)


def _whole_rows(socket: Any, marker: bytes) -> Iterator[bytearray]:
    """Runs of row packets, up to the packet with which the server ends the result."""
    buffer, rows_end = bytearray(), 0
    while True:
        received = socket.read1(1 << 18)
        if not received:
            raise DataError("the connection was lost during the read.")
        unsearched = max(rows_end, len(buffer) - len(marker))
        buffer += received
        if (last := buffer.rfind(marker, unsearched)) >= 0:
            rows_end = last + len(marker)
        payload = rows_end + _HEADER
        length = int.from_bytes(buffer[rows_end : rows_end + 3], "little")
        if length == MAX_ROW_BYTES:
            raise _row_too_long()
        is_whole = len(buffer) >= payload + max(length, 1)
        if is_whole and buffer[payload] == _ERROR:
            raise_mysql_exception(bytes(buffer[payload : payload + length]))
        is_done = is_whole and buffer[payload] == _END
        if rows_end >= (1 if is_done else BATCH_BYTES):
            packets, buffer = buffer, buffer[rows_end:]
            del packets[rows_end:]
            rows_end = 0
            yield packets
        if is_done:
            return


def _row_too_long() -> DataError:
    return DataError("a row is over the limit of 16 MB. Leave its largest column undeclared.")


def _columns(packets: bytearray, marker: bytes, readers: Sequence[Reader]) -> list[pa.Array]:
    malformed = DataError("the server's reply is not a well-formed result.")
    data = np.frombuffer(packets, np.uint8)
    markers = np.flatnonzero(data[: 1 - len(marker)] == marker[0])
    markers = markers[numbers_at(packets, "<i8", markers) == int.from_bytes(marker, "little")]
    ends = markers + len(marker)
    starts = np.concatenate(([0], ends[:-1]))
    if not np.array_equal(starts + _HEADER + (numbers_at(packets, "<i4", starts) & 0xFFFFFF), ends):
        raise malformed

    bitmap_bytes = (_FIRST_NULL_BIT + len(readers) + 1 + 7) // 8
    bitmap = [data[_HEADER + 1 + n :].take(starts) for n in range(bitmap_bytes)]
    offsets, columns = starts + (_HEADER + 1 + bitmap_bytes), []
    for bit, read in enumerate(readers, _FIRST_NULL_BIT):
        is_null = bitmap[bit // 8] & (1 << bit % 8) != 0
        columns.append(read(packets, offsets, is_null if is_null.any() else None))
    if not np.array_equal(offsets, markers):
        raise malformed
    return columns
