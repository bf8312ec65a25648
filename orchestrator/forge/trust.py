"""Whose text may instruct an agent, on any forge: our own, a writer's, and that of those whom the settings name.

No bot is trusted unless it is named, and nothing in a text makes it trusted. A forge only says who wrote a post,
and what role the forge gives them.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from orchestrator.forge.rest import Json

_WRITING = ("write", "maintain", "admin", "owner")
# So long may someone who lost write access still be believed.
_REMEMBERED_S = 300


@dataclass(frozen=True)
class Author:
    login: str
    is_ours: bool = False
    is_person: bool = True
    """Not a bot, nor an account that is deleted or on another site."""
    role: str = ""
    """If the post itself shows it."""


def can_write(role: str) -> bool:
    return role.lower() in _WRITING


class People(ABC):
    """A post is an issue, comment, review or event, as the forge gives it."""

    def __init__(self, named: Iterable[str]) -> None:
        self._named = {name.lower().lstrip("@") for name in named}
        self._roles: dict[str, str] = {}
        self._stale_at: dict[str, float] = {}

    @abstractmethod
    def author(self, post: Json) -> Author: ...

    @abstractmethod
    def _ask_roles(self, logins: list[str]) -> Mapping[str, str]:
        """Someone who is left out is not trusted."""

    def trusts(self, post: Json) -> bool:
        self.ask_about([post])
        author = self.author(post)
        return self._is_evident(author) or (author.is_person and can_write(self._roles[author.login]))

    def ask_about(self, posts: Iterable[Json]) -> None:
        """All at once, which saves requests when `trusts` follows."""
        if unknown := [login for login in self._in_doubt(posts) if self._stale_at.get(login, 0) <= time.monotonic()]:
            self._note(unknown, self._ask_roles(unknown))

    def _in_doubt(self, posts: Iterable[Json]) -> list[str]:
        """The logins of those whose role decides."""
        authors = map(self.author, posts)
        return sorted({author.login for author in authors if author.is_person and not self._is_evident(author)})

    def _note(self, asked: Iterable[str], roles: Mapping[str, str]) -> None:
        for login in asked:
            self._roles[login], self._stale_at[login] = roles.get(login, ""), time.monotonic() + _REMEMBERED_S

    def _is_evident(self, author: Author) -> bool:
        return author.is_ours or can_write(author.role) or not self._named.isdisjoint({"*", author.login.lower()})
