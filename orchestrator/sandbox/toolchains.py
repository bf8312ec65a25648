"""The folders that the programs on PATH need, so that they still run where home is hidden."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

# Parts of home that toolchains use though PATH does not lead there. `~/.cargo` itself holds a registry token.
_IN_HOME = (".rustup", ".cargo/registry", ".cargo/git", ".local/lib", ".local/share/uv/python", ".tool-versions")
# One of these beside a `bin` makes their folder an installation: a venv, a Node or Python prefix, pyenv, asdf, mise.
_SIGNS = ("pyvenv.cfg", "lib", "libexec", "versions", "installs")
# What an installation's programs need of it. The rest may be a project's `.env`, or a token in `etc/npmrc`.
_PARTS = (
    *("bin", "sbin", "shims", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"),
    *("versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d"),
    *("conda-meta", "*-conda-linux-gnu", "compiler_compat", "ssl/*cert.pem", "ssl/openssl.cnf"),
)
# By the file that marks Go's root, a JDK and Maven: what else these need.
_OWN_PARTS = {
    "pkg/tool": ("src", "pkg", "go.env", "VERSION"),
    "lib/modules": ("conf", "jmods", "release"),
    "bin/m2.conf": ("boot", "conf/logging"),
}
# These hold thousands of links, and none into a home.
_SYSTEM = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
_MOST_LINKS = 16


def toolchains(search_path: str, private: Collection[Path]) -> set[Path]:
    """No folder in the answer is one of `private`, or holds one."""
    home = Path.home()

    def is_narrow(folder: Path) -> bool:
        return not any(place.is_relative_to(folder.resolve()) for place in [*private, (home / ".local").resolve()])

    @cache
    def installation(folder: Path) -> frozenset[Path]:
        prefix = folder.parent
        if folder.name not in ("bin", ".bin", "shims") or not is_narrow(prefix):
            return frozenset([folder])
        if prefix.name == "node_modules" or "node_modules" in (prefix.parent.name, prefix.parent.parent.name):
            return frozenset([prefix if folder.name == ".bin" or _has_any(prefix, _SIGNS) else folder])
        return frozenset([folder, *_parts(prefix)])

    found = {home / name for name in _IN_HOME}
    for folder in {Path(entry) for entry in search_path.split(":") if entry.startswith("/") and entry not in _SYSTEM}:
        found |= installation(folder)
        with suppress(OSError):
            for base in re.findall(r"(?m)^home *= *(/.*)$", (folder.parent / "pyvenv.cfg").read_text()):
                found |= installation(Path(base))
        with suppress(OSError):
            for program in (target for link in folder.iterdir() for target in _targets(link)):
                found |= installation(program.parent) if program.parent.name == "bin" else {program}
    return {path for path in found if os.path.exists(path) and is_narrow(path)}


def _has_any(prefix: Path, names: Collection[str]) -> bool:
    return any(os.path.exists(prefix / name) for name in names)


def _parts(prefix: Path) -> list[Path]:
    if not _has_any(prefix, _SIGNS):
        return []
    own = [part for sign, parts in _OWN_PARTS.items() if _has_any(prefix, [sign]) for part in parts]
    return [path for pattern in (*_PARTS, *own) for path in prefix.glob(pattern)]


def _targets(link: Path) -> Iterator[Path]:
    """Each step of a link that leads to a program."""
    if os.path.islink(link) and os.path.isfile(link) and os.access(link, os.X_OK):
        for _ in range(_MOST_LINKS):
            yield (link := Path(os.path.normpath(link.parent.resolve() / link.readlink())))
            if not link.is_symlink():
                return
