"""A `World` on a real Gitea: a repository of its own on the shared server."""

import sqlite3
import threading
from collections import Counter
from contextlib import closing
from itertools import count

from orchestrator.core.issues import marks
from tests.support.gitea.server import ADMIN
from tests.support.repos import git
from tests.support.world import EPIC_1662, World

_numbers = count(1)


class GiteaWorld(World):
    def __init__(self, folder, server, files=None, organisation=None):
        self.server, self._ended, self._ci = server, threading.Event(), None
        route = f"/orgs/{organisation}/repos" if organisation else "/user/repos"
        made = server.call(ADMIN, "POST", route, name=f"project-{next(_numbers)}", default_branch="main", private=True)
        self.name, self._id = made["full_name"], made["id"]
        self.bare = server.database.parent / "data" / "gitea-repositories" / f"{self.name}.git"
        for user, permission in {"operator": "write", "writer": "write", "stranger": "read"}.items():
            self.call("PUT", f"/collaborators/{user}", who=ADMIN, permission=permission)
        super().__init__(folder, files)
        self.git("remote", "add", "origin", f"{server.url}/{self.name}.git")
        self.push("main")
        quick = {"poll_s": 0.5, "write_gap_s": 0.05, "check_grace_s": 0}
        self.configure(forge={"kind": "gitea", "api_url": f"{server.url}/api/v1"} | quick)

    def call(self, verb, path, who="writer", **body):
        return self.server.call(who, verb, f"/repos/{self.name}{path}", **body)

    def listed(self, path):
        return self.server.listed(f"/repos/{self.name}{path}")

    def url_for(self, who):
        return f"{self.server.url}/{self.name}.git".replace("//", f"//{who}:{self.server.tokens[who]}@")

    def push(self, *refspecs):
        """As a person would."""
        self.git("push", "--quiet", self.url_for("writer"), *refspecs)

    def issue(
        self, number, title, body="", files=(), size=None, state="open", blocked_by=(), labels=(), parent=None, **fields
    ):
        """Also takes `author` and `assignees`. Files go into the body, and a child into its parent's."""
        if files:
            body += "\n\n## Files\n\n" + "".join(f"- `{name}`\n" for name in files)
        ids = [self.label(name) for name in [*labels, *([f"size:{size[0].upper()}"] if size else [])]]
        last = self._set_last_number(number - 1)
        made = self.call(
            "POST", "/issues", fields.pop("author", "writer"), title=title, body=body, labels=ids, **fields
        )
        assert made["number"] == number
        self._set_last_number(max(last, number))
        if state != "open":
            self.call("PATCH", f"/issues/{number}", state="closed")
        self.block(number, blocked_by)
        if parent:
            listing = self.call("GET", f"/issues/{parent}")["body"] or "## Tasks\n"
            self.call("PATCH", f"/issues/{parent}", body=f"{listing}\n- [ ] #{number}")

    def block(self, number, blockers):
        owner, name = self.name.split("/")
        for blocker in blockers:
            self.call("POST", f"/issues/{number}/dependencies", owner=owner, repo=name, index=blocker)

    def label(self, name):
        known = next((label for label in self.listed("/labels") if label["name"] == name), None)
        return (known or self.call("POST", "/labels", name=name, color="#cccccc"))["id"]

    def _set_last_number(self, number):
        """The API cannot choose an issue's number. Returns the former last one."""
        with closing(sqlite3.connect(self.server.database, timeout=60)) as db, db:
            last = db.execute("SELECT max_index FROM issue_index WHERE group_id = ?", [self._id]).fetchall()
            db.execute("REPLACE INTO issue_index (group_id, max_index) VALUES (?, ?)", [self._id, number])
        return last[0][0] if last else 0

    def epic_1662(self, epic=EPIC_1662):
        # Five of its leaves edit workflows.
        self.configure(protect_ci=False)
        self.epic = 1662
        self.issue(1662, "Pay down the debt")
        for number in epic["umbrellas"]:
            self.issue(number, f"Umbrella {number}", parent=1662)
        for leaf in epic["leaves"]:
            self.leaf(leaf["id"], *leaf["files"], **{key: leaf[key] for key in ("title", "size", "parent")})
        for leaf in epic["leaves"]:
            self.block(leaf["id"], leaf["blocked_by"])

    def protect(self, statuses=(), **rule):
        checks = {"enable_status_check": bool(statuses), "status_check_contexts": statuses}
        self.call("POST", "/branch_protections", ADMIN, rule_name="main", **checks, **rule)

    def report(self, commit, state, name="test", **fields):
        self.call("POST", f"/statuses/{commit}", context=name, state=state, **fields)

    def run_ci(self):
        """Until the world closes, each commit at the tip of a leaf's branch gets `test`: pending, and then passed."""

        def run():
            reports = Counter()
            while not self._ended.wait(0.3):
                for tip in git(self.bare, "for-each-ref", "--format=%(objectname)", "refs/heads/orchestrator/").split():
                    if reports[tip] < 2:
                        self.report(tip, ["pending", "success"][reports[tip]])
                        reports[tip] += 1

        self._ci = threading.Thread(target=run)
        self._ci.start()

    def start(self, *args, env=None, **options):
        return super().start(*args, env={"GITEA_TOKEN": self.server.tokens["operator"]} | (env or {}), **options)

    def close(self):
        super().close()
        self._ended.set()
        if self._ci:
            self._ci.join()

    @property
    def target(self):
        return super().target if self.settings["forge"].get("target") == "epic-branch" else "main"

    def branches(self):
        return git(self.bare, "for-each-ref", "--format=%(refname:short)", "refs/heads").split()

    def read(self, path):
        return git(self.bare, "show", f"{self.target}:{path}")

    def landed(self):
        trailers = "--format=%(trailers:key=Orchestrator-Leaf,valueonly)"
        return [int(n[1:]) for n in git(self.bare, "log", "--first-parent", "--reverse", trailers, self.target).split()]

    def is_closed(self, number):
        return self.call("GET", f"/issues/{number}")["state"] == "closed"

    def pulls(self):
        return self.listed("/pulls?state=all")

    def counts(self):
        issues, comments = self.listed("/issues?state=all&type=issues"), self.listed("/issues/comments")
        return {"issues": len(issues), "pulls": len(self.pulls()), "comments": len(comments)}

    def duplicates(self):
        """The issues and comments that share a key, and the pull requests that share a branch."""
        issues, comments = self.listed("/issues?state=all&type=issues"), self.listed("/issues/comments")
        seen = [f"issue {key}" for issue in issues for key in marks(issue["body"]) if not key.startswith("size:")]
        seen += [f"comment {key} on {post['issue_url']}" for post in comments for key in marks(post["body"])]
        seen += [f"pull request from {pull['head']['label']}" for pull in self.pulls()]
        return [name for name, times in Counter(seen).items() if times > 1]
