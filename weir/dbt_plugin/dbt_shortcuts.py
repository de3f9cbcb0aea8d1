"""Spares dbt work that it repeats for each command, node or event. No result changes by it.

Like dbt_internals.py, this uses private names of dbt, and only on a project of Weir's.
"""

import json
import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from functools import cache, lru_cache, partial
from inspect import getfile
from itertools import islice
from logging.handlers import RotatingFileHandler
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import jinja2
from dbt.clients.jinja import MacroGenerator
from dbt.context import base as base_context
from dbt.context import providers
from dbt.context.macros import MacroNamespace, MacroNamespaceBuilder
from dbt.context.manifest import ManifestContext
from dbt.contracts.graph import nodes
from dbt_common.behavior_flags import BehaviorFlagRendered
from dbt_common.clients import agate_helper, jinja, system
from dbt_common.clients.jinja import MacroFuzzEnvironment
from dbt_common.contracts.config.base import BaseConfig
from dbt_common.dataclass_schema import dbtClassMixin
from dbt_common.events import base_types as event_types
from dbt_common.events import functions as events
from dbt_common.events.logger import PRINT_EVENT_NAMES, _Logger
from dbt_common.exceptions import base as exceptions

from weir.dbt_plugin.user_cache import kept

_MOST_TEMPLATES = 4096
_MACRO = re.compile(r"\{%-?\s*(macro|materialization|test)\s")
_KNOWN_MODULES = ("dbt.", "dbt_common.", "weir_bigquery.", "weir.")
_AROUND_A_QUERY = {
    *("NodeStart", "LogStartLine", "ConnectionReused", "NodeCompiling", "NodeExecuting"),
    *("WritingInjectedSQLForNode", "JinjaLogDebug", "SQLQueryStatus"),
    *("LogModelResult", "LogTestResult", "NodeFinished"),
}
_DERIVE_SCHEMA = dbtClassMixin.json_schema.__func__


@contextmanager
def _replaced(owner: Any, name: str, make: Callable[[Any], Any]) -> Iterator[None]:
    """`make` is given what stands there now, so a name that has moved raises."""
    own, replacement = vars(owner).get(name), make(getattr(owner, name))
    setattr(owner, name, replacement)
    try:
        yield
    finally:
        if own is None:  # it is inherited
            delattr(owner, name)
        else:
            setattr(owner, name, own)


@cache
def _schema(kind: Any) -> Any:
    if not kind.__module__.startswith(_KNOWN_MODULES) or "<locals>" in kind.__qualname__:
        return _DERIVE_SCHEMA(kind)
    source = Path(getfile(kind)).read_bytes()
    key = f"schema {kind.__module__} {kind.__qualname__} {source!r}"
    return json.loads(kept(key, lambda: json.dumps(_DERIVE_SCHEMA(kind), default=str)))


def kept_schemas() -> AbstractContextManager[None]:
    """dbt derives the JSON schema of each class that it validates, in half a second."""
    return _replaced(dbtClassMixin, "json_schema", lambda _: classmethod(cast(Any, _schema)))


def _validated_once(validate: Any) -> Any:
    """dbt validates each node's config twice, and most nodes have the same."""
    passed: set[tuple[type, str]] = set()

    def validate_once(kind: type, data: Any) -> None:
        if not issubclass(kind, BaseConfig):
            validate.__func__(kind, data)
        elif (key := (kind, repr(data))) not in passed:
            validate.__func__(kind, data)
            passed.add(key)

    return classmethod(validate_once)


@lru_cache(_MOST_TEMPLATES)
def _place_for_code(key: str) -> list[Any]:
    return []


def _compiled_once(compile: Callable[..., Any]) -> Callable[..., Any]:
    """Each node has an environment of its own, but the code depends only on its kind."""

    def compile_once(environment: Any, source: Any, *rest: Any, **options: Any) -> Any:
        make = partial(compile, environment, source, *rest, **options)
        if rest or options or not isinstance(source, str) or jinja.MACRO_DEBUGGING:
            return make()
        key = f"{type(environment)} {environment.undefined is jinja2.Undefined} {source}"
        if not (place := _place_for_code(key)):
            place.append(kept(key, make) if _MACRO.match(source) else make())
        return place[0]

    return compile_once


def _parsed_once(parse: Callable[..., Any]) -> Callable[..., Any]:
    """dbt parses each macro for its name, and again for its calls. It changes neither tree."""
    trees: dict[str, Any] = {}

    def parse_once(environment: Any, source: str, *rest: Any, **options: Any) -> Any:
        if rest or options or not _MACRO.match(source):
            return parse(environment, source, *rest, **options)
        if tree := trees.pop(source, None):
            return tree
        pickled = kept(
            f"tree {type(environment)} {source}",
            lambda: pickle.dumps(parse(environment, source).set_environment(None)),
        )
        return trees.setdefault(source, pickle.loads(pickled).set_environment(environment))

    return parse_once


class _Macro(MacroGenerator):
    def __init__(self, macro: Any, context: Any, node: Any, stack: Any) -> None:
        self.macro, self.context, self.node, self.stack = macro, context, node, stack


def _add_package(builder: Any, macros: Iterable[Any], context: Any) -> None:
    """Each node binds every macro, twice. Those of one package all go where the first went."""
    made = {m.name: _Macro(m, context, builder.node, builder.thread_ctx) for m in macros}
    for name, first in islice(made.items(), 1):
        builder.add_macro(first.macro, context)
        packages = (*builder.packages.values(), *builder.internal_packages.values())
        for place in (builder.locals, builder.globals, *packages):
            if name in place and place[name].macro is first.macro:
                place.update(made)


def _merged_first(to_dict: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """dbt would then search five dictionaries for each of those macros."""

    def to_dict_merged(context: Any) -> Any:
        if type(namespace := context.namespace) is MacroNamespace:
            context.namespace = {}
            for macros in reversed([*namespace._search_order()]):
                context.namespace |= macros
        try:
            return to_dict(context)
        finally:
            context.namespace = namespace

    return to_dict_merged


def _written_lightly(write_line: Callable[[Any, Any], None]) -> Callable[[Any, Any], None]:
    """dbt words each event for each log, before it looks at the level. Each line of the file then
    takes six system calls, while all threads wait. So a node's lines go out with the next query."""

    def write(log: Any, event: Any) -> None:
        info = event.info
        if log.level != "debug":
            if info.level != "debug" or info.name in PRINT_EVENT_NAMES:
                write_line(log, event)
        elif info.name in _AROUND_A_QUERY and (file := _file_handler(log)):
            line = log.create_line(event)
            with file.lock:
                file.stream.write(f"{line}\n")
        else:
            write_line(log, event)

    return write


def _file_handler(log: Any) -> Any:
    handlers = getattr(log._python_logger, "handlers", ())
    return next(
        (each for each in handlers if type(each) is RotatingFileHandler and each.stream), None
    )


def _filled_directly(parse_dict: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """A message's constructor is ten times as quick as protobuf's reader of JSON, and stricter."""

    def timed(values: dict[str, Any], *keys: str) -> dict[str, Any]:
        return values | {key: datetime.fromisoformat(values[key]) for key in keys if key in values}

    def fill(values: Any, message: Any) -> Any:
        try:
            if isinstance(info := values.get("info"), dict):
                return type(message)(info=timed(info, "ts"))
            if steps := values.get("run_result", {}).get("timing_info"):
                times = [timed(step, "started_at", "completed_at") for step in steps]
                return type(message)(
                    **values | {"run_result": values["run_result"] | {"timing_info": times}}
                )
            return type(message)(**values)
        except (AttributeError, KeyError, TypeError, ValueError):
            return parse_dict(values, message)

    return fill


def _listed_once(args_to_dict: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Each node's context has the command's arguments. All of dbt's Flags are equal, so by id."""
    known: dict[int, tuple[Any, Any]] = {}

    def listed(flags: Any) -> Any:
        if id(flags) not in known:
            known[id(flags)] = flags, args_to_dict(flags)
        return dict(known[id(flags)][1])

    return listed


def _built_once(build: Callable[..., Any]) -> Callable[..., Any]:
    """For each query's rows, dbt sets up two parsers of dates anew."""
    built = lru_cache(build)
    return lambda text_columns, **options: built(frozenset(text_columns), **options)


class _HasFqn(type):
    """Checking a Protocol takes a fifth of the time of a node's context."""

    def __instancecheck__(cls, node: Any) -> bool:
        return all(hasattr(node, name) for name in ("fqn", "resource_type", "package_name"))


def _unless_same(write_file: Callable[[str, str], bool]) -> Callable[[str, str], bool]:
    """Overwriting a node's SQL makes some file systems wait for the disk."""

    def write(path: str, contents: str) -> bool:
        with suppress(OSError, UnicodeError):
            if Path(path).read_bytes() == str(contents).encode():
                return True
        return write_file(path, contents)

    return write


def _dump_at_once(_: Any) -> Any:
    """`json.dump` encodes in Python, and `json.dumps` in C."""

    def dump(data: Any, file: Any, **options: Any) -> None:
        file.write(json.dumps(data, **options))

    return SimpleNamespace(**vars(json) | {"dump": dump})


@contextmanager
def shortcuts() -> Iterator[None]:
    """For one command, in which the environment stays as it is."""
    with (
        kept_schemas(),
        _replaced(dbtClassMixin, "validate", _validated_once),
        _replaced(MacroFuzzEnvironment, "compile", _compiled_once),
        _replaced(MacroFuzzEnvironment, "parse", _parsed_once),
        _replaced(MacroNamespaceBuilder, "add_macros", lambda _: _add_package),
        _replaced(ManifestContext, "to_dict", _merged_first),
        _replaced(base_context, "get_itertools_module_context", cache),
        _replaced(providers, "args_to_dict", _listed_once),
        _replaced(agate_helper, "build_type_tester", _built_once),
        _replaced(providers, "IsFQNResource", lambda kind: _HasFqn(kind.__name__, (), {})),
        _replaced(event_types, "ParseDict", _filled_directly),
        _replaced(_Logger, "write_line", _written_lightly),
        _replaced(events, "env_secrets", cache),
        _replaced(exceptions, "env_secrets", cache),
        _replaced(nodes, "write_file", _unless_same),
        _replaced(system, "json", _dump_at_once),
        # To word a warning, it would read the source of every frame on the stack.
        _replaced(BehaviorFlagRendered, "_default_source", lambda _: staticmethod(lambda: "dbt")),
    ):
        yield
