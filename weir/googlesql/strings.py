"""STRING and BYTES, regular expressions and hashes."""

import re

from sqlglot import exp

from weir.googlesql.rare import computed, in_macro
from weir.googlesql.rules import NUMERIC, Call, Family, Refusal, call, cast, is_bytes, joined

_SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_WORD_BREAKS = _SPACES + r"""[](){}/|\<>!?@"^#$&~_,.:;*%+-"""
# The letters whose capital is several letters.
_GROWING = "".join(
    letter
    for letter in map(chr, (*range(0x588), *range(0x1E96, 0x2000), *range(0xFB00, 0xFB18)))
    if len(letter.upper()) > 1
)


def _like(node: exp.Like) -> exp.Expr:
    """A backslash escapes % and _ in GoogleSQL; DuckDB has no escape unless told."""

    def matches(pattern: exp.Expr) -> exp.Expr:
        if pattern.is_string and "\\" not in pattern.name:
            found: exp.Expr = exp.Like(this=node.this.copy(), expression=pattern)
        else:
            found = call("like_escape", node.this.copy(), pattern, "\\")
        return exp.not_(found, copy=False) if node.args.get("negate") else found

    pattern = node.expression
    if not isinstance(pattern, exp.Any | exp.All):
        return exp.paren(matches(pattern), copy=False)
    listed = pattern.this.unnest()
    if isinstance(listed, exp.Query):
        raise Refusal("LIKE ANY or LIKE ALL with a subquery")
    if isinstance(listed, exp.Unnest):
        is_any, is_negated = isinstance(pattern, exp.Any), bool(node.args.get("negate"))
        macro = "bq_like_any" if is_any != is_negated else "bq_like_all"
        found = call(macro, node.this, listed.expressions[0])
        return exp.paren(exp.not_(found)) if is_negated else found
    patterns = listed.expressions if isinstance(listed, exp.Tuple) else [listed]
    combine = exp.or_ if isinstance(pattern, exp.Any) else exp.and_
    return exp.paren(combine(*map(matches, patterns)), copy=False)


def _concat(first: exp.Expr, *others: exp.Expr) -> exp.Expr:
    """It also takes numbers and dates, written as CAST writes them."""
    parts = [first, *others]
    as_it_is = [
        each.is_string or isinstance(each, exp.Null) or each.meta.get("joined") for each in parts
    ]
    result = joined(
        [
            part if plain else call("bq_concat_part", part)
            for part, plain in zip(parts, as_it_is, strict=True)
        ]
    )
    result.meta["joined"] = True
    return result


def _concat_call(first: exp.Expr, *others: exp.Expr) -> exp.Expr:
    kind = "BLOB" if any(map(is_bytes, (first, *others))) else "VARCHAR"
    return _concat(*(cast(e, kind) if isinstance(e, exp.Null) else e for e in (first, *others)))


def _digest(*values: exp.Expr) -> exp.Expr:
    """For Weir's own comparisons of rows. Spelling each value takes about a megabyte a column."""
    return call("md5", call("create_sort_key", call("row", *values), "asc nulls last"))


def _bytes_literal(node: exp.ByteString) -> exp.Expr:
    return call("unhex", node.name.encode("latin-1").hex())


def _normalize(function: str) -> Call:
    def rule(x: exp.Expr, form: exp.Expr | None = None) -> exp.Expr:
        name = form.name.upper() if form else "NFC"
        if name not in ("NFC", "NFKC", "NFD", "NFKD"):
            raise Refusal(f"the normalization mode {name}")
        if (function, name) == ("normalized", "NFC"):
            return call("nfc_normalize", x)
        return computed(f"@texts.{function}", "VARCHAR", [x, exp.Literal.string(name)])

    return rule


def _contains_substr(x: exp.Expr, text: exp.Expr) -> exp.Expr:
    return call("contains", call("bq_folded", x), call("bq_folded", text))


def _edit_distance(a: exp.Expr, b: exp.Expr, max_distance: exp.Expr | None = None) -> exp.Expr:
    distance = call("bq_edits", a, b)
    return (
        call("bq_least_of", call("list_value", distance, max_distance))
        if max_distance
        else distance
    )


def _of_host(function: str) -> Call:
    return lambda url: computed(f"@texts.{function}", "VARCHAR", [call("bq_host", url)])


def _group(pattern: exp.Expr) -> exp.Expr | int:
    """Which group to extract: the one that the pattern has, or else the whole match."""
    if not pattern.is_string:
        return call("bq_group_count", pattern.copy())
    plain = re.sub(r"(?s)\\Q.*?(\\E|$)|\\.|\[\^?\]?(\[:\w+:\]|\\.|[^\]])*\]", "", pattern.name)
    count = len(re.findall(r"\((?!\?)|\(\?P?<", plain))
    if count > 1:
        raise Refusal("extracting with more than one capturing group")
    return count


def _extract_all(x: exp.Expr, pattern: exp.Expr) -> exp.Expr:
    return call("bq_matches", x, _group(pattern), pattern)


def _extract(
    x: exp.Expr, pattern: exp.Expr, start: exp.Expr | None = None, nth: exp.Expr | None = None
) -> exp.Expr:
    rest = call("bq_rest", x, start) if start else x
    return call(
        "bq_nth_match", call("regexp_extract_all", rest, pattern, _group(pattern)), nth or 1
    )


def _for_bytes(signature: str, body: str, gives_text: bool = True) -> dict[str, str]:
    """A function of the strings x, y and z, and the same of bytes, taken as one character each."""
    texts = re.compile(r"\b[xyz]\b")
    of_bytes = texts.sub(r"bq_characters(\g<0>)", body)
    return {
        texts.sub(r"\g<0> VARCHAR", signature): body,
        texts.sub(r"\g<0> BLOB", signature): f"bq_octets({of_bytes})" if gives_text else of_bytes,
    }


def _not_negative(body: str) -> str:
    return f"bq_unless(n < 0 AND x IS NOT NULL, 'A length or count cannot be negative', {body})"


_EDITS = in_macro("edit_distance(a, b)", "BIGINT", "a", "b")
_START = "if(start = 0 OR start < -length(x), 1, start)"
_UPPER, _LOWER = "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz"

FAMILY = Family(
    rewrites={
        exp.RawString: lambda node: exp.Literal.string(node.name),
        exp.ByteString: _bytes_literal,
        exp.Like: _like,
        exp.Concat: lambda node: _concat(*node.expressions),  # literals side by side
        exp.DPipe: lambda node: _concat(node.this, node.expression),
    },
    calls={
        "weir_digest": _digest,
        "concat": _concat_call,
        "normalize": _normalize("normalized"),
        "normalize_and_casefold": _normalize("folded"),
        "net.host": lambda url: call("bq_host", url),
        **{f"net.{name}": _of_host(name) for name in ("public_suffix", "reg_domain")},
        "contains_substr": _contains_substr,
        "edit_distance": _edit_distance,
        "regexp_extract": _extract,
        "regexp_substr": _extract,
        "regexp_extract_all": _extract_all,
        "generate_uuid": lambda: cast(call("uuid"), "VARCHAR"),
    },
    functions={
        "length(x VARCHAR)": "length(x)",
        "length(x BLOB)": "octet_length(x)",
        "char_length(x)": "length(x::VARCHAR)",
        "character_length(x)": "length(x::VARCHAR)",
        "byte_length(x VARCHAR)": "strlen(x)",
        "byte_length(x BLOB)": "octet_length(x)",
        "octet_length(x)": "bq_byte_length(x)",
        # DuckDB changes one letter for one, which these few are not.
        "lower(x VARCHAR)": "if(strlen(x) = length(x), lower(x), lower(regexp_replace("
        r"replace(x, 'İ', 'i' || chr(775)), '(\pL)Σ(\PL|$)', '\1ς\2', 'g')))",
        "lower(x BLOB)": f"bq_octets(translate(bq_characters(x), '{_UPPER}', '{_LOWER}'))",
        "upper(x VARCHAR)": "upper(if(strlen(x) = length(x) OR NOT regexp_matches(x,"
        f" '[{_GROWING}]'), x, array_to_string(list_transform(string_split(x, ''), lambda _c:"
        f" coalesce(string_split('{' '.join(_GROWING).upper()}', ' ')[instr('{_GROWING}', _c)],"
        " _c)), '')))",
        "upper(x BLOB)": f"bq_octets(translate(bq_characters(x), '{_LOWER}', '{_UPPER}'))",
        "initcap(x)": "bq_capitalized(x, '" + _WORD_BREAKS + "')",
        "initcap(x, breaks)": "bq_capitalized(x, breaks)",
        **_for_bytes("substr(x, start)", f"substr(x, {_START})"),
        **_for_bytes(
            "substr(x, start, n)",
            _not_negative(f"substr(x, {_START}, least(n, 2147483647) + n * 0)"),
        ),
        "substring(x, start)": "bq_substr(x, start)",
        "substring(x, start, n)": "bq_substr(x, start, n)",
        **_for_bytes("left(x, n)", _not_negative("left(x, n)")),
        **_for_bytes("right(x, n)", _not_negative("right(x, n)")),
        **_for_bytes("repeat(x, n)", _not_negative("repeat(x, n)")),
        **_for_bytes("reverse(x)", "array_to_string(list_reverse(string_split(x, '')), '')"),
        **_for_bytes("replace(x, y, z)", "replace(x, y, z)"),
        **_for_bytes(
            "translate(x, y, z)",
            "bq_unless(list_unique(string_split(y, '')) < length(y),"
            " 'TRANSLATE has a source character twice', translate(x, y, z))",
        ),
        **_for_bytes("starts_with(x, y)", "starts_with(x, y)", gives_text=False),
        **_for_bytes("ends_with(x, y)", "ends_with(x, y)", gives_text=False),
        **_for_bytes("strpos(x, y)", "strpos(x, y)", gives_text=False),
        "instr(x, y)": "bq_strpos(x, y)",
        "instr(x, y, start)": "bq_occurrence(x, y, start, 1)",
        "instr(x, y, start, n)": "bq_occurrence(x, y, start, n)",
        **{
            signature: body
            for name in ("trim", "ltrim", "rtrim")
            for signature, body in {
                f"{name}(x VARCHAR)": "if(unicode(x) BETWEEN 33 AND 126"
                f" AND unicode(right(x, 1)) BETWEEN 33 AND 126, x, {name}(x, '{_SPACES}'))",
                **_for_bytes(f"{name}(x, y)", f"{name}(x, y)"),
            }.items()
        },
        **{
            signature: body
            for name in ("lpad", "rpad")
            for signature, body in {
                **_for_bytes(f"{name}(x, n)", _not_negative(f"{name}(x, n::INTEGER, ' ')")),
                **_for_bytes(
                    f"{name}(x, n, y)", _not_negative(f"{name}(x, n::INTEGER, bq_padding(y))")
                ),
            }.items()
        },
        "split(x VARCHAR)": "string_split(x, ',')",
        "split(x VARCHAR, y VARCHAR)": "bq_pieces_typed(x, y)",
        "split(x BLOB, y BLOB)": "list_transform(bq_pieces(bq_characters(x), bq_characters(y)),"
        " lambda _e: bq_octets(_e))",
        "ascii(x VARCHAR)": "bq_unless(ascii(x) > 127, 'The first character is not ASCII',"
        " ascii(x)::BIGINT)",
        "ascii(x BLOB)": "ascii(bq_characters(x))::BIGINT",
        "unicode(x)": "if(x = '', 0, unicode(x))::BIGINT",
        "chr(x)": "chr(x::INTEGER)",
        "to_code_points(x VARCHAR)": "list_transform(regexp_extract_all(x, '(?s).'),"
        " lambda _c: unicode(_c)::BIGINT)",
        "to_code_points(x BLOB)": "list_transform(regexp_extract_all(hex(x), '..'),"
        " lambda _h: ('0x' || _h)::BIGINT)",
        "code_points_to_string(x)": "CASE WHEN list_count(x) = len(x) THEN"
        " array_to_string(list_transform(x, lambda _n: chr(_n::INTEGER)), '') END",
        "code_points_to_bytes(x)": "CASE WHEN list_count(x) = len(x) THEN unhex("
        "array_to_string(list_transform(x, lambda _n: printf('%02x', _n::UTINYINT)), '')) END",
        "to_base32(x BLOB)": in_macro("@texts.to_base32", "VARCHAR", "x"),
        "from_base32(x VARCHAR)": in_macro("@texts.from_base32", "BLOB", "x"),
        "to_hex(x BLOB)": "lower(hex(x))",
        "from_hex(x)": "unhex(x::VARCHAR)",
        "to_base64(x BLOB)": "to_base64(x)",
        "from_base64(x)": r"bq_unbase64(regexp_replace(x, '[\s=]', '', 'g'))",
        "safe_convert_bytes_to_string(x BLOB)": "bq_decoded(x)",
        **{
            f"{name}(x {kind})": f"unhex({name}(x))"
            for name in ("md5", "sha1", "sha256")
            for kind in ("VARCHAR", "BLOB")
        },
        "regexp_contains(x, pattern)": "regexp_matches(x, pattern)",
        "regexp_replace(x, pattern, rewrite)": "regexp_replace(x, pattern, rewrite, 'g')",
    },
    helpers={
        "characters(x)": "array_to_string(list_transform(regexp_extract_all(hex(x), '..'),"
        " lambda _h: chr(('0x' || _h)::INTEGER)), '')",
        "octets(x)": "unhex(array_to_string(list_transform(regexp_extract_all(x, '(?s).'),"
        " lambda _c: printf('%02x', unicode(_c))), ''))",
        "decoded(x)": "coalesce(try(decode(x)), CASE WHEN x IS NOT NULL"
        f" THEN {in_macro('safe_convert_bytes_to_string(x)', 'VARCHAR', 'x')} END)",
        "host(x)": r"nullif(regexp_extract(replace(regexp_replace(x, '^\s+|\s+$', '', 'g'),"
        r" '\', '/'), '^(?:(?:[^:/?#]*:)?//)?(?:[^/?#]*@)?((?:\[[^/?#\]]*)?[^/?#:]*)', 1), '')",
        "pieces(x, y)": "CASE WHEN y IS NULL THEN NULL"
        " WHEN x = '' THEN [''] ELSE string_split(x, y) END",
        "padding(x)": "bq_unless(x = '', 'The padding cannot be empty', x)",
        "unbase64(x)": "from_base64(x || repeat('=', (4 - length(x) % 4) % 4))",
        **{
            f"concat_part(x {kind})": "bq_to_text_typed(x)"
            for kind in (
                "BIGINT",
                NUMERIC,
                "DOUBLE",
                "BOOLEAN",
                "DATE",
                "TIME",
                "TIMESTAMP",
                "TIMESTAMPTZ",
            )
        },
        "concat_part(x)": "x",
        "capitalized(x, breaks)": "if(breaks IS NULL, NULL, array_to_string(list_transform("
        "string_split(x, ''), lambda _c, _i: CASE WHEN contains(breaks, _c) THEN _c"
        " WHEN _i > 1 AND NOT contains(breaks, x[_i - 1]) THEN lower(_c)"
        " ELSE translate(upper(_c), 'ẞ', 'ß') END), ''))",
        **_for_bytes(
            "occurrence(x, y, start, n)", "bq_nth_place(x, y, start, n)", gives_text=False
        ),
        "nth_place(x, y, start, n)": "bq_unless(start = 0 OR n < 1,"
        " 'INSTR needs a position that is not 0, and an occurrence above 0',"
        " if(x || y || start || n IS NULL, NULL, coalesce(list_filter(range(1, length(x) + 2),"
        " lambda _i: substr(x, _i, length(y)) = y AND if(start > 0, _i >= start,"
        " _i <= length(x) + start + if(y = '', 2, 1)))[n * sign(start)], 0)))",
        "folded(x VARCHAR)": "if(strlen(x) > length(x),"
        f" {in_macro('@texts.folded', 'VARCHAR', 'x')}, lower(x))",
        "edits(a VARCHAR, b VARCHAR)": "if(strlen(a || b) > length(a || b),"
        f" {_EDITS}, levenshtein(a, b))",
        "edits(a BLOB, b BLOB)": _EDITS,
        "like_any(x VARCHAR, items)": "bq_any_of(list_transform(items, lambda _p:"
        r" like_escape(x, _p, '\')))",
        "like_all(x VARCHAR, items)": "NOT bq_any_of(list_transform(items, lambda _p:"
        r" not_like_escape(x, _p, '\')))",
        "group_count(pattern)": r"len(regexp_extract_all(regexp_replace(pattern,"
        r" '\\.|\[\^?\]?(\\.|[^\]])*\]', 'x', 'g'), '\([^?]|\(\?P?<'))::INTEGER",
        # DuckDB also finds an empty match at the very end.
        "matches(x, n, pattern)": "list_transform(list_slice(regexp_extract_all(x, pattern, n), 1,"
        " if(x <> '' AND regexp_extract_all(x, pattern)[-1] = ''"
        " AND regexp_matches(x, '(?:' || pattern || ')$'), -2, -1)),"
        " lambda _m: coalesce(_m, ''))",
        "rest(x, start)": "bq_unless(start < 1, 'A position starts at 1',"
        " if(start > greatest(length(x), 1), NULL, substr(x, start)))",
        "nth_match(found, n)": "bq_unless(n < 1, 'An occurrence starts at 1', found[n])",
    },
)
