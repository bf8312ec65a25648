"""The `codex` back end: `codex exec`, with the user's login and none of their or the repository's configuration."""

import json
import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from orchestrator.agents import catalog
from orchestrator.agents.answers import parse
from orchestrator.agents.backend import Job
from orchestrator.agents.failures import Failure, Kind, classify
from orchestrator.agents.programs.launch import launch
from orchestrator.agents.programs.vendor import VendorProgram, events, silent_exit
from orchestrator.core.settings import AgentSettings
from orchestrator.core.usage import Usage

_ALWAYS = ["exec", "--json", "--strict-config", "--ephemeral", "--ignore-user-config", "--ignore-rules"]
_KEY = "CODEX_API_KEY"


class Codex(VendorProgram):
    own_variables = "CODEX_"
    login_status = ("login", "status")

    def key(self, agent: AgentSettings) -> str | None:
        """As with Codex itself, a key that was exported for other tools does not displace a login."""
        logged_in = (Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser() / "auth.json").exists()
        return (
            catalog.api_key(agent) or os.environ.get(_KEY) or (None if logged_in else os.environ.get("OPENAI_API_KEY"))
        )

    async def work(self, job: Job, prompt: str) -> object:
        key = self.key(job.agent)
        env = self.environment(job.project, job.site.path) | ({_KEY: key} if key else {})
        run = _Run(job)
        with TemporaryDirectory() as folder:
            schema, scratch = Path(folder, "schema.json"), Path(folder, "tmp")
            schema.write_text(json.dumps(job.schema))
            scratch.mkdir()
            settings = _settings(job, scratch, has_key=bool(key))
            arguments = [word for name, value in settings.items() for word in ("-c", f"{name}={_toml(value)}")]
            arguments += [
                "--sandbox",
                _mode(job),
                "--output-schema",
                str(schema),
                *(["-m", job.model] if job.model else []),
            ]
            done = await launch(job, [*_ALWAYS, *arguments, "-"], env, prompt, events(run.hear))
        if not run.completed:
            raise silent_exit("Codex", done)
        return parse(run.last_message)


def _mode(job: Job) -> str:
    if job.call.read_only:
        return "read-only"
    return "danger-full-access" if job.project.settings.sandbox == "off" else "workspace-write"


def _settings(job: Job, scratch: Path, *, has_key: bool) -> dict[str, Any]:
    project, workspace = job.project, job.project.settings.workspace
    # A provider of our own, since the built-in one's retries cannot be set or seen.
    provider: dict[str, Any] = {"name": "OpenAI", "request_max_retries": 0, "stream_max_retries": 6}
    provider |= {"env_key": _KEY} if has_key else {"requires_openai_auth": True}
    if job.agent.base_url:
        provider |= {"name": "custom", "base_url": job.agent.base_url}
    return {
        "model_provider": "orchestrator",
        "model_providers.orchestrator": provider,
        "approval_policy": "never",
        "web_search": "disabled",
        "check_for_update_on_startup": False,
        "analytics.enabled": False,
        "feedback.enabled": False,
        "features": dict.fromkeys(("plugins", "apps", "hooks", "unbounded_connection_retries"), False),
        "projects": {str(path): {"trust_level": "untrusted"} for path in (project.root, job.site.path)},
        "project_doc_max_bytes": 0,  # The prompt has the repository's rules, from a commit that has landed.
        "shell_environment_policy": {"exclude": ["CODEX_*"], "set": {"TMPDIR": str(scratch)}},
        "sandbox_workspace_write": {
            "writable_roots": [str(scratch), *(str(project.path(path)) for path in workspace.writable)],
            "network_access": workspace.network,
            "exclude_slash_tmp": True,  # Other worktrees may be there.
            "exclude_tmpdir_env_var": True,
        },
    }


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(name)} = {_toml(item)}" for name, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


class _Run:
    """Follows one run's events. Codex tells its usage only at the end, and its errors only in words."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.completed = False
        self.last_message = ""

    def hear(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "item.started", "item": {"type": "command_execution", "command": command}}:
                self._job.answered()
                self._job.record.log("tool", command)
            case {"type": "item.completed", "item": dict(item)} if item.get("type") != "error":
                self._job.answered()
                self._item(item)
            case {"type": "error", "message": str(said)} if said.startswith("Reconnecting"):
                self._retrying(said)
            case {"type": "turn.failed", "error": {"message": said}}:
                raise self._failure(said)
            case {"type": "turn.completed", "usage": dict(used)}:
                self.completed = True
                read, written = used.get("cached_input_tokens", 0), used.get("cache_write_input_tokens", 0)
                if prompt := used.get("input_tokens"):
                    self._job.bill(Usage(max(prompt - read - written, 0), used.get("output_tokens", 0), read, written))

    def _item(self, item: dict[str, Any]) -> None:
        match item:
            case {"type": "agent_message", "text": text}:
                self.last_message = text
                self._job.record.log("text", text)
            case {"type": "command_execution", "aggregated_output": output}:
                self._job.record.log("result", output)
                if output.startswith("bwrap: "):  # Codex would carry on, and answer without having read or run a thing.
                    raise Failure(Kind.MISCONFIGURED, f"its sandbox does not start here: {output}", after_work=True)
            case {"type": "file_change", "changes": changes}:
                self._job.record.log("tool", f"edit {json.dumps(changes)}")

    def _retrying(self, said: str) -> None:
        """It retries by itself if it has turns to lose, or if rate limited, since it keeps `retry-after` to itself."""
        failure = self._failure(said)
        if not self._job.served and failure.kind is not Kind.RATE_LIMIT:
            raise failure
        self._job.record.log("error", str(failure))

    def _failure(self, said: str) -> Failure:
        status = re.search(r"status:? (\d{3})\b", said)
        return Failure(classify(int(status[1]) if status else None, said), said, after_work=self._job.served)
