"""The one Beam pipeline: for any plans, from deliveries to Parquet and a summary in the lake."""

import logging
import math
import pickle
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.options.pipeline_options import PipelineOptions

from beam_ingest import limits, machine
from beam_ingest.convert.json_sorter import stop_sorters
from beam_ingest.errors import DataError, UsageError
from beam_ingest.pipeline.beam_internals import end_bundles_promptly
from beam_ingest.pipeline.extract import ShardResult, extract_shard
from beam_ingest.pipeline.saved import load_plan
from beam_ingest.pipeline.shards import cut_shards, group_deliveries
from beam_ingest.pipeline.summary import save_summary

# A plan's path, which keeps the job small however many files it has, and a name within the plan.
Task = tuple[str, str]
_plan = lru_cache(maxsize=256)(load_plan)


def _group(_: bytes, paths: Sequence[str]) -> Iterator[tuple[Task, Any]]:
    for path in paths:
        for number, deliveries in enumerate(group_deliveries(_plan(path))):
            yield (path, str(number)), deliveries


def _cut(task: Task, groups: Iterable[Any]) -> Iterator[tuple[Task, bytes]]:
    (path, name), [deliveries] = task, groups
    for number, shard in enumerate(cut_shards(_plan(path), deliveries)):
        # Beam would pickle each piece apart, each with a copy of the table's declaration.
        yield (path, f"{name}.{number}"), pickle.dumps(shard)


def _extract(task: Task, shards: Iterable[bytes]) -> tuple[str, ShardResult]:
    (path, _), [shard] = task, shards
    return path, extract_shard(_plan(path), pickle.loads(shard))


def _summarise(path: str, results: Iterable[ShardResult]) -> None:
    save_summary(_plan(path), results)


def run_pipeline(plan_paths: Sequence[str], options: PipelineOptions) -> None:
    # Grouping by unique keys spreads work as Reshuffle does, with a third of the steps to set up.
    with beam.Pipeline(options=options) as pipeline:
        _ = (
            pipeline
            | "Start" >> beam.Impulse()
            | "Group deliveries" >> beam.FlatMap(_group, list(plan_paths))
            | "Spread deliveries" >> beam.GroupByKey()
            | "Cut into shards" >> beam.FlatMapTuple(_cut)
            | "Spread shards" >> beam.GroupByKey()
            | "Read, type and write" >> beam.MapTuple(_extract)
            | "Gather by plan" >> beam.GroupByKey()
            | "Summarise" >> beam.MapTuple(_summarise)
        )


def _local_workers(plan_paths: Sequence[str]) -> int:
    plans = list(map(_plan, plan_paths))
    sizes = (math.inf if d.size is None else d.size for plan in plans for d in plan.deliveries)
    if not plans[1:] and sum(sizes) < limits.CHUNK_BYTES // 4:
        return 1  # which spares a small load the time that it takes to ask for the cores
    # A worker that reads a database mostly waits for it, so it needs no core of its own.
    connections = (plan.table.ingest.most_connections or 1 for plan in plans)
    return machine.fitting(max(machine.cores(), *connections))


def run_locally(plan_paths: Sequence[str]) -> None:
    """On threads of this process: Arrow does the work outside the GIL."""
    # It warns that in_memory workers share the GIL; the other modes listen on every interface.
    logging.getLogger("apache_beam").setLevel(logging.ERROR)
    end_bundles_promptly()
    options = PipelineOptions(
        [],
        runner="FnApiRunner",  # DirectRunner would try to download Prism
        pipeline_type_check=False,
        direct_running_mode="in_memory",
        direct_num_workers=_local_workers(plan_paths),
    )
    try:
        run_pipeline(plan_paths, options)
    except RuntimeError as wrapped:  # Beam's wrapping of what a step raised
        cause = wrapped.__cause__ or wrapped.__context__
        if isinstance(cause, OSError | DataError | UsageError | KeyboardInterrupt):
            raise cause from None
        raise
    finally:
        stop_sorters()
    pa.default_memory_pool().release_unused()  # the commit comes next, and has its own
