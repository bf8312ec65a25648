"""What every prompt gets from the forge at the moment that it is paid for: remembered rules, and an issue's pictures.

Neither is among a step's inputs, so a new rule repeats no finished step.
"""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from orchestrator.agents.sight import blindness
from orchestrator.core.errors import Paused, StepFailed
from orchestrator.core.settings import AgentSettings, Project
from orchestrator.forge.attachments import open_attachments
from orchestrator.forge.protocol import Forge
from orchestrator.forge.talk import Talks
from orchestrator.git.repository import Git
from orchestrator.steps.pictures import Album, texts_in
from orchestrator.steps.rulebook import open_rulebook
from orchestrator.steps.rules import for_prompts
from orchestrator.steps.steps import Briefed

_HEADING = "what its maintainers asked every agent to remember"


class Briefing:
    """Use it from one event loop. `warn` gets each warning once, with the issue that it is about."""

    def __init__(self, project: Project, git: Git, forge: Forge, warn: Callable[[int | None, str], None]) -> None:
        self.rulebook = open_rulebook(project, git, forge)
        self._forge, self._warn = forge, warn
        travels = project.settings.engine.kind != "embedded"
        self._album = Album(open_attachments(project, forge), self._pulls_of, travels=travels)
        self._warned: set[str] = set()
        self._unseen: dict[int, list[str]] = {}
        # Sibling calls keep their order, and share one reading.
        self._turn = asyncio.Lock()

    async def complete(self, values: Mapping[str, Any], agent: AgentSettings) -> Briefed:
        async with self._turn:
            values = await self.with_rules(values)
            if not (texts := texts_in(values)):
                return Briefed(values)
            pictures, unseen = await asyncio.to_thread(self._album.gather, texts, blindness(agent))
            for number in dict.fromkeys(each.issue for each in unseen):
                await self._tell_unseen(number, [each.line for each in unseen if each.issue == number], values["leaf"])
            return Briefed(values, pictures, tuple(each.name for each in unseen))

    async def with_rules(self, values: Mapping[str, Any]) -> Mapping[str, Any]:
        """They go with the repository's own, which every prompt has at its start, users' own prompts too."""
        if not self.rulebook:
            return values
        rules = await asyncio.to_thread(self.rulebook.read)
        for warning in sorted(set(rules.ignored) - self._warned):
            self._warned.add(warning)
            self._warn(None, warning)
        if not (text := for_prompts(rules)):
            return values
        return {**values, "rules": {**values.get("rules", {}), _HEADING: text}}

    def _pulls_of(self, leaf: int) -> list[int]:
        return self._forge.pulls_of([leaf]).get(leaf, []) if isinstance(self._forge, Talks) else []

    async def _tell_unseen(self, number: int, lines: list[str], leaf: int) -> None:
        told = self._unseen.setdefault(number, [])
        if not (new := [line for line in lines if line not in told]):
            return
        told += new
        self._warn(leaf or None, f"a picture in #{number} was not read: {'; '.join(new)}")
        listed = "\n".join(f"- {line}" for line in told)
        text = (
            f"These pictures were not read:\n\n{listed}\n\nIf the work depends on one, say in a comment what it shows."
        )
        with suppress(StepFailed, Paused):
            if number:
                await asyncio.to_thread(self._forge.comment, number, "pictures", text)
