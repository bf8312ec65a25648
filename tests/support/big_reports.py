"""Leaves that leave much behind: a long issue, a long diff, and a gate with a long report and a long output."""

import shlex
import sys

_GATE = """
cases = "".join(f'<testcase classname="tests.test_{{n // 20}}" name="test_case_{{n}}"/>' for n in range({tests}))
open("report.xml", "w").write(f"<testsuite>{{cases}}</testsuite>")
print("a line of the test runner's\\n" * {tests})
"""


def land_leaves(world, leaves, tests):
    gate = shlex.join([sys.executable, "-ISc", _GATE.format(tests=tests)])
    world.configure(gates={"test": {"run": gate, "junit": "report.xml"}})
    for number in range(2, leaves + 2):
        world.leaf(number, f"{number}.txt", body="A sentence of the issue.\n" * 150)
        world.script(role="implement", leaf=number, write={f"{number}.txt": "A line that the author wrote.\n" * 300})
    world.wave()


def size_kb(folder):
    return sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir()) / 1000
