"""Cuts any delimited text into cells, however irregular, and knows each record's line and text."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ingest.convert.text import mask
from beam_ingest.formats.csv.dialect import Dialect
from beam_ingest.formats.csv.header_rows import header_rows
from beam_ingest.formats.csv.quotes import Quotes
from beam_ingest.formats.header import Header
from beam_ingest.formats.lines import CR, LF, Bytes, Chunk, Positions, as_array, decode, is_line_end
from beam_ingest.model.batch import REJECTS, Locate

ENCODING_ADVICE = (
    "Name the file's own, such as `csv: {encoding: windows-1252}` or utf-16, or save it as UTF-8."
)


@dataclass(frozen=True)
class Cells:
    rows: pa.Table
    lines: pa.Array
    raw: pa.Array
    malformed: pa.Table

    def locate(self, positions: pa.Array) -> tuple[pa.Array, pa.Array]:
        return self.lines.take(positions), pc.ascii_rtrim(self.raw.take(positions), "\r\n")


def _slices(data: Bytes, ends: Positions) -> pa.Array:
    """The text up to and with each end, without a copy."""
    offsets = np.concatenate([[0], ends + 1]).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(ends), buffers)


def _bytes_between(text: pa.Array, start: int, stop: int) -> pa.Array:
    return pc.binary_slice(text.view(pa.binary()), start, stop).view(pa.string())


def _literal(text: str) -> str:
    """For Arrow's regular expressions."""
    return "".join(rf"\x{{{ord(character):x}}}" for character in text)


def _unquote(cells: pa.Array, dialect: Dialect, has_quotes: bool, has_escapes: bool) -> pa.Array:
    quote, plain = dialect.quote, cells
    escaped = f"{_literal(dialect.escape)}({'|'.join(map(_literal, dialect.escapable))})"
    if has_escapes:
        plain = pc.replace_substring_regex(cells, escaped, r"\1")
    if not has_quotes:
        return plain
    bare = pc.ascii_trim(cells, dialect.blanks)
    is_quoted = pc.starts_with(bare, quote)
    if not is_quoted.true_count:
        return plain
    if has_escapes:  # in one pass, as what an escape leaves is no half of a doubled quote
        inner = pc.utf8_slice_codeunits(bare, 1, -1)
        doubled = f"{_literal(quote)}({_literal(quote)})"
        inner = pc.replace_substring_regex(inner, f"{escaped}|{doubled}", r"\1\2")
    else:
        width = len(quote.encode())
        inner = pc.replace_substring(_bytes_between(bare, width, -width), 2 * quote, quote)
    return pc.if_else(is_quoted, inner, plain)


def _checked(chunk: Chunk) -> Bytes:
    if not chunk.data.isascii():
        decode(chunk, ENCODING_ADVICE)
    return chunk.data if chunk.data.endswith(b"\n") else chunk.data + b"\n"


def _starts(ends: Positions) -> Positions:
    return np.concatenate([[0], ends[:-1] + 1])


def _lines_at(chunk: Chunk, line_ends: Positions, starts: Positions) -> pa.Array:
    return pa.array(chunk.first_line + np.searchsorted(line_ends, starts))


def fast_path_locator(chunk: Chunk, quotes: Quotes) -> Locate:
    """For a chunk whose rows are all its records but the empty lines."""

    @cache
    def records() -> tuple[Positions, Positions, Positions, pa.Array]:
        """Where the lines end and the records start, which records are rows, and their text."""
        data = _checked(chunk)
        line_ends = chunk.line_ends if data is chunk.data else np.flatnonzero(is_line_end(data))
        record_ends = quotes.outside(line_ends)
        initials = as_array(data).take(starts := _starts(record_ends))
        rows = np.flatnonzero((initials != LF) & (initials != CR))
        return line_ends, starts, rows, _slices(data, record_ends)

    def locate(positions: pa.Array) -> tuple[pa.Array, pa.Array]:
        line_ends, starts, rows, raw = records()
        chosen = rows[np.asarray(positions)]
        lines = _lines_at(chunk, line_ends, starts[chosen])
        return lines, pc.ascii_rtrim(raw.take(chosen), "\r\n")

    return locate


def cut_cells(
    chunk: Chunk, masked: Bytes, quotes: Quotes, dialect: Dialect, header: Header
) -> Cells:
    data, delimiter = _checked(chunk), dialect.delimiter
    ends_line = is_line_end(data)
    line_ends, shape = np.flatnonzero(ends_line), data
    if has_escapes := masked is not chunk.data:
        data, shape = (
            (chunk.data, masked) if masked.endswith(b"\n") else (chunk.data + b"\n", masked + b"\n")
        )
        ends_line = is_line_end(shape)
    cell_ends = quotes.outside(np.flatnonzero(ends_line | (as_array(shape) == ord(delimiter))))
    last_cell = np.flatnonzero(ends_line[cell_ends])
    first_cell = _starts(last_cell)
    widths = last_cell - first_cell + 1
    record_ends = cell_ends[last_cell]
    lines = _lines_at(chunk, line_ends, _starts(record_ends))
    raw, cells = _slices(data, record_ends), _slices(data, cell_ends)

    def is_empty(text: pa.Array) -> np.typing.NDArray[np.bool_]:
        gap = rf"[ \t\r\n\x{ord(delimiter):02x}]"
        pattern = (
            f"^(?:(?:{_literal(2 * dialect.quote)})?{gap})*$" if len(quotes.opens) else f"^{gap}*$"
        )
        return mask(pc.match_substring_regex(text, pattern))

    is_blank = is_empty(raw)
    is_broken = np.zeros(len(widths), bool)
    is_broken[np.searchsorted(record_ends, quotes.broken)] = True
    fits = widths == header.width
    if len(wide := np.flatnonzero(widths > header.width)):
        # Cells past the last named column are harmless while they are empty.
        edges = np.stack([cell_ends[first_cell[wide] + header.width - 1], record_ends[wide]], 1)
        fits[wide] = is_empty(_slices(data, edges.ravel()).take(np.arange(1, 2 * len(wide), 2)))

    good = np.flatnonzero(fits & ~is_broken & ~is_blank)

    @cache
    def cells_at(position: int) -> pa.Array:
        column = _bytes_between(cells.take(first_cell[good] + position), 0, -1)
        if position == header.width - 1:
            column = pc.ascii_rtrim(column, "\r")
        return _unquote(column, dialect, len(quotes.opens) > 0, has_escapes)

    if repeats := header_rows(header, cells_at, lines.take(good), dialect.quote):
        good = np.delete(good, repeats)
        cells_at.cache_clear()
    columns = {name: cells_at(position) for name, position in header.positions.items()}

    bad = np.flatnonzero((is_broken | ~fits) & ~is_blank)
    counted = pc.binary_join_element_wise(
        "has", pa.array(widths[bad]).cast(pa.string()), f"cells instead of {header.width}", " "
    )
    unclosed = "has a quote that is not closed at the end of its cell"
    malformed = [
        lines.take(bad),
        pa.nulls(len(bad), pa.string()),
        pc.if_else(pa.array(is_broken[bad]), unclosed, counted),
        pc.ascii_rtrim(raw.take(bad), "\r\n"),
    ]
    return Cells(
        pa.table(columns), lines.take(good), raw.take(good), pa.table(malformed, schema=REJECTS)
    )
