"""The input that `verify` is billed, against that of the wave that landed the leaves.

python -m benchmarks.verify_cost

An audit files four findings, each in a file of 300 lines of this project's own source. Each implementer reads its file
and changes one line, and each judge answers from its prompt. The scripted server bills by the vendors' cache rules.
"""

import os
from pathlib import Path

from benchmarks.caching import source
from benchmarks.rig import scratch
from tests.support.agent import TRACE
from tests.support.audits import audit, fault, narrow
from tests.support.models import ModelServer, answer, use
from tests.support.models.agents import KEY, agent_settings
from tests.support.models.crew import role_of
from tests.support.world import World

TARGET = 0.5
FILES = [f"app/part_{number}.py" for number in range(4)]
_FAULT = "LIMIT = None"


def script(request):
    role = role_of(request)
    if role == "implementer":
        file = next(file for file in FILES if file in request.prompt.partition("# Your role")[2])
        steps = [use("read", path=file), use("edit", path=file, old=_FAULT, new="LIMIT = 100"), answer(**TRACE)]
        return steps[len(request.results)]
    return answer(findings=[]) if role == "reviewer" else answer(holds=True, reason="Line 151 sets it.")


def faulty(number: int) -> str:
    lines = source(number).splitlines()
    return "\n".join([*lines[:150], _FAULT, *lines[150:]]) + "\n"


def measure(folder: Path) -> tuple[list, list]:
    """The bills of the wave's requests, and of `verify`'s."""
    world = World(folder, files={file: faulty(number) for number, file in enumerate(FILES)})
    try:
        narrow(world)
        findings = [fault(f"No limit in {file}", file, _FAULT, line=151) for file in FILES]
        world.script(role="audit", domain="smells", output={"findings": findings})
        world.epic = audit(world, "--file-epic")["epic"]
        (world.repo / ".orchestrator/workflows/audit.toml").unlink()
        with ModelServer(script, key=KEY) as server:
            os.environ.update(server.as_proxy, MODEL_KEY=KEY)
            world.configure(agents={"default": {"command": None} | agent_settings("anthropic", server.url)})
            world.configure(gates={"test": "true"})
            world.wave()
            of_wave = len(server.requests)
            world.run("verify", world.epic)
            bills = [request.bill for request in server.requests]
            return bills[:of_wave], bills[of_wave:]
    finally:
        world.close()


def main() -> None:
    with scratch() as folder:
        wave, verify = measure(folder)
    for name, bills in {"wave": wave, "verify": verify}.items():
        read, billed = sum(bill.prompt for bill in bills), sum(bill.weighted for bill in bills)
        print(f"{name}: {len(bills)} requests, {read:,} input tokens, billed as {billed:,.0f}")
    share = sum(bill.weighted for bill in verify) / sum(bill.weighted for bill in wave)
    print(f"verify is billed {share:.0%} of the wave's input; the target is {TARGET:.0%}")


if __name__ == "__main__":
    main()
