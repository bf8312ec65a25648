"""The `claude-code` back end: `claude -p`, blind to the repository's and the user's settings, hooks and MCP servers."""

import asyncio
import json
import os
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from orchestrator.agents import catalog, schemas
from orchestrator.agents.backend import Job
from orchestrator.agents.failures import Failure, Kind, classify
from orchestrator.agents.prices import price
from orchestrator.agents.programs.launch import launch
from orchestrator.agents.programs.vendor import VendorProgram, events, silent_exit
from orchestrator.core import resources
from orchestrator.core.redaction import is_secret_name
from orchestrator.core.settings import AgentSettings, Project
from orchestrator.core.usage import Usage

_ALWAYS = [
    *("-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages", "--no-session-persistence"),
    *("--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands", "--permission-prompts", "none"),
    "--exclude-dynamic-system-prompt-sections",  # So that calls in different worktrees share its cache.
]
_READING = ["--permission-mode", "dontAsk", "--tools", "Read,Glob,Grep"]
_EDITING = ["--permission-mode", "acceptEdits", "--tools", "Read,Edit,Write,Glob,Grep,Bash", "--allowedTools", "Bash"]
_QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
}
# Its sandbox lets commands read the home folder, where toolchains live. These hold logins.
_LOGINS = (".ssh", ".config/gh", ".git-credentials", ".netrc", ".aws", ".codex", ".claude/.credentials.json")
_TOKENS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_TOTALS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class ClaudeCode(VendorProgram):
    own_variables = "ANTHROPIC_|CLAUDE_"
    login_status = ("auth", "status")

    def key(self, agent: AgentSettings) -> str | None:
        return catalog.api_key(agent) or os.environ.get("ANTHROPIC_API_KEY")

    def environment(self, project: Project, cwd: Path) -> dict[str, str]:
        return super().environment(project, cwd) | _QUIET

    async def work(self, job: Job, prompt: str) -> object:
        env = self.environment(job.project, job.site.path)
        given = {
            "ANTHROPIC_API_KEY": self.key(job.agent),
            "ANTHROPIC_BASE_URL": job.agent.base_url,
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": job.agent.max_output_tokens,
        }
        env |= {name: str(value) for name, value in given.items() if value}
        options = {
            "--json-schema": json.dumps(schemas.lenient(resources.schema(job.call.role))),
            "--settings": json.dumps({"sandbox": _sandbox(job, env)}),
            "--model": job.model,
            "--max-turns": job.agent.max_turns,
            "--max-budget-usd": job.tab.ceiling_usd(),
        }
        arguments = [*_ALWAYS, *(word for name, value in options.items() if value for word in (name, str(value)))]
        arguments += _READING if job.call.read_only else _EDITING
        run = _Run(job)
        try:
            async with asyncio.TaskGroup() as tasks:
                guard = tasks.create_task(run.keep_to_budget())
                done = await launch(job, arguments, env, prompt, events(run.hear))
                guard.cancel()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        finally:
            run.settle()
        if not run.result:
            raise silent_exit("Claude Code", done)
        if run.result.get("subtype") == "error_max_budget_usd":
            await job.tab.extend()  # Pauses, unless other calls have since come in under their reservations.
            raise Failure(Kind.CUT, "it reached its spending ceiling")
        return run.answer()


def _sandbox(job: Job, env: dict[str, str]) -> dict[str, Any]:
    project, workspace = job.project, job.project.settings.workspace
    hidden = [name for name in env if is_secret_name(name) and name not in workspace.pass_env]
    return {
        "enabled": project.settings.sandbox != "off" and not job.call.read_only,
        "failIfUnavailable": project.settings.sandbox == "required",
        "allowUnsandboxedCommands": False,
        "filesystem": {
            "allowWrite": [str(project.path(path)) for path in workspace.writable],
            "denyRead": [f"~/{path}" for path in _LOGINS],
        },
        "network": {"allowedDomains": ["*"] if workspace.network else []},
        "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in hidden]},
    }


class _Run:
    """Follows one run's events: writes its transcript, and bills each response as it ends."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.result: dict[str, Any] = {}
        self._model = job.model
        self._unbilled: dict[str, Any] = {}
        self._billed = Usage()
        self._goes_on = asyncio.Event()
        self._answering = False

    async def keep_to_budget(self) -> None:
        """Raises `Paused` once a further request cannot fit. The program's ceiling knows no tokens or other calls."""
        while await self._goes_on.wait():
            self._goes_on.clear()
            await self._job.tab.extend()

    def hear(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "stream_event", "event": {"type": "message_start", "message": message}}:
                self._bill_response()
                self._model, self._unbilled = message.get("model"), message.get("usage") or {}
            case {"type": "stream_event", "event": {"type": "content_block_start", "content_block": block}}:
                self._answering = block.get("name") == "StructuredOutput"
                self._job.begun()
            case {"type": "stream_event", "event": {"type": "message_delta", "usage": dict(usage)}}:
                self._unbilled |= {name: count for name, count in usage.items() if count}
                self._bill_response()
                self._job.answered()
                if not self._answering:
                    self._goes_on.set()
            case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    self._log(block)
            case {"type": "system", "subtype": "api_retry"}:
                self._retrying(event)
            case {"type": "result"}:
                self.result = event

    def _log(self, block: object) -> None:
        match block:
            case {"type": "text", "text": text}:
                self._job.record.log("text", text)
            case {"type": "tool_use", "name": name, "input": given}:
                self._job.record.log("tool", f"{name} {json.dumps(given)}")
            case {"type": "tool_result", "content": content}:
                self._job.record.log("result", str(content))

    def _retrying(self, event: dict[str, Any]) -> None:
        """With turns to lose it may retry by itself. Before that, it is stopped and joins the shared pause."""
        status, said = event.get("error_status"), f"{event.get('error_status') or 'no response'}: {event.get('error')}"
        kind = classify(status, said, Kind.CUT if self._unbilled else Kind.UNREACHABLE)
        # The first refusal of a login may only mean that its token is due for renewal.
        if event.get("attempt", 1) > 1 if kind is Kind.AUTHENTICATION else not self._job.served:
            raise Failure(kind, said, event.get("retry_delay_ms", 0) / 1000 if kind is Kind.RATE_LIMIT else 0)
        self._job.record.log("error", f"{kind}: {said}")

    def settle(self) -> None:
        """Bill a response that broke off, and the requests that the program made unseen, such as to compact."""
        self._bill_response()
        models = (self.result.get("modelUsage") or {}).values()
        totals = [sum(used.get(name) or 0 for used in models) for name in _TOTALS]
        self._bill(
            Usage(*(max(total - billed, 0) for total, billed in zip(totals, astuple(self._billed), strict=False)))
        )

    def _bill_response(self) -> None:
        self._bill(Usage(*(self._unbilled.get(name) or 0 for name in _TOKENS)))
        self._unbilled = {}

    def _bill(self, usage: Usage) -> None:
        if usage.tokens:
            self._billed += usage
            # The model that answered, for a role that names none or only an alias.
            costs = (
                price(self._job.project.settings, "claude-code", name, usage) for name in (self._job.model, self._model)
            )
            self._job.bill(replace(usage, cost_usd=next((cost for cost in costs if cost is not None), None)))

    def answer(self) -> object:
        result = self.result
        said = str(result.get("result") or result.get("errors") or result.get("subtype"))
        if result.get("stop_reason") == "refusal":
            raise Failure(Kind.REFUSAL, said)
        if result.get("subtype") == "error_max_turns":
            raise Failure(Kind.LIMIT, "no answer within `max_turns`")
        if result.get("is_error") and result.get("subtype") != "error_max_structured_output_retries":
            raise Failure(classify(result.get("api_error_status"), said), said)
        if result.get("structured_output") is None:
            raise Failure(Kind.INVALID, f"no answer that fits the schema: {said[:300]}")
        return result["structured_output"]
