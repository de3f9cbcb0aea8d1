"""Reads one file as a worker would, without Beam or a warehouse."""

import io
from dataclasses import dataclass
from datetime import date
from unittest.mock import patch

import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from beam_ingest.model.plan import Delivery, Plan
from beam_ingest.model.read_stats import ReadStats
from beam_ingest.model.request import Request
from beam_ingest.model.spec import TableSpec
from beam_ingest.pipeline.extract import extract_shard
from beam_ingest.pipeline.saved import load_extract
from beam_ingest.pipeline.shards import cut_shards
from beam_ingest.pipeline.summary import save_summary
from beam_ingest.sources.registry import parse_ingest
from beam_ingest.stores import storage


@dataclass
class Found:
    rows: list
    rejects: list
    stats: ReadStats
    shards: int


def parquet(columns, **options):
    pq.write_table(pa.table(columns), buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def avro(fields, records, **options):
    schema = {"type": "record", "name": "orders", "fields": fields}
    fastavro.writer(buffer := io.BytesIO(), schema, records, **options)
    return buffer.getvalue()


def xlsx(sheets, edit=lambda book: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def plan_file(path, columns, **ingest):
    def column(name, kind):
        data_type, meta = (kind, {}) if isinstance(kind, str) else kind
        return {"name": name, "data_type": data_type, **meta}

    stored = storage.stat(str(path))
    table = TableSpec(
        source="shop",
        name="orders",
        dataset="raw_shop",
        identifier="orders",
        columns=[column(*item) for item in columns.items()],
        ingest=parse_ingest({"files": "*", "mode": "append", "max_rejected": "100%", **ingest}),
    )
    return Plan(
        load_id="load",
        table=table,
        request=Request(day=date(2027, 1, 2), run_id="run"),
        sequence=1,
        folder=str(path.parent / "lake"),
        root=str(path.parent),
        discards_all=False,
        deliveries=[
            Delivery(
                name=path.name,
                replaces="own rows",
                state={"path": stored.path},
                size=stored.size,
                stamp=stored.stamp,
            )
        ],
    )


def read(folder, content, columns, name="orders.csv", **ingest):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    plan = plan_file(path, columns, **ingest)
    # JSON stays as the reader gave it, which is how BigQuery gets it.
    with patch("beam_ingest.convert.stored_json.as_stored", lambda text: None):
        results = [extract_shard(plan, shard) for shard in cut_shards(plan, plan.deliveries)]
    save_summary(plan, results)
    extract = load_extract(plan)
    rows, rejects = (
        [row for file in files for row in pq.read_table(file).to_pylist()]
        for files in (extract.row_files, extract.reject_files)
    )
    stats = extract.read_stats[name]
    assert stats.error or stats.rows_read == len(rows) + len(rejects)
    rows = [tuple(row[column] for column in columns) for row in rows]
    return Found(rows, rejects, stats, len(results))
