"""The answer does not reach an agent, and a calibration changes nothing of the user's."""

import re

import pytest

from tests.calibration.past import BUG, FIX, MENDED, SECRET, SUITE, calibrate, checking, fix_the_fee, one_fix, start
from tests.support.repos import commit, write
from tests.support.world import finding

pytestmark = pytest.mark.long


def watch(world):
    """Have every agent write down all that its worktree and its repository hold. Returns the file."""
    seen = world.folder / "seen"
    spy = f"{{ git cat-file --batch-all-objects --batch; git log --all --reflog; grep -r '' .; }} >> {seen}"
    world.script(shell=spy)
    world.script(role="implement", write={"fees.py": MENDED}, shell=spy)
    world.script(role="review", output={"findings": [finding(file="fees.py")]}, shell=spy)
    return seen


def test_no_object_comment_changelog_or_prompt_tells_an_agent_of_the_fix(world):
    start(world)
    helper = f'"""{SECRET}: made for the fix."""\nLIMIT = 50  # {SECRET}\n'
    files = {"limits.py": helper, "docs/fees.md": f"{SECRET}: free at 50.\n", "changelog.d/7.bugfix": SECRET}
    fix = fix_the_fee(world, files=files)
    commit(world.repo, {"CHANGELOG.md": f"{SECRET}: fixed.\n", ".orchestrator/issues/7.md": SECRET}, SECRET)
    world.git("tag", "-m", SECRET, "v1")
    seen = watch(world)
    world.script(role="review", prompt_has=f"+    # {SECRET}", output={"findings": []}, shell="true")

    assert calibrate(world)["complete"]

    *others, of_the_real_fix = world.calls()
    assert "the limit itself is free" in of_the_real_fix["prompt"]
    everything = seen.read_text(errors="replace") + "".join(map(str, others))
    assert {call["role"] for call in world.calls()} >= {"scout", "implement", "review", "skeptic"}
    assert "LIMIT = 50" in everything
    assert SECRET not in everything
    assert fix[:7] not in everything
    assert list(world.state.rglob("fees.py")) == []


def test_an_author_cannot_reach_the_mended_code(world):
    one_fix(world)
    seen = world.folder / "seen"
    spy = f"git cat-file --batch-all-objects --batch; grep -r '' {world.state} --include=*.py"
    world.script(role="implement", shell=f"{{ {spy}; }} > {seen}")

    calibrate(world)

    assert "cents > 50" in seen.read_text(errors="replace")
    assert "cents >= 50" not in seen.read_text(errors="replace")


def test_the_questions_about_a_defect_and_its_fix_differ_in_the_diff_alone(world):
    start(world, {"fees.py": BUG + "\n\n\n\nOTHER = 1\n"})
    fix_the_fee(world, files={"fees.py": FIX + "\n\n\n\nOTHER = 2\n"})
    commit(world.repo, {"tax.py": "RATE = 1\n"})
    commit(world.repo, {"tax.py": "RATE = 2\n", "tests/test_tax.py": checking("tax", "tax.RATE == 2")})
    world.script(role="implement", write={})

    result = calibrate(world)

    def apart_from_the_diff(call):
        prompt = re.sub(r"(?s)<(data-\w+)>\ndiff --git.*?</\1>", "", call["prompt"])
        prompt = re.sub(r"[0-9a-f]{40}", "BASE", prompt)
        place = re.sub(r"/[0-9a-f]{12}/", "/", call["cwd"])
        return prompt, call["context"], call["leaf"], place

    undone, undone_fix, partial, partial_fix = world.calls(role="review")
    assert [case["defect"] for case in result["cases"]] == ["undone", "partial"]
    assert undone["prompt"] != undone_fix["prompt"]
    assert apart_from_the_diff(undone) == apart_from_the_diff(undone_fix)
    assert apart_from_the_diff(partial) == apart_from_the_diff(partial_fix)


def test_the_checkout_is_untouched_and_only_the_end_of_the_run_is_notified(world):
    def snapshot():
        files = (path for path in world.repo.rglob("*") if path.is_file() and ".git/objects/" not in str(path))
        return {path: path.read_bytes() for path in files}

    one_fix(world)
    world.configure(notify={"command": f"echo told >> {world.folder}/notified"})
    write(world.repo, {"a.txt": "Work in progress.\n"})
    watch(world)
    before = snapshot()

    assert calibrate(world)["complete"]

    assert snapshot() == before
    assert (world.folder / "notified").read_text() == "told\n"


def test_nothing_is_pushed_filed_or_posted_and_the_linked_issue_is_the_leaf(github):
    start(github)
    github.issue(7, "Fifty is not free", "I paid 5 on an order of 50.", state="closed")
    fix_the_fee(github, f"Compare with {SECRET}\n\nFixes #7")
    github.git("push", "--quiet", github.hub.bare.path, "main")
    watch(github)
    github.script(role="verify", output={"holds": False})
    before = github.counts(), github.hub.bare.git("for-each-ref")

    assert calibrate(github)["author"]["solved"] == 1

    assert (github.counts(), github.hub.bare.git("for-each-ref")) == before
    [author] = github.calls(role="implement")
    assert "I paid 5 on an order of 50." in author["prompt"]
    assert SECRET not in author["prompt"]


def test_the_sandbox_hides_the_checkout_from_what_an_author_wrote(world, bwrap):
    one_fix(world)
    peek = f"! grep -q {SECRET} {world.repo}/fees.py"
    readable = [word for word in SUITE.split() if word.startswith("/")]
    world.configure(sandbox="required", workspace={"readable": readable}, gates={"peek": peek})
    world.script(role="implement", write={"fees.py": MENDED})

    assert calibrate(world)["author"]["solved"] == 1
