"""A `World` on the stand-in: its issues are there, and so is the branch that leaves land on."""

import shutil
from collections import Counter

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from orchestrator.core.issues import marks
from tests.support.github import specs
from tests.support.github.hub import OPERATOR, Hub
from tests.support.github.server import Server
from tests.support.needs import need
from tests.support.world import EPIC_1662, World

TOKEN = "dummy-token-of-the-operator"


class GitHubWorld(World):
    def __init__(self, folder, files=None, env=None):
        specs.require()
        self.hub = Hub(folder / "github.git")
        self.server = Server(self.hub)
        self.server.tokens[TOKEN] = OPERATOR
        self.credentials = {"GITHUB_TOKEN": TOKEN}
        """Added to the environment of every command."""
        super().__init__(folder, files, env)
        self.git("push", "--quiet", self.hub.bare.path, "main")
        self.git("remote", "add", "origin", f"{self.server.url}/{self.hub.repo}.git")
        quick = {"poll_s": 0.02, "write_gap_s": 0, "check_grace_s": 0}
        self.configure(forge={"kind": "github", "api_url": self.server.url} | quick)

    def issue(self, number, title, body="", files=(), size=None, state="open", blocked_by=(), labels=(), **fields):
        """Also takes `parent`, `author` and `assignees`. Files go into the body, and the size into a label."""
        assert number not in [pull.number for pull in self.hub.pulls]
        if files:
            body += "\n\n## Files\n\n" + "".join(f"- `{name}`\n" for name in files)
        labels = [*labels, *([f"size:{size[0].upper()}"] if size else [])]
        self.hub.open_issue(title, body, number=number, blocked_by=list(blocked_by), labels=labels, **fields)
        if state != "open":
            self.hub.close(number, "completed" if state == "closed" else state)

    def epic_1662(self, epic=EPIC_1662):
        # Five of its leaves edit workflows.
        self.configure(protect_ci=False)
        del self.hub.posts[1]
        self.epic = 1662
        self.issue(1662, "Pay down the debt")
        for number in epic["umbrellas"]:
            self.issue(number, f"Umbrella {number}", parent=1662)
        for leaf in epic["leaves"]:
            self.leaf(leaf["id"], *leaf["files"], **{k: leaf[k] for k in ("title", "size", "parent", "blocked_by")})

    def use_app(self):
        """From now on the tool is a GitHub App."""
        key, file = rsa.generate_private_key(65537, 2048), self.folder / "app.pem"
        self.server.app_key = key.public_key()
        file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        self.configure(forge={"app_id": 12, "app_key_file": str(file)})

    def use_lfs(self, pattern="*.bin"):
        """From now on these files are kept in the repository's own LFS store."""
        need(shutil.which("git-lfs"), "needs git-lfs")
        self.git("lfs", "install", "--skip-repo")
        self.hub.push("main", {".gitattributes": f"{pattern} filter=lfs -text\n"})
        self.hub.uses_own_lfs = True

    def start(self, *args, env=None, **options):
        return super().start(*args, env=self.credentials | (env or {}), **options)

    def close(self):
        super().close()
        self.server.close()

    @property
    def target(self):
        on_branch = self.settings["forge"].get("target") == "epic-branch"
        return super().target if on_branch else self.settings.get("base", "main")

    def read(self, path):
        return self.hub.bare.git("show", f"{self.target}:{path}")

    def landed(self):
        if not self.hub.bare.tip(self.target):
            return []
        trailers = "--format=%(trailers:key=Orchestrator-Leaf,valueonly)"
        return [
            int(n[1:]) for n in self.hub.bare.git("log", "--first-parent", "--reverse", trailers, self.target).split()
        ]

    def is_closed(self, number):
        return self.hub.posts[number].state == "closed"

    def pull(self, leaf):
        """A leaf's newest pull request, if it has one."""
        return next((pull for pull in reversed(self.hub.pulls) if f"Leaf: #{leaf}\n" in pull.body + "\n"), None)

    def counts(self):
        comments = sum(len(post.comments) for post in list(self.hub.posts.values()))
        return {"issues": len(self.hub.issues), "pulls": len(self.hub.pulls), "comments": comments}

    def duplicates(self):
        """The issues and comments that share a key, and the pull requests that share a branch (as a revert's does)."""
        posts = list(self.hub.posts.values())
        seen = [f"issue {key}" for issue in self.hub.issues for key in marks(issue.body)]
        seen += [
            f"comment {key} on #{p.number}" for p in posts for comment in p.comments for key in marks(comment.body)
        ]
        seen += [f"pull request from {pull.head}" for pull in self.hub.pulls]
        return [name for name, count in Counter(seen).items() if count > 1]
