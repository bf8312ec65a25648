"""A tiny test runner that writes a JUnit report, for tests of gates."""

import sys

from tests.support.repos import write
from tests.support.small_workflow import small_workflow

# Each NAME.txt is a test, which fails while it says "bad", or says "needs" while the file `outage` exists.
# One that says "runs 0110" fails on the runs marked 1, over and over. The runs are counted outside the worktree.
RUNNER = """
import pathlib, sys

cases = ""
for file in sorted(pathlib.Path().glob("*.txt")):
    word, *more = file.read_text().split()
    fails = word == "bad" or (word == "needs" and pathlib.Path(sys.argv[1], "outage").exists())
    if word == "runs":
        with open(f"{sys.argv[1]}/runs-{more[0]}", "a") as count:
            fails = more[0][count.tell() % len(more[0])] == "1"
            count.write(".")
    cases += f'<testcase classname="t" name="{file.stem}">' + fails * '<failure message="it is bad"/>' + "</testcase>"
pathlib.Path("report.xml").write_text(f"<testsuite>{cases}</testsuite>")
print("a long log")
sys.exit("<failure" in cases)
"""


def start_with_tests(world, known_failures="refuse", **tests):
    small_workflow(world)
    files = {"run.py": RUNNER, ".gitignore": "report.xml\n"} | {f"{name}.txt": text for name, text in tests.items()}
    write(world.repo, files)
    world.git("add", *files)
    world.git("commit", "-m", "Add tests")
    gate = {"run": f"{sys.executable} -IS run.py {world.folder}", "junit": "report.xml"}
    world.configure(gates={"test": gate | {"known_failures": known_failures}})
    # Undoing hunks would use up the runs that these tests count.
    world.configure(proof={"budget_s": 0})
