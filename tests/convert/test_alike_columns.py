"""Columns that are converted as one array come out as they do apart."""

import random

import pyarrow as pa
import pytest

from beam_ingest.convert import alike_columns
from beam_ingest.convert.rows import type_batch
from beam_ingest.model.batch import Batch, ValueFormat
from tests.support.reading import plan_file

BERLIN = {"timezone": "Europe/Berlin"}
# A column takes its values from one of the lists.
NUMBERS = [["1", "-20", None], ["1.5", "0.125"], ["$1.50", "2"], ["€3", "£4"], ["5.12346E+12", "x"]]
MOMENTS = [
    ["2024-03-04", " 2024-03-05 ", ""],
    ["13/03/2024", "04/03/2024"],
    ["03/13/2024", "04/03/2024"],
    ["04/03/2024"],
    ["2024-03-04 10:00:00.123456789", "2024-03-31 02:30", "2024-03-04T10:00:00+01:00"],
]


@pytest.mark.parametrize(
    ("kinds", "choices"),
    [
        (["int64", "numeric", "bignumeric", "float64", "bool"], NUMBERS),
        (["date", ("date", {"format": "%d/%m/%Y"}), "timestamp", ("timestamp", BERLIN)], MOMENTS),
    ],
    ids=["numbers", "moments"],
)
def test_rows_and_rejects_are_the_same(tmp_path, monkeypatch, kinds, choices):
    (tmp_path / "a.csv").touch()
    chance, kept = random.Random(1), 0
    for _ in range(150):
        few = chance.sample(kinds, 2)
        columns = {f"c{number}": chance.choice(few) for number in range(4)}
        table = plan_file(tmp_path / "a.csv", columns).table
        cells = {name: chance.choices(chance.choice(choices), k=3) for name in columns}
        batch = Batch(pa.table(cells, pa.schema((name, pa.string()) for name in cells)))
        outcomes = []
        for most_rows in (3, 0):
            monkeypatch.setattr(alike_columns, "MOST_ROWS", most_rows)
            cuts = []
            rows, rejects = type_batch(batch, table, cuts.append, is_local=True)
            outcomes.append((rows.to_pylist(), rejects.to_pylist(), cuts))
        assert outcomes[0] == outcomes[1]
        kept += len(rows)
    assert kept > 10


def test_a_flaw_leaves_out_only_its_own_column(tmp_path):
    (tmp_path / "a.csv").touch()
    table = plan_file(tmp_path / "a.csv", dict.fromkeys("abc", "int64")).table
    given = list(
        zip(table.columns, map(pa.array, (["1", "2"], ["3", "x"], ["5", ""])), strict=True)
    )
    converted = alike_columns.convert_alike(given, ValueFormat(), is_local=True)
    assert {name: values.to_pylist() for name, values in converted.items()} == {
        "a": [1, 2],
        "c": [5, None],
    }
