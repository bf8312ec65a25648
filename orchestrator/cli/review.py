"""Reviewing a person's change: `review`."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from orchestrator.cli.arguments import JsonFlag
from orchestrator.core.secrets.redaction import printable, redact


def review_command(
    change: Annotated[
        str | None, typer.Argument(help="A branch, or a pull request's number or URL. Default: the current branch.")
    ] = None,
    post: Annotated[bool, typer.Option("--post", help="Leave the review on the pull request.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Review a branch or a pull request, and edit nothing. Exit 1 for a red gate or a confirmed serious finding."""
    import json

    from orchestrator.branch_review import views
    from orchestrator.commands.interruption import run_flow
    from orchestrator.commands.review import review

    def progress(text: str) -> None:
        # A closed pipe is no reason to drop work that is paid for.
        with suppress(OSError):
            print(printable(redact(text)), file=sys.stderr, flush=True)

    judgement = run_flow(review(change, progress, post=post))
    if as_json:
        print(json.dumps(views.document(judgement), indent=2))
    else:
        print(printable(redact(views.summary(judgement))))
    if not judgement.is_clean:
        raise typer.Exit(1)
