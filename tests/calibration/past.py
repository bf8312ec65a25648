"""Histories to calibrate on, with a test gate that writes a JUnit report."""

import json
import shlex
import sys

from orchestrator.commands.demo.sample import SAMPLE
from tests.support.repos import commit
from tests.support.small_workflow import small_workflow

SUITE = shlex.join([sys.executable, "-S", "-B", str(SAMPLE / "run_tests.py")])

# What only the fix, its tests and its notes say. No agent may come across it.
SECRET = "SECRET"
BUG = "def fee(cents):\n    return 0 if cents > 50 else 5\n"
MENDED = BUG.replace(">", ">=")
FIX = f"def fee(cents):\n    # {SECRET}: the limit itself is free.\n    return 0 if cents >= 50 else 5\n"


def checking(module, claim):
    """A test file with one test."""
    imports = f"import unittest\nimport {module}\n"
    return f"{imports}\nclass T(unittest.TestCase):\n    def test_it(self):\n        assert {claim}\n"


def start(world, files=None):
    small_workflow(world)
    first = {"fees.py": BUG, "tests/__init__.py": "", "tests/test_old.py": checking("fees", "fees.fee(1) == 5")}
    commit(world.repo, first | {".gitignore": "report.xml\n"} | (files or {}), "Charge fees")
    world.configure(gates={"test": {"run": SUITE, "junit": "report.xml"}}, proof={"budget_s": 0})


def fix_the_fee(world, message="An order at the limit pays a fee", files=None):
    test = checking("fees", f"fees.fee(50) == 0, '{SECRET}'")
    return commit(world.repo, {"fees.py": FIX, "tests/test_limit.py": test} | (files or {}), message)


def one_fix(world):
    start(world)
    return fix_the_fee(world)


def calibrate(world, *args, code=0):
    return json.loads(world.run("calibrate", "--json", *args, code=code).stdout)
