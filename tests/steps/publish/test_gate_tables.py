from types import SimpleNamespace

from weir.project.manifest import Manifest, Node
from weir.sql import Relation
from weir.steps.publish.gate import tables_in_gate


def test_a_publish_needs_the_tables_of_its_marts_and_their_tests():
    def node(id, kind, *parents):
        table = ("shop", id) if kind == "source" else None
        return Node(id, id, kind, parents, Relation("dbt", id), table=table)

    nodes = [
        *(node(name, "source") for name in ("orders", "users", "items")),
        node("staged", "model", "orders"),
        node("people", "model", "users"),
        node("related", "test", "staged", "people"),
        mart := node("mart", "model", "staged"),
    ]
    tables = [SimpleNamespace(source="shop", name=node.name) for node in nodes[:3]]
    found = tables_in_gate([mart], Manifest({each.id: each for each in nodes}), tables)
    assert [table.name for table in found] == ["orders", "users"]
