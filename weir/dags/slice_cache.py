"""Keeps the tasks' slices of the project in a file, for as long as what they were cut from stands.

The first task to find none writes it, so each worker and each unpacked bundle has its own.
"""

import pickle
import time
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import beam_ingest
import weir
from beam_ingest.stores import storage

# A file that has just changed could change again within the same tick of its file system's clock.
_SECONDS_TO_SETTLE = 2


class _Stamp(NamedTuple):
    digest: bytes
    changed_at: float


def _stamp(files: Iterable[Path]) -> _Stamp:
    """Unlike a file's mtime, its ctime cannot be set back."""
    stats = [(str(file), file.stat()) for file in files]
    marks = sorted((name, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats)
    return _Stamp(sha256(repr(marks).encode()).digest(), max(s.st_ctime for _, s in stats))


# Of the code as it was imported. Other code may cut other slices, under the same release number.
_CODE = _stamp(file for p in (weir, beam_ingest) for file in Path(p.__path__[0]).rglob("*.py"))


def cached_slices(
    folder: Path, files: Iterable[Path], cut: Callable[[], Iterable[tuple[Hashable, Any]]]
) -> Callable[[Hashable], Any]:
    """Gives the slice of a key, or None. `cut` makes them all, from nothing but `files`."""
    file, now, stamp = folder / "dag_slices", time.time(), _stamp(files)
    head, slices = _CODE.digest + stamp.digest, dict[Hashable, bytes]()
    with suppress(OSError, EOFError, pickle.UnpicklingError), file.open("rb") as kept:
        if kept.read(len(head)) == head:
            slices = pickle.load(kept)
    if not slices:
        # One by one, so that a task unpickles only its own.
        slices = {key: pickle.dumps(value) for key, value in cut()}
        if now - stamp.changed_at >= _SECONDS_TO_SETTLE:
            with suppress(OSError):  # the project's folder may be read-only
                storage.write(str(file), head + pickle.dumps(slices))
    return lambda key: pickle.loads(slices[key]) if key in slices else None
