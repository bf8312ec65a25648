"""The rules that people have asked us to remember: adding one, and the limit on them all. Blocking."""

import re
import time

from orchestrator.core.errors import SetupFault, UsageError
from orchestrator.core.locks import Lock
from orchestrator.core.secrets.redaction import one_line, redact
from orchestrator.core.settings import Project
from orchestrator.engine.journal import make_state_dir
from orchestrator.steps.rulebook import Rulebook, Rules

# About 2,500 tokens, or a hundred rules of one line, sent with every call.
MOST_CHARS = 10_000
_BULLET = re.compile(r"^(?:[-*+]|\d+[.)]) ")
_MAKE_ROOM = "Delete or shorten some there, or move them to AGENTS.md."
_LOCK_POLL_S = 0.05


def remember(project: Project, rulebook: Rulebook | None, text: str) -> str:
    """Add a rule, unless it is there. Returns what to tell the person."""
    if not rulebook:
        hint = "Put it in AGENTS.md, or give the forge `open_issues` and `edit_body`."
        raise UsageError("this forge cannot edit an issue, so it keeps no rules", hint)
    # A line that was copied from one of our replies may hold zero-width spaces.
    if not (rule := _BULLET.sub("", one_line(redact(text.replace("\u200b", ""))))):
        raise UsageError("the rule is empty", "Write it after `remember`, on the same line.")
    make_state_dir(project.state_dir)
    lock = Lock(project.state_dir / "locks" / "rules")
    while not lock.take():
        time.sleep(_LOCK_POLL_S)
    try:
        return _add(rulebook, rule)
    finally:
        lock.release()


def _add(rulebook: Rulebook, rule: str) -> str:
    rules = rulebook.read(afresh=True)
    if _plain(rule) in map(_plain, rules.text.splitlines()):
        return f"That rule is remembered already, in {rules.where}"
    line = f"- {rule}"
    if (size := len(f"{rules.text}\n{line}".strip())) > MOST_CHARS:
        hint = f"They are in {rules.where}. {_MAKE_ROOM}" if rules.text else "Shorten it, or put it in AGENTS.md."
        raise UsageError(
            f"with this one the rules would have {size:,} characters, and {MOST_CHARS:,} is the most", hint
        )
    rulebook.append(line)
    return f"Remembered for every later agent. Edit or delete it in {rulebook.read(afresh=True).where}"


def _plain(line: str) -> str:
    return _BULLET.sub("", one_line(line)).casefold().rstrip(".")


def for_prompts(rules: Rules) -> str:
    """People can edit them past the limit. To cut them would drop a rule in silence."""
    if (size := len(rules.text)) > MOST_CHARS:
        message = f"the rules in {rules.where} have {size:,} characters, and {MOST_CHARS:,} is the most"
        raise SetupFault(message, f"{_MAKE_ROOM} Then run the same command again.")
    return redact(rules.text)
