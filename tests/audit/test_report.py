"""An audit by a model's API, and its report in a real browser."""

from tests.support.audits import audit, fault, with_code
from tests.support.models import ModelServer, answer
from tests.support.models.agents import KEY, agent_settings
from tests.support.repos import commit
from tests.views.test_report import TRAP, page

__all__ = ["page"]


def test_domains_that_read_the_same_files_share_a_cached_prompt(world, monkeypatch):
    commit(with_code(world).repo, {"app/big.py": "value = 1\n" * 3000})
    monkeypatch.setenv("MODEL_KEY", KEY)

    with ModelServer(lambda request: answer(findings=[fault(priority="P2")])) as server:
        world.configure(agents={"audit": agent_settings("anthropic", server.url)})
        manifest = audit(world)

    assert manifest["findings"][0]["domains"] == ["security", "smells"] and manifest["cost_usd"] > 0
    first, second = (request.bill for request in server.requests)
    assert first.read == 0 and second.read > 0.9 * first.written > 0


def test_the_report_of_many_findings_fetches_nothing_and_keeps_text_as_text(world, page):
    commit(with_code(world).repo, {"app/many.py": "".join(f"step_number({n})\n" for n in range(200))})
    many = [fault("A long title " * 12, "app/many.py", f"step_number({n})", "P2") for n in range(200)]
    world.script(role="audit", domain="security", output={"findings": [fault(TRAP, detail=TRAP), *many]})
    world.script(role="audit", domain="smells", exit=1)
    world.script(role="skeptic", skeptic=1, output={"real": False, "reason": "A guard stops it."})
    audit(world, "--out", world.folder / "out", code=1)

    page.goto(url := (world.folder / "out/report.html").as_uri())

    assert page.fetched == [url] and not page.complaints and page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 1100 and page.locator(".tag.P2").count() == 200
    row = page.locator("tr", has_text="security").inner_text().split()
    assert row == ["security", "4", "0", "0", "1", "200", "0", "0", "0", "3", "$0.03"]
    page.click("summary:has(.P1)")
    shown = page.inner_text("main")
    assert all(part in shown for part in ("<img src=x", "Refutes. A guard stops it.", "Confirms.", "smells/part-1"))
