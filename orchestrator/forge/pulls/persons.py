"""People's pull requests, as every adapter gives them to `review`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PersonsPull:
    number: int
    url: str
    title: str
    body: str
    labels: tuple[str, ...]
    is_open: bool
    base: str
    branch: str
    tip: str
    from_fork: bool
    trusted: bool
    """Its author may instruct an agent."""


@dataclass(frozen=True)
class OpenPull:
    number: int
    branch: str
    """Empty for a fork's."""
    comments: int
    updated: str


@dataclass(frozen=True)
class Remark:
    path: str
    line: int
    """In the new code."""
    text: str
    key: str
