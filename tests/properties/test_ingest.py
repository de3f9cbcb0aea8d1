"""Sequences of changes at a source, edits of its declaration, runs and crashes, against a model."""

import os
import shutil
import sqlite3
import tempfile
from collections import Counter
from contextlib import ExitStack, closing, nullcontext
from copy import deepcopy
from datetime import date, timedelta
from itertools import count
from pathlib import Path
from random import Random
from unittest import mock

import duckdb
import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from beam_ingest.pipeline.extract import extract_shard
from beam_ingest.pipeline.saved import load_plan
from beam_ingest.pipeline.shards import cut_shards, group_deliveries
from beam_ingest.pipeline.summary import save_summary
from tests.properties.ingest_models import LOOKBACK, ApiTable, DatabaseTable, FileTable
from tests.support import faults
from tests.support.billing import finely_partitioned
from tests.support.http_server import serve
from tests.support.project import Project

pytestmark = pytest.mark.slow
SEQUENCES = int(os.environ.get("WEIR_TEST_SEQUENCES", 24))
RUNNER = "beam_ingest.pipeline.job.run_locally"
LINKED_FROM_BYTES = "weir.warehouse.duck_staging.LINKED_FROM_BYTES"
FIRST_DAY = date(2024, 1, 1)
ANSWERS = {
    "replace": [None],
    "append": [None, "keep", "mirror"],
    "merge": [None, "keep", "mirror", "flag"],
}
draws = st.integers(0, 2**64)


def spelt(row):
    """With a fourth value, for the column that may be declared later."""
    return row[0], str(FIRST_DAY + timedelta(row[1])), row[2], f"of {row[0]}"


def extract_in_turn(paths):
    """The pipeline's steps without Beam's runner, which takes half of a small run's time."""
    for plan in map(load_plan, paths):
        shards = (shard for group in group_deliveries(plan) for shard in cut_shards(plan, group))
        save_summary(plan, [extract_shard(plan, shard) for shard in shards])


class Ingesting(RuleBasedStateMachine):
    """Each step makes a few changes, and then runs. Most of a sequence's time is in its runs."""

    sequences = count()

    def __init__(self):
        super().__init__()
        self.cleanup = ExitStack()
        folder = self.cleanup.enter_context(tempfile.TemporaryDirectory())
        self.project = Project(Path(folder) / "project")
        # While this stays open, each run finds the database loaded.
        (state := self.project.root / ".weir").mkdir()
        self.warehouse = self.cleanup.enter_context(duckdb.connect(state / "warehouse.duckdb"))
        self.columns = {"id": "int64", "day": "date", "note": "string"}
        self.ids, self.names, self.history = count(1), count(1), []
        # Whether an edit since the last run calls for a read of everything.
        self.is_edited, self.has_run, self.draws = False, False, []
        self.filled = set()
        if (number := next(self.sequences)) % 2:
            self.cleanup.enter_context(finely_partitioned())
        elif number % 4:
            self.cleanup.enter_context(mock.patch(LINKED_FROM_BYTES, 0))
            if number % 8 == 2:
                self.cleanup.enter_context(mock.patch("beam_ingest.model.long_rows.ROW_BYTES", 0))

    def dice(self, draw):
        """Hypothesis likes to repeat a draw, so each goes by all before it."""
        self.draws.append(draw)
        return Random(str(self.draws))

    def teardown(self):
        self.cleanup.close()

    def declare(self):
        key = {"key": ["id"]} if self.table.mode == "merge" else {}
        deletes = {"deletes": self.table.deletes} if self.table.deletes else {}
        self.project.declare(self.columns, mode=self.table.mode, **key, **deletes, **self.origin())

    def answers(self):
        return ANSWERS[self.table.mode]

    def edit(self, dice):
        match dice.choice(["deletes", "deletes", "column", "source"]):
            case "deletes":
                self.table.deletes = dice.choice(self.answers())
            case "column":
                self.is_edited |= "extra" not in self.columns
                self.columns["extra"] = "string"
            case "source":
                self.project.source["name"] = f"shop{next(self.names)}"
        self.history.append((self.table.deletes, [*self.columns], self.project.source["name"]))

    def stored(self):
        """The rows, the flagged ids and the number of commits."""
        tables = self.warehouse.sql("select table_name from information_schema.tables").fetchall()
        if not {("orders",), ("loads",)} <= set(tables):
            return Counter(), set(), 0
        found = self.warehouse.sql("from raw_shop.orders")
        rows = [dict(zip(found.columns, row, strict=True)) for row in found.fetchall()]
        [(commits, unbalanced)] = self.warehouse.sql(
            "select count(*), count(*) filter (rows_read <> rows_loaded + rows_rejected "
            "or least(rows_removed, rows_superseded) < 0) from weir.loads"
        ).fetchall()
        assert not unbalanced
        assert all(row.get("extra") in (None, f"of {row['id']}") for row in rows)
        self.filled = {row["id"] for row in rows if row.get("extra")}
        return (
            Counter((row["id"], (row["day"] - FIRST_DAY).days, row["note"]) for row in rows),
            {row["id"] for row in rows if row.get("_deleted_at")},
            commits,
        )

    def check(self, result=None):
        rows, flagged, _ = self.stored()
        story = "\n".join(map(str, [*self.history, result and result.text]))
        assert rows == self.table.rows(), story
        assert self.table.deletes != "flag" or flagged == self.table.flagged, story
        assert result is None or result.status == self.table.asks, story
        if self.is_edited:
            assert {row[0] for row in self.readable()} <= self.filled, story
        self.is_edited = False

    def crash(self, step, options):
        """It leaves the table as it was, or as a whole run would."""
        before = self.stored() if self.has_run else (Counter(), set(), 0)
        with faults.after(step, faults.crash):
            self.project.ingest(*options, status=None)
        if self.stored()[2] == before[2]:
            assert self.stored()[:2] == before[:2]
            return False
        self.apply(options)
        self.check()
        return True

    @rule(draw=draws)
    def change_and_run(self, draw):
        dice = self.dice(draw)
        for _ in range(dice.choice([0, 1, 1, 2, 3])):
            self.change(dice)
        if dice.random() < 0.3:
            self.edit(dice)
        self.declare()
        options = dice.choice(self.options())
        if dice.random() < 0.15:
            self.history.append(("crash", step := dice.choice(list(faults.STEPS)), options))
            self.crash(step, options)
        self.history.append(("run", options))
        with nullcontext() if dice.random() < 0.1 else mock.patch(RUNNER, extract_in_turn):
            result = self.project.ingest(*options, status=None)
        self.has_run = True
        self.apply(options)
        self.check(result)


class Rows(Ingesting):
    """A source that is a set of rows."""

    def start(self, dice):
        self.source, self.today, self.archive = [], 0, []
        self.answered = self.table.deletes
        for _ in range(4):
            self.insert(dice)
        self.history.append((self.table, self.source[:]))

    def readable(self):
        return self.source

    def insert(self, dice):
        self.today += dice.choice([0, 0, 1, 2])
        self.source.append((next(self.ids), self.today, "new"))

    def change(self, dice):
        kind, source = dice.choice(self.changes), self.source
        position = dice.randrange(len(source)) if source else None
        if kind == "insert" or position is None:
            self.insert(dice)
        elif kind == "twin" and self.table.mode != "merge":
            source.append(source[-1])
        elif kind == "update":
            id, day, _ = source[position]
            is_versioned = self.table.mode == "merge"
            source[position] = (id, self.today if is_versioned else day, f"v{next(self.names)}")
        elif kind == "delete":
            self.archive.append(source.pop(position))
        elif kind == "archive":
            start = dice.choice([0, 1])  # the oldest may be stuck
            self.archive += source[start : position + 1]
            del source[start : position + 1]
        elif kind == "restore" and self.archive:
            source.append(self.archive.pop())
        elif kind == "empty":
            self.archive, self.source = self.archive + source, []
        self.history.append((kind, self.source[:]))


class Database(Rows):
    changes = (*["insert"] * 3, *["update", "delete", "archive"] * 2, "twin", "restore", "empty")

    @initialize(draw=draws)
    def begin(self, draw):
        dice = self.dice(draw)
        mode = dice.choice(["replace", *["append", "merge"] * 4])
        self.table = DatabaseTable(mode, dice.choice(ANSWERS[mode]))
        self.has_cursor = mode == "append" or (mode == "merge" and dice.random() < 0.8)
        self.project.env["WEIR_CONN_SHOP"] = "sqlite:///shop.db"
        self.start(dice)
        self.declared = self.table.deletes

    def origin(self):
        with closing(sqlite3.connect(self.project.root / "shop.db")) as database, database:
            database.execute("pragma synchronous = off")
            database.execute("create table if not exists orders (id int, day text, note, extra)")
            database.execute("delete from orders")
            database.executemany("insert into orders values (?, ?, ?, ?)", map(spelt, self.source))
        cursor = {"cursor": "day", "lookback": f"{LOOKBACK}d"} if self.has_cursor else {}
        return {"database": {"connection": "shop"}, **cursor}

    def options(self):
        return [
            (),
            (),
            (),
            ("--verify",),
            ("--full-refresh",),
            ("--allow-shrink", self.project.source["name"]),
        ]

    def apply(self, options):
        table, may_empty = self.table, "--allow-shrink" in options
        if self.declared != table.deletes:
            self.declared, table.asks, table.asked_from = table.deletes, False, None
        is_answer = table.deletes in ("mirror", "flag") and (
            self.answered != table.deletes or (table.asks and may_empty)
        )
        is_whole = bool({"--verify", "--full-refresh"} & {*options}) or not self.has_cursor
        is_whole = (
            "refresh" if "--full-refresh" in options else is_whole or self.is_edited or is_answer
        )
        start = None if is_whole or table.watermark is None else table.watermark - LOOKBACK
        if start is None or not any(row[1] >= start for row in self.source):
            self.answered = table.deletes
        table.read(self.source, is_whole, may_empty)


class Api(Rows):
    changes = (*["insert"] * 3, *["update", "delete"] * 2, "archive", "twin", "empty")

    @initialize(draw=draws)
    def begin(self, draw):
        dice = self.dice(draw)
        mode = dice.choice(["replace", *["append"] * 2, *["merge"] * 5])
        self.table = ApiTable(mode, None)
        self.table.deletes = dice.choice(self.answers())
        self.has_cursor = mode != "replace" and dice.random() < 0.5
        self.replies, self.applied = [], 0
        self.project.env["WEIR_CONN_API"] = self.cleanup.enter_context(serve(self.answer)).url
        self.start(dice)

    def answers(self):
        return [None, "keep"] if self.table.mode == "append" else super().answers()

    def readable(self):
        return self.replies[-1][1]

    def answer(self, request):
        since = request.params.get("since", "")
        self.replies.append((since, [row for row in self.source if spelt(row)[1] >= since]))
        names = ("id", "day", "note", "extra")
        return {"rows": [dict(zip(names, spelt(row), strict=True)) for row in self.replies[-1][1]]}

    def origin(self):
        params = {"since": "{cursor}"} if self.has_cursor else {}
        cursor = {"cursor": "day"} if self.has_cursor else {}
        return {"http": {"connection": "api", "records": "rows", "params": params}, **cursor}

    def options(self):
        return [(), (), (), (), ("--verify",)]

    def crash(self, step, options):
        # Before the reply is saved, or after the commit, as a saved reply's fate has its own test.
        return super().crash("planned" if step != "committed" else step, options)

    def edit(self, dice):
        before = self.table.deletes
        super().edit(dice)
        self.table.asks &= before == self.table.deletes

    def apply(self, options):
        if self.replies[self.applied :]:
            self.applied = len(self.replies)
            self.table.poll(self.source, self.replies[-1][1], self.has_cursor, bool(options), False)


class Files(Ingesting):
    @initialize(draw=draws)
    def begin(self, draw):
        dice = self.dice(draw)
        mode = dice.choice(["append", "merge"])
        self.table = FileTable(mode, dice.choice(ANSWERS[mode]), is_dated=dice.random() < 0.4)
        self.landing, self.versions, self.is_renamed = {}, {}, False
        self.history.append(deepcopy(self.table))
        self.write(self.name("a"), self.new_rows(dice))

    def name(self, stem):
        return f"2024-01-01/orders_{stem}.csv" if self.table.is_dated else f"orders_{stem}.csv"

    def new_rows(self, dice):
        return tuple((next(self.ids), 0, "new") for _ in range(dice.randint(1, 5)))

    def write(self, name, rows):
        self.landing[name] = rows
        self.versions.setdefault(name, []).append(rows)
        lines = ("id,day,note,extra", *(",".join(map(str, spelt(row))) for row in rows))
        self.project.deliver(name, "\n".join(lines))

    def change(self, dice):
        name = dice.choice(sorted({self.name("a"), self.name("b"), *self.landing}))
        rows, path = self.landing.get(name), self.project.root / "landing" / name
        kind = dice.choice(
            ["overwrite", "correct", "correct", "grow", "cut", "undo", "rename", "remove"]
        )
        # A file that changes between its last load and its new name has nothing to be known by.
        is_settled = self.table.loaded.get(name) == rows
        if name not in self.table.loaded and rows in self.table.loaded.values():
            return
        if rows is None or kind == "overwrite":
            self.write(name, self.new_rows(dice))
        elif kind == "correct":
            position = dice.randrange(len(rows))
            row = (dice.choice([rows[position][0], next(self.ids)]), 0, f"v{next(self.names)}")
            self.write(name, (*rows[:position], row, *rows[position + 1 :]))
        elif kind == "grow":
            self.write(name, rows + self.new_rows(dice))
        elif kind == "cut":
            self.write(name, rows[: dice.randint(1, len(rows))])
        elif kind == "undo":
            self.write(name, dice.choice(self.versions[name]))
        elif kind == "rename" and is_settled:
            new = self.name(f"r{next(self.names)}")
            shutil.move(path, self.project.root / "landing" / new)
            self.landing[new], self.versions[new] = self.landing.pop(name), [rows]
            del self.versions[name]
        elif kind == "remove":
            path.unlink()
            del self.landing[name]
        self.history.append((kind, dict(self.landing)))

    def origin(self):
        return {"files": "{date}/orders*" if self.table.is_dated else "orders*"}

    def options(self):
        return [()]

    def apply(self, options):
        self.table.read(self.landing)

    def readable(self):
        return [row for rows in self.landing.values() for row in rows]


@pytest.mark.parametrize("source", [Database, Files, Api])
def test_the_table_follows_the_model(source):
    Ingesting.sequences = count()
    limits = settings(
        max_examples=SEQUENCES // 3,
        stateful_step_count=6,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    seeded = seed(int(os.environ.get("WEIR_TEST_SEED", 0)))(source)
    run_state_machine_as_test(seeded, settings=limits)
