"""Which git settings our own commands obey: those that were there when we started.

An agent outside the sandbox can write the user's git settings, as with `git config --global`. So the files
are checked (one `stat` each) before every command, and a setting that has changed and could start a program is
overridden. It is also noted in the git folder, so that the next run does not take it for the user's.

A trusted setting may still name a script in the repository, which an agent can edit. So such programs start in the
user's checkout, and never in a worktree.
"""

import hashlib
import os
import re
import shlex
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from orchestrator.core.errors import FailedClosed

Setting = tuple[str, str]

_ALWAYS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "log.showSignature": "false",
    "submodule.recurse": "false",
    "fetch.recurseSubmodules": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    # The journal names commits. By default git leaves loose objects and refs in memory, where a power cut takes them.
    "core.fsync": "objects,pack-metadata,reference",
    "core.fsyncMethod": "fsync",
    # Each of these would let a worktree differ from its commit unseen.
    "core.sparseCheckout": "false",
    "core.ignoreStat": "false",
    "core.trustCtime": "true",
    "core.checkStat": "default",
    "core.untrackedCache": "false",
    "core.splitIndex": "false",
}
# Settings that name a program, each with a value that acts as if it were not set.
_PROGRAMS = {
    r"filter\..*\.(clean|smudge|process|required)": "",
    r"merge\..*\.driver": "git merge-file --marker-size=%L %A %O %B",
    r"diff\.(external|.*\.(command|textconv))": "",
    r"gpg\.(openpgp\.)?program": "gpg",
    r"gpg\.x509\.program": "gpgsm",
    r"gpg\.ssh\.program": "ssh-keygen",
    r"gpg\.ssh\.defaultkeycommand|core\.askpass|credential\.(.*\.)?helper": "",
    r"core\.sshcommand": "ssh",
    r"core\.alternaterefscommand|hook\..*\.command": "true",
    r"lfs\.(standalonetransferagent|customtransfer\..*|extension\..*)": "",
}
# Settings that say where a push goes. Git lets none of them be overridden, so a change stops the push.
_ROUTE = re.compile(
    r"url\..*|lfs\.(push)?url|http\..*(proxy|ssl\w+|resolve)|core\.gitproxy|remote\.(?P<remote>.*)\.(\w*url|\w+pack|vcs|proxy)"
)
# LFS runs nothing from the repository, and it must see the very file that it is given.
_LFS_FILTER = re.compile(r"(/\S+/)?git[- ]lfs (clean|smudge|filter-process)( (--skip|--|%f))*")


class TrustedConfig:
    def __init__(self, listing: Callable[[], str], root: Path, git_dir: Path, common_dir: Path, notes: Path) -> None:
        """`listing` runs `git config --list --show-origin -z` in `root`."""
        self._listing, self._root = listing, root
        self.notes = notes
        self._lock = threading.Lock()
        home = Path(os.path.expanduser("~"))
        self._files = {
            common_dir / "config",
            git_dir / "config.worktree",
            Path(os.environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig")),
            Path(os.environ.get("GIT_CONFIG_GLOBAL", home / ".gitconfig")),
            Path(os.environ.get("XDG_CONFIG_HOME", home / ".config"), "git/config"),
        }
        self._stamps: dict[Path, tuple[int, ...]] = {}
        self._now = self._read()
        noted = self.notes.read_text().split() if self.notes.exists() else []
        self._trusted = [setting for setting in self._now if _digest(setting) not in noted]
        self._compare()

    def get(self, key: str) -> str | None:
        """The user's value of a setting. Its section and name are given in lower case."""
        return dict(self._trusted).get(key)

    def overrides(self, args: Sequence[str]) -> list[Setting]:
        """What the git command with these arguments must be given."""
        with self._lock:
            if self._stamps != self._stat():
                self._now = self._read()
                self._compare()
            if not {"push", "pre-push", "fetch", "ls-remote"}.isdisjoint(args):
                for key in self.ignored:
                    if (route := _ROUTE.fullmatch(key)) and route["remote"] in (None, *args):
                        raise FailedClosed(
                            f"the git setting `{key}` changed during a run, and it decides where git connects",
                            f"An agent may have written it. Remove it, or if it is yours, delete {self.notes}.",
                        )
            in_worktree = args[0] in ("-C", "worktree")
            return [*self._overrides, *self._in_checkout()] if in_worktree else self._overrides

    def _in_checkout(self) -> list[Setting]:
        """The user's programs that a checkout can start, each made to run in the user's own checkout."""
        go_home = f"unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; cd {shlex.quote(str(self._root))} || exit; "
        moved = []
        for key, value in dict(self._trusted).items():
            is_program = key == "core.sshcommand" or re.fullmatch(r"filter\..*\.(clean|smudge|process)", key)
            if is_program and value and not _LFS_FILTER.fullmatch(value):
                has_placeholders = key.endswith((".clean", ".smudge"))
                moved.append((key, (go_home.replace("%", "%%") if has_placeholders else go_home) + value))
        helpers = [(key, value) for key, value in self._trusted if key.startswith("credential.")]
        if any(value.startswith("!") for _, value in helpers):
            moved.append(("credential.helper", ""))
            moved += [(key, f"!{go_home}{value[1:]}" if value.startswith("!") else value) for key, value in helpers]
        return moved

    def _compare(self) -> None:
        trusted = dict(self._trusted)
        changed = [setting for setting in self._now if setting not in self._trusted]
        foreign = [(key, value) for key, value in changed if _unset(key) is not None or _ROUTE.fullmatch(key)]
        self.ignored = sorted({key for key, _ in foreign})
        overrides = list(_ALWAYS.items())
        for key in sorted({key for key, _ in set(self._now) ^ set(self._trusted)}):
            if (unset := _unset(key)) is None:
                continue
            if key.startswith("credential."):
                # Helpers add up, and an empty one clears the list.
                helpers = [setting for setting in self._trusted if setting[0].startswith("credential.")]
                overrides += [("credential.helper", ""), *helpers]
            else:
                overrides.append((key, trusted.get(key, unset)))
        self._overrides = overrides
        if foreign:
            with self.notes.open("a+") as notes:
                notes.seek(0)
                noted = notes.read().split()
                notes.writelines(f"{digest}\n" for digest in map(_digest, foreign) if digest not in noted)

    def _read(self) -> list[Setting]:
        before, settings = self._stat(), []
        fields = self._listing().split("\0")
        for origin, entry in zip(fields[::2], fields[1::2], strict=False):
            key, has_value, value = entry.partition("\n")
            settings.append((key, value if has_value else "true"))
            if origin.startswith("file:"):
                self._files.add(file := self._root / origin.removeprefix("file:"))
                if re.fullmatch(r"include(if\..*)?\.path", key):
                    self._files.add(file.parent / os.path.expanduser(value))
        self._stamps = self._stat() | before
        return settings

    def _stat(self) -> dict[Path, tuple[int, ...]]:
        stamps: dict[Path, tuple[int, ...]] = dict.fromkeys(self._files, ())
        for file in self._files:
            with suppress(OSError):
                stat = file.stat()
                stamps[file] = (stat.st_ino, stat.st_size, stat.st_ctime_ns)
        return stamps


def _unset(key: str) -> str | None:
    return next((value for pattern, value in _PROGRAMS.items() if re.fullmatch(pattern, key)), None)


def _digest(setting: Setting) -> str:
    """A value may be a secret, so only its digest is noted."""
    return hashlib.sha256(os.fsencode("\0".join(setting))).hexdigest()
