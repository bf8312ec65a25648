"""The files that say what CI runs, on GitHub, Gitea and Forgejo: workflows, and local actions wherever they are.

Case is ignored, since some runners' file systems ignore it. Blocking.
"""

import os
import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

import yaml

from orchestrator.git.blobs import BlobReader, blob_reader
from orchestrator.git.repository import Git

_FOLDERS = [f".{forge}/{kind}" for forge in ("github", "gitea", "forgejo") for kind in ("workflows", "actions")]
_MANIFESTS = ("action.yml", "action.yaml")
_ENTRY_POINTS = ("main", "pre", "post", "image", "entrypoint", "pre-entrypoint", "post-entrypoint")
_BESIDE_ACTION = re.compile(r"(?i)(?:github\.action_path\s*\}\}|GITHUB_ACTION_PATH\}?)\"?/([\w./-]+)")
# Linux gives up at this many too.
_MOST_LINKS = 40


@lru_cache(maxsize=64)
def changed_ci_files(git: Git, base: str, commit: str) -> tuple[str, ...]:
    """Those that differ from the base's, or that any commit on the way has touched."""
    places = _places(git, git.tree(base)) | _places(git, git.tree(commit))
    ways = {way for place in places for way in _with_folders(place)}
    options = ["-z", "--name-only", "--no-renames", "--format=", "--diff-merges=combined", "--no-show-signature"]
    on_the_way = git.run("log", *options, commit, f"^{base}", "--").split("\0")
    paths = sorted({*git.changed(base, commit), *filter(None, on_the_way)})
    # A link or a submodule may take the place of a folder above.
    return tuple(path for path in paths if path.casefold() in ways or _is_within(path.casefold(), places))


@lru_cache(maxsize=16)
def _places(git: Git, tree: str) -> frozenset[str]:
    """Files and folders, with the links that lead to them and what the links inside them lead to."""
    files = {path.casefold(): entry for path, entry in git.entries(tree).items()}
    manifests = [path for path in files if posixpath.basename(path) in _MANIFESTS]
    if not manifests and not any(path.startswith((".github", ".gitea", ".forgejo")) for path in files):
        return frozenset(_FOLDERS)
    with blob_reader(git.root) as blobs:
        links = {path: _text(blobs, entry).casefold() for path, entry in files.items() if entry.startswith("120000")}
        unread = {path for path in files if path.endswith((".yml", ".yaml"))}
        wanted = set(_FOLDERS)
        for path in manifests:
            if path in links or re.search(r"runs['\"]?\s*:", _text(blobs, files[path])):
                wanted |= {path, posixpath.dirname(path)}
        places: set[str] = set()
        passed: set[str] = set()
        while wanted := wanted - places - {"", "."}:
            places |= wanted
            routes = [list(_followed(place, links)) for place in wanted]
            passed.update(link for route in routes for link in route[:-1])
            wanted = {route[-1] for route in routes}
            wanted |= {link for link in links if _is_within(link, places)}
            for path in [path for path in unread if _is_within(path, places)]:
                unread.remove(path)
                real = [path, *_followed(path, links)][-1]
                wanted.update(_named_in(path, _text(blobs, files.get(real, files[path]))))
    return frozenset(places | passed)


def _named_in(path: str, text: str) -> Iterator[str]:
    """The local actions that a workflow or an action uses, and the files that an action runs."""
    folder = posixpath.dirname(path)
    is_action = posixpath.basename(path) in _MANIFESTS
    for key, value in _scalars(text):
        if key == "uses" and value.startswith("./"):
            used = posixpath.normpath(value.casefold())
            yield used
            if used == ".":
                yield from (*_MANIFESTS, "dockerfile")
        elif is_action:
            names = [value] if key in _ENTRY_POINTS else _BESIDE_ACTION.findall(value)
            yield from (posixpath.normpath(posixpath.join(folder, name.casefold())) for name in names)


def _scalars(text: str) -> Iterator[tuple[str, str]]:
    """Keys with their plain values, at any depth. A file that does not parse runs nothing."""
    try:
        todo = list(yaml.compose_all(text, yaml.SafeLoader))
    except (yaml.YAMLError, RecursionError):
        return
    seen = set()
    while todo:
        node = todo.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, yaml.SequenceNode):
            todo += node.value
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                todo.append(value)
                if isinstance(value, yaml.ScalarNode):
                    yield str(key.value), value.value.strip()


def _followed(path: str, links: dict[str, str]) -> Iterator[str]:
    """Each link on the way to a path, and last where they lead."""
    for _ in range(_MOST_LINKS):
        link = next((way for way in _with_folders(path) if way in links), None)
        if link is None:
            break
        yield link
        target = posixpath.join(posixpath.dirname(link), links[link])
        path = posixpath.normpath(target + path.removeprefix(link))
    yield path


def _with_folders(path: str) -> list[str]:
    """Outermost first."""
    parts = path.split("/")
    return ["/".join(parts[:count]) for count in range(1, len(parts) + 1)]


def _is_within(path: str, places: set[str] | frozenset[str]) -> bool:
    return not places.isdisjoint(_with_folders(path))


def _text(blobs: BlobReader, entry: str) -> str:
    return os.fsdecode(blobs.read(entry.split()[2]) or b"")
