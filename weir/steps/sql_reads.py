"""What a piece of GoogleSQL reads and writes, as its words show.

It takes any statement, and errs by finding too much: in `from t, t.items`, `t.items` is taken for a
table, which then turns out not to exist.
"""

import re
from dataclasses import dataclass, field

from weir.project.volatility import CLOCK, RANDOM, SQL_CLOCK
from weir.sql import Relation

_PART = r"(?:`[^`]+`|[^\W\d]\w*)"
_PROJECT = rf"[a-z]\w*(?:-\w+)+(?=\.{_PART}\.)"
_TOKEN = re.compile(
    r"--[^\n]*|#[^\n]*|/\*.*?\*/"
    r"""|'''(?:[^\\]|\\.)*?'''|\"\"\"(?:[^\\]|\\.)*?\"\"\"|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
    rf"|((?:{_PROJECT}|{_PART})(?:\s*\.\s*{_PART})*\*?|[()\[\],;]|@@)",
    re.DOTALL,
)
_BEFORE_WRITTEN = {"insert", "into", "update", "merge", "delete", "overwrite"}
_BEFORE_TABLE = {"from", "join", "using", "table", "view", "model", "clone", "copy"}
_BEFORE_TABLE |= _BEFORE_WRITTEN
_AFTER_FROM = {"select", "where", "group", "order", "window", "set", ";"}
_LIBRARIES = ("safe", "net", "ml", "hll_count", "kll_quantiles", "keys", "aead")
_OUTSIDE = "reads from outside the warehouse's tables"
_VOLATILE_CALLS = {
    **dict.fromkeys(("rand", "generate_uuid", "keys.new_keyset", "aead.encrypt"), RANDOM),
    **dict.fromkeys(("appends", "changes"), CLOCK),
    **dict.fromkeys(("session_user", "external_query"), _OUTSIDE),
}
_VOLATILE_WORDS = {"tablesample": RANDOM, "system_time": CLOCK, "@@": "reads a system variable"}
_SCRIPTS = {("execute", "immediate"), ("load", "data"), ("export", "data")}
_VOLATILE_JAVASCRIPT = re.compile(r"Math\.random|Date\.now|new Date\(\s*\)")


@dataclass
class Reads:
    # In another project, the dataset is PROJECT.DATASET.
    tables: set[Relation] = field(default_factory=set)
    written: set[Relation] = field(default_factory=set)
    functions: set[Relation] = field(default_factory=set)
    volatility: str | None = None


@dataclass
class _Level:
    """The text between two brackets."""

    is_in_from: bool = False
    is_extract: bool = False


def relation_in(project: str, *path: str) -> Relation:
    """As it is named from within that project."""
    dataset = ".".join(filter(None, path[:-1]))
    return Relation(dataset.removeprefix(f"{project}."), path[-1])


def _volatility(before: str, word: str, after: str) -> str | None:
    name = word.removeprefix("safe.")
    if SQL_CLOCK.search(name) and "." not in name and "`" not in name:
        return CLOCK
    if (before, word) in _SCRIPTS or (before == "call" and "." in word and after == "("):
        return "runs a script"
    if after == "(" and name.startswith(("ai.", "ml.generate_")):
        return _OUTSIDE
    return _VOLATILE_WORDS.get(word) or (_VOLATILE_CALLS.get(name) if after == "(" else None)


def scan(sql: str, project: str) -> Reads:
    tokens = [token for token in _TOKEN.findall(sql) if token]
    words = ["", *(token.lower() for token in tokens), ""]
    reads = Reads(volatility=RANDOM if _VOLATILE_JAVASCRIPT.search(sql) else None)
    levels, expects_table, writes = [_Level()], False, False
    for token, before, word, after in zip(tokens, words, words[1:], words[2:], strict=False):
        level = levels[-1]
        reads.volatility = reads.volatility or _volatility(before, word, after)
        if "." in token:
            path = re.sub(r"`|\s*(?=\.)|(?<=\.)\s*", "", token).split(".")
            relation = relation_in(project, *path)
            is_call = after == "(" and not writes and before not in ("table", "view", "exists")
            if is_call and path[0].lower() not in _LIBRARIES:
                reads.functions.add(relation)
            elif expects_table and not is_call:
                reads.tables.add(relation)
                reads.written.update([relation] * writes)
        if word in "([":
            levels.append(_Level(is_in_from=expects_table, is_extract=before == "extract"))
            continue
        if word in ")]" and levels[1:]:
            levels.pop()
        is_from = word == "from" and before != "distinct" and not level.is_extract
        level.is_in_from = is_from or (level.is_in_from and word not in _AFTER_FROM)
        if word not in ("if", "exists") or not expects_table:
            expects_table = is_from or word in _BEFORE_TABLE - {"from"}
            expects_table |= word == "," and level.is_in_from
            is_replaced = word == "table" and before in ("create", "replace", "truncate", "drop")
            writes = word in _BEFORE_WRITTEN or is_replaced or (before, word) == ("delete", "from")
    return reads
