"""What a person does beside the program: plain git on the target or a leaf's branch, and edits of local issue files."""

import re
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.repos import commit, git, write

# One lens, one skeptic and one round: the fewest calls that still review a change.
SHORT_WORKFLOW = 'rounds = 1\nskeptics = ["Doubt it."]\n[lenses]\ncorrectness = "Is it right?"\n'


def use_short_workflow(world):
    write(world.repo, {".orchestrator/workflows/leaf.toml": SHORT_WORKFLOW})


def branch_of(world, leaf):
    """The leaf's branch, or "" if it has none."""
    return world.git("for-each-ref", "--format=%(refname:short)", f"refs/heads/orchestrator/leaf-{leaf}")


def worktree_of(world, branch):
    """Where the branch is checked out, or "". Git refuses to touch a branch until a deleted worktree is pruned."""
    world.git("worktree", "prune")
    return world.git("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")


@contextmanager
def checked_out(world, branch):
    """A folder with this branch in it: the kept worktree if there is one, or else one that is removed afterwards."""
    if kept := worktree_of(world, branch):
        yield Path(kept)
        return
    folder = world.folder / "by-hand"
    world.git("worktree", "add", "--quiet", folder, branch)
    yield folder
    world.git("worktree", "remove", "--force", folder)


def landing_of(world, leaf):
    """The leaf's newest commit on the target, or "" if it has none."""
    return world.git("log", "-1", "--format=%H", f"--grep=^Orchestrator-Leaf: #{leaf}$", world.target)


def revert(world, branch, unwanted):
    with checked_out(world, branch) as folder:
        git(folder, "revert", "--no-edit", unwanted)


def reset(world, branch, to):
    with checked_out(world, branch) as folder:
        git(folder, "reset", "--quiet", "--hard", to)


def drop(world, branch, unwanted):
    """Rebase the branch so that it lacks one commit."""
    with checked_out(world, branch) as folder:
        git(folder, "rebase", "--quiet", "--onto", f"{unwanted}^", unwanted)


def rebase_on_newer_main(world, branch):
    commit(world.repo, {"NEWS": world.git("rev-parse", "main")}, "Move main on")
    with checked_out(world, branch) as folder:
        git(folder, "rebase", "--quiet", "main")


def amend(world, branch, files):
    with checked_out(world, branch) as folder:
        write(folder, files)
        git(folder, "add", "--all")
        git(folder, "commit", "--quiet", "--amend", "--allow-empty", "--no-edit")


def add_commit(world, branch, files):
    with checked_out(world, branch) as folder:
        commit(folder, files)


def delete(world, branch):
    if kept := worktree_of(world, branch):
        world.git("worktree", "remove", "--force", kept)
    world.git("branch", "--delete", "--force", branch)


def set_state(world, number, state):
    """Close or reopen a local issue, and change nothing else in it."""
    path = world.issues / f"{number}.md"
    others = re.sub(r"(?m)^state: .*\n", "", path.read_text())
    path.write_text(others.replace("---\n", f"---\nstate: {state}\n", 1))


def edit_issue(world, number):
    with (world.issues / f"{number}.md").open("a") as file:
        file.write("And one more thing.\n")


def lose_state(world):
    if world.state.exists():
        shutil.rmtree(world.state)


def comment(world, number, text):
    write(world.issues, {f"{number}.comments/person-{time.time_ns()}.md": text})
