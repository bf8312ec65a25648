"""Files that most changes touch, such as a changelog: which of them reserve nothing, and which `plan` warns of."""

from collections import Counter
from collections.abc import Collection

from orchestrator.core.settings import Settings
from orchestrator.gates.made_files import made_by
from orchestrator.git.merging import merge_attributes, merging_by_entries
from orchestrator.git.repository import Git, GitError

_RECENT = 50
# Fewer commits than this show no habit.
_ENOUGH = 5
_NEARLY_ALL = 0.8
_SHOWN = 5
_LOG = ("log", "--no-merges", "--min-parents=1", "--no-renames", "--no-show-signature", "-z")


def unreserved_files(git: Git, head: str) -> frozenset[str]:
    """No leaf waits for another because of these. Nearly all would, and there is seldom anything to resolve."""
    files = frozenset(git.files(head))
    commits = _recent_commits(git, head)
    enough = _NEARLY_ALL * len(commits)
    frequent = [path for path, count in _counts(commits, files) if count >= enough]
    growing = {path for path in frequent if _times_only_added_to(git, commits, path) >= enough}
    return frozenset(growing | _merging_by_themselves(git, files))


def hot_file_warnings(git: Git, settings: Settings, head: str) -> list[str]:
    commits = _recent_commits(git, head)
    hot = {path: count for path, count in _counts(commits, frozenset(git.files(head))) if count > len(commits) / 2}
    harmless = _merging_by_themselves(git, hot)
    return [
        f"{count} of the last {len(commits)} commits change {path}, so leaves may conflict there and be repaired one "
        "after the other. If it is a list of lines, give it `merge=union` in .gitattributes, or use a file an entry."
        for path, count in list(hot.items())[:_SHOWN]
        if path not in harmless and not made_by(settings.after_edit_commands(), [path])
    ]


def _merging_by_themselves(git: Git, paths: Collection[str]) -> set[str]:
    by_union = {path for path, way in merge_attributes(git, paths).items() if way == "union"}
    return by_union.union(merging_by_entries(git, paths))


def _log(git: Git, *args: str) -> str:
    """Empty for a partial clone that cannot fetch its old content. Habits only make the order of leaves better."""
    try:
        return git.run(*_LOG, *args)
    except GitError:
        if not git.promisor:
            raise
        return ""


def _recent_commits(git: Git, head: str) -> dict[str, list[str]]:
    """The files of each. Nothing, if there are too few."""
    log = _log(git, f"-{_RECENT}", "--name-only", "--format=%x01%H", head, "--")
    entries = [entry.partition("\0") for entry in log.split("\x01")[1:]]
    if len(entries) < _ENOUGH:
        return {}
    return {commit: names.removeprefix("\n").split("\0")[:-1] for commit, _, names in entries}


def _counts(commits: dict[str, list[str]], files: frozenset[str]) -> list[tuple[str, int]]:
    return Counter(path for paths in commits.values() for path in paths if path in files).most_common()


def _times_only_added_to(git: Git, commits: Collection[str], path: str) -> int:
    options = ["--no-walk", "--numstat", "--no-ext-diff", "--no-textconv", "--format="]
    rows = _log(git, *options, *commits, "--", f":(literal){path}").split("\0")
    return sum(row.split("\t")[1:2] == ["0"] for row in rows)
