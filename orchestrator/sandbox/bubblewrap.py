"""Runs a command under bubblewrap, in a root that holds only what its view lists."""

import os
from pathlib import Path

from orchestrator.sandbox.opening import Opening
from orchestrator.sandbox.view import View, real

# Without --cap-drop, a command started by root could mount the hidden folders back.
ISOLATION = ("--dev", "/dev", "--proc", "/proc", "--unshare-all", "--cap-drop", "ALL", "--die-with-parent")
_ROOT = Path("/")


def bubblewrap_argv(program: str, command: str, worktree: Path, view: View, opening: Opening) -> list[str]:
    view = view.with_places(dict.fromkeys(opening.mounts, "write"))
    sources = {real(seen_at): folder for seen_at, folder in opening.mounts.items()}
    argv = [program]
    if _ROOT in view.places:
        argv += _mount(view, _ROOT, _ROOT)
    argv += [*ISOLATION, "--new-session"]
    if opening.network:
        argv.append("--share-net")
    for path in sorted({*view.places, *view.links} - {_ROOT}, key=lambda path: (len(path.parts), path)):
        if path in view.places:
            argv += _mount(view, path, sources.get(path, path))
        elif view.access_to(path) == "hidden":
            argv += ["--symlink", view.links[path], str(path)]
    if _ROOT not in view.places:
        argv += ["--remount-ro", "/"]
    return [*argv, "--setenv", "TMPDIR", "/tmp", "--chdir", str(worktree), "--", "/bin/sh", "-c", command]


def _mount(view: View, path: Path, source: Path) -> list[str]:
    match view.places[path]:
        case "write":
            return ["--bind-try", str(source), str(path)]
        case "read":
            return ["--ro-bind-try", str(source), str(path)]
    if path.is_file():
        return ["--ro-bind", os.devnull, str(path)]
    return ["--tmpfs", str(path)]
