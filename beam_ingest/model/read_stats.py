"""What the extract found, as the commit needs it."""

from collections.abc import Sequence

from pydantic import Field

from beam_ingest.model.spec import FrozenModel


class ReadStats(FrozenModel):
    """The count of one delivery, or of a piece of it. Cursor values are text."""

    rows_read: int = 0
    rows_rejected: int = 0
    zero_dates: int = 0
    times_cut: int = 0
    error: str | None = None
    first_reject: str | None = None
    digest: str | None = None
    present: tuple[str, ...] = ()
    # Columns of text dates, each with whether some batch had the day first.
    day_orders: tuple[tuple[str, bool], ...] = ()
    undeclared: tuple[str, ...] = ()
    least_cursor: str | None = None
    # The greatest cursor that is not ahead of the source's clock.
    watermark: str | None = None
    clock: str | None = None
    # The least cursor that the source still held after the read.
    source_floor: str | None = None


class Extract(FrozenModel):
    # Only the files named here are loaded, so a shard that ran twice counts once.
    row_files: Sequence[str] = ()
    reject_files: Sequence[str] = ()
    # The `json` columns whose values all have the form that the warehouse stores.
    parsed_json: Sequence[str] = ()
    read_stats: dict[str, ReadStats] = Field(default_factory=dict)
