"""`init`: a short settings file, from what the repository and the environment show."""

import json
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import fields

from orchestrator.core.errors import UsageError
from orchestrator.core.resources import BUNDLED
from orchestrator.core.secrets.redaction import one_line
from orchestrator.core.settings import AfterEdit, Gate, Service
from orchestrator.forge.address import parse_remote
from orchestrator.forge.gitea.discovery import gitea_api
from orchestrator.git.repository import Git, GitError
from orchestrator.onboarding.proposal import ProposedSettings, propose

# Each has a listed price, so that a dollar budget holds.
_CLAUDE, _GPT = "claude-sonnet-5-5", "gpt-6.2-sol"
NIGHTLY = Path(".github/workflows/nightly-audit.yml")


def proposed_for(root: Path) -> ProposedSettings:
    return propose(root, Git(root).run("ls-files", "-z").split("\0"))


def settings_text(
    root: Path, *, unattended: bool, for_actions: bool = False, found: ProposedSettings | None = None
) -> str:
    git = Git(root)
    found = found or proposed_for(root)
    remotes = git.run("remote").split()
    remote = "origin" if "origin" in remotes or not remotes else remotes[0]
    backend, model = _agent(for_actions=for_actions)
    is_unsure = not found.is_tried and (found.doubts or found.left_out)
    lines = [
        "# `orchestrator doctor` tries these settings. docs/settings.md lists all of them.",
        f"base = {_toml(_base(git, remote))}",
        f'unresolved_blocking = "{"land" if unattended else "hold"}"  # for a blocking finding that two fixes leave',
        "\n[forge]",
        *_forge_lines(root, git.remote_url(remote)),
        *([f"remote = {_toml(remote)}"] if remote != "origin" else []),
        "\n[workspace]",
        f"setup = {_toml(found.setup)}  # a leaf's reaches only the hosts that the base's does",
        f"caches = {_toml(found.caches)}  # kept in the state folder; yours are never written",
        "network = false  # for gates and agents' commands",
        "\n[gates]  # all must pass, in this order, on every tree that lands",
        *(_entries(found.gates) or ["# None was found, and a wave needs one. For example:", '# test = "make test"']),
        *(["# CI also runs these, and no gate does:"] if found.left_out else []),
        *(f"#   {one_line(line)}" for line in found.left_out),
        *(f"# {one_line(doubt)}" for doubt in dict.fromkeys(found.doubts)),
        *(["# `orchestrator init --agent` has an agent find the gates, and tries them."] if is_unsure else []),
        *(["\n[proof]", f"gate = {_toml(found.proof_gate)}  # it writes no report"] if found.proof_gate else []),
        *(["\n[services]  # each run of a gate gets its own"] if found.services else []),
        *_entries(found.services),
        *(["\n[after_edit]  # run in this order after an agent has changed something"] if found.after_edit else []),
        *_entries(found.after_edit),
        "\n[agents.default]",
        f'backend = "{backend}"',
        f'model = "{model}"',
        "\n[limits]",
        "budget_usd = 50  # for all runs of one epic",
        "daily_budget_usd = 100  # for everything in this repository, in one UTC day",
    ]
    return "\n".join(lines) + "\n"


def nightly_text() -> str:
    return (BUNDLED / "workflows" / NIGHTLY.name).read_text("utf-8")


def write_new(files: dict[Path, str], *, force: bool) -> None:
    """All of them or none. A file that says otherwise is replaced only by force."""
    try:
        for path, text in files.items():
            if not force and path.exists() and path.read_bytes() != text.encode():
                raise UsageError(f"{path} exists, and was not changed", "Edit it, or replace it with --force.")
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {error.filename}: {error.strerror}") from None


def _forge_lines(root: Path, remote_url: str | None) -> list[str]:
    address = parse_remote(remote_url)
    if address.on_github:
        return ['kind = "github"', f'repo = "{address.repo}"', '# target = "epic-branch"  # one approval an epic']
    if address.github_api or "github" in address.host:
        api_url = "api_url = " + _toml(address.github_api or f"https://{address.host}/api/v3")
        if address.by_ssh and not address.github_api:
            api_url = f'# {api_url}  # the token goes there; for an SSH alias of github.com: "https://api.github.com"'
        return ['kind = "github"', f'repo = "{address.repo}"', api_url]
    has_its_folder = (root / ".gitea").is_dir() or (root / ".forgejo").is_dir()
    if api := gitea_api(remote_url, has_its_folder=has_its_folder):
        api_url = f"api_url = {_toml(api)}  # GITEA_TOKEN goes there"
        if address.by_ssh:
            # An SSH host may be an alias, and no server's name.
            api_url = f"# {api_url}; check the address, then remove the first #"
        return ['kind = "gitea"', f'repo = "{address.repo}"', api_url]
    return ['kind = "local"  # issues are .orchestrator/issues/N.md; leaves land on orchestrator/epic-N']


def _base(git: Git, remote: str) -> str:
    with suppress(GitError):
        return git.run("symbolic-ref", f"refs/remotes/{remote}/HEAD").removeprefix(f"refs/remotes/{remote}/")
    usual = (name for name in ("main", "master", "trunk", "develop") if git.resolve(f"refs/heads/{name}"))
    return next(usual, None) or git.run("branch", "--show-current") or "main"


def _agent(*, for_actions: bool = False) -> tuple[str, str]:
    """A runner of Actions has none of this machine's programs."""
    found = {
        ("anthropic", _CLAUDE): os.environ.get("ANTHROPIC_API_KEY"),
        ("openai", _GPT): os.environ.get("OPENAI_API_KEY"),
        ("claude-code", _CLAUDE): not for_actions and shutil.which("claude"),
        ("codex", _GPT): not for_actions and shutil.which("codex"),
    }
    return next((agent for agent, usable in found.items() if usable), ("anthropic", _CLAUDE))


def given_fields(entry: Gate | AfterEdit | Service) -> dict[str, Any]:
    """Those that differ from their defaults."""
    values = {item.name: getattr(entry, item.name) for item in fields(entry)}
    return {item.name: values[item.name] for item in fields(entry) if values[item.name] not in (item.default, {})}


def _entries(entries: Mapping[str, Gate | AfterEdit | Service]) -> list[str]:
    """A line for each, in the short form where only its command is given."""
    lines = []
    for name, entry in entries.items():
        given = given_fields(entry)
        is_short = len(given) == 1 and not isinstance(entry, Service)
        lines.append(f"{_key(name)} = {_toml(entry.run if is_short else given)}")
    return lines


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(f"{_key(name)} = {_toml(item)}" for name, item in value.items())
        return f"{{ {pairs} }}"
    return json.dumps(value, ensure_ascii=False)
