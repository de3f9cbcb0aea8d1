"""Each quick reader of JSON Lines gives what the exact one does, or leaves the chunk to it."""

import io
import random
import re
from itertools import product

import pyarrow as pa
import pytest

from beam_ingest.convert.numbers import NUMBER_TYPES
from beam_ingest.convert.rows import type_batch
from beam_ingest.errors import DataError
from beam_ingest.formats.json import arrow_parser, fast_path
from beam_ingest.formats.json.layout import IrregularError
from beam_ingest.formats.json.lines import JsonLines
from beam_ingest.formats.lines import Chunk
from tests.support.reading import plan_file

TOKENS = [
    *("1", "-0", "1.0", "1.5", "1e2", "1e400", "0.1234567891", str(2**63), str(2**128 + 1)),
    *(
        "1" * 29,
        "1" * 30,
        "334" + "0" * 28,
        "33.4e30",
        "1e-57",
        "1e29",
        "1e38",
        "NaN",
        "true",
        "null",
        "[1]",
        '{"a": 1}',
        "01",
    ),
    *('"1"', '""', '"2024-07-01"', '"\\u00f6"', '"\\udc00"', '"a"}{"v": 1', '1, "V": 2'),
]


def refuse(*_):
    raise IrregularError


def typed(table, lines):
    [batch] = JsonLines().read(io.BytesIO(lines.encode()), None, table)
    undeclared = list(batch.undeclared)
    rows, rejects = type_batch(batch, table, on_undeclared=undeclared.extend)
    return rows.to_pylist(), rejects.drop_columns("raw").to_pylist(), undeclared


@pytest.mark.parametrize(
    ("origin", "kind", "form"),
    [
        *(("o.v", kind, "%s") for kind in (*NUMBER_TYPES, "bool", "string", "date")),
        ("o", "json", "%s"),
        ("o", "struct<v numeric>", "%s"),
        ("o.v", "array<numeric>", "[%s]"),
        ("o.v", "array<struct<w string>>", '[{"w": %s}]'),
        ("o.other", "string", '[%s], "other": ""'),
    ],
)
def test_arrows_parser_and_ours_agree(tmp_path, monkeypatch, origin, kind, form):
    (tmp_path / "a.jsonl").touch()
    table = plan_file(tmp_path / "a.jsonl", {"v": (kind, {"from": origin})}).table
    values = [f'{{"v": {form % token}}}' for token in TOKENS]
    files = [  # only the first line is in the head
        f'{{"o": {first}}}\n{{"o": {value}{" " * 100}}}\n'
        for value in values
        for first in ('{"v": null}', values[0], value)
    ]
    monkeypatch.setattr(arrow_parser, "_HEAD_BYTES", 100)
    monkeypatch.setattr(fast_path, "cut_aligned", refuse)
    assert any(fast_path.parse_fast(Chunk(lines.encode(), 1), table) for lines in files)
    quick = {lines: typed(table, lines) for lines in files}
    monkeypatch.setattr("beam_ingest.formats.json.lines.parse_fast", lambda *_: None)
    assert quick == {lines: typed(table, lines) for lines in files}


@pytest.mark.parametrize("is_listed", [False, True])
def test_they_agree_on_a_struct_beside_json_of_any_shape(tmp_path, monkeypatch, is_listed):
    (tmp_path / "a.jsonl").touch()
    kind, form = ("array<%s>", "[%s]") if is_listed else ("%s", "%s")
    columns = {"s": kind % "struct<v int64, t struct<w string>>", "j": "json"}
    table = plan_file(tmp_path / "a.jsonl", columns).table
    first = '{"v": 1, "t": {"w": "a"}}'
    later = [*TOKENS, first, '{"new": 1}', '{"t": {"W": "b"}}', '{"t": {"w": "b", "x": 1}}']
    later += [form % token for token in TOKENS for form in ('{"v": %s}', '{"t": {"w": %s}}')]
    files = [
        f'{{"s": {form % first}, "j": 1}}\n{{"s": {form % value}, "j": [{{}}]{" " * 100}}}\n'
        for value in later
    ]
    monkeypatch.setattr(arrow_parser, "_HEAD_BYTES", 100)
    monkeypatch.setattr(fast_path, "cut_aligned", refuse)
    rows, _ = fast_path.parse_fast(Chunk(files[len(TOKENS)].encode(), 1), table)
    assert pa.types.is_nested(rows["s"].type)
    quick = {lines: typed(table, lines) for lines in files}
    monkeypatch.setattr("beam_ingest.formats.json.lines.parse_fast", lambda *_: None)
    assert quick == {lines: typed(table, lines) for lines in files}


@pytest.mark.parametrize("kind", ["int64", "json"])
def test_they_agree_on_keys_that_the_head_lacks(tmp_path, monkeypatch, kind):
    (tmp_path / "a.jsonl").touch()
    columns = {"a": kind, "b": ("string", {"from": "the b", "optional": True})}
    table = plan_file(tmp_path / "a.jsonl", columns).table
    quick_keys = ['"new": 1', '"new": {"x": [1]}, "newer": "a"', '"The B": "b"', '"new": null']
    many = ", ".join(f'"k{number}": 1' for number in range(51))
    files = [
        '{"a": 1, "the b": null}\n' * (key != '"The B": "b"') * 9
        + '{"a": 1}\n' * 20
        + f'{{"a": 2, {key}}}\n{{"a": 3}}\n'
        for key in (*quick_keys, '"A": 3', many)
    ]
    monkeypatch.setattr(arrow_parser, "_HEAD_BYTES", 100)
    taken = [lines for lines in files if fast_path.parse_fast(Chunk(lines.encode(), 1), table)]
    assert taken[:2] == files[:2]
    assert files[-1] not in taken
    quick = {lines: typed(table, lines) for lines in files}
    monkeypatch.setattr("beam_ingest.formats.json.lines.parse_fast", lambda *_: None)
    assert quick == {lines: typed(table, lines) for lines in files}


@pytest.mark.parametrize(("inner_keys", "is_taken"), [(10, True), (5000, False)])
def test_a_rare_key_cannot_give_arrow_more_columns_than_a_head_would(
    tmp_path, inner_keys, is_taken
):
    (tmp_path / "a.jsonl").touch()
    table = plan_file(tmp_path / "a.jsonl", {"a": "int64"}).table
    members = ", ".join(f'"k{number}": 1' for number in range(inner_keys))
    lines = '{"a": 1}\n' * 4000 + f'{{"a": 2, "rare": {{{members}}}}}\n'
    assert bool(fast_path.parse_fast(Chunk(lines.encode(), 1), table)) == is_taken


@pytest.fixture
def cut(tmp_path, monkeypatch):
    """Gives the files that are cut between their keys, once the exact reader is seen to agree."""

    def outcome(table, lines):
        try:
            return typed(table, lines)
        except DataError as error:
            return str(error)

    def cut(columns, files, **ingest):
        (tmp_path / "a.jsonl").touch()
        table = plan_file(tmp_path / "a.jsonl", columns, **ingest).table
        monkeypatch.setattr(fast_path, "parse_with_arrow", refuse)
        chunks = {
            lines: Chunk(bytearray(lines.encode(errors="surrogateescape")), 1) for lines in files
        }
        taken = [lines for lines, chunk in chunks.items() if fast_path.parse_fast(chunk, table)]
        quick = {lines: outcome(table, lines) for lines in taken}
        monkeypatch.setattr("beam_ingest.formats.json.lines.parse_fast", lambda *_: None)
        assert quick == {lines: outcome(table, lines) for lines in taken}
        return taken

    return cut


FLAT = '{"a":1,"b":2.50}\n' * 10


@pytest.mark.parametrize("kind", [*NUMBER_TYPES, "bool", "string", "date", "json"])
@pytest.mark.parametrize("form", ['{"a":%s,"b":1}\n', '{"b": 1, "other": [], "A": %s}\r\n'])
def test_a_value_is_cut_out_as_it_was_written(cut, kind, form):
    files = [form % "null" * 10 + form % token for token in [*TOKENS, '"a\\"b"', '"ö, {"', "{}"]]
    assert len(cut({"a": kind, "b": "numeric"}, files)) == len(files) - 6


def test_only_a_string_has_the_declared_decimal_comma(cut):
    assert cut({"b": "numeric"}, [FLAT + '{"a":1,"b":"1.234,5"}'], csv={"decimal": ","})


@pytest.mark.parametrize(
    "line",
    [
        *('{"b":2,"a":1}', '{"a":1}', '{"a":1,"c":2}', '{"a":1,"b":2,"c":3}', "{}"),
        *('{"a":1,"c" :5,"b":2}', '{"a":{"c"\t:1,"b":2}}', '{"a":[{"a":1,"b":2}]}'),
        *('{"a": null,"b":2}', '{"a":1 ,"b":2}', '{"a":,"b":2}', '{"a":1,"b":2,}'),
        *('{"a":"x,"b":2}', '{"a":1,"b":2}{}', '{"a":"\\",\\"b\\":","c":2}'),
        *('{"a":"\udcf6","b":2}', '{"a":1}\n{"a":1,"b":2,"b":3}'),
    ],
)
def test_a_line_of_another_shape_is_not_cut(cut, line):
    assert cut({"a": "string", "b": "json"}, [FLAT, FLAT + line, f"{FLAT}{line}\n{FLAT}"]) == [FLAT]


@pytest.mark.parametrize("head", ['{"a":1,"j":{"b":1},"b":2}\n', '{"a":1,"j":{},"b":2}\n'])
def test_json_of_any_shape_is_cut_out_from_between_the_outer_keys(cut, head):
    columns = {"a": "int64", "j": "json", "b": "string"}
    shapes = ["null", '[{"a":1,"b":{"j":2}},{"b":3}]', '{"b":"{\\"b\\":1}", "j" :{"b":[]}}']
    others = ['{},"c":1', '{},"c" :{"b":1}', '{"b":1', '"}"}\n{"a":"{","j":1', '{"b":"}"', "1 2"]
    shapes.append('{"b":"\\" :-}"}')
    files = [
        f'{{"a":1,"j":{{"b":1}},"b":2}}\n{head * 9}{{"a":2,"j":{value},"b":"\\u00f6"}}\n'
        for value in (*shapes, *others)
    ]
    assert cut(columns, files) == files[: len(shapes)]


@pytest.mark.parametrize("first", ['{"a":"{","j":1}', '{"a":"}}","j":{"b":{"c":1}}}'])
def test_braces_in_strings_that_make_up_for_each_other_mislead_no_cut(cut, first):
    last = '{"a":"}","j":{"b":1}}' if '"{"' in first else '{"a":"{{","j":1}'
    assert not cut({"a": "string", "j": "json"}, [f"{first}\n{last}\n"])


def test_a_position_in_a_list_is_not_cut(cut):
    assert not cut({"v": ("numeric", {"from": "a.0"})}, ['{"a":null}\n{"a":[1]}'])


@pytest.mark.parametrize("kind", ["int64", "float64", "numeric"])
def test_just_what_json_calls_a_number_is_cut(cut, kind):
    tokens = ["".join(each) for size in (1, 2, 3) for each in product("01-+.ex ", repeat=size)]
    tokens += [
        "-0.0",
        "-00",
        "1.e1",
        "1.0.1",
        "1,2",
        "0x1F",
        "inf",
        "nan",
        "nul",
        "nulll",
        "9" * 400,
    ]
    files = {f'{{"a":1,"b":1}}\n{{"a":{token},"b":2}}\n': token for token in tokens}
    numbers = filter(re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?").fullmatch, tokens)
    assert [files[lines] for lines in cut({"a": kind, "b": kind}, files)] == list(numbers)


@pytest.mark.parametrize("kind", ["date", "datetime", "timestamp", "string"])
def test_a_string_is_typed_as_its_text_would_be(cut, kind):
    texts = ["2024-07-01", "2024-07-01 10:00", "2024-07-01T10:00:00Z", "2024-02-30", "0000-01-01"]
    texts += ["2024-07-01 10:00:00.1234567", " 2024-07-01", "13/07/2024", "", "null", "größe"]
    files = [f'{{"a":"{text}","b":null}}\n' * 2 for text in texts]
    assert cut({"a": kind, "b": kind}, files) == files


@pytest.mark.parametrize("ending", ["", "\n", "\r\n"])
def test_lines_are_counted_as_they_are_cut(cut, tmp_path, ending):
    lines = (ending or "\n").join(['{"a":"1:2","j":{"a":1}}'] * 3) + ending
    assert cut({"j": "json"}, [lines])
    table = plan_file(tmp_path / "a.jsonl", {"j": "json"}).table
    assert fast_path.parse_fast(chunk := Chunk(lines.encode(), 5), table)
    assert chunk.next_line == 5 + lines.count("\n")


@pytest.mark.parametrize(
    ("line", "columns"),
    [
        ('{"a":"x y","b":[1,"z"],"c":null}', {"a": "string", "b": "json", "c": "numeric"}),
        ('{"a":10,"b":-0.5,"c":true}', {"a": "int64", "b": "float64", "c": "bool"}),
        ('{"a": "ö", "b": {"a": 1}, "c": "1:2", "d": 0}', {"c": "string"}),
    ],
)
def test_edited_lines_are_cut_only_as_the_exact_reader_reads_them(cut, line, columns):
    parts = [*'{}[]":, \\10-.n\t\udcc3', '"a":', ',"b":', ',"c":', "null", '""', "\n", "\r", ""]
    chance, files, plain = random.Random(1), [], line + "\n"
    for _ in range(4000):
        edited = list(line)
        for _ in range(chance.choice([1, 1, 2, 3])):
            at = chance.randrange(len(edited))
            edited[at : at + chance.randint(0, 2)] = [chance.choice(parts)]
        files.append(plain * chance.choice([0, 8]) + "".join(edited) + "\n" + plain)
    assert len(cut(columns, files)) > 20
