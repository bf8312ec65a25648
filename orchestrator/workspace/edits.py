"""Decides which of a worktree's edits are committed, and accounts for each one that is not. Blocking.

Git passes over ignored files and the inside of submodules, and we pass over what set-up made or copied in. Such an
edit is committed if the leaf's footprint names it. If it is named and cannot be, the leaf stops. Any other is listed,
as is litter. A known secret is taken out before there is a commit, so no history ever holds it.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from orchestrator.core.paths import globs
from orchestrator.core.secrets.redaction import one_line
from orchestrator.git import leaks, lfs, submodules
from orchestrator.workspace.checkout import Checkout
from orchestrator.workspace.leftovers import Stamps, folders_of, leftovers
from orchestrator.workspace.litter import leads_out, litter
from orchestrator.workspace.staged import Staged, staged

# What running a tool leaves behind, and nobody would call an edit.
_CACHE = re.compile(r"(^|/)(\.git|__pycache__|\.(pytest|mypy|ruff)_cache|\.hypothesis|\.cache|\.coverage)(/|$)")
# More new files than this in one folder are listed as that folder.
_FILES_IN_FOLDER = 3
_LISTED = 8


@dataclass(frozen=True)
class Edits:
    tree: str
    left_out: str = ""
    """A short list of the edited files that the tree lacks."""
    refusal: str = ""
    """Why the tree will not do: it lacks an edit that the leaf needs, and that cannot land."""
    secrets: str = ""
    """Which secrets were taken out of the tree."""


def collect(
    checkout: Checkout, made: Stamps, copies: Collection[str], named: Collection[str], reports: Collection[str]
) -> Edits:
    """`named` holds the footprint's paths and globs, and `reports` those of the gates' JUnit reports."""
    changes = checkout.changes(made)
    refusals = dict(_bad_submodules(checkout, changes))
    changes = checkout.without_nested_repositories(changes, made, spare=refusals)
    changes = {path: letter for path, letter in changes.items() if letter != "?" or not _is_report(path, reports)}

    told = staged(checkout)
    changes = _as_staged(checkout, changes, told)

    inside = set(_edits_in_submodules(checkout, changes, made))
    unseen = {
        path
        for path, stamp in leftovers(checkout.path, checkout.tracked, contained=checkout.is_contained).items()
        if stamp not in ("folder", made.get(path)) and path not in changes
        if not _CACHE.search(path) and not _is_report(path, reports)
    }
    known_folders = folders_of({*checkout.tracked, *changes}) if unseen or inside else set()
    wanted = _named(checkout, unseen | inside, named, known_folders)
    for path in sorted(unseen | inside):
        submodule = _within(path, {*submodules.pointers(checkout.files), *refusals})
        if submodule in refusals:
            continue
        if submodule:
            is_edit = path in inside or submodule not in checkout.submodules
            if path in wanted or (is_edit and _points_into(named, submodule, path)):
                refusals[submodule] = f"is a submodule, so the edit of `{path}` must be made in its own repository"
        elif path in wanted and path in copies:
            refusals[path] = "is a file of `[workspace] copy`, which never lands"
        elif path in wanted:
            changes[path] = "?"

    unmeant = litter(checkout, changes, named)
    forced = {path for path in told.added - changes.keys() if _may_be_forced(checkout, path, copies, reports)}
    changes |= dict.fromkeys(checkout.ignored(forced), "?")
    for path in _links_out(checkout, changes):
        if changes[path] == "?" and path not in named and path not in folders_of(checkout.files):
            unmeant.add(path)
        else:
            refusals[path] = "is a link that leads out of the repository, which a person must add"
    changes = _without(changes, unmeant)

    tree = checkout.tree_with(_without(changes, refusals), told.modes)
    if flawed := dict(_bad_lfs_files(checkout, tree, _without(changes, refusals))):
        refusals |= flawed
        tree = checkout.tree_with(_without(changes, refusals), told.modes)
    clean = leaks.without_secrets(checkout.git, checkout.commit, tree)
    left_out = {path for path in unseen | inside if path not in changes and not _within(path, refusals)}
    refusal = "; ".join(f"`{path}` {why}" for path, why in refusals.items())
    listed = _briefly(left_out | unmeant, known_folders or folders_of(checkout.tracked if unmeant else ()))
    return Edits(clean.tree, one_line(listed), one_line(refusal), clean.removed)


def _as_staged(checkout: Checkout, changes: dict[str, str], told: Staged) -> dict[str, str]:
    """The changes, with those that only the author's index shows."""
    changes = {path: letter for path, letter in changes.items() if letter != "D" or path not in told.hidden}
    changes |= {path: "M" for path in told.modes if path in checkout.files and path not in changes}
    old_names = {path.casefold() for path in told.untracked}
    renamed = (path for path in told.added if path.casefold() in old_names and os.path.lexists(checkout.path / path))
    return changes | dict.fromkeys(renamed, "?") | dict.fromkeys(told.untracked, "D")


def _may_be_forced(checkout: Checkout, path: str, copies: Collection[str], reports: Collection[str]) -> bool:
    """The author's index may name any path, such as one that is outside the worktree or behind a link."""
    file = checkout.path / path
    is_inside = file.parent.resolve() == checkout.path.resolve().joinpath(path).parent and not path.startswith("/")
    is_file = is_inside and (file.is_symlink() or file.is_file())
    return is_file and path not in copies and not _CACHE.search(path) and not _is_report(path, reports)


def _links_out(checkout: Checkout, changes: dict[str, str]) -> list[str]:
    """A link that led out before, as in a repository of dotfiles, may be pointed elsewhere."""
    links = [path for path, letter in changes.items() if letter != "D" and leads_out(checkout.path, path)]
    return [path for path in links if changes[path] != "M" or not _led_out(checkout, path)]


def _led_out(checkout: Checkout, path: str) -> bool:
    target = os.fsdecode(checkout.git.read(checkout.commit, path) or b"")
    return os.path.normpath(os.path.join(os.path.dirname(path), target)).startswith(("/", "../"))


def _is_report(path: str, reports: Collection[str]) -> bool:
    """An agent that runs a gate leaves its report behind, which is no edit."""
    return any(path == report or globs.matches(report, path) for report in reports)


def _named(checkout: Checkout, paths: set[str], named: Collection[str], known_folders: set[str]) -> set[str]:
    """`web/**` does not ask for `web/node_modules`. A glob names what is ignored only if it spells that out."""
    wanted = paths.intersection(named)
    for glob in (entry for entry in named if "*" in entry):
        matched = {path for path in paths if globs.matches(glob, path)}
        if matched and checkout.is_ignored(globs.root(glob)):
            wanted |= matched
        elif glob.rpartition("/")[2] != "*":
            wanted |= {path for path in matched if _new_folder(path, known_folders) is None}
    return wanted


def _points_into(named: Collection[str], submodule: str, path: str) -> bool:
    inner_globs = (entry for entry in named if entry.startswith(f"{submodule}/"))
    return submodule in named or any(globs.matches(glob, path) for glob in inner_globs)


def _bad_submodules(checkout: Checkout, changes: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Those that were added, or moved to a commit that others cannot be shown to have."""
    for path in checkout.declared_submodules() if ".gitmodules" in changes else ():
        if changes.get(path) == "?" and checkout.is_repository(path):
            yield path, "is a new submodule, which a person must add"
    for path in submodules.pointers(checkout.files):
        if changes.get(path) != "M":
            continue
        commit, inner = checkout.pointer_now(path), checkout.git.submodule(path)
        if not inner:
            remedy = f"run `{submodules.CHECK_OUT}` there"
            yield path, f"is a submodule that your checkout lacks, so its move cannot be checked ({remedy})"
        elif not submodules.is_published(inner, commit):
            yield path, f"is a submodule that was moved to {commit[:12]}, which its remote does not give out"


def _edits_in_submodules(checkout: Checkout, changes: dict[str, str], made: Stamps) -> Iterator[str]:
    for path, inner in checkout.submodules.items():
        if changes.get(path) in ("D", "T") or inner.path.resolve() != inner.path:
            continue
        own_made = {name.removeprefix(f"{path}/"): "" for name in made if name.startswith(f"{path}/")}
        edited = inner.changes(own_made)
        names = [*edited, *_edits_in_submodules(inner, edited, own_made)]
        if path in changes and submodules.holding(checkout.git, path, moved_to := checkout.pointer_now(path)):
            names = inner.git.changed(moved_to, inner.tree_with(edited))
        yield from (f"{path}/{name}" for name in names)


def _bad_lfs_files(checkout: Checkout, tree: str, changes: dict[str, str]) -> Iterator[tuple[str, str]]:
    git = checkout.git
    if not changes or not lfs.is_used(git, tree):
        return
    entries, before = git.entries(tree), {entry.split()[2] for entry in checkout.files.values()}
    for path in checkout.in_lfs(path for path in changes if entries.get(path, "").startswith("100")):
        if entries[path].split()[2] not in before:
            pointer = git.read(tree, path) or b""
            lfs.flush_content(git, pointer)
            if why := lfs.flaw(git, pointer):
                yield path, why


def _without(changes: dict[str, str], refused: Collection[str]) -> dict[str, str]:
    return {path: letter for path, letter in changes.items() if path not in refused}


def _within(path: str, places: Iterable[str]) -> str | None:
    return next((place for place in places if f"{path}/".startswith(f"{place}/")), None)


def _new_folder(path: str, known_folders: set[str]) -> str | None:
    """The outermost folder around a path that holds no committed file."""
    return min(folders_of([path]) - known_folders, key=len, default=None)


def _briefly(paths: set[str], known_folders: set[str]) -> str:
    by_folder = defaultdict(list)
    for path in sorted(paths):
        by_folder[_new_folder(path, known_folders) or path].append(path)
    names = []
    for folder, files in by_folder.items():
        names += files if len(files) <= _FILES_IN_FOLDER else [f"{folder}/ ({len(files)} files)"]
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more
