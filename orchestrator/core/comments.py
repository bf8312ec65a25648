"""What a person's comment says: its `/orchestrator` commands, and the rest, which is for an agent to read. Pure."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt

from orchestrator.core.issues import Comment, is_our_post, marks

_COMMAND = re.compile(r" {0,3}/orchestrator(?:[ \t\xa0]+(\S+)|(?=\s*$))(.*)", re.IGNORECASE)
_LINE_END = re.compile(r"\r\n|\r|\n")
_MARKDOWN = MarkdownIt("commonmark")
_QUOTING_TAG = re.compile(r"<(/?)(?:blockquote|pre|code)\b", re.IGNORECASE)
# What follows one of these verbs is a remark on the work. `remember` keeps its text for itself.
_WITH_REMARK = ("approve", "replay", "skip", "revert", "review")
# A word that is missing here costs one call of `fix`, and no more.
_COURTESY = re.compile(
    r"(?:thanks|thank you|thx|a lot|so much|lgtm|looks good|looks great|to me|great|nice|good|work|job|perfect"
    r"|approved|ship it|cheers|\+1|:\+1:|:tada:|[\s.,!👍🎉🙏🚀✅])*+",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Command:
    verb: str
    """In lower case."""
    argument: str
    """The rest of its line."""
    comment: Comment
    key: str
    """Of our reply. It stays the same when the comment is edited."""


def commands_in(comment: Comment) -> list[Command]:
    """None in a post of ours, or where the forge gives comments no id."""
    if not comment.id or is_our_post(comment.body):
        return []
    commands, counts = [], Counter[str]()
    for verb, argument in _command_lines(_lines(comment.body)).values():
        counts[verb] += 1
        commands.append(Command(verb, argument, comment, f"command:{short_digest(comment.id, verb, counts[verb])}"))
    return commands


def without_reply(comments: Iterable[Comment], posts: Iterable[str]) -> list[Command]:
    """The commands in these comments to which none of these posts is the reply."""
    replied = {key for text in posts for key in marks(text)}
    return [command for comment in comments for command in commands_in(comment) if command.key not in replied]


def prose(text: str) -> str:
    """The text without its commands."""
    lines = _lines(text)
    commands = _command_lines(lines)
    for number, (verb, argument) in commands.items():
        if verb in _WITH_REMARK:
            lines[number] = argument
        elif verb == "remember" or not argument:
            lines[number] = ""
    if commands and all(line.lstrip().startswith(">") for line in lines if line.strip()):
        return ""
    return "\n".join(lines).strip()


def is_said_in(text: str, others: Iterable[str]) -> bool:
    """Whether one of the others has all of its prose, as whole paragraphs."""
    said = prose(text)
    return bool(said) and any(f"\n\n{said}\n\n" in f"\n\n{other.strip()}\n\n" for other in others)


def needs_reading(text: str) -> bool:
    """Whether it has anything but commands and thanks."""
    return not _COURTESY.fullmatch(prose(text))


def short_digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:12]


def _lines(text: str) -> list[str]:
    return _LINE_END.split(text)


def _command_lines(lines: list[str]) -> dict[int, tuple[str, str]]:
    """The verb and the argument, by line. A line counts if Markdown shows its start as the writer's own text."""
    found = {number: match for number, line in enumerate(lines) if (match := _COMMAND.match(line))}
    if not found:
        return {}
    tag = f"x{short_digest(lines)}x"
    tagged = list(lines)
    for number in found:
        tagged[number] = lines[number].replace("/", f"{tag}{number}{tag}", 1)
    shown = map(int, re.findall(rf"{tag}(\d+){tag}", " ".join(_own_text("\n".join(tagged)))))
    return {number: ((found[number][1] or "").lower().rstrip(".,:!"), found[number][2].strip()) for number in shown}


def _own_text(markdown: str) -> Iterator[str]:
    depth = 0
    for block in _MARKDOWN.parse(markdown):
        for token in block.children or [block]:
            if token.type in ("blockquote_open", "blockquote_close"):
                depth += token.nesting
            elif token.type in ("html_block", "html_inline"):
                for closes in _QUOTING_TAG.findall(token.content):
                    depth = max(0, depth - 1) if closes else depth + 1
            elif token.type == "text" and depth <= 0:
                yield token.content
