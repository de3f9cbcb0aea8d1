"""The extract gives JSON the form that the commit's PARSE_JSON would, or leaves it to that."""

import json
import os
import signal

import psutil
import pyarrow as pa
import pytest

from beam_ingest import limits
from beam_ingest.convert import json_sorter
from beam_ingest.convert.json_limits import beyond_limits
from beam_ingest.convert.stored_json import as_stored, checked_as_stored, storing_json
from beam_ingest.model.spec import Column

VALUES = [
    *("null", "true", "-0", "-0.0", "1.50", "1E2", "1e15", "1e16", "1e21", "0.000001", "1e-7"),
    *(str(2**64 - 1), str(-(2**63)), str(10**20), "0.30000000000000004", "5e-324"),
    *('""', '"\\u003a\\u003A"', '"\\u001f\\/\\u2028\\ud83d\\ude00"', '"a\\u0000\\n"', "[ ]", "{ }"),
    '{"é": 1, "😀": 2, "\\ufffd": 3, "z": [{"b": null, "B": {}}], "a\\u0000b": 1, "a": 1, "": 0}',
    '{"b":' * limits.MAX_JSON_DEPTH + "1" + "}" * limits.MAX_JSON_DEPTH,
]


@pytest.fixture
def apart(monkeypatch):
    """Gives the processes that sort."""
    monkeypatch.setattr(json_sorter, "APART_FROM_BYTES", 0)
    yield lambda: [p for p in psutil.Process().children() if json_sorter.__file__ in p.cmdline()]
    json_sorter.stop_sorters()


def test_keys_are_sorted_and_rows_keep_their_places():
    text = pa.array(["0", None, '{"b": 1,\r\n "a": [1.0, "x:y"]}', None, "null"] * 3000)[1:]
    assert (
        as_stored(text).to_pylist()
        == (["0", None, '{"a":[1.0,"x:y"],"b":1}', None, "null"] * 3000)[1:]
    )
    assert as_stored(pa.nulls(2, pa.string())).to_pylist() == [None, None]


@pytest.mark.parametrize(
    "value",
    [
        '{"a":1,"a":1}',
        '[{"b":{"a":1,"c":2,"\\u0061":3}}]',
        '{"a":1,"a":"\\u003a"}',
        '{"a":1,"a":"\\u003A"}',
    ],
)
def test_a_repeated_key_is_left_to_the_commit(value):
    assert as_stored(pa.array(["{}", value])) is None


@pytest.mark.parametrize(
    "values",
    [
        *(["[1,", "2]"], ["[1,", ",2] 3 4 5"], ["1 2", " "], ["1\x002"], ["[1,\n2]"], ['"a', 'b"']),
        *(["{}{}"], ["1e400"], ["0.50000000000000001"], ["[" * 2000 + "]" * 2000], ["1,"]),
    ],
    ids=lambda values: repr(values)[:30],
)
def test_a_reader_gets_no_stored_form_of_text_that_is_in_doubt(values):
    column, good = Column(name="j", data_type="json"), ['{"b": 1, "a": 2} ', None]
    assert checked_as_stored(pa.array(good), column) is None
    with storing_json(["j"]):
        stored = checked_as_stored(pa.array(good), column)
        assert stored.storage.to_pylist() == ['{"a":2,"b":1}', None]
        assert checked_as_stored(pa.array([*good, *values]), column) is None


def test_one_process_sorts_batch_after_batch_until_it_is_stopped(apart):
    sorted_apart = [as_stored(pa.array([value]))[0].as_py() for value in VALUES]
    assert list(map(json.loads, sorted_apart)) == list(map(json.loads, VALUES))
    assert len(apart()) == 1
    json_sorter.stop_sorters()
    assert not apart()


def test_the_commit_takes_over_from_a_process_that_was_killed(apart):
    text = pa.array(["[1]"] * 100_000)
    assert as_stored(text) == text
    [process] = apart()
    os.kill(process.pid, signal.SIGKILL)
    assert as_stored(text) is None
    assert as_stored(text) == text


@pytest.mark.slow
def test_a_model_cannot_tell_which_step_has_parsed_a_value(project):
    lines = [f'{{"id": {number}, "body": [{value}]}}' for number, value in enumerate(VALUES[:-1])]
    lines.append(f'{{"id": -1, "body": {VALUES[-1]}}}')
    for table, last in (("extract", '{"a": 1}'), ("commit", '{"a": 1, "a": 2}')):
        project.declare({"id": "int64", "body": "json"}, f"by_{table}")
        project.deliver(f"by_{table}.jsonl", "\n".join([*lines, f'{{"id": -2, "body": {last}}}']))
    project.ingest()
    views = """to_json_string(body), json_value(body[0]), json_type(body[0]), lax_string(body[0]),
        lax_float64(body[0]), lax_int64(body[0]), json_value_array(body)"""
    by_extract, by_commit = (
        project.query(f"select {views} from raw_shop.by_{table} order by id")
        for table in ("extract", "commit")
    )
    assert len(by_extract) == len(VALUES) + 1
    assert by_extract == by_commit


@pytest.mark.parametrize("form", ["%s", "[%s]", '{"a":%s,"b":1}', "[\n%s\t]", '["3e4",%s ]'])
def test_a_number_that_a_double_would_change_is_found_wherever_it_stands(form):
    kept = ["1", "1e99", "1e-100", "-33.123456789012344", "0.10000000000000001", str(2**64 - 1)]
    kept += [str(-(2**63)), "1.2345678901234568e-05", f'"{2**70}"', f'"a, {2**70} "', '"1e400"']
    kept += ['"1.2.3.4.5.6.7.8.9, 1234567890123456e "']
    lost = ["1e400", "1E+400", "-1e-400", "1e0000000000000000400", "0.50000000000000001"]
    lost += [str(2**64), str(-(2**63) - 1), "9007199254740993.0", "1.00000000000000001e5"]
    numbers = [*kept, *lost]
    expected = [number in lost for number in numbers]
    text = pa.array([form % number for number in numbers])
    assert beyond_limits(text).tolist() == expected
    assert [beyond_limits(text[row : row + 1])[0] for row in range(len(text))] == expected


@pytest.mark.parametrize("string", ["", "]}", "[{", '\\"]', "\\\\", '\\\\\\"]\\\\'])
def test_brackets_in_strings_add_no_depth_and_hide_none(string):
    half = limits.MAX_JSON_DEPTH // 2
    deepest = f'["{string}",{{"{string}":' * half + "%s" + "}]" * half
    assert beyond_limits(pa.array([deepest % "1", deepest % "[]"])).tolist() == [False, True]
