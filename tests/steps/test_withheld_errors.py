"""A database's error gives no protected value to a log, a record, a page or a pull request."""

import re
import shlex

import pytest

from tests.support.warm_dbt import dbt, publish_alone
from tests.warehouse.test_bigquery_limits import tag
from weir.project.settings import load_settings
from weir.sql import Relation
from weir.steps.withheld_errors import WITHHELD, shown_error
from weir.warehouse import connect

TAGGED = "policy_tags: [projects/p/locations/eu/taxonomies/1/policyTags/2]"
# The SQL itself does not spell the values out.
SECRET, OPEN = "anaexample", "plainword"
FILES = {
    "models/people.sql": "{{ config(materialized='table') }} select 'ana' || 'example' as email",
    "models/words.sql": "{{ config(materialized='table') }} select 'plain' || 'word' as word",
    "models/_people.yml": f"models: [{{name: people, columns: [{{name: email, {TAGGED}}}]}}]",
    "models/marts/numbers.sql": "select cast(email as int64) as n from {{ ref('people') }}",
    "models/marts/raising.sql": "select if(email = '', 1, error(email)) n from {{ ref('people') }}",
    "models/marts/hooked.sql": """select 1 as n
        {{ config(post_hook="select cast(email as date) from " ~ target.schema ~ ".people") }}
        -- {{ ref('words') }}""",
    "models/marts/typo.sql": "select emial from {{ ref('people') }}",
    "models/marts/ordinary.sql": "select cast(word as int64) as n from {{ ref('words') }}",
    "models/shouted.sql": "select email || '' as said from {{ ref('people') }}",
    "tests/assert_casts.sql": "select * from {{ ref('shouted') }} where cast(said as int64) = 0",
}


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        ("Bad int64 value: ana", "Bad int64 value"),
        ("Query error: Invalid date: 'ana' at [3:14]", "Invalid date at [3:14]"),
        ('BigQuery: Failed to parse input string "ana"', "Failed to parse input string"),
        ("division by zero: 5000 / 0", "Division by zero"),
        ("int64 overflow: 5000 * 9", "Int64 overflow"),
        ("Not found: ana", "The query failed"),
        ("Ana Lopez earns too much", "The query failed"),
    ],
)
def test_only_the_cause_and_the_place_stay(message, kept):
    assert shown_error(message, True) == f"{kept}. {WITHHELD}"
    assert shown_error(message, False) == message


def test_an_error_about_the_sql_stays_whole():
    for message in ("Unrecognized name: emial at [1:8]", "BigQuery: Not found: Table p:a.b"):
        assert shown_error(message, True) == message


def records(project):
    tables = ("results", "test_failures")
    return str([project.query(f"select * from weir.{table}") for table in tables])


def pasted(project, text, name):
    command = re.search(rf"Whole message: weir (query --error {name} .*)", text)[1]
    return project.weir(*shlex.split(command), status=1).text


@pytest.mark.slow
def test_no_output_or_record_quotes_a_protected_value(project, warm):
    for path, text in FILES.items():
        project.write(f"dbt_project/{path}", text)
    run = project.weir("run", status=1)
    results = (project.root / "target/run_results.json").read_text()
    status = project.weir("status", status=1).text
    for text in (run.text, results, status, records(project)):
        assert SECRET not in text and OPEN in text and "emial" in text
    assert re.search(r"marts/numbers.sql\)\s+Bad INT64 value", run.text)
    assert re.search(r"hooked.sql\)\s+Bad DATE value.*\s+.*WEIR_WHOLE_ERRORS=1", run.text)
    for name in ("numbers", "raising", "assert_casts"):
        assert SECRET in pasted(project, run.text, name)

    source = f"""sources: [{{name: dbt, tables: [{{name: people,
        columns: [{{name: email, {TAGGED}}}],
        config: {{loaded_at_field: cast(email as timestamp),
            freshness: {{error_after: {{count: 1, period: day}}}}}}}}]}}]"""
    project.write("dbt_project/models/_source.yml", source)
    [result] = dbt(project, "source", "freshness").result
    assert "Bad TIMESTAMP value" in result.message and SECRET not in result.message

    project.env["WEIR_WHOLE_ERRORS"] = "1"
    [result] = dbt(project, "run", "--select", "hooked").result
    assert SECRET in result.message and SECRET not in records(project)


@pytest.mark.slow
def test_weirs_own_queries_quote_none_either(project, warm):
    view, people = "{{ config(materialized='view') }}", "from {{ ref('people') }}"
    for path, text in {
        "models/people.sql": "{{ config(materialized='table') }} select '1' as email",
        "models/_people.yml": FILES["models/_people.yml"],
        "models/marts/numbers.sql": f"{view} select cast(email as int64) as n {people}",
        "models/marts/shouted.sql": f"{view} select email as said {people}",
        "tests/assert_casts.sql": FILES["tests/assert_casts.sql"],
    }.items():
        project.write(f"dbt_project/{path}", text)
    project.weir("run")
    assert dbt(project, "build").success
    project.query(f"update dbt.people set email = '{SECRET}' where true")
    held = publish_alone(project)
    assert "could not be repeated: Bad INT64 value" in held["shouted"]
    summary = project.weir("diff", "numbers", "--format", "markdown", status=None).text
    for text in (held["shouted"], held["numbers"], summary):
        assert WITHHELD in text and SECRET not in text
    assert SECRET in project.weir("diff", "numbers", status=None).text


@pytest.mark.slow
def test_a_tag_that_was_set_by_hand_counts(cloud_project, warm):
    for name in ("people", "words", "marts/numbers", "marts/ordinary"):
        cloud_project.write(f"dbt_project/models/{name}.sql", FILES[f"models/{name}.sql"])
    [people, _] = sorted(
        dbt(cloud_project, "run", "--select", "people words").result, key=lambda r: r.node.name
    )
    with cloud_project.environment(), connect(load_settings(cloud_project.root)) as warehouse:
        tag(warehouse, Relation(people.node.schema, "people"), "email")
    results = dbt(cloud_project, "run", "--select", "numbers ordinary").result
    text = "\n".join(result.message for result in results)
    for each in (text, records(cloud_project)):
        assert SECRET not in each and OPEN in each
    assert SECRET in pasted(cloud_project, text, "numbers")
