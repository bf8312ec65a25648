"""Globs of `*` and `**`: which paths one matches, and whether two could ever match the same file.

Every other character stands for itself, so `app/[id]/*.tsx` means what it says, and `*` matches dotfiles.
Globs come from issue text, so matching never backtracks; wcmatch's expressions do, and it cannot compare two globs.
"""

import re
from functools import lru_cache


def tidy(glob: str) -> str:
    """The form that the other functions expect: `**` is a whole segment, and never the last."""
    parts: list[str] = []
    for part in glob.split("/"):
        if part.startswith("**."):  # People write `src/**.py` for `src/**/*.py`.
            parts += ["**", part[1:]]
        elif part != "**" or parts[-1:] != ["**"]:
            parts.append(part)
    parts = [part if part == "**" else re.sub(r"\*+", "*", part) for part in parts]
    return "/".join([*parts, "*"] if parts[-1] == "**" else parts)


def root(glob: str) -> str:
    """The folder, with its last slash, that holds everything the glob matches."""
    fixed = glob.partition("*")[0]
    return fixed[: fixed.rfind("/") + 1]


def matches(glob: str, path: str) -> bool:
    return _expression(glob).fullmatch(path + "/") is not None


@lru_cache(maxsize=8192)
def intersect(ours: str, theirs: str) -> bool:
    """Whether some path, existing or not, matches both."""
    if not _names_intersect(ours.rpartition("/")[2], theirs.rpartition("/")[2]):
        return False
    left, right = [*ours.split("/"), ""], [*theirs.split("/"), ""]
    todo, seen = [(0, 0)], set()
    while todo:
        i, j = place = todo.pop()
        if place in seen:
            continue
        seen.add(place)
        if not left[i] and not right[j]:
            return True
        if "**" in (left[i], right[j]):
            # It ends here, or it swallows the other side's segment.
            todo += [(i + 1, j)] if left[i] else []
            todo += [(i, j + 1)] if right[j] else []
        elif left[i] and right[j] and _names_intersect(left[i], right[j]):
            todo.append((i + 1, j + 1))
    return False


def _names_intersect(ours: str, theirs: str) -> bool:
    if "*" not in ours or "*" not in theirs:
        return matches(ours, theirs) if "*" in ours else matches(theirs, ours)
    # With a star on each side the middles always fit, so only the two ends can disagree.
    (head, *_, tail), (other_head, *_, other_tail) = ours.split("*"), theirs.split("*")
    return (head.startswith(other_head) or other_head.startswith(head)) and (
        tail.endswith(other_tail) or other_tail.endswith(tail)
    )


@lru_cache(maxsize=8192)
def _expression(glob: str) -> re.Pattern[str]:
    runs = [""]
    for part in glob.split("/"):
        if part == "**":
            runs.append("")
        else:
            runs[-1] += _spaced([re.escape(piece) for piece in part.split("*")], "[^/]") + "/"
    return re.compile(_spaced(runs, "(?:[^/]++/)"))


def _spaced(pieces: list[str], filler: str) -> str:
    """The pieces with any amount of filler between them. The first fit of a middle piece is as good as any."""
    if len(pieces) == 1:
        return pieces[0]
    first, *middle, last = pieces
    return first + "".join(f"(?>{filler}*?{piece})" for piece in middle) + f"{filler}*{last}"
