"""JSON functions, on JSON values and on text."""

import re

from sqlglot import exp

from weir.googlesql.rare import in_macro
from weir.googlesql.rules import NUMERIC, Call, Family, Refusal, call, cast, coerced, literal_text

_STRING = r'"(?:[^"\\]|\\.)*"'
_TOKEN = rf'{_STRING}|-?\d[\d.eE+-]*|-?Infinity|NaN|[^"\dIN-]+|.'
_LEGACY_KEY = r"\[(?:'([^']*)'|([A-Za-z_]\w*))\]"
_STEP = r'\."([^"]*)"|\.([^.\["*]+)|\[(\d+)\]'
# A number that DuckDB may keep or write otherwise than BigQuery. A string may match too.
_ODD_NUMBER = r"(^|[\s:,\[])-?(\d{16}|[\d.]{19}|[\d.]+[eE]|0\.0000)"
_LENIENT = r"(?i:nan|inf)|,\s*[\]}]"
# Scalars and arrays that have only one spelling.
_PLAIN_ITEM = r'\[*(?:"[^"\\]*"|-?[1-9]\d{0,14}|0|true|false|null|\[\])\]*'
_PLAIN = f"{_PLAIN_ITEM}(?:,{_PLAIN_ITEM})*"


def _path(path: exp.Expr | None) -> exp.Expr:
    if path is None:
        return exp.Literal.string("$")
    if not path.is_string:
        return call("bq_path", path)
    text = re.sub(_LEGACY_KEY, r'."\1\2"', path.name)
    if not re.fullmatch(rf"\$(?:{_STEP})*", text):
        raise Refusal(f"the JSONPath {path.name}")
    return exp.Literal.string(text)


def _for_duckdb(path: exp.Expr) -> exp.Expr:
    """A number in a path is an index or a key, as it is only in a JSON Pointer for DuckDB."""
    keys = ["".join(each) for each in re.findall(_STEP, path.name)] if path.is_string else []
    if not any(key.isdigit() for key in keys):
        return path.copy()
    escaped = (key.replace("~", "~0").replace("/", "~1") for key in keys)
    return exp.Literal.string("".join(f"/{key}" for key in escaped))


def _at_path(macro: str) -> Call:
    def rule(x: exp.Expr, path: exp.Expr | None = None) -> exp.Expr:
        x, pattern = cast(x, "VARCHAR") if isinstance(x, exp.Null) else x, _path(path)
        return call(macro, x, _for_duckdb(pattern), pattern)

    return rule


def _to_json_string(x: exp.Expr, pretty_print: exp.Expr | None = None) -> exp.Expr:
    if pretty_print not in (None, exp.false()):
        raise Refusal("pretty_print")
    return call("bq_json_text", x)


def _json_object(*arguments: exp.Expr) -> exp.Expr:
    keys = [literal_text(key, "a JSON_OBJECT key") for key in arguments[::2]]
    if len(arguments) % 2:
        raise Refusal("JSON_OBJECT with a key and no value")
    # Of a key that comes twice, the first counts.
    fields = dict(reversed(list(zip(keys, arguments[1::2], strict=True))))
    pairs = [each for key in sorted(fields) for each in (key, call("bq_to_json", fields[key]))]
    return call("json_object", *pairs)


def _scalar(name: str, types: str, value: str) -> dict[str, str]:
    return {
        f"{name}(x JSON)": f"bq_unless(json_type(x) NOT IN ({types}),"
        f" 'The JSON value is no {name.upper()}: ' || x, {value})"
    }


def _of_text(name: str, subscript: str, body: str) -> str:
    """BigQuery reads text only as far as it must, so it finds values in some broken JSON."""
    task = f"'{name}(x, ' || to_json(pattern) || ')'"
    return (
        rf"CASE WHEN bq_is_json_typed(x) THEN {body} WHEN regexp_matches(x, '^\s*[{{\[]')"
        f" OR (path = '$' AND x <> '') THEN bq_call({task}, {{'x': x}}){subscript} END"
    )


def _parse_json(x: exp.Expr, wide_number_mode: exp.Expr | None = None) -> exp.Expr:
    """A load may parse each value with 'round', so that too is DuckDB's work where it can be."""
    mode = literal_text(wide_number_mode, "a wide_number_mode") if wide_number_mode else "exact"
    if mode not in _MODES:
        raise Refusal(f"the wide_number_mode '{mode}'")
    unbound = "_typed" if isinstance(x, exp.Column) else ""  # a column costs nothing to repeat
    return call(f"bq_json_{mode}{unbound}", coerced(x, "VARCHAR"))


_MODES = ("exact", "round")
_ROUNDED = in_macro('parse_json(x, wide_number_mode => "round")', "JSON", "x")
_NUMBERS = "'BIGINT', 'UBIGINT', 'DOUBLE'"

FAMILY = Family(
    rewrites={exp.ParseJSON: lambda node: _parse_json(node.this)},
    calls={
        **dict.fromkeys(("json_value", "json_extract_scalar"), _at_path("bq_json_value")),
        **dict.fromkeys(("json_query", "json_extract"), _at_path("bq_json_query")),
        **dict.fromkeys(("json_query_array", "json_extract_array"), _at_path("bq_json_items")),
        **dict.fromkeys(
            ("json_value_array", "json_extract_string_array"), _at_path("bq_json_values")
        ),
        "to_json_string": _to_json_string,
        "parse_json": _parse_json,
        "json_object": _json_object,
        "json_array": lambda *items: call("json_array", *(call("bq_to_json", x) for x in items)),
    },
    functions={
        "to_json(x)": f"if(bq_is_awkward(x), {in_macro('to_json(x)', 'JSON', 'x')},"
        " bq_sorted_json(bq_numbers_mended(bq_encoded(x, false))))",
        "json_type(x JSON)": f"CASE WHEN json_type(x) IN ({_NUMBERS}) THEN 'number'"
        " ELSE replace(lower(json_type(x)), 'varchar', 'string') END",
        # DuckDB takes any type for JSON, so that signature would rival those of STRING(a date).
        "string(x VARCHAR)": "bq_json_string(x::JSON)",
        **_scalar("bool", "'BOOLEAN'", "(x ->> '$')::BOOLEAN"),
        **_scalar("float64", _NUMBERS, "(x ->> '$')::DOUBLE"),
        **_scalar("int64", _NUMBERS, r"bq_to_int64(regexp_replace(x ->> '$', '\.0$', ''))"),
        "lax_string(x JSON)": "if(json_type(x) = 'DOUBLE', bq_to_text((x ->> '$')::DOUBLE),"
        " bq_scalar(x))",
        "lax_bool(x JSON)": f"if(json_type(x) IN ({_NUMBERS}), (x ->> '$')::DOUBLE <> 0,"
        " bq_try_bool(x ->> '$'))",
        "lax_float64(x JSON)": "bq_try_float64(x ->> '$')",
        "lax_int64(x JSON)": "if(json_type(x) = 'BOOLEAN', (x ->> '$')::BOOLEAN::BIGINT,"
        " bq_try_int64(bq_try_numeric(x ->> '$')))",
    },
    helpers={
        "json_string(x)": "bq_unless(json_type(x) <> 'VARCHAR', 'The JSON value is no STRING: '"
        " || x, x ->> '$')",
        "path(path)": r"""regexp_replace(path, '\[''([^'']*)''\]', '."\1"', 'g')""",
        "sorted_json(x)": "json_normalize(x)::JSON",
        # DuckDB also reads NaN, Infinity and a comma before a closing bracket.
        "lenient()": rf"""'^(?:{_STRING}|[^"])*?(?:{_LENIENT})'""",
        "is_json(x)": "json_valid(x) AND NOT regexp_matches(x, bq_lenient())",
        "json_exact(x)": f"if(regexp_matches(x, '{_ODD_NUMBER}') OR bq_is_irregular(x),"
        f" {in_macro('parse_json(x)', 'JSON', 'x')}, bq_sorted_json(x))",
        # A load may parse every value so, and one search clears most of them.
        "json_round(x)": f"CASE WHEN regexp_full_match(x, '{_PLAIN}') THEN x::JSON"
        f" WHEN regexp_matches(x, '{_ODD_NUMBER}|{_LENIENT}') OR bq_repeats_key(x)"
        f" THEN if(bq_is_irregular(x), {_ROUNDED}, bq_sorted_json(bq_numbers_mended(x)))"
        " ELSE bq_sorted_json(x) END",
        "is_irregular(x)": "regexp_matches(x, bq_lenient()) OR bq_repeats_key(x)",
        # BigQuery keeps the first of two keys that are the same. The path skips the outer value.
        "repeats_key(field)": "CASE WHEN field NOT LIKE '%{%:%' THEN false"
        " WHEN field LIKE '{%' AND field NOT LIKE '{%{%' THEN bq_repeats(json_keys(field))"
        " ELSE len(list_filter(json_keys('[' || field || ']', '$..*'),"
        " lambda _k: bq_repeats_typed(_k))) > 0 END",
        # list_unique builds a hash table for each list, which only long ones repay.
        "repeats(x)": "if(len(x) > 32, list_unique(x) < len(x),"
        " len(list_filter(x, lambda _key, _at: list_position(x, _key) < _at)) > 0)",
        "numbers_mended(x)": f"if(regexp_matches(x, '{_ODD_NUMBER}'), array_to_string("
        r"list_transform(bq_tokens(x), lambda _t: if(regexp_matches(_t, '^-?\d'),"
        " bq_number_text_typed(_t), _t)), ''), x)",
        # What is no 64-bit integer is a FLOAT64, with an exponent from 1e15 on.
        "number_text(t)": r"""CASE
            WHEN regexp_full_match(t, '-?\d+') AND coalesce(TRY_CAST(t AS HUGEINT)
                BETWEEN -9223372036854775808 AND 18446744073709551615, false) THEN t
            WHEN abs(t::DOUBLE) >= 1e15 AND abs(t::DOUBLE) < 1e16
                THEN regexp_replace(printf('%.15e', t::DOUBLE), '\.?0*e', 'e')
            ELSE bq_unless(isinf(t::DOUBLE), 'The number is too large: ' || t, t::DOUBLE::VARCHAR)
            END""",
        "tokens(x)": f"regexp_extract_all(x, '{_TOKEN}')",
        # From text, a number comes back as it was written. It passes DuckDB as a marked string.
        "marked(x)": r"CASE WHEN json_valid(x) THEN if(regexp_matches(x, '\d[.eE]'),"
        " array_to_string(list_transform(bq_tokens(x), lambda _t: if(regexp_matches(_t, '^-?\\d'),"
        " '\"\uf8fe' || _t || '\"', _t)), ''), x)::JSON END",
        "unmarked(x)": "regexp_replace(x::VARCHAR, '\"\uf8fe([^\"]*)\"', '\\1', 'g')",
        "scalar(x)": "CASE WHEN json_type(x) NOT IN ('OBJECT', 'ARRAY') THEN x ->> '$' END",
        "json_value(x JSON, path, pattern)": "bq_value_text(json_extract(x, path))",
        "value_text(x)": "if(json_type(x) = 'DOUBLE', bq_number_text_typed(x::VARCHAR),"
        " bq_scalar_typed(x))",
        "json_value(x VARCHAR, path, pattern)": _of_text(
            "json_value", "[1]", "bq_as_written(x, json_extract(x, path), path)"
        ),
        "as_written(x, found, path)": "if(json_type(found) = 'DOUBLE',"
        " ltrim(json_extract_string(bq_marked(x), path), '\uf8fe'), bq_scalar_typed(found))",
        "json_query(x JSON, path, pattern)": "json_extract(x, path)",
        "json_query(x VARCHAR, path, pattern)": _of_text(
            "json_query", "[1]", "nullif(bq_unmarked(json_extract(bq_marked(x), path)), 'null')"
        ),
        "items(x)": "CASE WHEN json_type(x) = 'ARRAY' THEN json_extract(x, '$[*]') END",
        "json_items(x JSON, path, pattern)": "bq_items(json_extract(x, path))",
        "json_items(x VARCHAR, path, pattern)": _of_text(
            "json_query_array",
            "",
            "list_transform(bq_items(json_extract(bq_marked(x), path)),"
            " lambda _e: bq_unmarked(_e))",
        ),
        "scalars(x)": "CASE WHEN json_type(x) = 'ARRAY' AND NOT list_has_any(json_type(x, '$[*]'),"
        " ['OBJECT', 'ARRAY']) THEN json_extract_string(x, '$[*]') END",
        "json_values(x JSON, path, pattern)": "bq_value_texts(json_extract(x, path))",
        "value_texts(x)": "CASE WHEN bq_scalars(x) IS NOT NULL"
        " THEN list_transform(json_extract(x, '$[*]'), lambda _e: bq_value_text(_e)) END",
        "json_values(x VARCHAR, path, pattern)": _of_text(
            "json_value_array",
            "",
            "list_transform(bq_scalars(json_extract(bq_marked(x), path)),"
            " lambda _e: ltrim(_e, '\uf8fe'))",
        ),
        "json_text(x)": "CASE WHEN bq_is_awkward(x)"
        f" THEN {in_macro('to_json_string(x)', 'VARCHAR', 'x')}"
        " WHEN typeof(x) = 'JSON'"
        " THEN coalesce(bq_numbers_mended(json_normalize(to_json(x))::VARCHAR), 'null')"
        " ELSE bq_encoded(x, true) END",
        # Whether the evaluator must write it: `token` knows a time or a NUMERIC only by its looks.
        "is_awkward(x)": rf"""CASE
            WHEN typeof(x) = 'JSON' THEN false
            WHEN regexp_matches(typeof(x),
                '\b(BLOB|INTERVAL|TUPLE|JSON|GEOM|has_start|TIME([^ S]|$))') THEN true
            ELSE regexp_matches(to_json(replace_type(replace_type(replace_type(x, NULL::TIMESTAMP,
                NULL::DATE), NULL::TIMESTAMPTZ, NULL::DATE), NULL::{NUMERIC}, NULL::BOOLEAN)),
                '\\u|\x{{2028}}|\x{{2029}}'
                || if(typeof(x) LIKE '%TIMESTAMP%', '|"[\d-]{{10}} [\d:]{{8}}', '')
                || if(regexp_matches(typeof(x), 'DOUBLE.*DECIMAL|DECIMAL.*DOUBLE'),
                    '|\.\d{{9}}', ''))
            END""",
        # DuckDB writes numbers and times otherwise, so they are mended token by token.
        "encoded(x, as_text)": "coalesce(array_to_string(list_transform(bq_tokens("
        "to_json(x)::VARCHAR), lambda _t: bq_token_typed(_t, typeof(x), as_text)), ''), 'null')",
        "token(t, kind, as_text)": r"""CASE
            WHEN t IN ('NaN', 'Infinity', '-Infinity') THEN '"' || t || '"'
            WHEN kind LIKE '%TIMESTAMP%' AND regexp_full_match(t, '"[\d-]{10} [\d:.]{8,15}(\+00)?"')
                THEN '"' || replace(bq_datetime_text(trim(t, '"')::TIMESTAMP), ' ', 'T')
                || if(t LIKE '%+00"', 'Z"', '"')
            WHEN NOT regexp_matches(t, '^-?\d') THEN t
            WHEN kind LIKE '%DECIMAL%' AND regexp_matches(t, '\.(\d{9}){1,2}$')
                THEN bq_wide(rtrim(rtrim(t, '0'), '.'), as_text)
            WHEN regexp_matches(t, '[.e]') THEN if(as_text, bq_to_text(t::DOUBLE), t)
            ELSE bq_wide(t, as_text) END""",
        "wide(t, as_text)": "if(as_text AND (contains(t, '.') OR abs(t::HUGEINT)"
        " > 9007199254740992),"
        " '\"' || t || '\"', t)",
    },
)
