"""The git settings under which a worktree holds exactly its commit. The clone's own are about the user's folder."""

import tempfile
from functools import cache
from pathlib import Path


@cache
def exact_settings(folder: Path) -> dict[str, str]:
    """For worktrees on the file system of `folder`. Only the repository's own attributes convert line endings."""
    with tempfile.TemporaryDirectory(dir=folder) as name:
        file, link = Path(name, "probe"), Path(name, "link")
        file.touch()
        can = {
            "core.filemode": _keeps_mode(file, 0o755) and _keeps_mode(file, 0o644),
            "core.symlinks": _makes_link(link),
            "core.ignorecase": Path(name, "PROBE").exists(),
        }
    endings = {"core.autocrlf": "false", "core.safecrlf": "false", "core.eol": "lf"}
    return {key: str(value).lower() for key, value in can.items()} | endings


def _keeps_mode(file: Path, mode: int) -> bool:
    try:
        file.chmod(mode)
    except OSError:
        return False
    return file.stat().st_mode & 0o100 == mode & 0o100


def _makes_link(link: Path) -> bool:
    try:
        link.symlink_to("probe")
    except OSError:
        return False
    return True
