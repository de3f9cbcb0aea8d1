"""When rows count as long. DuckDB holds 2,048 at a time, or else one row group of Parquet."""

from beam_ingest.limits import MIB

ROW_BYTES = 20_000
# So the local files of long rows have row groups of this size.
ROW_GROUP_BYTES = 8 * MIB
