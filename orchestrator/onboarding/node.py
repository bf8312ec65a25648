"""A Node project, under npm, pnpm, Yarn or Bun."""

import shlex
from pathlib import Path

from orchestrator.core.settings import AfterEdit
from orchestrator.onboarding.expansion import NODE_MANAGERS
from orchestrator.onboarding.shell import ShellCommand
from orchestrator.onboarding.sources import document, mapping, text
from orchestrator.onboarding.stacks import Stack
from orchestrator.onboarding.tools import tool_of

LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
_CACHES = {
    "npm": ("~/.npm",),
    "pnpm": ("~/.local/share/pnpm/store", "~/.cache/pnpm"),
    "yarn": ("~/.cache/yarn", "~/.yarn/berry"),
    "bun": ("~/.bun/install/cache",),
}
# The package that brings a program, where their names differ.
_PACKAGES = {"tsc": "typescript", "biome": "@biomejs/biome", "tsgo": "@typescript/native-preview"}
_NEEDS_BROWSER = ("playwright", "cypress", "karma", "wdio")


class Node(Stack):
    name = "node"

    def __init__(self, root: Path, folder: str = ".") -> None:
        super().__init__(root, folder)
        self._root, self._manifest = root, document(self.path / "package.json")
        self._lock_file = next((name for name in LOCKS if (self.path / name).exists()), "")
        declared = str(self._manifest.get("packageManager", "")).partition("@")[0]
        self._manager = LOCKS.get(self._lock_file) or (declared if declared in NODE_MANAGERS else "npm")
        self.cache = _CACHES[self._manager]

    def usual_checks(self) -> list[str]:
        scripts = mapping(self._manifest, "scripts")
        return [f"{self._manager} run {name}" for name in ("lint", "typecheck", "build", "test") if name in scripts]

    def obstacle(self, command: ShellCommand) -> str:
        for part in command.parts or [command]:
            tool = tool_of(part)
            if part.program in _NEEDS_BROWSER:
                return "it needs a browser, which the set-up does not install"
            if tool and tool.program not in ("node", "bun") and not self.installs(tool.program, part.folder):
                return f"package.json does not install {tool.program}"
        return ""

    def installs(self, program: str, folder: str = ".") -> bool:
        package = _PACKAGES.get(program, program)
        manifests = [self._manifest, document(self._root / folder / "package.json")]
        declared = {
            name for item in manifests for key in ("dependencies", "devDependencies") for name in mapping(item, key)
        }
        if package in declared:
            return True
        # A shared configuration may bring the tool with it.
        if self._lock_file == "package-lock.json":
            return f'"node_modules/{package}"' in text(self.path / self._lock_file)
        return any(package in name or (package, name) == ("eslint", "neostandard") for name in declared)

    def setup(self) -> list[str]:
        if self._manager == "npm":
            return ["npm ci" if self._lock_file else "npm install --no-package-lock"]
        if not self._lock_file:
            return [f"{self._manager} install"]
        return [f"{self._manager} install {'--immutable' if self._is_new_yarn() else '--frozen-lockfile'}"]

    def start(self, command: ShellCommand) -> str:
        if command.script:
            return self.start_script(command)
        if command.program in (*NODE_MANAGERS, "node", "sh", "bash") or "/" in command.words[0]:
            return super().start(command)
        launcher = {"npm": "npx --no-install", "pnpm": "pnpm exec", "yarn": "yarn run", "bun": "bun run"}
        return " ".join([*command.env, launcher[self._manager], *command.words])

    def start_script(self, command: ShellCommand, *arguments: str) -> str:
        is_short = command.script == "test" and self._manager != "bun"
        words = [self._manager, "test"] if is_short else [self._manager, "run", shlex.quote(command.script)]
        script = mapping(document(self._root / command.folder / "package.json"), "scripts")[command.script]
        env = [assignment for assignment in command.env if assignment not in script]
        separator = ["--"] if self._manager == "npm" and arguments else []
        return " ".join([*env, *words, *separator, *arguments])

    def lock(self) -> AfterEdit | None:
        yarn = "--mode=update-lockfile" if self._is_new_yarn() else "--ignore-scripts"
        options = {
            "npm": "--package-lock-only --ignore-scripts",
            "pnpm": "--lockfile-only --no-frozen-lockfile --ignore-scripts",
            "yarn": yarn,
            "bun": "--lockfile-only",
        }
        run = f"{self._manager} install {options[self._manager]}"
        has_packages = "workspaces" in self._manifest or (self.path / "pnpm-workspace.yaml").exists()
        manifests = ["**/package.json" if has_packages else "package.json"]
        return self._lock(run, manifests, self._lock_file) if self._lock_file else None

    def _is_new_yarn(self) -> bool:
        return self._manager == "yarn" and (self.path / ".yarnrc.yml").exists()
