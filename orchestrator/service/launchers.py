"""What starts `serve`: a systemd user unit, or a scheduled workflow for GitHub Actions. `init` writes them."""

import hashlib
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from string import Template

import platformdirs

from orchestrator.agents import catalog
from orchestrator.core.errors import UsageError
from orchestrator.core.loading import read_toml
from orchestrator.core.resources import BUNDLED
from orchestrator.core.settings import AgentSettings, Settings
from orchestrator.core.toml_checks import parse
from orchestrator.forge.address import parse_remote
from orchestrator.git.repository import Git
from orchestrator.service.readiness import agents_of, is_on_this_machine

WORKFLOW = Path(".github/workflows/orchestrator.yml")
_FORGE_TOKENS = {"github": "GITHUB_TOKEN", "gitea": "GITEA_TOKEN"}


@dataclass(frozen=True)
class Launcher:
    path: Path
    text: str
    advice: str


class _Blanks(Template):
    delimiter = "@@"


def launchers(root: Path, file: Path, new_text: str | None, *, systemd: bool, scheduled: bool) -> list[Launcher]:
    """`new_text` is what `file` is about to say, unless it is kept."""
    if not (systemd or scheduled):
        return []
    if systemd and scheduled:
        raise UsageError("a repository has one `serve`", "Give --systemd or --scheduled.")
    settings = _settings(file, new_text)
    return [_unit(root, file, settings) if systemd else _workflow(root, file, settings)]


def refuse_nightly_on_gitea(file: Path, new_text: str | None) -> None:
    """Its job would have no token. A mistake in the settings is left for `doctor` to name."""
    try:
        kind = _settings(file, new_text).forge.kind
    except UsageError:
        return
    if kind == "gitea":
        hint = "Set `audit_at` under [serve], and use --systemd."
        raise UsageError("--nightly writes a workflow for GitHub Actions, and the forge is Gitea", hint)


def _settings(file: Path, new_text: str | None) -> Settings:
    return parse(new_text, Settings) if new_text else read_toml(file, Settings)


def _unit(root: Path, file: Path, settings: Settings) -> Launcher:
    place = hashlib.sha256(os.fsencode(root)).hexdigest()[:6]
    name = f"orchestrator-{re.sub(r'[^A-Za-z0-9_.-]', '-', root.name)[:60]}-{place}"
    config = Path(platformdirs.user_config_dir())
    keys = config / "orchestrator" / f"{name}.env"
    command = [sys.executable, "-P", "-m", "orchestrator", "--config", str(file), "serve"]
    # A user unit gets a bare PATH, which lacks agent programs and the tools that gates need.
    passed = {key: os.environ[key] for key in ("PATH", "XDG_STATE_HOME") if key in os.environ}
    text = _fill(
        "orchestrator.service",
        root=_literal(str(root)),
        keys=_literal(str(keys)),
        environment=" ".join(_quoted(f"{key}={value}") for key, value in passed.items()),
        command=" ".join(_quoted(word).replace("$", "$$") for word in command),
    )
    variables = [*_key_variables(settings), *filter(None, [_FORGE_TOKENS.get(settings.forge.kind or "")])]
    advice = f"Put {', '.join(variables) or 'any keys'} in {keys}, as NAME=value lines, with mode 600. Then:\n"
    advice += f"  systemctl --user enable --now {name}\n  loginctl enable-linger"
    return Launcher(config / "systemd" / "user" / f"{name}.service", text, advice)


def _literal(text: str) -> str:
    if re.search(r"[\x00-\x1f]|[\\\s]$", text):
        raise UsageError(f"a systemd unit cannot name {text!r}", "Rename that folder.")
    return text.replace("%", "%%")


def _quoted(text: str) -> str:
    return '"' + _literal(text).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _workflow(root: Path, file: Path, settings: Settings) -> Launcher:
    forge = settings.forge
    on_github = forge.api_url or parse_remote(Git(root).remote_url(forge.remote)).on_github
    if forge.kind != "github" and (forge.kind or not on_github):
        raise UsageError("--scheduled writes a workflow for GitHub Actions, and the forge is another", "Use --systemd.")
    if file != root / "orchestrator.toml":
        raise UsageError(f"a runner reads orchestrator.toml in the repository, and not {file}", "Move it there.")
    for agent in agents_of(settings):
        if lacking := _lacking_on_runner(root, agent):
            hint = "Choose the back end `anthropic`, `openai` or `litellm`, or use --systemd."
            raise UsageError(f"the settings name {lacking}, which a fresh runner will not have", hint)
    keys = "".join(f"          {name}: ${{{{ secrets.{name} }}}}\n" for name in _key_variables(settings))
    credential = "GITHUB_TOKEN: ${{ secrets.ORCHESTRATOR_TOKEN }}"
    if forge.app_id:
        credential = "GITHUB_APP_PRIVATE_KEY: ${{ secrets.ORCHESTRATOR_APP_KEY }}"
    text = _fill(WORKFLOW.name, keys=f"{keys}          {credential}")
    return Launcher(root / WORKFLOW, text, "Its opening lines say which secrets it needs.")


def _lacking_on_runner(root: Path, agent: AgentSettings) -> str:
    if is_on_this_machine(agent):
        return f"a server on this machine, {agent.base_url}"
    programs = agent.command or catalog.entry(agent.backend or "anthropic").program
    if not programs:
        return ""
    is_in_repository = any(not os.path.isabs(word) and (root / word).is_file() for word in programs)
    return "" if is_in_repository and not os.path.isabs(programs[0]) else f"the program `{programs[0]}`"


def _key_variables(settings: Settings) -> list[str]:
    names = []
    for agent in agents_of(settings):
        name = agent.api_key_env or catalog.entry(agent.backend or "anthropic").key
        if not name and agent.backend == "litellm":
            name = f"{(agent.model or '').partition('/')[0].upper()}_API_KEY"
        if name and re.fullmatch(r"\w+", name):
            names.append(name)
    return list(dict.fromkeys(names))


def _fill(name: str, **values: str) -> str:
    return _Blanks((BUNDLED / "workflows" / f"{name}.in").read_text("utf-8")).substitute(values)
