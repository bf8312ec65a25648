"""References to issues: `#12`, `GH-12`, `owner/repo#12` and addresses."""

import re

Ref = int | str
"""A number in this repository, or `owner/repo#N` in lower case for another."""

URL_REPO = (
    r"https?://[^/\s]{1,100}/(?P<url_repo>[\w.-]{1,100}/[\w.-]{1,100}"
    r"(?:/(?!(?:-|blob|tree|src|raw|wiki)/)[\w.-]{1,100}){0,8}?)(?:/-)?"
)
"""An address up to its repository, whose name may be nested or follow the folder that the site is in."""

REFERENCE = re.compile(
    rf"{URL_REPO}/(?:issues|pulls?)/(?P<url_number>\d{{1,9}})\b"
    r"(?:[/?#][\w/?#=&%-]*)?"
    r"|(?<![\w/&.-])(?P<repo>[\w-]{1,39}/[\w.-]{1,100})#(?P<repo_number>\d{1,9})\b"
    r"|(?:(?<![\w&])|(?<=\bPR)|(?<=\bissue))(?:#|GH-)(?P<number>[1-9]\d{0,8})\b",
    re.ASCII | re.IGNORECASE,
)


def resolve(found: re.Match[str], repo: str | None) -> Ref:
    """What a match of `REFERENCE` refers to, seen from `repo`."""
    number = int(found["number"] or found["repo_number"] or found["url_number"])
    named = (found["repo"] or found["url_repo"] or "").lower()
    return number if not named or is_this_repo(named, repo) else f"{named}#{number}"


def is_this_repo(named: str, repo: str | None) -> bool:
    return repo is not None and f"/{named}".lower().endswith(f"/{repo}".lower())


def parse(value: object, repo: str | None) -> Ref | None:
    """A value that is one reference, or a bare number."""
    text = str(value).strip()
    found = REFERENCE.fullmatch(f"#{text}" if text.isdigit() else text)
    return resolve(found, repo) if found else None


def name(ref: Ref) -> str:
    return f"#{ref}" if isinstance(ref, int) else ref
