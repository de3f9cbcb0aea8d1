"""The comparison of two tables, on both warehouses, with its SQL read by Google's analyzer."""

import os
import random
from collections import Counter
from contextlib import contextmanager
from itertools import product
from unittest import mock

import pytest

from weir.diff.compare import Options, Table, compare
from weir.project.settings import load_settings
from weir.sql import Relation
from weir.warehouse import connect

OLD, NEW = Relation("d", "old"), Relation("d", "t")
POINT, SQUARE = "st_geogpoint(1, 2)", "st_geogfromtext('polygon((0 0, 1 0, 1 1, 0 1, 0 0))')"
PAIR = "struct<a string, b string>"
# By type: values of which no two are the same.
VALUES = {
    "int64": ["null", "0", "9007199254740992", "9007199254740993"],
    "float64": ["null", "cast('nan' as float64)", "cast('inf' as float64)", "0.3", "0.1 + 0.2"],
    "string": ["null", "''", "'null'", "'a'", "'A'", "'a '"],
    "numeric": ["null", "numeric '1'", "numeric '1.000000001'"],
    "bytes": ["null", "b''", r"b'\xff'"],
    "timestamp": ["null", "timestamp '2024-01-01'", "timestamp '2024-01-01 00:00:00.000001'"],
    "array<string>": ["[]", "['']", "['a', 'b']", "['b', 'a']", "['a,b']", """['a","b']"""],
    PAIR: ["null", *(f"{PAIR}({v})" for v in ("null, null", "'a', null", "null, 'a'"))],
    "array<struct<x float64, j json>>": [
        "[]",
        *(
            f"[struct<x float64, j json>({v})]"
            for v in ("null, null", "cast('nan' as float64), null", "null, json '[1]'")
        ),
    ],
    "json": ["null", "json 'null'", "json '\"null\"'", "json '{\"a\": 1}'", "json '{\"a\": 2}'"],
}


@contextmanager
def connected(project):
    with mock.patch.dict(os.environ, project.env), connect(load_settings(project.root)) as found:
        found.create_dataset("d")
        yield found


@pytest.fixture
def local(project):
    with connected(project) as found:
        yield found


@pytest.fixture
def checked(analyzed, project):
    """It fails a query that Google's analyzer refuses."""
    with connected(project) as found:
        yield found
    assert any("_old" in sql for sql in analyzed)


@pytest.fixture
def cloud(cloud_project):
    with connected(cloud_project) as found:
        yield found


def diff(warehouse, old, new, *keys, **options):
    """A side is its columns' definitions, and then its rows."""
    for table, (columns, *rows) in ((OLD, old), (NEW, new)):
        warehouse.rows(f"create or replace table {table} ({columns})")
        if rows:
            warehouse.rows(f"insert into {table} values ({'), ('.join(rows)})")
    return compare(warehouse, "t", Table(OLD), Table(NEW), keys, Options(**options))


def counts(found):
    return found.rows_added, found.rows_removed, found.rows_changed


@pytest.mark.slow
@pytest.mark.parametrize("name", ["checked", "cloud"])
def test_values_of_every_type_equal_only_themselves(name, request):
    warehouse = request.getfixturevalue(name)
    most = max(map(len, VALUES.values()))
    pairs = [(a, b) for a in range(most) for b in range(most)]
    columns = "t int64, " + ", ".join(f"c{n} {kind}" for n, kind in enumerate(VALUES))

    def side(which):
        picked = ([each[p[which] % len(each)] for each in VALUES.values()] for p in pairs)
        return [columns, *(", ".join([str(id), *row]) for id, row in enumerate(picked))]

    found = diff(warehouse, side(0), side(1), ["t"])
    assert counts(found) == (0, 0, len(pairs) - most)
    assert {column.name: column.rows_changed for column in found.columns} == {
        f"c{n}": sum((a - b) % len(each) != 0 for a, b in pairs)
        for n, each in enumerate(VALUES.values())
    }
    whole = compare(warehouse, "t", Table(OLD), Table(NEW))
    assert counts(whole) == (len(pairs) - most, len(pairs) - most, 0)
    # As a key, too, every value equals itself.
    same = compare(warehouse, "t", Table(OLD), Table(OLD), [list(warehouse.columns(OLD))])
    assert same.is_same and same.rows_matched == len(pairs)


def test_rows_are_matched_by_the_first_key_that_both_have(local):
    old = ["id int64, name string, price int64, gone bool", "1, 'a', 5, true", "2, 'b', 6, true"]
    new = ["id int64, Name string, price int64, code int64", "2, 'B', 6, 1", "3, null, 7, 2"]
    found = diff(local, old, new, ["code"], ["ID"])
    assert (found.key, counts(found)) == (["id"], (1, 1, 1))
    assert (found.columns_added, found.columns_removed) == (["code"], ["gone"])
    assert found.columns_changed == ["name"]
    assert found.added == [{"id": 3, "name": None, "price": 7}]
    assert found.removed == [{"id": 1, "name": "a", "price": 5}]
    assert [tuple(vars(each).values()) for each in found.changed] == [({"id": 2}, "name", "b", "B")]

    assert counts(diff(local, old, new, ["id"], exclude=["NAME"])) == (1, 1, 0)
    assert "--key code" in diff(local, old, new, key=["code"]).error
    assert counts(compare(local, "t", None, Table(NEW), [["id"]])) == (2, 0, 0)


@pytest.mark.slow
def test_random_tables_with_null_and_repeated_keys(local):
    chance = random.Random(15)
    for _ in range(8):
        possible = list(product(["null", *"1234"], ["null", *"12"]))
        old, new = (chance.choices(possible, k=chance.randrange(8)) for _ in range(2))
        most = Counter(k for k, _ in old) | Counter(k for k, _ in new)
        repeated = {k for k in most if most[k] > 1}
        a, b = ({k: v for k, v in rows if k not in repeated} for rows in (old, new))
        x, y = (Counter(row for row in rows if row[0] in repeated) for rows in (old, new))
        sides = [["k int64, v int64", *map(", ".join, rows)] for rows in (old, new)]
        found = diff(local, *sides, ["k"])
        assert counts(found) == (
            len(b.keys() - a.keys()) + (y - x).total(),
            len(a.keys() - b.keys()) + (x - y).total(),
            sum(a[k] != b[k] for k in a.keys() & b.keys()),
        )
        assert bool(found.notes) == bool(repeated)
        x, y = Counter(old), Counter(new)
        whole = compare(local, "t", Table(OLD), Table(NEW))
        assert counts(whole) == ((y - x).total(), (x - y).total(), 0)


# Each type with a value that the other equals, and one that it does not.
RETYPED = [
    ("int64", "1000000000000000", "9007199254740993", "float64", "1e15", "9007199254740992"),
    ("numeric", "0.00001", "0", "float64", "1e-5", "1e-12"),
    ("int64", "7", "7", "string", "'7'", "'07'"),
    ("date", "'2024-01-31'", "'2024-01-31'", "datetime", "'2024-01-31'", "'2024-01-31 01:00:00'"),
    ("array<int64>", "[1]", "[1]", "array<numeric>", "[numeric '1']", "[numeric '1.5']"),
    (
        *("struct<a int64, b int64>", "(1, 2)", "(1, 2)"),
        *("struct<b int64, c int64, a int64>", "(2, 9, 1)", "(1, 9, 2)"),
    ),
]


@pytest.mark.slow
def test_a_changed_type_changes_only_the_rows_whose_value_it_changes(checked):
    old, new = (
        [
            ", ".join(["id int64", *(f"c{n} {each[at]}" for n, each in enumerate(RETYPED))]),
            *(", ".join([str(row), *(each[at + row] for each in RETYPED)]) for row in (1, 2)),
        ]
        for at in (0, 3)
    )
    found = diff(checked, old, new, ["id"])
    assert [column.rows_changed for column in found.columns] == [1] * len(RETYPED)
    assert {each.key["id"] for each in found.changed} == {2}
    assert counts(compare(checked, "t", Table(OLD), Table(NEW))) == (1, 1, 0)


def test_geographies_and_the_last_digits_of_floats(local):
    columns = "id int64, g geography, x float64"
    old = [columns, f"1, {SQUARE}, 0.3", f"2, {POINT}, 1", "3, null, 0"]
    new = [columns, f"1, {SQUARE}, 0.1 + 0.2", f"2, {SQUARE}, 2", "3, null, -0.0"]
    found = diff(local, old, new, ["id"])
    assert [(c.name, c.rows_changed, c.rows_rounded) for c in found.columns] == [
        ("g", 1, 0),
        ("x", 2, 1),
    ]
    assert found.changed[0].before == "POINT (1 2)"


@pytest.mark.slow
def test_bigquery_accepts_the_queries_for_repeated_keys_and_rare_types(checked, monkeypatch):
    old = ["k int64, v interval, r range<date>", "1, null, null", "1, interval 1 day, null"]
    assert counts(diff(checked, old, old[:2], ["k"])) == (0, 1, 0)
    # With BigQuery's spelling of a geography, which locally takes only points and lines.
    monkeypatch.setattr("weir.diff.compare.DuckWarehouse", type(None))
    old, new = (["k int64, g array<geography>", f"1, [{each}]"] for each in (POINT, ""))
    assert counts(diff(checked, old, new, ["k"])) == (0, 0, 1)
