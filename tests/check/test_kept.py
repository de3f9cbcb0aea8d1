"""What one check keeps for the next is used, and is never stale."""

import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import pytest

from beam_ingest.errors import UsageError
from weir import kept
from weir.check.memo import Memo

MODELS = "dbt_project/models/marts"
SCHEMA_NAME = """{% macro generate_schema_name(custom, node) -%}
    {{ env_var('DATA' ~ 'SET', 'first') }}
{%- endmacro %}"""


def test_a_kept_file_serves_only_the_same_code_and_key(tmp_path):
    kept.keep(file := tmp_path / "new" / "file", [1], "key")
    assert kept.read_kept(file, list[int], "key") == [1]
    assert kept.read_kept(file, list[int], "other") is None
    with mock.patch.object(kept, "_code", lambda: "another release"):
        assert kept.read_kept(file, list[int], "key") is None
    file.write_bytes(file.read_bytes()[:-1])
    assert kept.read_kept(file, list[int], "key") is None
    kept.keep(file / "under a file", [1], "key")
    assert os.listdir(file.parent) == ["file"]  # noqa: PTH208


def test_answers_outlast_a_short_run_and_do_not_pile_up():
    def run(earlier, questions):
        memo, worked = Memo(earlier), []
        for each in questions:
            assert memo.answer(each, int, lambda each=each: worked.append(each) or -each) == -each
        return memo.worth_keeping(), worked

    answers, _ = run({}, range(10))
    answers, _ = run(answers, [0])
    assert run(answers, range(11))[1] == [10]
    for start in range(10, 100, 10):
        answers, _ = run(answers, range(start, start + 10))
    assert len(answers) == 20


def check_here(root, variables):
    """The messages, and how many statements were analyzed and how many models parsed."""
    from dbt.parser.models import ModelParser

    from weir.check.__main__ import _report
    from weir.check.analyzer import Analyzer
    from weir.check.process import offline_environment, offline_variables
    from weir.project.settings import load_settings

    def spy(owner, name):
        return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))

    os.chdir(root)
    environment = offline_environment(root, offline_variables(load_settings())) | variables
    with (
        mock.patch.dict(os.environ, environment),
        spy(Analyzer, "_outcome") as analyzed,
        spy(ModelParser, "parse_file") as parsed,
        tempfile.TemporaryDirectory() as scratch,
    ):
        findings = _report("local", Path(scratch)).findings
    return [f"{f.node}: {f.message}" for f in findings], analyzed.call_count, parsed.call_count


@pytest.mark.slow
def test_a_check_redoes_what_an_edit_can_affect_and_no_more(project):
    def edit(name, sql):
        project.write(f"{MODELS}/{name}.sql", sql)

    project.declare({"id": "int64"})
    project.write("dbt_project/macros/names.sql", SCHEMA_NAME)
    edit("a", orders := "select id from {{ source('shop', 'orders') }}")
    edit("b", "select id + 1 as n from {{ ref('a') }}")
    edit("c", "select n from first.b -- {{ ref('b') }}")
    # One process for all the checks, as starting one takes longer than they do.
    with ProcessPoolExecutor(1, get_context("spawn")) as process:

        def check(**variables):
            return process.submit(check_here, project.root, variables).result()

        assert check() == ([], 4, 3)  # one is for the source's type
        edit("a", f"{orders} where id > 0")
        assert check() == ([], 1, 1)
        edit("a", orders.replace("id", "id as key"))
        assert check() == (["b: Unrecognized name: id", "c: b"], 3, 1)
        edit("a", "{{ config(enabled=false) }}")
        with pytest.raises(UsageError, match="depends on a node named 'a' which is disabled"):
            check()
        edit("a", orders)
        assert check(DATASET="second")[::2] == (["c: The columns of first.b are unknown."], 3)
        project.declare({"id": "string"})
        (first, *_), _, parsed = check(DATASET="second")
        assert (first.startswith("b: No matching signature for operator +"), parsed) == (True, 3)
