"""Whole runs against a real Gitea."""

import json
import signal
import tomllib

import pytest

from tests.support.audits import APP, audit, cause, fault, leaf, narrow
from tests.support.gitea import fuse
from tests.support.repos import commit
from tests.support.small_workflow import small_workflow
from tests.support.world import finding, part_of_1662

pytestmark = pytest.mark.long


def test_a_leaf_lands_with_its_large_file_and_the_token_reaches_no_agent_gate_or_file(gitea):
    token = gitea.server.tokens["operator"]
    gitea.git("lfs", "install", "--skip-repo")
    commit(gitea.repo, {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"})
    gitea.push("main")
    small_workflow(gitea)
    gitea.configure(workspace={"pass_env": ["GITEA_TOKEN", "ALIAS"]}, gates={"test": 'test -z "$GITEA_TOKEN$ALIAS"'})
    gitea.leaf(2, "model.bin")
    gitea.script(role="implement", write={"model.bin": "weights\n"})

    gitea.wave(env={"ALIAS": token})

    assert gitea.landed() == [2]
    assert gitea.is_closed(2) and gitea.is_closed(1)
    assert gitea.read("model.bin").startswith("version https://git-lfs")
    gitea.git("clone", "--quiet", gitea.url_for("writer"), gitea.folder / "clone")
    assert (gitea.folder / "clone" / "model.bin").read_text() == "weights\n"
    assert gitea.calls(role="implement")
    assert not [path for path in gitea.folder.rglob("*") if path.is_file() and token.encode() in path.read_bytes()]


def test_a_part_of_epic_1662_lands_under_protection_with_a_required_status(gitea):
    # Three are open at once, so two must be brought up to date. The last waits for one under another umbrella.
    epic = part_of_1662(1636, 1657, 1660, 1666)
    gitea.epic_1662(epic)
    gitea.protect(["test"], block_on_outdated_branch=True)
    gitea.run_ci()
    small_workflow(gitea)

    gitea.wave()

    landed = gitea.landed()
    assert sorted(landed) == [1636, 1657, 1660, 1666]
    assert landed.index(1660) < landed.index(1666)
    assert all(map(gitea.is_closed, [*landed, *epic["umbrellas"], 1662]))
    assert gitea.counts() == {"issues": 8, "pulls": 4, "comments": 1}
    assert gitea.branches() == ["main"]


def test_a_kill_after_each_kind_of_write_leaves_no_duplicate(gitea):
    small_workflow(gitea)
    gitea.leaf(2, "a.txt")
    gitea.script(role="review", output={"findings": [finding(file="README.md")]})
    gitea.script(role="verify", output={"holds": False})
    landing = ["POST /pulls", "POST /pulls/3/merge", "POST /issues", "POST /issues/4/dependencies", "PATCH /issues/1"]
    for write in [*landing, "PATCH /issues/2", "POST /issues/1/comments"]:
        gitea.wave(program=[fuse.__file__, write], code=-signal.SIGKILL)

    gitea.wave()

    assert gitea.landed() == [2]
    assert gitea.counts() == {"issues": 3, "pulls": 1, "comments": 1}
    assert gitea.duplicates() == []
    assert [post["number"] for post in gitea.listed("/issues/4/dependencies")] == [2]
    assert gitea.call("GET", "/issues/1")["body"].count("#4") == 1
    assert gitea.is_closed(1) and not gitea.is_closed(4)
    assert len(gitea.calls(role="implement")) == 1


def test_an_umbrella_with_an_open_dependency_stays_open_and_the_same_command_closes_it_later(gitea):
    gitea.leaf(2, "a.txt", state="closed")
    gitea.issue(3, "Outside the epic")
    gitea.block(1, [3])
    assert "will not close #1 while it depends on #3" in gitea.wave(code=None).text
    assert not gitea.is_closed(1)

    gitea.call("PATCH", "/issues/3", state="closed")
    gitea.wave()
    assert gitea.is_closed(1)


def test_an_umbrella_that_depends_on_a_later_one_is_closed_after_it(gitea):
    for umbrella in (2, 3):
        gitea.issue(umbrella, "Umbrella", parent=1)
        gitea.leaf(umbrella + 2, f"{umbrella}.txt", parent=umbrella, state="closed")
    gitea.block(2, [3])
    gitea.wave()
    assert [gitea.is_closed(number) for number in (1, 2, 3)] == [True] * 3


def test_an_audit_and_gather_file_epics_that_plan_reads(gitea):
    def planned(epic):
        return json.loads(gitea.run("plan", epic, "--json").stdout)["leaves"]

    commit(gitea.repo, APP)
    gitea.push("main")
    narrow(gitea)
    gitea.script(role="audit", domain="smells", output={"findings": [fault()]})
    leaves = leaf("Bind values", "app/db.py"), leaf("Add a builder", "app/db.py", size="large")
    gitea.script(role="diagnose", output={"causes": [cause([fault()], [0], *leaves)]})
    assert audit(gitea, "--file-epic")["epic"] == 2
    found = [(each["id"], each["size"], each["blocked_by"], each["files"]) for each in planned(2)]
    assert found == [(3, "small", [], ["app/db.py"]), (4, "large", [3], ["app/db.py"])]

    gitea.issue(5, "Loose", labels=["tech debt"])
    assert json.loads(gitea.run("gather", "--json", "--label", "Tech Debt").stdout) == {"epic": 6, "leaves": [5]}
    gitea.issue(7, "Later", labels=["tech debt"])
    assert json.loads(gitea.run("gather", "--json", "--label", "Tech Debt").stdout) == {"epic": 6, "leaves": [5, 7]}


def test_init_knows_the_server_by_asking_it(gitea):
    gitea.run("init", "--force")
    forge = tomllib.loads((gitea.repo / "orchestrator.toml").read_text())["forge"]
    assert forge == {"kind": "gitea", "repo": gitea.name, "api_url": f"{gitea.server.url}/api/v1"}
