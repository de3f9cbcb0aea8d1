"""Lets the stages of one reader work at the same time."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from itertools import islice
from typing import TypeVar

from beam_ingest import limits

Item = TypeVar("Item")
Made = TypeVar("Made")
# Enough to keep a parser busy while a row group is written.
_DEPTH = 4


def prefetch(items: Iterator[Item]) -> Iterator[Item]:
    """Makes a few items on another thread while the last is in use. A short input starts none."""
    for _ in range(3):
        if not (made := list(islice(items, 1))):
            return
        yield made.pop()
    thread, context = ThreadPoolExecutor(1), copy_context()

    def make() -> list[Item]:
        return context.run(lambda: list(islice(items, 1)))

    try:
        coming = deque(thread.submit(make) for _ in range(_DEPTH))
        while made := coming.popleft().result():
            coming.append(thread.submit(make))
            yield made.pop()
    finally:
        thread.shutdown(cancel_futures=True)


def mapped_ahead(
    function: Callable[[Item], Made], items: Iterator[Item], size: Callable[[Item], int]
) -> Iterator[tuple[Item, Made]]:
    """Each item and its result, in order, for a stage that takes as long as all the others.

    Two threads work ahead, as far as a few chunks' bytes allow.
    """
    coming: deque[tuple[Item, Future[Made]]] = deque()

    def first() -> tuple[Item, Made]:
        item, made = coming.popleft()
        return item, made.result()

    def is_full() -> bool:
        held = sum(size(item) for item, _ in coming)
        return len(coming) >= _DEPTH or held > _DEPTH * limits.CHUNK_BYTES

    with ThreadPoolExecutor(2) as threads:
        for item in items:
            coming.append((item, threads.submit(copy_context().run, function, item)))
            while is_full():
                yield first()
        while coming:
            yield first()
