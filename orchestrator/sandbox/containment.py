"""Contains commands that run what a model wrote, with bubblewrap or else Anthropic's sandbox-runtime (`srt`)."""

import os
import pwd
import re
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import Project
from orchestrator.sandbox.opening import Opening
from orchestrator.sandbox.srt import srt_argv
from orchestrator.sandbox.toolchains import toolchains

Access = Literal["hidden", "read", "write"]

# Without --cap-drop, a command started by root could mount the hidden folders back.
_BWRAP = "--ro-bind / / --dev /dev --proc /proc --unshare-all --cap-drop ALL --die-with-parent --new-session"
# Sockets live in these, and a read-only socket can still be connected to.
_SHARED = ("/tmp", "/var/tmp", "/run")
_NO_NETWORK = re.compile(
    r"network is unreachable|name resolution|name or service not known|could(n't| not) resolve|connection refused"
    r"|(failed to|couldn't) connect|dns error|no such host|network allowlist|blocked-by-allowlist"
    r"|\b(?-i:ENOTFOUND|EAI_AGAIN|ENETUNREACH|ECONNREFUSED)\b",
    re.I,
)
_NO_WRITING = re.compile(r"read-only file system|\bEROFS\b|operation not permitted", re.I)


class Sandbox:
    def __init__(self, project: Project, common_dir: Path, program: str) -> None:
        self.program, self._settings, self._state_dir = program, project.settings.workspace, project.state_dir.resolve()
        private = [Path.home(), project.root, common_dir, project.state_dir, *map(Path, _SHARED)]
        with suppress(KeyError):
            private.append(Path(pwd.getpwuid(os.getuid()).pw_dir))
        if key_file := project.settings.forge.app_key_file:
            private.append(project.path(key_file))
        hidden = {path.resolve() for path in private if os.path.exists(path)} - {Path("/")}
        self._access: dict[Path, Access] = dict.fromkeys([*hidden, self._state_dir], "hidden")
        needed = [
            *toolchains(os.environ.get("PATH", ""), hidden),
            *object_stores(common_dir),
            Path("/etc/resolv.conf"),
        ]
        writable = [project.path(entry) for entry in self._settings.writable]
        for path in writable:
            try:
                if not path.exists():
                    path.mkdir(parents=True)
            except OSError as error:
                raise UsageError(f"cannot make {path}, which `[workspace] writable` names: {error.strerror}") from None
        grants: dict[Path, Access] = dict.fromkeys([*needed, *map(project.path, self._settings.readable)], "read")
        grants |= dict.fromkeys(writable, "write")
        # A path through a link is needed twice: where it really is, and under its name if the link is hidden.
        wanted = [(path.resolve(), access, True) for path, access in grants.items()]
        wanted += [(Path(os.path.normpath(path)), access, False) for path, access in grants.items()]
        for path, access, is_real in sorted(wanted, key=lambda want: len(want[0].parts)):
            if os.path.exists(path) and (self._access_to(path) == "hidden" or (is_real and access == "write")):
                self._access[path] = access

    def argv(
        self, command: str, worktree: Path, own: Mapping[Path, Access], *, setup: bool, opening: Opening | None = None
    ) -> list[str]:
        """The command line that runs a shell command contained. `own` says what it may do in its worktree."""
        opening = opening or Opening(network=setup or self._settings.network)
        access = self._access | dict(own)
        if Path(self.program).name == "srt":
            return srt_argv(self.program, command, access, opening)
        argv = [self.program, *_BWRAP.split(), *(["--share-net"] if opening.network else [])]
        for path in sorted({*access, *opening.mounts}, key=lambda path: len(path.parts)):
            if path in opening.mounts:
                argv += ["--bind", str(opening.mounts[path]), str(path)]
            elif access[path] != "hidden":
                argv += ["--bind-try" if access[path] == "write" else "--ro-bind-try", str(path.resolve()), str(path)]
            else:
                argv += ["--ro-bind", os.devnull, str(path)] if path.is_file() else ["--tmpfs", str(path)]
        return [*argv, "--setenv", "TMPDIR", "/tmp", "--chdir", str(worktree), "--", "/bin/sh", "-c", command]

    def advice(self, command: str, output: str, *, setup: bool) -> str:
        """What to set if the sandbox is why a command failed, judged from its output alone."""
        causes = []
        if _NO_WRITING.search(output):
            causes.append("it cannot write outside its worktree: add the folder to `[workspace] writable`")
        if not (setup or self._settings.network) and _NO_NETWORK.search(output):
            causes.append("it has no network: set `[workspace] network = true`")
        for name in dict.fromkeys(re.findall(r"(?<![\w/.])~?/[\w.@+/-]*\w", f"{command}\n{output}")):
            path = Path(os.path.expanduser(name))
            is_ours = path.is_relative_to(self._state_dir)
            if not is_ours and path not in self._access and self._access_to(path) == "hidden" and os.path.exists(path):
                causes.append(f"it cannot see {path}: add that to `[workspace] readable`")
                break
        return f"This may fail only inside the sandbox, where {'; and '.join(causes)}." if causes else ""

    def _access_to(self, path: Path) -> Access:
        return next((self._access[place] for place in (path, *path.parents) if place in self._access), "read")


def find_sandbox(project: Project, common_dir: Path) -> Sandbox | None:
    """None if it is off, or if there is none and none is required."""
    if project.settings.sandbox == "off" or sandbox_warning(project):
        return None
    return Sandbox(project, common_dir, _probe(os.environ.get("PATH", ""))[0])


def sandbox_warning(project: Project) -> str:
    """What to tell a person whose commands will run uncontained though they did not turn the sandbox off."""
    if project.settings.sandbox == "off":
        return ""
    program, problem = _probe(os.environ.get("PATH", ""))
    if program:
        return ""
    remedy = "Install bubblewrap (Linux) or Anthropic's sandbox-runtime (macOS)"
    if project.settings.sandbox == "required":
        raise UsageError(f'`sandbox = "required"`, but {problem}', f"{remedy}.")
    return (
        f"There is no sandbox ({problem}), so code that models write runs with your files and your network. "
        f'{remedy}, or set `sandbox = "off"` to accept this.'
    )


@cache
def _probe(search_path: str) -> tuple[str, str]:
    """The first sandbox program that works, or why none does. Containers often forbid what bubblewrap needs."""
    problems = []
    for name in ("bwrap", "srt"):
        if program := shutil.which(name, path=search_path):
            try:
                trial = [program, *_BWRAP.split(), "true"] if name == "bwrap" else srt_argv(program, ":", {}, Opening())
                done = subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, cwd="/")
                if done.returncode == 0:
                    return program, ""
                problems.append(f"{name} does not work here: {done.stderr.decode(errors='replace').strip()[-300:]}")
            except (OSError, subprocess.TimeoutExpired) as error:
                problems.append(f"{name} does not work here: {error}")
    return "", "; ".join(problems) or "neither bwrap nor srt is on PATH"


def object_stores(common_dir: Path) -> list[Path]:
    """All of the user's git folder that a worktree needs. The rest, whose settings may hold a token, stays hidden."""
    stores = [common_dir / "objects"]
    for store in stores:
        with suppress(OSError):
            lines = (store / "info/alternates").read_text().splitlines()
            stores += {(store / line).resolve() for line in lines if line and line[0] != "#"} - {*stores}
    return stores
