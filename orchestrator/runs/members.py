"""Which issues an epic held when a command last worked on it. An outsider's later edit adds none to them."""

from pathlib import Path

from orchestrator.engine.journal import Journal
from orchestrator.planning.epic import Epic


def note_members(journal: Journal, epic: Epic) -> None:
    journal.set_fact(f"members:{epic.number}", sorted({*epic.leaves, *epic.umbrellas}))


def last_members(state_dir: Path, epic: int) -> set[int] | None:
    """None before the first command."""
    with Journal(state_dir, write=False) as journal:
        return journal.fact(f"members:{epic}", set[int])
