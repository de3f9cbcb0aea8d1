"""The one Beam pipeline: for any plans, from deliveries to Parquet and a summary in the lake."""

import logging
import os
import pickle
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import apache_beam as beam
import pyarrow as pa
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.worker.statesampler import StateSampler

from beam_ingest.errors import DataError
from beam_ingest.extract import ShardResult, extract_shard
from beam_ingest.plan import Delivery, load_plan
from beam_ingest.shards import cut_shards, group_deliveries
from beam_ingest.summary import save_summary

# Elements name their plan by its path, which keeps the job small however many files it has.
_plan = lru_cache(maxsize=256)(load_plan)
# Each local worker holds a few chunks in memory.
_MOST_LOCAL_WORKERS = 8
_SAMPLING_PERIOD_MS = 20


def _group(path: str) -> Iterator[tuple[str, list[Delivery]]]:
    return ((path, group) for group in group_deliveries(_plan(path)))


def _cut(path: str, deliveries: list[Delivery]) -> Iterator[tuple[str, bytes]]:
    # Beam would pickle each piece apart, each with a copy of the table's declaration.
    return ((path, pickle.dumps(shard)) for shard in cut_shards(_plan(path), deliveries))


def _extract(path: str, shard: bytes) -> tuple[str, ShardResult]:
    return path, extract_shard(_plan(path), pickle.loads(shard))


def _summarise(path: str, results: Iterable[ShardResult]) -> None:
    save_summary(_plan(path), results)


def run_pipeline(plan_paths: Sequence[str], options: PipelineOptions) -> None:
    with beam.Pipeline(options=options) as pipeline:
        _ = (
            pipeline
            | "Plans" >> beam.Create(plan_paths, reshuffle=False)
            | "Group deliveries" >> beam.FlatMap(_group).with_output_types(tuple[str, object])
            | "Spread deliveries" >> beam.Reshuffle()
            | "Cut into shards" >> beam.FlatMapTuple(_cut)
            | "Spread shards" >> beam.Reshuffle()
            | "Read, type and write" >> beam.MapTuple(_extract)
            | "Gather by plan" >> beam.GroupByKey()
            | "Summarise" >> beam.MapTuple(_summarise)
        )


def run_locally(plan_paths: Sequence[str]) -> None:
    """On threads of this process: Arrow does the work outside the GIL."""
    # It warns that in_memory workers share the GIL; the other modes listen on every interface.
    logging.getLogger("apache_beam").setLevel(logging.ERROR)
    # Each stage ends by waiting for this sampler of metrics to wake, by default for up to 200 ms.
    StateSampler.__init__.__defaults__ = (_SAMPLING_PERIOD_MS,)
    options = PipelineOptions(
        [],
        runner="FnApiRunner",  # DirectRunner would try to download Prism
        pipeline_type_check=False,
        direct_running_mode="in_memory",
        direct_num_workers=min(os.cpu_count() or 1, _MOST_LOCAL_WORKERS),
    )
    try:
        run_pipeline(plan_paths, options)
    except RuntimeError as wrapped:  # Beam's wrapping of what a step raised
        cause = wrapped.__cause__ or wrapped.__context__
        if isinstance(cause, OSError | DataError | KeyboardInterrupt):
            raise cause from None
        raise
    pa.default_memory_pool().release_unused()  # the commit comes next, and has its own
