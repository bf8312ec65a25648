"""The comment that tells why a leaf has stopped and what releases it, and the reply to a command."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from orchestrator.core.comments import Command, short_digest
from orchestrator.core.issues import Issue, is_our_post, marks
from orchestrator.core.settings import Project
from orchestrator.forge.talk import Posted
from orchestrator.forge.text import fit, inert
from orchestrator.leaf import holds
from orchestrator.leaf.holds import HoldKind, kind_of
from orchestrator.leaf.record import LeafRecord
from orchestrator.views.outcome_posts import quoted

FINDING = "finding-"
"""Starts the subject of a hold for a blocking finding."""
_APPROVABLE = re.compile(r"held:([\w.-]+):\d+")
# More would crowd the text out of a post.
_MOST_SUBJECTS = 500
_VERB_CHARS = 40


def key(record: LeafRecord) -> str:
    """Nothing unless a post is due. A question has a post of its own. The key of a hold names what `approve` lifts."""
    stop = record.stop
    if record.state == "held" and not record.awaits_answer:
        if is_approvable(record):
            # The approval of a finding lapses with a replay, so it is shown again.
            attempt = record.steering.replays if HoldKind.BLOCKING in map(kind_of, stop.holds) else 0
            return f"held:{'.'.join(subjects(record))}:{attempt}"
        return f"held:{short_digest(stop.holds, record.reason, record.tip, record.steering.replays)}"
    if record.state == "failed" or (record.state == "landed" and record.reason):
        return f"failed:{short_digest(record.reason, record.tip, record.steering.replays)}"
    return ""


def subjects(record: LeafRecord) -> list[str]:
    """What each of its holds shows, under a name that another journal would give it too."""
    findings = {
        holds.blocking(each).key: FINDING + short_digest(each.title, each.file, each.detail)
        for each in record.remaining
    }
    names = sorted({findings.get(key) or short_digest(key) for key in record.stop.holds})
    return names if len(names) <= _MOST_SUBJECTS else [short_digest(names, record.tip)]


def subjects_in(body: str) -> list[str]:
    """Of a post that shows holds which `approve` lifts."""
    found = _APPROVABLE.fullmatch(marks(body)[-1]) if is_our_post(body) else None
    return found[1].split(".") if found else []


def is_approvable(record: LeafRecord) -> bool:
    return record.state == "held" and all(kind_of(key).approvable for key in record.stop.holds)


def is_shown(record: LeafRecord, posts: Iterable[Posted]) -> bool:
    wanted = key(record)
    return any(wanted in marks(posted.comment.body) for posted in posts)


def has_failure(posts: Iterable[Posted]) -> bool:
    return any(key.startswith("failed:") for posted in posts for key in marks(posted.comment.body))


def outsiders_text(issue: Issue) -> str:
    """Its writer can edit the issue at any time, so the hold shows what `approve` is to cover, hidden parts too."""
    lines = inert(f"{issue.title}\n\n{issue.body}").splitlines()
    return "\n".join(["This is the text that you would approve:", "", *(f"    {line}" for line in lines)])


def text(record: LeafRecord, project: Project, *, is_public: bool, commands: bool) -> str:
    """A failure's later lines quote the output of gates, which strangers do not get."""
    reason = record.reason
    if record.state == "held":
        opening = "This is held for a person:"
    else:
        opening = "The revert failed:" if record.state == "landed" else f"This failed at `{record.stage}`:"
        reason = reason.partition("\n")[0] if is_public else reason
    how = way_out(record) if commands else f"Run `{record.stop.next or record.command('revert')}`."
    return f"{opening}\n\n{quoted(without_paths(reason, project))}\n\n{how}"


def way_out(record: LeafRecord) -> str:
    if record.state == "landed":
        return "To try again, comment `/orchestrator revert`."
    if record.question:
        return "Answer its question in a comment."
    again = "`/orchestrator replay`, with a note for the agent if you like. `/orchestrator skip` drops it."
    if is_approvable(record):
        return f"To accept this as it is, comment `/orchestrator approve`. To try again, comment {again}"
    return f"To try again, comment {again}"


def reply(command: Command, outcome: str, project: Project) -> str:
    given = inert(f"{command.comment.author}: /orchestrator {fit(command.verb, _VERB_CHARS)}")
    return f"> {given}\n\n{without_paths(outcome, project).strip()}"


def without_paths(text: str, project: Project) -> str:
    """A post names no folder of this machine."""
    folders = {str(project.state_dir): "STATE", str(project.root): ".", str(Path.home()): "~"}
    folders[tempfile.gettempdir()] = "TMP"
    for folder in sorted(folders, key=len, reverse=True):
        text = re.sub(rf"(?<![\w.~]){re.escape(folder)}(?![\w-])", folders[folder], text) if folder != "/" else text
    return text
