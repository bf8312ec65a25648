"""Which commits are the base's own, and the hosts that commands have used on them. Blocking."""

from collections.abc import Collection
from pathlib import Path

import msgspec

from orchestrator.core.disk import remove, write_whole
from orchestrator.core.settings import Project
from orchestrator.git.repository import Git
from orchestrator.sandbox.traffic import Traffic
from orchestrator.workspace.caches import holding, shared_folder


def base_of(project: Project, git: Git, commit: str) -> str | None:
    """The newest commit of the base in a commit's history. For a commit of the base, that is itself."""
    tips = {tip for ref in _base_refs(project) if (tip := git.resolve(ref))}
    if commit in tips:
        return commit
    newest = None
    for tip in sorted(tips):
        shared = git.common_ancestor(commit, tip)
        if shared and (not newest or git.is_ancestor(newest, shared)):
            newest = shared
    # A commit that was made from trees alone shares no history with anything.
    return newest or min(tips, default=None)


def known_hosts(project: Project) -> set[str] | None:
    """None if no set-up has run on the base since the state folder was made."""
    try:
        return msgspec.json.decode(_file(project).read_bytes(), type=set[str])
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def note_hosts(project: Project, hosts: Collection[str]) -> None:
    """A host is never forgotten, since a warm cache hides it from later runs."""
    with holding(project, to_write=True):
        known = known_hosts(project)
        if known is None or not known.issuperset(hosts):
            write_whole(_file(project), msgspec.json.encode(sorted({*(known or ()), *hosts})))


def note_answers(project: Project, traffic: Traffic, *, base_passed: bool) -> set[str]:
    """Returns the dead hosts: the base has done without them, and they have never answered."""
    file = shared_folder(project) / "answers.json"
    with holding(project, to_write=True):
        try:
            before = msgspec.json.decode(file.read_bytes(), type=dict[str, bool])
        except (FileNotFoundError, msgspec.DecodeError):
            before = {}
        silent = dict.fromkeys(traffic.unreachable if base_passed else (), False)
        has_answered = silent | before | dict.fromkeys(traffic.reached, True)
        if has_answered != before:
            write_whole(file, msgspec.json.encode(has_answered))
    return {host for host, answered in has_answered.items() if not answered}


def give_up_on(project: Project, hosts: Collection[str]) -> bool:
    """Count those that have never answered as dead, until they do. Returns whether that is all of them."""
    return note_answers(project, Traffic(unreachable=tuple(hosts)), base_passed=True).issuperset(hosts)


def cool_unexplained_caches(project: Project) -> None:
    """Drop the base's caches if nothing says which hosts filled them, so that its set-up shows them again."""
    with holding(project, to_write=True):
        if known_hosts(project) is None:
            remove(shared_folder(project) / "files")


def _base_refs(project: Project) -> list[str]:
    """The base in the user's clone, and as a forge last showed it. An epic's branch is not among them."""
    base, remote = project.settings.base, project.settings.forge.remote
    flat = base.replace("%", "%25").replace("/", "%2F")
    return [base, f"refs/remotes/{remote}/{base}", f"refs/orchestrator/github/seen/{flat}"]


def _file(project: Project) -> Path:
    return shared_folder(project) / "hosts.json"
