"""Cutting a read into ranges of about as many rows each."""

import re
from itertools import pairwise

from beam_ingest.sources.database.session import Session, SourceColumn
from beam_ingest.sources.database.table import SourceTable

# Below this, another connection costs more than it saves.
MIN_RANGE_ROWS = 100_000
# Boundaries come from the data and go into SQL, so only plain ones are used.
_PLAIN_LITERAL = re.compile(r"-?\d+(\.\d+)?|'[\w .:+/@-]*'", re.ASCII)


def ranges(table: SourceTable, condition: str, column: SourceColumn) -> list[str]:
    """Conditions that together hold exactly once for each row that meets `condition`."""
    session, most = table.session, table.settings.parallelism
    bounds = condition == "TRUE" and _even_bounds(session, table.relation, column, most)
    bounds = bounds or _quantiles(session, table.query_tail(condition), column, most)
    if not bounds:
        return [condition]
    key, is_null = column.sql, f"{column.sql} IS NULL"
    # NULL goes with the lowest range, because to MySQL a zero date can be both NULL and lowest.
    # Few keys have one, and asking for it makes PostgreSQL scan the whole table.
    has_null = session.rows(f"SELECT 1 {table.query_tail(condition)} AND {is_null} LIMIT 1")
    pieces = [
        f"({key} < {bounds[0]} OR {is_null})" if has_null else f"{key} < {bounds[0]}",
        *(f"{key} >= {low} AND {key} < {high}" for low, high in pairwise(bounds)),
        f"{key} >= {bounds[-1]}",
    ]
    return [f"{condition} AND {piece}" for piece in pieces]


def _even_bounds(session: Session, relation: str, column: SourceColumn, most: int) -> list[str]:
    """Equal steps through a primary key with few gaps, which take no scan to find."""
    if not (column.leads_key and column.kind == "integer"):
        return []
    ends = ", ".join(f"(SELECT {end}({column.sql}) FROM {relation})" for end in ("min", "max"))
    [(low, high)] = session.rows(f"SELECT {ends}")
    if not (isinstance(low, int) and isinstance(high, int)):
        return []
    if not 0.5 < session.estimate_rows(relation) / (high - low + 1) < 1.5:
        return []
    parts = min(most, (high - low + 1) // MIN_RANGE_ROWS)
    return [str(low + (high - low + 1) * part // parts) for part in range(1, parts)]


def _quantiles(session: Session, rest: str, column: SourceColumn, most: int) -> list[str]:
    """Rising values with equal numbers of rows between them, however skewed the column is."""
    key = column.sql
    rows = int(session.rows(f"SELECT count(*) {rest} AND {key} IS NOT NULL")[0][0])
    parts = min(most, rows // MIN_RANGE_ROWS)
    bounds: list[str] = []
    while len(bounds) < parts - 1:
        above = f"> {bounds[-1]}" if bounds else "IS NOT NULL"
        found = session.rows(
            f"SELECT {session.literal(column)} FROM (SELECT {key} {rest} AND {key} {above} "
            f"ORDER BY {key} LIMIT 1 OFFSET {rows // parts}) AS bound"
        )
        if not found or not _PLAIN_LITERAL.fullmatch(found[0][0]):
            break
        if column.kind in ("calendar", "instant") and "-00" in found[0][0]:
            break
        bounds.append(found[0][0])
    return bounds
