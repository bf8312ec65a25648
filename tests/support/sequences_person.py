"""What the person of the random sequences does with git. An action that does not apply, or conflicts, does nothing."""

import subprocess
from contextlib import suppress

from tests.support import person
from tests.support.repos import commit, git, write
from tests.support.sequences_agent import new_line, read_lines
from tests.support.sequences_oracle import GUARDED

UNDOINGS = ("revert", "merge other side")
"""What these take out must not come back unasked. After the others it may, once its issue is open again."""
ON_TARGET = [
    *UNDOINGS, "revert", "reset", "drop", "rebase", "amend", "delete",
    "amend half away", "revert half", "pick half", "rewrite", "rename",
]  # fmt: skip
ON_BRANCH = ["revert", "reset", "rebase", "amend", "delete", "commit"]


def on_target(world, how, leaf):
    target, path = world.target, f"{leaf}.txt"
    landing = person.landing_of(world, leaf)
    is_last_edit = landing and not world.git("rev-list", f"{landing}..{target}", "--", path)
    match how:
        case "reset" if landing:
            person.reset(world, target, f"{landing}^")
        case "delete":
            person.delete(world, target)
        case "amend":
            person.amend(world, target, {"NOTES": landing})
        case "rebase":
            rebase_on_newer_main(world, target)
        case _ if is_last_edit:
            with person.checked_out(world, target) as folder:
                undo_or_move(folder, how, leaf, landing)


def undo_or_move(folder, how, leaf, landing):
    path = f"{leaf}.txt"
    lines = read_lines(folder / path)
    half = {path: text([line for line in lines if not line.startswith("stray")])}
    match how:
        case "revert":
            attempt(folder, "revert", "--no-edit", landing)
        case "drop":
            attempt(folder, "rebase", "--onto", f"{landing}^", landing)
        case "merge other side":
            ours = git(folder, "branch", "--show-current")
            git(folder, "switch", "--quiet", "--detach", f"{landing}^")
            side = commit(folder, {path: text([*read_lines(folder / path), new_line("side", leaf)])})
            git(folder, "switch", "--quiet", ours)
            attempt(folder, "merge", "--no-edit", "-X", "theirs", side)
        case "amend half away":
            amend(folder, half)
        case "revert half" if attempt(folder, "revert", "--no-edit", landing):
            amend(folder, half)
        case "pick half" if attempt(folder, "revert", "--no-edit", landing):
            attempt(folder, "cherry-pick", landing)
            amend(folder, half)
        case "rewrite":
            commit(folder, {path: text([f"{line} reworded" if line.startswith("work") else line for line in lines])})
        case "rename" if not (folder / "moved" / path).exists():
            commit(folder, {path: None, f"moved/{path}": text(lines)})


def guard_file(world, leaf):
    """Move the file that an unlanded leaf edits into the protected folder."""
    with person.checked_out(world, world.target) as folder:
        path = f"{leaf}.txt"
        if (folder / path).exists() and not (folder / GUARDED / path).exists():
            commit(folder, {path: None, f"{GUARDED}/{path}": (folder / path).read_text()})


def merge_branch(world, branch):
    with person.checked_out(world, world.target) as folder:
        attempt(folder, "merge", "--no-edit", branch)


def on_branch(world, how, leaf, branch):
    path = f"{leaf}.txt"
    if not world.git("ls-tree", branch, path):
        return
    lines = world.git("show", f"{branch}:{path}").splitlines()
    last_edit = world.git("log", "-1", "--no-merges", "--format=%H", branch, "--", path)
    match how:
        case "revert":
            with person.checked_out(world, branch) as folder:
                attempt(folder, "revert", "--no-edit", last_edit)
        case "reset":
            person.reset(world, branch, f"{last_edit}^")
        case "rebase":
            rebase_on_newer_main(world, branch)
        case "amend":
            person.amend(world, branch, {path: text([line for line in lines if "stray" not in line])})
        case "commit":
            person.add_commit(world, branch, {path: text([*lines, new_line("hand", leaf)])})
        case "delete":
            person.delete(world, branch)


def rebase_on_newer_main(world, branch):
    commit(world.repo, {"NEWS": world.git("rev-parse", "main")}, "Move main on")
    with person.checked_out(world, branch) as folder:
        attempt(folder, "rebase", "main")


def amend(folder, files):
    write(folder, files)
    git(folder, "commit", "--quiet", "--all", "--amend", "--allow-empty", "--no-edit")


def attempt(folder, verb, *args):
    if subprocess.run(["git", verb, *args], cwd=folder, capture_output=True, check=False).returncode == 0:
        return True
    # Git has nothing to abort if it refused to start.
    with suppress(AssertionError):
        git(folder, verb, "--abort")
    return False


def text(lines):
    return "".join(f"{line}\n" for line in lines)
