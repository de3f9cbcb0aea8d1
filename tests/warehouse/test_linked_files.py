"""A table that keeps its Parquet files behaves as one that copied them."""

import json
import shutil
from contextlib import closing, suppress

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.project import Project
from tests.support.shop import change, create_orders, declare_orders
from weir.sql import Relation
from weir.warehouse.base import FileInsert, InParts, StagedRows, TableLayout, WarehouseError
from weir.warehouse.duck import DuckWarehouse

TABLE = Relation("raw", "Orders")
COLUMNS = {"id": "int64", "name": "string"}


@pytest.fixture(autouse=True)
def any_size(monkeypatch):
    monkeypatch.setattr("weir.warehouse.duck_staging.LINKED_FROM_BYTES", 0)


def kept_files(folder):
    return list(folder.glob("*.duckdb.files/*/*.parquet"))


def insert(warehouse, folder):
    """Of the ids 0 to 5, in three files, one of them with a smaller type."""
    paths = [str(folder / f"{number}.parquet") for number in range(3)]
    for number, path in enumerate(paths):
        ids = pa.array([2 * number, 2 * number + 1], pa.int64() if number else pa.int8())
        pq.write_table(pa.table({"id": ids, "name": ["a", None]}), path)
    staged = warehouse.stage_files("staged", paths, COLUMNS)
    sql = f"insert into {TABLE} select *, 'it\\'s' from {staged}"
    return FileInsert(sql, StagedRows(staged, TABLE, [*COLUMNS], {"load": "it's"}))


def new_warehouse(folder):
    warehouse = DuckWarehouse(folder / "warehouse.duckdb")
    warehouse.create(TABLE, TableLayout(COLUMNS | {"load": "string"}))
    warehouse.rows(f"insert into {TABLE} values (9, 'stored', 'earlier')")
    return warehouse


def contents(folder):
    with closing(DuckWarehouse(folder / "warehouse.duckdb", read_only=True)) as warehouse:
        listed = warehouse.rows("select table_name, table_type from raw.INFORMATION_SCHEMA.TABLES")
        tables = {name: Relation("raw", name) for name in warehouse.tables("raw")}
        return sorted(listed), {
            name: (
                warehouse.columns(table),
                warehouse.rows(f"select * from {table} order by id"),
            )
            for name, table in tables.items()
        }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "files_left"),
    [
        ("insert into raw.orders (id) select id + 10 from raw.orders", 3),
        ("delete from raw.orders o where o.id in (0, 1, 3, 9)", 1),
        ("delete from raw.orders where id < 2 or id = (select count(*) + 2 from raw.orders)", 2),
        ("truncate table raw.orders", 0),
        ("update raw.orders set name = 'b' where id > 4", 0),
        ("merge raw.orders using (select 2 as k) on id = k when matched then delete", 0),
        ("alter table raw.orders add column more date", 0),
        ("create or replace table raw.Orders as select id from raw.orders where id > 2", 0),
        ("create table raw.other clone raw.orders; drop table raw.orders", 0),
        ("begin transaction; delete from raw.orders where id > 0; rollback transaction", 3),
        ("begin transaction; update raw.orders set id = 0 where true", 3),
        ("begin; delete from raw.orders where id = 0; truncate table raw.orders; commit", 0),
    ],
)
def test_statements_do_what_they_do_to_a_plain_table(tmp_path, script, files_left):
    plain, linked, keeps_stamp = tmp_path / "plain", tmp_path / "linked", []
    for folder in (plain, linked):
        with closing(new_warehouse(folder)) as warehouse:
            statement = insert(warehouse, folder)
            warehouse.transaction([statement if folder is linked else str(statement)])
            before = warehouse.outside_stamps([TABLE])
            warehouse.rows(script)
            keeps_stamp.append(warehouse.outside_stamps([TABLE]) == before)
    assert keeps_stamp[0] == keeps_stamp[1]
    assert contents(linked) == contents(plain)
    assert len(kept_files(linked)) == files_left


def test_a_failed_transaction_keeps_the_old_files_and_none_of_the_new(tmp_path):
    (first := tmp_path / "first").mkdir()
    with closing(new_warehouse(tmp_path)) as warehouse:
        warehouse.transaction([insert(warehouse, first)])
        before = kept_files(tmp_path)
        replacing = [f"delete from {TABLE} where true", insert(warehouse, tmp_path)]
        with suppress(WarehouseError):
            warehouse.transaction([*replacing, "select error('no')"])
        assert warehouse.count_rows(TABLE) == 7
    assert kept_files(tmp_path) == before


@pytest.mark.slow
def test_rows_outlast_the_lake_a_copy_a_move_and_another_warehouse(project, tmp_path):
    project.declare({"id": "int64", "price": "numeric"})
    project.deliver("orders.csv", "id,price\n1,2.5\n2,")
    project.ingest()
    rows, state = project.rows(), project.root / ".weir"
    assert len(rows) == 2
    assert kept_files(state)

    (state / "warehouse.duckdb").rename(state / "aside.duckdb")
    project.ingest()
    (state / "aside.duckdb").rename(state / "warehouse.duckdb")
    shutil.rmtree(state / "lake")
    copy = Project(tmp_path / "it's a copy [1]")
    shutil.copytree(project.root, copy.root, dirs_exist_ok=True)
    shutil.rmtree(project.root)
    assert copy.rows() == rows

    copy.ingest()
    with duckdb.connect(copy.root / ".weir/warehouse.duckdb") as other_program:
        assert other_program.execute("select sum(id) from raw_shop.orders").fetchall() == [(3,)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("length", "ingest", "files"),
    [
        (1, {}, 1),
        (50_000, {}, 2),
        (1, {"mode": "merge", "key": "id"}, 0),
        (50_000, {"mode": "merge", "key": "id", "deletes": "flag"}, 2),
    ],
)
def test_only_long_rows_stay_in_files_after_a_first_append(project, length, ingest, files):
    project.declare({"id": "int64", "text": "string"}, **ingest)
    for number in (1, 2):
        project.deliver(f"orders_{number}.csv", f"id,text\n{number},{'x' * length}")
        project.ingest()
    assert len(kept_files(project.root / ".weir")) == files
    loads = "raw_shop.orders join weir.loads on (_load_id, _loaded_at) = (load_id, loaded_at)"
    assert project.query(f"select id, length(text), _file from {loads} order by id") == [
        (number, length, f"orders_{number}.csv") for number in (1, 2)
    ]


def test_another_program_may_put_a_plain_table_in_its_place(tmp_path):
    with closing(new_warehouse(tmp_path)) as warehouse:
        warehouse.transaction([insert(warehouse, tmp_path)])
    with duckdb.connect(tmp_path / "warehouse.duckdb") as other_program:
        other_program.execute(
            "create table raw.copy as from raw.orders; drop view raw.orders; "
            "alter table raw.copy rename to Orders"
        )
    (second := tmp_path / "second").mkdir()
    with closing(DuckWarehouse(tmp_path / "warehouse.duckdb")) as warehouse:
        before = warehouse.stamps([TABLE])
        warehouse.rows(f"insert into {TABLE} (id) values (20)")
        assert warehouse.stamps([TABLE]) != before
        warehouse.transaction([insert(warehouse, second)])
        assert warehouse.count_rows(TABLE) == 14
    assert len(kept_files(tmp_path)) == 3


def test_a_lost_file_is_an_error_and_the_table_can_be_dropped(tmp_path):
    with closing(new_warehouse(tmp_path)) as warehouse:
        warehouse.transaction([insert(warehouse, tmp_path)])
        kept_files(tmp_path)[1].unlink()
        with pytest.raises(WarehouseError, match=r"file of rows is gone from .*\.duckdb\.files"):
            warehouse.rows(f"select count(*) from {TABLE}")
        warehouse.rows(f"drop table {TABLE}")
        assert warehouse.tables("raw") == set()


def own_rows(project):
    with duckdb.connect(project.root / ".weir/warehouse.duckdb") as warehouse:
        return warehouse.execute('select count(*) from raw_shop."orders$rest"').fetchone()[0]


@pytest.mark.slow
def test_long_rows_never_enter_duckdbs_own_storage(project):
    def deliver(name, *ids):
        rows = ({"id": n, "text": str(n) * 60_000, "box": {"size": n}} for n in ids)
        project.deliver(name, "\n".join(map(json.dumps, rows)))

    columns = {"id": "int64", "text": "string", "box": "struct<size int64>"}
    ingest = {"mode": "merge", "key": "id", "deletes": "flag"}
    project.declare(columns, **ingest)
    deliver("orders_1.jsonl", 1, 2, 3, 4)
    project.ingest()
    deliver("orders_1.jsonl", 1, 2, 3)
    deliver("orders_2.jsonl", 2, 5, 5)
    project.ingest()
    (project.root / "landing/orders_2.jsonl").rename(project.root / "landing/orders_3.jsonl")
    project.ingest()
    more = {"box": "struct<size int64, tags array<string>>", "notes": "array<string>"}
    project.declare(
        columns | {name: (kind, {"optional": True}) for name, kind in more.items()}, **ingest
    )
    project.ingest()

    assert own_rows(project) == 0
    assert project.query(
        """select id, text = repeat(cast(id as string), 60000), box, notes, _file,
            _deleted_at is not null from raw_shop.orders order by id"""
    ) == [
        (n, True, {"size": n, "tags": []}, [], f"orders_{3 if n in (2, 5) else 1}.jsonl", n == 4)
        for n in range(1, 6)
    ]


@pytest.mark.slow
def test_long_rows_of_small_loads_move_into_files_as_they_add_up(project, monkeypatch):
    monkeypatch.setattr("weir.warehouse.duck_staging.LINKED_FROM_BYTES", 1 << 20)
    monkeypatch.setattr("weir.warehouse.duck_loads._MOVED_OUT_FROM_BYTES", 100_000)
    project.declare({"id": "int64", "text": "string"})
    for number in range(3):
        assert not kept_files(project.root / ".weir")
        project.deliver(f"orders_{number}.csv", f"id,text\n{number},{'x' * 60_000}")
        project.ingest()
    assert own_rows(project) == 1
    assert project.rows() == [(number, "x" * 60_000) for number in range(3)]


@pytest.mark.slow
def test_json_arrays_and_structs_are_kept_as_an_insert_stores_them(project, monkeypatch):
    boxes = "array<struct<size numeric, extra json, tags array<string>>>"
    nested = {
        "id": "int64",
        "box": "struct<at timestamp, tags array<int64>>",
        "tags": "array<date>",
    }
    with_json = nested | {"body": "json", "boxes": boxes}
    lines = [
        """{"id": 1, "body": {"b": 1e2, "a": [1.50], "b": 2},
            "boxes": [{"extra": {"z": 1, "y": 2}}],
            "box": {"at": "2024-01-02T03:04:05+01:00"}, "tags": ["2024-02-29"]}""",
        '{"id": 2, "body": "text", "boxes": [{"size": 1.5, "tags": ["a"]}], "box": null}',
        '{"id": 3, "body": null}',
    ]
    for suffix, from_bytes in (("copied", 1 << 20), ("linked", 0)):
        monkeypatch.setattr("weir.warehouse.duck_staging.LINKED_FROM_BYTES", from_bytes)
        for table, columns in ((f"nested_{suffix}", nested), (f"json_{suffix}", with_json)):
            project.declare(columns, table)
            project.deliver(f"{table}.jsonl", "\n".join(line.replace("\n", "") for line in lines))
        project.ingest()
        assert len(kept_files(project.root / ".weir")) == (0 if from_bytes else 2)
    with duckdb.connect(project.root / ".weir/warehouse.duckdb") as other_program:
        for kind in ("nested", "json"):
            copied, linked = (
                other_program.sql(
                    "select * exclude (_load_id, _loaded_at, _file)"
                    f" from raw_shop.{kind}_{suffix} order by id"
                )
                for suffix in ("copied", "linked")
            )
            assert linked.types == copied.types
            assert (
                linked.select("columns(*)::varchar").fetchall()
                == copied.select("columns(*)::varchar").fetchall()
            )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("given", "stored", "repeats_key"),
    [
        ('{"a":{"b":1.5},"c":[]}', '{"a":{"b":1.5},"c":[]}', False),
        ('{"c":[], "a":1.50}', '{"a":1.5,"c":[]}', False),
        ('[{"a":1,"a":2}]', '[{"a":1}]', True),
        ('{"a":"{","a":2}', '{"a":"{"}', True),
        ('["12:30", "{"]', '["12:30","{"]', False),
    ],
)
def test_the_extracts_file_is_kept_unless_its_json_repeats_a_key(
    project, given, stored, repeats_key
):
    project.declare({"id": "int64", "tags": "json", "body": "json"}, mode="replace")
    lines = ['{"id": 1, "tags": [1,"a"], "body": null}', f'{{"id": 2, "body": {given}}}']
    for _ in range(2):
        project.deliver("orders.jsonl", "\n".join(lines := lines[::-1]))
        project.ingest()
    [kept] = kept_files(project.root / ".weir")
    is_extracted = "parquet-cpp" in pq.read_metadata(kept).created_by
    assert is_extracted != repeats_key
    assert pq.read_schema(kept).types[1:3] == [pa.json_()] * 2
    with duckdb.connect(project.root / ".weir/warehouse.duckdb") as other_program:
        rows = other_program.sql("select tags, body from raw_shop.orders order by id")
        assert rows.types == [other_program.sqltype("json")] * 2
        assert rows.fetchall() == [('[1,"a"]', None), (None, stored)]


@pytest.mark.slow
@pytest.mark.parametrize("mode", [{}, {"mode": "merge", "key": "id"}], ids=["append", "merge"])
def test_the_long_values_of_a_dropped_column_stay_with_their_rows(project, mode):
    create_orders(project, 4, per_day=2)
    change(project, "update orders set note = replace(hex(zeroblob(30000)), '0', id) where id > 1")
    columns = {"id": "int64", "day": "date", "note": ("string", {"optional": True})}
    declare_orders(project, columns, cursor="day", **mode)
    project.ingest()
    change(project, "alter table orders drop column note; insert into orders values (5, null)")
    project.ingest("--verify")
    assert project.query("select left(note, 2), length(note) from raw_shop.orders order by id") == [
        ("n1", 2), ("22", 60_000), ("33", 60_000), ("44", 60_000), (None, None)
    ]  # fmt: skip


def test_a_query_in_parts_joins_each_row_once(tmp_path, monkeypatch):
    monkeypatch.setattr("weir.googlesql.linked_files._FILE_BYTES", 1)
    monkeypatch.setattr("beam_ingest.model.long_rows.ROW_GROUP_BYTES", 1)
    paths = [str(tmp_path / f"{number}.parquet") for number in range(4)]
    for number, path in enumerate(paths):
        pq.write_table(pa.table({"id": [number], "name": [str(number) * 30_000]}), path)
    with closing(new_warehouse(tmp_path)) as warehouse:
        staged = warehouse.stage_files("staged", paths, COLUMNS)
        with warehouse.loading(TABLE, staged, has_key=False) as stage_numbered:
            parted = stage_numbered("parted", f"select * from {staged}")
            assert len(kept_files(tmp_path)) > 2
            odd = warehouse.stage_query("odd", f"select * from {parted} where mod(id, 2) = 1")
            sql = f"""select p.id, left(o.name, 1) as letter
                from {odd} as o right join {parted} as p using (_number)"""
            joined = warehouse.stage_query("joined", InParts(sql, parted))
            assert warehouse.rows(f"select * from {joined} order by id") == [
                (0, None), (1, "1"), (2, None), (3, "3")
            ]  # fmt: skip
            assert warehouse.rows(f"select count(*) from {parted}") == [(4,)]
