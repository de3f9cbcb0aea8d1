"""Opens a workbook, unless it is too large."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from beam_ingest import limits
from beam_ingest.errors import DataError
from beam_ingest.formats.content import Content
from beam_ingest.formats.prefetch import prefetch
from beam_ingest.formats.xlsx.cells import CellReader, Cells, Style
from beam_ingest.formats.xlsx.parts import read_cells, read_shared_text
from beam_ingest.model.withholding import shown

# Built-in formats of dates and times in Chinese, Japanese, Korean and Thai: ECMA-376, 18.8.30.
_ASIAN_DATE_FORMATS = dict.fromkeys([*range(27, 37), *range(50, 59), *range(71, 82)], "y")


def _check_size(archive: ZipFile) -> None:
    members = archive.infolist()
    strings = sum(m.file_size for m in members if "sharedStrings" in m.filename)
    for size, limit, what in (
        (sum(m.file_size for m in members), limits.MAX_WORKBOOK_BYTES, "unpacks"),
        (strings, limits.MAX_WORKBOOK_TEXT_BYTES, "has text that unpacks"),
    ):
        if size > limit:
            raise DataError(
                f"{what} to over {limit // limits.MIB:,} MiB, the limit for a workbook. "
                "Deliver it as CSV."
            )


class Sheet(NamedTuple):
    title: str
    is_visible: bool
    part: str


def _styles(sheet: Element) -> list[Style]:
    codes = _ASIAN_DATE_FORMATS | BUILTIN_FORMATS
    for node in sheet.iterfind("{*}numFmts/{*}numFmt"):
        codes[int(node.attrib["numFmtId"])] = node.get("formatCode", "")
    numbers = (int(node.get("numFmtId", 0)) for node in sheet.iterfind("{*}cellXfs/{*}xf"))
    return [Style.of(codes.get(number, "")) for number in numbers]


def _is_set(book: Element, tag: str, flag: str) -> bool:
    return any(node.get(flag) in ("1", "true") for node in book.iterfind(f"{{*}}{tag}"))


class Workbook:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._names = {name.lower(): name for name in archive.namelist()}
        [main] = self._related("")["officeDocument"].values()
        book, related = fromstring(archive.read(main)), self._related(main)
        self.sheets = [
            Sheet(node.attrib["name"], node.get("state", "visible") == "visible", part)
            for node in book.iterfind("{*}sheets/{*}sheet")
            for key, value in node.items()
            if key.endswith("}id") and (part := related["worksheet"].get(value))
        ]

        def part_of(kind: str) -> str | None:
            return next(iter(related[kind].values()), self._names.get(f"xl/{kind}.xml".lower()))

        shared = pa.array([], pa.string())
        if part := part_of("sharedStrings"):
            with archive.open(part) as stream:
                shared = read_shared_text(stream)
        styles = _styles(fromstring(archive.read(part))) if (part := part_of("styles")) else []
        epoch = MAC_EPOCH if _is_set(book, "workbookPr", "date1904") else WINDOWS_EPOCH
        self._reader = CellReader(shared, styles, epoch)
        # Programs other than spreadsheets write formulas with no result, or with 0, and this flag.
        self._is_calculated = not _is_set(book, "calcPr", "fullCalcOnLoad")

    def _related(self, part: str) -> dict[str, dict[str, str]]:
        """The parts to which one refers, by their kind and their id."""
        folder, name = posixpath.split(part)
        found = defaultdict[str, dict[str, str]](dict)
        for node in fromstring(self._archive.read(posixpath.join(folder, "_rels", f"{name}.rels"))):
            path = posixpath.normpath(posixpath.join("/", folder, node.attrib["Target"]))
            if target := self._names.get(path.lstrip("/").lower()):
                found[posixpath.basename(node.attrib["Type"])][node.attrib["Id"]] = target
        return found

    def cells(self, sheet: Sheet) -> Iterator[Cells]:
        with self._archive.open(sheet.part) as stream:
            for stored in prefetch(read_cells(stream, self._is_calculated)):
                yield from self._reader.read(stored)

    def top_rows(self, sheet: Sheet, count: int) -> Iterator[tuple[int, list[str]]]:
        """Those with a value among the first so many, each with its number."""
        for cells in self.cells(sheet):
            for number in np.unique(cells.rows).tolist():
                if number > count:
                    return
                yield number, cells.row(number)


@contextmanager
def open_workbook(content: Content) -> Iterator[Workbook]:
    with content.open_seekable() as stream:
        try:
            with ZipFile(stream) as archive:
                _check_size(archive)
                yield Workbook(archive)
        except (DataError, OSError):
            raise
        except Exception as error:  # whatever zip, XML or a cell's value trips on
            raise DataError(
                f"is damaged, locked with a password or not an xlsx workbook: {shown(error)}"
            ) from None
