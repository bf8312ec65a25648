"""The tools that a model is offered. Whatever it sends them comes back as text of bounded length."""

import asyncio
import json
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from orchestrator.agents.answers import validated
from orchestrator.agents.apis import files
from orchestrator.agents.call import Site
from orchestrator.agents.failures import Failure

# About 7,000 tokens, which every later turn pays for again.
_RESULT_CHARS = 24_000
_MATCHES, _MATCH_CHARS = 100, 240
_SEARCH_S, _RUN_S = 60, 600


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    properties: dict[str, Any]
    required: tuple[str, ...] = ()
    writes: bool = False

    @property
    def parameters(self) -> dict[str, Any]:
        required = list(self.required)
        return {"type": "object", "properties": self.properties, "required": required, "additionalProperties": False}


_TEXT, _COUNT = {"type": "string"}, {"type": "integer", "minimum": 1}
_PATH = _TEXT | {"description": "From the repository's root."}
TOOLS = (
    Tool(
        "read",
        "Read numbered lines of a file, 400 unless you say otherwise, or list a folder.",
        {"path": _PATH, "start_line": _COUNT, "lines": _COUNT},
        ("path",),
    ),
    Tool(
        "search",
        f"Find up to {_MATCHES} lines that match a POSIX extended regular expression. With no pattern, list files.",
        {"pattern": _TEXT, "path": _TEXT | {"description": "Only this file, folder or glob, such as *.py."}},
    ),
    Tool(
        "edit",
        "Replace the text `old` in a file with `new`. It must match exactly, and only once unless `everywhere`.",
        {"path": _PATH, "old": _TEXT | {"minLength": 1}, "new": _TEXT, "everywhere": {"type": "boolean"}},
        ("path", "old", "new"),
        writes=True,
    ),
    Tool("write", "Create or replace a whole file.", {"path": _PATH, "content": _TEXT}, ("path", "content"), True),
    Tool(
        "run",
        f"Run a shell command at the repository's root, for {_RUN_S} s unless you say otherwise. "
        "Nothing that it starts outlives it, and it may have no network.",
        {"command": _TEXT, "timeout_s": _COUNT},
        ("command",),
        writes=True,
    ),
)
RUN_IN_COPY = Tool(
    "run",
    f"Run a shell command at the root of a throw-away copy of the repository, for {_RUN_S} s unless you say otherwise. "
    "What it writes stays for your next command, and is seen by no other tool. It may have no network.",
    {"command": _TEXT, "timeout_s": _COUNT},
    ("command",),
)


class Toolbox:
    def __init__(self, site: Site, *, read_only: bool, window_tokens: int) -> None:
        self._site = site
        self.offered = [tool for tool in TOOLS if not (read_only and tool.writes)]
        self.offered += [RUN_IN_COPY] if read_only and site.has_copy else []
        self._most_chars = min(_RESULT_CHARS, window_tokens // 2)

    def may_write(self, names: Iterable[str]) -> bool:
        return not {tool.name for tool in self.offered if tool.writes}.isdisjoint(names)

    async def use(self, name: str, arguments: str) -> str:
        try:
            result = await self._use(name, self._checked(name, arguments))
        except (files.ToolError, OSError, ValueError, RuntimeError) as error:  # The last is a loop of links.
            result = f"Error: {error}"
        if (lost := len(result) - self._most_chars) > 0:
            head = self._most_chars // 3  # A failure is mostly explained at the end.
            result = f"{result[:head]}\n[… {lost} characters left out …]\n{result[head + lost :]}"
        return result.encode(errors="replace").decode()

    def _checked(self, name: str, arguments: str) -> dict[str, Any]:
        tool = next((tool for tool in self.offered if tool.name == name), None)
        if not tool:
            raise files.ToolError(f"you have no tool `{name}`, only {', '.join(tool.name for tool in self.offered)}.")
        try:
            given = json.loads(arguments or "{}")
            if isinstance(given, dict):  # Some models send null for what they mean to leave out.
                given = {key: value for key, value in given.items() if value is not None}
            return validated(given, tool.parameters)
        except ValueError as error:
            raise files.ToolError(f"the arguments are not JSON: {error}") from None
        except Failure as failure:
            raise files.ToolError(f"wrong arguments: {failure.detail}") from None

    async def _use(self, name: str, given: dict[str, Any]) -> str:
        root = self._site.path
        match name:
            case "read":
                return await asyncio.to_thread(files.read, root, self._most_chars - 100, **given)
            case "search":
                return await self._search(**given)
            case "edit":
                return await asyncio.to_thread(files.edit, root, **given)
            case "write":
                return await asyncio.to_thread(files.write, root, **given)
        return await self._run(**given)

    async def _search(self, pattern: str = "", path: str = "") -> str:
        """By git, which knows what is ignored, follows no link and refuses a path outside the worktree."""
        grep = ["grep", "--untracked", "--no-color", "-InE", "-e", pattern]
        listing = ["ls-files", "--cached", "--others", "--exclude-standard", "--deduplicate"]
        git = ["git", "-c", "core.quotePath=false", "-c", "core.fsmonitor=false", *(grep if pattern else listing)]
        command = f"{shlex.join([*git, '--', path or '.'])} 2>&1 | cut -c 1-{_MATCH_CHARS} | head -n {_MATCHES + 1}"
        done = await self._site.run(command, _SEARCH_S, services=False)
        if done.code is None:
            raise files.ToolError(f"the search took over {_SEARCH_S} s. Narrow it.")
        found = (done.stdout + done.stderr).splitlines()
        if len(found) > _MATCHES:
            found[_MATCHES:] = ["[There are more. Narrow the pattern or the path.]"]
        return "\n".join(found) or "Nothing found."

    async def _run(self, command: str, timeout_s: int = _RUN_S) -> str:
        run = self._site.run_in_copy if RUN_IN_COPY in self.offered else self._site.run
        done = await run(command, timeout_s)
        ending = f"Stopped after {timeout_s} s." if done.code is None else f"Exit status {done.code}."
        return f"{done.stdout}{done.stderr}\n{ending}".lstrip("\n")
