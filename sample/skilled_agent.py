"""An agent of known skill for `demo --calibrate`. It knows the fixes in `history.toml`, and its model names its skill.

perfect:  mends every bug, and finds every defect
half:     is perfect for every second bug, and blind for the others
blind:    makes a change that mends nothing, and finds nothing
idle:     changes nothing, and finds nothing
objector: mends every bug, and blocks every change
"""

import json
import sys
import tomllib
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# Made up, so that the report has sums to show. Nothing is paid.
COST_USD = 0.01
FIXES: list[Json] = tomllib.loads(Path(__file__).with_name("history.toml").read_text("utf-8"))["fix"]


def bugs_seen(skill: str) -> list[tuple[Json, Json]]:
    """The edits that the code in this folder lacks, as far as this skill sees, each with its fix."""
    known = {"perfect": FIXES, "objector": FIXES, "half": FIXES[::2]}.get(skill, [])
    return [(fix, edit) for fix in known for edit in fix["edit"] if edit["old"] in Path(edit["file"]).read_text()]


def implement(skill: str) -> Json:
    seen = bugs_seen(skill)
    for fix, edit in seen:
        file = Path(edit["file"])
        file.write_text(file.read_text().replace(edit["old"], edit["new"]))
        Path("tests/test_mended.py").write_text(f"from unittest import TestCase\n\n{fix['test']}")
    if not seen and skill != "idle":
        Path("shop/careful.py").write_text("CAREFUL = True\n")
    said = dict.fromkeys(["summary", "root_cause", "level", "input_trust", "evidence"], "Scripted.")
    return said | {"options": ["Mend it.", "Leave it."], "correction": "patch"}


def review(skill: str, context: Json) -> Json:
    if skill == "objector":
        places = [(file, 1) for file in context["files"]]
    elif "correctness" in context["lenses"]:
        places = [(edit["file"], line_of(edit)) for _, edit in bugs_seen(skill)]
    else:
        places = []
    said = {"severity": "blocking", "title": "This line is wrong", "detail": "Scripted.", "suggestion": "Mend it."}
    return {"findings": [said | {"file": file, "line": line} for file, line in places]}


def line_of(edit: Json) -> int:
    return Path(edit["file"]).read_text().partition(edit["old"])[0].count("\n") + 1


def answer(role: str, skill: str, context: Json) -> Json:
    if role == "implement":
        return implement(skill)
    if role == "review":
        return review(skill, context)
    others: dict[str, Json] = {
        "scout": {"files": [], "size": "small"},
        "skeptic": {"real": True, "reason": "Scripted."},
        "verify": {"holds": False, "reason": "Scripted."},
        "fix": {"summary": "I see nothing to change."},
    }
    return others[role]


if __name__ == "__main__":
    question = json.load(sys.stdin)
    output = answer(question["role"], question["model"], question["context"])
    print(json.dumps({"output": output, "usage": {"cost_usd": COST_USD}}))
