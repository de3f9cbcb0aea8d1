"""CSV and TSV. Tidy text goes straight into its final types; the rest is cut cell by cell."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import BinaryIO

import pyarrow as pa

from beam_ingest.batch import Batch
from beam_ingest.convert.numbers import NUMBER_TYPES
from beam_ingest.convert.spelling import settle
from beam_ingest.errors import DataError
from beam_ingest.files.content import Content
from beam_ingest.files.csv_cells import cut_cells, tidy_locator
from beam_ingest.files.csv_layout import HEAD_BYTES, Layout, read_layout
from beam_ingest.files.csv_quotes import last_record_end, likely_record_start
from beam_ingest.files.csv_tidy import parse_tidy
from beam_ingest.files.lines import Chunk, chunks
from beam_ingest.files.nulls import with_nulls
from beam_ingest.files.text_ranges import Text
from beam_ingest.spec import CALENDAR_TYPES, TableSpec


def _parse(layout: Layout, table: TableSpec, unparsed: set[int], chunk: Chunk) -> Iterator[Batch]:
    if (rows := parse_tidy(chunk.data, layout, table, unparsed)) is not None:
        locate, malformed = tidy_locator(chunk, layout.delimiter), None
    else:
        cells = cut_cells(chunk, layout.delimiter, layout.header)
        rows, malformed = with_nulls(cells.rows, table.ingest.csv), cells.malformed
        locate = cells.locate
    undeclared = layout.header.undeclared
    yield Batch(rows, chunk.first_line, locate, malformed, undeclared, spelling=layout.spelling)


def _open(
    stream: BinaryIO, content: Content, table: TableSpec
) -> tuple[Layout, Iterator[Chunk]] | None:
    if (encoding := table.ingest.csv.encoding) != "utf-8":
        stream = pa.transcoding_input_stream(pa.PythonFile(stream, "r"), encoding, "utf-8")
    head = stream.read(HEAD_BYTES)
    if (layout := read_layout(head, table, "\t" if content.format == "tsv" else ",")) is None:
        return None
    start = Chunk(head[layout.start :], layout.first_line)
    return layout, chunks(stream, partial(last_record_end, delimiter=layout.delimiter), start)


def _has_spelling(table: TableSpec) -> bool:
    return any(column.data_type in (*NUMBER_TYPES, *CALENDAR_TYPES) for column in table.columns)


def _survey(content: Content, table: TableSpec) -> Layout | None:
    """Settle the spelling once for a long file, reading only as far as it takes."""
    with content.open() as stream:
        if (opened := _open(stream, content, table)) is None:
            return None
        layout, rest = opened
        for chunk in rest if _has_spelling(table) else ():
            batch = next(_parse(layout, table, set(), chunk))
            spelling, in_doubt = settle(batch.rows, table, layout.spelling)
            layout = replace(layout, spelling=spelling)
            if not in_doubt:
                break
    return layout


def describe(content: Content, table: TableSpec) -> Text | None:
    if table.ingest.csv.encoding != "utf-8" or not (layout := _survey(content, table)):
        return None
    return Text(
        partial(_parse, layout, table, set()),
        partial(last_record_end, delimiter=layout.delimiter),
        layout.start,
        layout.first_line,
        partial(likely_record_start, delimiter=layout.delimiter),
    )


def read(stream: BinaryIO, content: Content, table: TableSpec) -> Iterator[Batch]:
    try:
        if (opened := _open(stream, content, table)) is None:
            return
        layout, rest = opened
        first = list(islice(rest, 2))
        if len(first) > 1 and _has_spelling(table):
            layout = _survey(content, table) or layout
        unparsed: set[int] = set()
        for chunk in chain(first, rest):
            yield from _parse(layout, table, unparsed, chunk)
    except UnicodeError as error:
        raise DataError(
            f"is not in the declared encoding, {table.ingest.csv.encoding}: {error}"
        ) from None
