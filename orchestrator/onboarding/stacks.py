"""A stack is one language's project in one folder: how to set it up, and how its tools are started there."""

import posixpath
import shlex
from collections.abc import Sequence
from pathlib import Path
from shutil import which

from orchestrator.core.settings import AfterEdit, Gate
from orchestrator.onboarding.make import Makefile
from orchestrator.onboarding.shell import ShellCommand
from orchestrator.onboarding.sources import text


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
        rules = Makefile(self.path).rules
        return [f"make {name}" for name in ("lint", "check", "test") if any(rules.get(name, ()))]


def other_tests(root: Path) -> tuple[list[str], list[str], Gate] | None:
    """The usual set-up, caches and test gate of a Maven, Ruby or CMake project."""
    if (root / "pom.xml").exists():
        # Maven fetches its test runner only when a test runs.
        setup = "mvn -B -q test clean -Dmaven.test.failure.ignore=true"
        return [setup], ["~/.m2/repository"], Gate("mvn -B -o test", junit="**/target/surefire-reports/TEST-*.xml")
    runners = [run for folder, run in (("spec", "rspec"), ("test", "rake test")) if any(root.glob(f"{folder}/**/*.rb"))]
    if runners and (root / "Gemfile").exists():
        bundle = "BUNDLE_PATH=vendor/bundle bundle"
        return [f"{bundle} install"], [], Gate(f"{bundle} exec {runners[0]}")
    if any(sign in text(root / "CMakeLists.txt").lower() for sign in ("enable_testing", "ctest")):
        ctest = "ctest --test-dir build --no-tests=error --output-on-failure --output-junit junit.xml"
        return [], [], Gate(f"cmake -B build && cmake --build build && {ctest}", junit="build/junit.xml")
    return None


def in_folder(folder: str, line: str) -> str:
    return line if folder == "." else f"cd {shlex.quote(folder)} && {line}"
