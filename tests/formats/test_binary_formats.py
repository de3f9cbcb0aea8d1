"""Parquet, Avro and xlsx."""

import gzip
import io
import json
import os
import re
import uuid
import zipfile
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from beam_ingest.formats.avro.panics import hidden_panics
from tests.support.reading import avro, parquet, read, xlsx


def test_a_stored_decimal_that_is_too_wide_is_rejected(tmp_path):
    values = pa.array([334 * 10**29, -5], pa.decimal128(38, 0))
    found = read(tmp_path, parquet({"v": values}), {"v": "numeric"}, name="a.parquet")
    assert (found.rows, len(found.rejects)) == ([(-5,)], 1)


def test_a_column_that_claims_to_be_json_is_checked(tmp_path):
    values = pa.array(["[1]", "{oops"], pa.json_())
    found = read(tmp_path, parquet({"v": values}), {"v": "json"}, name="a.parquet")
    assert (found.rows, len(found.rejects)) == ([("[1]",)], 1)


SIMPLE = {
    "parquet": lambda: parquet({"Order ID": [1, 2], "extra": [0, 0]}),
    "avro": lambda: avro(
        [{"name": "OrderID", "type": "int"}, {"name": "extra", "type": "int"}],
        [{"OrderID": id, "extra": 0} for id in (1, 2)],
        codec="deflate",
    ),
    "xlsx": lambda: xlsx({"a": [["Order ID", "extra"], [1, 0], [2, 0]]}),
}


@pytest.mark.parametrize("kind", SIMPLE)
def test_whole_gzipped_cut_short_or_lacking_a_column(tmp_path, kind):
    content, columns = SIMPLE[kind](), {"order_id": "int64"}
    plain = read(tmp_path, content, columns, name=f"a.{kind}")
    packed = read(tmp_path, gzip.compress(content), columns, name=f"a.{kind}.gz")
    assert plain.rows == packed.rows == [(1,), (2,)]
    assert (plain.stats.digest, plain.stats.undeclared) == (packed.stats.digest, ("extra",))
    for damaged in (content[:-20], b"", b"order_id\n1\n"):
        assert "damaged" in read(tmp_path, damaged, columns, name=f"a.{kind}").stats.error
    assert (
        "(nearest: 'extra')"
        in read(tmp_path, content, {"extar": "int64"}, name=f"a.{kind}").stats.error
    )


BAD = object()
NOON = datetime(2024, 7, 1, 12)
ID = uuid.UUID(int=7)


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (pa.array([2**63 - 1], pa.uint64()), "int64", 2**63 - 1),
        (pa.array([2**63], pa.uint64()), "int64", BAD),
        (pa.array([2**63], pa.uint64()), "numeric", 2**63),
        (pa.array([3.0]), "int64", 3),
        (pa.array([3.5]), "int64", BAD),
        (pa.array([5e15]), "int64", 5 * 10**15),
        (pa.array([5e20]), "numeric", 5 * 10**20),
        (pa.array([1234567890123456789.0]), "int64", BAD),
        (pa.array([123456789.0], pa.float32()), "int64", BAD),
        (pa.array([[3.14]], pa.list_(pa.float32())), "json", "[3.14]"),
        (pa.array([{"a": 3.14}], pa.struct({"a": pa.float32()})), "json", '{"a":3.14}'),
        (pa.array([[("a", 3.14)]], pa.map_(pa.string(), pa.float32())), "json", '{"a":3.14}'),
        (pa.array([[Decimal("1.000000000000000001")]]), "json", BAD),
        (
            pa.array([1e9 + 0.25]),
            ("datetime", {"format": "%s"}),
            datetime(2001, 9, 9, 1, 46, 40, 250000),
        ),
        (
            pa.array([1e12]),
            ("datetime", {"format": "epoch_millis"}),
            datetime(2001, 9, 9, 1, 46, 40),
        ),
        (pa.array([1.659]), "numeric", Decimal("1.659")),
        (pa.array([0.1 + 0.2]), "numeric", BAD),
        (pa.array([0.1], pa.float32()), "float64", 0.1),
        (pa.array([Decimal("1.000000000000000001")]), "numeric", BAD),
        (pa.array([Decimal("1.000000000000000001")]), "string", "1.000000000000000001"),
        (pa.array([Decimal("0.0000000010")]), "string", "0.0000000010"),
        (pa.array([Decimal("1.5")]), "int64", BAD),
        (pa.array([Decimal(10**35)]), "numeric", BAD),
        (pa.array([NOON], pa.timestamp("ns")), "timestamp", NOON.replace(tzinfo=UTC)),
        (pa.array([NOON], pa.timestamp("ms", "+02:00")), "timestamp", NOON.replace(tzinfo=UTC)),
        (pa.array([NOON], pa.timestamp("us")), "date", BAD),
        (pa.array([1], pa.timestamp("ns")), "date", BAD),
        (pa.array([2**62], pa.timestamp("us")), "datetime", BAD),
        (pa.array([time(1, 2)], pa.time32("ms")), "time", time(1, 2)),
        (pa.array(["13/04/2024"], pa.large_string()), "date", date(2024, 4, 13)),
        (pa.array([" a "]).dictionary_encode(), "string", " a "),
        (pa.array([b"K\xf6ln"]).view(pa.string()), "string", BAD),
        (pa.array([b"\xff"]), "bytes", b"\xff"),
        (pa.array([ID.bytes], pa.uuid()), "string", str(ID)),
        (pa.array([[{"a": Decimal("1.10")}]]), "json", '[{"a":1.10}]'),
        (pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), "json", '{"k":1}'),
        (pa.array(['{"a": 1}'], pa.json_()), "json", '{"a": 1}'),
        (pa.array([[1]]), "int64", BAD),
        (pa.nulls(1), "date", None),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_parquet_values_are_exact_or_rejected(tmp_path, values, kind, expected):
    found = read(tmp_path, parquet({"v": values}), {"v": kind}, name="a.parquet")
    assert found.stats.error is None
    assert (found.rows, len(found.rejects)) == (([], 1) if expected is BAD else ([(expected,)], 0))


@pytest.mark.usefixtures("tiny_shards")
def test_parquet_is_split_by_row_groups(tmp_path):
    ids = [{"id": "x" if i == 77 else str(i)} for i in range(1, 101)]
    content = parquet({"order": ids}, row_group_size=10)
    found = read(tmp_path, content, {"id": ("int64", {"from": "order.id"})}, name="a.parquet")
    assert found.shards > 2
    assert found.rows == [(i,) for i in range(1, 101) if i != 77]
    assert [(reject["line"], reject["raw"]) for reject in found.rejects] == [(77, "x")]


def test_sqoops_avro(tmp_path):
    fields = [
        {"name": name, "type": ["null", kind], "sqlType": sql_type}
        for name, kind, sql_type in [
            ("day", "long", "91"),
            ("at", "long", "93"),
            ("n", "string", "3"),
        ]
    ]
    records = [{"day": 86_400_000, "at": 1_500, "n": "1.659"}, dict.fromkeys(("day", "at", "n"))]
    columns = {"day": "date", "at": "timestamp", "n": "numeric"}
    assert read(tmp_path, avro(fields, records), columns, name="part-m-00000.avro").rows == [
        (date(1970, 1, 2), datetime(1970, 1, 1, 0, 0, 1, 500_000, UTC), Decimal("1.659")),
        (None, None, None),
    ]


def test_avros_logical_and_nested_types(tmp_path):
    place = {"type": "record", "name": "place", "fields": [{"name": "zip", "type": "string"}]}
    kinds = {
        "n": {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2},
        "at": {"type": "long", "logicalType": "timestamp-micros"},
        "to": ["null", place],
        "tags": {"type": "array", "items": "string"},
        "either": ["long", "string"],
    }
    first = {"n": Decimal("1.10"), "at": NOON.replace(tzinfo=UTC), "to": {"zip": "01067"}}
    records = [
        {**first, "tags": ["a"], "either": 1},
        {**first, "to": None, "tags": [], "either": "2"},
    ]
    content = avro([{"name": name, "type": kind} for name, kind in kinds.items()], records)
    columns = {"n": "numeric", "at": "timestamp", "zip": ("string", {"from": "to.zip"})}
    assert read(
        tmp_path, content, {**columns, "tags": "json", "either": "int64"}, name="a.avro"
    ).rows == [
        (Decimal("1.1"), first["at"], "01067", '["a"]', 1),
        (Decimal("1.1"), first["at"], None, "[]", 2),
    ]


def test_an_avro_float_keeps_the_digits_that_it_was_written_with(tmp_path):
    fields = [{"name": "x", "type": "float"}, {"name": "y", "type": "double"}]
    kinds = {
        "a": ["null", "float"],
        "b": ["string", "float"],
        "start": {"type": "record", "name": "point", "namespace": "geo", "fields": fields},
        "end": "geo.point",
        "c": {"type": "map", "values": {"type": "array", "items": "geo.point"}},
    }
    point = {"x": 3.14, "y": 3.140000104904175}
    record = {"a": 3.14, "b": 3.14, "start": point, "end": point, "c": {"k": [point]}}
    content = avro([{"name": name, "type": kind} for name, kind in kinds.items()], [record])
    columns = {"a": "float64", "b": "numeric", "x": ("string", {"from": "end.x"}), "c": "json"}
    assert read(tmp_path, content, columns, name="a.avro").rows == [
        (3.14, Decimal("3.14"), "3.14", '{"k":[{"x":3.14,"y":3.140000104904175}]}')
    ]


def test_a_parquet_column_may_have_a_dot_in_its_name(tmp_path):
    content = parquet({"a.b": [1], "c.d": [{"e": 2}]})
    columns = {"x": ("int64", {"from": "a.b"}), "y": ("int64", {"from": "c.d.e"})}
    assert read(tmp_path, content, columns, name="a.parquet").rows == [(1, 2)]


def test_a_plain_avro_number_that_may_be_seconds_asks_for_a_format(tmp_path):
    content = avro([{"name": "at", "type": "long"}], [{"at": 1_700_000_000}])
    assert (
        "format" in read(tmp_path, content, {"at": "timestamp"}, name="a.avro").rejects[0]["reason"]
    )


def test_a_workbook_as_people_make_it(tmp_path):
    def show_as_code(book):
        book["Orders"]["D4"].number_format = "00000"

    rows = [
        ["Orders in July"],
        [],
        [None, "Day", "Amount", "ZIP", "Paid"],
        [None, datetime(2024, 7, 1), 0.1 + 0.2, 1067, True],
        [" "],
        [None, " 13.07.2024 ", "12", "70190", "no"],
        [None, datetime(2024, 7, 1), "#DIV/0!"],
        [None, None, 1, None, None, "stray"],
    ]
    content = xlsx({"Read me": [["Notes"]], "Orders": rows}, show_as_code)
    columns = {"day": "date", "amount": "numeric", "zip": "string", "paid": "bool"}
    found = read(tmp_path, content, columns, name="a.xlsx")
    assert found.rows == [
        (date(2024, 7, 1), Decimal("0.3"), "01067", True),
        (date(2024, 7, 13), 12, "70190", False),
    ]
    assert [(r["line"], r["column_name"]) for r in found.rejects] == [(7, "amount"), (8, None)]


def edited(workbook, part, edit):
    with (
        zipfile.ZipFile(io.BytesIO(workbook)) as old,
        zipfile.ZipFile(buffer := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, edit(old.read(name)) if part in name else old.read(name))
    return buffer.getvalue()


def with_shared_strings(workbook):
    """As a spreadsheet saves it. openpyxl writes each text into its cell."""
    texts = []

    def share(found):
        texts.append(b"<si>%s</si>" % found[1])
        return b't="s"><v>%d</v>' % (len(texts) - 1)

    part = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{SHARED_STRINGS}"/></Types>'
    workbook = edited(workbook, "Content_Types", lambda x: x.replace(b"</Types>", part.encode()))
    inline = re.compile(b't="inlineStr"><is>(.*?)</is>')
    buffer = io.BytesIO(edited(workbook, "sheet1", lambda sheet: inline.sub(share, sheet)))
    assert texts
    with zipfile.ZipFile(buffer, "a") as archive:
        table = b'<sst xmlns="%s">%s</sst>' % (SHEET_MAIN_NS.encode(), b"".join(texts))
        archive.writestr("xl/sharedStrings.xml", table)
    return buffer.getvalue()


@pytest.mark.parametrize("saved", [bytes, with_shared_strings])
def test_the_escapes_in_a_workbooks_text_are_undone_once(tmp_path, saved):
    texts = {
        "Flat 2_x000D_": "Flat 2\r",
        "_x005F_x000D_": "_x000D_",
        "ax005F_b": "ax005F_b",
        "_xD83D__xDE00_": "😀",
        "pos_x1_": "pos_x1_",
    }
    content = saved(xlsx({"a": [["Note_x000A_"], *([text] for text in texts)]}))
    found = read(tmp_path, content, {"note": "string"}, name="a.xlsx")
    assert found.rows == [(text,) for text in texts.values()]


@pytest.mark.parametrize(
    ("number", "value", "kind", "expected"),
    [
        (31, 45764, "date", date(2025, 4, 17)),
        (31, 45764, "string", "2025-04-17"),
        (58, 45764, "date", date(2025, 4, 17)),
        (77, 45764.5, "datetime", datetime(2025, 4, 17, 12)),
        (32, 0.5, "time", time(12)),
        (37, 45764, "int64", 45764),
        (59, 45764, "int64", 45764),
    ],
)
def test_a_workbooks_built_in_formats_of_dates(tmp_path, number, value, kind, expected):
    def style(book):
        book["a"]["A2"].number_format = "0.00"

    def restyle(styles):
        assert b'<xf numFmtId="2"' in styles
        return styles.replace(b'<xf numFmtId="2"', b'<xf numFmtId="%d"' % number)

    content = edited(xlsx({"a": [["v"], [value]]}, style), "styles.xml", restyle)
    assert read(tmp_path, content, {"v": kind}, name="a.xlsx").rows == [(expected,)]


def test_a_workbook_has_lost_the_digits_after_the_fifteenth(tmp_path):
    content = xlsx({"a": [["id"], [5.12346e12], [1.23456789012345e18]]})
    found = read(tmp_path, content, {"id": "int64"}, name="a.xlsx")
    assert (found.rows, "last digits" in found.rejects[0]["reason"]) == ([(5123460000000,)], True)


def test_a_header_repeated_in_a_sheet_is_no_row(tmp_path):
    rows, columns = [["a", 2024], ["a", 1], ["a", 2024], ["x", 2]], {"a": "string"}
    assert read(tmp_path, xlsx({"a": rows}), columns, name="a.xlsx").rows == [("a",), ("x",)]
    found = read(tmp_path, xlsx({"a": [*rows, [2024, "a"]]}), columns, name="a.xlsx")
    assert "line 5: the header comes again" in found.stats.error


def test_two_sheets_that_fit_ask_for_one(tmp_path):
    content = xlsx({"May": [["id"], [5]], "June": [["id"], [6]]})
    assert "`sheet`" in read(tmp_path, content, {"id": "int64"}, name="a.xlsx").stats.error
    assert read(tmp_path, content, {"id": "int64"}, name="a.xlsx", sheet="June").rows == [(6,)]
    found = read(tmp_path, content, {"id": "int64"}, name="a.xlsx", sheet="Jun")
    assert "Did you mean 'June'?" in found.stats.error


def test_a_formula_without_a_result_is_not_taken_for_null(tmp_path):
    content = xlsx({"a": [["id"], ["=1+1"]]})
    assert "never calculated" in read(tmp_path, content, {"id": "int64"}, name="a.xlsx").stats.error


def test_a_workbook_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr("beam_ingest.limits.MAX_WORKBOOK_BYTES", 2 << 20)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", b" " * (3 << 20))
    found = read(tmp_path, buffer.getvalue(), {"id": "int64"}, name="a.xlsx")
    assert "over 2 MiB, the limit" in found.stats.error


@pytest.mark.slow
def test_each_format_loads_from_a_bucket(cloud_project):
    cloud_project.declare({"order_id": "int64"}, files="{date}/*")
    for day, (kind, content) in enumerate(SIMPLE.items(), 1):
        cloud_project.deliver(f"2027-01-0{day}/a.{kind}", content())
        cloud_project.deliver(f"2027-02-0{day}/a.{kind}.gz", gzip.compress(content()))
    cloud_project.ingest()
    assert cloud_project.rows() == [(1,)] * 6 + [(2,)] * 6


def test_an_avro_schema_may_refer_to_itself(tmp_path):
    fields = [
        {"name": "x", "type": "float"},
        {"name": "next", "type": ["null", "orders"]},
    ]
    content = avro(fields, [{"x": 0.1, "next": {"x": 0.2, "next": None}}])
    found = read(tmp_path, content, {"x": "float64", "next": "json"}, name="a.avro")
    assert found.rows == [(0.1, '{"x":0.2,"next":null}')]


def record(name, **fields):
    listed = [{"name": key, "type": kind} for key, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name, **more}


COLOUR = {"type": "enum", "name": "colour", "symbols": ["red", "blue"]}
MOMENT = NOON.replace(tzinfo=UTC, microsecond=5000)
# An Avro type, a value, and the type that it loads as.
AVRO_VALUES = [
    ("long", -(2**63), "int64"),
    ("float", 3.14, "float64"),
    ("bytes", b"\xff", "bytes"),
    (COLOUR, "blue", "string"),
    (logical("string", "uuid"), "ABCDEF00" + str(ID)[8:], "string"),
    (logical("int", "date"), date(1, 1, 1), "date"),
    (logical("int", "time-millis"), time(1, 2, 3, 4000), "time"),
    (logical("long", "timestamp-millis"), MOMENT, "timestamp"),
    (logical("long", "local-timestamp-micros"), NOON, "datetime"),
    (logical("fixed", "decimal", name="d", size=2, precision=4, scale=2), Decimal(-1), "numeric"),
    ({"type": "map", "values": "colour"}, {"a": "red"}, "array<struct<key string, value string>>"),
    (
        {"type": "array", "items": record("item", at=logical("long", "timestamp-micros"), x="int")},
        [{"at": MOMENT, "x": 1}],
        "array<struct<at timestamp, x int64>>",
    ),
]


@pytest.mark.parametrize("declared", [None, "string", "json"])
def test_avro_loads_alike_by_columns_and_by_records(tmp_path, monkeypatch, declared):
    """A union of two types in any field has all records decoded one by one."""
    kinds = {f"c{n}": [kind, "null"] for n, (kind, _, _) in enumerate(AVRO_VALUES)}
    values = {f"c{n}": value for n, (_, value, _) in enumerate(AVRO_VALUES)}
    columns = {f"c{n}": declared or kind for n, (_, _, kind) in enumerate(AVRO_VALUES)}
    if declared == "string":
        del columns["c2"]  # it is no text
    elif declared == "json":
        del columns["c3"], columns["c4"]  # they are no JSON
    records = [values | {"other": 1}, {"other": 2}]

    def rows(other):
        content = avro(record("r", **kinds, other=other)["fields"], records, codec="snappy")
        return read(tmp_path, content, columns, name="a.avro").rows

    by_records = rows(["int", "string"])
    monkeypatch.setattr("beam_ingest.formats.avro.reader.islice", None)
    assert (rows("int"), len(by_records)) == (by_records, 2)


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_avro_counts_rows_through_blocks_of_any_codec(tmp_path, monkeypatch, codec):
    monkeypatch.setattr("beam_ingest.limits.CHUNK_BYTES", 100)
    records = [{"v": "x" if n == 77 else str(n)} for n in range(1, 101)]
    content = avro([{"name": "v", "type": "string"}], records, codec=codec, sync_interval=30)
    found = read(tmp_path, content, {"v": "int64"}, name="a.avro")
    assert (len(found.rows), [r["line"] for r in found.rejects]) == (99, [77])


def test_an_avro_decimal_with_more_digits_than_its_type_is_not_rounded(tmp_path):
    kind = logical("bytes", "decimal", precision=9, scale=2)
    content = avro([{"name": "v", "type": kind}], [{"v": Decimal("12345.67")}])
    content = content.replace(b'"precision": 9', b'"precision": 4')
    assert read(tmp_path, content, {"v": "numeric"}, name="a.avro").rows == [(Decimal("12345.67"),)]


@pytest.mark.parametrize("damage", [b"\x7ehello", b"\x0ah\xffllo"])
def test_damage_within_an_avro_block_fails_the_file(tmp_path, capfd, damage):
    content = avro([{"name": "v", "type": "string"}], [{"v": "hello"}])
    found = read(tmp_path, content.replace(b"\x0ahello", damage), {"v": "string"}, name="a.avro")
    assert ("damaged" in found.stats.error, capfd.readouterr().err) == (True, "")


def test_hiding_a_panic_loses_no_other_output(capfd):
    with hidden_panics:
        with hidden_panics:
            os.write(2, b"one ")
        os.write(2, b"two ")
    os.write(2, b"three")
    assert capfd.readouterr().err == "one two three"


def prefixed(xml):
    return re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x=")


@pytest.mark.parametrize(
    "rewrite",
    [
        bytes,
        prefixed,
        lambda xml: re.sub(rb' r="\w+"', b"", xml),
        lambda xml: xml.replace(b"><c ", b">\r\n  <c ").replace(b'"', b"'"),
        lambda xml: xml.replace(b"<row", b"<!-- <row></row> --><row"),
        lambda xml: xml.replace(b"<t>x", b"<t><![CDATA[x]]>"),
        lambda xml: re.sub(rb"<t>x(.*?</t>)", rb"<r><t>x</t></r><r><t>\1</r>", xml),
        lambda xml: xml.decode().encode("utf-16"),
    ],
    ids=range(8),
)
def test_a_sheet_reads_alike_however_its_xml_is_written(tmp_path, monkeypatch, rewrite):
    monkeypatch.setattr("beam_ingest.formats.xlsx.parts._FIRST_BYTES", 700)
    monkeypatch.setattr("beam_ingest.limits.CHUNK_BYTES", 1000)
    rows = [(n, f"x{n} & <ö>" if n % 3 else " y ", NOON) for n in range(9)]
    content = xlsx({"a": [["id", "note", "at"], *rows, ["bad"], ["Total"]]})
    columns, csv = {"id": "int64", "note": "string", "at": "datetime"}, {"footer": 1, "trim": False}
    found = read(tmp_path, edited(content, "sheet1", rewrite), columns, name="a.xlsx", csv=csv)
    assert (found.rows, [r["line"] for r in found.rejects]) == (rows, [11])


@pytest.mark.parametrize(
    ("old", "new"), [(b"a&amp;b", b"a&b"), (b"a&amp;b", b"a<b"), (b"</worksheet>", b"")]
)
def test_a_sheet_that_is_not_xml_fails(tmp_path, old, new):
    content = edited(xlsx({"a": [["v"], ["a&b"]]}), "sheet1", lambda xml: xml.replace(old, new))
    assert "damaged" in read(tmp_path, content, {"v": "string"}, name="a.xlsx").stats.error


@pytest.mark.parametrize(
    ("flag", "days"),
    [(0, ["1900-02-28T12:00:00", "2024-07-01"]), (1, ["1904-02-29T12:00:00", "2028-07-02"])],
)
def test_a_workbook_counts_days_from_1900_or_from_1904(tmp_path, flag, days):
    content = xlsx({"a": [["v"], [datetime(1900, 2, 28, 12)], [date(2024, 7, 1)], [9007]]})
    flagged = b'<workbookPr date1904="%d"' % flag
    content = edited(content, "workbook.xml", lambda xml: re.sub(rb"<workbookPr\b", flagged, xml))
    content = edited(content, "sheet1", lambda xml: xml.replace(b"9007", b"%d" % (2**53 + 1)))
    found = read(tmp_path, content, {"v": "string"}, name="a.xlsx")
    assert found.stats.error is None
    assert [text for [text] in found.rows] == [*days, str(2**53 + 1)]


LONG_ROWS = {
    "parquet": lambda texts: parquet({"v": texts}),
    "avro": lambda texts: avro([{"name": "v", "type": "string"}], [{"v": x} for x in texts]),
    "xlsx": lambda texts: with_shared_strings(xlsx({"a": [["v"], *([x] for x in texts)]})),
    "json": lambda texts: json.dumps([{"v": x} for x in texts]),
}


@pytest.mark.parametrize("kind", LONG_ROWS)
def test_long_rows_come_in_small_batches(tmp_path, monkeypatch, caplog, kind):
    monkeypatch.setattr("beam_ingest.limits.CHUNK_BYTES", 50_000)
    caplog.set_level("DEBUG", "beam_ingest.progress")
    texts = ["x" * 10_000] * 40
    found = read(tmp_path, LONG_ROWS[kind](texts), {"v": "string"}, name=f"a.{kind}")
    assert found.rows == [(text,) for text in texts]
    assert max(record.args[1] for record in caplog.records) <= 10
