"""Arrays, structs and bignumerics in the raw table."""

import json
import sys
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.support.reading import avro, parquet
from tests.support.shop import change

pytestmark = pytest.mark.slow

BIG = "12345678901234567890.123456789012345678"
ORDER = "struct<`from` bytes, items array<struct<n bignumeric, extra json, at array<timestamp>>>>"
GROWN = ORDER.replace("array<timestamp>>>>", "array<timestamp>, tags array<string>>>, note string>")


def order(number, **more):
    items = [{"n": BIG, "extra": {"a": number}, "at": ["2024-01-01T00:00:00+00:00"]}]
    return {"from": "AP8=", "items": items, **more}


def lines(*records):
    return "\n".join(map(json.dumps, records))


def test_values_arrive_exactly_and_a_struct_gains_fields(either_project):
    project, columns = either_project, {"id": "int64", "big": "BIGNUMERIC", "v": ORDER}
    project.declare(columns, mode="merge", key=["id"], deletes="keep")
    first = project.deliver(
        "orders_1.jsonl", lines({"id": 1, "big": BIG, "v": order(1)}, {"id": 2})
    )
    project.ingest()
    first.unlink()
    project.declare(columns | {"v": GROWN}, mode="merge", key=["id"], deletes="keep")
    project.deliver("orders_2.jsonl", lines({"id": 3, "big": 1, "v": order(3, note="new")}))
    project.ingest()

    assert project.query(
        """select id, big, v is null, v.note, to_hex(v.from), item.n,
            json_value(item.extra.a), item.at[offset(0)], coalesce(array_length(item.tags), 0)
        from raw_shop.orders left join unnest(v.items) as item order by id"""
    ) == [
        (1, BIG, False, None, "00ff", BIG, "1", "2024-01-01T00:00:00+00:00", 0),
        (2, None, True, None, None, None, None, None, 0),
        (3, "1", False, "new", "00ff", BIG, "3", "2024-01-01T00:00:00+00:00", 0),
    ]


@pytest.mark.parametrize("as_on_bigquery", [True, False])
def test_rows_without_a_key_are_told_apart_by_their_nested_values(project, request, as_on_bigquery):
    if as_on_bigquery:
        request.getfixturevalue("analyzed")
    project.env["WEIR_CONN_SHOP"] = "sqlite:///shop.db"
    rows = ", ".join(f"({n // 4}, '{json.dumps(order(n, note='x'))}')" for n in range(5))
    change(project, f"create table orders (day int, v text); insert into orders values {rows}")

    def declare(kind):
        ingest = {"database": {"connection": "shop"}, "cursor": "day", "deletes": "keep"}
        project.declare({"day": "int64", "v": kind}, **ingest)

    declare(ORDER)
    assert "v.note" in project.ingest().text
    change(project, "delete from orders where rowid = 2")
    declare(GROWN)
    project.ingest()
    change(project, "delete from orders where rowid = 3")
    project.ingest("--verify")
    assert project.query(
        """select json_value(v.items[offset(0)].extra.a), v.note, _file = '(missing)'
        from raw_shop.orders order by 1"""
    ) == [
        ("0", "x", False),
        ("1", None, True),
        ("2", "x", True),
        ("3", "x", False),
        ("4", "x", False),
    ]


def test_an_array_that_is_declared_later_is_empty_in_earlier_rows(project):
    project.declare({"id": "int64"})
    project.deliver("orders_1.csv", "id\n1")
    project.ingest()
    project.declare({"id": "int64", "tags": "array<string>", "s": "struct<a int64>"})
    project.deliver("orders_2.csv", 'id,tags,s\n2,"[""a""]",{}')
    project.ingest()
    assert project.rows() == [(1, [], None), (2, ["a"], {"a": None})]

    project.declare({"id": "int64", "tags": "array<string>", "s": "struct<b date, a int64>"})
    assert "gain fields only at its end" in project.ingest(status=1).text
    project.declare({"tags": "array<string>"}, mode="merge", key=["tags"])
    assert "which key cannot use" in project.ingest(status=2).text


def test_add_proposes_the_types_that_a_file_states(project):
    wide = pa.decimal256(65, 30)
    columns = {
        "tags": [["a"]],
        "gaps": [[1, None]],
        "grid": [[[1]]],
        "owner": [{"user-id": 1, "roles": ["a"]}],
        "labels": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
        "wide": pa.array([Decimal(BIG)], wide),
        "wider": pa.array([Decimal("1e-30")], wide),
    }
    project.write("a.parquet", parquet(columns))
    node = {
        "type": "record",
        "name": "node",
        "fields": [{"name": "next", "type": ["null", "node"]}],
    }
    project.write("b.avro", avro([{"name": "n", "type": node}], [{"n": {"next": {"next": None}}}]))
    project.weir("add", "shop.a", "a.parquet")
    project.weir("add", "shop.b", "b.avro")
    project.ingest()
    assert project.query(
        """select data_type from raw_shop.INFORMATION_SCHEMA.COLUMNS
        where not starts_with(column_name, '_') order by table_name, ordinal_position"""
    ) == [
        ("ARRAY<STRING>",),
        ("JSON",),
        ("JSON",),
        ("STRUCT<user_id INT64, roles ARRAY<STRING>>",),
        ("ARRAY<STRUCT<key STRING, value INT64>>",),
        ("BIGNUMERIC",),
        ("STRING",),
        ("STRUCT<next JSON>",),
    ]


def test_the_deepest_type_loads_and_is_compared(project):
    kind, value = "json", 1
    for _ in range(15):
        kind, value = f"array<struct<a {kind}>>", [{"a": value}]
    project.declare({"id": "int64", "v": kind}, deletes="keep")
    limit = sys.getrecursionlimit()
    try:
        for other in (2, 3):
            project.deliver("orders.jsonl", lines({"id": 1, "v": value}, {"id": other}))
            project.ingest()
    finally:
        sys.setrecursionlimit(limit)
    lengths = project.query("select id, array_length(v) from raw_shop.orders order by id")
    assert lengths == [(1, 1), (2, 0), (3, 0)]
