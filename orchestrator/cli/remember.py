"""`remember`."""

from typing import Annotated

import typer


def remember_command(
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="The rule, in one sentence or a few.")],
) -> None:
    """Add a rule for all later agents. It is kept on the forge, where you can edit or delete it."""
    from orchestrator.core.loading import load_project
    from orchestrator.core.secrets.redaction import printable
    from orchestrator.forge.select import open_forge
    from orchestrator.git.repository import Git
    from orchestrator.steps.rulebook import open_rulebook
    from orchestrator.steps.rules import remember

    project = load_project()
    git = Git(project.root)
    rulebook = open_rulebook(project, git, open_forge(project, git))
    print(printable(remember(project, rulebook, " ".join(text))))
