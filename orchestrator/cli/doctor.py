import typer

from orchestrator.cli.arguments import Json


def command(as_json: Json = False) -> None:
    """Try token, branch rules, models, sandbox and gates, before any money is spent."""
    import json
    from dataclasses import asdict

    from orchestrator.commands.doctor import doctor
    from orchestrator.commands.interruption import run_flow
    from orchestrator.core.loading import load_project
    from orchestrator.core.redaction import printable, redact

    async def examine() -> list[dict[str, str]]:
        checks = []
        async for check in doctor(load_project()):
            checks.append({key: printable(redact(text)) for key, text in asdict(check).items()})
            if not as_json:
                text = "{status:<8}{name}: {detail}\n{remedy}".format(**checks[-1])
                print(text.rstrip().replace("\n", "\n" + " " * 8), flush=True)
        return checks

    checks = run_flow(examine())
    failed = sum(check["status"] == "failed" for check in checks)
    verdict = f"\n{failed} to mend before a wave." if failed else "\nReady. Next: orchestrator plan epic-N"
    print(json.dumps({"ok": not failed, "checks": checks}, indent=2) if as_json else verdict)
    raise typer.Exit(int(failed > 0))
