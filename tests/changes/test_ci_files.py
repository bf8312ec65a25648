import pytest

from orchestrator.changes.ci_files import changed_ci_files
from tests.support.repos import git

BASE = {
    ".gitea/workflows/ci.yml": "on: push\njobs: {a: {steps: [{uses: ./tools/image}, {uses: ./}, {uses: ./linked/x}]}}",
    "tools/image/Dockerfile": "FROM scratch\n",
    "tools/greet/action.yaml": "runs: {using: node20, main: ../../dist/greet.js}\n",
    "action.yml": "runs: {using: composite, steps: [{run: '${{ github.action_path }}/entry.sh'}]}\n",
    "roles/tasks/action.yml": "- name: No action of CI\n",
    "real/x/Dockerfile": "FROM scratch\n",
    "common/lint.yml": "on: push\njobs: {a: {steps: [{uses: ./lint}]}}",
}
PROTECTED = [
    ".github/workflows/new.yml",
    ".Forgejo/Workflows/new.yaml",
    ".github/actions/a/run.sh",
    "tools/image/run.sh",
    "tools/greet/lib/x.js",
    "dist/greet.js",
    "action.yml",
    "entry.sh",
    "real/x/Dockerfile",
    "common/lint.yml",
    "lint/Dockerfile",
]
FREE = ["a.txt", ".github/CODEOWNERS", "tools/other.sh", "dist/other.js", "roles/tasks/main.yml", "real/y"]


@pytest.fixture
def base(bench):
    bench.commit(BASE)
    (bench.root / "linked").symlink_to("real")
    (bench.root / ".gitea/workflows/lint.yml").symlink_to("../../common/lint.yml")
    git(bench.root, "add", "--all")
    return bench.commit({"c.txt": "c\n"})


def test_workflows_and_local_actions_are_found_wherever_they_are(bench, base):
    head = bench.commit(dict.fromkeys(PROTECTED + FREE, "changed\n"))
    assert changed_ci_files(bench.git, base, head) == tuple(sorted(PROTECTED))


def test_a_rename_a_link_above_and_an_edit_that_was_undone_all_count(bench, base):
    bench.commit({"entry.sh": "x\n"})
    git(bench.root, "mv", ".gitea/workflows/ci.yml", "ci.yml")
    (bench.root / ".github").symlink_to("src")
    git(bench.root, "add", ".github")
    head = bench.commit({"entry.sh": None})
    assert changed_ci_files(bench.git, base, head) == (".gitea/workflows/ci.yml", ".github", "entry.sh")
