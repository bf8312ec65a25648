"""The files that people attach to an issue. It is optional: without it, people are told that no picture was read.

An address in an issue is anyone's text, so it only selects among what the forge itself holds for that issue.
"""

from contextlib import suppress
from pathlib import Path
from typing import Protocol, runtime_checkable
from urllib.parse import unquote

from orchestrator.core.settings import Project
from orchestrator.forge.local.forge import LocalForge
from orchestrator.forge.protocol import Forge

NOT_ATTACHED = "it is no attachment of this issue, and nothing else is fetched"


class NotFetched(Exception):
    """Its text says why, to the person who wrote the issue."""


@runtime_checkable
class Attachments(Protocol):
    def attachment(self, number: int, address: str, most_bytes: int) -> bytes:
        """At most so many bytes of what an issue or a pull request calls by this address. Raises `NotFetched`."""

    def unplaced_pictures(self, number: int) -> list[str]:
        """The addresses of the pictures that a trusted author attached to the issue itself, and does not name."""


def open_attachments(project: Project, forge: Forge) -> Attachments:
    if isinstance(forge, Attachments):
        return forge
    if isinstance(forge, LocalForge):
        return FolderAttachments(project.path(project.settings.forge.issues))
    return NoAttachments()


class NoAttachments:
    def attachment(self, number: int, address: str, most_bytes: int) -> bytes:
        raise NotFetched("this forge gives no attachments")

    def unplaced_pictures(self, number: int) -> list[str]:
        return []


class FolderAttachments(NoAttachments):
    """The files in the local forge's folder, by their path from an issue's file or from a comment's."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def attachment(self, number: int, address: str, most_bytes: int) -> bytes:
        for start in (self._folder, self._folder / f"{number}.comments"):
            with suppress(OSError, ValueError, RuntimeError):
                path = (start / unquote(address)).resolve()
                if path.is_relative_to(self._folder.resolve()) and path.is_file():
                    with path.open("rb") as file:
                        return file.read(most_bytes)
        raise NotFetched("it is no file in the issue folder, and nothing else is fetched")
