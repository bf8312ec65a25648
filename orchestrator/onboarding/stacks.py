"""A stack is one language's project in one folder: how to set it up, and how its tools are started there."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from shutil import which

from orchestrator.core.settings import AfterEdit
from orchestrator.onboarding.make import Makefile
from orchestrator.onboarding.shell import ShellCommand


class Stack:
    """On its own, it is the stack of commands that need no set-up that we know of."""

    name = "other"
    cache: tuple[str, ...] = ()
    """The folders outside the worktree that its programs write."""

    def __init__(self, root: Path, folder: str = ".") -> None:
        self.folder, self.path = folder, root / folder

    def usual_checks(self) -> list[str]:
        """What to run where CI does not say."""
        return []

    def obstacle(self, command: ShellCommand) -> str:
        """Why the set-up cannot provide for a command, if so."""
        return ""

    def provide(self, checks: Sequence[ShellCommand], installs: Sequence[ShellCommand]) -> None:
        """Take note of the checks that will be gates, and of what CI installs for them."""

    def setup(self) -> list[str]:
        return []

    def start(self, command: ShellCommand) -> str:
        """A check as a line for the shell, in the check's own folder."""
        return " ".join([*command.env, *command.words])

    def lock(self) -> AfterEdit | None:
        """What keeps its lock file in step with its manifest."""
        return None

    def needs_network(self) -> bool:
        return False

    def _lock(self, run: str, manifests: Sequence[str], *made: str) -> AfterEdit | None:
        if not (self.path / made[-1]).exists():
            return None
        inputs, outputs = ([posixpath.normpath(f"{self.folder}/{n}") for n in names] for names in (manifests, made))
        return AfterEdit(in_folder(self.folder, run), tuple(inputs), tuple(outputs), network=True)


class Go(Stack):
    name = "go"
    cache = ("~/go/pkg", "~/.cache/go-build")

    def usual_checks(self) -> list[str]:
        return ["go vet ./...", "go test ./..."]

    def obstacle(self, command: ShellCommand) -> str:
        return "" if command.program == "go" or which(command.program) else f"{command.program} is not installed"

    def setup(self) -> list[str]:
        return ["go mod download"]

    def lock(self) -> AfterEdit | None:
        return self._lock("go mod tidy", ["go.mod"], "go.sum")


class Rust(Stack):
    name = "rust"
    cache = ("~/.cargo/registry", "~/.cargo/git")

    def usual_checks(self) -> list[str]:
        return ["cargo test --offline"]

    def obstacle(self, command: ShellCommand) -> str:
        return "it needs another toolchain" if command.words[1].startswith("+") else ""

    def setup(self) -> list[str]:
        return ["cargo fetch"]

    def lock(self) -> AfterEdit | None:
        return self._lock("cargo update --workspace", ["**/Cargo.toml"], "Cargo.lock")


class Make(Stack):
    name = "make"

    def usual_checks(self) -> list[str]:
        return [f"make {name}" for name in ("lint", "check", "test") if name in Makefile(self.path).rules]

    def needs_network(self) -> bool:
        return bool(re.search(r"\b(pip3? install|npm (ci|i\w*)|curl|wget)\b", Makefile(self.path).content))


def in_folder(folder: str, line: str) -> str:
    return line if folder == "." else f"cd {shlex.quote(folder)} && {line}"
