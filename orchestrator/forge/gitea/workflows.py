"""The workflows that Gitea runs on a commit."""

import yaml

from orchestrator.forge.examining.facts import Job
from orchestrator.git.repository import Git

# Only the first that has any is read.
_FOLDERS = (".forgejo/workflows/", ".gitea/workflows/", ".github/workflows/")


def workflow_files(git: Git, head: str) -> list[str]:
    paths = [path for path in git.files(head) if path.endswith((".yml", ".yaml"))]
    by_folder = ([path for path in paths if path.startswith(folder)] for folder in _FOLDERS)
    return next(filter(None, by_folder), [])


def jobs_of(path: str, content: bytes) -> list[Job]:
    """A file that is no workflow reports nothing."""
    try:
        workflow = yaml.load(content, yaml.BaseLoader)
        title = str(workflow.get("name") or path.rpartition("/")[2])
        jobs = [job.get("name") or key for key, job in workflow["jobs"].items()]
        events = [event for event in ("pull_request", "push") if _runs_on_a_leaf(workflow["on"], event)]
    except (yaml.YAMLError, AttributeError, KeyError):
        return []
    return [Job(path, title, f"{title} / {job} ({event})") for job in jobs for event in events]


def _runs_on_a_leaf(triggers: object, event: str) -> bool:
    if isinstance(triggers, list):
        return event in triggers
    if not isinstance(triggers, dict):
        return triggers == event
    filters = triggers.get(event)
    if event == "push" and isinstance(filters, dict) and filters.keys() & {"branches", "tags"}:
        return "*" in str(filters.get("branches"))
    return event in triggers
