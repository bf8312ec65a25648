"""What an author told git that the files do not show: forced adds, modes, and files that are no longer tracked.

The worktree's repository is the author's, so no git of ours runs in it. A copy of its index is listed. Blocking.
"""

import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.git.repository import GitError
from orchestrator.workspace.checkout import Checkout

_FILE_MODES = ("100644", "100755")


@dataclass(frozen=True)
class Staged:
    added: frozenset[str] = frozenset()
    untracked: frozenset[str] = frozenset()
    """Taken out of git, though a file may still answer to the name."""
    hidden: frozenset[str] = frozenset()
    """Missing only because of a sparse checkout."""
    modes: Mapping[str, str] = field(default_factory=dict)


def staged(checkout: Checkout) -> Staged:
    theirs = checkout.path / ".git" / "index"
    if not _is_plain_file(theirs, checkout.path):
        return Staged()
    head = _head(checkout)
    is_unmoved = head == checkout.commit
    if is_unmoved and checkout.has_index(theirs):
        return Staged()
    index, hidden = _index(checkout, theirs)
    if not index:
        return Staged()
    # After a reset to an older commit the index is that commit's, and says nothing of the author's wishes.
    is_reset = not is_unmoved and bool(head and checkout.git.resolve(head))
    before = checkout.git.entries(head) if is_reset else checkout.files
    added = index.keys() - before.keys() - checkout.files.keys()
    gone = {path for path in before.keys() - index.keys() if path in checkout.files}
    untracked = gone
    if gone and not is_unmoved:
        # Where case is ignored, the old name of a renamed file still opens it.
        renamed = {path.casefold() for path in added}
        untracked = checkout.ignored(gone) | {path for path in gone if path.casefold() in renamed}
    modes = {}
    for path, mode in index.items():
        old = before.get(path, "100644")[:6]
        if mode != old and mode in _FILE_MODES and old in _FILE_MODES:
            modes[path] = mode
    return Staged(frozenset(added), frozenset(untracked), frozenset(hidden), modes)


def _index(checkout: Checkout, theirs: Path) -> tuple[dict[str, str], set[str]]:
    """Each path's mode, and the paths that a sparse checkout hides. Nothing if the author has broken it."""
    copy = shutil.copyfile(theirs, checkout.notes / "authors-index")
    try:
        listing = checkout.git.run("ls-files", "-z", "--stage", "-t", env={"GIT_INDEX_FILE": str(copy)})
    except GitError:
        return {}, set()
    modes, hidden = {}, set()
    for line in listing.split("\0")[:-1]:
        fields, _, path = line.partition("\t")
        tag, modes[path] = fields.split()[:2]
        if tag == "S":
            hidden.add(path)
    return modes, hidden


def _head(checkout: Checkout) -> str:
    """The commit that the author's repository is detached at, or nothing."""
    file = checkout.path / ".git" / "HEAD"
    if not _is_plain_file(file, checkout.path):
        return ""
    with file.open(errors="replace") as stream:
        text = stream.readline(100).strip()
    return text if re.fullmatch(r"[0-9a-f]{40,64}", text) else ""


def _is_plain_file(file: Path, root: Path) -> bool:
    return file.is_file() and file.resolve() == root.resolve() / file.relative_to(root)
