"""A script that plays every role of a wave, from the prompt alone, as a model would have to."""

import re

from tests.support.agent import TRACE
from tests.support.models.script import answer, use

FINDING = {"severity": "major", "title": "A fault", "detail": "Why.", "line": 1, "suggestion": "How."}


def role_of(request):
    return re.search(r"^# Your role: (.+)", request.prompt, re.M)[1]


def leaf_of(request):
    return int(re.search(r"^# The issue: #(\d+)", request.prompt, re.M)[1])


def crew(content=lambda leaf: f"# Leaf {leaf}\n", doubted=()):
    """The implementer writes `leaf_N.py`. In `doubted` leaves the tests lens finds a fault, which skeptics refute."""

    def script(request):
        role, leaf = role_of(request), leaf_of(request)
        file = f"leaf_{leaf}.py"
        if role == "implementer" and not request.results:
            return _write(request, file, content(leaf))
        doubts = leaf in doubted and "# Your lens: tests" in request.prompt
        outputs = {
            "scout": {"files": [file], "size": "small"},
            "planner": {"groups": [{"title": "All", "detail": "All of it.", "files": [file]}]},
            "implementer": TRACE,
            "integrator": TRACE,
            "reviewer": {"findings": [FINDING | {"file": file}] if doubts else []},
            "skeptic": {"real": False, "reason": "It is not so."},
        }
        return answer(**outputs[role])

    return script


def _write(request, file, text):
    if "write" in request.tools:
        return use("write", path=file, content=text)
    if "Write" in request.tools:
        return use("Write", file_path=file, content=text)
    return use("mcp__orchestrator.write", path=file, content=text)
