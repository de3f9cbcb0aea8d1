"""What a star in a select list stands for."""

from collections.abc import Sequence

from sqlglot import exp

from weir.googlesql.messages import JobError
from weir.googlesql.names.scope import Field, Scope, Source, column, named
from weir.googlesql.rules import Refusal, call


def modified(fields: Sequence[Field], star: exp.Star) -> list[Field]:
    """After EXCEPT and REPLACE, and the pipe operators DROP, SET and RENAME."""
    dropped = {each.name.lower() for each in star.args.get("except_") or ()}
    replaced = {each.alias.lower(): each.this for each in star.args.get("replace") or ()}
    renamed = {each.this.name.lower(): each.alias for each in star.args.get("rename") or ()}
    if unknown := {*dropped, *replaced, *renamed} - {name.lower() for name, _ in fields}:
        raise JobError(f"There is no column {min(unknown)} to leave out, replace or rename")
    return [
        Field(renamed.get(name.lower(), name), replaced.get(name.lower(), value).copy())
        for name, value in fields
        if name.lower() not in dropped
    ]


def everything(scope: Scope) -> list[Field] | None:
    """The columns of USING come first."""
    fields, taken = list(scope.merged), set()
    for _, value in scope.merged:
        taken.update(value.meta["sides"])
    for source in scope.sources:
        if source.fields is None:
            return None
        own = source.fields
        if source.relation.is_value and not own:
            own = [Field(source.name or "f0_", source.row())]
        if source.offset:
            own = [*own, Field(source.offset, column(source.offset, source.alias))]
        fields += (each for each in own if not taken or each.value.sql() not in taken)
    return fields


def is_plain(sources: Sequence[Source]) -> bool:
    """Whether DuckDB's own star gives the same, so that a view follows its tables' columns."""
    return not any(each.relation.is_value or each.hidden for each in sources)


def compact(fields: Sequence[Field], sources: Sequence[Source]) -> list[exp.Expr]:
    """A select list with a star for each table whose columns stand side by side in it."""
    items = [named(value, name) for name, value in fields]
    for source in sources:
        if source.relation.is_value or not source.relation.has_pseudo_columns:
            continue
        own = [value for _, value in source.fields or ()]
        shown = set(own).intersection(items)
        places = [n for n, item in enumerate(items) if item in shown]
        kept = [items[n] for n in places]
        if kept and places[-1] - places[0] < len(kept) and kept == [v for v in own if v in shown]:
            others = [v for v in (*own, *(v for _, v in source.hidden)) if v not in shown]
            star = exp.Star(except_=[column(each.name) for each in others])
            whole = exp.Column(this=star, table=exp.to_identifier(source.alias))
            items[places[0] : places[-1] + 1] = [whole]
    return items


def of_unknown_type(value: exp.Expr, name: str, star: exp.Star) -> exp.Expr:
    """A column for each field of a struct, or one of this name for any other value."""
    if any(star.args.values()):
        raise Refusal("EXCEPT or REPLACE after a star whose columns are unknown")
    field = exp.PropertyEQ(this=exp.to_identifier(name), expression=value)
    return call("unnest", call("struct_pack", field), exp.var("max_depth := 2"))
