import subprocess
import sys

import pytest

PROGRAM = """
import atexit, sys
from weir.program import run_program

def main():
    atexit.register(print, "handler", end="")
    print("unflushed", end=" ")
    {ending}

run_program(main)
"""


@pytest.mark.parametrize(
    ("ending", "status", "complaint"),
    [
        ("return", 0, ""),
        ("sys.exit()", 0, ""),
        ("sys.exit(2)", 2, ""),
        ("sys.exit('no such model')", 1, "no such model"),
        ("raise KeyError('lost')", 1, "KeyError: 'lost'"),
    ],
)
def test_a_quick_end_keeps_the_status_the_output_and_the_exit_handlers(ending, status, complaint):
    command = [sys.executable, "-c", PROGRAM.format(ending=ending)]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stdout) == (status, "unflushed handler")
    assert ended.stderr.strip().rpartition("\n")[2] == complaint
