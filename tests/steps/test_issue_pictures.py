"""An issue's pictures are fetched from the forge's own attachments, or the person is told that they were not read."""

import base64

import pytest
import requests

from orchestrator.core.loading import load_project
from orchestrator.forge.attachments import FolderAttachments, open_attachments
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git
from orchestrator.planning.text.pictures import picture_addresses
from orchestrator.steps.pictures import MOST_BYTES, Album
from tests.support.gitea.server import ADMIN
from tests.support.github import TOKEN
from tests.support.pictures import png
from tests.support.small_workflow import small_workflow


@pytest.mark.parametrize(
    ("text", "addresses"),
    [
        ('![a](a.png "title") and ![a](a.png)', ["a.png"]),
        ("![a][shot]\n\n[shot]: /attachments/1", ["/attachments/1"]),
        ("<details>\n<IMG width=640\n src='a?x=1&amp;y=2'>\n</details>", ["a?x=1&y=2"]),
        ('| Before |\n|---|\n| <img src="a"> |', ["a"]),
        ("See [this](b.JPG), not [this](b.md).", ["b.JPG"]),
        (
            "See https://example.invalid/user-attachments/assets/1.",
            ["https://example.invalid/user-attachments/assets/1"],
        ),
        ("`![a](a.png)`\n\n```\n<img src=b>\n```\n\n<!-- <img src=c> ![d](d.png) -->\n\nRename logo.png.", []),
    ],
)
def test_pictures_are_found_as_people_write_them(text, addresses):
    assert picture_addresses(text) == addresses


def gathered(attachments, text, travels=False):
    """The content of each picture that is sent, and why each other is not."""
    pictures, unseen = Album(attachments, travels=travels).gather({2: [text]}, "")
    return [base64.b64decode(picture.base64) for picture in pictures], [each.why for each in unseen]


@pytest.mark.parametrize(
    ("address", "why"),
    [
        ("../private.png", "no file in the issue folder"),
        ("link.png", "no file in the issue folder"),
        ("https://example.invalid/a.png", "no file in the issue folder"),
        ("large.png", "over 3.5 MB"),
        ("page.png", "no PNG"),
    ],
)
def test_only_a_picture_in_the_issue_folder_and_within_the_limit_is_sent(tmp_path, address, why):
    folder = tmp_path / "issues"
    folder.mkdir()
    (tmp_path / "private.png").write_bytes(png(1))
    (folder / "link.png").symlink_to(tmp_path / "private.png")
    (folder / "large.png").write_bytes(png().ljust(MOST_BYTES + 1))
    (folder / "page.png").write_text("<html>")
    (folder / "my shot.png").write_bytes(png())

    sent, [reason] = gathered(FolderAttachments(folder), f"![]({address}) ![](<my shot.png>)")

    assert sent == [png()]
    assert why in reason


@pytest.mark.parametrize(
    ("count", "size", "travels", "fit", "why"),
    [(10, 0, False, 8, "leaves out 2"), (4, 3_000_000, False, 3, "10 MB"), (2, 600_000, True, 1, "1 MB")],
)
def test_pictures_past_a_limit_on_them_all_are_named(tmp_path, count, size, travels, fit, why):
    for number in range(count):
        (tmp_path / f"{number}.png").write_bytes(png().ljust(size))
    sent, [reason] = gathered(FolderAttachments(tmp_path), " ".join(f"![]({n}.png)" for n in range(count)), travels)
    assert len(sent) == fit
    assert why in reason


def attachments_of(world):
    project = load_project(folder=world.repo)
    return open_attachments(project, open_forge(project, Git(world.repo)))


def test_github_gives_an_issues_own_uploads_by_their_signed_links(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    in_body, in_comment, elsewhere = (github.server.upload(png(grey)) for grey in (1, 2, 3))
    github.issue(2, "Header", f"![]({in_body})")
    github.hub.comment(2, f"![]({in_comment})")
    github.issue(3, "Another", f"![]({elsewhere})")
    text = " ".join(f"![]({url})" for url in (in_body, in_comment, elsewhere, f"{github.server.url}/a.png", "//["))

    sent, reasons = gathered(attachments_of(github), text)

    assert sent == [png(1), png(2)]
    assert ["no attachment of this issue" in reason for reason in reasons] == [True] * 3


def attach(gitea, route, grey):
    url = f"{gitea.server.url}/api/v1/repos/{gitea.name}/issues/{route}/assets"
    headers = {"Authorization": f"token {gitea.server.tokens[ADMIN]}"}
    return requests.post(url, headers=headers, files={"attachment": ("shot.png", png(grey))}).json()["uuid"]


@pytest.mark.long
def test_gitea_gives_the_attachments_of_a_review_and_of_its_remarks(gitea, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", gitea.server.tokens["operator"])
    gitea.call("POST", "/contents/new.txt", content="YQo=", new_branch="theirs")
    pull = gitea.call("POST", "/pulls", "operator", head="theirs", base="main", title="New")["number"]
    # The API attaches only to a post that exists, so its text cannot have the whole address.
    text = "![](/attachments/)"
    remark = {"path": "new.txt", "new_position": 1, "body": text}
    review = gitea.call("POST", f"/pulls/{pull}/reviews", event="COMMENT", body=text, comments=[remark])
    posts = [event for event in gitea.call("GET", f"/issues/{pull}/timeline") if event["type"] == "review"]
    posts += gitea.call("GET", f"/pulls/{pull}/reviews/{review['id']}/comments")
    uuids = [attach(gitea, f"comments/{post['id']}", grey) for grey, post in enumerate(posts)]

    fetched = [attachments_of(gitea).attachment(pull, f"/attachments/{uuid}", MOST_BYTES) for uuid in uuids]

    assert fetched == [png(0), png(1)]


@pytest.mark.long
def test_gitea_gives_an_issues_own_attachments_also_those_that_no_text_names(gitea, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", gitea.server.tokens["operator"])
    gitea.issue(2, "Header")
    text = f"![](attachments/{attach(gitea, 2, 1)}) ![](/attachments/{attach(gitea, 1, 2)})"
    gitea.call("PATCH", "/issues/2", body=text)
    attach(gitea, 2, 5)
    for who, grey in (("writer", 3), ("stranger", 4)):
        attach(gitea, f"comments/{gitea.call('POST', '/issues/2/comments', who, body='Look.')['id']}", grey)

    comments = attachments_of(gitea).brief(2).comments

    sent, [reason] = gathered(attachments_of(gitea), "\n\n".join([text, *(comment.body for comment in comments)]))

    assert sent == [png(1), png(3), png(5)]
    assert "no attachment of this issue" in reason


@pytest.mark.long
def test_a_fixer_gets_the_pictures_in_comments_on_the_epic_and_on_the_pull_request(github):
    small_workflow(github)
    github.configure(agents={"fix": {"pictures": True}})
    github.hub.protect(approvals=1)
    github.leaf(2, "a.txt")
    on_epic, on_pull, in_review, in_thread = (f"Like ![]({github.server.upload(png(grey))})" for grey in range(4))
    github.hub.comment(1, on_epic)
    github.wave(code=1)
    github.hub.comment(github.pull(2).number, on_pull)
    github.hub.review(github.pull(2), body=in_review)
    github.hub.thread(github.pull(2), "a.txt", 1, in_thread)
    github.script(role="fix", write={})

    github.wave()

    [call] = github.calls(role="fix")
    assert {base64.b64decode(picture["base64"]) for picture in call["pictures"]} == set(map(png, range(4)))


def test_an_author_who_sees_gets_the_picture_and_the_person_is_told_once_of_reviewers_who_do_not(world):
    world.configure(agents={"implement": {"pictures": True}})
    world.leaf(2, "a.txt", body="Like this:\n\n![Header](shot.png)")
    (world.issues / "shot.png").write_bytes(png())

    done = world.wave()

    [picture] = world.calls(role="implement")[0]["pictures"]
    assert base64.b64decode(picture["base64"]) == png()
    review = world.calls(role="review")[0]
    assert "pictures" not in review
    assert "Pictures that you cannot see" in review["prompt"]
    assert done.text.count("a picture in #2 was not read") == 1
    assert "`shot.png`: the command back end is not known" in (world.issues / "2.comments/pictures.md").read_text()
