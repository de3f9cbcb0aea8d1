"""CSV and TSV. Arrow types regular text on a fast path; the rest is cut cell by cell."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, BinaryIO

import pyarrow as pa

from beam_ingest.convert.value_format import has_value_format, settle
from beam_ingest.errors import DataError
from beam_ingest.formats.content import Content
from beam_ingest.formats.csv.cells import cut_cells, fast_path_locator
from beam_ingest.formats.csv.fast_path import parse_fast
from beam_ingest.formats.csv.fields import list_fields
from beam_ingest.formats.csv.footer import without_footer
from beam_ingest.formats.csv.layout import HEAD_BYTES, Layout, read_layout
from beam_ingest.formats.csv.quotes import (
    Quotes,
    likely_record_start,
    swallowed_rows,
)
from beam_ingest.formats.file_format import FileFormat, Text
from beam_ingest.formats.footer import FooterLine, check_footer
from beam_ingest.formats.lines import Bytes, Chunk, chunks
from beam_ingest.formats.nulls import with_nulls
from beam_ingest.model.batch import Batch
from beam_ingest.model.fields import Listing
from beam_ingest.model.spec import TableSpec
from beam_ingest.model.withholding import shown

# Many programs that write these separators quote nothing, so a quote in their files may be text.
_SELDOM_QUOTED = "\t|"


def _check_quotes(chunk: Chunk, masked: Bytes, quotes: Quotes, layout: Layout) -> None:
    if (delimiter := layout.dialect.delimiter) not in _SELDOM_QUOTED:
        return
    if lines := swallowed_rows(masked, quotes, delimiter, layout.header.width):
        example = shown(repr(chunk.data.splitlines()[lines[0]].decode(errors="replace")[:80]))
        raise DataError(
            f"line {chunk.first_line + lines[0]}: a quote in {example} makes one row of "
            f"{len(lines)} lines that look like rows of their own. If quotes are text in this "
            "file, set `csv: {quote: none}`. If they enclose cells, set `csv: {quote: '\"'}`."
        )


def _parse(layout: Layout, table: TableSpec, unparsed: set[int], chunk: Chunk) -> Iterator[Batch]:
    masked = layout.dialect.masked(chunk.data)
    quotes = layout.quotes.of_chunk(chunk.data, masked)
    if table.ingest.csv.quote is None:
        _check_quotes(chunk, masked, quotes, layout)
    is_plain = masked is chunk.data or masked == chunk.data
    if is_plain and (rows := parse_fast(chunk.data, quotes, layout, table, unparsed)) is not None:
        locate, malformed = fast_path_locator(chunk, quotes), None
    else:
        cells = cut_cells(chunk, masked, quotes, layout.dialect, layout.header)
        rows, malformed = with_nulls(cells.rows, table.ingest.csv), cells.malformed
        locate = cells.locate
    undeclared = layout.header.undeclared
    yield Batch(
        rows, chunk.first_line, locate, malformed, undeclared, value_format=layout.value_format
    )


def _open(
    stream: BinaryIO, table: TableSpec, delimiter: str, content: Content | None = None
) -> tuple[Layout, Iterator[Chunk]] | None:
    """Given the stream's `content`, it also checks that a footer is one."""
    if (encoding := table.ingest.csv.encoding) != "utf-8":
        stream = pa.transcoding_input_stream(pa.PythonFile(stream, "r"), encoding, "utf-8")
    head = stream.read(HEAD_BYTES)
    if (layout := read_layout(head, table, delimiter)) is None:
        return None
    start = Chunk(head[layout.start :], layout.first_line)
    rest = chunks(stream, layout.quotes.record_end, start)

    def check(line: FooterLine) -> None:
        if content:
            again = partial(_read_again, content, table, delimiter)
            check_footer(line, layout.header, table, layout.value_format, again)

    count = table.ingest.csv.footer
    return layout, without_footer(rest, count, layout, check) if count else rest


def _read_again(content: Content, table: TableSpec, delimiter: str) -> Iterator[Batch]:
    with content.open() as stream:
        if opened := _open(stream, table, delimiter):
            layout, rest = opened
            for chunk in rest:
                yield from _parse(layout, table, set(), chunk)


def _first_batch(layout: Layout, table: TableSpec, chunk: Chunk) -> tuple[Batch, Layout]:
    """Of a long file; and the layout with what it settles, which speeds up the rest."""
    layout = replace(layout, is_long=True)
    [batch] = _parse(layout, table, set(), chunk)
    value_format = settle(batch, table, [batch], "head")
    return replace(batch, value_format=value_format), replace(layout, value_format=value_format)


class Csv(FileFormat):
    # Of the usual separators, the one to try first.
    delimiter = ","

    def read(self, stream: BinaryIO, content: Content, table: TableSpec) -> Iterator[Batch]:
        try:
            if (opened := _open(stream, table, self.delimiter, content)) is None:
                return
            layout, rest = opened
            first = list(islice(rest, 2))
            if len(first) > 1:
                batch, layout = _first_batch(layout, table, first.pop(0))
                yield batch
                del batch
            unparsed: set[int] = set()
            for chunk in chain(first, rest):
                yield from _parse(layout, table, unparsed, chunk)
        except UnicodeError as error:
            raise DataError(
                f"is not in the declared encoding, {table.ingest.csv.encoding}: {error}"
            ) from None

    def list_fields(self, content: Content, table: str, options: dict[str, Any]) -> Listing:
        return list_fields(content, self.delimiter, options)

    def describe_text(self, content: Content, table: TableSpec) -> Text | None:
        if table.ingest.csv.encoding != "utf-8" or table.ingest.csv.footer:
            return None
        with content.open() as stream:
            if (opened := _open(stream, table, self.delimiter)) is None:
                return None
            layout, rest = opened
            for chunk in islice(rest, any(map(has_value_format, table.columns))):
                _, layout = _first_batch(layout, table, chunk)
        guess = partial(likely_record_start, dialect=layout.dialect)
        return Text(
            partial(_parse, layout, table, set()),
            layout.quotes.record_end,
            layout.start,
            layout.first_line,
            guess if layout.dialect.quote else None,
        )


class Tsv(Csv):
    delimiter = "\t"
