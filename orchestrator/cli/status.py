from orchestrator.cli.arguments import Epic, Json


def command(epic: Epic, as_json: Json = False) -> None:
    """Show where each leaf stands, and the cost so far."""
    import json

    from orchestrator.commands.status import status
    from orchestrator.core.loading import load_project
    from orchestrator.views.status import document, table

    found = status(load_project(), epic)
    print(json.dumps(document(found), indent=2) if as_json else table(found))
