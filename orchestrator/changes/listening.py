"""Which comments on a leaf's issue no agent has read yet, and which commands there still wait."""

from collections import Counter
from collections.abc import Collection, Iterable

from orchestrator.core.comments import Command, needs_reading, prose, short_digest, without_reply
from orchestrator.core.issues import Brief, Comment, marks
from orchestrator.core.stored.start import Start
from orchestrator.forge.talk import Talks
from orchestrator.leaf.record import LeafRecord, Repair
from orchestrator.runs.context import RunContext

_READ = "read:"


def unread(record: LeafRecord, comments: Iterable[Comment], notes: Iterable[str]) -> Repair | None:
    """The repair in which an agent reads the comments that none has read for this change."""
    assert record.change
    replies = (key.removeprefix(_READ) for text in notes for key in marks(text) if key.startswith(_READ))
    heard = {*record.change.heard, *(key for reply in replies for key in reply.split("."))}
    words = {
        key: comment
        for key, comment in _by_key(comments).items()
        if key not in heard and _note_key(comment.body) not in heard
    }
    return reading_of(record.change.base, words, heard=())


def reading_of(base: str, words: dict[str, Comment], heard: Collection[str]) -> Repair | None:
    if not (left := {key: comment for key, comment in words.items() if key not in heard}):
        return None
    text = "\n\n".join(f"{comment.author} comments on the issue:\n{comment.body}" for comment in left.values())
    return Repair("commented", base, text, _READ + ".".join(left), words=left)


def told_to_author(start: Start, note: str) -> tuple[str, ...]:
    """Work that was taken over from a branch may be older than any of the comments."""
    comments = () if start.implemented else start.comments
    return (*_by_key(comments), *([_note_key(note)] if note else []))


def has_new_words(start: Start, brief: Brief) -> bool:
    return bool(_by_key(brief.comments).keys() - _by_key(start.comments).keys())


def outcome_key(leaf: int, command: Command) -> str:
    """Names the journal's fact with the reply to a command that has been acted on."""
    return f"{command.key}:{leaf}"


def waiting_commands(run: RunContext, brief: Brief) -> list[Command]:
    commands = without_reply(brief.comments, brief.notes) if isinstance(run.forge, Talks) else []
    return [each for each in commands if run.journal.fact(outcome_key(brief.issue.number, each), str) is None]


def _by_key(comments: Iterable[Comment]) -> dict[str, Comment]:
    """An edited comment has a new key, and so has one that says the same again."""
    words, counts = {}, Counter[str]()
    for comment in comments:
        if needs_reading(comment.body):
            said = prose(comment.body)
            key = short_digest(comment.author, said.split())
            counts[key] += 1
            words[short_digest(key, counts[key])] = Comment(comment.author, said)
    return words


def _note_key(text: str) -> str:
    return short_digest(text.split())
