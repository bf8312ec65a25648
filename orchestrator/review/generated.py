"""Which large files of a diff a program wrote. A change cannot mark its own files so. Blocking."""

import re
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrator.core.settings import Settings
from orchestrator.gates.made_files import made_by
from orchestrator.git.repository import Git

# About 5,000 tokens. Every lens reads a smaller diff, whatever wrote it.
LARGE_CHARS = 20_000
_LOCK_FILE = re.compile(
    r"(?:^|/)(?:(?:uv|poetry|pdm|pixi|Pipfile|Cargo|yarn|bun|deno|Gemfile|Podfile|composer|pubspec|mix|flake)\.lock"
    r"|package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|packages\.lock\.json|Package\.resolved"
    r"|go\.sum|gradle\.lockfile|pylock(?:\.[\w-]+)?\.toml|conda-lock\.yml|\.terraform\.lock\.hcl)$"
)


def large_generated(settings: Settings, git: Git, base: str, patches: Mapping[str, str]) -> list[str]:
    """By `linguist-generated` on the base; where that says nothing, by a lock file's name or `makes`."""
    large = [path for path, patch in patches.items() if len(patch) > LARGE_CHARS]
    if not large:
        return []
    marked, made = _attribute(git, base, large), made_by(settings.after_edit_commands(), large)
    return [path for path in large if marked.get(path, path in made or bool(_LOCK_FILE.search(path)))]


def _attribute(git: Git, commit: str, paths: list[str]) -> dict[str, bool]:
    with TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        git.run("read-tree", commit, env=env)
        asked = "".join(f"{path}\0" for path in paths)
        fields = git.run("check-attr", "--cached", "-z", "--stdin", "linguist-generated", stdin=asked, env=env)
    values = zip(paths, fields.split("\0")[2::3], strict=True)
    return {path: value not in ("unset", "false") for path, value in values if value != "unspecified"}
