"""Finds the quoted stretches of delimited text, inside which separators do not count."""

import re
from itertools import islice
from typing import NamedTuple

import numpy as np

from beam_ingest.formats.csv.dialect import Dialect
from beam_ingest.formats.lines import CR, LF, Bytes, Positions, as_array, is_line_end, last_line_end

_NONE = np.empty(0, np.int64)
_MOST_GUESSES = 50


class Quotes(NamedTuple):
    opens: Positions
    closes: Positions
    # Opening quotes that no proper closing quote answers.
    broken: Positions
    # Whether all is as RFC 4180 has it, so that any parser reads the same cells.
    is_regular: bool

    def outside(self, positions: Positions) -> Positions:
        if not len(self.opens):
            return positions
        last_open = np.searchsorted(self.opens, positions) - 1
        return positions[(last_open < 0) | (positions > self.closes[last_open])]


NO_QUOTES = Quotes(_NONE, _NONE, _NONE, True)


def _regular_quotes(data: Bytes, delimiter: str, quote: int, is_partial: bool) -> Quotes | None:
    array = as_array(data)
    quotes = np.flatnonzero(array == quote)
    opens, closes = quotes[0::2], quotes[1::2]
    sides = np.concatenate(
        [array.take(opens - 1, mode="clip"), array.take(closes + 1, mode="clip")]
    )
    is_edge = (sides == quote) | (sides == ord(delimiter)) | (sides == LF) | (sides == CR)
    if (is_partial or len(opens) == len(closes)) and is_edge.all():
        return Quotes(opens, np.append(closes, len(data))[: len(opens)], _NONE, True)
    return None


def find_quotes(data: Bytes, dialect: Dialect, is_partial: bool = False) -> Quotes:
    """The data is masked. In partial data, a quote that is still open at the end closes there."""
    delimiter, mark = dialect.delimiter, dialect.quote.encode()
    if not mark or mark not in data:
        return NO_QUOTES
    if len(mark) == 1 and (regular := _regular_quotes(data, delimiter, mark[0], is_partial)):
        return regular

    edge, gap = re.escape(delimiter) + r"\r\n", f"[{dialect.blanks}]*+"
    quote = re.escape(dialect.quote)
    text = f"[^{quote}]++" if len(mark) == 1 else f"(?s:(?!{quote}).)"
    close = rf"{quote}{gap}(?![^{edge}])" + (r"|\Z" if is_partial else "")
    rest = f"(?:{text}|{quote}{quote})*+(?:{close})"
    cell = re.compile(f"(?<![^{edge}]){gap}{quote}({rest})?".encode())
    found = np.array(
        [(match.start(), match.end() - 1, match.start(1)) for match in cell.finditer(data)],
        np.int64,
    ).reshape(-1, 3)
    is_closed = found[:, 2] >= 0
    return Quotes(found[is_closed, 2] - 1, found[is_closed, 1], found[~is_closed, 0], False)


def swallowed_rows(data: Bytes, quotes: Quotes, delimiter: str, width: int) -> range:
    """The lines, from 0, of the first record most of whose lines are whole rows by themselves."""
    if not len(quotes.opens) or width < 2:
        return range(0)
    line_ends = np.append(np.flatnonzero(is_line_end(data)[:-1]), len(data))
    if len(record_ends := quotes.outside(line_ends)) == len(line_ends):
        return range(0)
    separators = np.searchsorted(np.flatnonzero(as_array(data) == ord(delimiter)), line_ends)
    is_row = np.diff(separators, prepend=0) == width - 1
    is_filled = np.diff(line_ends, prepend=-1) > 1 + (as_array(data)[line_ends - 1] == CR)
    records = np.searchsorted(record_ends, line_ends)
    rows, filled = np.bincount(records, is_row), np.bincount(records, is_filled)
    for record in np.flatnonzero((rows > 1) & (2 * rows > filled))[:1]:
        return range(*np.searchsorted(records, [record, record + 1]))
    return range(0)


class QuoteFinder:
    """Finds a block's quotes once: to cut it after its last record, and then to parse it."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._last: tuple[Bytes, int, Quotes] | None = None

    def __reduce__(self) -> tuple[type, tuple[Dialect]]:
        return QuoteFinder, (self._dialect,)

    def record_end(self, block: Bytes) -> int:
        data = self._dialect.masked(block)
        quotes = find_quotes(data, self._dialect, is_partial=True)
        end = last_line_end(data)
        while end and not len(quotes.outside(np.array([end - 1]))):
            end = last_line_end(data, int(quotes.opens[np.searchsorted(quotes.opens, end - 1) - 1]))
        self._last = (block, end, quotes) if quotes.is_regular else None
        return end

    def of_chunk(self, chunk: Bytes, masked: Bytes) -> Quotes:
        """A chunk is mostly the last block itself, cut short in place."""
        last, self._last = self._last, None
        if not (last and last[0] is chunk and last[1] == len(chunk)):
            return find_quotes(masked, self._dialect)
        quotes = last[2]
        count = np.searchsorted(quotes.opens, len(chunk))
        return quotes._replace(opens=quotes.opens[:count], closes=quotes.closes[:count])


def likely_record_start(data: Bytes, dialect: Dialect) -> int:
    """The first line from which the quotes pair up. Inside a quoted cell they seldom do."""
    data, quote = dialect.masked(data), re.escape(dialect.quote)
    line_with_quote = rf"{quote}[^{quote}\r\n]*+(?:\r?\n|\r(?=[^\n]))".encode()
    later_lines = (found.end() for found in re.finditer(line_with_quote, data))
    for start in (0, *islice(later_lines, _MOST_GUESSES)):
        if find_quotes(data[start:], dialect, is_partial=True).is_regular:
            return start
    return 0
