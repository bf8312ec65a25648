"""`init`: a short settings file, from what the repository and the environment show."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from orchestrator.core.errors import UsageError
from orchestrator.core.resources import BUNDLED
from orchestrator.forge.address import parse_remote
from orchestrator.workspace.detection import Stack, detect
from orchestrator.workspace.git import Git, GitError

# Each has a listed price, so that a dollar budget holds.
_CLAUDE, _GPT = "claude-sonnet-5-5", "gpt-6.2-sol"
NIGHTLY = Path(".github/workflows/nightly-audit.yml")


def settings_text(root: Path, *, unattended: bool) -> str:
    git, stacks = Git(root), detect(root)
    remotes = git.run("remote").split()
    remote = "origin" if "origin" in remotes or not remotes else remotes[0]
    address, (backend, model) = parse_remote(git.remote_url(remote)), _agent()
    forge = ['kind = "local"  # issues are .orchestrator/issues/N.md; leaves land on orchestrator/epic-N']
    if address.on_github:
        forge = ['kind = "github"', f'repo = "{address.repo}"', '# target = "epic-branch"  # one approval an epic']
    elif "github" in address.host:
        forge = ['kind = "github"', f'repo = "{address.repo}"', f'api_url = "https://{address.host}/api/v3"']
    lines = [
        "# `orchestrator doctor` tries these settings. docs/settings.md lists all of them.",
        f"base = {_toml(_base(git, remote))}",
        f'unresolved_blocking = "{"land" if unattended else "hold"}"  # for a blocking finding that two fixes leave',
        "\n[forge]",
        *forge,
        *([f"remote = {_toml(remote)}"] if remote != "origin" else []),
        "\n[workspace]",
        f"setup = {_toml([command for stack in stacks for command in stack.setup])}  # run with the network",
        f"writable = {_toml([cache for stack in stacks for cache in stack.writable])}  # outside the worktree",
        f"network = {_toml(any(stack.network for stack in stacks))}  # for gates and agents' commands",
        "\n[gates]  # all must pass, in this order, on every tree that lands",
        *(_gates(stacks) or ["# None was found, and a wave needs one. For example:", '# test = "make test"']),
        "\n[agents.default]",
        f'backend = "{backend}"',
        f'model = "{model}"',
        "\n[limits]",
        "budget_usd = 50  # for all runs of one epic",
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


def _base(git: Git, remote: str) -> str:
    with suppress(GitError):
        return git.run("symbolic-ref", f"refs/remotes/{remote}/HEAD").removeprefix(f"refs/remotes/{remote}/")
    usual = (name for name in ("main", "master", "trunk", "develop") if git.resolve(f"refs/heads/{name}"))
    return next(usual, None) or git.run("branch", "--show-current") or "main"


def _agent() -> tuple[str, str]:
    found = {
        ("anthropic", _CLAUDE): os.environ.get("ANTHROPIC_API_KEY"),
        ("openai", _GPT): os.environ.get("OPENAI_API_KEY"),
        ("claude-code", _CLAUDE): shutil.which("claude"),
        ("codex", _GPT): shutil.which("codex"),
    }
    return next((agent for agent, usable in found.items() if usable), ("anthropic", _CLAUDE))


def _gates(stacks: list[Stack]) -> list[str]:
    several = sum(bool(stack.gates) for stack in stacks) > 1
    return [f"{f'{s.name}-' * several}{name} = {_toml(command)}" for s in stacks for name, command in s.gates.items()]


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
