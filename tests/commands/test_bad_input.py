"""Bad input: one clear message, exit status 2, nothing changed and no agent called."""

import shutil

import pytest

from tests.support.repos import commit, write

CASES = {
    "a missing epic": (lambda w: (w.issues / "1.md").unlink(), "epic 1 does not exist"),
    "an empty epic": (lambda w: (w.issues / "2.md").unlink(), "no "),
    "a cycle": (lambda w: (w.leaf(2, "a", blocked_by=[3]), w.leaf(3, "b", blocked_by=[2])), "#2 → #3 → #2"),
    "a broken issue file": (lambda w: write(w.issues, {"2.md": "---\ntitle: [\n---\n"}), "2.md"),
    "broken settings": (lambda w: write(w.repo, {"orchestrator.toml": "[gates"}), "orchestrator.toml"),
    "an unknown key": (lambda w: w.configure(limits={"lane": 2}), "`lanes`"),
    "no key": (lambda w: w.configure(agents={"review": {"backend": "anthropic", "model": "m"}}), "ANTHROPIC_API_KEY"),
    "no token": (
        lambda w: w.configure(forge={"kind": "github", "repo": "a/b", "api_url": "http://127.0.0.1:9"}),
        "TOKEN",
    ),
    "no agent program": (lambda w: w.configure(agents={"default": {"command": ["no-such-agent"]}}), "no-such-agent"),
    "no gates": (lambda w: w.configure(gates=None), "no gates"),
    "no repository": (lambda w: shutil.rmtree(w.repo / ".git"), "not in a git repository"),
    "an unknown base": (lambda w: w.configure(base="trunk"), "trunk"),
    "a footprint above the root": (lambda w: w.leaf(2, "../secret"), "../secret"),
    "an absolute footprint": (lambda w: w.leaf(2, "/etc/hosts"), "/etc/hosts"),
    "a broken prompt": (lambda w: write(w.repo, {".orchestrator/prompts/fix.md": "{% if"}), "fix.md"),
}


@pytest.mark.parametrize("case", CASES)
def test_wave_refuses(world, case):
    spoil, named = CASES[case]
    world.leaf(2, "a.txt")
    world.git("remote", "add", "origin", "http://127.0.0.1:9/a/b.git")
    spoil(world)

    def everything():
        return {path: path.read_bytes() for path in world.repo.rglob("*") if path.is_file()}

    before, done = everything(), world.wave(code=2)
    assert done.stderr.startswith("error: ") and done.stderr.count("error: ") == 1 and named in done.stderr
    assert everything() == before and not world.state.exists() and not world.calls()


def test_a_red_base_is_refused_before_anything_is_spent(world):
    world.leaf(2, "a.txt")
    commit(world.repo, {"b.txt": "BROKEN\n"})
    assert "b.txt:BROKEN" in world.wave(code=2).stderr and not world.calls()
    commit(world.repo, {"b.txt": "whole\n"})
    world.wave()


@pytest.mark.parametrize(
    "words", ["replay 1 9", "skip 1 1", "logs 1 x", "replay 1 2 --from nowhere", "revert 1 2", "approve 1 2"]
)
def test_steering_refuses_what_does_not_apply(world, words):
    world.leaf(2, "a.txt")
    assert world.run(*words.split(), code=2).stderr.startswith("error: ")
    assert world.states() == {2: "waiting"} and not world.calls()
