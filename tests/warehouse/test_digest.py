"""The local warehouse's digest of a row's values."""

from contextlib import closing

import pytest

from weir.warehouse.duck import DuckWarehouse

NO_TEXT, NO_BYTES = "cast(null as string)", "cast(null as bytes)"


@pytest.fixture
def count_digests(tmp_path):
    def count(*rows):
        return len(set(*warehouse.rows(f"select {', '.join(map(warehouse.digest, rows))}")))

    with closing(DuckWarehouse(tmp_path / "warehouse.duckdb")) as warehouse:
        yield count


@pytest.mark.parametrize(
    "values",
    [
        [NO_TEXT, "''", "'null'", "'a'", "'A'", "'aa'", "'a '", r"'a\x00'", r"'\x00'", r"'\x01'"],
        [NO_BYTES, "b''", r"b'\x00'", r"b'\x01'", r"b'\x00\x00'", r"b'\x01\x00'", r"b'\xff'"],
        ["cast(null as float64)", "0.0", "0.3", "0.1 + 0.2", "cast('nan' as float64)"],
        ["cast(null as numeric)", "numeric '0'", "numeric '-0.000000001'", "numeric '1e20'"],
    ],
    ids=["string", "bytes", "float64", "numeric"],
)
def test_no_two_pairs_of_values_share_a_digest(count_digests, values):
    pairs = [(first, second) for first in values for second in values]
    assert count_digests(*pairs) == len(pairs)


def test_floats_that_are_spelt_alike_share_one(count_digests):
    assert count_digests(["0.0"], ["cast('-0' as float64)"]) == 1
    assert count_digests(["cast('nan' as float64)"], ["-cast('nan' as float64)"]) == 1
