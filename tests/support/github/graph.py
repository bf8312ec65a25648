"""GraphQL, executed on GitHub's own schema. A field that the stand-in does not keep is a mistake, never a null."""

import time

import graphql

from tests.support.github import specs
from tests.support.github.records import ACTIONS, Comment, Issue, No, Thread

_HIDDEN = "Resource not accessible by personal access token"


class Refusal(Exception):
    def __init__(self, kind, message):
        super().__init__(message)
        self.kind = kind


def _stamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _resolve(source, info, **arguments):
    if info.field_name not in source:
        raise specs.Mistake(f"the stand-in does not keep {info.parent_type}.{info.field_name}")
    value = source[info.field_name]
    # Without the schema's defaults. An argument that the stand-in does not know is then a mistake too.
    given = [argument.name.value for argument in info.field_nodes[0].arguments or ()]
    return value(**{name: arguments[name] for name in given}) if callable(value) else value


class Graph:
    """The answer to one query."""

    def __init__(self, server, viewer):
        self._server, self._hub, self._viewer = server, server.hub, viewer

    def execute(self, query, variables):
        self._hub.advance_queue()
        root = {"repository": self._repository, "node": lambda id: self._server.nodes[id](self)}
        root |= {"enqueuePullRequest": self._enqueue, "dequeuePullRequest": self._dequeue}
        root |= {"markPullRequestReadyForReview": lambda input: self._set_draft(input, False)}
        root |= {"convertPullRequestToDraft": lambda input: self._set_draft(input, True)}
        result = graphql.execute_sync(
            specs.schema(), specs.document(query), root, variable_values=variables, field_resolver=_resolve
        )
        errors = []
        for error in result.errors or ():
            if not isinstance(cause := error.original_error, Refusal | No):
                raise specs.Mistake(f"{error.message} at {error.path}") from cause
            errors.append({"type": getattr(cause, "kind", "UNPROCESSABLE"), "path": error.path, "message": str(cause)})
        return {"data": result.data} | ({"errors": errors} if errors else {})

    def _node(self, kind, key, again):
        """`again` makes the node anew, for a later query that asks for it by id."""
        self._server.nodes[f"{kind}_{key}"] = again
        return {"__typename": kind, "id": f"{kind}_{key}"}

    def _list(self, items, view=lambda item: item):
        def connection(first=None, last=None, after=0, **filters):
            if not 1 <= (first or last or 0) <= 100:
                raise specs.Mistake("a connection needs `first` or `last`, from 1 to 100")
            found, start = items(**filters), int(after)
            end = start + min(first or 0, self._server.page_size)
            page = list(map(view, found[-last:] if last else found[start:end]))
            info = {"hasNextPage": not last and end < len(found), "endCursor": str(end)}
            return {"nodes": page, "edges": page, "pageInfo": info, "totalCount": len(found)}

        return connection

    def _needs(self, right):
        if right in self._server.denied:
            raise Refusal("FORBIDDEN", _HIDDEN)

    def _repository(self, owner, name):
        hub, repo = self._hub, f"{owner}/{name}"
        if any(reference.startswith(f"{repo}#") for reference in hub.elsewhere):
            return {"issueOrPullRequest": lambda number: self._foreign(f"{repo}#{number}")}
        if repo.lower() not in (hub.repo, *hub.former_names):
            raise Refusal("NOT_FOUND", f"Could not resolve to a Repository with the name '{repo}'.")

        def issues(orderBy, states=("OPEN", "CLOSED")):
            found = [issue for issue in hub.issues if issue.state.upper() in states]
            return sorted(found, key=lambda issue: issue.number, reverse=orderBy["direction"] == "DESC")

        def pulls(headRefName=None, baseRefName=None, states=("OPEN", "CLOSED", "MERGED")):
            self._needs("pull_requests")
            found = [pull for pull in hub.pulls if pull.state.upper() in states]
            return [pull for pull in found if headRefName in (None, pull.head) and baseRefName in (None, pull.base)]

        def look(number):
            hub.look_at_checks(self._numbered(number, hub.pulls)["headRefOid"])
            return self._numbered(number, hub.pulls)

        def people(login=None):
            self._needs("collaborators")
            known = [(name, right) for name, right in hub.people.items() if login in (None, name)]
            return [{"permission": right.upper(), "node": self._user(name)} for name, right in known]

        return self._node("Repository", 1, lambda graph: graph._repository(owner, name)) | {
            "nameWithOwner": hub.repo,
            "visibility": "PRIVATE" if hub.private else "PUBLIC",
            "squashMergeAllowed": "squash" in hub.methods,
            "mergeCommitAllowed": "merge" in hub.methods,
            "rebaseMergeAllowed": "rebase" in hub.methods,
            "squashMergeCommitMessage": hub.squash_message,
            "collaborators": self._list(people),
            "issues": self._list(issues, self._issue),
            "pullRequests": self._list(pulls, self._pull),
            "issue": lambda number: self._numbered(number, hub.issues),
            "pullRequest": look,
            "issueOrPullRequest": lambda number: self._numbered(number, hub.posts.values()),
            "ref": self._ref,
            "object": self._commit,
            "mergeQueue": self._queue,
        }

    def _user(self, name):
        return {"login": name, "isViewer": name == self._viewer}

    def _numbered(self, number, among):
        if (post := self._hub.posts.get(number)) not in among:
            raise Refusal("NOT_FOUND", f"Could not resolve to an issue or pull request with the number of {number}.")
        return self._issue(post) if isinstance(post, Issue) else self._pull(post)

    def _ref(self, qualifiedName):
        branch = qualifiedName.removeprefix("refs/heads/")
        rules = [
            {
                "requiredApprovingReviewCount": rule.approvals,
                "requiresCodeOwnerReviews": False,
                "requiresLinearHistory": rule.linear,
                "requiresSignatures": rule.signatures,
            }
            for rule in self._hub.rules(branch)
            if rule.classic
        ]
        tip = self._hub.bare.tip(branch)
        return tip and {"target": {"__typename": "Commit", "oid": tip}, "refUpdateRule": next(iter(rules), None)}

    def _queue(self, branch):
        if not (method := self._hub.queue_method(branch)):
            return None
        entries = self._list(lambda: self._hub.queue, lambda pull: {"pullRequest": self._pull(pull)})
        node = self._node("MergeQueue", branch, lambda graph: graph._queue(branch))
        return node | {"configuration": {"mergeMethod": method.upper()}, "entries": entries}

    def _written(self, post):
        login = post.author.removesuffix("[bot]")
        return {
            "fullDatabaseId": str(post.id),
            "body": post.body,
            "createdAt": _stamp(post.created_at),
            "lastEditedAt": post.edited_at and _stamp(post.edited_at),
            "author": {"__typename": "User" if login == post.author else "Bot", "login": login},
            "viewerDidAuthor": post.author == self._viewer,
            # A member of the organisation need not be able to write.
            "authorAssociation": "MEMBER" if post.author in self._hub.people else "NONE",
        }

    def _post(self, post, route):
        return self._written(post) | {
            "number": post.number,
            "title": post.title,
            "state": post.state.upper(),
            "url": self._server.page(f"{route}/{post.number}"),
            "repository": {"nameWithOwner": self._hub.repo},
            "comments": self._list(lambda: post.comments, lambda c: self._written(c) | {"isMinimized": c.minimized}),
        }

    def _issue(self, issue):
        hub = self._hub

        def children():
            return [child for child in hub.issues if child.parent == issue.number]

        def blocker(name):
            return name and (self._foreign(name) if isinstance(name, str) else self._issue(hub.posts[name]))

        def linked():
            return [p for p in hub.pulls if p.base == hub.default_branch and issue.number in hub.closes(p.body)]

        def mention(pull):
            return {"__typename": "CrossReferencedEvent", "isCrossRepository": False, "source": self._pull(pull)}

        def labelled(name):
            """Unless a test sets `labelled_by` and `labelled_at`, it came with the issue, as from a template."""
            login = getattr(issue, "labelled_by", issue.author)
            actor = {"__typename": "Bot" if login.endswith("[bot]") else "User", "login": login.removesuffix("[bot]")}
            at = _stamp(getattr(issue, "labelled_at", issue.created_at))
            return {"__typename": "LabeledEvent", "createdAt": at, "label": {"name": name}, "actor": actor}

        def timeline(itemTypes):
            if "LABELED_EVENT" in itemTypes:
                return list(map(labelled, issue.labels))
            return [mention(pull) for pull in hub.pulls if f"#{issue.number}" in pull.body]

        fields = {
            "stateReason": issue.state_reason and issue.state_reason.upper(),
            "parent": lambda: issue.parent and self._issue(hub.posts[issue.parent]),
            "subIssues": self._list(children, self._issue),
            "subIssuesSummary": lambda: {"total": len(children())},
            "blockedBy": self._list(lambda: issue.blocked_by, blocker),
            "issueType": lambda: {"name": issue.type} if getattr(issue, "type", None) else None,
            "labels": self._list(lambda: issue.labels, lambda name: {"name": name}),
            "assignees": self._list(lambda: issue.assignees, self._user),
            "closedByPullRequestsReferences": self._list(linked, self._pull),
            "timelineItems": self._list(timeline),
        }
        return self._node("Issue", issue.id, lambda graph: graph._issue(issue)) | self._post(issue, "issues") | fields

    def _foreign(self, reference):
        if not (state := self._hub.elsewhere.get(reference)):
            raise Refusal("NOT_FOUND", f"Could not resolve to {reference}.")
        repo, number = reference.split("#")
        found = {"__typename": "Issue", "number": int(number), "repository": {"nameWithOwner": repo}}
        reason = {"open": None, "closed": "COMPLETED", "not_planned": "NOT_PLANNED"}[state]
        return found | {"state": "CLOSED" if reason else "OPEN", "stateReason": reason, "fullDatabaseId": number}

    def _pull(self, pull):
        hub, pair = self._hub, (pull.tip, self._hub.bare.tip(pull.base))
        known = pair in self._server.computed and pull.state == "open"

        def mergeable():
            self._server.computed.add(pair)
            return "UNKNOWN" if not known else "CONFLICTING" if hub.conflicts(pull) else "MERGEABLE"

        def state():
            if not known or hub.conflicts(pull):
                return "DIRTY" if known else "UNKNOWN"
            return "BEHIND" if hub.is_behind(pull) else "BLOCKED" if hub.obstacle(pull) else unblocked()

        def unblocked():
            return "UNSTABLE" if hub.is_unstable(pull) else "CLEAN"

        def threads():
            by_a_bot = [Thread("README.md", 1, [Comment("reviewer[bot]", "Consider a test.")])]
            return pull.threads + by_a_bot * pull.open_conversation

        def event(removal):
            if not removal:
                return {"__typename": "PullRequestCommit"}
            shown = {"__typename": "RemovedFromMergeQueueEvent", "id": f"Removal_{removal.id}"}
            return shown | {"reason": removal.reason, "beforeCommit": removal.commit and {"oid": removal.commit}}

        def timeline(itemTypes):
            if itemTypes == ["READY_FOR_REVIEW_EVENT"]:
                return [
                    {"__typename": "ReadyForReviewEvent", "id": f"Ready_{pull.id}_{n}"} for n in range(pull.readied)
                ]
            return list(map(event, [None, *pull.events]))

        opinions = [review for review in pull.reviews if review.state != "COMMENTED"]
        submitted = sorted([*pull.earlier_reviews, *pull.reviews], key=lambda review: review.id)
        fields = {
            "isDraft": pull.draft,
            "isCrossRepository": pull.from_fork,
            "headRefName": pull.head,
            "headRefOid": pull.tip,
            "baseRefName": pull.base,
            "mergeCommit": pull.merge_commit and {"oid": pull.merge_commit},
            "mergeable": mergeable,
            "mergeStateStatus": state,
            "reviewDecision": hub.decision(pull),
            "isInMergeQueue": pull in hub.queue,
            "createdAt": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(pull.opened_at)),
            "updatedAt": lambda: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(hub.updated_at(pull))),
            "reviewRequests": self._list(lambda: pull.reviewers),
            "commits": self._list(lambda: [pull.tip], lambda oid: {"commit": self._commit(oid)}),
            "statusCheckRollup": lambda: self._commit(pull.tip)["statusCheckRollup"],
            "labels": self._list(lambda: pull.labels, lambda name: {"name": name}),
            "reviewThreads": self._list(threads, self._thread),
            "reviews": self._list(lambda states: [r for r in submitted if r.state in states], self._review),
            "latestOpinionatedReviews": self._list(lambda: opinions, self._review),
            "timelineItems": self._list(timeline),
        }
        return self._node("PullRequest", pull.id, lambda graph: graph._pull(pull)) | self._post(pull, "pull") | fields

    def _review(self, review):
        def remark(said):
            return {"path": said[0], "line": said[1], "originalLine": said[1], "body": said[2]}

        fields = {"state": review.state, "authorCanPushToRepository": self._hub.people.get(review.author) == "write"}
        fields |= {"comments": self._list(lambda: review.remarks, remark), "isMinimized": False}
        node = self._node("PullRequestReview", review.id, lambda graph: graph._review(review))
        return node | self._written(review) | fields

    def _thread(self, thread):
        def remark(comment):
            review = thread.review if comment is thread.comments[0] else None
            fields = {"isMinimized": comment.minimized, "pullRequestReview": review and self._review(review)}
            return self._written(comment) | fields

        fields = {"isResolved": thread.resolved, "path": thread.path, "line": thread.line, "originalLine": thread.line}
        fields["startLine"] = thread.start_line
        fields["resolvedBy"] = {"login": thread.resolved_by or thread.comments[0].author} if thread.resolved else None
        node = self._node("PullRequestReviewThread", thread.id, lambda graph: graph._thread(thread))
        return node | fields | {"comments": self._list(lambda: thread.comments, remark)}

    def _commit(self, oid):
        def status():
            self._needs("statuses")
            contexts = [self._check(run) for run in self._hub.checks(oid) if run.job.status]
            return {"contexts": contexts} if contexts else None

        rollup = self._rollup(oid) if self._hub.checks(oid) else None
        return {"__typename": "Commit", "oid": oid, "statusCheckRollup": rollup, "status": status}

    def _rollup(self, commit):
        node = self._node("StatusCheckRollup", commit, lambda graph: graph._rollup(commit))
        results = {run.conclusion for run in self._hub.newest_checks(commit)} - {"success", "skipped", "neutral"}
        state = "FAILURE" if results - {None} else "PENDING" if results else "SUCCESS"
        return node | {"state": state, "contexts": self._list(lambda: self._hub.checks(commit), self._check)}

    def _check(self, run):
        job, url, result = run.job, self._server.page(f"actions/runs/{run.id}"), (run.conclusion or "").upper()
        if job.status:
            status = {"__typename": "StatusContext", "id": f"StatusContext_{run.id}", "context": job.name}
            return status | {"state": result or "PENDING", "description": job.log, "targetUrl": url}
        if "checks" in self._server.denied:
            return Refusal("FORBIDDEN", _HIDDEN)
        progress = "COMPLETED" if result else "IN_PROGRESS"
        app = {"databaseId": job.app, "slug": "github-actions" if job.app == ACTIONS else "other"}
        suite = {"id": f"CheckSuite_{run.run_id}", "app": app, "status": progress, "createdAt": "2026-01-01T00:00:00Z"}
        return {
            "__typename": "CheckRun",
            "id": f"CheckRun_{run.id}_{run.attempt}",
            "name": job.name,
            "status": progress,
            "conclusion": result or None,
            "summary": None if job.app == ACTIONS else job.log,
            "detailsUrl": url,
            "checkSuite": suite | {"workflowRun": lambda: self._workflow_run(run) if job.app == ACTIONS else None},
        }

    def _workflow_run(self, run):
        """Only the released version asks for this. Enterprise Server does not have its attempt."""
        self._needs("actions")
        shown = {"url": self._server.page(f"actions/runs/{run.run_id}"), "event": "pull_request"}
        shown |= {"workflow": {"name": run.job.workflow or run.job.name}}
        return shown if self._server.enterprise else shown | {"runAttempt": run.attempt}

    def _meant(self, input):
        return next(pull for pull in self._hub.pulls if input["pullRequestId"] == f"PullRequest_{pull.id}")

    def _set_draft(self, input, draft):
        if draft and not self._hub.has_drafts:
            raise No(422, "Draft pull requests are not supported in this repository.")
        if draft:
            self._meant(input).draft = True
        else:
            self._hub.mark_ready(self._meant(input))
        return {"clientMutationId": None}

    def _enqueue(self, input):
        hub, pull = self._hub, self._meant(input)
        if pull in hub.queue or input.get("expectedHeadOid", pull.tip) != pull.tip or not hub.queue_method(pull.base):
            raise No(422, "The pull request cannot be added to the queue.")
        if obstacle := hub.obstacle(pull):
            raise No(422, obstacle)
        hub.note_if_ahead_of_ci(pull)
        hub.queue.append(pull)
        return {"clientMutationId": None}

    def _dequeue(self, input):
        if (pull := self._meant({"pullRequestId": input["id"]})) not in self._hub.queue:
            raise No(422, "The pull request is not in the queue.")
        self._hub.dequeue(pull)
        return {"clientMutationId": None}
