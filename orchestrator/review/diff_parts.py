"""A diff in parts that each fit a prompt. Together they hold every character of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class DiffPart:
    files: tuple[str, ...]
    text: str
    generated: bool = False
    """It holds only files that a program wrote."""


def split(patches: Mapping[str, str], limit: int) -> list[DiffPart]:
    """Whole files where they fit, and a larger file in pieces."""
    parts: list[DiffPart] = []
    for path, patch in patches.items():
        for piece in _pieces(path, patch if patch.endswith("\n") else patch + "\n", limit):
            if parts and len(parts[-1].text) + len(piece) <= limit:
                parts[-1] = DiffPart(tuple(dict.fromkeys([*parts[-1].files, path])), parts[-1].text + piece)
            else:
                parts.append(DiffPart((path,), piece))
    return parts


def about(parts: list[DiffPart], file: str) -> str:
    """The diff for someone who judges one finding: all of it if it is one part, else the part that has its file."""
    if len(parts) <= 1:
        return "".join(part.text for part in parts)
    holding = [part for part in parts if file in part.files] or parts
    shown = next((part for part in holding if part.generated and file in part.files), holding[0])
    return f"(One of {len(parts)} parts of a large diff. Read the files for the rest.)\n{shown.text}"


def _pieces(path: str, patch: str, limit: int) -> Iterator[str]:
    start = 0
    while start < len(patch):
        end = start + limit
        if end < len(patch):
            end = patch.rfind("\n", start, end) + 1 or end
        yield (f"(the diff of {path}, continued)\n" if start else "") + patch[start:end]
        start = end
