"""The stand-in's bare repository: real merges, and git's own server program."""

import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from tests.support.repos import commit, git

_HOOK = """#!/bin/sh
while read -r old new ref; do
    case " $PROTECTED " in *" ${ref#refs/heads/} "*)
        git cat-file -e "$old" 2>/dev/null && echo "GH013: Changes must be made through a pull request." && exit 1
    esac
    if [ -n "$NO_WORKFLOWS" ] && [ -n "$(git rev-list "$new" --not --all -- .github/workflows 2>/dev/null)" ]; then
        echo 'refusing to allow a Personal Access Token to create or update workflow without `workflow` scope'
        exit 1
    fi
    for oid in $([ -n "$LFS" ] && git grep -h '^oid sha256:' "$new" 2>/dev/null | cut -d: -f2); do
        [ -f "$LFS/$oid" ] || { echo "GH008: Your push referenced at least 1 unknown Git LFS object"; exit 1; }
    done
done
"""


class Bare:
    def __init__(self, path):
        self.path, self._env = path, dict(os.environ)
        path.mkdir(parents=True)
        self.git("init", "--quiet", "--bare", "--template=", "--initial-branch=main")
        with (path / "config").open("a") as config:
            config.write("[http]\nreceivepack\n[uploadpack]\nallowAnySHA1InWant\n[receive]\nautogc = false\n")
        (path / "hooks").mkdir()
        (path / "hooks" / "pre-receive").write_text(_HOOK)
        (path / "hooks" / "pre-receive").chmod(0o755)
        self.lfs = path / "large-files"
        self.lfs.mkdir()
        self.merged_tree, self.contains = cache(self._merged_tree), cache(self._contains)

    def git(self, *args):
        return git(self.path, *args)

    def tip(self, branch):
        # Nothing packs refs here, so each is a file.
        file = self.path / "refs" / "heads" / branch
        return file.read_text().strip() if file.is_file() else None

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads").split()

    def has_word(self, commit, word):
        return not self._try("grep", "--quiet", word, commit).returncode

    def _contains(self, commit, ancestor):
        return not self._try("merge-base", "--is-ancestor", ancestor, commit).returncode

    def _merged_tree(self, base, tip):
        """None if they conflict."""
        done = self._try("merge-tree", "--write-tree", base, tip)
        return None if done.returncode else done.stdout.decode().strip()

    def combine(self, method, base, tip, message):
        """The commit that a merge by this method makes, or None if it conflicts."""
        if method == "rebase":
            with tempfile.TemporaryDirectory() as folder:
                self._check_out(folder, tip)
                rebase = ["git", "rebase", "--force-rebase", base]
                failed = subprocess.run(rebase, cwd=folder, capture_output=True, check=False).returncode
                return None if failed else git(folder, "rev-parse", "HEAD")
        parents = ["-p", base, *(["-p", tip] if method == "merge" else [])]
        tree = self.merged_tree(base, tip)
        return tree and self.git("commit-tree", tree, *parents, "-m", message)

    def commit(self, parent, files, message):
        with tempfile.TemporaryDirectory() as folder:
            self._check_out(folder, parent)
            return commit(Path(folder), files, message)

    def serve(self, verb, route, query, headers, body, **for_the_hook):
        """Status, headers and body, from `git http-backend`."""
        env = {"GIT_PROJECT_ROOT": str(self.path), "GIT_HTTP_EXPORT_ALL": "1", "PATH_INFO": route}
        env |= {"REQUEST_METHOD": verb, "QUERY_STRING": query, "CONTENT_LENGTH": str(len(body))}
        env |= {"CONTENT_TYPE": headers.get("Content-Type", ""), "GIT_PROTOCOL": headers.get("Git-Protocol", "")}
        env |= {"HTTP_CONTENT_ENCODING": headers.get("Content-Encoding", "")}
        head, _, content = self._try("http-backend", stdin=body, **env, **for_the_hook).stdout.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(fields.pop("Status", "200")[:3]), fields, content

    def _check_out(self, folder, commit):
        self.git("worktree", "add", "--quiet", "--force", "--detach", folder, commit)

    def _try(self, *args, stdin=b"", **env):
        return subprocess.run(["git", *args], cwd=self.path, input=stdin, env=self._env | env, capture_output=True)
