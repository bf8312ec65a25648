"""What review and proof need to know of a change, beside its commit. It holds no result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from orchestrator.core.roles import Role
from orchestrator.core.settings import Settings
from orchestrator.core.stored.findings import Reproduction
from orchestrator.engine.journal import Place, Step
from orchestrator.gates.reproductions import ReproductionResult
from orchestrator.gates.results import GateResult, describe_green
from orchestrator.git.awaiting import tree_of
from orchestrator.git.repository import Git
from orchestrator.steps.steps import Question, Steps
from orchestrator.steps.workflow import LeafWorkflow

_NOTHING_SAID: dict[str, Any] = {"questions": (), "assumptions": (), "declined": (), "proof": ()}


@dataclass(frozen=True)
class Inquiry:
    steps: Steps
    workflow: LeafWorkflow
    base: str
    """The commit that the change stands on."""
    place: Callable[[str], Place]
    """Where the step with this name stands in the journal."""
    values: Mapping[str, Any]
    """For every prompt: `issue_values`, and whatever else is known of the change."""
    context: Mapping[str, Any] = field(default_factory=dict)
    """For every call of an agent program."""
    models: Mapping[str, str] = field(default_factory=dict)
    """By back end, a model to use in place of the settings' own."""

    @property
    def git(self) -> Git:
        return self.steps.git

    @property
    def settings(self) -> Settings:
        return self.steps.project.settings

    def question(
        self, role: Role, commit: str, context: Mapping[str, Any], inputs: object, values: Mapping[str, Any]
    ) -> Question:
        """`context` is for agent programs, `inputs` identify the step, and `values` are for the prompt."""
        known = {"base": self.base, "gates": self.settings.gate_commands(landing=False)}
        values = {**_NOTHING_SAID, **self.values, **known, **values}
        model = self.models.get(self.settings.agent(role).backend or "")
        return Question(role, commit, values, inputs, {**self.context, **context}, model=model)

    async def ask(
        self,
        name: str,
        role: Role,
        commit: str,
        context: Mapping[str, Any],
        inputs: object,
        *,
        template: str | None = None,
        **values: Any,
    ) -> dict[str, Any]:
        """The answer of an agent that judges the commit. It is told which gates that has passed."""
        tree = await tree_of(self.git, commit)
        kept = [await self.steps.kept_result(tree, gate) for gate in self.settings.gates]
        values.setdefault("gate_results", [describe_green(result) for result in kept if result])
        question = replace(self.question(role, commit, context, inputs, values), template=template)
        return (await self.steps.ask(self.place(name), question)).output

    def is_answered(self, name: str, commit: str, inputs: object) -> bool:
        """Whether asking this would cost nothing."""
        return self.steps.is_answered(self.place(name), commit, inputs)

    def has_begun(self, name: str, commit: str) -> bool:
        """Whether a step under this name has been asked about the commit."""
        asked = self.steps.journal.inputs_under(self.place(name))
        return any(isinstance(inputs, list) and inputs[:1] == [commit] for inputs in asked)

    async def comes_first(self, name: str, later: str, commit: str) -> bool:
        """Whether no step under `later` had begun when this was first asked.

        A release did not do what `name` stands for, and doing it now would change the inputs of steps that are paid.
        """

        async def decide(_: Step) -> bool:
            return not self.has_begun(later, commit)

        return await self.steps.journal.step(self.place(name), commit, bool, decide)

    async def kept_result(self, commit: str, gate: str) -> GateResult | None:
        """From when the commit's tree passed the gate."""
        return await self.steps.kept_result(await tree_of(self.git, commit), gate)

    async def reproduce_again(self, name: str, commit: str, reproduction: Reproduction) -> ReproductionResult:
        """Run a reproduction that has counted before."""
        return await self.steps.reproduce(self.place(name), commit, reproduction, again=True)
