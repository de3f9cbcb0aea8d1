"""Cuts a file into pieces that workers can read apart."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, pairwise
from types import ModuleType
from typing import BinaryIO, NamedTuple, cast

from beam_ingest import limits
from beam_ingest.batch import Batch
from beam_ingest.files.content import Content, Digesting, Parser
from beam_ingest.files.formats import format_of, reader_of
from beam_ingest.files.lines import Chunk
from beam_ingest.piece import Piece
from beam_ingest.plan import File
from beam_ingest.spec import TableSpec
from beam_ingest.storage import Stored
from beam_ingest.tally import Tally

_GZIP_RATIO = 5


class _Span(NamedTuple):
    size: int
    first_line: int


def read_whole(content: Content, table: TableSpec) -> Iterator[Batch | str]:
    reader = reader_of(content.format)
    with content.open() as opened:
        stream = Digesting(opened)
        if hasattr(reader, "scan"):
            for parse, chunk in reader.scan(stream, content, table):
                yield from parse(chunk)
        else:
            yield from reader.read(stream, content, table)
        yield stream.digest()


def _read_spans(content: Content, parse: Parser, start: int, spans: list[_Span]) -> Iterator[Batch]:
    with content.open() as stream:
        stream.seek(start)
        for size, first_line in spans:
            yield from parse(Chunk(stream.read(size), first_line))


def _split_text(
    reader: ModuleType, stream: BinaryIO, content: Content, table: TableSpec
) -> Iterator[Callable[[], Iterator[Batch]]]:
    # Only a pass from the start can tell a quoted line break from the end of a record.
    scanned = [
        (parse, _Span(len(chunk.data), chunk.first_line))
        for parse, chunk in reader.scan(stream, content, table)
    ]
    spans, size = [span for _, span in scanned], content.file.size
    sizes = [span.size for span in spans]
    starts = list(accumulate(sizes, initial=size - sum(sizes)))
    shards = 2 * -(-size // (2 * limits.SHARD_BYTES))  # an even number shares out evenly
    for i, end in pairwise(sorted({len(spans) * n // shards for n in range(shards + 1)})):
        yield partial(_read_spans, content, scanned[i][0], starts[i], spans[i:end])


def cut_file(file: File, table: TableSpec) -> list[Piece]:
    stored = Stored(file.path, file.size, file.stamp or "")
    content = Content(stored, table.ingest.format or format_of(file.name))
    reader = reader_of(content.format)
    is_text = hasattr(reader, "scan") and table.ingest.csv.encoding == "utf-8"
    can_split = not content.is_gzipped and (is_text or hasattr(reader, "split"))
    if not can_split or file.size <= limits.SHARD_BYTES // 2:
        size = file.size * (_GZIP_RATIO if content.is_gzipped else 1)
        return [Piece(file.name, partial(read_whole, content, table), size)]
    with content.open() as opened:
        stream = Digesting(opened)
        if is_text:
            parts = _split_text(reader, cast(BinaryIO, stream), content, table)
        else:
            parts = reader.split(content, table)
        pieces = [Piece(file.name, read, size=None, is_part=True) for read in parts]
        return [Piece(file.name, known=Tally(digest=stream.digest())), *pieces]
