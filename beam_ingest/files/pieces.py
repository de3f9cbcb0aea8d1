"""Cuts a file into pieces that workers can read apart."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from beam_ingest import limits
from beam_ingest.batch import Batch
from beam_ingest.files.content import Content
from beam_ingest.files.digest import Digesting
from beam_ingest.files.formats import format_of, reader_of
from beam_ingest.files.text_ranges import text_range
from beam_ingest.piece import Ending, Piece
from beam_ingest.plan import File
from beam_ingest.spec import TableSpec
from beam_ingest.storage import Stored

_GZIP_RATIO = 5


def read_whole(content: Content, table: TableSpec) -> Iterator[Batch | Ending]:
    with content.open() as opened:
        stream = Digesting(opened)
        yield from reader_of(content.format).read(stream, content, table)
        yield Ending(stream.digest())


def _digest_range(content: Content, start: int, end: int) -> Iterator[Ending]:
    with content.open() as stream:
        stream.seek(start)
        yield Ending(Digesting(stream, start, end, end).digest())


def _ranges(size: int) -> Iterator[tuple[int, int]]:
    block = limits.DIGEST_BLOCK_BYTES
    count = 2 * -(-size // (2 * limits.SHARD_BYTES))  # an even number shares out evenly
    starts = {size * n // count // block * block for n in range(count)}
    return pairwise([*sorted(starts), size])


def cut_file(file: File, table: TableSpec) -> list[Piece]:
    stored = Stored(file.path, file.size, file.stamp or "")
    content = Content(stored, table.ingest.format or format_of(file.name))
    reader = reader_of(content.format)
    if not content.is_gzipped and file.size > limits.SHARD_BYTES // 2:
        if hasattr(reader, "split"):
            digests = (partial(_digest_range, content, *span) for span in _ranges(file.size))
            parts = [*reader.split(content, table), *digests]
            return [Piece(file.name, read, size=None, is_part=True) for read in parts]
        if hasattr(reader, "describe") and (text := reader.describe(content, table)):
            return [text_range(file.name, content, text, *span) for span in _ranges(file.size)]
    size = file.size * (_GZIP_RATIO if content.is_gzipped else 1)
    return [Piece(file.name, partial(read_whole, content, table), size)]
