"""The `claude-code` back end: `claude -p`, blind to the repository's and the user's settings, hooks and MCP servers."""

import asyncio
import json
import os
from dataclasses import astuple, replace
from typing import Any

from orchestrator.agents import catalog, schemas
from orchestrator.agents.apis.api import CACHED, claude_images
from orchestrator.agents.backend import Job
from orchestrator.agents.failures import Failure, Kind, classify, from_vendor, refusal
from orchestrator.agents.prices import price
from orchestrator.agents.programs.launch import launch
from orchestrator.agents.programs.logins import Login, claude_home, claude_login
from orchestrator.agents.programs.run_server import NAME, TOKEN_VARIABLE, RunServer
from orchestrator.agents.programs.session import Session
from orchestrator.agents.programs.vendor import VendorProgram, beside, events, silent_exit
from orchestrator.core import resources
from orchestrator.core.environment import agent_env, command_env
from orchestrator.core.settings import AgentSettings
from orchestrator.core.usage import Usage

_ALWAYS = [
    *(
        "-p",
        "--input-format",
        "stream-json",
        "--output-format",
        "stream-json",
        "--verbose",
        "--include-partial-messages",
    ),
    *("--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands", "--permission-prompts", "none"),
    "--exclude-dynamic-system-prompt-sections",  # So that calls in different worktrees share its cache.
]
_READING = ["--permission-mode", "dontAsk", "--tools", "Read,Glob,Grep"]
# Its file tools are refused outside the worktree. Its shell would see far more than our `run` does, so it has none.
_EDITING = ["--permission-mode", "acceptEdits", "--tools", "Read,Edit,Write,Glob,Grep"]
_QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
}
_CONFINED = {
    # It would read the file that `@/any/path` names in an issue's text, and put it in the prompt.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    # A command may be silent for as long as its own time limit allows.
    "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
}
_TOKENS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_TOTALS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class ClaudeCode(VendorProgram):
    login_status = ("auth", "status")
    lent_tools = ("run",)

    def key(self, agent: AgentSettings) -> str | None:
        return catalog.api_key(agent) or os.environ.get("ANTHROPIC_API_KEY")

    def login(self, agent: AgentSettings, env: dict[str, str]) -> Login:
        theirs, key = claude_login(env), self.key(agent)
        given = {"ANTHROPIC_API_KEY": key, "ANTHROPIC_BASE_URL": agent.base_url}
        variables = theirs.variables | _QUIET | {name: value for name, value in given.items() if value}
        helpers = {name: helper for name, helper in theirs.settings.items() if not (key and name == "apiKeyHelper")}
        return Login(variables, helpers)

    def session(self, job: Job) -> Session:
        return Session(job, claude_home(), "projects/*/{id}.jsonl")

    async def work(self, job: Job, session: Session, server: RunServer | None) -> object:
        login = self.login(job.agent, agent_env(job.project, job.site.path))
        env = command_env(job.project, job.site.path) | login.variables | _CONFINED
        env["MCP_TOOL_TIMEOUT"] = str(int(job.project.settings.limits.agent_timeout_s * 1000))
        if job.agent.max_output_tokens:
            env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(job.agent.max_output_tokens)
        shared, own = session.prompt()
        marked = job.call.read_only and bool(shared and own)
        if marked:
            env["FORCE_PROMPT_CACHING_5M"] = "1"  # The API refuses a mark of an hour that follows ours.
        arguments = _arguments(job, session, login.settings)
        if server:
            arguments += _with_run_tool(server)
            env = server.environment(env)
        message = _message([] if session.id else claude_images(job.call.pictures), shared, own, marked=marked)
        run = _Run(job, session)
        try:
            async with beside(run.keep_to_budget()):
                done = await launch(job, arguments, env, message, events(run.hear))
        finally:
            run.settle()
        if not run.result:
            raise silent_exit("Claude Code", done)
        if run.result.get("subtype") == "error_max_budget_usd":
            await job.tab.extend()  # Pauses, unless other calls have since come in under their reservations.
            raise Failure(Kind.CUT, "it reached its spending ceiling")
        return run.answer()


def _arguments(job: Job, session: Session, settings: dict[str, Any]) -> list[str]:
    options = {
        "--json-schema": json.dumps(schemas.lenient(resources.schema(job.call.role))),
        "--settings": json.dumps(settings),
        "--model": job.model,
        "--effort": job.agent.effort,
        "--max-turns": job.agent.max_turns,
        "--max-budget-usd": job.tab.ceiling_usd(),
        "--resume": session.id,
    }
    chosen = [word for name, value in options.items() if value for word in (name, str(value))]
    return [*_ALWAYS, *chosen, *(_READING if job.call.read_only else _EDITING)]


def _with_run_tool(server: RunServer) -> list[str]:
    headers = {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"}
    config = {"mcpServers": {NAME: {"type": "http", "url": server.url, "headers": headers}}}
    return ["--mcp-config", json.dumps(config), "--allowedTools", f"mcp__{NAME}"]


def _message(images: list[dict[str, Any]], shared: str, own: str, *, marked: bool) -> str:
    """The prompt as a line of input. The program passes a cache mark on, so that siblings share what precedes it."""
    blocks: list[dict[str, Any]] = [{"type": "text", "text": shared + own}]
    if marked:
        blocks = [{"type": "text", "text": shared, **CACHED}, {"type": "text", "text": own}]
    return json.dumps({"type": "user", "message": {"role": "user", "content": images + blocks}}) + "\n"


class _Run:
    """Follows one run's events: writes its transcript, and bills each response as it ends."""

    def __init__(self, job: Job, session: Session) -> None:
        self._job, self._session = job, session
        self._stop_details: dict[str, Any] = {}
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
            case {"type": "system", "subtype": "init", "session_id": str(conversation)}:
                self._session.id = conversation
            case {"type": "stream_event", "event": {"type": "message_start", "message": message}}:
                self._bill_response()
                self._model, self._unbilled = message.get("model"), message.get("usage") or {}
            case {"type": "stream_event", "event": {"type": "content_block_start", "content_block": block}}:
                self._answering = block.get("name") == "StructuredOutput"
                self._job.begun()
            case {"type": "stream_event", "event": {"type": "message_delta", "usage": dict(usage), "delta": delta}}:
                self._stop_details = delta.get("stop_details") or {}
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
                if not self._answering:
                    self._session.turn_ended()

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
            raise refusal(self._stop_details, said)
        if result.get("subtype") == "error_during_execution" and not self._job.served:
            raise Failure(Kind.CRASH, said)
        if result.get("subtype") == "error_max_turns":
            raise Failure(Kind.LIMIT, "no answer within `max_turns`")
        if result.get("is_error") and result.get("subtype") != "error_max_structured_output_retries":
            raise from_vendor(result.get("api_error_status"), said)
        if result.get("structured_output") is None:
            raise Failure(Kind.INVALID, f"no answer that fits the schema: {said[:300]}")
        return result["structured_output"]
