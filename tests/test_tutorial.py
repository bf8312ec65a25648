"""The tutorial's commands run as written, with the settings that `init` writes, and print what it shows."""

import os
import re
import subprocess

import pytest

from tests.support.agent import TRACE
from tests.support.environment import ROOT
from tests.support.models import ModelServer, answer, use
from tests.support.repos import make_repo, write

PRICES = "def total(prices):\n    return sum(prices[1:])\n"
FIXED_PRICES = "def total(prices):\n    return sum(prices)\n"
TESTS = """\
import unittest

from prices import total


class Total(unittest.TestCase):
    def test_nothing(self):
        self.assertEqual(total([]), 0)
"""
NEW_TEST = """
    def test_every_price_counts(self):
        self.assertEqual(total([2, 3]), 5)
"""
PROJECT = {
    ".gitignore": "__pycache__/\n",
    "Makefile": "test:\n\tpython3 -m unittest\n",
    "prices.py": PRICES,
    "test_prices.py": TESTS,
}


def model(request):
    if "# Your role: reviewer" in request.prompt:
        return answer(findings=[])
    if request.results:
        return answer(**TRACE)
    if "# Your role: implementer" in request.prompt:
        fix = use("write", path="prices.py", content=FIXED_PRICES)
        return fix + use("write", path="test_prices.py", content=TESTS + NEW_TEST)
    return use("read", path="word.txt")


def steady_lines(output):
    """Without what differs from run to run: times of day, durations, commits, tokens and their cost."""
    varying = r"\d\d:\d\d:\d\d|[\d.]+ s\b|\b[0-9a-f]{12}\b|[\d,]+ tokens, cost \$[\d.]+"
    return re.sub(varying, "…", output).splitlines()


@pytest.mark.long
def test_the_tutorial_lands_a_fix_and_prints_what_it_shows(tmp_path, bwrap):
    tutorial = (ROOT / "docs/tutorial.md").read_text()
    repo = make_repo(tmp_path / "shop", PROJECT)
    [(issue_file, issue)] = re.findall(r"as `(\S+)`:\n\n```markdown\n(.*?)```", tutorial, re.DOTALL)
    write(repo, {issue_file: issue})
    with ModelServer(model) as server:
        env = os.environ | {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": server.url}
        for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ |```).*\n)*)", tutorial):
            done = subprocess.run(command, shell=True, cwd=repo, env=env, text=True, capture_output=True)
            assert done.returncode == 0, done.stdout + done.stderr
            printed = steady_lines(done.stdout + done.stderr)
            assert [line for line in steady_lines(shown) if line not in printed] == [], command
    assert (repo / "prices.py").read_text() == FIXED_PRICES
