def test_the_epic_gets_one_status_comment_that_is_edited_in_place(github):
    github.leaf(2, "a.txt")
    github.leaf(3, "b.txt")
    github.wave("--only", 2)
    [comment] = github.hub.posts[1].comments
    assert "1 of 2 leaves landed" in comment.body
    github.wave()
    [comment] = github.hub.posts[1].comments
    assert "2 of 2 leaves landed" in comment.body and "| #3 | landed |" in comment.body
