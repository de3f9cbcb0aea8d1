"""For which masks and policy tags each mart's kept versions have been searched."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from weir.records.inserts import insert_rows
from weir.records.tables import VERSION_CHECKS
from weir.sql import Relation, literal
from weir.warehouse.base import Warehouse


class VersionCheck(NamedTuple):
    # As ROOT.COLUMN, where a root is a table or a seed that the versions descend from.
    masked: list[str]
    tagged: list[str]
    # The ancestors that may keep rows from before a mask, with the invocations that last made
    # each anew and that last were asked to.
    keeping: dict[str, list[str | None]]
    # The versions from before a mask that could not be searched, with why.
    unsearched: Mapping[str, str] = {}
    # A version that has to go once the mart is no longer rolled back to it, and why.
    spared: int | None = None
    why: str = ""
    # The versions of unknown descent that differ from the mart, with how a person can decide.
    doubted: Mapping[str, str] = {}

    def why_withheld(self, version: int) -> str | None:
        """Why this kept version may not go out."""
        if error := self.unsearched.get(str(version)):
            return f"it is from before a mask and could not be searched ({error})"
        why = self.why if version == self.spared else self.doubted.get(str(version))
        return why and f"there {why}"

    def allowing(self, version: int) -> "VersionCheck":
        """Once a person has found no clear values in a version that was in doubt."""
        return self._replace(
            doubted={n: why for n, why in self.doubted.items() if n != str(version)}
        )


def read_checks(warehouse: Warehouse) -> dict[Relation, VersionCheck]:
    """By the table's name on prod."""
    if warehouse.columns(table := VERSION_CHECKS.of(warehouse)) is None:
        return {}
    latest = warehouse.rows(
        f"""select dataset, model, findings from {table} where true
        qualify row_number() over (partition by dataset, model order by recorded_at desc) = 1"""
    )
    return {Relation(*place): VersionCheck(**json.loads(text)) for *place, text in latest}


def write_checks(warehouse: Warehouse, checks: Mapping[Relation, VersionCheck]) -> None:
    def values(table: Relation, check: VersionCheck) -> str:
        texts = map(literal, (*table, json.dumps(check._asdict())))
        return f"{', '.join(texts)}, current_timestamp()"

    if checks:
        into = f"{VERSION_CHECKS.prepare(warehouse)} (dataset, model, findings, recorded_at)"
        insert_rows(warehouse, into, (values(*item) for item in checks.items()))
