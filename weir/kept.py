"""Files in which one run leaves its work for the next. Any of them may be deleted."""

import os
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import msgspec

import beam_ingest
import weir

_T = TypeVar("_T")


@cache
def _code() -> str:
    """Other code may come to other answers, even under the same release number."""
    found = sha256()
    for package in (weir, beam_ingest):
        for parent, folders, files in os.walk(package.__path__[0]):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            for name in sorted(name for name in files if name.endswith((".py", ".sql"))):
                with open(f"{parent}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
                    found.update(file.read())
    return found.hexdigest()


def read_kept(file: Path, kind: type[_T], key: str) -> _T | None:
    """Only what this very code kept, under this key."""
    with suppress(OSError, ValueError, msgspec.DecodeError):
        kept = msgspec.msgpack.decode(file.read_bytes(), type=tuple[str, str, msgspec.Raw])
        if kept[:2] == (_code(), key):
            return msgspec.msgpack.decode(kept[2], type=kind)
    return None


def keep(file: Path, value: Any, key: str) -> None:
    """Whole or not at all, as other runs may be reading and writing it."""
    draft = file.with_suffix(f".{os.getpid()}")
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(msgspec.msgpack.encode((_code(), key, value)))
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
