"""The start of a process that reads the project offline, which changes how dbt works for good."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from beam_ingest.errors import UsageError
from weir.check.kept import keep, read_kept
from weir.check.memo import Memo
from weir.dbt_plugin.head_start import lighten_imports
from weir.program import run_program
from weir.project.settings import Settings

if TYPE_CHECKING:
    from weir.check.analyzer import Analyzer
    from weir.check.project import DbtProject


def start_analyzer(memo: Memo | None = None) -> Callable[[], "Analyzer"]:
    """It loads while dbt is imported and parses. The function that is returned waits for it."""
    from weir.check.analyzer import Analyzer

    loading = ThreadPoolExecutor(1).submit(Analyzer, memo)

    def loaded() -> Analyzer:
        if not wait([loading], timeout=1).done:
            print("Preparing the SQL analyzer. Only its first start is this slow.", flush=True)
        return loading.result()

    return loaded


@contextmanager
def analyzing(settings: Settings, scratch: Path) -> Iterator[tuple["DbtProject", "Analyzer"]]:
    """Both go on from the work of the last check or lineage, and leave theirs for the next."""
    folder = settings.state / "check"
    memo = Memo(read_kept(answers := folder / "answers", dict[bytes, bytes]))
    analyzer = start_analyzer(memo)

    from weir.check.reparse import parsed_project

    target = settings.target if settings.is_cloud else "prod"
    yield parsed_project(settings.root, target, scratch, folder / "parse"), analyzer()
    keep(answers, memo.worth_keeping())


def answer(work: Callable[[str, Path], object], target: str, scratch: str) -> None:
    """The other end of `run_module`."""

    def write() -> None:
        lighten_imports()
        try:
            report = work(target, Path(scratch))
            Path(scratch, "report.json").write_bytes(msgspec.json.encode(report))
        except UsageError as error:
            Path(scratch, "refusal.txt").write_text(str(error), "utf-8")

    run_program(write)
