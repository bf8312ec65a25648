"""Choosing a back end: the checks before any call, prices, and a back end of the user's own."""

import pytest

from orchestrator.agents.failures import Failure, Kind
from orchestrator.agents.prices import price
from orchestrator.agents.team import Team
from orchestrator.core.errors import UsageError
from orchestrator.core.usage import Usage
from tests.support.models.agents import CLAUDE


class Own:
    async def run(self, job):
        job.bill(Usage(input_tokens=1_000_000))
        if not job.kept.setdefault("tried", False):
            job.kept["tried"] = True
            (job.site.path / "half.txt").write_text("half")
            raise Failure(Kind.CUT, "it broke off")
        (job.site.path / "b.txt").write_text(job.prompt)
        return {"summary": "done"}


def test_a_back_end_of_the_users_own_gets_retries_clean_files_and_prices(rig):
    rig.on(None, {"backend": f"{__name__}:Own", "model": "mine"}, prices={"mine": {"input": 2, "output": 9}})
    answered = rig.ask(None)
    assert (rig.changed(answered), rig.file(answered, "b.txt")) == (["b.txt"], "Mend a.txt.")
    assert rig.ledger.total.cost_usd == 4


@pytest.mark.parametrize(
    ("agent", "said"),
    [
        ({}, "no agent back end is set"),
        ({"backend": "antropic"}, "the nearest known is `anthropic`"),
        ({"backend": "anthropic"}, "has no model"),
        ({"backend": "anthropic", "model": CLAUDE}, "ANTHROPIC_API_KEY is not set"),
        ({"backend": "litellm", "model": "a/b", "api_key_env": "OTHER_KEY"}, "OTHER_KEY is not set"),
        ({"backend": "openai", "model": "m", "base_url": "127.0.0.1:9/v1"}, "`base_url` under .* is no URL"),
        ({"backend": "command"}, "has no program"),
        ({"backend": "codex", "command": ["./missing"]}, "was not found"),
        ({"backend": "no.such:Thing"}, "cannot load"),
    ],
)
def test_an_agent_that_could_not_be_called_is_refused_beforehand(rig, agent, said):
    with pytest.raises(UsageError, match=said):
        Team(rig.on(None, agent).project).check(["review"])


def test_a_dollar_budget_needs_the_fallback_models_price_too(rig):
    with pytest.raises(UsageError, match="the price of unlisted is unknown"):
        Team(rig.on("anthropic", {"fallback_model": "unlisted"}, {"leaf_budget_usd": 5}).project).check(["review"])


def test_a_price_is_the_settings_else_the_lists_else_unknown(rig):
    used = Usage(1000, 1000, 1000, 1000)
    listed = rig.on("anthropic").project.settings
    own = rig.on("anthropic", prices={CLAUDE: {"input": 4, "output": 8, "cache_read": 1}}).project.settings

    assert price(own, "anthropic", CLAUDE, used) == pytest.approx((4 + 8 + 1 + 4 * 1.25) / 1000)
    assert price(listed, "anthropic", CLAUDE, used) == pytest.approx((2 + 10 + 0.1 + 2.5) / 1000)
    assert price(listed, "litellm", f"anthropic/{CLAUDE}", used) == price(listed, "anthropic", CLAUDE, used)
    assert price(listed, "anthropic", "unlisted", used) is None
