"""Keeps known secrets out of the trees that we commit, and out of all that we push. Blocking.

A value that the commits underneath already hold is no secret: it has left before, or it is a harmless default.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import filterfalse
from pathlib import Path

from orchestrator.core.errors import StepFailed
from orchestrator.core.secrets.redaction import learn_secrets, learned_secrets, one_line, redact
from orchestrator.core.secrets.search import Secret, SecretSearch
from orchestrator.core.secrets.values import LONGEST_TEXT, in_file, in_variable, is_harmless
from orchestrator.core.settings import Project
from orchestrator.git import lfs
from orchestrator.git.blobs import blob_reader
from orchestrator.git.grafting import with_entries
from orchestrator.git.repository import Git, GitError

_PIECE_BYTES = 2**23
_FILES_NAMED = 10


@dataclass(frozen=True)
class CleanTree:
    tree: str
    removed: str = ""
    """What was taken out, in words for the author."""


def learn_copies(project: Project, git: Git) -> None:
    """From now on the secrets in the files of `[workspace] copy` are redacted, and looked for."""
    for entry in project.settings.workspace.copy:
        source = project.path(entry)
        if source.is_relative_to(project.root) and source != project.root:
            files = (file for file in (source, *source.rglob("*")) if file.is_file())
            stamps = frozenset((file, file.stat().st_ctime_ns) for file in files)
            _learn_files(git, project.root, project.settings.base, stamps)


def without_secrets(git: Git, parent: str, tree: str) -> CleanTree:
    """The tree with each new secret blanked out. A file in which that cannot be done is as `parent` has it."""
    search, before = _search(_known()), git.entries(parent)
    if not search.longest or tree == git.tree(parent):
        return CleanTree(tree)
    after = git.entries(tree)
    entries: dict[str, str] = {}
    said: list[str] = []
    with blob_reader(git.root) as blobs:
        for path in git.changed(parent, tree):
            if " blob " not in after.get(path, ""):
                continue
            mode, _, blob = after[path].split()
            content = blobs.read(blob) or b""
            elsewhere = search.found_in(os.fsencode(path)) | _in_large_file(git, search, content)
            found = _unheld(git, elsewhere | search.found_in(content), [parent])
            if not found:
                continue
            if found & elsewhere or b"\0" in content or mode == "120000":
                entries[path] = before.get(path, f"0 {'0' * len(tree)}")
                said.append(f"`{path}` holds a secret from {_sources(found)}, so its edit was left out.")
            else:
                blanked = SecretSearch(found).blanked(content)
                entries[path] = f"{mode} blob {git.run('hash-object', '-w', '--no-filters', '--stdin', stdin=blanked)}"
                said.append(f"`{path}` held a secret from {_sources(found)}, where it now says [redacted].")
    if not entries:
        return CleanTree(tree)
    return CleanTree(with_entries(git, tree, entries), one_line(redact(" ".join(said[:_FILES_NAMED]))))


def require_clean(git: Git, commit: str, there: Collection[str]) -> None:
    """Raises `StepFailed` if a push of `commit` would give a secret away, in a file, a file's name or a message.

    `there` names what the other side has, as `git rev-list` takes it.
    """
    search = _search(_known())
    if not search.longest:
        return
    listing = git.run("rev-list", "--objects", "--boundary", "--ignore-missing", commit, "--not", *there, "--")
    lines = [line for line in listing.split("\n") if line]
    underneath = [line[1:] for line in lines if line.startswith("-")]
    with blob_reader(git.root) as objects:
        for name, _, path in (line.partition(" ") for line in lines if not line.startswith("-")):
            content = objects.read(name, any_kind=True) or b""
            if found := _unheld(git, search.found_in(content) | _in_large_file(git, search, content), underneath):
                place = f"`{path}`" if path else "a commit's message or a file's name"
                message = f"{commit[:12]} is not pushed: in its history, {place} holds a secret from {_sources(found)}."
                hint = "Take it out of every commit of the leaf's branch, or use `replay --from implement`."
                raise StepFailed(one_line(redact(message)), hint)


@lru_cache(maxsize=64)
def _learn_files(git: Git, root: Path, base: str, stamps: frozenset[tuple[Path, int]]) -> None:
    found: set[Secret] = set()
    for file, _ in stamps:
        with file.open("rb") as stream:
            content = stream.read(LONGEST_TEXT + 1)
        found |= in_file(file.relative_to(root).as_posix(), content)
    if found:
        commit = git.resolve(base) or git.resolve("HEAD")
        learn_secrets(_unheld(git, found, [commit] if commit else []))


def _known() -> frozenset[Secret]:
    in_variables = (in_variable(name, value) for name, value in os.environ.items())
    return frozenset(filterfalse(is_harmless, learned_secrets())).union(*in_variables)


@lru_cache(maxsize=2)
def _search(secrets: frozenset[Secret]) -> SecretSearch:
    return SecretSearch(secrets)


def _unheld(git: Git, secrets: set[Secret], commits: Collection[str]) -> set[Secret]:
    """Those that are in no file of these commits, and are not the id of one."""
    lines = {secret.value for secret in secrets if not re.search(rb"[\0\n]", secret.value)}
    if not lines or not commits:
        return secrets
    try:
        plain = ["-h", "--no-line-number", "--no-column", "--no-color"]
        held = git.run(
            "grep",
            "--fixed-strings",
            "--text",
            "--only-matching",
            *plain,
            "-f",
            "-",
            *commits,
            "--",
            stdin=b"\n".join(lines),
        )
    except GitError:
        # It also fails when nothing matches.
        held = ""
    return secrets - SecretSearch(secrets).found_in(os.fsencode(" ".join([held, *commits])))


def _in_large_file(git: Git, search: SecretSearch, pointer: bytes) -> set[Secret]:
    file = lfs.stored_file(git, pointer)
    if not file or not file.is_file():
        return set()
    return {secret for piece in _pieces(file, 2 * search.longest) for secret in search.found_in(piece)}


def _pieces(file: Path, overlap: int) -> Iterator[bytes]:
    with file.open("rb") as stream:
        tail = b""
        while piece := stream.read(_PIECE_BYTES):
            yield tail + piece
            tail = piece[-overlap:]


def _sources(secrets: Iterable[Secret]) -> str:
    return " and ".join(sorted({secret.source for secret in secrets}))
