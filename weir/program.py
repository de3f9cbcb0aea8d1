"""How a process of Weir's own, which runs one command, starts and ends."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from contextlib import suppress


def run_program(main: Callable[[], object]) -> None:
    """Ends the process without freeing the libraries' objects, which takes up to a tenth of a
    second. Call it before they are imported, so that their own exit handlers still run."""
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would search every package for some
    gc.set_threshold(1_000_000)  # a short run then never searches for cycles
    status = 1

    @atexit.register  # the first to be registered runs last
    def leave() -> None:
        with suppress(OSError):  # a pipe's reader has gone, or the disk is full
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)

    try:
        main()
        status = 0
    except SystemExit as end:
        status = end.code if isinstance(end.code, int) else int(end.code is not None)
        raise
