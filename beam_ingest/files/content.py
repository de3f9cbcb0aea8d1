"""A delivered file's bytes: decompressed, fingerprinted, and the same from first read to last."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import Any, BinaryIO, cast

import xxhash
from isal import igzip, isal_zlib

from beam_ingest import limits, storage
from beam_ingest.batch import Batch
from beam_ingest.errors import DataError
from beam_ingest.files.lines import Chunk
from beam_ingest.spec import FileFormat
from beam_ingest.storage import Stored

_BAD_GZIP = (EOFError, igzip.BadGzipFile, cast(type[Exception], isal_zlib.error))

Parser = Callable[[Chunk], Iterator[Batch]]


@dataclass(frozen=True)
class Content:
    file: Stored
    format: FileFormat

    @property
    def is_gzipped(self) -> bool:
        return self.file.path.lower().endswith(".gz")

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        try:
            with storage.open_read(self.file.path) as stream:
                yield cast(BinaryIO, igzip.open(stream)) if self.is_gzipped else stream
        except _BAD_GZIP as error:
            self._check_unchanged()
            raise DataError(f"is cut short, damaged or not gzip: {error}") from None
        except OSError as error:
            raise DataError(f"cannot be read: {error.strerror or error}") from None
        except DataError:
            self._check_unchanged()
            raise
        self._check_unchanged()

    @contextmanager
    def open_seekable(self) -> Iterator[BinaryIO]:
        with self.open() as stream:
            if not self.is_gzipped:
                yield stream
                return
            with TemporaryFile() as unpacked:
                copyfileobj(stream, unpacked, limits.CHUNK_BYTES)
                unpacked.seek(0)
                yield unpacked

    def _check_unchanged(self) -> None:
        now = storage.stat(self.file.path)
        if now is None or (now.size, now.stamp) != (self.file.size, self.file.stamp):
            raise DataError("changed while it was read. Run again once it is whole.") from None


class Digesting(io.BufferedIOBase):
    """Passes a stream through, and fingerprints all of it."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._hash = xxhash.xxh3_128()

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        data = self._stream.read(-1 if size is None else size)
        self._hash.update(data)
        return data

    def readinto(self, space: Any) -> int:
        count = cast(io.BufferedIOBase, self._stream).readinto(space)
        self._hash.update(space[:count])
        return count

    def digest(self) -> str:
        while self.read(limits.CHUNK_BYTES):
            pass
        return self._hash.hexdigest()
