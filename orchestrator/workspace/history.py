"""All that contained code sees of git: the objects that its commit's history reaches, and the refs into it. Blocking.

The user's object store also holds their stash, their index and every branch, so a slot gets packs of its own. They form
a chain. Each pack holds what one commit adds to the commit of the pack before it. A slot takes the longest fitting
start of any slot's chain as hard links, and packs only the rest. So the history is copied once, and not for each leaf.
"""

import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.core.disk import remove, write_whole
from orchestrator.git.repository import Git

# New packs end this many commits back, so that a sibling or an older commit can share most of them.
_CUTS = (4096, 256, 16, 1, 0)
# Git looks through every pack, so the small ones at the end of a longer chain are packed again as one.
_LONGEST_CHAIN = 24
_NEARBY_COMMITS = 64
_REF_FIELDS = "%(objectname) %(refname) %(objecttype) %(type) %(object) %(symref)"
# Unlike `cat-file`, this never asks a partial clone's remote for what is missing.
_PRESENT = ("rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin")

Chain = list[Path]
"""Packs, oldest first. Each is named `chain-POSITION-COMMIT-HASH.pack`."""


@dataclass(frozen=True)
class History:
    slot: Path
    """The slot's notes. Those of the other slots are beside them."""
    base: str | None
    """The one branch whose name is shown."""
    also: Sequence[str] = ()
    """Earlier commits of the same leaf."""
    name: str = "history"

    @property
    def objects(self) -> Path:
        return self.slot / self.name

    def of_submodule(self, key: str) -> "History":
        return replace(self, base=None, also=(), name=f"history-{_digest([self.name, key])}")

    def lay_out(self, git: Git, commit: str, *, is_partial: bool) -> str:
        """Fill `objects`, and return the lines of `packed-refs`."""
        patterns = ["refs/tags"]
        if self.base:
            patterns += [f"refs/{kind}/{self.base}" for kind in ("heads", "remotes", "remotes/*")]
            patterns.append("refs/remotes/*/HEAD")
        listing = git.run("for-each-ref", f"--format={_REF_FIELDS}", *patterns)
        source = _source(git)
        wanted = _digest([source, commit, self.base, list(self.also), listing])
        last = _read_note(self.objects)
        if last.get("wanted") == wanted and _is_current(git, last, source):
            return last["refs"]
        draft = self.slot / f"{self.name}.draft"
        remove(draft)
        (draft / "pack").mkdir(parents=True)
        # One slot at a time, so that the others find the first one's packs.
        with open(self.slot.parent / "history.turn", "w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            lacks = self._pack_chain(git, commit, source, draft, is_partial=is_partial)
            if self.also:
                _pack_range(git, draft, "own", [*self.also, f"^{commit}"], is_partial)
            rows = [line.split(" ") for line in listing.split("\n") if line]
            refs = "\n".join([*self._branches(git, commit, rows), *_tags(git, draft, rows)])
            note = {"source": source, "wanted": wanted, "lacks": lacks, "refs": refs, "files": _files(draft)}
            write_whole(draft / "note.json", json.dumps(note).encode())
            remove(self.objects)
            draft.rename(self.objects)
        return refs

    def _pack_chain(self, git: Git, commit: str, source: str, draft: Path, *, is_partial: bool) -> str:
        """Returns one object that a partial clone lacks, if the chain needs any."""
        chain = _without_crowded_end(self._longest_start(git, commit, source))
        try:
            for pack in chain:
                for file in (pack, pack.with_suffix(".idx")):
                    _link(file, draft / "pack" / file.name)
        except FileNotFoundError:  # `clean` is removing that slot.
            remove(draft / "pack")
            (draft / "pack").mkdir()
            chain = []
        below = [f"^{_tip(chain[-1])}"] if chain else []
        lacks = _read_note(chain[0].parents[1]).get("lacks", "") if chain else ""
        rest = git.run("rev-list", "--first-parent", f"--max-count={_CUTS[0] + 1}", commit, *below, "--").split()
        tips = [rest[back] for back in _CUTS if back < len(rest)]
        for position, tip in enumerate(tips, len(chain)):
            missing = _pack_range(git, draft, f"chain-{position:03}-{tip}", [tip, *below], is_partial)
            lacks = lacks or missing
            below = [f"^{tip}"]
        return lacks

    def _longest_start(self, git: Git, commit: str, source: str) -> Chain:
        """Of all slots' chains, the part that reaches furthest and holds nothing but the commit's history."""
        starts: dict[str, Chain] = {}
        for objects in self.slot.parent.glob(f"*/{self.name}"):
            if _is_current(git, _read_note(objects), source):
                chain = sorted(objects.glob("pack/chain-*.pack"))
                for length, pack in enumerate(chain, 1):
                    starts[_tip(pack)] = min(starts.get(_tip(pack), chain[:length]), chain[:length], key=len)
        if starts:
            for most in (_NEARBY_COMMITS, -1):
                for ancestor in git.run("rev-list", "--first-parent", f"--max-count={most}", commit, "--").split():
                    if ancestor in starts:
                        return starts[ancestor]
        return []

    def _branches(self, git: Git, commit: str, rows: list[list[str]]) -> list[str]:
        """Each name of the base, at the commit where this history left it."""
        names = {name: tip for tip, name, *_ in rows if name.endswith(f"/{self.base}") and "refs/tags/" not in name}
        names |= {name: tip for tip, name, *_, target in rows if target in names}
        forks = {tip: commit if tip == commit else git.common_ancestor(tip, commit) for tip in set(names.values())}
        return [f"{forks[tip]} {name}" for name, tip in names.items() if forks[tip]]


def _tags(git: Git, objects: Path, rows: list[list[str]]) -> list[str]:
    """The tags of commits that are in `objects`. Those with a message are packed there too."""
    tags = [
        (tag, name, target or tag)
        for tag, name, kind, target_kind, target, _ in rows
        if name.startswith("refs/tags/") and "commit" in (kind, target_kind)
    ]
    if not tags:
        return []
    only_there = {"GIT_OBJECT_DIRECTORY": str(objects), "GIT_ALTERNATE_OBJECT_DIRECTORIES": ""}
    present = set(git.run(*_PRESENT, stdin="".join(f"{commit}\n" for *_, commit in tags), env=only_there).split())
    if annotated := [tag for tag, _, commit in tags if commit in present and tag != commit]:
        _pack(git, objects, "tags", annotated)
    return [f"{tag} {name}" for tag, name, commit in tags if commit in present]


def _pack_range(git: Git, objects: Path, name: str, commits: Sequence[str], is_partial: bool) -> str:
    """Returns one object of the range that the user lacks, if there is any."""
    if not is_partial:
        _pack(git, objects, name, commits, "--revs")
        return ""
    # The walk of `pack-objects` dies on a missing tree.
    lines = git.run("rev-list", "--objects", "--missing=print", *commits, "--").split("\n")
    _pack(git, objects, name, [line for line in lines if line and not line.startswith("?")])
    return next((line.removeprefix("?") for line in lines if line.startswith("?")), "")


def _pack(git: Git, objects: Path, name: str, lines: Sequence[str], *options: str) -> None:
    """Git writes its drafts in the object folder, so that is ours, and the user's is only borrowed."""
    theirs = str(git.common_dir / "objects").replace("\\", "\\\\").replace('"', '\\"')
    env = {"GIT_OBJECT_DIRECTORY": str(objects), "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{theirs}"'}
    command = ["-c", "pack.packSizeLimit=0", "pack-objects", "--quiet", "--delta-base-offset", "--missing=allow-any"]
    git.run(*command, *options, str(objects / "pack" / name), stdin="".join(f"{line}\n" for line in lines), env=env)


def _without_crowded_end(chain: Chain) -> Chain:
    """Without the packs that are to be made anew. Each goes only with others of half its size, so seldom."""
    if len(chain) < _LONGEST_CHAIN:
        return chain
    kept, dropped_bytes = chain[:-2], sum(pack.stat().st_size for pack in chain[-2:])
    while kept and kept[-1].stat().st_size <= 2 * dropped_bytes:
        dropped_bytes += kept.pop().stat().st_size
    return kept


def _source(git: Git) -> str:
    """Changes when the same commit may have gained ancestors, as after `--unshallow`."""
    parts = [str(git.common_dir)]
    with suppress(OSError):
        parts.append((git.common_dir / "shallow").read_text())
    return _digest(parts)


def _is_current(git: Git, note: dict[str, str], source: str) -> bool:
    """Whether the user has no more of this history than its packs. `--refetch` brings all, so one object tells."""
    if note.get("source") != source:
        return False
    return not (note.get("lacks") and git.run(*_PRESENT, "--objects", stdin=f"{note['lacks']}\n"))


def _tip(pack: Path) -> str:
    return pack.name.split("-")[2]


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _read_note(objects: Path) -> dict[str, str]:
    """Empty if a pack is gone, as after a `clean` that was cut short."""
    with suppress(OSError, ValueError, TypeError):
        note = dict(json.loads((objects / "note.json").read_bytes()))
        if note.get("files") == _files(objects):
            return note
    return {}


def _files(objects: Path) -> str:
    return " ".join(sorted(os.listdir(objects / "pack")))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
