"""Matches stored rows with read ones where there is no key: by all their values, copy for copy."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from beam_ingest.model.data_types import SCALAR_TYPES, has_struct, is_nested
from beam_ingest.model.spec import Column
from weir.records.ledger import columns_added_at, fields_added_at
from weir.sql import literal, quote, sql_type
from weir.steps.ingest.carried import with_carried
from weir.steps.ingest.load import Load
from weir.steps.ingest.nested_sql import as_text, count_filled

# The values of the other types can be equal without being stored alike.
_PLAIN_TYPES = set(SCALAR_TYPES) - {"bignumeric", "json"}


def row_hash(load: Load, columns: Sequence[Column], alias: str) -> str:
    texts, values = [], []
    for column in columns:
        value, kind = f"{alias}.{quote(column.name)}", column.stored_type
        texts.append(as_text(value, kind))
        is_plain = kind in _PLAIN_TYPES and column.name not in load.retyped
        values.append(f"cast({value} as {sql_type(kind)})" if is_plain else texts[-1])
    text = ", ',', ".join(texts) or "''"
    return load.warehouse.digest(values or [text]) or f"to_hex(md5(concat({text})))"


def filled_columns(load: Load, scope: str, columns: Sequence[Column]) -> list[Column]:
    """Those in which some stored row has a value."""
    if not columns:
        return []
    # A retyped column is still stored in its earlier type.
    kinds = {c.name: "" if c.name in load.retyped else c.data_type for c in columns}
    counts = ", ".join(count_filled(name, kind) for name, kind in kinds.items())
    found = load.one(f"select {counts} from {load.raw} as stored where {scope}")
    return [column for column, count in zip(columns, found, strict=True) if count]


def _as_declared_at(load: Load, columns: Sequence[Column], moment: datetime | None) -> list[Column]:
    """Without the fields that their structs have gained since, or else ever."""
    types = {
        name: before
        for added_at, name, before in reversed(fields_added_at(load.warehouse, load.table))
        if moment is None or added_at > moment
    }
    return [c.model_copy(update={"data_type": types.get(c.name, c.data_type)}) for c in columns]


def comparable_columns(load: Load, scope: str) -> list[Column]:
    """A column or field that was added since, or one that the source dropped, tells none apart."""
    absent = load.absent_columns
    columns = [c for c in load.table.columns if c not in absent and c.name not in load.retyped]
    columns = filled_columns(load, scope, columns) or columns
    if not any(has_struct(column.data_type) for column in columns):
        return columns
    [newest] = load.one(f"select max(stored._loaded_at) from {load.raw} as stored where {scope}")
    return _as_declared_at(load, columns, newest) if newest else columns


def _matching(old: str, new: str, digest: str, may_match: str = "true") -> tuple[str, str]:
    """Pairs equal rows copy for copy. Gives the old rows and the new ones that are left over."""
    stored = f"""(select *, if({may_match}, row_number() over (
        partition by {digest}, {may_match} order by _is_current desc
    ), null) as {digest}_copy from {old})"""
    read = f"""(select *, row_number() over (partition by {digest} order by _place)
        as {digest}_copy from {new})"""

    def left_over(rows: str, others: str) -> str:
        return f"""(select _rows.* from {rows} as _rows left join {others} as _others
            using ({digest}, {digest}_copy) where _others._place is null)"""

    return left_over(stored, read), left_over(read, stored)


def unmatched_rows(
    load: Load, scope: str, is_current: str, read: str, position: str, by_file: bool
) -> str:
    """A table of the stored rows in `scope` that `read` does not bring again.

    `position` names a value of a row, as `{0}`, that a change leaves alone. A current row is
    `_is_lost` if its position has fewer rows than before. Otherwise it has changed.
    """
    columns = comparable_columns(load, f"{scope} and {is_current}")
    added = columns_added_at(load.warehouse, load.table)
    first_columns = [column for column in columns if column.name not in added]
    first_columns = _as_declared_at(load, first_columns, None)
    # A kept row has no value in a column that was declared later, and may come back with one.
    has_older_rows = bool(first_columns) and first_columns != columns

    def described(alias: str) -> str:
        unit = f"{alias}._file" if by_file else "''"
        place = f"coalesce(cast({position.format(alias)} as string), '')"
        first = row_hash(load, first_columns, alias) if has_older_rows else "''"
        return f"""concat({unit}, {row_hash(load, columns, alias)}) as _hash,
            concat({unit}, {first}) as _first_hash, concat({unit}, '/', {place}) as _place"""

    gone, fresh = _matching("old_rows", "new_rows", "_hash")
    steps = [f"gone as {gone}", f"fresh as {fresh}"]
    gone, fresh = "gone", "fresh"
    if has_older_rows:
        grown = (moment for moment, _, _ in fields_added_at(load.warehouse, load.table))
        is_older = f"not _is_current and _loaded_at < {literal(max([*added.values(), *grown]))}"
        gone, fresh = _matching(gone, fresh, "_first_hash", is_older)
    new_rows = load.apart(f"select {described('staged')} from {read} as staged")
    return load.keep_picked(
        f"(select * from {load.raw} as stored where {scope})",
        lambda rows: (
            f"""(with old_rows as (
            select stored.*, {is_current} as _is_current, {described("stored")}
            from {rows} as stored
        ),
        new_rows as (select * from {new_rows}),
        {", ".join(steps)}
        select _gone.*,
            _is_current and sum(if(_is_current, 1, 0)) over (partition by _gone._place)
                > coalesce(_fresh, 0) as _is_lost
        from {gone} as _gone
        left join (select _place, count(*) as _fresh from {fresh} group by _place) as _counts
            on _counts._place = _gone._place)"""
        ),
        ["_is_current", "_is_lost"],
    )


def with_rows_elsewhere(load: Load, names: Collection[str], others: Collection[str]) -> set[str]:
    """Of these deliveries, those whose stored rows may all be among the read rows of another.

    It takes two queries for any number, and goes by the columns that each of them has filled.
    """
    absent = load.absent_columns
    columns = [c for c in load.table.columns if c not in absent and c.name not in load.retyped]
    columns = [column for column in columns if not is_nested(column.data_type)]
    if not (columns and others) or len(names) < 2:
        return set(names)
    scope = f"{load.stored_from(names)} and {load.is_own(names)}"
    rows = f"(select * from {load.raw} as stored where {scope})"
    counts = ", ".join(count_filled(column.name, column.data_type) for column in columns)
    filled = load.warehouse.rows(f"select {counts} from {rows} as stored group by stored._file")
    columns = [c for number, c in enumerate(columns) if all(row[number] for row in filled)]
    lacking = load.warehouse.rows(
        f"""select distinct _old._file
        from (
            select stored._file, {row_hash(load, columns, "stored")} as _hash from {rows} as stored
        ) as _old
        left join (
            select {row_hash(load, columns, "staged")} as _hash,
                min(staged._file) as _first, max(staged._file) as _last
            from {load.rows(others)} as staged group by 1
        ) as _new using (_hash)
        where _first is null or (_first = _old._file and _last = _old._file)"""
    )
    return set(names) - {name for (name,) in lacking}


def without_repeats(load: Load, scope: str, read: str) -> str:
    """A table of the read rows that neither the stored ones in `scope` nor an earlier poll hold."""
    columns = comparable_columns(load, scope)
    return load.keep_picked(
        read,
        lambda rows: (
            f"""(with numbered as (
            select *, row_number() over (partition by _file, _hash order by _file) as _copy
            from (
                select staged.*, {row_hash(load, columns, "staged")} as _hash from {rows} as staged
            )
        ),
        copies as (
            select {row_hash(load, columns, "stored")} as _hash, count(*) as _stored
            from {load.raw} as stored where {scope} group by 1
        )
        select _read.* from numbered as _read left join copies using (_hash)
        where _copy > coalesce(_stored, 0)
        qualify row_number() over (partition by _read._hash, _copy order by _file) = 1)"""
        ),
    )


def with_stored_values(load: Load, scope: str, read: str, position: str) -> str:
    """The read rows, with the values that the table holds for columns that the source has dropped.

    A row takes them from its equal, or from the one row that had its position to itself.
    """
    if not (carried := filled_columns(load, scope, load.absent_columns)):
        return read
    columns = comparable_columns(load, scope)

    def numbered(rows: str, kept: str) -> str:
        return f"""select *, row_number() over (partition by _hash order by _place) as _copy,
                count(*) over (partition by _place) as _neighbours
            from (
                select {kept}, {row_hash(load, columns, "stored")} as _hash,
                    cast({position.format("stored")} as string) as _place
                from {rows} as stored
            )"""

    def match(old: str, taken: Mapping[str, str]) -> str:
        old_rows = numbered(old, ", ".join(f"stored.{name}" for name in taken))
        found = ", ".join(
            f"coalesce(same.{name}, sole.{name}) as {to}" for name, to in taken.items()
        )
        return load.pick(
            read,
            lambda rows: (
                f"""(with old_rows as ({old_rows})
        select staged.*, {found} from ({numbered(rows, "stored.*")}) as staged
        left join old_rows as same on same._hash = staged._hash and same._copy = staged._copy
        left join (select * from old_rows where _neighbours = 1) as sole
            on sole._place = staged._place and staged._neighbours = 1)"""
            ),
            taken.values(),
        )

    return with_carried(load, carried, scope, match)
