"""The user's `[commits]`: the form of a title, and a sign-off."""

from collections.abc import Iterable
from dataclasses import dataclass

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import Settings
from orchestrator.core.stored.findings import Finding
from orchestrator.git.repository import Git, GitError
from orchestrator.leaf.record import LeafRecord
from orchestrator.tracking import trailers


@dataclass(frozen=True)
class CommitStyle:
    form: str
    signer: str
    """`Name <address>`, or nothing if commits are not signed off."""

    def title(self, leaf: int, title: str) -> str:
        """An issue whose title has the form's opening already does not get it twice."""
        form = self.form.replace("{number}", str(leaf))
        opening = form.partition("{title}")[0]
        return form.replace("{title}", title.removeprefix(opening))

    def message(
        self,
        record: LeafRecord,
        subject: str,
        body: str = "",
        *,
        revert: bool = False,
        base: str = "",
        findings: Iterable[Finding] = (),
    ) -> str:
        """The whole message of a commit for this leaf."""
        return trailers.message(
            record.epic,
            record.id,
            self.title(record.id, subject),
            body,
            revert=revert,
            identity=record.identity,
            base=base,
            findings=findings,
            signer=self.signer,
        )


def commit_style(settings: Settings, git: Git) -> CommitStyle:
    wanted = settings.commits.sign_off
    if wanted is None:
        wanted = git.run("config", "--type=bool", "--default=false", "format.signOff") == "true"
    return CommitStyle(settings.commits.title, _author(git) if wanted else "")


def _author(git: Git) -> str:
    try:
        return git.run("-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT").rpartition(">")[0] + ">"
    except GitError:
        raise UsageError(
            "commits are to be signed off, and git does not know by whom", "Set git's user.name and user.email."
        ) from None
