"""Large generated files and floods of findings do not multiply the calls of a review."""

import pytest

from orchestrator.core.settings import AfterEdit, Settings
from orchestrator.git.repository import Git
from orchestrator.review.generated import LARGE_CHARS, large_generated
from tests.support.repos import commit, make_repo
from tests.support.small_workflow import small_workflow

LARGE = "a line that a program wrote\n" * (LARGE_CHARS // 20)


@pytest.mark.parametrize(("second", "reader"), [("security", "security"), ("style", "tests")])
def test_one_lens_reads_a_large_generated_file_and_the_other_is_told_of_it(world, second, reader):
    small_workflow(world, lenses={"tests": "Tests.", second: "More."})
    world.leaf(2, "a.txt")
    world.script(role="implement", write={"a.txt": "by hand\n", "uv.lock": LARGE})
    world.wave()

    calls = world.calls(role="review")
    assert [call["context"]["lens"] for call in calls if "a program wrote" in call["prompt"]] == [reader]
    told = [call["prompt"] for call in calls if "+by hand" in call["prompt"]]
    assert ["The generated file uv.lock changes too" in prompt for prompt in told] == [True, True]
    assert len(calls) == 3


def test_only_the_base_the_settings_and_a_lock_files_name_say_what_is_generated(tmp_path, isolated):
    root = make_repo(tmp_path / "repo", {".gitattributes": "api/* linguist-generated\nyarn.lock -linguist-generated\n"})
    git = Git(root)
    base = git.resolve("HEAD")
    commit(root, {".gitattributes": "* linguist-generated\n"})
    settings = Settings(after_edit={"types": AfterEdit("true", if_changed=("schema",), makes=("types/",))})
    large = ["api/client.py", "types/user.ts", "web/package-lock.json", "yarn.lock", "main.py", "my.lock"]
    patches = dict.fromkeys(large, LARGE) | {"Cargo.lock": "small"}

    assert large_generated(settings, git, base, patches) == large[:3]


def test_a_flood_of_findings_stops_the_leaf_before_any_skeptic(world):
    small_workflow(world, max_findings=2)
    world.leaf(2, "a.txt")
    plain = {"severity": "major", "detail": "Why.", "line": 1, "suggestion": "How."}
    findings = [plain | {"title": name, "file": f"{name}.txt"} for name in ("one", "two", "three")]
    world.script(role="review", output={"findings": findings})

    assert "raised 3 serious findings, and `max_findings` is 2" in world.wave(code=1).stdout
    assert world.states() == {2: "failed"}
    assert world.calls(role="skeptic") == []
