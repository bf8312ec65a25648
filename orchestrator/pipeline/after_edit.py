"""The user's `[after_edit]` commands, so that no model is paid to format, or to make lock files and generated ones."""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from orchestrator.core.errors import SetupFault
from orchestrator.core.settings import AfterEdit
from orchestrator.core.signatures import command_signature
from orchestrator.gates.after_edit import Edited
from orchestrator.gates.made_files import applies, made_by
from orchestrator.git.grafting import with_files
from orchestrator.pipeline.work import Work

_FILES_NAMED = 5


@dataclass(frozen=True)
class Tidied:
    commit: str
    failure: str = ""
    """What is red about a command that failed."""
    signature: str = ""


async def after_edit(work: Work, name: str, before: str, commit: str) -> Tidied:
    """The commit with what the commands make of it. `before` is the work as it was before an agent edited it."""
    commands = work.run.settings.after_edit_commands()
    if commit == before or not commands:
        return Tidied(commit)
    failed: list[str] = []
    for key, command in commands.items():
        if await _is_called_for(work, command, before, commit):
            edited = await _run(work, f"{name}/after-edit/{key}", command, commit)
            failed += [] if edited.passed else [key]
            commit = edited.commit
    # A formatter may not be installed until a later command has mended the lock file. If nothing has changed since
    # it failed, this is the same step, and does not run again.
    for key in failed:
        edited = await _run(work, f"{name}/after-edit/{key}", commands[key], commit)
        if not edited.passed:
            return await _blame(work, f"{name}/after-edit/{key}", key, commands[key], edited)
        commit = edited.commit
    return Tidied(commit)


async def as_on_target(work: Work, name: str, commands: Mapping[str, AfterEdit], commit: str) -> str:
    """The commit with the target's version of all that these commands make."""
    if not commands:
        return commit
    differing = await asyncio.to_thread(work.run.git.changed, work.base, commit)
    return await _with_files(work, name, commit, made_by(commands, differing), work.base)


async def remake(work: Work, name: str, commands: Mapping[str, AfterEdit], commit: str) -> Tidied:
    """Have the commands make their files again. Whatever else they change is left out, since nobody reviews it."""
    for key, command in commands.items():
        edited = await _run(work, f"{name}/{key}", command, commit)
        if not edited.passed:
            return await _blame(work, f"{name}/{key}", key, command, edited)
        changed = await asyncio.to_thread(work.run.git.changed, commit, edited.commit)
        made = made_by({key: command}, changed)
        if made == changed:
            commit = edited.commit
        else:
            commit = await _with_files(work, f"{name}/{key}/made", commit, made, edited.commit)
    return Tidied(commit)


async def require_tidy_base(work: Work, head: str) -> None:
    """A command that changes the untouched base would put those changes into every leaf."""
    for key, command in work.run.settings.after_edit_commands().items():
        if command.if_changed:
            continue
        edited = await _on_base(work, _base_step(key), command, head)
        if edited.commit != head:
            _forget(work, _base_step(key))
            changed = await asyncio.to_thread(work.run.git.changed, head, edited.commit)
            named = ", ".join(changed[:_FILES_NAMED])
            raise SetupFault(
                f"`[after_edit] {key}` changes {work.run.target.name} as it stands: {named}",
                f"Run `{command.run}` there and commit the result, or narrow the command. Then try again.",
            )


async def _is_called_for(work: Work, command: AfterEdit, before: str, commit: str) -> bool:
    """An edit that takes an earlier one back counts too."""
    git = work.run.git
    changed = await asyncio.to_thread(lambda: {*git.changed(work.base, commit), *git.changed(before, commit)})
    return applies(command, changed)


async def _blame(work: Work, step: str, key: str, command: AfterEdit, failed: Edited) -> Tidied:
    """What to tell `fix`, unless the command lacks the network, or fails in the same way on the base."""
    said = f"`[after_edit] {key}` is red ({command.run})\n{failed.output.strip()}\n{failed.advice}".strip()
    if failed.lacks_network:
        _forget(work, step)
        raise SetupFault(said, f"It needs the network: give `[after_edit] {key}` `network = true`, then try again.")
    # What the base did before the author began says nothing of the machine now.
    second_look = f"{step}/base-{failed.commit[:12]}"
    on_base = await _on_base(work, second_look, command, work.base)
    ours, theirs = (command_signature(f"after_edit {key}", run.exit_code, run.output) for run in (failed, on_base))
    if not on_base.passed and (on_base.exit_code, theirs) == (failed.exit_code, ours):
        _forget(work, step, second_look)
        raise SetupFault(said, "That is no fault of this leaf. Mend the setting, then run the same command again.")
    return Tidied(failed.commit, said, ours)


async def _run(work: Work, step: str, command: AfterEdit, commit: str) -> Edited:
    return await work.run.steps.edit(work.place(step), commit, command, work.message(step))


async def _on_base(work: Work, step: str, command: AfterEdit, base: str) -> Edited:
    return await work.run.steps.edit(work.place(step), base, command, "A trial on the base", keep=False)


def _base_step(key: str) -> str:
    return f"base/after-edit/{key}"


def _forget(work: Work, *names: str) -> None:
    """Have these steps run afresh once the set-up is mended."""
    journal = work.run.journal
    journal.retire([step for step in journal.steps(work.run.name, work.leaf) if step.name in names])


async def _with_files(work: Work, step: str, commit: str, paths: Collection[str], source: str) -> str:
    run, text = work.run, work.message(step)

    def graft() -> str:
        return run.steps.keep(work.leaf, run.git.commit(with_files(run.git, commit, paths, source), [commit], text))

    return await run.steps.once(work.place(step), [commit, sorted(paths), source], str, graft) if paths else commit
