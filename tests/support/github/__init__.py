"""A stateful stand-in for GitHub on loopback, over a real bare repository. Tests get it as the `github` fixture.

    def test_a_leaf_lands(github):                     # a `World` whose issues and target are on the stand-in
        github.leaf(2, "a.txt")
        github.hub.protect(checks=["test"], strict=True)
        github.hub.job("test")                         # CI: red while a file holds the word CI_RED
        github.server.fail("pulls/create", STORED_502)
        github.server.hooks.append(lambda when, write: print(when, write.name))
        github.wave()
        assert github.landed() == [2] and not github.duplicates()

`hub` is what GitHub knows and what people do there. `server` is the wire: tokens, faults, hooks and every request.
A request or reply that breaks GitHub's official descriptions fails the test. They prove shapes, not behaviour.
"""

from tests.support.github.faults import DROPPED, LIMITS, LOST_502, STORED_502, STORED_DROPPED, Fault, limit
from tests.support.github.world import TOKEN, GitHubWorld

__all__ = ["DROPPED", "LIMITS", "LOST_502", "STORED_502", "STORED_DROPPED", "TOKEN", "Fault", "GitHubWorld", "limit"]
