"""The REST routes. Each method is named for its operation's id, and returns the status and the values that matter."""

import re
import time
from fnmatch import fnmatch

from tests.support.github.records import Comment, No, Pull, Review, Thread


class Rest:
    """The answer to one request."""

    def __init__(self, server, request):
        self._server, self._hub, self._request, self._body = server, server.hub, request, request.body
        self.headers = {}

    def _needs(self, right):
        if right in self._server.denied:
            raise No(403, "Resource not accessible by personal access token")

    def _page(self, items):
        query = self._request.query
        size, page = min(int(query.get("per_page", 30)), self._server.page_size), int(query.get("page", 1))
        if page * size < len(items):
            self.headers["Link"] = f'<{self._server.url}{self._request.path}?page={page + 1}>; rel="next"'
        return items[(page - 1) * size : page * size]

    def _numbered(self, number):
        if int(number) not in self._hub.posts:
            raise No(404, "Not Found")
        return self._hub.posts[int(number)]

    def _by_id(self, id_, among):
        if not (found := [record for record in among if record.id == int(id_)]):
            raise No(404, "Not Found")
        return found[0]

    def _shown(self, post, route="issues"):
        shown = {"id": post.id, "number": post.number, "title": post.title, "body": post.body}
        state = "open" if post.state == "open" else "closed"
        return shown | {"state": state, "html_url": self._server.page(f"{route}/{post.number}")}

    def repos_get(self):
        hub, server = self._hub, self._server
        if self._request.viewer in hub.people and server.scopes is not None:
            self.headers["X-OAuth-Scopes"] = server.scopes
        rights = {"admin": False, "pull": True, "push": hub.people.get(self._request.viewer) == "write"}
        shown = {"full_name": hub.repo, "private": hub.private, "has_issues": True, "permissions": rights}
        return 200, shown | {"open_issues_count": sum(post.state == "open" for post in hub.posts.values())}

    def apps_get_repo_installation(self):
        if not self._server.app_rights:
            raise No(404, "Not Found")
        return 200, {"id": 77, "permissions": self._server.app_rights}

    def apps_create_installation_access_token(self, installation_id):
        server = self._server
        token = f"ghs_{len(server.tokens):036}"
        server.tokens[token] = "lander[bot]"
        server.unknown_for[token] = server.new_token_401s
        expires = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + server.app_token_s))
        return 201, {"token": token, "expires_at": expires}

    def repos_get_collaborator_permission_level(self, username):
        right = self._hub.people.get(username, "none")
        return 200, {"permission": right, "role_name": right}

    def issues_list_for_repo(self):
        """It holds pull requests too, newest first."""
        query = self._request.query
        labels = {name.lower() for name in query.get("labels", "").split(",") if name}
        self._server.activity.catch_up()
        posts = [post for _, post in sorted(self._hub.posts.items(), reverse=True)]
        posts = [post for post in posts if query["state"] in ("all", post.state)]
        if query.get("sort") == "updated":
            posts.sort(key=lambda post: -self._server.activity.updated[post.number])
        posts = [post for post in posts if labels <= {name.lower() for name in getattr(post, "labels", [])}]
        return 200, self._page([self._listed(post) for post in posts])

    def issues_list_events_for_repo(self):
        self._server.activity.catch_up()
        events = self._page(self._server.activity.events[::-1])
        return 200, [{"id": id_, "event": kind, "issue": {"number": number}} for id_, number, kind in events]

    def _listed(self, post):
        milestone = getattr(post, "milestone", None)
        shown = self._shown(post) | {"labels": [{"name": name} for name in getattr(post, "labels", [])]}
        shown["milestone"] = {"title": milestone} if milestone else None
        shown["updated_at"] = time.strftime("%FT%TZ", time.gmtime(self._server.activity.updated[post.number]))
        links = dict.fromkeys(["diff_url", "html_url", "patch_url", "url"])
        return shown | ({"pull_request": links} if isinstance(post, Pull) else {})

    def issues_get(self, issue_number):
        post = self._numbered(issue_number)
        links = {"pull_request": dict.fromkeys(["diff_url", "html_url", "patch_url", "url"])}
        return 200, self._shown(post) | self._rendered(post) | (links if isinstance(post, Pull) else {})

    def pulls_list_reviews(self, pull_number):
        pull = self._numbered(pull_number)
        return 200, [{"id": each.id} | self._rendered(each) for each in self._page(pull.earlier_reviews + pull.reviews)]

    def pulls_list_review_comments(self, pull_number):
        remarks = [remark for thread in self._numbered(pull_number).threads for remark in thread.comments]
        return 200, [{"id": each.id} | self._rendered(each) for each in self._page(remarks)]

    def issues_list_comments(self, issue_number):
        comments = self._page(self._numbered(issue_number).comments)
        return 200, [{"id": comment.id, "body": comment.body} | self._rendered(comment) for comment in comments]

    def _rendered(self, post):
        is_asked_for = self._request.accept == "application/vnd.github.full+json"
        return {"body_html": self._server.rendered(post.body)} if is_asked_for else {}

    def issues_create(self):
        body = self._body
        self._needs("issues")
        if not body["title"]:
            raise No(422, "Validation Failed: title can't be blank")
        issue = self._hub.open_issue(body["title"], body["body"], self._request.viewer, labels=body.get("labels", []))
        return 201, self._shown(issue)

    def issues_update(self, issue_number):
        issue = self._numbered(issue_number)
        issue.body = self._hub.written(self._body["body"]) if "body" in self._body else issue.body
        if issue.state != self._body.get("state", issue.state):
            issue.state, issue.state_reason = self._body["state"], self._body.get("state_reason")
        return 200, self._shown(issue)

    def issues_create_comment(self, issue_number):
        comment = self._hub.comment(self._numbered(issue_number).number, self._body["body"], self._request.viewer)
        return 201, {"id": comment.id, "body": comment.body}

    def issues_update_comment(self, comment_id):
        comment = self._by_id(comment_id, [c for post in self._hub.posts.values() for c in post.comments])
        self._hub.edit(comment, self._body["body"])
        return 200, {"id": comment.id, "body": comment.body}

    def pulls_create_reply_for_review_comment(self, pull_number, comment_id):
        """Only a thread's first comment takes a reply, and each reply comes in an empty review of its own."""
        pull, viewer = self._numbered(pull_number), self._request.viewer
        first = self._by_id(comment_id, [thread.comments[0] for thread in pull.threads])
        thread = next(thread for thread in pull.threads if thread.comments[0] is first)
        thread.comments.append(reply := Comment(viewer, self._hub.written(self._body["body"])))
        pull.reviews.append(Review(viewer, "COMMENTED", "", []))
        return 201, {"id": reply.id, "body": reply.body}

    def pulls_create_review(self, pull_number):
        """One line outside the diff, which follows renames, refuses it all. Without an event it stays a draft."""
        pull, body, hub, viewer = self._numbered(pull_number), self._body, self._hub, self._request.viewer
        self._needs("pull_requests")
        remarks = [(each["path"], each["line"], hub.written(each["body"])) for each in body.get("comments", [])]
        diff = hub.bare.git("diff", "--find-renames", f"{pull.base}...{body.get('commit_id', pull.tip)}")
        shown = set()
        for path, patch in re.findall(r"(?ms)^\+\+\+ b/([^\n]*)\n(.*?)(?=^diff --git|\Z)", diff):
            for start, count in re.findall(r"(?m)^@@ \S+ \+(\d+)(?:,(\d+))? @@", patch):
                shown |= {(path, int(start) + offset) for offset in range(int(count or 1))}
        if any((path, line) not in shown for path, line, _ in remarks):
            raise No(422, "Unprocessable Entity: Line could not be resolved")
        states = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}
        review = Review(viewer, states.get(body.get("event"), "PENDING"), hub.written(body.get("body", "")), remarks)
        pull.reviews.append(review)
        pull.threads += [Thread(path, line, [Comment(viewer, text)], review) for path, line, text in remarks]
        return 200, {"id": review.id, "state": review.state, "body": review.body}

    def issues_add_sub_issue(self, issue_number):
        parent, child = self._numbered(issue_number), self._by_id(self._body["sub_issue_id"], self._hub.issues)
        if child.parent:
            raise No(422, "Issue may not contain duplicate sub-issues and Sub issue may only have one parent")
        if sum(issue.parent == parent.number for issue in self._hub.issues) >= 100:
            raise No(422, "Parent cannot have more than 100 sub-issues")
        child.parent = parent.number
        return 201, self._shown(parent)

    def issues_add_blocked_by_dependency(self, issue_number):
        issue, blocker = self._numbered(issue_number), self._by_id(self._body["issue_id"], self._hub.issues)
        if blocker.number in issue.blocked_by:
            raise No(422, "Validation failed: Target issue has already been taken")
        issue.blocked_by.append(blocker.number)
        return 201, self._shown(issue)

    def pulls_create(self):
        self._needs("pull_requests")
        pull = self._hub.open_pull(author=self._request.viewer, **self._body)
        return 201, self._shown(pull, "pull") | {"head": {"sha": pull.tip}}

    def pulls_request_reviewers(self, pull_number):
        pull, people = self._numbered(pull_number), self._body["reviewers"]
        if any(name == pull.author or name not in self._hub.people for name in people):
            raise No(422, "Reviews may only be requested from collaborators, and not from the author.")
        pull.reviewers += people
        return 201, self._shown(pull, "pull")

    def repos_list_commits(self):
        """Git's name for an author stands for the account."""
        names = self._hub.bare.git("log", "--format=%an", self._request.query["sha"]).splitlines()
        return 200, self._page([{"author": {"login": name} if name in self._hub.people else None} for name in names])

    def pulls_update(self, pull_number):
        pull = self._numbered(pull_number)
        pull.title = self._hub.written(self._body.get("title", pull.title))
        pull.body = self._hub.written(self._body.get("body", pull.body))
        if "base" in self._body:
            self._hub.retarget(pull, self._body["base"])
        return 200, self._shown(pull, "pull")

    def pulls_merge(self, pull_number):
        pull, body = self._numbered(pull_number), self._body
        if body.get("sha", pull.tip) != pull.tip:
            raise No(409, "Head branch was modified. Review and try the merge again.")
        self._hub.merge(pull, body["merge_method"], f"{body['commit_title']}\n\n{body['commit_message']}")
        return 200, {"sha": pull.merge_commit, "merged": True, "message": "Pull Request successfully merged"}

    def repos_get_branch_rules(self, branch):
        self._needs("rules")
        if "plan" in self._server.denied:
            raise No(403, "Upgrade to GitHub Pro or make this repository public to enable this feature.")
        rules = [r for rule in self._hub.rules(branch) if not rule.classic for r in _ruleset(rule)]
        rules += [r for pattern, some in self._hub.other_rules.items() if fnmatch(branch, pattern) for r in some]
        return 200, self._page(rules)

    def repos_get_repo_ruleset(self, ruleset_id):
        bypass = self._server.bypass_mode if int(ruleset_id) in self._server.may_bypass else "never"
        return 200, {"id": int(ruleset_id), "current_user_can_bypass": bypass}

    def repos_get_branch(self, branch):
        if not self._hub.bare.tip(branch):
            raise No(404, "Branch not found")
        required = self._classic(branch)
        shown = {key: required.get(key, []) for key in ("contexts", "checks")}
        shown["enforcement_level"] = "everyone" if required else "off"
        return 200, {"name": branch, "protection": {"enabled": bool(required), "required_status_checks": shown}}

    def repos_get_branch_protection(self, branch):
        self._needs("administration")
        if not (required := self._classic(branch)):
            raise No(404, "Branch not protected")
        return 200, {"required_status_checks": required}

    def _classic(self, branch):
        for rule in self._hub.rules(branch):
            if rule.classic:
                checks = [{"context": name, "app_id": rule.app} for name in rule.checks]
                return {"strict": rule.strict, "contexts": list(rule.checks), "checks": checks}
        return {}

    def checks_list_for_ref(self, ref):
        self._needs("checks")
        name = self._request.query.get("check_name")
        runs = [run for run in self._hub.checks(ref) if not run.job.status and name in (None, run.job.name)]
        shown = [{"id": run.id, "node_id": f"CheckRun_{run.id}_{run.attempt}", "name": run.job.name} for run in runs]
        return 200, {"total_count": len(runs), "check_runs": self._page(shown)}

    def _run(self, id_):
        self._needs("actions")
        return self._by_id(id_, [run for runs in self._hub.runs.values() for run in runs])

    def actions_download_job_logs_for_workflow_run(self, job_id):
        if not self._run(job_id).steps:
            raise No(404, "Not Found")
        lines = [*self._run(job_id).job.log.splitlines(), "##[error]Process completed with exit code 1."]
        self._server.logs[f"/logs/{job_id}"] = "".join(f"2026-01-01T00:00:00.0000000Z {line}\n" for line in lines)
        self.headers["Location"] = f"{self._server.url}/logs/{job_id}"
        return 302, None

    def repos_get_combined_status_for_ref(self, ref):
        self._needs("statuses")
        runs = [run for run in self._hub.checks(ref) if run.job.status]
        shown = [{"context": run.job.name, "state": run.conclusion or "pending"} for run in runs]
        return 200, {"sha": ref, "total_count": len(runs), "statuses": self._page(shown)}

    def checks_list_annotations(self, check_run_id):
        self._needs("checks")
        run = self._run(check_run_id)
        return 200, [] if run.steps else [{"message": run.job.log}]

    def actions_list_workflow_runs_for_repo(self):
        self._needs("actions")
        shown = []
        for id_, jobs in self._hub.workflow_runs(self._request.query["head_sha"]).items():
            name, results = jobs[0].job.workflow or jobs[0].job.name, [run.conclusion for run in jobs]
            result = next((r for r in results if r not in ("success", "skipped")), results[0]) if all(results) else None
            status = "completed" if result else "in_progress" if any(run.visible for run in jobs) else "queued"
            run = {"id": id_, "name": name, "path": f".github/workflows/{name}.yml", "event": "pull_request"}
            run |= {"status": status, "conclusion": result, "run_attempt": max(run.attempt for run in jobs)}
            run |= {"check_suite_node_id": f"CheckSuite_{id_}", "html_url": self._server.page(f"actions/runs/{id_}")}
            shown.insert(0, run)
        return 200, {"total_count": len(shown), "workflow_runs": self._page(shown)}

    def actions_list_jobs_for_workflow_run(self, run_id):
        shown = []
        for run in (run for run in self._hub.checks(self._run(run_id).commit) if run.run_id == int(run_id)):
            progress = {"status": "completed" if run.conclusion else "in_progress", "conclusion": run.conclusion}
            job = {"id": run.id, "node_id": f"CheckRun_{run.id}_{run.attempt}", "name": run.job.name}
            job |= {"html_url": self._server.page(f"actions/runs/{run_id}/job/{run.id}")}
            shown.append(job | progress | {"steps": [{"name": "Run", "number": 1} | progress] * run.steps})
        return 200, {"total_count": len(shown), "jobs": self._page(shown)}

    def actions_re_run_workflow_failed_jobs(self, run_id):
        self._needs("actions: write")
        jobs = self._hub.workflow_runs(self._run(run_id).commit)[int(run_id)]
        if not all(run.conclusion for run in jobs):
            raise No(403, "This workflow is already running")
        if jobs[0].conclusion == "startup_failure":
            raise No(403, "This workflow run cannot be retried")
        for run in (run for run in jobs if run.conclusion not in ("success", "skipped")):
            run.attempt, run.looks, run.conclusion = run.attempt + 1, 0, None
        return 201, {}


def _ruleset(rule):
    checks = [{"context": name} | ({"integration_id": rule.app} if rule.app else {}) for name in rule.checks]
    switches = ("dismiss_stale_reviews_on_push", "require_code_owner_review", "require_last_push_approval")
    reviews = dict.fromkeys([*switches, "required_review_thread_resolution"], False)
    reviews |= {"required_approving_review_count": rule.approvals, "allowed_merge_methods": list(rule.methods)}
    reviews["dismiss_stale_reviews_on_push"] = rule.dismisses_stale
    yield {"type": "pull_request", "parameters": reviews}
    if checks:
        required = {"required_status_checks": checks, "strict_required_status_checks_policy": rule.strict}
        yield {"type": "required_status_checks", "parameters": required}
    if rule.workflows:
        paths = [{"path": f".github/workflows/{name}.yml", "repository_id": 1} for name in rule.workflows]
        yield {"type": "workflows", "parameters": {"workflows": paths}}
    if rule.queue:
        queue = dict.fromkeys(["max_entries_to_merge", "min_entries_to_merge"], 1)
        queue |= {"max_entries_to_build": rule.builds}
        queue |= {"check_response_timeout_minutes": 60, "min_entries_to_merge_wait_minutes": 0}
        queue |= {"grouping_strategy": "ALLGREEN", "merge_method": rule.queue.upper()}
        yield {"type": "merge_queue", "parameters": queue}
    if rule.linear:
        yield {"type": "required_linear_history"}
    if rule.signatures:
        yield {"type": "required_signatures"}
