"""Which packages a workspace's manifest has its task runner visit. Pure."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterable

import yaml
from wcmatch import glob

_FLAGS = glob.GLOBSTAR | glob.BRACE | glob.NEGATE
_GO_FOLDER = re.compile(r"^\s*(?:use\s+)?(\.[\w./-]*)\s*(?://.*)?$", re.MULTILINE)


def leaves_out_a_package(path: str, old: bytes, new: bytes, manifests: Iterable[str]) -> bool:
    """Whether it stops listing a package that is still there. `manifests` are the paths of all, after the change."""
    if not (before := _members(path, old)):
        return False
    after, root = _members(path, new), posixpath.dirname(path) or "."
    folders = {posixpath.relpath(posixpath.dirname(manifest) or ".", root) for manifest in manifests}
    return bool({*glob.globfilter(folders, before, flags=_FLAGS)} - {*glob.globfilter(folders, after, flags=_FLAGS)})


def _members(path: str, content: bytes) -> list[str]:
    """Globs, of which one that starts with `!` excludes."""
    try:
        listed = [str(member) for member in _listed(posixpath.basename(path), content.decode("utf-8-sig", "replace"))]
    except (ValueError, AttributeError, TypeError, RecursionError, yaml.YAMLError):
        return []
    return [re.sub(r"^(!?)\./", r"\1", member).rstrip("/") for member in listed]


def _listed(name: str, text: str) -> Iterable[object]:
    match name:
        case "package.json":
            listed = json.loads(text).get("workspaces", [])
            return list(listed.get("packages", []) if isinstance(listed, dict) else listed)
        case "pnpm-workspace.yaml":
            return list(yaml.safe_load(text).get("packages", []))
        case "Cargo.toml":
            workspace = tomllib.loads(text).get("workspace", {})
            excluded = [f"!{folder}" for folder in workspace.get("exclude", [])]
            return [*workspace.get("default-members", workspace.get("members", [])), *excluded]
        case "go.work":
            return _GO_FOLDER.findall(text)
        case _:
            return []
