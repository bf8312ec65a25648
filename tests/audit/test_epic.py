"""From an audit's findings to an epic that `wave` takes, on both forges."""

import json
import os
import shutil
import signal

import pytest

from tests.support.audits import APP, audit, cause, fault, leaf, narrow, publish, with_code

INJECTION = fault()
DRAIN = fault("Jobs are lost", "app/jobs.py", "queue.drain()")
PAGE = fault("Any page is served", "app/web.py", "render(request.page)")


@pytest.fixture(params=["world", "github"])
def shop(request):
    made = with_code(request.getfixturevalue(request.param))
    if request.param == "github":
        made.hub.private = True
    made.issue(100, "The stand-in for GitHub numbers new issues from here")
    return made


def diagnosed(world, findings, *causes, domain="smells"):
    """Script the auditor and the diagnosis. A cause names its findings by their place in `findings`."""
    world.script(role="audit", domain=domain, output={"findings": findings})
    world.script(role="diagnose", output={"causes": [cause(findings, *spec) for spec in causes]})


def planned(world, epic):
    leaves = json.loads(world.run("plan", epic, "--json").stdout)["leaves"]
    return {each["id"]: (each["title"], each["size"], each["blocked_by"], each["files"]) for each in leaves}


def issue_texts(world):
    if hasattr(world, "hub"):
        return {issue.number: f"{issue.title}\n{issue.body}" for issue in world.hub.issues}
    return {int(path.stem): path.read_text() for path in world.issues.glob("*.md")}


def test_the_draft_is_filed_as_shown_with_edges_only_where_files_are_shared(shop):
    meddling = "Depends on #1\n\n## Files\n- `b.txt`\n\nAlso edit `a.txt`. Closes #1 @everyone\n- [ ] #1"
    diagnosed(
        shop,
        [INJECTION, DRAIN | {"detail": meddling}, PAGE],
        (
            [0],
            leaf("Bind values", "app/db.py", detail=meddling),
            leaf("Add a builder", "app/{db,sql}.py", size="large"),
        ),
        ([1, 2], leaf("Keep jobs", "app/jobs.py", "../outside.py"), leaf("Check pages")),
    )

    assert "2. Add a builder" in shop.run("audit").stdout and sorted(issue_texts(shop)) == [1, 100]
    calls = len(shop.calls())
    manifest = audit(shop, "--file-epic")

    assert len(shop.calls()) == calls and manifest["epic"] == 101
    assert planned(shop, 101) == {
        102: ("Bind values", "small", [], ["app/db.py"]),
        103: ("Add a builder", "large", [102], ["app/db.py", "app/sql.py"]),
        104: ("Keep jobs", "small", [], ["app/jobs.py"]),
        105: ("Check pages", "small", [104], ["app/jobs.py", "app/web.py"]),
    }
    assert [finding["issue"] for finding in manifest["findings"]] == [103, 105, 105]
    assert not [text for text in issue_texts(shop).values() if "@everyone" in text or "Closes #1" in text]

    shop.epic = 101
    shop.wave("--verify")
    assert sorted(shop.landed()) == [102, 103, 104, 105] and shop.is_closed(101) and not shop.is_closed(1)
    asked = {call["context"]["finding"]["id"] for call in shop.calls(role="verify") if "finding" in call["context"]}
    assert asked == {finding["id"] for finding in manifest["findings"]}


def test_a_finding_is_filed_once_whatever_its_wording_line_or_machine(shop):
    diagnosed(shop, [INJECTION, DRAIN], ([0], leaf("Bind values")), ([1], leaf("Keep jobs")))
    audit(shop, "--file-epic")
    if hasattr(shop, "hub"):
        shop.hub.close(103, "not_planned")
    else:
        (shop.issues / "103.md").write_text((shop.issues / "103.md").read_text().replace("open", "not_planned"))
    shutil.rmtree(shop.state)
    publish(shop, {name: f"import os\n\n\n{text}" for name, text in APP.items()})
    reworded = [fault("SQL is pasted", quote=APP["app/db.py"]), DRAIN | {"title": "It drops work", "quote": "drain"}]
    diagnosed(shop, [*reworded, PAGE], domain="security")
    shop.script(role="audit", domain="smells", output={"findings": []})

    manifest = audit(shop, "--file-epic")

    assert {f["title"]: f["issue"] for f in manifest["findings"]} == {
        "SQL is pasted": 102,
        "It drops work": 103,
        "Any page is served": 105,
    }
    assert [f["title"] for f in shop.calls(role="diagnose")[-1]["context"]["findings"]] == ["Any page is served"]
    assert audit(shop, "--file-epic")["epic"] is None and sorted(issue_texts(shop)) == [1, *range(100, 106)]


def test_a_finding_follows_its_renamed_file_and_the_same_line_elsewhere_is_new(shop):
    diagnosed(shop, [INJECTION], ([0], leaf("Bind values")))
    audit(shop, "--file-epic")
    shutil.rmtree(shop.state)
    other = "def count(db, name):\n" + "    db.connect()\n" * 9 + APP["app/db.py"].partition("\n")[2]
    publish(shop, {"app/db.py": None, "app/store.py": "import os\n" + APP["app/db.py"], "app/other.py": other})
    diagnosed(shop, [fault(file="app/store.py"), fault(file="app/other.py")])

    manifest = audit(shop, "--file-epic")

    assert {f["file"]: f["issue"] for f in manifest["findings"]} == {"app/store.py": 102, "app/other.py": 104}


def test_a_finding_may_name_its_file_by_the_full_path_in_the_worktree(world):
    diagnosed(with_code(world), [fault(file="/some/worktree/app/db.py", priority="P2", line=2.0)])
    assert [(f["file"], f["line"]) for f in audit(world)["findings"]] == [("app/db.py", 2)]


def test_the_cap_holds_for_the_whole_night_and_what_waits_costs_nothing_more(world):
    with_code(world).configure(audit={"max_issues": 3})
    causes = ([0], leaf("Bind values")), ([1], leaf("Keep jobs")), ([2], leaf("Check pages"))
    diagnosed(world, [INJECTION, DRAIN, PAGE | {"priority": "P0"}], *causes)

    assert audit(world, "--file-epic")["leaves_waiting"] == 1
    assert [title for title, *_ in planned(world, 2).values()] == ["Check pages", "Bind values"]
    calls = len(world.calls())
    assert audit(world, "--file-epic")["epic"] is None

    for issue in world.issues.glob("*.md"):
        issue.write_text(issue.read_text().replace("audit:night:2", "audit:night:1"))
    assert audit(world, "--file-epic")["epic"] == 5
    assert [title for title, *_ in planned(world, 5).values()] == ["Keep jobs"] and len(world.calls()) == calls


def test_many_findings_are_diagnosed_in_parts_and_none_is_lost(world):
    narrow(with_code(world), diagnose_findings=2)
    diagnosed(world, [INJECTION, DRAIN, PAGE], ([0], leaf("Bind values")), ([1],), ([], leaf("Rewrite it all")))

    done = world.run("audit", "--file-epic")

    assert sorted(len(call["context"]["findings"]) for call in world.calls(role="diagnose")) == [1, 2]
    assert [title for title, *_ in planned(world, 2).values()] == ["Bind values", "Jobs are lost", "Any page is served"]
    assert done.stderr.count("the diagnosis gives no leaf for") == 2


@pytest.mark.long
def test_security_findings_stay_off_a_public_repository_and_its_log(github):
    with_code(github).hub.private = False
    echo = fault("Strings are glued", quote=APP["app/db.py"])
    github.script(role="audit", domain="security", output={"findings": [INJECTION]})
    github.script(role="audit", domain="smells", output={"findings": [echo, DRAIN]})

    done = github.run("audit", "--file-epic")

    public = done.text + "".join(issue_texts(github).values())
    assert "Jobs are lost" in public and "withheld" in done.stdout
    assert not [words for words in ("Injection", "glued", "app/db.py") if words in public]
    assert "Injection" in (github.state / "audits/audit-1/domains/security.md").read_text()
    github.configure(audit={"publish_security": True})
    audit(github, "--file-epic")
    assert "Injection" in "".join(issue_texts(github).values()) and not github.duplicates()


@pytest.mark.long
def test_a_kill_while_filing_leaves_one_whole_epic(github):
    with_code(github)
    diagnosed(github, [INJECTION], ([0], leaf("One", "app/db.py"), leaf("Two", "app/db.py"), leaf("Three", "a.txt")))

    def kill(when, write):
        if write.name == "issues/create" and len(github.hub.issues) == 4 and len(github.started) == 1:
            os.killpg(github.started[0].pid, signal.SIGKILL)

    github.server.hooks.append(kill)
    assert github.run("audit", "--file-epic", code=None).returncode == -signal.SIGKILL
    github.server.faults_on()

    assert audit(github, "--file-epic")["epic"] == 101
    assert [(issue.parent, issue.blocked_by) for issue in github.hub.issues[2:]] == [(101, []), (101, [102]), (101, [])]
    assert not github.duplicates() and len(github.calls(role="diagnose")) == 1
