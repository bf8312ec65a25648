"""The folders that the programs on PATH need, so that they still run where home is hidden."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

# Parts of home that toolchains use though PATH does not lead there. `~/.cargo` itself holds a registry token.
_IN_HOME = (".rustup", ".cargo/registry", ".cargo/git", ".local/lib", ".local/share/uv/python", ".tool-versions")
# One of these beside a `bin` makes their folder an installation: a venv, a Node or Python prefix, pyenv, asdf, mise.
_SIGNS = ("pyvenv.cfg", "lib", "libexec", "versions", "installs")
# These hold thousands of links, and none into a home.
_SYSTEM = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
_MOST_LINKS = 16


def toolchains(search_path: str, private: Collection[Path]) -> set[Path]:
    """No folder in the answer is one of `private`, or holds one."""
    home = Path.home()

    def is_narrow(folder: Path) -> bool:
        return not any(place.is_relative_to(folder.resolve()) for place in [*private, (home / ".local").resolve()])

    def installation(folder: Path) -> Path:
        prefix = folder.parent
        is_one = prefix.name == "node_modules" or any(os.path.exists(prefix / sign) for sign in _SIGNS)
        return prefix if folder.name in ("bin", ".bin", "shims") and is_one and is_narrow(prefix) else folder

    found = {home / name for name in _IN_HOME}
    for folder in {Path(entry) for entry in search_path.split(":") if entry.startswith("/") and entry not in _SYSTEM}:
        found.add(installation(folder))
        with suppress(OSError):
            for base in re.findall(r"(?m)^home *= *(/.*)$", (folder.parent / "pyvenv.cfg").read_text()):
                found.add(installation(Path(base)))
        with suppress(OSError):
            for program in (target for link in folder.iterdir() for target in _targets(link)):
                found.add(installation(program.parent) if program.parent.name == "bin" else program)
    return {path for path in found if os.path.exists(path) and is_narrow(path)}


def _targets(link: Path) -> Iterator[Path]:
    """Each step of a link that leads to a program."""
    if os.path.islink(link) and os.path.isfile(link) and os.access(link, os.X_OK):
        for _ in range(_MOST_LINKS):
            yield (link := Path(os.path.normpath(link.parent.resolve() / link.readlink())))
            if not link.is_symlink():
                return
