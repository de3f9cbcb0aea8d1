"""Marts that are built and recorded without dbt, for tests of what follows a build."""

import os
from contextlib import contextmanager
from dataclasses import replace
from unittest import mock
from uuid import uuid4

from weir.project.manifest import Manifest, Node
from weir.project.settings import load_settings
from weir.records.builds import prepare_record, read_record
from weir.records.publications import read_publications
from weir.report.status.marts import mart_statuses
from weir.report.status.versions import kept_versions
from weir.sql import Relation, literal
from weir.steps.publish.publish import publish
from weir.steps.publish.rollback import release, roll_back
from weir.warehouse import connect


class Marts:
    def __init__(self, settings, warehouse):
        self.settings, self.warehouse, self.nodes = settings, warehouse, {}
        prepare_record(warehouse)
        warehouse.create_dataset("dbt_marts")

    @property
    def manifest(self):
        return Manifest({node.id: node for node in self.nodes.values()})

    def build(self, sql, name="orders", layout="", then=lambda table: None, **facts):
        """`then` stands for a hook."""
        table = Relation("dbt_marts", name)
        self.warehouse.drop([table])
        self.warehouse.rows(f"create table {table} {layout} as select {sql}")
        then(table)
        self.record(name, **facts)

    def record(self, name="orders", **facts):
        """As dbt does when it has built the table."""
        table = Relation("dbt_marts", name)
        node = Node(f"model.shop.{name}", name, "model", (), table, is_mart=True, fingerprint="f")
        self.nodes[name] = replace(node, **facts)
        texts = map(literal, (node.id, str(uuid4()), self.warehouse.stamp(table)))
        self.warehouse.rows(
            "insert into weir.results (node_id, invocation_id, stamp, status, fingerprint, tests, "
            f"recorded_at) values ({', '.join(texts)}, 'success', 'f', '', current_timestamp())"
        )

    def publish(self, *build, **options):
        if build:
            self.build(*build, **options)
        return publish(self.settings, self.warehouse, self.manifest, self.manifest.marts, [])

    def roll_back(self, *names, to=None, **options):
        marts = [self.nodes[name] for name in names or ["orders"]]
        return roll_back(self.warehouse, self.manifest, marts, to, **options)

    def release(self, name="orders"):
        return release(self.warehouse, [self.nodes[name]])

    def ids(self, table="analytics.orders"):
        return sorted(id for (id,) in self.warehouse.rows(f"select id from {table}"))

    def state(self):
        warehouse = self.warehouse
        records = read_record(warehouse, []), read_publications(warehouse), {}
        return mart_statuses(warehouse, "", self.manifest, *records)[0].state

    def versions(self, name="orders"):
        return [each.version for each in kept_versions(self.warehouse, [self.nodes[name]])][::-1]


@contextmanager
def marts_in(root, env=()):
    with mock.patch.dict(os.environ, env), connect(settings := load_settings(root)) as warehouse:
        yield Marts(settings, warehouse)
