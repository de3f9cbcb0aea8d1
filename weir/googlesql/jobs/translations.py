"""Keeps translations, since dbt and Weir send the same SQL again, in this run and in the next.

One stands for as long as the tables and trained models that it reads have the same columns. A
statement that rests on anything else, such as a variable, a routine or a wildcard, is
translated each time.
"""

import json
from collections.abc import Callable
from hashlib import sha256
from typing import Any, TypeVar

from weir.googlesql.catalog import Name
from weir.googlesql.jobs.job import Job
from weir.googlesql.known_translations import KnownTranslations

_T = TypeVar("_T")
Source = str | tuple[str, ...]
# Beside those of each database: a new one starts with what the others have translated.
_OF_THE_PROCESS = KnownTranslations()


def _key(job: Job, source: Source) -> bytes:
    catalog, resolver = job.catalog, job.resolver
    names = catalog.project, catalog.database, resolver.dataset, sorted(catalog.temporary)
    parts = source, resolver.types.has_bignumerics, resolver.is_stored, *names
    return sha256(repr(parts).encode()).digest()


def _use(job: Job, key: bytes, entry: bytes) -> None:
    for known in (job.catalog.shared.translations, _OF_THE_PROCESS):
        known.use(key, entry)


def recalled(job: Job, source: Source) -> Any:
    """What `translated` gave for this source, if that still stands."""
    catalog, key = job.catalog, _key(job, source)
    if not (entry := catalog.shared.translations.get(key) or _OF_THE_PROCESS.get(key)):
        return None
    value, *parts = json.loads(entry)
    tables, models = ({Name(*name): about for *name, about in part} for part in parts)
    if any(catalog.facts("model", name) != facts for name, facts in models.items()) or any(
        catalog.is_live(name) or str(catalog.columns(name)) != columns
        for name, columns in tables.items()
    ):
        return None
    _use(job, key, entry)
    job.resolver.reads.update(tables)
    job.resolver.models.update(models)
    return value


def translated(job: Job, source: Source, translate: Callable[[], _T]) -> _T:
    """`source` has all the text that `translate` works on, and what that gives is kept as JSON."""
    if job.variables or job.calls or "@" in job.statement:
        return translate()
    key, resolver = _key(job, source), job.resolver
    value: _T = recalled(job, source)
    if value is None:
        value = translate()
        if all(resolver.models.values()) and not (resolver.is_live or resolver.calls_routine):
            tables = [(*name, str(resolver.stored(name).columns)) for name in resolver.reads]
            models = [(*name, facts) for name, facts in resolver.models.items()]
            _use(job, key, json.dumps([value, tables, models]).encode())
    return value
