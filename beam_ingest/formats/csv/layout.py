"""Works out a delimited file's separator and header from its first lines."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from beam_ingest.errors import DataError
from beam_ingest.formats.csv.cells import ENCODING_ADVICE
from beam_ingest.formats.csv.dialect import Dialect
from beam_ingest.formats.csv.quotes import QuoteFinder
from beam_ingest.formats.header import Header, by_position, find_header
from beam_ingest.formats.lines import Chunk, decode, without_bom
from beam_ingest.limits import MAX_TITLE_LINES
from beam_ingest.model.batch import ValueFormat
from beam_ingest.model.spec import TableSpec

# Enough for a title and a header of the most columns allowed.
HEAD_BYTES = 1 << 20
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    header: Header
    value_format: ValueFormat
    # The offset and the line at which the records begin.
    start: int
    first_line: int
    quotes: QuoteFinder
    # Whether it has several chunks, so that no one of them can settle the value format.
    is_long: bool = False


def usual_delimiters(preferred: str) -> str:
    return preferred + ",;\t|".replace(preferred, "")


def _lines(head: bytes) -> Iterator[bytes]:
    """One at a time, as the header is mostly the first of thousands."""
    return (line[0] for line in _LINE.finditer(head))


def _rows(
    head: bytes, delimiters: str, marks: Dialect
) -> Iterator[tuple[tuple[int, str], list[str]]]:
    """Each line as it reads with each separator, and how many lines end with it."""
    for start, _ in enumerate(islice(_lines(head), MAX_TITLE_LINES + 1)):
        for delimiter in delimiters:
            text = (
                decode(Chunk(line, number), ENCODING_ADVICE)
                for number, line in enumerate(islice(_lines(head), start, None), start + 1)
            )
            reader = marks._replace(delimiter=delimiter).reader(text)
            try:
                cells = next(reader)
            except csv.Error:
                continue
            yield (start + reader.line_num, delimiter), cells


def read_layout(head: bytes, table: TableSpec, preferred: str) -> Layout | None:
    """None for a file with nothing in it."""
    options = table.ingest.csv
    marks = Dialect.of(options, "")
    usual = (each for each in usual_delimiters(preferred) if each not in marks)
    delimiters = options.delimiter or "".join(usual)
    size, head = len(head), without_bom(head)
    if b"\0" in head[:4]:
        raise DataError(f"is not text in the encoding {options.encoding}. {ENCODING_ADVICE}")
    rows = _rows(head, delimiters, marks)
    if options.header:
        if (found := find_header(rows, table.columns)) is None:
            if head.translate(None, b' \r\n"' + delimiters.encode()):
                raise DataError(f"has no header in its first {MAX_TITLE_LINES} lines.")
            if not table.ingest.allow_empty:  # as a failed export leaves it
                raise DataError(
                    "is empty, without even a header. `allow_empty: true` accepts that."
                )
            return None
        (skipped, delimiter), header = found
    else:
        skipped, header = 0, by_position(table.columns)
        fitting = (delimiter for (_, delimiter), cells in rows if len(cells) == header.width > 1)
        delimiter = next(fitting, delimiters[0])
    value_format = ValueFormat(options.decimal, infers_decimal=True, doubts_point=delimiter == ";")
    start = size - len(head) + sum(map(len, islice(_lines(head), skipped)))
    dialect = marks._replace(delimiter=delimiter)
    return Layout(dialect, header, value_format, start, skipped + 1, QuoteFinder(dialect))
