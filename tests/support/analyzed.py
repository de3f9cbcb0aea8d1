"""DuckDB and the stand-in accept more than BigQuery, so Google's analyzer reads an ingest's SQL."""

import re
from functools import cache

import pytest

from beam_ingest.model.schema import ARROW_TYPES
from weir.sql import Relation, sql_type


@cache
def shared_analyzer():
    from weir.check.analyzer import Analyzer

    return Analyzer()


@pytest.fixture
def analyzed(monkeypatch):
    """The statements that the local warehouse is given, which fails if the analyzer refuses one."""
    from weir.check.catalog import Catalog, Table
    from weir.warehouse.duck import DuckWarehouse

    analyzer, tables, statements = shared_analyzer(), {}, []
    kinds = {arrow: kind for kind, arrow in ARROW_TYPES.items() if kind != "json"}

    def know(name, columns):
        path = tuple(name.replace("`", "").split("."))
        types = [(column, analyzer.parse_type(sql_type(kind))) for column, kind in columns.items()]
        tables[("p", *path) if len(path) == 2 else (path[0].lower(),)] = Table(types)
        return name

    class Watched(DuckWarehouse):
        def catalog(self, sql):
            for names in set(re.findall(r"`(\w+)`\.`(\w+)`", sql)):
                if columns := self.columns(relation := Relation(*names)):
                    know(str(relation), columns)
            return Catalog("p", tables)

        def digest(self, values):
            return None  # as on BigQuery

        def stage_files(self, name, paths, columns):
            return know(super().stage_files(name, paths, columns), columns)

        def stage_rows(self, name, rows):
            columns = {field.name: kinds[field.type] for field in rows.schema}
            return know(super().stage_rows(name, rows), columns)

        def stage_query(self, name, sql):
            tables[(name,)] = table = analyzer.query(sql, self.catalog(sql))
            assert len(table.types) == len(table.columns), f"a column is there twice: {sql}"
            return super().stage_query(name, sql)

        def rows(self, sql):
            if sql.startswith(("select", "insert", "update", "delete")):
                analyzer.statement(sql, self.catalog(sql))
                statements.append(sql)
            return super().rows(sql)

    monkeypatch.setattr("weir.warehouse.duck.DuckWarehouse", Watched)
    return statements
