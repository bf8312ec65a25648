"""What `verify` found, kept in the journal for the brief. Its record file may be anywhere."""

from orchestrator.engine.journal import Journal
from orchestrator.views.brief import Verdict


def verify_run(epic: int) -> str:
    return f"verify-epic-{epic}"


def verdicts_of(journal: Journal, epic: int) -> dict[int, Verdict]:
    return journal.fact(f"verdicts:epic-{epic}", dict[int, Verdict]) or {}


def keep_verdicts(journal: Journal, epic: int, verdicts: dict[int, Verdict]) -> None:
    journal.set_fact(f"verdicts:epic-{epic}", {str(leaf): verdict for leaf, verdict in verdicts.items()})
