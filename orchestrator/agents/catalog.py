"""The back ends by name, and what each needs before it can be called. Looking at a built-in one imports nothing."""

import difflib
import os
import pkgutil
import shutil
from dataclasses import dataclass
from typing import Literal

from orchestrator.agents.backend import Backend
from orchestrator.agents.prices import price
from orchestrator.core.errors import UsageError
from orchestrator.core.extras import require_extra
from orchestrator.core.roles import Role
from orchestrator.core.secrets.redaction import learn_secret
from orchestrator.core.settings import AgentSettings, Project
from orchestrator.core.usage import Usage


@dataclass(frozen=True)
class BackendEntry:
    factory: str
    tool_loop: bool = False
    caches: bool = True
    """Whether siblings gain by following the first. Such a back end is billed by its model's price."""
    key: str | None = None
    program: tuple[str, ...] = ()


_HERE = "orchestrator.agents"
BACKENDS = {
    "anthropic": BackendEntry(f"{_HERE}.apis.messages:Anthropic", tool_loop=True, key="ANTHROPIC_API_KEY"),
    "openai": BackendEntry(f"{_HERE}.apis.openai:OpenAI", tool_loop=True, key="OPENAI_API_KEY"),
    "litellm": BackendEntry(f"{_HERE}.apis.litellm:LiteLLM", tool_loop=True),
    "claude-code": BackendEntry(f"{_HERE}.programs.claude_code:ClaudeCode", program=("claude",)),
    "codex": BackendEntry(f"{_HERE}.programs.codex:Codex", program=("codex",)),
    "command": BackendEntry(f"{_HERE}.programs.command:CommandBackend", caches=False),
}
_CLAUDE_ONLY = ("anthropic", "claude-code")


def entry(backend: str) -> BackendEntry:
    if ":" in backend:
        return BackendEntry(backend, caches=False)
    if backend not in BACKENDS:
        nearest = difflib.get_close_matches(backend, BACKENDS, 1, 0)[0]
        raise UsageError(
            f"unknown back end `{backend}`; the nearest known is `{nearest}`",
            f"Use one of {', '.join(BACKENDS)}, or `package.module:Class` for your own.",
        )
    return BACKENDS[backend]


def load(backend: str) -> Backend:
    """Import and make a back end. An SDK takes seconds to import, so call this in a thread."""
    factory = entry(backend).factory
    try:
        made: Backend = pkgutil.resolve_name(factory)()
        if not callable(getattr(made, "run", None)):
            raise TypeError("it has no method `run`")
    except Exception as error:
        raise UsageError(f"cannot load the back end `{backend}`: {error}", "See docs/agents.md.") from error
    return made


def api_key(agent: AgentSettings) -> str | None:
    """The key that `api_key_env` names, else the one in the back end's usual variable."""
    key = os.environ.get(agent.api_key_env or entry(agent.backend or "").key or "", "").strip()
    learn_secret(key)
    return key or None


def argv(project: Project, agent: AgentSettings) -> list[str]:
    """The program to start. Its relative paths start at the user's checkout, which no agent can have edited."""
    words = agent.command or entry(agent.backend or "").program
    if not words:
        raise UsageError("the `command` back end has no program", 'Set `command = ["my-agent"]` beside `backend`.')
    program, *arguments = words
    found = ("/" not in program and shutil.which(program)) or shutil.which(project.path(program))
    if not found:
        raise UsageError(
            f"the agent program `{program}` was not found, or is not executable",
            'Install it, or give its path under [agents.default], word by word: `command = ["python", "agent.py"]`.',
        )
    rooted = [str(project.root / word) if os.path.isfile(project.root / word) else word for word in arguments]
    return [os.path.abspath(found), *rooted]


def check(project: Project, role: Role | Literal["fallback"], agent: AgentSettings) -> None:
    """Raise `UsageError` for whatever would stop this role's first call, without making one."""
    table = f"[agents.{role if role in project.settings.agents else 'default'}]"
    if not agent.backend:
        raise UsageError(
            f"no agent back end is set for the role `{role}`",
            f"Set `backend` under [agents.default] in {project.settings_file}: one of {', '.join(BACKENDS)}.",
        )
    known = entry(agent.backend)
    if known.tool_loop and not agent.model:
        raise UsageError(
            f"the {agent.backend} back end has no model for the role `{role}`", f"Set `model` under {table}."
        )
    if agent.base_url and "://" not in agent.base_url and agent.backend in ("openai", "anthropic"):
        raise UsageError(f"`base_url` under {table} is no URL", "Start it with https:// or http://.")
    if not api_key(agent) and (variable := agent.api_key_env or (not agent.base_url and known.key)):
        raise UsageError(f"{variable} is not set, and the role `{role}` needs it", f"Export {variable}.")
    if agent.backend in _CLAUDE_ONLY and agent.effort in ("none", "minimal"):
        raise UsageError(f"Claude has no effort `{agent.effort}`", f'Under {table}, the least is `effort = "low"`.')
    if agent.backend in _CLAUDE_ONLY and agent.service_tier == "flex":
        raise UsageError(f"the {agent.backend} back end has no flex tier", f"Remove `service_tier` under {table}.")
    if agent.backend == "litellm":
        require_extra("litellm", "litellm")
    if agent.backend not in BACKENDS:
        load(agent.backend)
    elif not known.tool_loop:
        argv(project, agent)
    limits = project.settings.limits
    dollar_budgets = (limits.budget_usd, limits.leaf_budget_usd, limits.daily_budget_usd)
    if known.caches and any(budget is not None for budget in dollar_budgets):
        if not agent.model:
            raise UsageError(f"a dollar budget needs to know the model of `{role}`", f"Set `model` under {table}.")
        for model in filter(None, [agent.model, agent.fallback_model]):
            if price(project.settings, agent.backend, model, Usage(1, 1)) is None:
                raise UsageError(
                    f"the price of {model} is unknown, so a dollar budget cannot hold",
                    "Use `budget_tokens`, or add its price in dollars for a million tokens:\n"
                    f'[prices]\n"{model}" = {{ input = 3.0, output = 15.0 }}',
                )
