"""Files that most recent commits touch, such as a changelog. Leaves will meet there, though no issue names them."""

from collections import Counter

from orchestrator.gates.made_files import made_by
from orchestrator.runs.survey import Survey

_RECENT = 50
# Fewer commits than this show no habit.
_ENOUGH = 5
_SHOWN = 5


def hot_file_warnings(surveyed: Survey) -> list[str]:
    options = ["--no-merges", "--min-parents=1", "--no-renames", "--no-show-signature", "--name-only", "-z"]
    log = surveyed.git.run("log", f"-{_RECENT}", *options, "--format=tformat:/", surveyed.target.head(), "--")
    # No path ends in a slash, so one sets the commits apart.
    commits = [set(names.removeprefix("\n").split("\0")) - {""} for names in log.split("/\0")[1:]]
    if len(commits) < _ENOUGH:
        return []
    counts = Counter(path for paths in commits for path in sorted(paths) if path in surveyed.tree.files)
    hot = [(path, count) for path, count in counts.most_common() if count > len(commits) / 2]
    return [
        f"{count} of the last {len(commits)} commits change {path}, so leaves may conflict there and be repaired one "
        "after the other. If it is a list of lines, give it `merge=union` in .gitattributes, or use a file an entry."
        for path, count in hot[:_SHOWN]
        if not _merges_by_itself(surveyed, path)
    ]


def _merges_by_itself(surveyed: Survey, path: str) -> bool:
    """Whether git keeps both sides' lines, or an `[after_edit]` command makes the file again."""
    if made_by(surveyed.project.settings.after_edit_commands(), [path]):
        return True
    return surveyed.git.run("check-attr", "-z", "merge", "--", path).split("\0")[2] == "union"
