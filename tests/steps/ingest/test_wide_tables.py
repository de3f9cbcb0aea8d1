"""Tables of many columns, whose rows the local warehouse compares by their numbers."""

import pytest

pytestmark = pytest.mark.slow
NAMES = [f"c{number}" for number in range(120)]


def row(number, last="same"):
    return (str(number), *["x"] * (len(NAMES) - 2), last)


@pytest.mark.parametrize("linked_from_bytes", [0, 1 << 30], ids=["linked", "copied"])
def test_a_wide_file_is_corrected_and_its_lost_rows_are_noticed(
    project, monkeypatch, linked_from_bytes
):
    def deliver(*rows):
        project.deliver("orders.csv", "\n".join(map(",".join, [NAMES, *rows])))

    monkeypatch.setattr("weir.warehouse.duck_staging.LINKED_FROM_BYTES", linked_from_bytes)
    project.declare(dict.fromkeys(NAMES, "string"))
    deliver(row(1), row(2), row(2), row(3))
    project.ingest()
    deliver(*(corrected := [row(1, "corrected"), row(2), row(2), row(3)]))
    project.ingest()
    assert project.rows() == corrected

    deliver(row(4), row(5))
    assert "no longer holds 4 of the stored rows" in project.ingest(status=1).err
    project.declare(dict.fromkeys(NAMES, "string"), deletes="keep")
    project.ingest()
    assert project.rows() == [*corrected, row(4), row(5)]


def test_a_file_of_more_columns_than_an_expression_may_be_deep_is_corrected(project):
    names = [f"c{number}" for number in range(1100)]
    project.declare(dict.fromkeys(names, "int64"), deletes="mirror")
    for value in (1, 2):
        project.deliver("orders_1.csv", f"{','.join(names)}\n{','.join([str(value)] * 1100)}")
        project.ingest()
    assert project.query("select c0, c1099 from raw_shop.orders") == [(2, 2)]
