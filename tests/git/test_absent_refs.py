"""Refs of ours are found wherever git keeps them, though no process is started to learn that one is absent."""

from orchestrator.git.repository import Git
from tests.support.repos import git, make_repo


def test_a_ref_is_found_loose_and_packed_and_not_before_it_exists(tmp_path):
    repo = make_repo(tmp_path / "repo", {"a.txt": "a\n"})
    ours, branch, head = Git(repo), "refs/heads/orchestrator/leaf-2", git(repo, "rev-parse", "HEAD")
    assert ours.resolve(branch) is None
    assert ours.refs("refs/heads/orchestrator/leaf-") == {}
    ours.set_ref(branch, head)
    assert ours.refs("refs/heads/orchestrator/leaf-") == {branch: head}
    git(repo, "pack-refs", "--all")
    assert ours.resolve(branch) == head
    assert ours.resolve(f"{branch}^0") == head
    assert ours.refs("refs/heads/orchestrator/") == {branch: head}
