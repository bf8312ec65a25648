from orchestrator.cli.arguments import Epic, Leaf, Watch


def command(epic: Epic, leaf: Leaf, watch: Watch = False) -> None:
    """Undo a landed leaf, through the gates, and reopen its issue."""
    from orchestrator.cli.running import conclude, follow
    from orchestrator.commands.steering import revert
    from orchestrator.core.loading import load_project

    project = load_project()
    conclude(follow(project, lambda listener: revert(project, epic, leaf, listener, watch=watch)))
