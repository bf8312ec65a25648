from orchestrator.cli.arguments import Epic, Leaf


def command(epic: Epic, leaf: Leaf) -> None:
    """Release a held leaf, for a running or the next wave to land."""
    from orchestrator.cli.running import conclude, follow
    from orchestrator.commands.steering import approve
    from orchestrator.core.loading import load_project

    project = load_project()
    conclude(follow(project, lambda listener: approve(project, epic, leaf, listener), live=False))
