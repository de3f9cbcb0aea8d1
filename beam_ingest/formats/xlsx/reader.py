"""Excel workbooks. The declared columns find the sheet and its header."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ingest import limits
from beam_ingest.convert.text import mask
from beam_ingest.errors import DataError, suggest
from beam_ingest.formats.content import Content
from beam_ingest.formats.file_format import FileFormat
from beam_ingest.formats.footer import FooterLine, check_footer
from beam_ingest.formats.header import Header, by_position, find_header
from beam_ingest.formats.lines import Positions
from beam_ingest.formats.nulls import with_nulls
from beam_ingest.formats.runs import runs
from beam_ingest.formats.xlsx.cells import Cells
from beam_ingest.formats.xlsx.fields import list_fields
from beam_ingest.formats.xlsx.workbook import Sheet, Workbook, open_workbook
from beam_ingest.model.batch import REJECTS, Batch, ValueFormat
from beam_ingest.model.fields import Listing
from beam_ingest.model.spec import TableSpec


def _find_sheet(book: Workbook, table: TableSpec) -> tuple[Sheet, int, Header]:
    """The sheet, the number of its header's row, and the header."""
    wanted = table.ingest.layout.get("sheet")
    names = [sheet.title for sheet in book.sheets]
    if wanted and wanted not in names:
        raise DataError(f"has no sheet '{wanted}'. {suggest(wanted, names)}")
    found, errors = [], []
    for sheet in book.sheets:
        if sheet.title != wanted if wanted else not sheet.is_visible:
            continue
        texts = book.top_rows(sheet, limits.MAX_TITLE_LINES + 1)
        try:
            if not table.ingest.csv.header:
                found += [(sheet, 0, by_position(table.columns))] if any(texts) else []
            elif header := find_header(texts, table.columns):
                found.append((sheet, *header))
        except DataError as error:
            errors.append(f"sheet '{sheet.title}': {error}")
    if len(found) > 1:
        titles = " and ".join(f"'{sheet.title}'" for sheet, _, _ in found[:2])
        raise DataError(f"the sheets {titles} both fit the declaration. Name one as `sheet`.")
    if not found:
        raise DataError(" ".join(errors[:3]) or "has no sheet with a header.")
    return found[0]


def _header_rows(cells: Cells, header: Header, numbers: Positions) -> list[int]:
    """Those of the rows that are the header again."""
    if not header.can_recur:
        return []
    is_name = cells.columns == min(header.names)
    is_name[is_name] = mask(
        pc.is_in(cells.trimmed.filter(is_name), pa.array(header.names.values()))
    )
    if not is_name.any():
        return []
    rows = ((n, cells.row(n)) for n in np.intersect1d(cells.rows[is_name], numbers).tolist())
    return [
        number
        for number, row in rows
        if header.recurs_as((row[i] if i < len(row) else "" for i in header.names), number)
    ]


def _batch(cells: Cells, header: Header, table: TableSpec) -> Batch:
    def located(numbers: Positions) -> tuple[pa.Array, pa.Array]:
        raw = [",".join(cells.row(number)) for number in numbers.tolist()]
        return pa.array(numbers), pa.array(raw, pa.string())

    filled = cells.rows[cells.is_filled]
    wide = np.unique(cells.rows[cells.is_filled & (cells.columns >= header.width)])
    good = np.setdiff1d(filled[np.diff(filled, prepend=0) > 0], wide, assume_unique=True)
    good = np.setdiff1d(good, _header_rows(cells, header, good), assume_unique=True)
    # For each place in the header and each good row, which cell stands there.
    wanted = np.array(sorted(set(header.positions.values())))
    chosen = np.flatnonzero(np.isin(cells.rows, good) & np.isin(cells.columns, wanted))
    grid = np.full((len(wanted), len(good)), -1)
    places = np.searchsorted(wanted, cells.columns[chosen])
    grid[places, np.searchsorted(good, cells.rows[chosen])] = chosen
    options, columns = table.ingest.csv, {}
    for column in (column for column in table.columns if column.name in header.positions):
        found = grid[np.searchsorted(wanted, header.positions[column.name])]
        columns[column.name] = cells.for_column(
            pa.array(found, mask=found < 0), column, options.decimal
        )
    lines, raw = located(wide)
    reasons = pa.repeat("has a value in a column with no header", len(wide))
    return Batch(
        with_nulls(pa.table(columns), options),
        int(cells.rows[0]),
        locate=lambda positions: located(good[np.asarray(positions)]),
        malformed=pa.table([lines, pa.nulls(len(wide), pa.string()), reasons, raw], schema=REJECTS),
        undeclared=header.undeclared,
        value_format=ValueFormat(options.decimal),
    )


def _without_footer(
    sheet: Iterator[Cells], count: int, check: Callable[[FooterLine], None]
) -> Iterator[Cells]:
    """Empty rows at the very end do not count."""
    held, above = None, None
    for cells in sheet:
        if not len(cells := cells[np.isin(cells.rows, cells.rows[cells.is_filled])]):
            continue
        held = held + cells if held else cells
        if end := int(np.searchsorted(held.rows, held.rows[-1] - count, "right")):
            yield held[:end]
            held, above = held[end:], int(held.rows[end - 1])
    if not held:
        raise DataError(f"ends before its footer, as `csv: {{footer: {count}}}` declares it.")
    texts = held.row(number := int(held.rows[0]))
    check(FooterLine(number, ",".join(texts), texts, above is not None and above < number - 1))


def _read_sheet(
    book: Workbook,
    sheet: Sheet,
    header_row: int,
    header: Header,
    table: TableSpec,
    checks_footer: bool = True,
) -> Iterator[Batch]:
    def check(line: FooterLine) -> None:
        if checks_footer:
            again = partial(
                _read_sheet, book, sheet, header_row, header, table, checks_footer=False
            )
            check_footer(line, header, table, ValueFormat("."), again)

    body = (c[int(np.searchsorted(c.rows, header_row, "right")) :] for c in book.cells(sheet))
    footer = table.ingest.csv.footer
    for cells in filter(len, _without_footer(body, footer, check) if footer else body):
        # A row takes a cell in every column, however few it fills.
        sizes = (np.diff(cells.rows, prepend=0) > 0) * len(header.positions)
        for part in runs(sizes, limits.BATCH_CELLS, cells.rows):
            yield _batch(cells[part], header, table)


class Xlsx(FileFormat):
    def read(self, stream: BinaryIO, content: Content, table: TableSpec) -> Iterator[Batch]:
        with open_workbook(content) as book:
            yield from _read_sheet(book, *_find_sheet(book, table), table)

    def list_fields(self, content: Content, table: str, options: dict[str, Any]) -> Listing:
        return list_fields(content, table, options)
