"""Inputs of several shapes. Each value is a hash of its row number, so every run gets the same."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import duckdb

from benchmarks.measure import WORK

# By name: the declared type, and DuckDB SQL for the value, in which # is a random number.
Columns = Mapping[str, tuple[str, str]]
_CODE = "chr(65 + (# % 26)::int) || chr(65 + (# // 26 % 4)::int) || chr(65 + (# // 104 % 3)::int)"
_WORD = "['lorem', 'ipsum,', '\"dolor\"', 'größe', 'amet', 'sed', 'tempor', 'labore'][1 + {} % 8]"
_MOMENT = "timestamp '2020-01-13' + to_seconds(i * 7 + # % 5)"
_DAY = "date '2020-01-01' + (# % 2000)::int"

FLIGHTS: Columns = {
    "day": ("date", "date '2024-01-01' + (i // 50000)::int"),
    "airline": ("string", "['UA', 'AA', 'DL', 'B6', 'WN', 'MQ', '9E'][1 + # % 7]"),
    "airline_code": ("int64", "19000 + # % 16"),
    "departure_airport": ("string", _CODE),
    "departure_state": ("string", f"({_CODE})[:2]"),
    "departure_lat": ("float64", "round(25 + # % 300 * 0.07, 2)"),
    "departure_lon": ("float64", "round(-120 + # % 300 * 0.17, 2)"),
    "arrival_airport": ("string", _CODE),
    "arrival_state": ("string", f"({_CODE})[:2]"),
    "arrival_lat": ("float64", "round(25 + # % 300 * 0.07, 2)"),
    "arrival_lon": ("float64", "round(-120 + # % 300 * 0.17, 2)"),
    "departure_schedule": ("int64", "# % 2400"),
    "departure_actual": ("int64", "nullif(# % 2400, 7)"),
    "departure_delay": ("int64", "# % 150 - 20"),
    "arrival_schedule": ("int64", "# % 2400"),
    "arrival_actual": ("int64", "nullif(# % 2400, 7)"),
    "arrival_delay": ("int64", "# % 150 - 20"),
}
NARROW: Columns = {
    "id": ("int64", "i"),
    "seen_at": ("datetime", "timestamp '2024-01-01' + to_seconds(i + # % 60)"),
    "amount": ("numeric", "(# % 100000 / 100)::decimal(9, 2)"),
}
WIDE: Columns = {f"{name}_{n}": FLIGHTS[name] for n in range(12) for name in FLIGHTS}
TEXT: Columns = {
    "id": ("int64", "i"),
    "author": ("string", "'user' || # % 50000"),
    "body": (
        "string",
        " || ' ' || ".join(_WORD.format(f"# // {8**n}") for n in range(16))
        + " || if(# % 5 = 0, chr(10) || 'ps', '')",
    ),
}
ORDERS: Columns = {
    "id": ("int64", "i"),
    "placed_at": ("datetime", _MOMENT),
    "due_on": ("date", _DAY),
    "amount": ("numeric", "(# % 1000000 / 100)::decimal(9, 2)"),
    "is_paid": ("bool", "# % 2 = 0"),
    "reference": ("string", "md5(i::varchar)"),
}
US_ORDERS: Columns = {
    **ORDERS,
    "placed_at": ("datetime", f"strftime({_MOMENT}, '%m/%d/%Y %I:%M:%S %p')"),
    "due_on": ("date", f"strftime({_DAY}, '%m/%d/%Y')"),
}
TAGGED_ORDERS: Columns = {**ORDERS, "tags": ("json", "[i, # % 9]")}
LOGS: Columns = {
    "at": ("datetime", _MOMENT),
    "level": ("string", "['INFO', 'WARN', 'ERROR'][1 + # % 3]"),
    "path": ("string", "'/api/v2/items/' || # % 90000"),
    "status": ("int64", "[200, 200, 404, 500][1 + # % 4]"),
    "seconds": ("float64", "# % 9000 / 1000"),
    "message": TEXT["body"],
}
CLICKS: Columns = {
    "id": ("int64", "i"),
    "at": ("datetime", _MOMENT),
    "visitor": ("string", "md5((# % 70000)::varchar)"),
    "details": ("json", "if(# % 2 = 0, json_object('key' || # % 50, i), to_json([i, # % 9]))"),
}
# The warehouse stores keys in their order, so these have to be sorted.
VISITS: Columns = {
    **CLICKS,
    "details": (
        "json",
        "{page: '/p/' || # % 5000, browser: ['firefox', 'chrome'][1 + # % 2], width: # % 2000,"
        " trial: {variant: i % 3, active: i % 2 = 0}}",
    ),
}
CARTS: Columns = {
    **CLICKS,
    "details": (
        "json",
        "[{sku: 'S' || # // n % 9999, quantity: n, price: # // n % 9999 / 100}"
        " for n in range(1, 2 + # % 3)]",
    ),
}
POSITIONS: Columns = {
    **CLICKS,
    "details": ("json", "{lon: # / 2.5e16, lat: i / 22229, taken: 1700000000000000 + i * 977}"),
}


@dataclass(frozen=True)
class Files:
    name: str
    columns: Columns
    rows: int
    extension: str = "csv"
    count: int = 1
    # One row in so many has a word in its last column.
    bad_every: int | None = None

    @property
    def types(self) -> dict[str, str]:
        return {name: kind for name, (kind, _) in self.columns.items()}

    def cached(self) -> Path:
        """Read through, so that no contender has to fetch them from the disk for the others."""
        for file in (folder := self.create()).iterdir():
            with file.open("rb") as stream:
                while stream.read(1 << 24):
                    pass
        return folder

    def create(self) -> Path:
        folder = WORK / "inputs" / f"{self.name}-{self.rows}"
        if (folder / ".whole").exists():
            return folder
        folder.mkdir(parents=True, exist_ok=True)
        values = {
            name: sql.replace("#", f"((hash(i * 1009 + {n}) >> 2)::bigint)")
            for n, (name, (_, sql)) in enumerate(self.columns.items())
        }
        if self.bad_every:
            last = list(values)[-1]
            is_bad = f"i % {self.bad_every} = {self.bad_every - 1}"
            values[last] = f"if({is_bad}, 'unknown', ({values[last]})::varchar)"
        select = ", ".join(f'{sql} as "{name}"' for name, sql in values.items())
        kind = {"jsonl": "json", "parquet": "parquet"}.get(self.extension, "csv")
        size = self.rows // self.count
        with duckdb.connect() as database:
            for part in range(self.count):
                database.execute(
                    f"copy (select {select} from range({part * size}, {(part + 1) * size}) t(i)) "
                    f"to '{folder}/part_{part:04}.{self.extension}' (format {kind})"
                )
        (folder / ".whole").touch()
        return folder
