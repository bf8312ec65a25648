"""Git over the network, to any forge. It writes only refs under `REFS`.

The token travels in a header that git reads from its environment, so it is in no URL, argument list or file. Commands
name the URL and not the remote, so that the user's remote-tracking branches stay as they are.
"""

import base64
import re
import time
from contextlib import suppress
from urllib.parse import urlsplit

from orchestrator.core.errors import Paused, SetupFault, StepFailed, UsageError
from orchestrator.core.secrets.redaction import learn_secret, one_line
from orchestrator.forge.failures import RESUME, TRIES, Unanswered, retrying, signature
from orchestrator.forge.rest import RestClient
from orchestrator.git import leaks, lfs
from orchestrator.git.repository import Git, GitError

REFS = "refs/orchestrator/github"
"""Whatever the forge: unfinished runs have their refs stored under this name."""
_PROBE = "orchestrator/probe"
# These words choose between a remedy and another try. Neither is a leaf's fault.
_DENIED = re.compile(
    r"Authentication failed|could not read (Username|Password)|error: 40[134]|Permission (to .* )?denied"
    r"|[Rr]epository.* not found|does not appear to be a git repository|Host key verification failed"
)


class TokenRemote:
    def __init__(self, client: RestClient, git: Git) -> None:
        self._client, self._git, self._settings = client, git, client.settings
        self.forge, self.repo, name = client.forge, client.repo, client.settings.remote
        url = git.remote_url(name) or f"{client.site}/{client.repo}.git"
        self.url, self.push_url = (_cleaned(u) for u in (url, git.config.get(f"remote.{name}.pushurl") or url))

    def tip(self, branch: str) -> str | None:
        """A branch's commit as it is now, fetched."""
        commit = self._advertised(f"refs/heads/{branch}", "--heads")
        return commit and self.fetch(branch, commit)

    def base_commit(self, base: str) -> str:
        if commit := self.tip(base):
            return commit
        raise UsageError(
            f"the base `{base}` is no branch of {self.repo}",
            "Push it, or set `base` in the settings to the branch that work starts from.",
        )

    def fetch(self, branch: str, commit: str) -> str:
        """Have a commit that is known to be on a branch."""
        if self._git.resolve(seen := _seen(branch)) != commit:
            self._run(self.url, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", self.url, commit)
            self._git.set_ref(seen, commit)
        return commit

    def push(self, branch: str, commit: str | None, over: str | None) -> bool:
        """Move a branch, or with no commit delete it. False, and nothing done, unless it stood at `over`."""
        ref = f"refs/heads/{branch}"
        if not self._send(ref, commit, over or ""):
            return False
        if commit:
            self._git.set_ref(_seen(branch), commit)
        return True

    def shelve(self, branch: str, commit: str) -> str:
        """Keep a branch's work under a ref that is no branch or tag, and so starts no CI. Returns how to fetch it."""
        ref = _shelf(branch)
        if self._git.resolve(_seen(ref)) != commit:
            self._send(ref, commit)
            self._git.set_ref(_seen(ref), commit)
        return f"git fetch {self._settings.remote} {ref}"

    def shelved(self, branch: str) -> str | None:
        """The commit, fetched, that `shelve` last kept."""
        ref = _shelf(branch)
        commit = self._advertised(ref)
        if not commit:
            self.forget(ref)
        return commit and self.fetch(ref, commit)

    def clear_shelf(self, branch: str) -> None:
        if self.shelved(branch):
            with suppress(StepFailed):
                self._send(_shelf(branch), None)
            self.forget(_shelf(branch))

    def in_the_way(self, branch: str) -> str | None:
        """A branch that git cannot have beside this one, because one name is the folder of the other."""
        folder = branch.rpartition("/")[0]
        patterns = [f"refs/heads/{branch}/*", *([f"refs/heads/{folder}"] if folder else [])]
        lines = self._run(self.url, "ls-remote", "--heads", "--", self.url, *patterns).splitlines()
        return next((line.split()[1].removeprefix("refs/heads/") for line in lines), None)

    def try_push(self, branch: str, commit: str) -> None:
        """Raises `UsageError` if git may not push at all. Nothing is sent, so no rule is tried."""
        self._run(self.push_url, *self._push(f"refs/heads/{branch}", commit, "--dry-run", "--force"))

    def has_seen(self, branch: str) -> bool:
        return bool(self._git.refs(_seen(branch)))

    def forget(self, branch: str) -> None:
        self._git.delete_refs([_seen(branch)])

    def pull_head(self, number: int) -> str:
        """The last commit that a pull request had while it was open."""
        return self._advertised(f"refs/pull/{number}/head") or ""

    def _advertised(self, ref: str, *options: str) -> str | None:
        lines = self._run(self.url, "ls-remote", *options, "--", self.url, ref).splitlines()
        return next((line.split()[0] for line in lines if line.split()[1] == ref), None)

    def _send(self, ref: str, commit: str | None, over: str | None = None) -> bool:
        """The one door for commits. False if the ref does not stand at `over`, which is empty for a new one.

        Git has the same words for a ref that has moved, a rule and an outage. So each is found by experiment.
        """
        if commit:
            leaks.require_clean(self._git, commit, [f"--glob={REFS}/seen/*"])
            self._upload_large_files(commit)
        push = self._push(ref, commit, "--force" if over is None else f"--force-with-lease={ref}:{over}")
        # A branch that cannot be deleted is only untidy, and worth no long wait.
        tries = TRIES if commit else 3
        for tried in range(1, tries + 1):
            if not (refusal := self._refusal_of(push)):
                return True
            now = self._advertised(ref)
            if now == commit:
                return True
            if over is not None and over != (now or ""):
                return False
            if tried == 1:
                self._run(self.push_url, *self._push(ref, commit, "--dry-run", "--force"))
            if tried < tries:
                time.sleep(self._settings.write_gap_s * 2 ** (tried - 1))
        if commit:
            self._require_pushes_beside(ref, commit)
            # An outage may have ended just now.
            if not (refusal := self._refusal_of(push)):
                return True
        message = f"{self.forge} refused the push to {ref.removeprefix('refs/heads/')}: {refusal}"
        raise StepFailed(message, _hint(refusal), refusal=signature(message))

    def _require_pushes_beside(self, ref: str, refused: str) -> None:
        """Raises unless a ref like this one takes a commit like this one, which has no files, and so starts no CI."""
        probe = f"refs/heads/{_PROBE}" if ref.startswith("refs/heads/") else _shelf(_PROBE)
        empty = self._git.commit(self._git.run("mktree"), [], self._git.message(refused))
        if refusal := self._refusal_of(self._push(probe, empty, "--force")):
            if other := self.in_the_way(_PROBE):
                message = f"the branch `{other}` on {self.forge} is in the way of {ref.removeprefix('refs/heads/')}"
                raise SetupFault(message, "Rename or delete it.")
            raise Unanswered(
                f"{self.forge} could not take a push to {ref}, nor one of an empty commit to {probe}: {refusal}",
                f"If it is no outage, look at the token's rights and at the rules for such names. {RESUME}",
            )
        self._refusal_of(self._push(probe, None, "--force"))

    def _push(self, ref: str, commit: str | None, *options: str) -> list[str]:
        """Git's arguments."""
        plain = ["--no-verify", "--no-follow-tags", "--no-signed"]
        return ["push", *plain, *options, "--", self.push_url, f"{commit or ''}:{ref}"]

    def _refusal_of(self, push: list[str]) -> str:
        """Try it once. Returns what git said if it failed."""
        try:
            self._git.run(*push, env=self._environment(self.push_url))
        except GitError as error:
            return _said(error) or "git gave no reason"
        return ""

    def _upload_large_files(self, commit: str) -> None:
        def attempt(denials: int = 0) -> None:
            try:
                lfs.upload(self._git, self._settings.remote, self.push_url, commit, self._environment(self.push_url))
            except SetupFault:
                if not self._client.waited_for_new_token(denials):
                    raise
                attempt(denials + 1)
            except Paused as error:
                raise Unanswered(error.message, RESUME) from None

        retrying(attempt, self._settings.write_gap_s)

    def _run(self, url: str, *args: str) -> str:
        def attempt(denials: int = 0) -> str:
            try:
                return self._git.run(*args, env=self._environment(url))
            except GitError as error:
                said = _said(error)
                if _DENIED.search(said) and self._client.waited_for_new_token(denials):
                    return attempt(denials + 1)
                if _DENIED.search(said):
                    means = self._client.source if self._client.may_get_token(url) else "its own credentials"
                    message = f"git may not {args[0]} at {url} with {means}: {said}"
                    raise UsageError(message, "Check the remote and token.") from None
                raise Unanswered(f"git cannot reach {url}: {said}", RESUME) from None

        return retrying(attempt, self._settings.write_gap_s)

    def _environment(self, url: str) -> dict[str, str]:
        # Without a floor on speed, git waits for ever on a connection that has died.
        settings = [("http.lowSpeedLimit", "1"), ("http.lowSpeedTime", "120")]
        if self._client.may_get_token(url):
            secret = base64.b64encode(f"x-access-token:{self._client.token()}".encode()).decode()
            learn_secret(secret)
            # The empty value clears a header that a CI checkout left. A redirect would take ours along.
            header = f"http.{url}.extraHeader"
            settings += [(header, ""), (header, f"Authorization: Basic {secret}")]
            settings += [("credential.helper", ""), ("http.followRedirects", "false")]
        env = {"GIT_CONFIG_COUNT": str(len(settings)), "LC_ALL": "C", "GIT_ASKPASS": "", "GIT_TRACE_REDACT": "1"}
        for number, (key, value) in enumerate(settings):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return env


def _cleaned(url: str) -> str:
    """Without a user or password that the user keeps in it, or the `www.` that GitHub redirects."""
    if not re.match("https?://", url):
        return url
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc="github.com" if host == "www.github.com" else host).geturl()


def _hint(refusal: str) -> str:
    if "workflow" in refusal:
        return "A change to .github/workflows/ needs a token with the `workflow` scope or Workflows permission."
    return "Look at the rules for branches named orchestrator/*."


def _said(error: GitError) -> str:
    return one_line(error.message.partition(" failed: ")[2])


def _shelf(branch: str) -> str:
    return f"refs/orchestrator/held/{branch.removeprefix('orchestrator/')}"


def _seen(branch: str) -> str:
    return f"{REFS}/seen/{flat(branch)}"


def flat(branch: str) -> str:
    """A branch's name as one part of a ref, so that no name is the folder of another."""
    return branch.replace("%", "%25").replace("/", "%2F")
