"""An audit calls nothing clean that it has not seen."""

import json

import pytest

from tests.support.audits import APP, audit, fault, narrow, with_code
from tests.support.repos import commit


@pytest.fixture
def shop(world):
    return with_code(world)


def unchecked(manifest):
    return [(claim["title"], claim["file"]) for claim in manifest["unchecked"]]


def test_a_shortened_quote_reaches_the_skeptics(shop):
    shop.script(role="audit", output={"findings": [fault(quote='db.run("SEL... + name)')]})

    [finding] = audit(shop)["findings"]

    assert (finding["fate"], finding["line"]) == ("confirmed", 2)


def test_a_grave_finding_that_matches_nothing_is_unchecked_until_its_file_changes(shop):
    raised = [fault("Misquoted", quote="eval(name)", priority="P0"), fault("Slight", quote="eval(x)", priority="P2")]
    shop.script(role="audit", domain="security", prompt_has='"SELECT "', output={"findings": raised})
    assert unchecked(audit(shop)) == [("Misquoted", "app/db.py")]
    calls = len(shop.calls())

    shown = shop.run("audit", "--out", shop.folder / "out").stdout

    assert "Unchecked: P0 Misquoted (app/db.py)" in shown
    assert len(shop.calls()) == calls
    for name in ("summary.md", "domains/security.md", "report.html", "findings.sarif"):
        assert "Misquoted" in (shop.folder / "out" / name).read_text()
    commit(shop.repo, {"app/web.py": "other = 1\n", "app/db.py": None, "app/store.py": APP["app/db.py"]})
    assert unchecked(audit(shop)) == [("Misquoted", "app/store.py")]
    commit(shop.repo, {"app/store.py": "mended = 1\n"})
    assert unchecked(audit(shop)) == []


def test_a_grave_finding_about_no_file_is_unchecked_too(shop):
    shop.script(role="audit", domain="security", output={"findings": [fault("Lost", "app/dbb.py")]})
    audit(shop)

    assert unchecked(audit(shop)) == [("Lost", "app/dbb.py")]


def test_an_audit_with_no_file_in_scope_says_so_and_calls_no_finding_gone(shop):
    shop.script(role="audit", output={"findings": [fault()]})
    audit(shop)
    narrow(shop, domains={"security": {"focus": "Holes.", "include": ["**/*.go"]}})

    assert "nothing was audited" in shop.run("audit", "--dry-run").stdout
    assert "nothing was audited" in shop.run("audit", "--out", shop.folder / "out").stdout
    assert "No findings" not in (shop.folder / "out/domains/security.md").read_text()
    done = shop.run("audit", "--json")
    assert "nothing was audited" in done.stderr
    assert json.loads((shop.folder / "out/manifest.json").read_text())["trend"]["gone"] == []
