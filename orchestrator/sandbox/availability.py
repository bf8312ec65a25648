"""Finds the sandbox program that works on this machine, or refuses and says how to get one."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import Project
from orchestrator.sandbox.bubblewrap import ISOLATION
from orchestrator.sandbox.opening import Opening
from orchestrator.sandbox.srt import srt_argv
from orchestrator.sandbox.view import View

_WAY_OUT = 'Or set `sandbox = "off"`, and code that models write runs with your files and your network.'
_INSTALLERS = {"apt-get": "install", "dnf": "install", "zypper": "install", "pacman": "-S", "apk": "add"}
_APPARMOR = "kernel.apparmor_restrict_unprivileged_userns"


def require_sandbox(project: Project) -> str | None:
    """The sandbox's program. None only if the user has turned it off. Blocking."""
    if project.settings.sandbox == "off":
        return None
    program, problem = _probe(os.environ.get("PATH", ""))
    if not program:
        raise UsageError(
            f"no sandbox works on this machine: {problem}", f"{remedy(sys.platform, Path('/'))} {_WAY_OUT}"
        )
    return program


def remedy(platform: str, root: Path) -> str:
    """How to get a sandbox on the system whose files are at `root`."""
    if platform == "darwin":
        return "Install Node, and run `npm install -g @anthropic-ai/sandbox-runtime`."
    steps = []
    if not shutil.which("bwrap"):
        known = [f"`{name} {verb} bubblewrap`" for name, verb in _INSTALLERS.items() if shutil.which(name)]
        steps.append(f"Run {known[0]} as root." if known else "Install bubblewrap.")
    apparmor = root / "proc/sys" / _APPARMOR.replace(".", "/")
    if (root / "run/.containerenv").exists():
        steps.append("Start this container with `--security-opt unmask=ALL --security-opt label=disable`.")
    elif (root / ".dockerenv").exists() or "KUBERNETES_SERVICE_HOST" in os.environ:
        options = " ".join(f"--security-opt {name}=unconfined" for name in ("seccomp", "apparmor", "systempaths"))
        steps.append(f"Start this container with `{options}`, or its orchestration's equivalent.")
    if os.access(apparmor, os.R_OK) and apparmor.read_text().strip() == "1":
        steps.append(f"Allow user namespaces on the host with `sudo sysctl {_APPARMOR}=0`.")
    return " ".join(steps) or "Allow user namespaces: see `sysctl user.max_user_namespaces`."


@cache
def _probe(search_path: str) -> tuple[str, str]:
    """The first sandbox program that works, or why none does."""
    problems = []
    for name in ("bwrap", "srt"):
        if program := shutil.which(name, path=search_path):
            try:
                trial = _trial(name, program)
                done = subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, cwd="/")
                if done.returncode == 0:
                    return program, ""
                problems.append(f"{name} fails: {done.stderr.decode(errors='replace').strip()[-300:]}")
            except (OSError, subprocess.TimeoutExpired) as error:
                problems.append(f"{name} fails: {error}")
    return "", "; ".join(problems) or "neither bwrap nor srt is on PATH"


def _trial(name: str, program: str) -> list[str]:
    if name == "bwrap":
        return [program, "--ro-bind", "/", "/", *ISOLATION, "true"]
    return srt_argv(program, ":", View().with_places({Path("/"): "read"}), Opening())
