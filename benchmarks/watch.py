"""`weir watch`, from a save to its last line: on the examples, and on a project of many models."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import models
from benchmarks.loaders import fresh
from benchmarks.measure import BIN, print_header, print_row, timed

# A person takes longer than this between two saves, and the watch tidies up meanwhile.
_PAUSE = 1.0
Save = Callable[[Callable[[], object]], float]


@contextmanager
def _watching(root: Path) -> Iterator[Save]:
    """Gives a function that makes an edit, and returns the seconds until the answer is whole."""
    # A shell's background job ignores SIGINT, and the watch would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(
        [BIN / "weir", "watch"],
        cwd=root,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:

        def read_until(start: str) -> str:
            said = ""
            for line in process.stdout or ():
                said += line
                if line.startswith(start):
                    return said
                if line.startswith("Failed in"):
                    break
            raise SystemExit(f"weir watch failed:\n{said}")

        def save(edit: Callable[[], object]) -> float:
            time.sleep(_PAUSE)
            started = time.perf_counter()
            edit()
            if "\nModels " not in (said := read_until("Done in")):
                raise SystemExit(f"weir watch built nothing:\n{said}")
            return time.perf_counter() - started

        try:
            read_until("Watching")
            yield save
        finally:
            process.send_signal(signal.SIGINT)


def _examples(names: Sequence[str], runs: int) -> None:
    """Each edit adds a comment. Each model has a watch of its own, so its first save is cold."""
    timed([BIN / "weir", "init", "."], root := fresh("watch-examples"))
    timed([BIN / "weir", "run"], root)
    files = sorted(root.glob("dbt_project/models/**/*.sql"))
    print_header("Model of the examples", "First save", "Later saves")
    for file in (file for file in files if not names or file.stem in names):
        with _watching(root) as save:
            texts = [f"{file.read_text()}-- {number}\n" for number in range(runs + 1)]
            first, *later = (save(partial(file.write_text, text)) for text in texts)
            print_row(file.stem, f"{first:.2f} s", f"{median(later):.2f} s")


def _many(count: int, runs: int) -> None:
    """Each edit changes the rows of the last model, or of the first in its chain."""
    models.weir_project(root := fresh("watch-models"), count)
    timed([BIN / "weir", "run"], root)
    peer = models.sqlmesh_project(fresh("watch-sqlmesh"), count)
    plan: list[str | Path] = [models.SQLMESH, "plan", "--auto-apply", "--no-prompts"]
    timed(plan, peer)
    print_header(f"One edit among {count:,} models", "weir watch", "SQLMesh", "Weir's speed")
    with _watching(root) as save:
        for descendants in (0, models.CHAIN - 1):
            number, ours, theirs = count - 1 - descendants, [], []
            for edit in range(1, runs + 1):
                models.write_sqlmesh_model(peer, number, edit)
                ours.append(save(partial(models.write_weir_model, root, number, edit)))
                time.sleep(_PAUSE)
                theirs.append(timed(plan, peer).seconds)
            weir, sqlmesh = median(ours), median(theirs)
            label = f"With {descendants} descendants"
            print_row(label, f"{weir:.2f} s", f"{sqlmesh:.2f} s", f"{sqlmesh / weir:.2f}x")


def run(only: Sequence[str], scale: float, runs: int) -> None:
    """The jobs are `examples`, the name of one of their models, and `models`."""
    if not only or set(only) != {"models"}:
        _examples([name for name in only if name not in ("examples", "models")], runs)
    if not only or "models" in only:
        _many(models.CHAIN * max(1, int(200 * scale) // models.CHAIN), runs)
