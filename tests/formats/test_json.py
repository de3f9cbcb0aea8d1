import json
from decimal import Decimal

import pytest

from tests.support.reading import read

COLUMNS = {
    "order_id": "int64",
    "price": "numeric",
    "city": ("string", {"from": "to.city"}),
    "tags": ("json", {"optional": True}),
}
RECORDS = [
    '{"orderId": 9007199254740993, "price": 12345678901234567.123456789,'
    ' "to": {"city": "K\\u00f6ln \\"Süd\\""}, "tags": [1.10, "a"]}',
    '{"order_id": "2", "price": null, "to": null}',
]
ROWS = [
    (2**53 + 1, Decimal("12345678901234567.123456789"), 'Köln "Süd"', '[1.10, "a"]'),
    (2, None, None, None),
]


@pytest.mark.parametrize(
    ("name", "content", "ingest"),
    [
        ("a.json", f"[{','.join(RECORDS)}]", {}),
        (
            "a.json",
            f'\ufeff {{"data": {{"rows": [{",".join(RECORDS)}]}}}}',
            {"records": "data.rows"},
        ),
        ("a.json", "\n".join(RECORDS), {}),
        ("a.jsonl", "\ufeff" + "\r\n\r\n".join(RECORDS) + "\r\n", {}),
        ("a.ndjson", "\n".join(RECORDS), {}),
        ("a.txt", "\n".join(RECORDS), {"format": "ndjson"}),
    ],
)
def test_values_arrive_exactly(tmp_path, name, content, ingest):
    found = read(tmp_path, content, COLUMNS, name=name, **ingest)
    assert (found.rows, found.rejects, found.stats.error) == (ROWS, [], None)


def test_a_column_can_come_from_the_top_of_the_document(tmp_path):
    columns = {"id": "int64", "batch": ("string", {"from": "$.meta.batch"})}
    content = '{"meta": {"batch": "b7"}, "rows": [{"id": 1, "x": 0}, {"id": 2}]}'
    found = read(tmp_path, content, columns, name="a.json", records="rows")
    assert (found.rows, found.stats.undeclared) == ([(1, "b7"), (2, "b7")], ("x",))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"id": 1}\n\n{"id": 1.5}\n7\n'),
        ("a.json", '[{"id": 1},\n\n{"id": 1.5},\n7\n]'),
    ],
)
def test_rejects_carry_line_and_text(tmp_path, name, content):
    found = read(tmp_path, content, {"id": "int64"}, name=name)
    assert found.rows == [(1,)]
    assert [(r["line"], r["raw"]) for r in found.rejects] == [(3, '{"id": 1.5}'), (4, "7")]


@pytest.mark.usefixtures("tiny_shards")
def test_a_key_may_be_absent_from_most_of_a_split_file(tmp_path):
    content = '{"id": 1}\n' * 100 + '{"id": 2, "note": "x"}'
    found = read(tmp_path, content, {"id": "int64", "note": "string"}, name="a.jsonl")
    assert found.shards > 2
    assert (found.rows, found.stats.error) == ([(1, None)] * 100 + [(2, "x")], None)


def test_records_with_keys_of_their_own_take_no_column_each(tmp_path):
    content = "".join(f'{{"id": {n}, "seen": {{"user_{n}": 1}}}}\n' for n in range(6000))
    found = read(tmp_path, content, {"id": "int64"}, name="a.jsonl")
    assert (len(found.rows), found.stats.undeclared) == (6000, ("seen",))


def test_a_key_that_first_comes_late_is_named(tmp_path):
    content = '{"id": 1, "tags": [1.10]}\n' * 3000 + '{"id": 2, "late": 0}'
    found = read(tmp_path, content, {"id": "int64", "tags": "json"}, name="a.jsonl")
    assert (found.rows[-2:], found.stats.undeclared) == ([(1, "[1.10]"), (2, None)], ("late",))


@pytest.mark.parametrize(
    ("late", "expected"),
    [
        (b'{"id": 2, "v": {"b": 1.10}}', [(2, '{"b": 1.10}'), ()]),
        (b'{"id": 2, "v": "b", "late": null}', [(2, '"b"'), ("late",)]),
        (b'{"id": 2, "v": ["\xf6"]}', "line 3001: byte 0xF6"),
    ],
)
def test_json_may_change_its_shape(tmp_path, late, expected):
    content = b'{"id": 1, "v": [1]}\n' * 3000 + late
    found = read(tmp_path, content, {"id": "int64", "v": "json"}, name="a.jsonl")
    error = found.stats.error
    assert (error[:20] if error else [found.rows[-1], found.stats.undeclared]) == expected


def test_a_field_of_a_struct_may_first_come_late(tmp_path):
    content = '{"s": {"a": 1}, "other": [1]}\n' * 3000 + '{"s": {"b": 2}, "other": {}}'
    found = read(tmp_path, content, {"s": "struct<a int64, b int64>"}, name="a.jsonl")
    assert found.rows[-2:] == [({"a": 1, "b": None},), ({"a": None, "b": 2},)]


def test_json_lines_of_nothing_but_a_line_break(tmp_path):
    found = read(tmp_path, "\n", {"a": "string"}, name="a.jsonl")
    assert (found.rows, found.rejects, found.stats.error) == ([], [], None)


def test_half_an_emoji_rejects_only_its_row(tmp_path):
    found = read(tmp_path, '{"a": "\\ud83d"}\n{"a": "b\\n"}', {"a": "string"}, name="a.jsonl")
    assert (found.rows, len(found.rejects)) == ([("b\n",)], 1)


@pytest.mark.parametrize(
    ("content", "ingest", "words"),
    [
        ('[{"idd": 1}]', {}, "missing column 'id' (nearest: 'idd')"),
        ('[{"id": 1},\n{"id": 2', {}, "line 2"),
        ('{"rows": []}', {"records": "row"}, "Did you mean 'rows'"),
        ('{"rows": 3}', {"records": "rows"}, "no list of records"),
        ("[" * 100_000, {}, "line 1"),
        (b'[{"id": "K\xf6ln"}]', {}, "UTF-8"),
    ],
    ids=range(6),
)
def test_a_document_that_does_not_fit_fails(tmp_path, content, ingest, words):
    assert words in read(tmp_path, content, {"id": "int64"}, name="a.json", **ingest).stats.error


@pytest.mark.parametrize("content", ["", "\ufeff\n", "null", '{"a": null}', '{"a": {"b": null}}'])
def test_nothing_or_a_null_on_the_path_holds_no_records(tmp_path, content):
    found = read(tmp_path, content, {"id": "int64"}, name="a.json", records="a.b")
    assert (found.rows, found.rejects, found.stats.error) == ([], [], None)


@pytest.mark.parametrize(
    ("late", "error", "last"),
    [
        ('"n": 2', None, 2),
        ('"n": null', None, None),
        ('"N": 2', None, 2),
        ('"id": 1', "missing column 'n'", None),
    ],
)
def test_a_declared_key_may_first_come_late(tmp_path, late, error, last):
    content = '{"id": 1}\n' * 4000 + f"{{{late}}}"
    found = read(tmp_path, content, {"id": "int64", "n": "int64"}, name="a.jsonl")
    assert (found.rows[-1][1], found.stats.error and found.stats.error[:18]) == (last, error)


@pytest.mark.parametrize("lines", ['{"a":[1]}{"a":[2]}', '{"a":[\n{}]}{"a":[]}', '{"a":[],}'])
def test_a_line_that_is_not_one_object_is_rejected(tmp_path, lines):
    found = read(tmp_path, '{"a":[{}]}\n' * 4000 + lines, {"a": "json"}, name="a.jsonl")
    assert (found.rows, len(found.rejects)) == ([("[{}]",)] * 4000, len(lines.splitlines()))


KEPT = [
    *("0.10000000000000001", "0.30000000000000004", "3.1415926535897931", "1.7976931348623157e308"),
    *(str(2**64 - 1), str(-(2**63)), "1" + "0" * 25, "1.50000000000000000000", "0e999", "5e-324"),
    *('"1e999"', '["a\\", 1e999"]', '{"b, 1.000000000000000001": 1}', f'["{"[" * 1200}"]'),
    *("[" * 500 + " " + "]" * 500, f"[{'[],' * 600}1]"),
]
NOT_KEPT = [
    *("1.000000000000000001", "1e999", "-1E+999", "1e-999", "1e" + "9" * 30, str(2**64)),
    *(str(-(2**63) - 1), "9007199254740993.0", "99999999999999.99", "1.0000000000000001"),
    *('{"a":[1,1.000000000000000001]}', "[" * 501 + "]" * 501),
]


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.jsonl", lambda values: "".join(f'{{"v": {value}}}\n' for value in values)),
        ("a.json", lambda values: "[" + ",".join(f'{{"v": {value}}}' for value in values) + "]"),
        (
            "a.csv",
            lambda values: "v\n" + "".join('"' + v.replace('"', '""') + '"\n' for v in values),
        ),
    ],
)
def test_json_that_bigquery_would_round_or_refuse_is_rejected(tmp_path, name, write):
    found = read(tmp_path, write(KEPT + NOT_KEPT), {"v": "json"}, name=name)
    assert found.rows == [(value,) for value in KEPT]
    assert ["`string`" in reject["reason"] for reject in found.rejects] == [True] * len(NOT_KEPT)
    as_text = read(tmp_path, write(NOT_KEPT), {"v": "string"}, name=name)
    assert as_text.rows == [(value,) for value in NOT_KEPT]


@pytest.mark.parametrize("kind", ["int64", "numeric"])
@pytest.mark.parametrize("value", ["5.12346E+12", "512346e7", '"5.12346E+12"'])
def test_a_shortened_number_is_rejected(tmp_path, kind, value):
    found = read(tmp_path, f'{{"v": {value}}}', {"v": kind}, name="a.jsonl")
    assert (found.rows, "last digits" in found.rejects[0]["reason"]) == ([], True)


@pytest.fixture(params=["a.json", "a.jsonl"])
def column(request, tmp_path):
    """Reads one column from records."""

    def column(origin, *records, kind="string"):
        lines = list(map(json.dumps, records))
        content = "\n".join(lines) if request.param == "a.jsonl" else f"[{','.join(lines)}]"
        found = read(tmp_path, content, {"v": (kind, {"from": origin})}, name=request.param)
        return found.stats.error or [value for [value] in found.rows]

    return column


def test_two_keys_that_match_one_column_are_refused(column):
    twins = {"UnitPrice": "9.50", "Unit_Price": "950"}
    assert "'UnitPrice' and 'Unit_Price' both match" in column("unit_price", twins)
    assert "'UnitPrice' and 'Unit_Price' both match" in column("a.unit_price", {"a": twins})
    assert column("UnitPrice", twins) == ["9.50"]
    assert column("unit_price", {"UnitPrice": "1"}, {"Unit_Price": "2"}) == ["1", "2"]


def test_a_key_that_stands_beside_the_declared_one_does_not_fill_in_for_it(column):
    assert column("id", {"id": "1", "_id": "a"}, {"_id": "b"}) == ["1", None]


@pytest.mark.parametrize("kind", ["string", "json"])
def test_a_key_with_another_sign_is_another_key(column, kind):
    assert "missing column 'Price ($)'" in column("Price ($)", {"Price (€)": "1"}, kind=kind)


@pytest.mark.parametrize(
    ("origin", "record"),
    [
        ("@odata.id", {"@odata.id": "x"}),
        ("a.b.c", {"a.b": {"c": "x"}}),
        ("a.b.c", {"a": {"b.c": "x"}}),
        ("a.b", {"a": {"b": "no"}, "a.b": "x"}),
        ("user.id", {"user_id": "no", "user": {"id": "x"}}),
        ("user.id", {"user_id": "x"}),
    ],
)
def test_a_dotted_from(column, origin, record):
    assert column(origin, record) == ["x"]


@pytest.mark.parametrize(
    ("path", "content"),
    [("odata.value", '{"odata.value": [{"id": 1}]}'), ("a.b.c.d", '{"a.b": {"c.d": [{"id": 1}]}}')],
)
def test_records_under_a_key_with_a_dot(tmp_path, path, content):
    assert read(tmp_path, content, {"id": "int64"}, name="a.json", records=path).rows == [(1,)]
