"""The tags and remote branches that commands see in the base's history, for a worker's clone. Blocking.

There may be thousands, so they travel as the message of a commit that has no files, and not with each step.
"""

import json
import os
from functools import lru_cache

import msgspec

from orchestrator.core.secrets.redaction import redact
from orchestrator.git.blobs import blob_reader
from orchestrator.git.repository import Git

# Workers on one machine share a clone.
_PATIENT = ("-c", "core.filesRefLockTimeout=10000")


class Names(msgspec.Struct, frozen=True):
    tags: dict[str, str]
    """Each tag's commit."""
    annotations: dict[str, str]
    """Each annotated tag's whole object."""
    branches: dict[str, str]
    """The base on each remote, at the commit where this history left it."""
    heads: dict[str, str]
    """The branch that each remote's `HEAD` names."""


class NamePacker:
    def __init__(self, git: Git, branch: str) -> None:
        self._git, self._branch = git, branch
        self.pack = lru_cache(maxsize=16)(self._pack)
        self._commit = lru_cache(maxsize=4)(lambda text: git.commit(git.run("mktree"), [], text))

    def _pack(self, base: str) -> str | None:
        """The commit that carries the names in the history of `base`, if there are any."""
        git, tags, annotations = self._git, {}, {}
        with blob_reader(git.root) as objects:
            for ref, (tag, commit) in _tags_in(git, base).items():
                tags[ref] = commit
                if tag != commit:
                    text = os.fsdecode(objects.read(tag, any_kind=True) or b"")
                    # A tag whose message holds a secret goes without its message.
                    if text == redact(text):
                        annotations[ref] = text
        branches, heads = {}, {}
        patterns = [f"refs/remotes/*/{self._branch}", "refs/remotes/*/HEAD"]
        for line in git.run("for-each-ref", "--format=%(refname) %(objectname) %(symref)", *patterns).splitlines():
            ref, tip, target = line.split(" ")
            if target:
                heads[ref] = target
            elif ref.endswith(f"/{self._branch}") and (shared := git.common_ancestor(tip, base)):
                branches[ref] = shared
        if not (tags or branches):
            return None
        heads = {ref: target for ref, target in heads.items() if target in branches}
        # The standard encoder keeps bytes that are no UTF-8.
        return self._commit(json.dumps(msgspec.structs.asdict(Names(tags, annotations, branches, heads))))


def unpack_names(git: Git, carrier: str | None, base: str) -> None:
    """Other steps may be on a later base, so its tags stay, and no branch goes back."""
    names = Names(**json.loads(git.message(carrier))) if carrier else Names({}, {}, {}, {})
    present = _tags_in(git, base)
    git.delete_refs(present.keys() - names.tags.keys())
    updates = {}
    for ref, commit in names.tags.items():
        tag, tagged = present.get(ref, ("", ""))
        if tagged == commit and (tag != tagged) == (ref in names.annotations):
            continue
        updates[ref] = commit
        if text := names.annotations.get(ref):
            updates[ref] = git.run("hash-object", "-t", "tag", "-w", "--literally", "--stdin", stdin=text)
    for ref, commit in names.branches.items():
        if not ((tip := git.resolve(ref)) and git.is_ancestor(commit, tip)):
            updates[ref] = commit
    commands = "".join(f"update {ref} {target}\n" for ref, target in updates.items())
    git.run(*_PATIENT, "update-ref", "--stdin", stdin=commands)
    for ref, target in names.heads.items():
        git.run(*_PATIENT, "symbolic-ref", ref, target)


def _tags_in(git: Git, commit: str) -> dict[str, tuple[str, str]]:
    """Each tag of a commit in this history: its own id, and that commit's."""
    fields = "%(refname) %(objectname) %(type) %(object)"
    listing = git.run("for-each-ref", f"--merged={commit}", f"--format={fields}", "refs/tags")
    rows = (line.split(" ") for line in listing.split("\n") if line)
    return {ref: (tag, target or tag) for ref, tag, kind, target in rows if kind != "tag"}
