"""Which commits are the base's own, and the hosts that commands have used on them. Blocking."""

import sys
from collections.abc import Collection
from pathlib import Path

import msgspec

from orchestrator.core.disk import write_whole
from orchestrator.core.settings import Project
from orchestrator.git.repository import Git
from orchestrator.sandbox.traffic import Traffic
from orchestrator.workspace.caches import drop_shared_caches, holding, shared_folder


def base_tips(project: Project, git: Git) -> set[str]:
    return {tip for ref in _base_refs(project) if (tip := git.resolve(ref))}


def base_of(project: Project, git: Git, commit: str) -> str | None:
    """The newest commit of the base in a commit's history. For a commit of the base, that is itself."""
    tips = base_tips(project, git)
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
    """Returns the dead hosts: they have never answered, and the base has done without all that was asked of them.

    A command that asks one for more may want what the base does not, such as a new package in an outage.
    """
    file = shared_folder(project) / "answers.json"
    with holding(project, to_write=True):
        try:
            # How many answers of each host the base has done without. None for a host that has answered.
            before = msgspec.json.decode(file.read_bytes(), type=dict[str, int | None])
        except (FileNotFoundError, msgspec.DecodeError):
            before = {}
        spared = before | dict.fromkeys(traffic.reached)
        for host in traffic.unreachable if base_passed else ():
            if (count := spared.get(host, 0)) is not None:
                spared[host] = max(count, traffic.asked[host])
        if spared != before:
            write_whole(file, msgspec.json.encode(spared))
    return {host for host in traffic.unreachable if traffic.asked[host] <= (spared.get(host) or 0)}


def give_up_on(project: Project, hosts: Collection[str]) -> bool:
    """Count those that have never answered as dead, until they do. Returns whether that is all of them."""
    traffic = Traffic(unreachable=tuple(hosts), asked=dict.fromkeys(hosts, sys.maxsize))
    return note_answers(project, traffic, base_passed=True).issuperset(hosts)


def cool_unexplained_caches(project: Project) -> None:
    """Drop the base's caches if nothing says which hosts filled them, so that its set-up shows them again."""
    with holding(project, to_write=True):
        if known_hosts(project) is None:
            drop_shared_caches(project)


def _base_refs(project: Project) -> list[str]:
    """The base in the user's clone, and as a forge last showed it. An epic's branch is not among them."""
    base, remote = project.settings.base, project.settings.forge.remote
    flat = base.replace("%", "%25").replace("/", "%2F")
    return [base, f"refs/remotes/{remote}/{base}", f"refs/orchestrator/github/seen/{flat}"]


def _file(project: Project) -> Path:
    return shared_folder(project) / "hosts.json"
