"""The workflows that Gitea runs on a commit."""

from collections.abc import Iterator

import yaml

from orchestrator.forge.protocol import Check
from orchestrator.forge.pulls.ci import Demands
from orchestrator.git.repository import Git

# Only the first that has any is read.
_FOLDERS = (".forgejo/workflows/", ".gitea/workflows/", ".github/workflows/")


def workflow_files(git: Git, head: str) -> list[str]:
    paths = [path for path in git.files(head) if path.endswith((".yml", ".yaml"))]
    by_folder = ([path for path in paths if path.startswith(folder)] for folder in _FOLDERS)
    return next(filter(None, by_folder), [])


def namesake_checks(git: Git, head: str, demands: Demands) -> Iterator[Check]:
    """Jobs with one name share one status, where either hides the other's result."""
    homes: dict[str, str] = {}
    for path in workflow_files(git, head):
        for name in _status_names(path, git.read(head, path) or b"", demands):
            if homes.setdefault(name, path) != path:
                detail = f"{homes[name]} and {path} both report as `{name}`, so a green one could hide a red one"
                yield Check("workflows", "failed", detail, "Give one of these workflows another `name`.")
                return


def _status_names(path: str, content: bytes, demands: Demands) -> list[str]:
    """On a leaf's commit, without the ignored ones. A file that is no workflow reports nothing."""
    try:
        workflow = yaml.load(content, yaml.BaseLoader)
        title = str(workflow.get("name") or path.rpartition("/")[2])
        jobs = [job.get("name") or key for key, job in workflow["jobs"].items()]
        events = [event for event in ("pull_request", "push") if _runs_on_a_leaf(workflow["on"], event)]
    except (yaml.YAMLError, AttributeError, KeyError):
        return []
    names = [f"{title} / {job} ({event})" for job in jobs for event in events]
    return [name for name in names if not demands.ignores(name) and not demands.ignores(title)]


def _runs_on_a_leaf(triggers: object, event: str) -> bool:
    if isinstance(triggers, list):
        return event in triggers
    if not isinstance(triggers, dict):
        return triggers == event
    filters = triggers.get(event)
    if event == "push" and isinstance(filters, dict) and filters.keys() & {"branches", "tags"}:
        return "*" in str(filters.get("branches"))
    return event in triggers
