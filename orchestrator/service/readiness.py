"""The settings that the service works under. They are checked at its start, and again whenever their file changes."""

from urllib.parse import urlsplit

from orchestrator.agents import catalog
from orchestrator.agents.prices import price
from orchestrator.agents.team import Team
from orchestrator.bus.lanes import lane_limit
from orchestrator.core.errors import UsageError
from orchestrator.core.loading import load_project
from orchestrator.core.roles import WAVE_ROLES, Role
from orchestrator.core.settings import AgentSettings, Project, Settings
from orchestrator.core.usage import Usage
from orchestrator.runs.opening import require_gates

_AUDIT_ROLES: tuple[Role, ...] = ("audit", "skeptic", "diagnose")
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def roles_of(settings: Settings) -> list[Role]:
    return [*WAVE_ROLES, *(_AUDIT_ROLES if settings.serve.audit_at else ())]


def agents_of(settings: Settings) -> list[AgentSettings]:
    return [*map(settings.agent, roles_of(settings)), *filter(None, [settings.fallback])]


def is_on_this_machine(agent: AgentSettings) -> bool:
    return urlsplit(agent.base_url or "").hostname in _THIS_MACHINE


def require_ready(project: Project) -> None:
    settings, limits = project.settings, project.settings.limits
    require_gates(project)
    lane_limit(limits.lanes, experimental=False)
    if settings.engine.kind == "embedded":
        Team(project).check(roles_of(settings))
    dollars = (limits.daily_budget_usd, limits.budget_usd, limits.leaf_budget_usd)
    has_budget = any(cap is not None for cap in (*dollars, limits.budget_tokens, limits.leaf_budget_tokens))
    if not has_budget and not all(_is_free(settings, agent) for agent in agents_of(settings)):
        raise UsageError(
            "`serve` works unattended, and no budget limits what it may spend",
            f"Set `daily_budget_usd` under [limits] in {project.settings_file}.",
        )


def _is_free(settings: Settings, agent: AgentSettings) -> bool:
    """A model with no known price is free only on this machine. A user's own program may cost anything."""
    models = filter(None, [agent.model, agent.fallback_model])
    costs = {price(settings, agent.backend or "", model, Usage(1000, 1000)) for model in models}
    if costs == {0}:
        return True
    is_own_server = is_on_this_machine(agent) and catalog.entry(agent.backend or "").tool_loop
    return is_own_server and not any(costs)


class SettingsFile:
    def __init__(self, project: Project) -> None:
        self._first = project
        self._seen: bytes | None = None

    def has_changed(self) -> bool:
        """Since this was last asked. The first time, it may have."""
        try:
            now = self._first.settings_file.read_bytes()
        except OSError:
            now = b""
        before, self._seen = self._seen, now
        return before != now

    def load(self) -> Project:
        """Raises `UsageError` for settings that the service cannot work under. Blocking."""
        project = load_project(self._first.settings_file, self._first.root)
        if project.state_dir != self._first.state_dir:
            raise UsageError("`state_dir` cannot change while `serve` runs", "Restart it.")
        require_ready(project)
        return project
