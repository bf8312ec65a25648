"""Runs a command under bubblewrap, in a root that holds only what its view lists."""

import os
import subprocess
import uuid
from functools import cache
from pathlib import Path

from orchestrator.core.disk import remove
from orchestrator.sandbox.opening import Mount, Opening
from orchestrator.sandbox.view import View, real

# Without --cap-drop, a command started by root could mount the hidden folders back.
ISOLATION = ("--dev", "/dev", "--proc", "/proc", "--unshare-all", "--cap-drop", "ALL", "--die-with-parent")
_ROOT = Path("/")


def bubblewrap_argv(program: str, command: str, worktree: Path, view: View, opening: Opening) -> list[str]:
    view = view.with_places(dict.fromkeys(opening.mounts, "write"))
    mounts = {real(seen_at): mount for seen_at, mount in opening.mounts.items()}
    argv = [program]
    if _ROOT in view.places:
        argv += _place(view, _ROOT)
    argv += [*ISOLATION, "--new-session"]
    if opening.network:
        argv.append("--share-net")
    for path in sorted({*view.places, *view.links} - {_ROOT}, key=lambda path: (len(path.parts), path)):
        if path in mounts:
            argv += _mount(mounts[path], path)
        elif path in view.places:
            argv += _place(view, path)
        elif view.access_to(path) == "hidden":
            argv += ["--symlink", view.links[path], str(path)]
    if _ROOT not in view.places:
        argv += ["--remount-ro", "/"]
    return [*argv, "--setenv", "TMPDIR", "/tmp", "--chdir", str(worktree), "--", "/bin/sh", "-c", command]


@cache
def can_overlay(program: str, folder: Path) -> bool:
    """It takes bubblewrap 0.11, Linux 5.11, and a file system under `folder` that is no overlay itself. Blocking."""
    trial = folder / f"overlay-{uuid.uuid4().hex}"
    try:
        for name in ("below/old", "top", "work", "ending"):
            (trial / name).mkdir(parents=True)
        mount = Mount(trial / "top", (trial / "below",), trial / "work")
        # A command may start while the last one's overlay is still being unmounted. `overlay.index=on` forbids that.
        overlay = [*_mount(mount, trial / "ending"), *_mount(mount, trial)]
        command = ["/bin/sh", "-c", "rmdir old && mkdir old"]
        argv = [program, "--ro-bind", "/", "/", *ISOLATION, *overlay, "--chdir", str(trial), "--", *command]
        subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=True)
        return os.getxattr(trial / "top/old", "user.overlay.opaque") == b"y"
    except (OSError, subprocess.SubprocessError):
        return False
    finally:
        remove(trial)


def _mount(mount: Mount, path: Path) -> list[str]:
    if not mount.below:
        return ["--bind", str(mount.folder), str(path)]
    layers = [word for folder in mount.below for word in ("--overlay-src", str(folder))]
    return [*layers, "--overlay", str(mount.folder), str(mount.work), str(path)]


def _place(view: View, path: Path) -> list[str]:
    match view.places[path]:
        case "write":
            return ["--bind-try", str(path), str(path)]
        case "read":
            return ["--ro-bind-try", str(path), str(path)]
    if path.is_file():
        return ["--ro-bind", os.devnull, str(path)]
    return ["--tmpfs", str(path)]
