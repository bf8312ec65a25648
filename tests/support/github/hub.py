"""One repository as GitHub keeps it, and what people can do there. The API's routes use the same methods."""

import functools
import re
import threading
import time
from collections import Counter

from tests.support.github.bare import Bare
from tests.support.github.records import (
    ACTIONS,
    Comment,
    Issue,
    Job,
    No,
    Protection,
    Pull,
    Removal,
    Review,
    Run,
    Thread,
)

OPERATOR = "operator"
"""Whose token the tool has."""
_CLOSES = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+#(\d+)", re.IGNORECASE)
_PASSING = ("success", "skipped", "neutral")
_BODY_CHARS = 65536


def _locked(method):
    @functools.wraps(method)
    def call(self, *args, **kwargs):
        with self.lock:
            return method(self, *args, **kwargs)

    return call


class Hub:
    def __init__(self, folder):
        self.repo, self.bare, self.lock = "acme/shop", Bare(folder), threading.RLock()
        self.posts = {}
        """Issues and pull requests, by number."""
        self.elsewhere = {}
        """The state of issues in other repositories, by `owner/repo#N`."""
        self.people = {OPERATOR: "write", "colleague": "write", "reader": "read"}
        self.default_branch, self.private, self.has_drafts = "main", True, True
        self.methods, self.squash_message = ("merge", "squash", "rebase"), "COMMIT_MESSAGES"
        self.protections, self.jobs, self.runs, self.queue = [], [], {}, []
        self.former_names = []
        self.uses_own_lfs = False
        """With this, a push that names an object which the repository's LFS store lacks is refused."""
        self.other_rules = {}
        """Rules as the API gives them, by a pattern of branch names. They are shown, and not enforced."""
        self.cancels_first_run = False
        """With this, each workflow starts twice on a commit, and the second run cancels the first."""
        self.draft_tips = set()
        self.base_at_push = {}
        self.ahead_of_ci = []
        """The pull requests that were merged or queued before every job had passed outside a draft."""
        self.mentioned = set()
        """Everyone whom a post has notified."""
        self._updates = {}

    @property
    def issues(self):
        return [post for post in list(self.posts.values()) if isinstance(post, Issue)]

    @property
    def pulls(self):
        return [post for post in list(self.posts.values()) if isinstance(post, Pull)]

    def protect(self, branch="main", **rules):
        self.protections.append(Protection(branch, **rules))

    def rules(self, branch):
        return [protection for protection in self.protections if protection.branch == branch]

    def job(self, name, result=None, **how):
        """Have CI run this on every pull request. By default it is red while a file holds the word CI_RED."""

        def usual(commit, attempt):
            return "failure" if self.bare.has_word(commit, "CI_RED") else "success"

        self.jobs.append(Job(name, result or usual, **how))

    def written(self, text):
        if len(text) > _BODY_CHARS:
            raise No(422, f"Body is too long (maximum is {_BODY_CHARS} characters)")
        self.mentioned.update(re.findall(r"(?<!\w)@([a-zA-Z0-9][\w-]*)", text))
        return text

    def closes(self, text):
        return set(map(int, _CLOSES.findall(text)))

    def _add(self, kind, title, body, author, number=None, **fields):
        if len(title) > 256:
            raise No(422, "title is too long (maximum is 256 characters)")
        # From 101 on, so that a test can still add small numbers of its own.
        number = number or max([100, *self.posts]) + 1
        self.posts[number] = kind(number, self.written(title), self.written(body), author, **fields)
        return self.posts[number]

    @_locked
    def open_issue(self, title, body="", author="colleague", **fields):
        return self._add(Issue, title, body, author, **fields)

    @_locked
    def comment(self, number, body, author="colleague", **fields):
        self.posts[number].comments.append(comment := Comment(author, self.written(body), **fields))
        return comment

    @_locked
    def edit(self, post, body):
        post.body, post.edited_at = self.written(body), time.time()

    @_locked
    def close(self, number, reason="completed"):
        self.posts[number].state, self.posts[number].state_reason = "closed", reason

    @_locked
    def push(self, branch, files, message="A person's commit"):
        """Someone commits on a branch, whatever its rules. A new branch starts at the default one."""
        commit = self.bare.commit(self.bare.tip(branch) or self.bare.tip(self.default_branch), files, message)
        self.move(branch, commit)
        return commit

    @_locked
    def move(self, branch, commit):
        self.bare.git("update-ref", f"refs/heads/{branch}", commit)
        self.follow_branches()

    @_locked
    def follow_branches(self):
        for pull in self.pulls:
            if pull.state == "open" and not self.bare.tip(pull.base):
                pull.state = "closed"
            if pull.state == "open" and not pull.from_fork and (tip := self.bare.tip(pull.head)) != pull.tip:
                pull.state, pull.tip = "open" if tip else "closed", tip or pull.tip
                pull.events.append(None)
                self.base_at_push[pull.tip] = pull.base
                self.draft_tips |= {pull.tip} if pull.draft else set()
                self.queue = [entry for entry in self.queue if entry is not pull]

    @_locked
    def open_pull(self, head, title, body="", author="colleague", base="main", draft=False, from_fork=False):
        tip, onto = self.bare.tip(head), self.bare.tip(base)
        if not tip or not onto or self.bare.contains(onto, tip):
            raise No(422, f"No commits between {base} and {head}")
        if any((p.head, p.base, p.state, p.from_fork) == (head, base, "open", from_fork) for p in self.pulls):
            raise No(422, f"A pull request already exists for acme:{head}.")
        if draft and not self.has_drafts:
            raise No(422, "Draft pull requests are not supported in this repository.")
        self.draft_tips |= {tip} if draft else set()
        self.base_at_push[tip] = base
        return self._add(Pull, title, body, author, head=head, base=base, draft=draft, from_fork=from_fork, tip=tip)

    @_locked
    def retarget(self, pull, base):
        """It starts no CI, and the old checks stay."""
        if pull.state != "open":
            raise No(422, "Cannot change the base branch of a closed pull request.")
        if not self.bare.tip(base) or self.bare.contains(self.bare.tip(base), pull.tip):
            raise No(422, f"There are no new commits between base branch '{base}' and head branch '{pull.head}'")
        pull.base = base

    @_locked
    def review(self, pull, state="APPROVED", body="", remarks=(), author="colleague"):
        if author == pull.author:
            raise No(422, "Can not approve your own pull request")
        pull.earlier_reviews += [r for r in pull.reviews if r.author == author]
        pull.reviews = [*(r for r in pull.reviews if r.author != author), Review(author, state, body, list(remarks))]
        for path, line, text in remarks:
            pull.threads.append(Thread(path, line, [Comment(author, text)], pull.reviews[-1]))

    @_locked
    def thread(self, pull, path, line, text, author="colleague"):
        pull.threads.append(thread := Thread(path, line, [Comment(author, text)]))
        return thread

    @_locked
    def mark_ready(self, pull):
        pull.draft, pull.readied = False, pull.readied + 1
        self._start_ci(pull.tip)
        self.runs[pull.tip] += self._new_runs(pull.tip, [job for job in self.jobs if job.on_ready])

    @_locked
    def let_run(self, pull):
        """A person approves the workflow runs that wait for one."""
        for run in self.runs[pull.tip]:
            if run.conclusion == "action_required":
                run.looks, run.conclusion = 0, None

    def updated_at(self, pull):
        """Neither CI nor a resolved thread moves it."""
        said = pull.comments, pull.reviews, pull.reviewers, pull.labels, [thread.comments for thread in pull.threads]
        content = repr([pull.title, pull.body, pull.state, pull.draft, pull.base, pull.tip, said])
        if self._updates.get(pull.number, [None])[0] != content:
            self._updates[pull.number] = content, time.time()
        return self._updates[pull.number][1]

    def rename(self, repo):
        self.former_names.append(self.repo)
        self.repo = repo

    def decision(self, pull):
        if not (needed := max((rule.approvals for rule in self.rules(pull.base)), default=0)):
            return None
        states = [review.state for review in pull.reviews if self.people.get(review.author) == "write"]
        if "CHANGES_REQUESTED" in states:
            return "CHANGES_REQUESTED"
        return "APPROVED" if states.count("APPROVED") >= needed else "REVIEW_REQUIRED"

    def look_at_checks(self, commit):
        """CI gets one step further."""
        self._start_ci(commit)
        for run in self.runs[commit]:
            run.looks += 1
            if not run.conclusion and run.looks > run.delay + run.job.takes:
                skips = run.for_draft and run.job.skips_drafts
                run.conclusion = "skipped" if skips else run.job.result(commit, run.attempt)
                run.had_steps = run.job.steps

    def _start_ci(self, commit):
        if commit not in self.runs:
            jobs = [job for job in self.jobs if job.only_for in ("", self.base_at_push.get(commit))]
            cancelled = self._new_runs(commit, jobs * self.cancels_first_run, looks=99, conclusion="cancelled")
            self.runs[commit] = cancelled + self._new_runs(commit, jobs, for_draft=commit in self.draft_tips)

    def _new_runs(self, commit, jobs, **fields):
        runs, suites = [Run(job, commit, **fields) for job in jobs], {}
        for run in runs:
            run.suite = suites.setdefault(run.job.workflow or run.job.name, run.id)
        return runs

    def checks(self, commit):
        return [run for run in self.runs.get(commit, ()) if run.visible]

    def newest_checks(self, commit):
        return list({(run.job.name, run.job.status, run.job.app): run for run in self.checks(commit)}.values())

    def workflow_runs(self, commit):
        """The jobs of each of Actions' runs, by the run's id."""
        grouped = {}
        for run in self.runs.get(commit, ()):
            if run.job.app == ACTIONS and not run.job.status and (run.attempt > 1 or run.looks > run.job.appears):
                grouped.setdefault(run.run_id, []).append(run)
        return grouped

    def is_unstable(self, pull):
        return any(run.conclusion not in _PASSING for run in self.newest_checks(pull.tip))

    def note_if_ahead_of_ci(self, pull):
        # A run that could not start has no jobs. Its cancelled twin, run again, may have passed them all.
        started = [run for run in self.runs.get(pull.tip, ()) if run.conclusion != "startup_failure"]
        newest = {run.job.name: run for run in started}
        passed = {name for name, run in newest.items() if run.conclusion in _PASSING and not run.for_draft}
        if any(job.name not in passed for job in self.jobs):
            self.ahead_of_ci.append(pull.number)

    def is_behind(self, pull):
        strict = any(rule.strict and rule.checks for rule in self.rules(pull.base)) and not self.queue_method(pull.base)
        return strict and not self.bare.contains(pull.tip, self.bare.tip(pull.base))

    def conflicts(self, pull):
        base = self.bare.tip(pull.base)
        return not self.bare.contains(pull.tip, base) and not self.bare.merged_tree(base, pull.tip)

    def queue_method(self, branch):
        return next((rule.queue for rule in self.rules(branch) if rule.queue), "")

    def obstacle(self, pull):
        """Why it may not be merged, or nothing."""
        if pull.state != "open" or pull.draft or self.conflicts(pull):
            return "Pull Request is not mergeable"
        if pull.open_conversation:
            return "A conversation must be resolved before this pull request can be merged."
        for rule in self.rules(pull.base):
            for name in rule.checks:
                runs = [run for run in self.newest_checks(pull.tip) if run.job.name == name]
                runs = [run for run in runs if rule.app in (None, run.job.app)]
                if not runs or any(run.conclusion not in _PASSING for run in runs) or self.is_behind(pull):
                    return f'Required status check "{name}" is expected.'
            for name in rule.workflows:
                runs = [run for run in self.newest_checks(pull.tip) if (run.job.workflow or run.job.name) == name]
                if not runs or any(run.conclusion not in _PASSING for run in runs):
                    return f"Required workflow '{name}' has not passed."
        return "" if self.decision(pull) in (None, "APPROVED") else "At least 1 approving review is required."

    @_locked
    def merge(self, pull, method="squash", message=None):
        rules = self.rules(pull.base)
        if obstacle := self.obstacle(pull) or (self.queue_method(pull.base) and "Changes must go through the queue"):
            raise No(405, obstacle)
        if method not in self.methods or any(
            method not in r.methods or (r.linear and method == "merge") for r in rules
        ):
            raise No(405, f"{method.title()} merges are not allowed on this repository.")
        self.note_if_ahead_of_ci(pull)
        self._land(pull, self._combined(pull, method, message))

    def advance_queue(self):
        """The checks of the first entries get one step further, each on its base with the entries ahead and itself.

        An entry that fails is dropped, and those behind it are built again without it.
        """
        bases, built = {}, Counter()
        for pull in list(self.queue):
            built[pull.base] += 1
            if built[pull.base] > min(rule.builds for rule in self.rules(pull.base) if rule.queue):
                continue
            base = bases.get(pull.base) or self.bare.tip(pull.base)
            group = f"{pull.tip} on {base}, after {len(pull.events)}"
            if group not in self.runs:
                if not self.bare.merged_tree(base, pull.tip):
                    self.dequeue(pull, "merge_conflict")
                    continue
                merged = self._combined(pull, self.queue_method(pull.base), None, base)
                self.runs[group] = [Run(job, merged) for job in self.jobs or [Job("", lambda *_: "success")]]
            runs = self.runs[merged := self.runs[group][0].commit] = self.runs[group]
            self.look_at_checks(merged)
            bases[pull.base] = merged
            if base != self.bare.tip(pull.base) or not all(run.conclusion for run in runs):
                continue
            if all(run.conclusion in _PASSING for run in runs):
                self.queue.remove(pull)
                self._land(pull, merged)
            else:
                self.dequeue(pull, "failed_checks", merged)
                return

    @_locked
    def dequeue(self, pull, reason="manual", commit=None):
        self.queue.remove(pull)
        pull.events.append(Removal(reason, commit))

    def _combined(self, pull, method, message, base=None):
        base = base or self.bare.tip(pull.base)
        if message is None and method == "squash":
            commits = self.bare.git("log", "--reverse", "--no-merges", "--format=* %B", f"{base}..{pull.tip}")
            details = {"COMMIT_MESSAGES": commits, "PR_BODY": pull.body, "BLANK": ""}[self.squash_message]
            message = f"{pull.title} (#{pull.number})\n\n{details}"
        message = message or f"Merge pull request #{pull.number} from acme/{pull.head}\n\n{pull.title}"
        if not (commit := self.bare.combine(method, base, pull.tip, message)):
            raise No(405, "This branch can't be rebased")
        return commit

    def _land(self, pull, commit):
        said = self.bare.git("log", "--format=%B", f"{self.bare.tip(pull.base)}..{commit}")
        pull.state, pull.merge_commit = "merged", commit
        self.move(pull.base, commit)
        if pull.base == self.default_branch:
            for number in self.closes(f"{pull.body}\n{said}") & {issue.number for issue in self.issues}:
                self.close(number)
