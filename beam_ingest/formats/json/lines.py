"""JSON Lines: one object on each line."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any, BinaryIO

import pyarrow as pa

from beam_ingest.convert.json_text import raw_text
from beam_ingest.formats.content import Content
from beam_ingest.formats.file_format import FileFormat, Text
from beam_ingest.formats.json.decoding import ENCODING_ADVICE
from beam_ingest.formats.json.fast_path import parse_fast
from beam_ingest.formats.json.fields import fields_of
from beam_ingest.formats.json.records import json_batch
from beam_ingest.formats.lines import Chunk, chunks, decode, last_line_end, without_bom
from beam_ingest.model.batch import Batch, ValueFormat
from beam_ingest.model.fields import Listing
from beam_ingest.model.spec import TableSpec

# Enough to hold a byte order mark.
_HEAD_BYTES = 3


def _lines(chunk: Chunk) -> list[bytes]:
    return bytes(chunk.data).splitlines()


def _numbered(chunk: Chunk) -> list[tuple[int, bytes]]:
    return [each for each in enumerate(_lines(chunk), chunk.first_line) if each[1].strip()]


def _parse(table: TableSpec, chunk: Chunk) -> Iterator[Batch]:
    numbered = cache(partial(_numbered, chunk))

    def locate(positions: pa.Array) -> tuple[pa.Array, pa.Array]:
        chosen = [numbered()[position] for position in positions.to_pylist()]
        return pa.array([n for n, _ in chosen], pa.int64()), raw_text([text for _, text in chosen])

    if parsed := parse_fast(chunk, table):
        rows, undeclared = parsed
        value_format = ValueFormat(table.ingest.csv.decimal)
        yield Batch(
            rows, chunk.first_line, locate, undeclared=undeclared, value_format=value_format
        )
    else:
        decode(chunk, ENCODING_ADVICE)
        texts = list(filter(bytes.strip, _lines(chunk)))
        yield json_batch(texts, table, chunk.first_line, locate, reply={})


def _chunks(stream: BinaryIO) -> Iterator[Chunk]:
    return chunks(stream, last_line_end, Chunk(without_bom(stream.read(_HEAD_BYTES)), 1))


def _numbered_lines(content: Content) -> Iterator[tuple[int, bytes]]:
    with content.open() as stream:
        for chunk in _chunks(stream):
            decode(chunk, ENCODING_ADVICE)
            yield from _numbered(chunk)


class JsonLines(FileFormat):
    def read(self, stream: BinaryIO, content: Content, table: TableSpec) -> Iterator[Batch]:
        for chunk in _chunks(stream):
            yield from _parse(table, chunk)

    def list_fields(self, content: Content, table: str, options: dict[str, Any]) -> Listing:
        return Listing(fields_of(_numbered_lines(content), "line"))

    def describe_text(self, content: Content, table: TableSpec) -> Text:
        with content.open() as stream:
            head = stream.read(_HEAD_BYTES)
        start = len(head) - len(without_bom(head))
        return Text(partial(_parse, table), last_line_end, start, first_line=1)
