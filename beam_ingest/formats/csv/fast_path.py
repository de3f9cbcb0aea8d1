"""Delimited text that keeps to RFC 4180, parsed by Arrow straight into its final types."""

import math
import re
from collections.abc import Mapping
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from beam_ingest.convert.numbers import NUMBER_TYPES
from beam_ingest.convert.text import mask, text_bytes, unchunked
from beam_ingest.formats.csv.header_rows import may_repeat_header
from beam_ingest.formats.csv.layout import Layout
from beam_ingest.formats.csv.quotes import Quotes
from beam_ingest.formats.lines import BOM, Bytes, as_array
from beam_ingest.formats.nulls import trimmed
from beam_ingest.model.batch import POINT
from beam_ingest.model.schema import ARROW_TYPES
from beam_ingest.model.spec import Column, TableSpec

# After so many columns have failed in one chunk, all of it is read as text.
_TYPED_TRIES = 2
_FAILED_COLUMN = re.compile(r"In CSV column #(\d+):")


def _holds_hex(data: Bytes) -> bool:
    """Whether a cell may start with 0x, which Arrow would read as an integer and wrap round."""
    array = as_array(data)
    for letter, start in product((letter for letter in b"xX" if letter in data), (0, 1)):
        pairs = array[start : start + (len(array) - start) // 2 * 2].view("<u2")
        if (is_found := pairs == letter << 8 | ord("0")).any():
            zeros = start + 2 * np.flatnonzero(is_found)
            if zeros[0] == 0 or not array[zeros - 1].tobytes().isalnum():
                return True
    return False


def _parsed_type(column: Column, layout: Layout, holds_hex: bool) -> pa.DataType:
    value_format = layout.value_format
    if column.data_type == "int64":
        is_direct = not holds_hex
    elif column.data_type in NUMBER_TYPES:  # Arrow would wrap a wide numeric round
        is_open = (
            layout.is_long and value_format.needs_decimal and POINT not in value_format.settled
        )
        is_direct = value_format.reads_point and not is_open and column.data_type == "float64"
    else:
        is_iso = not column.format and column.name not in value_format.day_first
        is_direct = is_iso and column.data_type in ("date", "datetime", "time")
    return ARROW_TYPES[column.data_type] if is_direct else pa.string()


def _read(
    data: Bytes, layout: Layout, table: TableSpec, is_quoted: bool, types: Mapping[int, pa.DataType]
) -> dict[str, pa.Array]:
    cells = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(
            column_names=list(map(str, range(layout.header.width))),
            block_size=len(data) + 1,
            use_threads=False,
        ),
        csv.ParseOptions(
            delimiter=layout.dialect.delimiter,
            quote_char=layout.dialect.quote if is_quoted else False,
        ),
        csv.ConvertOptions(
            column_types={str(position): kind for position, kind in types.items()},
            include_columns=list(map(str, types)),
            null_values=["", *table.ingest.csv.null_values],
            strings_can_be_null=True,
            check_utf8=not data.isascii(),
        ),
    )
    by_position = dict(zip(types, map(unchunked, cells.columns), strict=True))
    return {name: by_position[position] for name, position in layout.header.positions.items()}


def _needs_text(columns: Mapping[str, pa.Array], layout: Layout, table: TableSpec) -> bool:
    """Whether the numbers' own text has more to tell than their values."""
    numbers = [
        columns[c.name] for c in table.columns if c.data_type in NUMBER_TYPES and c.name in columns
    ]
    floats = (values for values in numbers if values.type == pa.float64())
    if not all(math.isfinite(pc.sum(values).as_py() or 0) for values in floats):
        return True  # 1e999 is not infinity
    # The 1.5 of one column settles the 1,234 of another.
    texts = (values for values in numbers if values.type == pa.string())
    is_open = layout.value_format.decimal is None and layout.value_format.reads_point
    return is_open and any(ord(",") in text_bytes(values) for values in texts)


def _read_typed(
    data: Bytes, layout: Layout, table: TableSpec, is_quoted: bool, unparsed: set[int]
) -> dict[str, pa.Array]:
    positions, holds_hex = layout.header.positions, _holds_hex(data)
    types = {
        positions[column.name]: _parsed_type(column, layout, holds_hex)
        for column in table.columns
        if column.name in positions
    }
    all_text = dict.fromkeys(types, pa.string())
    is_shared = len(types) < len(positions)  # two columns read one cell
    for _ in range(0 if is_shared else _TYPED_TRIES):
        types |= dict.fromkeys(types.keys() & unparsed, pa.string())
        try:
            columns = _read(data, layout, table, is_quoted, types)
        except pa.ArrowInvalid as error:
            if not (failed := _FAILED_COLUMN.match(str(error))):
                raise
            unparsed.add(int(failed[1]))
            continue
        if not _needs_text(columns, layout, table):
            return columns
        break
    return _read(data, layout, table, is_quoted, all_text)


def _has_empty_row(rows: pa.Table) -> bool:
    if not all(values.null_count for values in rows.columns):
        return False
    return bool(np.logical_and.reduce([mask(cell.is_null()) for cell in rows.columns]).any())


def parse_fast(
    data: Bytes, quotes: Quotes, layout: Layout, table: TableSpec, unparsed: set[int]
) -> pa.Table | None:
    """None where Arrow fails, or might cut the text otherwise than we do.

    `unparsed` gathers the positions that Arrow could not type, to leave as text in later chunks.
    """
    if not quotes.is_regular or data.startswith(BOM.encode()):  # Arrow would drop the mark
        return None
    try:
        columns = _read_typed(data, layout, table, len(quotes.opens) > 0, unparsed)
    except pa.ArrowInvalid:
        return None
    for name, values in columns.items():
        if values.type == pa.string() and text_bytes(values).min(initial=255) <= ord(" "):
            columns[name] = trimmed(values, table.ingest.csv)
    rows = pa.table(columns)
    has_header = may_repeat_header(rows, layout.header, table.ingest.csv.trim, layout.dialect.quote)
    return None if has_header or _has_empty_row(rows) else rows
