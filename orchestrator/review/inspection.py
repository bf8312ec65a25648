"""What plain code can see in a change: protected files, weakened checks, broken CI and leftover conflicts. Blocking."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

import bracex
import yaml

from orchestrator.core.paths import globs
from orchestrator.core.secrets.redaction import one_line
from orchestrator.core.settings import Project
from orchestrator.git.patches import BINARY, is_binary
from orchestrator.git.repository import Git

_TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|__tests__)/|(^|/)(test_[^/]*|conftest\.py|tests?\.\w+)$|([._](test|spec)|Tests?)\.\w+$"
)
_TEST = re.compile(
    r"""^\s*(?:async )?(?:def|func|fn|function) (test\w*|Test\w+)|^\s*(?:it|test)(?:\.\w+)?[( ]\s*["'`](.+?)["'`]"""
)
_SKIP = re.compile(
    r"\b(mark\.(skip|skipif|xfail)|pytest\.(skip|xfail|importorskip)|skipTest|SkipTest|expectedFailure|collect_ignore)\b"
    r"|@(unittest\.)?skip|\b(it|test|describe)\.(skip|only|todo)\b|\bx(it|test|describe)\(|\bt\.Skip|#\[ignore"
    r"|@(Disabled|Ignore)\b|--deselect"
)
_BASELINE = re.compile(r"(baseline|suppressions|[._]todo)[^/]*\.(json|xml|ya?ml|neon|txt|toml)$|\.baseline$", re.I)
_WORKFLOW = re.compile(r"\.(github|gitea|forgejo)/workflows/[^/]+\.ya?ml")
_CI = re.compile(
    r"(\.(github|gitea|forgejo)/(workflows|actions)|\.circleci|\.buildkite|\.ci)/.*|Jenkinsfile"
    r"|(\.gitlab-ci|\.travis|azure-pipelines|bitbucket-pipelines|\.pre-commit-config)\.ya?ml"
)
# A line of "=" alone also underlines a heading, so only the outer markers count.
_MARKER = re.compile(rb"(?m)^(<{7,}|>{7,})( |\r?$)")


def protected(project: Project, paths: Iterable[str]) -> list[str]:
    """The paths that `protected_paths` covers. Case is ignored, since some file systems ignore it."""
    entries = [each for entry in project.protected_paths for each in bracex.expand(entry.casefold())]
    names = [entry.removeprefix("./").strip("/") for entry in entries]
    patterns = [globs.tidy(glob) for name in names for glob in (name, f"{name}/**")]
    return [path for path in paths if any(globs.matches(pattern, path.casefold()) for pattern in patterns)]


def cautions(project: Project, git: Git, base: str, commit: str) -> list[str]:
    """The ways in which a change may pass its checks by weakening them, and what it does unseen, a sentence each."""
    diff, remaining = git.diff(base, commit), git.entries(commit)
    added = {path: _lines(patch, "+") for path, patch in diff.items()}
    # A test that turns up in another file has moved.
    arrived = {name for lines in added.values() for name in _tests(lines)}
    found = []
    for path, patch in diff.items():
        removed = _lines(patch, "-")
        lost = [name for name in _tests(removed) if name not in arrived]
        if path not in remaining and _TEST_FILE.search(path):
            if lost or not (_tests(removed) or removed in added.values()):
                found.append(f"The test file `{path}` is deleted.")
        elif lost and (_TEST_FILE.search(path) or path.endswith(".rs")):
            found.append(f"`{path}` loses {len(lost)} of its tests: {', '.join(f'`{name}`' for name in lost)}.")
        if (skips := _skips(added[path]) - _skips(removed)) > 0 and not path.endswith((".md", ".rst", ".txt")):
            found.append(f"`{path}` skips tests in {skips} more {'place' if skips == 1 else 'places'}.")
        is_baseline = path == project.settings.scan.baseline or _BASELINE.search(path)
        if is_baseline and _grew(git.read(base, path), git.read(commit, path)):
            found.append(f"The baseline `{path}` accepts something that it did not before.")
        if _CI.fullmatch(path):
            found.append(f"The CI file `{path}` is {'changed' if path in remaining else 'deleted'}.")
    return [one_line(sentence) for sentence in found + _unseen(diff, remaining)]


def _unseen(diff: dict[str, str], remaining: Mapping[str, str]) -> list[str]:
    kinds = defaultdict(list)
    for path, patch in diff.items():
        if path in remaining and patch.endswith(BINARY):
            kinds["binary"].append(path)
        elif " commit " in remaining.get(path, ""):
            kinds["a submodule"].append(path)
        elif any(line.startswith("oid sha256:") for line in _lines(patch, "+")) and "git-lfs" in patch:
            kinds["in Git LFS"].append(path)
    return [
        f"The diff cannot show the new content of what is {kind}: {', '.join(f'`{path}`' for path in paths)}."
        for kind, paths in kinds.items()
    ]


def broken_workflows(git: Git, base: str, commit: str) -> list[str]:
    """A workflow that no longer parses starts no check, so nothing would turn red."""
    found = []
    for path in git.changed(base, commit):
        if _CI.fullmatch(path) and path.endswith((".yml", ".yaml")) and (text := git.read(commit, path)) is not None:
            before, after = _top_keys(git.read(base, path) or b""), _top_keys(text)
            if isinstance(after, Exception):
                found.append(f"The CI file `{path}` is not valid YAML: {after}.")
            elif _WORKFLOW.fullmatch(path) and _is_workflow(before) and not _is_workflow(after):
                found.append(f"The workflow `{path}` needs one `on` and one `jobs`.")
    return [one_line(sentence) for sentence in found]


def _top_keys(text: bytes) -> list[str] | Exception:
    try:
        # Nodes, not values: GitLab's own tags are no error, and `on` stays a word.
        documents = list(yaml.compose_all(text, yaml.SafeLoader))
    except (yaml.YAMLError, RecursionError) as error:
        return error
    is_table = len(documents) == 1 and isinstance(documents[0], yaml.MappingNode)
    return [key.value for key, _ in documents[0].value] if is_table else []


def _is_workflow(keys: list[str] | Exception) -> bool:
    return isinstance(keys, list) and (keys.count("on"), keys.count("jobs")) == (1, 1)


def needs_person(project: Project, git: Git, ours: str, theirs: str, conflicts: Iterable[str]) -> list[str]:
    """The conflicts that no agent may resolve, a sentence each."""
    found = []
    for path in conflicts:
        if protected(project, [path]):
            found.append(f"`{path}` conflicts and is protected.")
        elif any(" commit " in git.entries(side).get(path, "") for side in (ours, theirs)):
            found.append(f"`{path}` conflicts and is a submodule.")
        # Git writes no markers into a file with a NUL in its first 8,000 bytes.
        elif any(
            b"\0" in text[:8000] or is_binary(text) for text in (git.read(s, path) or b"" for s in (ours, theirs))
        ):
            found.append(f"`{path}` conflicts and is binary.")
    return [one_line(sentence) for sentence in found]


def markers_left(git: Git, commit: str, paths: Iterable[str]) -> list[str]:
    return [path for path in paths if _MARKER.search(git.read(commit, path) or b"")]


def _lines(patch: str, sign: str) -> list[str]:
    return [line[1:] for line in patch.partition("\n@@")[2].split("\n") if line.startswith(sign)]


def _tests(lines: list[str]) -> list[str]:
    return [match[1] or match[2] for line in lines if (match := _TEST.match(line))]


def _skips(lines: list[str]) -> int:
    return sum(bool(_SKIP.search(line)) for line in lines)


def _grew(old: bytes | None, new: bytes | None) -> bool:
    """Whether a baseline has a new entry or a higher number. Unless it is JSON, an entry is a line."""
    try:
        before, after = (_amounts(json.loads(text or b"{}"), "") for text in (old, new))
    except (ValueError, RecursionError):
        return bool({*(new or b"").splitlines()} - {*(old or b"").splitlines()})
    return any(amount > before.get(place, 0) for place, amount in after.items())


def _amounts(value: object, place: str) -> dict[str, float]:
    if not isinstance(value, dict | list):
        return {place: value} if isinstance(value, int | float) else {f"{place}={value}": 1}
    amounts: dict[str, float] = {}
    for key, item in value.items() if isinstance(value, dict) else (("", item) for item in value):
        # Our own baseline keeps a sample of each file, to follow it when it moves.
        for inner, amount in _amounts(0 if key == "sample" else item, f"{place}/{key}").items():
            amounts[inner] = amounts.get(inner, 0) + amount
    return amounts
