"""Puts our description into the repository's pull request template. Pure."""

import re
from collections.abc import Iterable

_FOLDERS = (".forgejo/", ".gitea/", ".github/", "", "docs/")
_NAMES = [f"{folder}pull_request_template{ending}" for folder in _FOLDERS for ending in (".md", ".txt", "")]
_MOST_CHARS = 10_000
# Front matter, advice to the author, and tags, which would show as text once they are made inert.
_UNSHOWN = re.compile(r"\A---\n.*?\n---\n|<!--.*?(?:-->|\Z)|</?[a-z][^<>]*>", re.DOTALL | re.IGNORECASE)
_BOX = re.compile(r"^([ \t>]*(?:[-*+]|\d+[.)]) +)\[([ xX])\](.*)$", re.MULTILINE)
_HEADING = re.compile(r"^(#{1,6} .*|\*\*[^*\n]+\*\*:? *)$", re.MULTILINE)
_ASKS_WHAT = re.compile(r"summary|descri|overview|\bwhat\b|\bwhy\b|motivation|\bchanges\b", re.IGNORECASE)
_ASKS_PROOF = re.compile(r"\btest|verif|validat|evidence", re.IGNORECASE)
_EVIDENCE = re.compile(r"^## Evidence\n\n((?:- .*\n?)+)", re.MULTILINE)


def template_among(paths: Iterable[str]) -> str | None:
    by_name = {path.lower(): path for path in paths}
    return next((by_name[name] for name in _NAMES if name in by_name), None)


def following(template: str, body: str, shown: str = "") -> str:
    """The template, with our summary and evidence under its own headings and our other sections below it.

    We tick no box, since we cannot know what it claims. One that a person has ticked in `shown` stays ticked.
    """
    ticked = {_words(box[3]) for box in _BOX.finditer(shown) if box[2] != " "}
    template = _UNSHOWN.sub("", template[:_MOST_CHARS].replace("\r\n", "\n"))
    template = _BOX.sub(lambda box: f"{box[1]}[{'x' if _words(box[3]) in ticked else ' '}]{box[3]}", template)
    if not template.strip():
        return body
    # Headings are at the odd places.
    parts = _HEADING.split(template)
    if (proof := _place(parts, _ASKS_PROOF)) and (evidence := _EVIDENCE.search(body)):
        parts[proof] += f"\n\n{evidence[1]}"
        body = body.replace(evidence[0], "", 1)
    summary, heading, sections = body.partition("\n\n## ")
    if what := _place(parts, _ASKS_WHAT, other_than=proof):
        parts[what] += f"\n\n{summary}"
    else:
        parts.insert(0, summary)
    return "\n\n".join(filter(None, (part.strip() for part in [*parts, heading + sections])))


def _place(parts: list[str], asks: re.Pattern[str], other_than: int = 0) -> int:
    """Of the first heading that asks this. Above a list of boxes, only if there is no other."""
    places = [place for place in range(1, len(parts), 2) if asks.search(parts[place]) and place != other_than]
    return min(places, key=lambda place: bool(_BOX.search(parts[place + 1])), default=0)


def _words(text: str) -> str:
    return text.replace("\u200b", "").strip()
