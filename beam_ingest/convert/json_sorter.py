"""Writes JSON with sorted keys and no spaces: here, or in a process that runs this file.

msgspec holds the GIL for all of that work, and the local workers are threads.
"""

import gc
import pickle
import subprocess
import sys
from contextlib import suppress

import msgspec

# Ends each value that is given. Unlike a line break, it stands in no JSON.
END = b"\0"
# No value can go on past this, as two of its members would lack a comma.
_FENCE = b"\n0 0\n"
# So much is decoded at a time. Its objects then stay in the processor's cache.
_STEP_BYTES = 1 << 15
# Less holds the GIL for only a few milliseconds.
APART_FROM_BYTES = 1 << 19
_ENDED = (BrokenPipeError, EOFError, pickle.UnpicklingError)
_Process = subprocess.Popen[bytes]
_idle: list[_Process] = []
_decode_lines = msgspec.json.Decoder().decode_lines
_encode_lines = msgspec.json.Encoder(order="sorted").encode_lines


def _sorted_lines(values: bytes) -> bytes | None:
    parts, start = [], 0
    while start < len(values):
        end = values.find(END, start + _STEP_BYTES) + 1 or len(values)
        step = values[start:end]
        fenced = step.replace(END, _FENCE)
        try:
            decoded = _decode_lines(fenced)
        except (msgspec.DecodeError, RecursionError):
            return None
        count = (len(fenced) - len(step)) // (len(_FENCE) - len(END))  # which spares a search
        if len(decoded) != 3 * count:
            return None
        parts.append(_encode_lines(decoded[::3]))
        start = end
    return b"".join(parts)


def _start() -> _Process:
    """Ctrl-C does not reach it. It ends when its input does, so also if Weir is killed."""
    command, pipe = [sys.executable, "-P", __file__], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)


def _stop(process: _Process) -> None:
    process.kill()
    with suppress(BrokenPipeError), process:
        pass


def sorted_lines(values: bytes) -> bytes | None:
    """No value may be blank. None if one is not JSON, or if the process has been killed."""
    if len(values) < APART_FROM_BYTES:
        return _sorted_lines(values)
    try:
        process = _idle.pop()
    except IndexError:
        process = _start()
    assert process.stdin
    assert process.stdout
    try:
        pickle.dump(values, process.stdin)
        process.stdin.flush()
        lines: bytes | None = pickle.load(process.stdout)
    except _ENDED:
        _stop(process)
        return None
    _idle.append(process)
    return lines


def stop_sorters() -> None:
    """Those that are not at work."""
    with suppress(IndexError):
        while True:
            _stop(_idle.pop())


if __name__ == "__main__":
    gc.disable()
    with suppress(*_ENDED), open(1, "wb") as output:
        while True:
            pickle.dump(_sorted_lines(pickle.load(sys.stdin.buffer)), output)
            output.flush()
