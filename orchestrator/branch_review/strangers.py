"""A stranger's code runs contained and gets nothing of the user's, and its settings are not read. Blocking."""

from pathlib import Path

from msgspec.structs import replace

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import EngineSettings, Project, WorkspaceSettings
from orchestrator.git.repository import Git

_OBEYED = (".orchestrator",)
# Before the settings are read, only git's own habits say which commits are the user's.
_USUAL_BASES = ("--remotes=origin", "--glob=refs/heads/mai[n]", "--glob=refs/heads/maste[r]")


def for_strangers(project: Project) -> Project:
    """No copied file, variable, folder, cache or open network. A worker would use its own settings, so none is used."""
    theirs = project.settings.workspace
    workspace = WorkspaceSettings(setup=theirs.setup, hosts=theirs.hosts)
    settings = replace(project.settings, sandbox="required", workspace=workspace, engine=EngineSettings())
    return replace(project, settings=settings)


def is_strangers_branch(git: Git, ref: str, remote: str) -> bool:
    """Whether it was fetched from a pull request's ref, or from another repository than the forge's."""
    full = git.run("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", ref)
    if full.startswith("refs/heads/"):
        branch = full.removeprefix("refs/heads/")
        source, merged = (_config(git, f"branch.{branch}.{key}") for key in ("remote", "merge"))
        return merged.startswith("refs/pull/") or source not in ("", ".", remote)
    is_of_a_pull = "/pull/" in full or "/pr/" in full or ref == "FETCH_HEAD"
    return is_of_a_pull or (full.startswith("refs/remotes/") and not full.startswith(f"refs/remotes/{remote}/"))


def refuse_doubtful_settings(git: Git, settings_file: Path, *, for_a_pull: bool) -> None:
    """Call it before the settings are read: they name programs to run, and where the token is sent."""
    if for_a_pull or (git.resolve("HEAD") and is_strangers_branch(git, "HEAD", "origin")):
        _refuse_if_edited(git, settings_file, ["HEAD", "--not", *_USUAL_BASES])


def refuse_their_settings(git: Git, settings_file: Path, base: str, tip: str) -> None:
    if shared := git.resolve("HEAD") and git.common_ancestor("HEAD", tip):
        _refuse_if_edited(git, settings_file, [shared, f"^{base}"])


def _refuse_if_edited(git: Git, settings_file: Path, commits: list[str]) -> None:
    paths = list(_OBEYED)
    if settings_file.is_relative_to(git.root):
        paths.append(settings_file.relative_to(git.root).as_posix())
    if commit := git.run("rev-list", "-1", "--ignore-missing", *commits, "--", *paths):
        raise UsageError(
            f"this checkout has settings, prompts or workflows from {commit[:12]}, which may be a stranger's commit",
            "Switch to your base branch, and name the branch or the pull request to review.",
        )


def _config(git: Git, key: str) -> str:
    return git.run("config", "--default", "", "--get", key)
