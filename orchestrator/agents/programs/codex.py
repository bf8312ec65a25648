"""The `codex` back end: `codex exec`, with the user's login and no other configuration of theirs or the repository."""

import base64
import json
import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from orchestrator.agents import catalog
from orchestrator.agents.answers import parse
from orchestrator.agents.apis.tools import TOOLS
from orchestrator.agents.backend import Job
from orchestrator.agents.failures import Failure, Kind, from_vendor
from orchestrator.agents.programs.launch import launch
from orchestrator.agents.programs.logins import Login, codex_home, codex_login
from orchestrator.agents.programs.run_server import NAME, TOKEN_VARIABLE, RunServer
from orchestrator.agents.programs.session import Session
from orchestrator.agents.programs.vendor import VendorProgram, events, silent_exit
from orchestrator.core.environment import agent_env, command_env
from orchestrator.core.settings import AgentSettings
from orchestrator.core.usage import Usage

_ALWAYS = ["exec", "--json", "--strict-config", "--ignore-user-config", "--ignore-rules"]
_KEY = "CODEX_API_KEY"
# Left to itself, Codex asks some models for `low`.
_EFFORT = "high"
_WHERE_TOOLS_ARE = (
    f"You have no shell, and `apply_patch` fails. Use the `{NAME}` tools to read, search, edit or run anything.\n\n"
)
# Its own sandbox lets commands and patches read the whole machine. With this, none of its own tools has a machine.
_NO_OWN_TOOLS = {"CODEX_EXEC_SERVER_URL": "none"}
_FEATURES_OFF = (
    *("plugins", "apps", "hooks", "unbounded_connection_retries", "shell_tool", "shell_snapshot", "view_image"),
    *("image_generation", "browser_use", "computer_use"),
)


class Codex(VendorProgram):
    login_status = ("login", "status")
    lent_tools = tuple(tool.name for tool in TOOLS)

    def key(self, agent: AgentSettings) -> str | None:
        """As with Codex itself, a key that was exported for other tools does not displace a login."""
        logged_in = (codex_home() / "auth.json").exists()
        return (
            catalog.api_key(agent) or os.environ.get(_KEY) or (None if logged_in else os.environ.get("OPENAI_API_KEY"))
        )

    def login(self, agent: AgentSettings, env: dict[str, str]) -> Login:
        theirs = codex_login(env, own_provider=not (agent.base_url or agent.api_key_env))
        key = None if theirs.settings else self.key(agent)
        return Login(theirs.variables | ({_KEY: key} if key else {}), theirs.settings)

    def session(self, job: Job) -> Session:
        return Session(job, codex_home(), "sessions/*/*/*/rollout-*-{id}.jsonl")

    async def work(self, job: Job, session: Session, server: RunServer | None) -> object:
        login = self.login(job.agent, agent_env(job.project, job.site.path))
        env = command_env(job.project, job.site.path) | login.variables | _NO_OWN_TOOLS
        env = server.environment(env) if server else env
        # Only OpenAI itself is known to keep to the schema.
        preface = job.schema_in_words if login.settings or job.agent.base_url else ""
        prompt = preface + _WHERE_TOOLS_ARE + "".join(session.prompt())
        # Codex does not report the tier. OpenAI serves flex or refuses; a provider of the user's own may ignore it.
        run = _Run(job, session, flex=job.agent.service_tier == "flex" and not login.settings)
        with TemporaryDirectory() as folder:
            schema = Path(folder, "schema.json")
            schema.write_text(json.dumps(job.schema))
            settings = login.settings or _provider(job.agent, has_key=_KEY in env)
            settings |= _settings(job)
            settings |= _with_our_tools(job, server) if server else {}
            arguments = [*_ALWAYS, "--sandbox", "read-only", "--output-schema", str(schema)]
            arguments += [word for name, value in settings.items() for word in ("-c", f"{name}={_toml(value)}")]
            arguments += ["-m", job.model] if job.model else []
            arguments += ["resume", session.id] if session.id else _image_options(job, Path(folder))
            done = await launch(job, [*arguments, "-"], env, prompt, events(run.hear))
        if not run.completed:
            raise silent_exit("Codex", done)
        return parse(run.last_message)


def _image_options(job: Job, folder: Path) -> list[str]:
    """Codex takes pictures as files. With `=`, the option does not take the prompt's `-` for another."""
    options = []
    for number, picture in enumerate(job.call.pictures):
        path = folder / f"{number}.{picture.media_type.removeprefix('image/')}"
        path.write_bytes(base64.b64decode(picture.base64))
        options.append(f"--image={path}")
    return options


def _provider(agent: AgentSettings, *, has_key: bool) -> dict[str, Any]:
    """One of our own, since the built-in one's retries cannot be set or seen."""
    provider: dict[str, Any] = {"name": "OpenAI", "request_max_retries": 0, "stream_max_retries": 6}
    provider |= {"env_key": _KEY} if has_key else {"requires_openai_auth": True}
    if agent.base_url:
        provider |= {"name": "custom", "base_url": agent.base_url}
    return {"model_provider": "orchestrator", "model_providers.orchestrator": provider}


def _settings(job: Job) -> dict[str, Any]:
    return {
        **({"service_tier": "flex"} if job.agent.service_tier == "flex" else {}),
        "model_reasoning_effort": job.agent.effort or _EFFORT,
        "approval_policy": "never",
        "web_search": "disabled",
        "check_for_update_on_startup": False,
        "analytics.enabled": False,
        "feedback.enabled": False,
        "features": dict.fromkeys(_FEATURES_OFF, False),
        "projects": {str(path): {"trust_level": "untrusted"} for path in (job.project.root, job.site.path)},
        "project_doc_max_bytes": 0,  # The prompt has the repository's rules, from a commit that has landed.
    }


def _with_our_tools(job: Job, server: RunServer) -> dict[str, Any]:
    longest_s = job.project.settings.limits.agent_timeout_s
    settings = {"url": server.url, "bearer_token_env_var": TOKEN_VARIABLE, "tool_timeout_sec": longest_s}
    # Left to itself, Codex lists a server's tools only to a model that searches for them.
    settings |= {"required": True, "default_tools_approval_mode": "approve", "omit_tools_from": ["deferred"]}
    return {f"mcp_servers.{NAME}": settings}


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(name)} = {_toml(item)}" for name, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


class _Run:
    """Follows one run's events. Codex tells its usage only at the end, and its errors only in words."""

    def __init__(self, job: Job, session: Session, *, flex: bool) -> None:
        self._job, self._session, self._flex = job, session, flex
        self.completed = False
        self.last_message = ""

    def hear(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "thread.started", "thread_id": str(conversation)}:
                self._session.id = conversation
            case {"type": "item.started", "item": {"type": "mcp_tool_call", "tool": tool, "arguments": given}}:
                self._job.answered()
                self._job.record.log("tool", f"{tool} {json.dumps(given)}")
            case {"type": "item.completed", "item": dict(item)} if item.get("type") != "error":
                self._job.answered()
                self._item(item)
                if item.get("type") == "mcp_tool_call":
                    self._session.turn_ended()
            case {"type": "error", "message": str(said)} if said.startswith("Reconnecting"):
                self._retrying(said)
            case {"type": "turn.failed", "error": {"message": said}}:
                raise self._failure(said)
            case {"type": "turn.completed", "usage": dict(used)}:
                self.completed = True
                read, written = used.get("cached_input_tokens", 0), used.get("cache_write_input_tokens", 0)
                if prompt := used.get("input_tokens"):
                    usage = Usage(max(prompt - read - written, 0), used.get("output_tokens", 0), read, written)
                    self._job.bill(usage, flex=self._flex)

    def _item(self, item: dict[str, Any]) -> None:
        match item:
            case {"type": "agent_message", "text": text}:
                self.last_message = text
                self._job.record.log("text", text)
            case {"type": "mcp_tool_call", "result": {"content": [{"text": text}]}}:
                self._job.record.log("result", text)
            case {"type": "mcp_tool_call", "error": {"message": said}}:
                self._job.record.log("result", said)

    def _retrying(self, said: str) -> None:
        """It retries by itself if it has turns to lose, or if rate limited, since it keeps `retry-after` to itself."""
        failure = self._failure(said)
        if not self._job.served and failure.kind is not Kind.RATE_LIMIT:
            raise failure
        self._job.record.log("error", str(failure))

    def _failure(self, said: str) -> Failure:
        status = re.search(r"status:? (\d{3})\b", said)
        return from_vendor(int(status[1]) if status else None, said, after_work=self._job.served)
