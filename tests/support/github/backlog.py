"""The routes that `gather` adds. As on GitHub, the list of issues holds pull requests too, newest first."""

from tests.support.github.records import Pull
from tests.support.github.rest import Rest


class BacklogRest(Rest):
    def issues_list_for_repo(self):
        query = self._request.query
        labels = {name.lower() for name in query.get("labels", "").split(",") if name}
        posts = [post for _, post in sorted(self._hub.posts.items(), reverse=True) if post.state == query["state"]]
        posts = [post for post in posts if labels <= {name.lower() for name in getattr(post, "labels", [])}]
        return 200, self._page([self._listed(post) for post in posts])

    def issues_update(self, issue_number):
        if "body" not in self._body:
            return super().issues_update(issue_number)
        issue = self._numbered(issue_number)
        issue.body = self._hub.written(self._body["body"])
        return 200, self._shown(issue)

    def _listed(self, post):
        milestone = getattr(post, "milestone", None)
        shown = self._shown(post) | {"labels": [{"name": name} for name in getattr(post, "labels", [])]}
        shown["milestone"] = {"title": milestone} if milestone else None
        links = dict.fromkeys(["diff_url", "html_url", "patch_url", "url"])
        return shown | ({"pull_request": links} if isinstance(post, Pull) else {})
