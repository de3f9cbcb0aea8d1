"""Years, months and days as day numbers, by a table, which is quicker than NumPy's own dates."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_ingest.convert.text import Mask


@cache
def _calendar() -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """At year * 13 + month: the day before its first, and its length, which is 0 if it is none."""
    months = np.arange("0001-01", "10000-02", dtype="datetime64[M]")
    firsts = months.astype("datetime64[D]").astype(np.int32)
    eves, lengths = np.zeros((10_000, 13), np.int32), np.zeros((10_000, 13), np.uint8)
    eves[1:, 1:], lengths[1:, 1:] = firsts[:-1].reshape(-1, 12) - 1, np.diff(firsts).reshape(-1, 12)
    return eves.ravel(), lengths.ravel()


def days_since_1970(
    year: NDArray[Any], month: NDArray[Any], day: NDArray[Any]
) -> tuple[NDArray[Any], Mask]:
    """Also says which of the dates exist. No part is negative, and no year is over 9999."""
    (eves, lengths), place = _calendar(), (year * 13 + month).astype(np.int64, copy=False)
    exists = (month <= 12) & (day > 0) & (day <= lengths.take(place, mode="clip"))
    return eves.take(place, mode="clip") + day, exists
