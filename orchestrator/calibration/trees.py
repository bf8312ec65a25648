"""The trees of a case, with and without its fix. They are made afresh from two commits, and get no ref. Blocking."""

import tempfile
from functools import cached_property, lru_cache
from pathlib import Path

from orchestrator.calibration.comments import without_telling_comments
from orchestrator.calibration.records import Case
from orchestrator.core.paths.changelogs import is_changelog
from orchestrator.core.paths.file_kinds import of_kind
from orchestrator.core.settings import Settings
from orchestrator.git.grafting import with_content, with_contents, with_files
from orchestrator.git.repository import Git
from orchestrator.proof.hunks import undone_hunks


@lru_cache(maxsize=4)
def without_changelogs(git: Git, base: str, issues: str) -> str:
    """The base's tree with no account of past fixes. A changelog is emptied, since a build may want to read it."""
    tree = _without_issues(git, base, issues)
    changelogs = [path for path, entry in git.entries(tree).items() if is_changelog(path) and entry.startswith("100")]
    return with_contents(git, tree, dict.fromkeys(changelogs, b""))


def regression_trees(git: Git, case: Case, issues: str) -> tuple[str, str, str]:
    """Before the commit, as its author wrote it, and with its later fix."""
    before, after = (_without_issues(git, commit, issues) for commit in (git.parents(case.commit)[0], case.commit))
    return before, after, git.tree(case.base)


def _without_issues(git: Git, commit: str, issues: str) -> str:
    folder = f"{issues.removeprefix('./').rstrip('/')}/"
    return with_files(git, commit, [path for path in git.entries(commit) if path.startswith(folder)], git.run("mktree"))


class Trees:
    """Each tree is the base's, but for the files of one past commit."""

    def __init__(self, git: Git, settings: Settings, base: str, commit: str) -> None:
        self._git, self._parent = git, git.full_id(f"{commit}^")
        changed = [path for path in git.changed(self._parent, commit) if not is_changelog(path)]
        self.source = of_kind("source", changed, settings.proof.tests)
        self.tests = of_kind("test", changed, settings.proof.tests)
        self._prose = of_kind("prose", changed, settings.proof.tests)
        self._reverted = git.apply(commit, self._parent, base)
        self.fixed = without_changelogs(git, base, settings.forge.issues)
        """With the fix and its tests."""

    @property
    def reverts_cleanly(self) -> bool:
        return set(self.source).isdisjoint(self._reverted.conflicts)

    @cached_property
    def undone(self) -> str:
        """Without the fix, and with its tests."""
        return with_files(self._git, self.fixed, self.source, self._reverted.tree)

    @cached_property
    def broken(self) -> str:
        """Without the fix, its tests and its prose. Such a file that does not revert cleanly is as it was before."""
        others = {*self.tests, *self._prose}
        tree = with_files(self._git, self.undone, others, self._reverted.tree)
        return with_files(self._git, tree, others.intersection(self._reverted.conflicts), self._parent)

    @cached_property
    def untested(self) -> str:
        """With the fix, and without its tests."""
        return with_files(self._git, self.broken, self.source, self.fixed)

    @cached_property
    def hunks(self) -> list[tuple[str, bytes]]:
        """For each hunk of the fix, its file without it. A file that the fix adds or removes has none."""
        return [
            (path, hunk.content)
            for path, (old, new) in self._quiet.items()
            if old is not None and new is not None
            for hunk in undone_hunks(path, old, new)
        ]

    def lacking(self, hunk: int, tree: str) -> str:
        return with_content(self._git, tree, *self.hunks[hunk])

    def sound_change(self, case: Case) -> tuple[str, str]:
        """The trees before and with the fix, which has its comments and lacks its tests."""
        if not case.outdates_tests:
            return self.broken, self.untested
        nothing = self._git.run("mktree")
        before, after = (with_files(self._git, tree, self.tests, nothing) for tree in (self.broken, self.untested))
        return before, after

    def defective_change(self, case: Case) -> tuple[str, str]:
        """The trees before and with the defect. Neither has a comment that explains the code which the defect lacks."""
        before, sound = self.sound_change(case)
        if case.needed_hunk is None:
            quiet = {path: new for path, (_, new) in self._quiet.items() if new is not None}
            return with_contents(self._git, sound, quiet), before
        path, lacking = self.hunks[case.needed_hunk]
        return before, with_content(self._git, sound, path, self._commented(path, lacking))

    def _commented(self, path: str, lacking: bytes) -> bytes:
        """With the fix's comments back, but for those that touch the missing hunk."""
        versions = [lacking, self._quiet[path][1], self._git.read(self.fixed, path)]
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, name) for name in ("lacking", "quiet", "commented")]
            for file, content in zip(files, versions, strict=True):
                file.write_bytes(content or b"")
            self._git.run("merge-file", "--ours", *map(str, files))
            return files[0].read_bytes()

    @cached_property
    def _quiet(self) -> dict[str, tuple[bytes | None, bytes | None]]:
        """Each source file without and with the fix, less the comments that would tell which is which."""
        versions = {}
        for path in self.source:
            old, new = self._git.read(self.undone, path), self._git.read(self.fixed, path)
            quiet_old, quiet_new = without_telling_comments(path, old or b"", new or b"")
            versions[path] = (None if old is None else quiet_old, None if new is None else quiet_new)
        return versions
