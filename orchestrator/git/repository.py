"""The repository's objects and refs. Blocking and thread-safe.

Nothing here touches the user's files, index, HEAD or stash, and no command runs a hook, or a setting that an agent
wrote (see `gitconfig`). Paths are relative, and commits and trees are full ids.

Code starts git without this class only for a command that runs no hook or filter, and that a `Git` cannot serve: there
is no repository yet, or the output is a stream.

A process costs more than anything else here. So what we have made, and what ids alone decide, is not asked again.
"""

import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from orchestrator.core.disk import pausing_when_full
from orchestrator.core.errors import SetupFault, UsageError
from orchestrator.git import patches
from orchestrator.git.command import GitError as GitError
from orchestrator.git.command import execute
from orchestrator.git.config import Setting, TrustedConfig
from orchestrator.git.flushing import Flusher
from orchestrator.git.known_commits import KnownCommits, MadeCommit
from orchestrator.git.ref_files import BUSY_NOTES, ID, RefFiles, git_dir_of

# `merge-tree --write-tree` came with this release.
_OLDEST_GIT = (2, 38)
# Git holds a ref's lock for milliseconds. One this old was left by a killed process.
_STALE_LOCK_S = 2.0
_DIFF = ("diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")


@dataclass(frozen=True)
class Merge:
    tree: str
    """With conflicts, it holds the markers."""
    conflicts: tuple[str, ...]


class Git:
    def __init__(self, root: Path, outer: "Git | None" = None) -> None:
        """`outer` is the repository of which this one is a submodule."""
        self.root = root
        version = execute(root, ["version"]).decode().strip()
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
            raise UsageError(f"{version} is too old: it cannot merge without a checkout", "Install git 2.38 or later.")
        folders = execute(root, ["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"])
        self.git_dir, self.common_dir = (Path(os.fsdecode(line)).resolve() for line in folders.splitlines())
        listing = ["config", "--list", "--show-origin", "-z"]
        notes = outer.config.notes if outer else self.common_dir / "orchestrator-ignored-settings"
        self.config: TrustedConfig = TrustedConfig(
            lambda: os.fsdecode(execute(root, listing)), root, self.git_dir, self.common_dir, notes
        )
        self._flusher = Flusher(self.common_dir)
        # An id always names the same content. This many answers cover the commits that the lanes are working on.
        self._remembered = lru_cache(maxsize=64)(self._guarded)
        self._remembered_diff = lru_cache(maxsize=16)(self._diff)
        self._remembered_entries = lru_cache(maxsize=6)(self._entries)
        self._known = KnownCommits()
        self._ref_files = RefFiles(self.common_dir)
        self._submodules: dict[str, Git] = {}

    @property
    def promisor(self) -> str | None:
        """In a partial clone, the remote that has the rest."""
        is_origin = self.config.get("remote.origin.promisor") == "true"
        return "origin" if is_origin else self.config.get("extensions.partialclone")

    def run(self, *args: str, stdin: str | bytes | None = None, env: Mapping[str, str] | None = None) -> str:
        """A command's output, without its last newline."""
        return os.fsdecode(self._guarded(args, stdin, env)).removesuffix("\n")

    def resolve(self, rev: str) -> str | None:
        if commit := self._ref_files.branch_head(rev):
            return commit
        if self._ref_files.lacks(rev):
            return None
        # Git may have pruned a commit since we made it.
        if rev in self._known.made and os.path.exists(f"{self.common_dir}/objects/{rev[:2]}/{rev[2:]}"):
            return rev
        args = ["rev-parse", "--verify", "--quiet", "--end-of-options", f"{rev}^{{commit}}"]
        return self._guarded(args, fine=(0, 1)).decode().strip() or None

    def full_id(self, rev: str) -> str:
        return rev if ID.fullmatch(rev) else self.run("rev-parse", "--verify", "--end-of-options", f"{rev}^{{commit}}")

    def known_tree(self, commit: str) -> str | None:
        return self._known.trees.get(commit)

    def tree(self, commit: str) -> str:
        if tree := self.known_tree(commit):
            return tree
        tree = self.run("rev-parse", "--verify", "--end-of-options", f"{commit}^{{tree}}")
        if ID.fullmatch(commit):
            self._known.note_tree(commit, tree)
        return tree

    def trees(self, commits: Iterable[str]) -> dict[str, str]:
        """The tree of each, by one process at most. A commit that is not here is left out."""
        known = {commit: self._known.trees.get(commit) for commit in commits}
        if asked := [commit for commit, tree in known.items() if tree is None]:
            names = "".join(f"{commit}^{{tree}}\n" for commit in asked)
            answers = self.run("cat-file", "--batch-check=%(objectname)", stdin=names).split("\n")
            known.update(zip(asked, answers, strict=True))
        return {commit: tree for commit, tree in known.items() if tree and ID.fullmatch(tree)}

    def parents(self, commit: str) -> tuple[str, ...]:
        if made := self._known.made.get(commit):
            return made.parents
        return tuple(self.run("log", "-1", "--no-show-signature", "--format=%P", commit, "--").split())

    def message(self, commit: str) -> str:
        if made := self._known.made.get(commit):
            return made.message
        ask = self._remembered if ID.fullmatch(commit) else self._guarded
        return os.fsdecode(ask(("log", "-1", "--no-show-signature", "--format=%B", commit, "--"))).removesuffix("\n")

    def messages(self, commit: str, beyond: str) -> str:
        """Those in the history of `commit` and not of `beyond`, newest first."""
        if (line := self._known.line(commit, beyond)) is not None:
            return "\n".join(made.message for made in line)
        return self.run("log", "--topo-order", "--no-show-signature", "--format=%B", commit, f"^{beyond}", "--")

    def files(self, commit: str) -> list[str]:
        return list(self.entries(commit))

    def entries(self, commit: str) -> Mapping[str, str]:
        """Each path's mode, type and id."""
        ask = self._remembered_entries if ID.fullmatch(commit) else self._entries
        return ask(self._by_tree(commit))

    def _entries(self, commit: str) -> Mapping[str, str]:
        lines = os.fsdecode(self._guarded(["ls-tree", "-r", "-z", "--end-of-options", commit])).split("\0")[:-1]
        return {path: entry for entry, _, path in (line.partition("\t") for line in lines)}

    def read(self, commit: str, path: str) -> bytes | None:
        """A file's content, or a link's target. None for anything else."""
        if "\0" in path or path.startswith(("./", "../")):
            return None
        header, _, content = self._guarded(["cat-file", "--batch", "-z"], f"{commit}:{path}\0").partition(b"\n")
        return content[:-1] if re.fullmatch(rb"[0-9a-f]+ blob \d+", header) else None

    def changed(self, old: str, new: str) -> list[str]:
        """The paths that differ, with both names of a rename."""
        return os.fsdecode(self._about([*_DIFF, "-z", "--name-only"], old, new)).split("\0")[:-1]

    def lines_changed(self, old: str, new: str) -> tuple[int, int]:
        """Added and removed. A binary file has none."""
        return patches.count_lines(self.diff(old, new).values())

    def renames(self, old: str, new: str) -> dict[str, str]:
        """The new path of each file that was moved with at least half of its content."""
        listing = self._about([*_DIFF, "-M", "--diff-filter=R", "-z", "--name-status"], old, new)
        fields = os.fsdecode(listing).split("\0")
        return dict(zip(fields[1::3], fields[2::3], strict=True))

    def diff(self, old: str, new: str) -> dict[str, str]:
        """Each changed path's whole patch. A rename is a removal and an addition, so all new content shows."""
        ask = self._remembered_diff if ID.fullmatch(old) and ID.fullmatch(new) else self._diff
        return dict(ask(self._by_tree(old), self._by_tree(new)))

    def _diff(self, old: str, new: str) -> dict[str, str]:
        output = self._guarded([*patches.GIT_OPTIONS, *_DIFF, "-z", "--raw", "--patch", "--end-of-options", old, new])
        return patches.readable(output, self.root, self._guarded)

    def is_ancestor(self, a: str, b: str) -> bool:
        if ID.fullmatch(a) and self._known.shows_ancestor(a, b):
            return True
        ask = self._remembered if ID.fullmatch(a) and ID.fullmatch(b) else self._guarded
        return not ask(("rev-list", "-1", "--end-of-options", a, f"^{b}", "--"))

    def common_ancestor(self, a: str, b: str) -> str | None:
        return self._guarded(["merge-base", "--end-of-options", a, b], fine=(0, 1)).decode().strip() or None

    def merge_base(self, a: str, b: str) -> str:
        if base := self.common_ancestor(a, b):
            return base
        raise GitError(f"{a} and {b} have no history in common", "In a shallow clone, run `git fetch --unshallow`.")

    def fork_point(self, ref: str, commit: str) -> str | None:
        """The newest commit in `commit`'s history that `ref` has ever pointed at, as far as its reflog goes."""
        args = ["merge-base", "--fork-point", "--end-of-options", ref, commit]
        return self._guarded(args, fine=(0, 1)).decode().strip() or None

    def merge(self, ours: str, theirs: str) -> Merge:
        if theirs in self._known.made and self._known.shows_ancestor(ours, theirs):
            return Merge(self.tree(theirs), ())
        args = ["merge-tree", "--write-tree", "-z", "--name-only", "--end-of-options", ours, theirs]
        listing, unclean, messages = os.fsdecode(self._guarded(args, fine=(0, 1))).partition("\0\0")
        tree, *conflicts = listing.rstrip("\0").split("\0")
        if not ID.fullmatch(tree):
            raise GitError(f"git cannot merge {theirs} into {ours}: one of them is not a commit here")
        if unclean and not conflicts:
            # A folder that one side split in two conflicts without any one file doing so.
            conflicts = re.findall(r"([^\0]+)\0CONFLICT ?\([^\0]*\)\0", messages) or ["."]
        return Merge(tree, tuple(dict.fromkeys(conflicts)))

    def apply(self, base: str, commit: str, onto: str) -> Merge:
        """`onto` with what `commit` changed since `base` and nothing else, whatever their histories are."""
        if self.tree(base) == self.tree(onto):
            return Merge(self.tree(commit), ())
        env = {f"GIT_{role}_{part}": "orchestrator" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
        # Before 2.40 git cannot be told a merge's base, so both sides become its children.
        ours, theirs = (
            self.run("commit-tree", "--no-gpg-sign", "-p", base, "-m", "Scratch", self.tree(side), env=env)
            for side in (commit, onto)
        )
        return self.merge(ours, theirs)

    def merge_files(self, ours: Path, base: Path, theirs: Path, *, marker_size: int) -> None:
        """Write the merge into `ours`. Each conflict shows the base's lines too."""
        args = ["merge-file", "--diff3", f"--marker-size={marker_size}", str(ours), str(base), str(theirs)]
        # Its status is the number of conflicts.
        self._guarded(args, fine=range(128))

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        """A commit on no branch, by the user, and signed if they sign theirs."""
        env = {}
        for role in ("author", "committer"):
            for part, fallback in (("name", "orchestrator"), ("email", "orchestrator@localhost")):
                variable = f"GIT_{role}_{part}".upper()
                chosen = self.config.get(f"{role}.{part}") or self.config.get(f"user.{part}")
                env[variable] = os.environ.get(variable) or chosen or fallback
        signed = (self.config.get("commit.gpgsign") or "").lower() in ("true", "yes", "on", "1")
        options = [*(["-S"] if signed else []), *(word for parent in parents for word in ("-p", parent))]
        text = message.replace("\0", "").rstrip("\n").encode(errors="replace") + b"\n"
        try:
            commit = self.run("commit-tree", *options, tree, stdin=text, env=env)
        except GitError as error:
            if not signed:
                raise
            raise SetupFault(error.message, "Unlock the signing key, then run the same command again.") from None
        self._flusher.objects()
        if ID.fullmatch(tree):
            self._known.note_tree(commit, tree)
        if all(map(ID.fullmatch, parents)):
            self._known.note_made(commit, MadeCommit(tuple(dict.fromkeys(parents)), os.fsdecode(text)))
        return commit

    def move(self, ref: str, new: str, old: str | None) -> bool:
        """Move a ref if it is at `old`, or make it if `old` is None. False if it was elsewhere."""
        self._flush_objects_of(new)
        try:
            self._update([ref], f"update {ref}\0{new}\0{old or '0' * len(new)}\0")
        except GitError:
            if self.resolve(ref) == old:
                raise
            return False
        return True

    def set_ref(self, ref: str, commit: str) -> None:
        self._flush_objects_of(commit)
        self._update([ref], f"update {ref}\0{commit}\0\0")

    def delete_refs(self, refs: Iterable[str]) -> None:
        if names := sorted(set(refs)):
            self._update(names, "".join(f"delete {ref}\0\0" for ref in names))

    def refs(self, prefix: str) -> dict[str, str]:
        """The commit of each ref whose full name starts with `prefix`."""
        if (listed := self._ref_files.under(prefix)) is not None:
            return listed
        lines = self.run("for-each-ref", "--format=%(refname) %(objectname)", f"{prefix}*", f"{prefix}*/**")
        return {ref: commit for ref, _, commit in (line.partition(" ") for line in lines.split("\n") if line)}

    def may_have_refs(self, prefix: str) -> bool:
        """False only if no ref starts with this. It starts no process."""
        return not self._ref_files.lacks(prefix)

    def checked_out(self, branch: str) -> Path | None:
        """The worktree where a branch is checked out, or is being rebased or bisected."""
        ref = f"refs/heads/{branch.removeprefix('refs/heads/')}"
        if self._ref_files.is_in_no_worktree(ref):
            return None
        for entry in self.run("worktree", "list", "--porcelain", "-z").split("\0\0")[:-1]:
            first, *fields = entry.split("\0")
            path = Path(first.removeprefix("worktree "))
            if f"branch {ref}" in fields and not any(field.startswith("prunable") for field in fields):
                return path
            for name in BUSY_NOTES:
                with suppress(OSError):
                    named = os.fsdecode((git_dir_of(path) / name).read_bytes()).strip()
                    if ref in (named, f"refs/heads/{named}"):
                        return path
        return None

    def remote_url(self, name: str) -> str | None:
        """As configured, before any `insteadOf`."""
        return self.config.get(f"remote.{name}.url")

    def submodule(self, path: str) -> "Git | None":
        """The repository of a submodule, if the user has it checked out."""
        if path not in self._submodules and (self.root / path / ".git").exists():
            with suppress(GitError):
                inner = Git(self.root / path, self)
                if inner.common_dir != self.common_dir:
                    self._submodules[path] = inner
        return self._submodules.get(path)

    def _about(self, args: Sequence[str], *commits: str) -> bytes:
        ask = self._remembered if all(map(ID.fullmatch, commits)) else self._guarded
        return ask((*args, "--end-of-options", *map(self._by_tree, commits)))

    def _by_tree(self, commit: str) -> str:
        """Its tree where that is known, so that two commits of one tree share an answer."""
        return self._known.trees.get(commit, commit)

    def _flush_objects_of(self, commit: str) -> None:
        """Before a ref names it. `commit` has flushed those that it made."""
        if commit not in self._known.made:
            self._flusher.objects()

    def _update(self, refs: Sequence[str], commands: str) -> None:
        # Without --no-deref, a ref of ours that an agent made symbolic would move the user's branch.
        args = ("update-ref", "--no-deref", "-z", "--stdin")
        try:
            self.run(*args, stdin=commands)
        except GitError as error:
            if ".lock" not in error.message:
                raise
            for lock in (self.common_dir / f"{ref}.lock" for ref in refs if "orchestrator/" in ref):
                with suppress(FileNotFoundError):
                    made = lock.stat().st_mtime
                    time.sleep(min(_STALE_LOCK_S, max(0, made + _STALE_LOCK_S - time.time())))
                    if lock.stat().st_mtime == made:
                        lock.unlink()
            self.run("-c", "core.packedRefsTimeout=2000", *args, stdin=commands)
        self._flusher.refs(refs)

    def _guarded(
        self,
        args: Sequence[str],
        stdin: str | bytes | None = None,
        env: Mapping[str, str] | None = None,
        fine: Sequence[int] = (0,),
    ) -> bytes:
        with pausing_when_full(self.common_dir):
            settings = [*_settings_in(os.environ), *self.config.overrides(args), *_settings_in(env or {})]
        env = {**(env or {}), "GIT_CONFIG_COUNT": str(len(settings))}
        for number, (key, value) in enumerate(settings):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return execute(self.root, args, stdin, env, fine, [self.common_dir])


def _settings_in(env: Mapping[str, str]) -> list[Setting]:
    count = int(env.get("GIT_CONFIG_COUNT") or 0)
    return [(env[f"GIT_CONFIG_KEY_{number}"], env[f"GIT_CONFIG_VALUE_{number}"]) for number in range(count)]
