"""The demo's agent, for the `command` back end: `agent.py FOLDER SECONDS SCRIPT...`. It answers from the scripts.

The first answer whose role, leaf and `when` fit the question is given. FOLDER remembers who was overloaded once.
"""

import json
import random
import sys
import time
import tomllib
from pathlib import Path
from typing import Any

OVERLOADED = 75


def fits(answer: dict[str, Any], question: dict[str, Any]) -> bool:
    wanted = {key: answer[key] for key in ("role", "leaf") if key in answer} | answer.get("when", {})
    facts = question["context"] | question
    return all(
        facts.get(key) == value or (isinstance(value, str) and value in json.dumps(facts.get(key)))
        for key, value in wanted.items()
    )


def edit(file: str, new: str, old: str = "") -> None:
    """Replace `old`, or add to the end."""
    path = Path(file)
    text = path.read_text() if path.exists() else ""
    if old not in text:
        sys.exit(f"{file} is not as the script expects")
    path.write_text(text.replace(old, new) if old else text + new)


def main(folder: Path, seconds: float, scripts: list[str]) -> None:
    question = json.load(sys.stdin)
    texts = (Path(__file__).with_name(script).read_text("utf-8") for script in scripts)
    answers = (answer for text in texts for answer in tomllib.loads(text)["answer"])
    answer = next((answer for answer in answers if fits(answer, question)), None)
    if answer is None:
        sys.exit(f"the script has no answer for the role {question['role']} here")
    time.sleep(seconds * random.uniform(0.3, 1) * (1 if question["read_only"] else 2))
    mark = folder / f"overloaded-{question['leaf']}"
    if answer.get("overloaded_once") and not mark.exists():
        mark.touch()
        sys.exit(OVERLOADED)
    for change in answer.get("edit", []):
        edit(**change)
    for cause in answer["output"].get("causes", []):
        titles = cause.pop("finding_titles")
        cause["finding_ids"] = [found["id"] for found in question["context"]["findings"] if found["title"] in titles]
    print(json.dumps({"output": answer["output"], "usage": {"cost_usd": 0}}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])
