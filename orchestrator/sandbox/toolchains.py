"""The folders that the programs on PATH need, wherever they are installed."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

# Parts of home that toolchains use though PATH does not lead there. `~/.cargo` itself holds a registry token.
_IN_HOME = (".rustup", ".cargo/registry", ".cargo/git", ".local/lib", ".local/share/uv/python", ".tool-versions")
# Variables that name an installation, or a list of folders with nothing but tools, libraries or packages.
_PREFIX_VARIABLES = re.compile(
    r"(JAVA|JDK|M2|MAVEN|GRADLE|ANT|CUDA)_HOME\w*|GOROOT|(PY|RB)ENV_ROOT|(ASDF|MISE)_DATA_DIR"
)
_FOLDER_VARIABLES = (
    *("RUSTUP_HOME", "UV_PYTHON_INSTALL_DIR", "DOTNET_ROOT", "ANDROID_HOME", "ANDROID_SDK_ROOT"),
    *("PLAYWRIGHT_BROWSERS_PATH", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH", "PIP_FIND_LINKS", "UV_FIND_LINKS"),
)
# One of these beside a `bin` makes their folder an installation: a venv, a Node or Python prefix, pyenv, asdf, mise.
_SIGNS = ("pyvenv.cfg", "lib", "libexec", "versions", "installs", "tools/image")
# What an installation's programs need of it. The rest may be a project's `.env`, or a token in `etc/npmrc`.
_PARTS = (
    *("bin", "sbin", "shims", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"),
    *("versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d"),
    *("conda-meta", "*-conda-linux-gnu", "compiler_compat", "ssl/*cert.pem", "ssl/openssl.cnf"),
    *("tools/image", "tools/user"),
)
# By the file that marks Go's root, a JDK, Maven and Homebrew: what else these need.
_OWN_PARTS = {
    "pkg/tool": ("src", "pkg", "go.env", "VERSION"),
    "lib/modules": ("conf", "jmods", "release"),
    "bin/m2.conf": ("boot", "conf/logging"),
    "Cellar": ("Cellar", "opt", "Frameworks", "etc/ca-certificates", "etc/openssl*/cert.pem", "etc/openssl*/*.cnf"),
}
# Here a program that lies among shared libraries, as a browser does, gets its whole folder.
_PRODUCTS = (Path("/opt"), Path("/usr/local"))
_MOST_LINKS = 16


def toolchains(env: Mapping[str, str], private: Collection[Path]) -> set[Path]:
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

    def needed_by(program: Path) -> frozenset[Path]:
        if program.parent.name == "bin":
            return installation(program.parent)
        if any(place in program.parent.parents for place in _PRODUCTS) and any(program.parent.glob("*.so")):
            return frozenset([program.parent])
        return frozenset([program])

    found = {home / name for name in _IN_HOME}
    found |= {folder for name in _FOLDER_VARIABLES for folder in _folders(env, name)}
    found |= {cargo / part for cargo in _folders(env, "CARGO_HOME") for part in ("registry", "git")}
    prefixes = [prefix for name in env if _PREFIX_VARIABLES.fullmatch(name) for prefix in _folders(env, name)]
    found |= {part for prefix in prefixes if is_narrow(prefix) for part in _parts(prefix)}
    searched = _folders(env, "PATH")
    for folder in searched:
        found |= installation(folder)
    for folder in {Path(os.path.realpath(folder)) for folder in searched}:
        found |= installation(folder)
        with suppress(OSError):
            for base in re.findall(r"(?m)^home *= *(/.*)$", (folder.parent / "pyvenv.cfg").read_text()):
                found |= installation(Path(base))
        with suppress(OSError):
            for link in _links_out_of(folder):
                for program in _targets(link):
                    found |= needed_by(program)
    return {path for path in found if os.path.exists(path) and is_narrow(path)}


def _folders(env: Mapping[str, str], name: str) -> set[Path]:
    return {Path(entry) for entry in env.get(name, "").split(os.pathsep) if entry.startswith("/")}


def _links_out_of(folder: Path) -> list[Path]:
    """A system's folder holds hundreds of links, and most lead to a neighbour or elsewhere into the system."""
    with os.scandir(folder) as entries:
        links = [entry.path for entry in entries if entry.is_symlink() and "/" in os.readlink(entry)]
    if folder.parent not in (Path("/"), Path("/usr")):
        return list(map(Path, links))
    return [
        Path(link) for link in links if not os.path.realpath(link).startswith(("/usr/bin", "/usr/lib", "/usr/share"))
    ]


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
