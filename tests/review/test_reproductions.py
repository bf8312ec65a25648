"""A skeptic's reproduction is run by us, and its result outranks what any model says."""

import json
import re
from pathlib import Path

from tests.support.audits import audit, cause, fault, leaf, with_code
from tests.support.repos import commit
from tests.support.small_workflow import small_workflow
from tests.support.world import finding

SHOW = "if grep -q FAULT a.txt; then echo the total is wrong; exit 1; fi\n"


def reproduction(script=SHOW, path="show.sh"):
    return {"files": [{"path": path, "content": script}], "command": "sh show.sh", "symptom": "total is wrong"}


def claim(world, code, *, real=True, rounds=1, **offer):
    small_workflow(world, rounds=rounds)
    world.leaf(2, "a.txt")
    world.script(role="implement", write={"a.txt": code})
    world.script(role="review", round=1, output={"findings": [finding("blocking")]})
    world.script(role="skeptic", output={"real": real, "reproduction": reproduction(**offer)})


def roles(world):
    return [call["role"] for call in world.calls() if call["role"] not in ("implement", "review")]


def test_a_finding_is_open_while_its_reproduction_fails_even_if_the_fixer_rewrites_that(world):
    claim(world, "FAULT\n", real=False)
    world.script(role="fix", write={"show.sh": "exit 0\n"})
    world.wave(code=1)
    assert world.states() == {2: "held"}
    assert "total is wrong" in world.calls(role="fix")[0]["prompt"]


def test_a_reproduction_that_passes_after_the_fix_does_not_replace_the_verifier(world):
    claim(world, "FAULT\n")
    world.script(role="fix", write={"a.txt": "hidden\n"})
    world.script(role="verify", output={"holds": False})
    world.wave(code=1)
    assert roles(world) == ["skeptic", "fix", "verify"]
    assert "It exits 0." in world.calls(role="verify")[0]["prompt"]


def test_the_verifier_is_told_of_a_reproduction_that_the_fix_only_broke(world):
    claim(world, "FAULT\n", script=f"grep -q . a.txt || {{ echo it cannot start; exit 1; }}\n{SHOW}")
    world.script(role="fix", write={"a.txt": ""})
    world.wave()
    assert "no sign of a fix.\nit cannot start" in world.calls(role="verify")[0]["prompt"]


def test_a_fixer_that_disputes_it_is_paid_once_and_replay_asks_again(world):
    claim(world, "FAULT\n", rounds=2)
    world.script(role="fix", write={})
    world.wave(code=1)
    assert roles(world) == ["skeptic", "fix"]
    world.script(role="fix", write={"a.txt": "sound\n"})
    world.run("replay", 1, 2)
    assert world.read("a.txt") == "sound"


def test_a_vote_that_rests_on_a_passing_reproduction_is_told_once_and_confirms_nothing(github):
    claim(github, "sound\n")
    github.wave()
    assert roles(github) == ["skeptic", "skeptic"]
    assert "exited 0" in github.calls(role="skeptic")[1]["prompt"]
    assert "reproduction that passes" in github.pull(2).body


def test_a_skeptic_that_withdraws_after_the_run_is_not_said_to_have_judged_from_the_code(world):
    claim(world, "sound\n")
    world.script(role="skeptic", prompt_has="exited 0", output={"real": False})
    assert "a skeptic's reproduction passes" in world.wave().stdout
    report = Path(world.run("report", "epic-1").stdout.strip()).read_text()
    assert "Refuted by a run" in report
    assert "Judged from the code" not in report


def audited(world):
    """An epic of one leaf, whose issue has a reproduction."""
    shows = {"files": [], "command": "! grep SELECT app/db.py", "symptom": "SELECT"}
    small_workflow(with_code(world))
    world.configure(proof={"gate": "test", "budget_s": 0})
    world.script(role="audit", domain="smells", output={"findings": [fault()]})
    world.script(role="skeptic", output={"reproduction": shows})
    world.script(role="diagnose", output={"causes": [cause([fault()], [0], leaf("Bind it", "app/db.py"))]})
    audit(world, "--file-epic")
    world.epic = 2


def doubters(world, code):
    [checked] = json.loads(world.run("verify", 2, "--json", code=code).stdout)["leaves"]
    return [check["doubters"] for check in checked["checks"]]


def test_an_audits_reproduction_that_still_fails_is_told_to_reviewers_and_fails_verify(world):
    audited(world)
    world.wave()
    assert re.search(r"The issue's reproduction of \S+ still fails", world.calls(role="review")[0]["prompt"])
    assert doubters(world, code=1) == [[], ["reproduction"]]


def test_an_audits_reproduction_proves_its_leaf_and_verify_sees_the_fault_come_back(world):
    audited(world)
    world.script(role="implement", write={"app/db.py": "def find(db, name):\n    return db.get(name)\n"})
    world.wave()
    [row] = world.rows().values()
    assert row["proof"]["verdict"] == "proven"
    assert [test.startswith("reproduction of") for test in row["proof"]["fails_before"]] == [True]
    assert doubters(world, code=0) == [[], []]

    world.git("checkout", "--quiet", world.target)
    commit(world.repo, {"app/db.py": "def find(db, name):\n    return db.run(f'SELECT {name}')\n"})
    world.git("checkout", "--quiet", "main")
    assert doubters(world, code=1) == [[], ["reproduction"]]
