"""A read that starts before Beam does, when its workers are threads of this process."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from threading import Event, Thread

from beam_ingest import limits
from beam_ingest.errors import DataError, UsageError
from beam_ingest.model.batch import Batch
from beam_ingest.model.piece import EndOfFile, Piece
from beam_ingest.model.plan import Delivery, Plan
from beam_ingest.model.withholding import withholding
from beam_ingest.sources.database import windows
from beam_ingest.sources.database.table import import_driver

Batches = Iterator[Batch | EndOfFile]


class _HeadStart(Thread):
    """Cuts a window, and reads its first range until a worker takes over."""

    def __init__(self, window: Delivery, plan: Plan) -> None:
        super().__init__(daemon=True)
        self.pieces: Future[list[Piece]] = Future()
        self.must_stop = Event()
        self._plan, self._window = plan, window
        self._held: deque[Batch | EndOfFile] = deque()
        self._rest: Future[Batches] = Future()

    def run(self) -> None:
        try:
            with withholding(self._plan.table.is_personal):
                self.pieces.set_result(windows.cut_window(self._window, self._plan))
                self._rest.set_result(self._read(self.pieces.result()[0]))
        except BaseException as error:
            (self._rest if self.pieces.done() else self.pieces).set_exception(error)

    def _read(self, piece: Piece) -> Batches:
        assert piece.read
        batches, room = piece.read(), limits.SHARD_BYTES
        while room > 0 and not self.must_stop.is_set():
            if (batch := next(batches, None)) is None:
                break
            self._held.append(batch)
            room -= batch.rows.get_total_buffer_size() if isinstance(batch, Batch) else 0
        return batches

    def take_over(self) -> Batches:
        self.must_stop.set()
        self.join()
        while self._held:
            yield self._held.popleft()
        yield from self._rest.result()


# By the plan's folder.
_started: dict[str, _HeadStart] = {}


@contextmanager
def reading_ahead(plans: Sequence[Plan]) -> Iterator[None]:
    """One range keeps a second core busy. Of several tables, its turn could be long in coming."""
    [plan, *others] = plans
    with suppress(DataError, UsageError):  # the worker reports it
        if not others:
            # Two threads that enter a library at different modules can deadlock.
            import_driver(windows.url_of(plan))
            [window] = plan.deliveries
            _started[plan.folder] = _HeadStart(window, plan)
            _started[plan.folder].start()
    try:
        yield
    finally:
        if left := _started.pop(plan.folder, None):
            left.must_stop.set()


def _read_first(folder: str, read: Callable[[], Batches]) -> Batches:
    started = _started.pop(folder, None)  # a range that Beam tries again is read anew
    return started.take_over() if started else read()


def cut_window(window: Delivery, plan: Plan) -> list[Piece]:
    if not (started := _started.get(plan.folder)):
        return windows.cut_window(window, plan)
    first, *others = started.pieces.result()
    assert first.read
    return [replace(first, read=partial(_read_first, plan.folder, first.read)), *others]
