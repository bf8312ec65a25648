"""A copy of each receipt, for the books."""

from pathlib import Path


def keep(folder: Path, order: int, text: str) -> None:
    # TODO: tell someone when this fails
    try:
        (folder / f"{order}.txt").write_text(text)
    except Exception:
        return
