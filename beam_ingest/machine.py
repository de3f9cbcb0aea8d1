"""What this process may use. In a container, that is less than the host has."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from beam_ingest import limits

# Of cgroups v2 and v1. Libraries such as psutil report only the host's memory.
_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def _memory_limits() -> Iterator[int]:
    for path in _MEMORY_LIMITS:
        with suppress(OSError, ValueError):  # where there is none, it says "max"
            yield int(Path(path).read_text())


def fitting(workers: int) -> int:
    """As many of these as half of the memory holds. The rest is for Beam, and for other tasks."""
    room = (limit // 2 // limits.WORKER_BYTES for limit in _memory_limits())
    return max(min(workers, limits.LOCAL_WORKERS, *room), 1)
