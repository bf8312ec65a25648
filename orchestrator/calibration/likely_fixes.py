"""Puts first the commits that most likely mend a regression, by what their authors wrote. Blocking."""

import re
from collections.abc import Mapping, Sequence

from orchestrator.core.paths.changelogs import is_changelog
from orchestrator.git.repository import Git

_LIKELIEST_FIRST = [
    re.compile(words, re.IGNORECASE)
    for words in (
        r"regress(?!ion[ -]test)",
        r"\b(regress|again\b|restor|revert|broke|introduced|used to|any ?more|no longer|since v?\d|backwards?.compat)",
        r"\b(fix|bug|crash|don't|do not|prevent|avoid|correct)",
    )
]
# A commit counts as one step less likely for each such time of its age: it may need older tools than today's.
_STEP_S = 4 * 365 * 24 * 3600


def likeliest_first(git: Git, files: Mapping[str, Sequence[str]]) -> list[str]:
    """`files` has each commit's paths. Equals keep their order."""
    if not files:
        return []
    listed = "".join(f"{commit}\n" for commit in files)
    log = ["log", "--no-walk", "--stdin", "--no-show-signature"]
    said = _by_commit(git.run(*log, "--format=%x01%H%n%B", stdin=listed))
    changelogs = sorted({f":(literal){path}" for paths in files.values() for path in paths if is_changelog(path)})
    if changelogs:
        patches = ["--format=%x01%H", "--patch", "--unified=0", "--no-color", "--no-ext-diff", "--no-textconv"]
        for commit, patch in _by_commit(git.run(*log, *patches, "--", *changelogs, stdin=listed)).items():
            said[commit] += "".join(re.findall(r"\n\+(?!\+\+).*", patch))

    dated = (line.split() for line in git.run(*log, "--format=%H %ct", stdin=listed).splitlines())
    times = {commit: int(time) for commit, time in dated}
    newest = max(times.values())

    def rank(commit: str) -> int:
        found = (number for number, words in enumerate(_LIKELIEST_FIRST) if words.search(said[commit]))
        return next(found, len(_LIKELIEST_FIRST)) + (newest - times[commit]) // _STEP_S

    return sorted(files, key=rank)


def _by_commit(log: str) -> dict[str, str]:
    return dict(re.findall(r"\x01([0-9a-f]{40,64})\n((?:(?!\x01[0-9a-f]{40}).)*)", f"{log}\n", re.DOTALL))
