"""Reads a chunk of JSON Lines as columns, where that gives what the exact reader would."""

from contextlib import suppress

import numpy as np
import pyarrow as pa

from beam_ingest.errors import DataError
from beam_ingest.formats.json.aligned import cut_aligned
from beam_ingest.formats.json.arrow_parser import parse_with_arrow
from beam_ingest.formats.json.layout import IrregularError
from beam_ingest.formats.lines import CR, Chunk, Positions, as_array
from beam_ingest.model.spec import TableSpec

_IN_DOUBT = (IrregularError, DataError, ValueError, RecursionError, pa.ArrowException)


def _closings(chunk: Chunk) -> Positions:
    """No JSON value can go on from a line that ends in `}` to one that starts with `{`."""
    array, breaks = as_array(chunk.data), chunk.line_ends
    ends = breaks if chunk.data.endswith((b"\n", b"\r")) else np.append(breaks, len(array))
    openings, closings = np.append(0, ends[:-1] + 1), ends - 1 - (array[ends - 1] == CR)
    if (array[openings] != ord("{")).any() or (array[closings] != ord("}")).any():
        raise IrregularError
    return np.asarray(closings)


def parse_fast(chunk: Chunk, table: TableSpec) -> tuple[pa.Table, tuple[str, ...]] | None:
    """The rows and the undeclared keys; None wherever the exact reader might differ."""
    with suppress(*_IN_DOUBT):
        with suppress(IrregularError):
            rows, undeclared = cut_aligned(chunk.data, table)
            chunk.ended_lines = len(rows) - (not chunk.data.endswith(b"\n"))
            return rows, undeclared
        return parse_with_arrow(chunk.data, _closings(chunk), table)
    return None
