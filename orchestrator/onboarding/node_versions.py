"""Advice for a command that failed where Node or its package manager is not the version that package.json asks for."""

import re
import subprocess

from orchestrator.core.environment import command_env
from orchestrator.core.errors import UsageError
from orchestrator.core.settings import Project
from orchestrator.onboarding import shell
from orchestrator.onboarding.expansion import NODE_MANAGERS
from orchestrator.onboarding.sources import document, mapping


def version_advice(project: Project, command: str, output: str) -> str:
    """Empty unless the command starts Node and there is a sign of a wrong version. Blocking."""
    for part in shell.commands(command, shell.ShellCommand()):
        if part.program not in ("node", "npx", *NODE_MANAGERS):
            continue
        try:
            manifest = document(project.root / part.folder / "package.json")
        except UsageError:
            return ""
        pinned = str(manifest.get("packageManager", "")).partition("+")[0]
        if pinned.startswith("pnpm@") and pinned in output:
            return f"package.json pins {pinned}. Install that version: `npm install --global {pinned}`."
        wanted = str(mapping(manifest, "engines").get("node", ""))
        installed = _installed_major(project)
        if installed and installed < _lowest_major(wanted):
            return (
                f"package.json needs Node {wanted}, and the one on PATH is {installed}. Put a newer one first on PATH."
            )
    return ""


def _lowest_major(versions: str) -> int:
    """Of a range such as `^22.1 || >=24`. 0 if it has no lower bound."""
    bounds = [re.match(r"\s*(?:>=?|[~^=])?\s*v?(\d+)", choice) for choice in versions.split("||")]
    return min(int(bound[1]) if bound else 0 for bound in bounds)


def _installed_major(project: Project) -> int:
    """0 if it cannot be told."""
    try:
        done = subprocess.run(
            ["node", "--version"], env=command_env(project, project.root), capture_output=True, text=True, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return 0
    found = re.match(r"v(\d+)", done.stdout)
    return int(found[1]) if found else 0
