"""What an author leaves in a worktree and does not mean to land: backups, scratch files and links that lead out."""

import os
import posixpath
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from orchestrator.core.paths import globs
from orchestrator.workspace.checkout import Checkout

_BACKUP = re.compile(
    r"(?P<of>.+?)(\.(orig|rej|bak\d*|bck|bkp|backup|old|save|tmp|temp)|\.~\d+~|~)"
    r"|\..+\.sw[a-p]|\.#.+|#.+#|.+_(BACKUP|BASE|LOCAL|REMOTE)_\d+(\.\w+)?"
    r"|nohup\.out|\.DS_Store|Thumbs\.db|core\.\d+|.+\.stackdump|(npm-debug|yarn-error)\.log",
    re.IGNORECASE,
)
# Litter only beside the file that it is a copy of. BSD sed makes `NAME-e` of `sed -i -e`.
_COPY = re.compile(r"(?P<stem>.+?)(-e|\.new|\.copy|[._ -](bak|backup|old|orig|copy)(?P<suffix>\.\w+))")
_SCRATCH = re.compile(
    r"[._]?(scratch|tmp|temp)/.+"
    r"|[._]?(scratch|tmp|temp|debug|repro|reproduce)(\d*|[_-][\w-]+)(\.(py|sh|[cm]?js|txt|md|json|out|log))?"
    r"|[^/]+\.(log|out|patch|diff)|(out|output)\.txt"
)
_SAMPLES = re.compile(r"(^|/)(fixtures?|__fixtures__|test[-_]?data|tests?/data)/")
# A larger file is data, which names no other file.
_LARGEST_MENTIONER = 2**20


def litter(checkout: Checkout, changes: Mapping[str, str], named: Collection[str]) -> set[str]:
    """New files that look like leftovers, unless the footprint or an edit names them, or the base has their like."""
    suspects = {path for path, letter in changes.items() if letter == "?" and _looks_left_over(path, checkout.files)}
    if not suspects:
        return set()
    usual = set(map(_sort_of, checkout.files))
    folders = {path.partition("/")[0] for path in checkout.files if "/" in path}
    words = _words_in(checkout.path, changes.keys() - suspects)

    def is_meant(path: str) -> bool:
        if _is_spelled_out(path, named):
            return True
        if _original_of(path) in checkout.files:
            return False
        if _BACKUP.fullmatch(posixpath.basename(path)):
            return posixpath.basename(path) in words or _sort_of(path) in usual or bool(_SAMPLES.search(path))
        top = path.partition("/")[0]
        return top in folders or top in words or f"import {posixpath.splitext(top)[0]}" in words

    return {path for path in suspects if not is_meant(path)}


def leads_out(root: Path, path: str) -> bool:
    """Whether this is a link that would show, in someone else's clone, something other than the repository's files."""
    link = root / path
    if not link.is_symlink():
        return False
    spelled = posixpath.normpath(posixpath.join(posixpath.dirname(path), os.readlink(link)))
    followed = os.path.relpath(os.path.realpath(link), os.path.realpath(root))
    return any(place.casefold().split("/")[0] in ("", "..", ".git") for place in (spelled, followed))


def _looks_left_over(path: str, files: Collection[str]) -> bool:
    return bool(_BACKUP.fullmatch(posixpath.basename(path)) or _SCRATCH.fullmatch(path) or _original_of(path) in files)


def _original_of(path: str) -> str:
    folder, name = posixpath.split(path)
    if (backup := _BACKUP.fullmatch(name)) and backup["of"]:
        return posixpath.join(folder, backup["of"])
    if (copy := _COPY.fullmatch(name)) and not _SAMPLES.search(path):
        return posixpath.join(folder, copy["stem"] + (copy["suffix"] or ""))
    return ""


def _sort_of(path: str) -> tuple[str, str]:
    return posixpath.dirname(path), path.rpartition(".")[2]


def _is_spelled_out(path: str, named: Collection[str]) -> bool:
    """`src/**` does not ask for `src/a.py.bak`, and `*.bak` does."""
    for entry in named:
        is_specific = not entry.endswith("*") or _SCRATCH.fullmatch(entry)
        if entry == path or (is_specific and globs.matches(entry, path)):
            return True
    return False


def _words_in(root: Path, paths: Collection[str]) -> set[str]:
    """The names of files that these mention, and `import NAME` for each module that they import."""
    words: set[str] = set()
    for file in (root / path for path in paths if not path.endswith("ignore")):
        if file.is_file() and not file.is_symlink() and file.stat().st_size <= _LARGEST_MENTIONER:
            text = file.read_text(errors="replace")
            words.update(word.rstrip(".") for word in re.findall(r"[\w.~#-]+", text) if "." in word.rstrip("."))
            modules = re.findall(r"""(?:\b(?:import|from) \.?|["']\.{1,2}/)([\w-]+)""", text)
            words.update(f"import {module}" for module in modules)
    return words
