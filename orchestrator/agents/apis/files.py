"""The file tools. They run in our process, outside the sandbox, so they keep to the worktree by themselves."""

import difflib
from pathlib import Path

from orchestrator.core.disk import write_whole

# No source file comes near it, and a file is read whole into memory.
_LARGEST_BYTES = 20_000_000
# A longer line is minified code or data.
_LINE_CHARS = 2000


class ToolError(Exception):
    """The model's mistake, worded so that it can do better."""


def read(root: Path, most_chars: int, path: str, start_line: int = 1, lines: int = 400) -> str:
    file = _inside(root, path)
    if file.is_dir():
        rows = sorted(entry.name + "/" * entry.is_dir() for entry in file.iterdir() if entry.name != ".git")
    else:
        text = _text(file, path).replace("\r\n", "\n")
        rows = text.removesuffix("\n").split("\n") if text else []
    if start_line > len(rows):
        return f"{path} has {len(rows)} lines." if rows else f"{path} is empty."
    shown: list[str] = []
    for number, row in enumerate(rows[start_line - 1 : start_line - 1 + lines], start_line):
        line = f"{number}\t{row[:_LINE_CHARS]}{' […]' * (len(row) > _LINE_CHARS)}"
        most_chars -= len(line) + 1
        if shown and most_chars < 0:
            break
        shown.append(line)
    if (last := start_line + len(shown) - 1) < len(rows):
        shown.append(f"[Lines {start_line} to {last} of {len(rows)}. Go on with start_line={last + 1}.]")
    return "\n".join(shown)


def edit(root: Path, path: str, old: str, new: str, everywhere: bool = False) -> str:
    file = _inside(root, path)
    text = _text(file, path)
    if "\r\n" in text and text.count("\r\n") == text.count("\n"):  # `read` shows no carriage returns.
        old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
    *before, _ = text.split(old)
    if not before:
        raise ToolError(f"`old` is not in {path}. It must match exactly, white space too.{_nearest(text, old)}")
    starts = [old.join(before[:count]).count("\n") + 1 for count in range(1, min(len(before), 10) + 1)]
    where = ", ".join(map(str, starts))
    if len(before) > 1 and not everywhere:
        raise ToolError(
            f"`old` is in {path} {len(before)} times, at lines {where}. Give more lines, or set `everywhere`."
        )
    _replace(file, text.replace(old, new))
    return f"Edited {path} at line {where}."


def write(root: Path, path: str, content: str) -> str:
    file = _inside(root, path)
    if file.is_dir():
        raise ToolError(f"{path} is a folder.")
    _replace(file, content)
    return f"Wrote {path}."


def _inside(root: Path, path: str) -> Path:
    root = root.resolve()
    file = (root / path).resolve()
    if not file.is_relative_to(root):
        raise ToolError(f"{path} is outside the repository. Give a path from its root.")
    if any(part.casefold() == ".git" for part in file.relative_to(root).parts):
        raise ToolError(f"{path} is git's own, and closed to you.")
    return file


def _text(file: Path, path: str) -> str:
    if not file.is_file():
        raise ToolError(f"there is no file {path}. `search` with no pattern lists files.")
    if file.stat().st_size > _LARGEST_BYTES:
        raise ToolError(f"{path} is too large to open. Use `search`.")
    content = file.read_bytes()
    if b"\0" in content[:8000]:
        raise ToolError(f"{path} is a binary file.")
    return content.decode(errors="surrogateescape")


def _replace(file: Path, text: str) -> None:
    """By a new file, since the old one may be a hard link into a package manager's cache."""
    write_whole(file, text.encode(errors="surrogateescape"))


def _nearest(text: str, old: str) -> str:
    """The lines that `old` was probably meant to be."""
    wanted = old.strip("\r\n").split("\n")
    telling = max(wanted, key=lambda line: len(line.strip()))
    rows = text.split("\n")
    bare = [row.strip()[:200] for row in rows]
    found = difflib.get_close_matches(telling.strip()[:200], set(bare), 1)
    if not found:
        return ""
    offset, alike = wanted.index(telling), {line.strip()[:200] for line in wanted}
    starts = (max(number - offset, 0) for number, row in enumerate(bare) if row == found[0])
    start = max(starts, key=lambda at: len(alike.intersection(bare[at : at + len(wanted)])))
    shown = enumerate(rows[start : start + min(len(wanted), 30)], start + 1)
    return " The nearest lines are:\n" + "\n".join(f"{number}\t{row[:_LINE_CHARS]}" for number, row in shown)
