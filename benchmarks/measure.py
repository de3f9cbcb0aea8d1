"""Times whole processes: in turn, several times, and by the median."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

BIN = Path(sys.executable).parent
WORK = Path(__file__).parents[1] / ".weir" / "bench"
_ENVIRONMENT = {
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "DO_NOT_TRACK": "1",
    "NO_GCE_CHECK": "true",
    # Python's default. Without it, Weir alone would compile its source on every run.
    "PYTHONDONTWRITEBYTECODE": "",
}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_mb:,.0f} MB"


def timed(command: Sequence[str | Path], folder: Path, **env: str) -> Cost:
    os.sync()  # or this run would pay for writing out the last one's files
    with tempfile.NamedTemporaryFile("r") as usage:
        # Through a small process: a direct child would inherit this one's peak memory.
        wrapped = [sys.executable, "-S", __file__, usage.name, *command]
        done = subprocess.run(
            wrapped, cwd=folder, env=os.environ | _ENVIRONMENT | env, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return Cost(*map(float, usage.read().split()))


def in_turn(contenders: Mapping[str, Callable[[], Cost]], runs: int) -> dict[str, Cost]:
    costs: dict[str, list[Cost]] = {name: [] for name in contenders}
    for _ in range(runs):
        for name, run in contenders.items():
            costs[name].append(run())
    return {name: Cost(*map(median, zip(*each, strict=True))) for name, each in costs.items()}


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))


def _run_and_record(record: str, *command: str) -> int:
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    seconds, unit = time.perf_counter() - started, 1 if sys.platform == "darwin" else 1024
    cost = seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6
    Path(record).write_text(" ".join(map(str, cost)))
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(_run_and_record(*sys.argv[1:]))
