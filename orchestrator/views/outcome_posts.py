"""The comments for an author's question and for an issue that was already done, each with its key."""

from orchestrator.engine.journal import digest
from orchestrator.forge.text import fit, inert
from orchestrator.leaf.record import AlreadyDone, LeafRecord

_QUOTE_CHARS = 20_000


def question(record: LeafRecord) -> tuple[str, str]:
    text = record.said.questions[-1].text
    how = (
        "Someone with write access can answer in a comment here, and the work goes on. "
        f'Or run `{record.command("replay")} --note "YOUR ANSWER"`.'
    )
    key = f"question:{digest([text, len(record.said.questions)])[:12]}"
    return key, f"The agent that works on this issue has a question:\n\n{quoted(text)}\n\n{how}"


def already_done(done: AlreadyDone) -> tuple[str, str]:
    parts = [
        f"Closed with no change: this was already done at {done.commit}. Reopen it if that is wrong.",
        "The agent that was to resolve it says:",
        quoted(done.claim),
        "A second agent, asked to doubt that, found:",
        quoted(done.check),
    ]
    return f"already-done:{done.commit[:12]}", "\n\n".join(parts)


def quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in inert(fit(text, _QUOTE_CHARS)).split("\n"))
