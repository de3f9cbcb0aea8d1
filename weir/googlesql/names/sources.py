"""Resolves a FROM clause: its joins, subqueries, UNNEST and PIVOT."""

import re
from dataclasses import replace
from functools import partial

from sqlglot import exp

from weir.googlesql.names.clauses import join_using, sampled
from weir.googlesql.names.context import Context
from weir.googlesql.names.nodes import path_of, swap, table_alias
from weir.googlesql.names.scope import VALUE, Relation, Scope, Source, column, named
from weir.googlesql.names.tables import resolve_table
from weir.googlesql.names.values import resolve_value
from weir.googlesql.operands import is_random
from weir.googlesql.rules import Refusal, call, everything_from


def resolve_joins(context: Context, node: exp.Expr, scope: Scope) -> Scope:
    for join in node.args.get("joins") or ():
        left, scope = scope, resolve_source(context, join.this, scope)
        if keys := join.args.pop("using", None):
            scope = join_using(join, [key.name for key in keys], left, scope)
            tests = list(join.args["on"].find_all(exp.EQ))
            context.types.structs.align(tests, partial(context.types.kind_of, scope))
        elif condition := join.args.get("on"):
            resolve_value(context, condition, scope)
        elif join.side:
            join.set("on", exp.true())
    return scope


def resolve_source(context: Context, node: exp.Expr, scope: Scope) -> Scope:
    """Resolves an item of a FROM clause, and adds it to the scope."""
    context.note_line(node.this if isinstance(node.this, exp.Identifier) else node)
    if sample := node.args.pop("sample", None):
        node = sampled(node, sample)
    if node.args.get("pivots"):
        return _pivot(context, node, scope)
    if isinstance(node, exp.Table) and (array := _array_path(context, node, scope)):
        node = node.replace(array)
    if isinstance(node, exp.Unnest):
        node, source = _unnest(context, node, scope)
    elif isinstance(node, exp.Table):
        node, source = resolve_table(context, node, scope)
    elif not isinstance(node, exp.Subquery):
        raise Refusal(re.sub(r"\B(?=[A-Z])", "_", type(node).__name__).upper())
    elif node.this.args.get("joins") and not isinstance(node.this, exp.Select):
        return resolve_joins(context, node, resolve_source(context, node.this, scope))
    else:
        # Only UNNEST sees the tables before it.
        relation = context.query(node.this, scope.parent or Scope(), "table")
        source = Source(relation, node.alias, node.alias or context.fresh("table"))
    outer = (each for around in list(scope.chain())[1:] for each in around.sources)
    if source.alias.lower() in (each.alias.lower() for each in outer):
        # An outer alias stands for an expression, whose columns this table would capture.
        source = replace(source, alias=context.fresh("table"))
    node.set("alias", table_alias(source.alias))
    return resolve_joins(context, node, scope.plus(source))


def _array_path(context: Context, node: exp.Table, scope: Scope) -> exp.Expr | None:
    """FROM t.items is an array, if t is a name that is in scope."""
    path = path_of(node) if isinstance(node.this, exp.Identifier | exp.Dot) else ()
    if len(path) < 2 or node.meta.get("quoted_table"):
        return None
    table = scope.source(path[0].lower())
    if table and table.fields is not None:
        is_array = bool(table.find(path[1].lower()))
    else:
        is_quoted = node.parts[0].args.get("quoted")
        is_array = not is_quoted and bool(table or scope.resolve(path[:1]))
        if is_array:  # the translation stands only while there is no such table
            context.reads.add((name := context.name(path)).key)
            is_array = context.stored(name).columns is None
    if not is_array:
        return None
    array = exp.Dot.build([column(path[0]), *map(exp.to_identifier, path[1:])])
    alias = exp.TableAlias(columns=[exp.to_identifier(node.alias or path[-1])])
    return exp.Unnest(expressions=[array], alias=alias, joins=node.args.get("joins"))


def _unnest(context: Context, node: exp.Unnest, scope: Scope) -> tuple[exp.Expr, Source]:
    alias, offset = node.args.get("alias"), node.args.get("offset")
    name = (alias.columns[0].name if alias.columns else alias.name) if alias else ""
    array = resolve_value(context, node.expressions[0], scope)
    rows = exp.Select()
    if offset and is_random(array):  # which must be drawn once
        rows = rows.from_(exp.select(named(array, "bq_drawn")).subquery())
        array = column("bq_drawn")
    rows.append("expressions", named(call("unnest", array), VALUE))
    if offset:
        places = call("unnest", call("range", call("len", array.copy())))
        rows.append("expressions", named(places, offset.name))
    relation = Relation(partial(context.types.try_bind, rows, scope), is_value=True)
    source = Source(relation, name, context.fresh("array"), offset.name if offset else "")
    table = exp.Subquery(this=rows, joins=node.args.get("joins"))
    table.meta["offset"] = offset and column(offset.name, source.alias)
    return node.replace(table), source


def _pivot(context: Context, node: exp.Expr, scope: Scope) -> Scope:
    """DuckDB takes only bare names in PIVOT, so its input becomes a plain subquery."""
    *earlier, pivot = node.args.pop("pivots")
    node.set("pivots", earlier or None)
    joins, outer = node.args.pop("joins", None), scope.parent or Scope()
    node = swap(node, lambda rows: exp.Subquery(this=everything_from(rows)))
    relation = context.query(node.this, outer, "table")
    for each in pivot.expressions if not pivot.unpivot else ():
        resolve_value(context, each.unalias(), Scope(outer, (Source(relation, "", ""),)))
    name = pivot.alias
    pivot.set("alias", table_alias(name or context.fresh("table")))
    node.set("pivots", [pivot])
    rows = everything_from(node.copy())
    node.set("joins", joins)
    source = Source(Relation(partial(context.types.try_bind, rows, outer)), name, pivot.alias)
    return resolve_joins(context, node, scope.plus(source))
