"""`verify`, through the command line, with a scripted agent."""

import hashlib
import json
import shutil

from tests.support.audits import audit, fault, narrow, with_code
from tests.support.repos import commit


def landed(world):
    world.leaf(2, "a.txt")
    world.wave()
    return world


def verify(world, *args, code=0):
    return json.loads(world.run("verify", world.epic, "--json", *args, code=code).stdout)


def change_target(world, files):
    world.git("switch", "--quiet", world.target)
    commit(world.repo, files)
    world.git("switch", "--quiet", "main")


def test_three_specialists_read_the_target_and_the_record_binds_its_bytes(world):
    text = landed(world).read("a.txt") + "\nchanged after the landing\n"
    change_target(world, {"a.txt": text})

    record = verify(world)

    calls = world.calls(role="verify")
    assert sorted(call["context"]["domain"] for call in calls) == ["architecture", "drift", "security"]
    assert all(
        "changed after the landing" in call["prompt"] and "Root cause: A cause." in call["prompt"] for call in calls
    )
    assert all(call["read_only"] and call["leaf"] == 2 and "diff --git" not in call["prompt"] for call in calls)
    assert record["commit"] == world.git("rev-parse", world.target)
    assert record["files"] == {"a.txt": hashlib.sha256(text.encode()).hexdigest()}

    total = len(world.calls())
    verify(world)
    change_target(world, {"b.txt": "not reviewed\n"})
    assert verify(world, "--check") == {"current": True, "holds": True, "changes": []}
    change_target(world, {"a.txt": None})
    world.leaf(3, "b.txt")
    changes = verify(world, "--check", code=1)["changes"]
    assert changes == ["a.txt has changed", "#2 is now in doubt", "#3 is new and has not landed"]
    assert len(world.calls()) == total


def test_a_leaf_whose_work_a_person_replaced_is_named_as_in_doubt(world):
    change_target(landed(world), {"a.txt": "something else\n"})
    assert "#2 landed, but is in doubt" in world.run("verify", 1, code=1).stderr
    world.leaf(3, "b.txt", state="closed")
    said = world.run("verify", 1, code=1).stdout
    assert "#2 landed, but is in doubt" in said
    assert "has not landed" not in said


def test_a_leaf_that_we_closed_and_a_person_took_off_the_target_has_not_landed(world):
    landed(world).git("branch", "--force", world.target, "main")
    assert "no leaf of epic 1 has landed" in world.run("verify", 1, code=1).text
    assert not world.calls(role="verify")


def test_a_finding_that_is_still_there_becomes_one_follow_up_that_blocks_nothing(world):
    raised = fault(
        detail="Two lines,\n\n    indented.", quote='def find(db, name):\n    return db.run("SELECT " + name)'
    )
    with_code(world).script(role="audit", output={"findings": [raised]})
    manifest = audit(world, "--file-epic")
    world.epic = manifest["epic"]
    world.wave()
    shutil.rmtree(world.state)
    world.script(
        role="verify", domain="drift", prompt_has="Is this finding", output={"holds": False, "reason": "Needs #1"}
    )

    [leaf] = verify(world, code=1)["leaves"]

    assert [(check["verdict"], len(check["votes"])) for check in leaf["checks"]] == [("holds", 0), ("fails", 2)]
    [asked] = [c["context"]["finding"] for c in world.calls(role="verify", domain="drift") if "finding" in c["context"]]
    assert asked.items() <= manifest["findings"][0].items() and len(asked) == 8
    assert leaf["follow_up"] == 4 and "> drift: Needs #1" in (world.issues / "4.md").read_text()
    assert verify(world, "--check", code=1) == {"current": True, "holds": False, "changes": []}
    assert "#3 is followed up in #4" in world.wave("--verify", code=1).stdout
    assert world.states() == {3: "landed"} and world.is_closed(2) and not (world.issues / "5.md").exists()
    follow_up = json.loads(world.run("plan", 2, "--json", "--include-deferred").stdout)["leaves"][-1]
    assert (follow_up["id"], follow_up["blocked_by"], follow_up["files"]) == (4, [], ["app/db.py"])


def test_a_doubt_that_both_skeptics_refute_files_nothing_and_no_answer_is_no_pass(world):
    narrow(landed(world))
    world.script(role="verify", domain="drift", output={"holds": False})
    world.script(role="verify", domain="security", exit=1, times=3)
    world.script(role="skeptic", output={"real": False})

    assert "#2 got no verdict" in world.run("verify", 1, code=1).stdout
    [check] = verify(world)["leaves"][0]["checks"]

    assert (check["verdict"], check["doubters"], len(check["votes"])) == ("holds", ["drift"], 2)
    assert len(world.calls(role="verify", domain="drift")) == 1 and not (world.issues / "3.md").exists()


def test_a_skipped_leaf_is_named_and_is_no_failure_but_one_that_waits_for_it_is(world):
    narrow(world)
    world.leaf(2, "a.txt", state="closed")
    world.leaf(3, "b.txt")
    world.run("skip", 1, 3)

    assert "#3 was skipped" in world.run("verify", 1).stdout
    world.run("verify", 1, "--check")

    world.leaf(4, "c.txt", blocked_by=[3])
    record = verify(world, code=1)
    assert (record["not_landed"], record["skipped"]) == ([4], [3])
    world.run("skip", 1, 4)
    assert "#4 has been skipped since" in world.run("verify", 1, "--check", code=1).stdout


def test_what_has_not_landed_is_named_and_a_leaf_closed_by_hand_is_checked(world):
    narrow(world)
    world.leaf(2, "a.txt")
    assert "no leaf of epic 1 has landed" in world.run("verify", 1, code=1).stderr
    assert "has no record" in world.run("verify", 1, "--check", code=1).stderr
    world.leaf(3, "b.txt", state="closed")
    world.leaf(4, "README.md", state="not_planned")
    file = world.folder / "record.json"

    record = verify(world, "--record", file, code=1)

    assert (record["not_landed"], list(record["files"])) == ([2], ["b.txt"])
    assert {call["leaf"] for call in world.calls()} == {3}
    for text, said in ((json.dumps(record | {"version": 99}), "version 99"), ("{", "damaged")):
        file.write_text(text)
        assert said in world.run("verify", 1, "--check", "--record", file, code=3).stderr


def test_verifying_spends_only_what_the_wave_left_of_the_budget(world):
    world.leaf(2, "a.txt")

    world.wave("--verify", "--budget", "0.085", code=4)

    assert world.landed() == [2] and len(world.calls()) == 8
    verify(world, "--budget", "1")
    assert len(world.calls(role="verify")) == 3


def test_the_security_specialist_s_doubt_is_not_posted_in_public(github):
    narrow(landed(github))
    github.hub.private = False
    github.script(role="verify", domain="security", output={"holds": False, "reason": "The way in."})

    done = github.run("verify", 1, code=1)

    assert "gets no follow-up" in done.stdout and "The way in" not in done.text and len(github.hub.issues) == 2
    github.configure(audit={"publish_security": True})
    github.run("verify", 1, code=1)
    assert "The way in." in github.hub.issues[-1].body and github.hub.issues[-1].parent == 1


def test_the_record_binds_every_commit_of_a_leaf_that_a_person_merged(world):
    world.leaf(2, "a.txt")
    world.git("switch", "--quiet", "-c", "orchestrator/leaf-2")
    for name in ("work.txt", "later.txt"):
        commit(world.repo, {name: "text\n"})
        world.git("commit", "--quiet", "--amend", "-m", f"Add {name}\n\nOrchestrator-Leaf: #2")
    world.git("switch", "--quiet", "-c", world.target, "main")
    world.git("merge", "--quiet", "--no-ff", "--no-edit", "orchestrator/leaf-2")
    world.git("switch", "--quiet", "main")

    assert {"work.txt", "later.txt"} <= verify(world)["files"].keys()
    assert "Add work.txt" in world.calls(role="verify")[0]["prompt"]
    change_target(world, {"work.txt": None})
    assert verify(world, "--check", code=1)["changes"] == ["work.txt has changed"]


def test_leaves_that_were_squashed_into_one_commit_are_each_verified(world):
    world.leaf(2, "a.txt")
    world.leaf(3, "b.txt")
    world.git("switch", "--quiet", "-c", world.target)
    commit(world.repo, {"work.txt": "text\n"})
    world.git("commit", "--quiet", "--amend", "-m", "Both\n\nOrchestrator-Leaf: #2\nOrchestrator-Leaf: #3")
    world.git("switch", "--quiet", "main")

    record = verify(world)

    assert [leaf["id"] for leaf in record["leaves"]] == [2, 3]
    assert "work.txt" in record["files"]
