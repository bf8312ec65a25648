"""A suite beside a proof's run may hold its port. That neither proves a test nor loses one."""

import sys

import pytest

from tests.support.audits import publish
from tests.support.small_workflow import small_workflow

pytestmark = pytest.mark.long

# On a mix of old and new files a neighbour takes a free turn, and with it the port. Each file in tests/ is a test.
RUNNER = """
import fcntl, pathlib, sys

def has_neighbour():
    for slot in "012":
        with open(f"../.turns/{slot}.lock", "a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                continue
            return file.write(" ")

is_mix = ("2" in pathlib.Path("code.py").read_text()) != pathlib.Path("tests/new").exists()
is_busy = is_mix and has_neighbour()
cases = ""
for file in sorted(pathlib.Path("tests").iterdir()):
    cases += f'<testcase classname="t" name="{file.name}">{file.read_text() if is_busy else ""}</testcase>'
pathlib.Path("report.xml").write_text(f"<testsuite>{cases}</testsuite>")
sys.exit("<error" in cases)
"""


def test_a_port_that_was_taken_proves_nothing_and_loses_nothing(world):
    small_workflow(world)
    publish(world, {"run.py": RUNNER, ".gitignore": "report.xml\n", "tests/old": "<skipped/>", "code.py": "A = 1\n"})
    gate = {"run": f"{sys.executable} -IS run.py", "junit": "report.xml"}
    world.configure(gates={"test": gate}, proof={"budget_s": 0})
    edits = {"code.py": "A = 2\n", "tests/new": '<error message="new: address in use"/>'}
    world.leaf(2, *edits)
    world.script(role="implement", write=edits)
    world.wave()
    proof = world.rows()[2]["proof"]
    assert proof["failures"] == {}
    assert proof["lost"] == []
