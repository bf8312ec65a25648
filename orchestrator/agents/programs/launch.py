"""Starts an agent program in its worktree. The try's time limit ends it, with its whole process tree."""

import math
from collections.abc import Callable, Mapping, Sequence

from orchestrator.agents import catalog
from orchestrator.agents.backend import Job
from orchestrator.agents.failures import Failure, Kind
from orchestrator.sandbox import process

# Far more than any answer, and little enough that a program which prints without end cannot fill the memory.
_KEEP_CHARS = 8_000_000
# Of a program whose lines are read as they come, only the last words matter.
_LAST_CHARS = 20_000


async def launch(
    job: Job, arguments: Sequence[str], env: Mapping[str, str], stdin: str, on_line: Callable[[str], None] | None = None
) -> process.Finished:
    argv = [*catalog.argv(job.project, job.agent), *arguments]
    keep = _LAST_CHARS if on_line else _KEEP_CHARS
    try:
        done = await process.run(
            argv, cwd=job.site.path, env=env, timeout_s=math.inf, stdin=stdin, keep_chars=keep, on_line=on_line
        )
    except OSError as error:
        raise Failure(Kind.CRASH, f"cannot start {argv[0]}: {error}") from None
    if done.stderr.strip():
        job.record.log("result", done.stderr[-_LAST_CHARS:])
    return done
