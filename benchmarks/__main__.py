"""python -m benchmarks [GROUP] [JOB...] [--scale 0.1] [--runs 3]: prints Markdown tables."""

import argparse
import os
import platform
from importlib import import_module

GROUPS = (
    *("loaders", "formats", "long_rows", "functions", "children", "extract"),
    *("commands", "models", "watch", "scale", "dags"),
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("group", nargs="?", choices=GROUPS)
parser.add_argument("jobs", nargs="*")
parser.add_argument("--scale", type=float, default=1)
parser.add_argument("--runs", type=int, default=3)
options = parser.parse_args()
print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, median of {options.runs}")
for group in [options.group] if options.group else GROUPS:
    import_module(f"benchmarks.{group}").run(options.jobs, options.scale, options.runs)
