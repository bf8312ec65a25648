"""The scripted agent behind a vendor's account: `backend = "tests.support.quota:Metered"`.

While the file `spent` is in the agent's folder, each call is refused with that file's text.
"""

from pathlib import Path

from orchestrator.agents.failures import from_vendor
from orchestrator.agents.programs.command import CommandBackend

BACKEND = f"{__name__}:Metered"
ENV = {"PYTHONPATH": str(Path(__file__).parents[2])}


class Metered(CommandBackend):
    async def run(self, job):
        spent = Path(job.agent.command[-1], "spent")
        if spent.exists():
            with spent.with_name("refused").open("a") as refused:
                refused.write(".")
            raise from_vendor(429, spent.read_text())
        return await super().run(job)
