import pytest

from orchestrator.core.issues import marks
from tests.support.small_workflow import small_workflow
from tests.support.world import wait_until


@pytest.mark.long
def test_an_epic_is_steered_by_comments_alone(gitea):
    def say(number, text, who="writer"):
        gitea.call("POST", f"/issues/{number}/comments", who, body=text)

    def posts(number, kind):
        bodies = [post["body"] for post in gitea.call("GET", f"/issues/{number}/comments")]
        return [body for body in bodies if any(key.startswith(kind) for key in marks(body))]

    def until(condition):
        def holds():
            assert wave.poll() is None, gitea.finish(wave, None).text
            return condition()

        return wait_until(holds, pause=0.3)

    def pull(branch):
        found = until(lambda: [each for each in gitea.pulls() if each["head"]["label"] == f"orchestrator/{branch}"])
        return found[0]["number"]

    def approve(number):
        gitea.call("POST", f"/pulls/{number}/reviews", event="APPROVED", body="LGTM")

    small_workflow(gitea)
    gitea.protect(required_approvals=1)
    gitea.configure(protected_paths=["guarded.txt"])
    gitea.leaf(2, "a.txt")
    gitea.leaf(3, "guarded.txt")
    gitea.leaf(4, "b.txt")
    gitea.script(role="implement", leaf=2, times=1, write={}, output={"outcome": "question", "question": "Up or down?"})
    gitea.script(role="fix", leaf=2, append={"a.txt": "corrected\n"}, output={"summary": "Corrected it."})
    gitea.script(role="fix", leaf=2, prompt_has="Seconds?", append={"a.txt": "seconds\n"})
    wave = gitea.start("wave", "epic-1", "--watch")

    until(lambda: posts(2, "question"))
    pull("leaf-4")
    say(2, "Up.", "stranger")
    say(2, "Downwards.")
    first = pull("leaf-2")
    assert "Downwards." in gitea.calls(role="implement", leaf=2)[-1]["prompt"]

    say(2, "Correction: keep the old column.", "operator")
    assert until(lambda: posts(2, "read"))[0].startswith("Corrected it.")
    remark = {"path": "a.txt", "new_position": 2, "body": "Seconds?"}
    gitea.call("POST", f"/pulls/{first}/reviews", event="COMMENT", comments=[remark])
    until(lambda: posts(first, "answer"))
    assert "writer" in [user["login"] for user in gitea.call("GET", f"/pulls/{first}")["requested_reviewers"]]
    calls = len(gitea.calls())
    approve(first)
    until(lambda: gitea.is_closed(2))
    assert gitea.read("a.txt").endswith("corrected\nseconds")

    assert "guarded.txt" in until(lambda: posts(3, "held"))[0]
    say(3, "/orchestrator skip", "stranger")
    held = pull("leaf-3")
    say(held, "/orchestrator approve")
    until(lambda: not gitea.call("GET", f"/pulls/{held}")["draft"])
    approve(held)
    until(lambda: gitea.is_closed(3))

    say(2, "/orchestrator revert")
    approve(pull("revert-2"))
    until(lambda: not gitea.is_closed(2))
    approve(pull("leaf-4"))
    gitea.finish(wave, code=1)
    assert gitea.read("a.txt") == "a"
    assert gitea.states() == {2: "reverted", 3: "landed", 4: "landed"}
    assert [len(posts(number, "command")) for number in (2, 3, held)] == [1, 0, 1]
    assert len(gitea.calls()) == calls
    assert gitea.duplicates() == []
