"""`[commits]`: the form of titles, and signing off."""

from tests.support.small_workflow import small_workflow

SIGNED = "Signed-off-by: Test <test@example.invalid>"


def test_every_commit_and_the_pull_request_have_the_form_and_gits_sign_off(github):
    small_workflow(github)
    github.git("config", "format.signOff", "yes")
    github.configure(commits={"title": "fix: {title} (issue {number})"})
    github.leaf(2, "a.txt", title="fix: round up")
    github.wave("--no-merge")
    assert github.pull(2).title == "fix: round up (issue 2)"
    assert SIGNED in github.pull(2).body
    assert SIGNED in github.hub.bare.git("log", "-1", "--format=%B", "orchestrator/leaf-2")
    github.wave()
    landed = github.hub.bare.git("log", "-1", "--format=%B", "main")
    assert landed.startswith("fix: round up (issue 2)")
    assert SIGNED in landed


def test_a_title_with_an_unknown_field_is_refused(world):
    world.configure(commits={"title": "{type}: {title}"})
    assert "{title} or {number}" in world.run("plan", 1, code=2).stderr
