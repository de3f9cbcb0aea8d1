"""Reads a workbook's two long XML parts: a sheet's cells, and the text that they share.

Spreadsheets write both in one plain form, which is cut up without an object for any cell. An XML
parser gets all else. Calamine would hold a whole sheet in memory, and hides a cell's format and
the digits of a long number.
"""

import re
from collections.abc import Callable, Iterator
from string import ascii_uppercase, digits
from typing import IO, Any, NamedTuple, TypeVar
from xml.etree.ElementTree import Element, XMLPullParser, fromstring

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from openpyxl.utils.cell import column_index_from_string

from beam_ingest import limits
from beam_ingest.convert.text import mask, matches, spans, text_bytes
from beam_ingest.errors import DataError
from beam_ingest.formats.lines import Positions, as_array

Found = TypeVar("Found")
# Enough for the rows above a header, mostly.
_FIRST_BYTES = 1 << 16
_PRESERVED = ' xml:space="preserve"'
_TEXT = rf"<t(?:{_PRESERVED})?>[^<]*</t>|<t ?/>"
_ATTRIBUTES = r'(?: [\w:]+="[^<>"]*")* ?'
_FORMULA = rf"<f{_ATTRIBUTES}(?:/>|>[^<]*</f>)"
_CONTENT = rf"(?:{_FORMULA})?(?:<v>[^<]*</v>|<v ?/>|<is>(?:{_TEXT})</is>)?"
_CELL = rf'<c r="[A-Z]{{1,3}}[1-9]\d{{0,6}}"(?: [a-z]+="\w+")* ?(?:/>|>{_CONTENT}</c>)'
_PLAIN_ROWS = rf"(?:<row{_ATTRIBUTES}(?:/>|>\s*(?:{_CELL}\s*)*</row>)\s*)+"
_PLAIN_TEXTS = rf"(?:<si>(?:{_TEXT})</si>\s*)+"
# After a comment, a CDATA section or another encoding, bytes may not be what they seem.
_UNUSUAL = re.compile(rb"<!|<\?(?!xml )|<\?xml [^>]*encoding=.(?!utf-8)", re.IGNORECASE)


class StoredCells(NamedTuple):
    """Those that have a value. Rows count from 1, and columns from 0."""

    rows: Positions
    columns: Positions
    # Each cell's place in `forms`, which holds pairs of a type and the number of a style.
    form_numbers: NDArray[Any]
    forms: list[tuple[str, int]]
    values: pa.Array


def _pieces(stream: IO[bytes], item: bytes) -> Iterator[bytes]:
    """All the bytes, cut so that most pieces are runs of whole items."""
    opening, closing = re.compile(b"<%s[ >]" % item), b"</%s>" % item
    pending, size = b"", _FIRST_BYTES
    while block := stream.read(size):
        pending, size = pending + block, limits.CHUNK_BYTES // 2
        end = last + len(closing) if (last := pending.rfind(closing)) >= 0 else len(pending)
        start = first.start() if (first := opening.search(pending, 0, end)) else 0
        yield from filter(None, (pending[:start], pending[start:end]))
        pending = pending[end:]
    yield pending


def _without_formulas(piece: bytes) -> bytes:
    array = as_array(piece)
    may_have = ((array[:-1] == ord("f")) & (array[1:] == ord(">"))).any()  # which is quicker
    if may_have and re.search(rb"</(\w+:)?f>", piece):
        raise DataError(
            "has formulas that were never calculated. Open it in a spreadsheet and save it again."
        )
    return piece


def _read(
    pieces: Iterator[bytes],
    parent: str,
    item: str,
    cut: Callable[[bytes], Found | None],
    parse: Callable[[list[Element]], Found],
) -> Iterator[Found]:
    parser: Any = XMLPullParser(["start", "end"])
    holder, is_usual = None, True
    for piece in pieces:
        if holder is not None and is_usual and (found := cut(piece)) is not None:
            yield found
            continue
        is_usual = is_usual and not _UNUSUAL.search(piece)
        parser.feed(piece)
        getattr(parser, "flush", bool)()  # newer ones may put off parsing
        items = []
        for event, node in parser.read_events():
            name = node.tag.rpartition("}")[2]
            if name == parent:
                holder = node if event == "start" else None
            elif name == item and event == "end" and holder is not None:
                items.append(node)
        if holder is not None:
            holder.clear()
        if items:
            yield parse(items)
    parser.close()


def _is_plain(piece: bytes, pattern: str) -> bool:
    """Raises for such XML that is not in UTF-8."""
    return bool(matches(pa.array([piece]), pattern)[0] and (piece.isascii() or piece.decode()))


def _contents(piece: bytes, tags: Positions, chosen: Positions) -> pa.Array:
    """The text in the chosen tags, whose names have one letter."""
    array, starts, ends = as_array(piece), tags.take(chosen), tags.take(chosen + 1)
    is_preserved = array.take(starts + 3) == ord("x")
    is_preserved &= (is_longer := array.take(starts + 2) != ord(">"))
    starts = np.where(is_longer & ~is_preserved, ends, starts + 3 + is_preserved * len(_PRESERVED))
    text = spans(piece, starts, ends - starts, None).view(pa.string())
    if ord("&") in text_bytes(text) or ord("\r") in text_bytes(text):
        is_coded = pc.or_(pc.match_substring(text, "&"), pc.match_substring(text, "\r"))
        nodes = fromstring(f"<a><t>{'</t><t>'.join(text.filter(is_coded).to_pylist())}</t></a>")
        text = pc.replace_with_mask(text, is_coded, pa.array([node.text for node in nodes]))
    return text


def _tags(piece: bytes) -> tuple[Positions, NDArray[np.uint8]]:
    """Where each tag starts, and the first letter in it."""
    tags = np.flatnonzero(as_array(piece) == ord("<"))
    return tags, as_array(piece).take(tags + 1)


def _numbers(piece: bytes, starts: Positions, signs: str, zero: int) -> tuple[Positions, Positions]:
    """The numbers that are written at these places, and where each ends. `zero` stands for 0."""
    numbers, base = np.zeros(len(starts), np.int64), len(signs)
    while True:
        characters = as_array(piece).take(starts)
        if not (goes_on := characters - np.uint8(ord(signs[0])) < base).any():
            return numbers, starts
        numbers = np.where(goes_on, numbers * base + (characters - np.uint8(zero)), numbers)
        starts = starts + goes_on


def _form(cell: Element) -> tuple[str, int]:
    return cell.get("t", "n"), int(cell.get("s") or 0)


def _cut_rows(piece: bytes) -> StoredCells | None:
    if not _is_plain(piece, _PLAIN_ROWS):
        return None
    tags, letters = _tags(piece)
    values = np.flatnonzero((letters == ord("v")) | (letters == ord("t")))
    is_cell = letters == ord("c")
    cells = np.flatnonzero(is_cell).take(np.cumsum(is_cell).take(values) - 1)
    starts = tags.take(cells) + len('<c r="')
    columns, starts = _numbers(piece, starts, ascii_uppercase, ord("A") - 1)
    rows, starts = _numbers(piece, starts, digits, ord("0"))
    rests = spans(piece, starts + 1, tags.take(cells + 1) - starts - 1, None).dictionary_encode()
    forms = [_form(fromstring(b"<c%s</c>" % rest)) for rest in rests.dictionary.to_pylist()]
    found = _contents(piece, tags, values)
    return StoredCells(rows, columns - 1, np.asarray(rests.indices), forms, found)


def _rich_text(node: Element) -> str:
    """Without the hints at how to pronounce it."""
    return "".join(t.text or "" for t in (*node.iterfind("{*}t"), *node.iterfind("{*}r/{*}t")))


def read_cells(stream: IO[bytes], is_calculated: bool) -> Iterator[StoredCells]:
    """Whole rows at a time."""
    # A row or a cell that does not state its place follows the last.
    number = last = 0

    def parse(rows: list[Element]) -> StoredCells:
        nonlocal number
        places, values, forms = [], [], dict[tuple[str, int], int]()
        for row in rows:
            number, column = int(float(row.get("r") or number + 1)), 0
            for cell in (node for node in row if node.tag.rpartition("}")[2] == "c"):
                letters = cell.get("r", "").rstrip(digits)
                column = column_index_from_string(letters) if letters else column + 1
                texts = {node.tag.rpartition("}")[2]: node for node in cell}
                if "is" in texts or "v" in texts:
                    places.append((number, column - 1, forms.setdefault(_form(cell), len(forms))))
                    values.append(
                        _rich_text(texts["is"]) if "is" in texts else texts["v"].text or ""
                    )
        found = np.array(places, np.int64).reshape(-1, 3).T
        return StoredCells(found[0], found[1], found[2], list(forms), pa.array(values, pa.string()))

    pieces = _pieces(stream, b"row")
    pieces = pieces if is_calculated else map(_without_formulas, pieces)
    for cells in _read(pieces, "sheetData", "row", _cut_rows, parse):
        if not (is_there := mask(pc.not_equal(cells.values, ""))).all():
            rows, columns, form_numbers = (each[is_there] for each in cells[:3])
            cells = StoredCells(
                rows, columns, form_numbers, cells.forms, cells.values.filter(is_there)
            )
        if len(cells.rows):
            if cells.rows[0] <= last or (np.diff(cells.rows) < 0).any():
                raise ValueError("its rows are out of order")
            last = int(cells.rows[-1])
            number = max(number, last)
            yield cells


def _cut_texts(piece: bytes) -> pa.Array | None:
    if not _is_plain(piece, _PLAIN_TEXTS):
        return None
    tags, letters = _tags(piece)
    return _contents(piece, tags, np.flatnonzero(letters == ord("t")))


def read_shared_text(stream: IO[bytes]) -> pa.Array:
    def parse(items: list[Element]) -> pa.Array:
        return pa.array(map(_rich_text, items), pa.string())

    texts = _read(_pieces(stream, b"si"), "sst", "si", _cut_texts, parse)
    return pa.chunked_array(list(texts), pa.string()).combine_chunks()
