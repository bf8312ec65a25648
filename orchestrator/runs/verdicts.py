"""What `verify` found, kept in the journal for the brief. Its record file may be anywhere."""

from orchestrator.engine.journal import Journal
from orchestrator.views.brief import LeafVerified


def verify_run(epic: int) -> str:
    return f"verify-epic-{epic}"


def verdicts_of(journal: Journal, epic: int) -> dict[int, LeafVerified]:
    return journal.fact(f"verdicts:epic-{epic}", dict[int, LeafVerified]) or {}


def keep_verdicts(journal: Journal, epic: int, verdicts: dict[int, LeafVerified]) -> None:
    journal.set_fact(f"verdicts:epic-{epic}", {str(leaf): verdict for leaf, verdict in verdicts.items()})
