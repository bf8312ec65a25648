"""What `orchestrator.toml` can say. `python -m orchestrator.core.settings` prints `schemas/settings.json`."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field, json, structs

from orchestrator.core.errors import UsageError
from orchestrator.core.issues import Size
from orchestrator.core.roles import Role
from orchestrator.core.shell import is_chained
from orchestrator.core.tooling.hosts import patterns_of
from orchestrator.core.tooling.package_caches import cache_named

Count = Annotated[int, Meta(ge=1)]
IssueNumber = Annotated[int, Meta(ge=1, title="issue number", description="an issue's number")]
Positive = Annotated[float, Meta(gt=0)]
Amount = Annotated[float, Meta(ge=0)]
Text = Annotated[str, Meta(pattern=r"\S", description="text that is not empty")]
Command = Annotated[str, Meta(pattern=r"\S", description="a command, as text that is not empty")]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class ForgeSettings(Section, frozen=True):
    kind: str | None = None
    repo: Annotated[str, Meta(pattern=r"^[\w.-]+(/[\w.-]+)+$", description='text like "owner/name"')] | None = None
    target: Literal["base", "epic-branch"] = "base"
    api_url: str | None = None
    issues: str = ".orchestrator/issues"
    remote: str = "origin"
    trusted: tuple[str, ...] = ()
    merge_method: Literal["squash", "merge", "rebase"] | None = None
    poll_s: Positive = 15
    check_timeout_s: Positive = 3600
    check_grace_s: Amount = 60
    ignore_checks: tuple[str, ...] = ()
    write_gap_s: Amount = 1
    app_id: int | None = None
    app_key_file: str | None = None
    options: dict[str, Any] = {}

    def __post_init__(self) -> None:
        is_plug_in = ":" in (self.kind or "")
        if self.options and not is_plug_in:
            raise ValueError("`options` is only for a forge of your own. Remove it, or set `kind` to yours")
        if self.repo and self.repo.count("/") > 1 and not is_plug_in:
            raise ValueError(f"`repo` must be `owner/name`, not `{self.repo}`")


class WorkspaceSettings(Section, frozen=True):
    setup: tuple[Command, ...] = ()
    network: bool = False
    hosts: tuple[str, ...] = ()
    caches: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    copy: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for entry in self.hosts:
            patterns_of(entry)
        for entry in self.caches:
            if not entry.startswith(("/", "~/")) or ".." in Path(entry).parts or len(Path(entry).parts) < 2:
                raise ValueError(f"`caches` has `{entry}`, which is no folder of its own, like `~/.cache/tool`")
        # A package cache is ours wherever it is listed, so contained code never writes the user's.
        moved = filter(None, map(cache_named, self.writable))
        caches = [cache_named(entry) or entry for entry in (*self.caches, *moved)]
        structs.force_setattr(self, "caches", tuple(dict.fromkeys(caches)))
        structs.force_setattr(self, "writable", tuple(entry for entry in self.writable if not cache_named(entry)))


class Gate(Section, frozen=True):
    run: Command
    when: Literal["always", "landing"] = "always"
    junit: Text | None = None
    known_failures: Literal["refuse", "tolerate"] = "refuse"

    def __post_init__(self) -> None:
        if self.junit and (self.junit.startswith(("/", "~")) or ".." in Path(self.junit).parts):
            raise ValueError(f"`junit` must be a path inside the worktree, not `{self.junit}`")
        if self.tolerates and not self.junit:
            raise ValueError('`known_failures = "tolerate"` needs `junit`, the report that says which tests failed')
        if self.tolerates and is_chained(self.run):
            raise ValueError(
                '`known_failures = "tolerate"` is refused for a chained command, where a known failure would hide '
                "the other commands' results: give each command a gate of its own"
            )

    @property
    def tolerates(self) -> bool:
        return self.known_failures == "tolerate"


class AfterEdit(Section, frozen=True):
    run: Command
    if_changed: tuple[str, ...] = ()
    makes: tuple[str, ...] = ()
    network: bool = False

    def __post_init__(self) -> None:
        if self.makes and not self.if_changed:
            raise ValueError("`makes` needs `if_changed`, the files that it is made from")


class Service(Section, frozen=True):
    run: Command
    ready: Command = "true"
    env: dict[str, str | int] = {}
    timeout_s: Positive = 60

    def __post_init__(self) -> None:
        for name in self.env:
            if not (name.isascii() and name.isidentifier()):
                raise ValueError(f"`env` has `{name}`, which is no name of a variable. Use letters, digits and `_`")


class CommitSettings(Section, frozen=True):
    title: str = "{title}"
    sign_off: bool | None = None

    def __post_init__(self) -> None:
        rest = self.title.replace("{title}", "").replace("{number}", "")
        if "{" in rest or "}" in rest or "\n" in rest or rest == self.title:
            raise ValueError("`title` must be one line with {title} or {number}, and no other braces")


class ProofSettings(Section, frozen=True):
    gate: str | None = None
    tests: tuple[str, ...] = ()
    required: bool = False
    budget_s: Amount = 600


class ReviewSettings(Section, frozen=True):
    one_call_below: Annotated[int, Meta(ge=0)] = 0


class AgentSettings(Section, frozen=True):
    backend: str | None = None
    model: str | None = None
    base_url: str | None = None
    command: tuple[str, ...] | None = None
    api_key_env: str | None = None
    api: Literal["responses", "chat"] | None = None
    fallback_model: str | None = None
    max_turns: Count | None = None
    max_output_tokens: Count | None = None
    context_tokens: Count | None = None
    effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    service_tier: Literal["default", "flex"] | None = None
    pictures: bool | None = None


class Price(Section, frozen=True):
    """US dollars for a million tokens."""

    input: Amount
    output: Amount
    cache_read: Amount | None = None
    cache_write: Amount | None = None


class Limits(Section, frozen=True):
    lanes: int = 3
    budget_usd: Amount | None = None
    budget_tokens: Count | None = None
    daily_budget_usd: Amount | None = None
    leaf_budget_usd: Amount | None = None
    leaf_budget_tokens: Count | None = None
    retry_wait_s: Amount = 20
    agent_timeout_s: Positive = 1800
    gate_timeout_s: Positive = 1800
    gates_at_once: Count = 3
    merge_depth: Count = 3
    stack_depth: Annotated[int, Meta(ge=0)] = 3
    calls_at_once: Count = 15


class LeafSettings(Section, frozen=True):
    """Corrections to what one issue says."""

    blocked_by: tuple[IssueNumber, ...] = ()
    not_blocked_by: tuple[IssueNumber | str, ...] = ()
    blocks: tuple[IssueNumber, ...] = ()
    files: tuple[str, ...] | None = None
    size: Size | None = None


class ScanSettings(Section, frozen=True):
    baseline: str = ".orchestrator/baseline.json"
    exclude: tuple[str, ...] = ()
    disable: tuple[str, ...] = ()
    sarif: tuple[str, ...] = ()
    max_file_lines: Count = 1000
    max_function_lines: Count = 80


class AuditSettings(Section, frozen=True):
    exclude: tuple[str, ...] = ()
    max_issues: Count = 20
    publish_security: bool = False


class EngineSettings(Section, frozen=True):
    kind: Literal["embedded", "temporal"] = "embedded"
    address: str = "localhost:7233"
    namespace: str = "default"
    task_queue: str = "orchestrator"
    remote: str | None = None
    api_key_env: str | None = None
    tls: bool | None = None
    tls_ca_file: str | None = None
    tls_cert_file: str | None = None
    tls_key_file: str | None = None
    steps_at_once: Count = 5
    takeover_s: Annotated[float, Meta(ge=2)] = 30
    wait_s: Amount = 60


class NotifySettings(Section, frozen=True):
    command: Command | None = None
    timeout_s: Positive = 30


class ServeSettings(Section, frozen=True):
    label: Text = "orchestrator"
    audit_at: str | None = None

    def __post_init__(self) -> None:
        if self.audit_at is not None and not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d", self.audit_at):
            raise ValueError(f'`audit_at` must be a time in UTC, like "02:17", not `{self.audit_at}`')


class Settings(Section, frozen=True):
    base: str = "main"
    state_dir: str | None = None
    sandbox: Literal["auto", "required", "off"] = "auto"
    unresolved_blocking: Literal["hold", "land"] = "hold"
    protected_paths: tuple[str, ...] | None = None
    protect_ci: bool = True
    lazy_skeptics: bool = False
    forge: ForgeSettings = field(default_factory=ForgeSettings)
    workspace: WorkspaceSettings = field(default_factory=WorkspaceSettings)
    gates: dict[str, Command | Gate] = {}
    after_edit: dict[str, Command | AfterEdit] = {}
    services: dict[str, Service] = {}
    commits: CommitSettings = field(default_factory=CommitSettings)
    proof: ProofSettings = field(default_factory=ProofSettings)
    review: ReviewSettings = field(default_factory=ReviewSettings)
    agents: dict[Literal["default", "fallback", Role], AgentSettings] = {}
    prices: dict[str, Price] = {}
    limits: Limits = field(default_factory=Limits)
    engine: EngineSettings = field(default_factory=EngineSettings)
    leaves: dict[IssueNumber, LeafSettings] = {}
    scan: ScanSettings = field(default_factory=ScanSettings)
    audit: AuditSettings = field(default_factory=AuditSettings)
    notify: NotifySettings = field(default_factory=NotifySettings)
    serve: ServeSettings = field(default_factory=ServeSettings)

    def __post_init__(self) -> None:
        if self.proof.gate is not None and self.proof.gate not in self.gates:
            known = ", ".join(self.gates) or "none"
            raise ValueError(f"`[proof] gate` is `{self.proof.gate}`, which is no gate. The gates are: {known}")
        if self.proof.required and not self.proof_gate:
            raise ValueError("`[proof] required` needs a gate that runs the tests: set `[proof] gate`, or its `junit`")

    @property
    def proof_gate(self) -> str | None:
        """The gate whose tests prove a change. With none, there is no `prove` stage."""
        return self.proof.gate or next((name for name in self.gates if self.gate(name).junit), None)

    @property
    def fallback(self) -> AgentSettings | None:
        """The agent that takes over any role while a quota is spent."""
        return self.agent("fallback") if "fallback" in self.agents else None

    def agent(self, role: Role | Literal["fallback"]) -> AgentSettings:
        """A role's settings over the default's. A role on another back end inherits nothing."""
        default, own = self.agents.get("default", AgentSettings()), self.agents.get(role, AgentSettings())
        if own.backend and default.backend and own.backend != default.backend:
            return own
        return structs.replace(default, **{k: v for k, v in structs.asdict(own).items() if v is not None})

    def after_edit_commands(self) -> dict[str, AfterEdit]:
        return {name: AfterEdit(item) if isinstance(item, str) else item for name, item in self.after_edit.items()}

    def gate(self, name: str) -> Gate:
        gate = self.gates[name]
        return Gate(gate) if isinstance(gate, str) else gate

    def gate_commands(self, *, landing: bool) -> dict[str, str]:
        """The gates to run, by name and in order."""
        gates = {name: self.gate(name) for name in self.gates}
        return {name: gate.run for name, gate in gates.items() if landing or gate.when == "always"}


def path_from(root: Path, setting: str) -> Path:
    try:
        return root / Path(setting).expanduser()
    except RuntimeError:
        message = f"the settings have the path `{setting}`, whose `~` names no known home folder"
        raise UsageError(message, "Write `~/folder`, or the whole path.") from None


class Project(Struct, frozen=True):
    """A repository, its settings and the folder of its state."""

    root: Path
    settings: Settings
    settings_file: Path
    state_dir: Path
    home: "Project | None" = None
    """For a trial with a state folder of its own: the project that pays for it."""

    def path(self, setting: str) -> Path:
        """A path from the settings: `~` is the home folder, and a relative one starts at the repository's root."""
        return path_from(self.root, setting)

    @property
    def protected_paths(self) -> tuple[str, ...]:
        if self.settings.protected_paths is not None:
            return self.settings.protected_paths
        inside = self.settings_file.is_relative_to(self.root)
        named = [self.settings_file.relative_to(self.root).as_posix()] if inside else []
        return tuple(dict.fromkeys(["orchestrator.toml", *named, ".orchestrator/"]))


if __name__ == "__main__":
    print(json.format(json.encode(json.schema(Settings))).decode())
