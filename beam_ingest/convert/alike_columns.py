"""Converts columns of one kind as one array.

A batch has a bounded size, so a wide one has few rows. Column by column, the fixed cost of each
step would make a load's time grow with the square of its width.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np
import pyarrow as pa

from beam_ingest.convert.values import convert
from beam_ingest.model.batch import ValueFormat
from beam_ingest.model.data_types import SCALAR_TYPES
from beam_ingest.model.spec import Column

# With more rows, a column repays the fixed cost by itself.
MOST_ROWS = 5_000
_JOINED_TYPES = set(SCALAR_TYPES) - {"string", "bytes", "json"}


def _kind(column: Column, values: pa.Array, value_format: ValueFormat) -> Hashable:
    """All that `convert` goes by."""
    name = column.name
    declared = column.data_type, column.format, column.timezone
    settled = value_format.day_first.get(name), value_format.currency.get(name)
    return values.type, *declared, *settled, name in value_format.epoch_millis


def convert_alike(
    columns: Iterable[tuple[Column, pa.Array]], value_format: ValueFormat, is_local: bool
) -> dict[str, pa.Array]:
    """By name, some of the columns in which no value is bad or in doubt."""
    groups = defaultdict[Hashable, list[tuple[Column, pa.Array]]](list)
    for column, values in columns:
        has_steps = values.type == pa.string() or pa.types.is_temporal(values.type)
        may_join = column.data_type in _JOINED_TYPES and not column.mask
        if has_steps and may_join and 0 < len(values) <= MOST_ROWS:
            groups[_kind(column, values, value_format)].append((column, values))
    converted = {}
    for group in (group for group in groups.values() if len(group) > 1):
        joined = pa.concat_arrays(values for _, values in group)
        typed, bad, doubts = convert(joined, group[0][0], value_format, is_local)
        is_flawed = np.zeros(len(joined), bool)
        for flaws in (*doubts.values(), *([] if bad is None else [bad])):
            is_flawed |= flaws
        count = len(joined) // len(group)
        flawed = set(np.flatnonzero(is_flawed) // count)
        for number, (column, _) in enumerate(group):
            if number not in flawed:
                converted[column.name] = typed.slice(number * count, count)
    return converted
