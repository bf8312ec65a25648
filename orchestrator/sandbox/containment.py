"""Contains commands that run what a model wrote, with bubblewrap or else Anthropic's sandbox-runtime (`srt`)."""

import os
import pwd
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import Project
from orchestrator.sandbox.availability import require_sandbox
from orchestrator.sandbox.bubblewrap import bubblewrap_argv
from orchestrator.sandbox.opening import Opening
from orchestrator.sandbox.srt import srt_argv
from orchestrator.sandbox.system import system_paths
from orchestrator.sandbox.toolchains import toolchains
from orchestrator.sandbox.view import Access, View, real

__all__ = ["Access", "Sandbox", "find_sandbox"]

# Programs expect to write in these, so each command gets them empty.
_SCRATCH = ("/tmp", "/var/tmp", "/run")
_NO_NETWORK = re.compile(
    r"network is unreachable|name resolution|name or service not known|could(n't| not) resolve|connection refused"
    r"|(failed to|couldn't) connect|dns error|no such host|network allowlist|blocked-by-allowlist"
    r"|\b(?-i:ENOTFOUND|EAI_AGAIN|ENETUNREACH|ECONNREFUSED)\b|\b(listen|bind)\b.{0,60}(EPERM|not permitted)",
    re.I,
)
_NO_WRITING = re.compile(r"read-only file system|\bEROFS\b|operation not permitted", re.I)
_PATH = re.compile(r"""(?<![\w/.])(?:file://)?(~?/[\w.@+/-]*\w)""")
_QUOTED_PATH = re.compile(r"""['"](~?/[^'"\n\0]{1,500})['"]""")


class Sandbox:
    def __init__(self, project: Project, common_dir: Path, program: str, withheld: Collection[str] = ()) -> None:
        self.withheld = withheld
        """Variables that its commands are not to get."""
        self.program, self._settings, self._state_dir = program, project.settings.workspace, project.state_dir.resolve()
        self._view = view = View()
        # These stay hidden even inside a folder that is shown.
        private = [Path.home(), project.root, common_dir, *map(Path, _SCRATCH)]
        with suppress(KeyError):
            private.append(Path(pwd.getpwuid(os.getuid()).pw_dir))
        if key_file := project.settings.forge.app_key_file:
            private.append(project.path(key_file))
        for path in (project.state_dir, *filter(os.path.exists, private)):
            if real(path) != Path("/"):
                view.add(path, "hidden")
        hidden = set(view.places)
        found = {*system_paths(os.environ), *toolchains(os.environ, hidden)}
        needed = [path for path in found if not any(place == real(path) for place in hidden)]
        readable = map(project.path, self._settings.readable)
        for path in sorted(filter(os.path.exists, {*needed, *readable}), key=lambda path: len(real(path).parts)):
            view.show(path)
        for path in map(project.path, self._settings.writable):
            try:
                if not path.exists():
                    path.mkdir(parents=True)
            except OSError as error:
                raise UsageError(f"cannot make {path}, which `[workspace] writable` names: {error.strerror}") from None
            view.add(path, "write")

    def argv(
        self, command: str, worktree: Path, own: Mapping[Path, Access], *, setup: bool, opening: Opening | None = None
    ) -> list[str]:
        """The command line that runs a shell command contained. `own` says what it may do in its worktree."""
        opening = opening or Opening(network=setup or self._settings.network)
        view = self._view.with_places(own)
        if Path(self.program).name == "srt":
            return srt_argv(self.program, command, view, opening)
        return bubblewrap_argv(self.program, command, worktree, view, opening)

    def advice(self, command: str, output: str, *, setup: bool) -> str:
        """What to set if the sandbox is why a command failed, judged from its output alone."""
        causes = []
        if _NO_WRITING.search(output):
            causes.append("it cannot write outside its worktree: add the folder to `[workspace] writable`")
        if not (setup or self._settings.network) and _NO_NETWORK.search(output):
            causes.append("it has no network: set `[workspace] network = true`")
        if path := self._unseen(f"{command}\n{output}"):
            causes.append(f"it cannot see {path}: add that to `[workspace] readable`")
        if names := sorted(set(re.findall(r"\w+", output)).intersection(self.withheld)):
            causes.append(f"it does not get {', '.join(names)}: add that to `[workspace] pass_env`")
        return f"This may fail only inside the sandbox, where {'; and '.join(causes)}." if causes else ""

    def _unseen(self, said: str) -> Path | None:
        for name in dict.fromkeys([*_QUOTED_PATH.findall(said), *_PATH.findall(said)]):
            path = Path(os.path.expanduser(name))
            if not path.is_relative_to(self._state_dir) and self._view.lacks(path):
                return path
        return None


def find_sandbox(project: Project, common_dir: Path, withheld: Collection[str] = ()) -> Sandbox | None:
    """None only if the user has turned it off."""
    program = require_sandbox(project)
    return Sandbox(project, common_dir, program, withheld) if program else None
