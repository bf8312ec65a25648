"""Takes out the comments that a change adds or removes, since they would tell a reviewer which side is right. Pure."""

from collections.abc import Collection
from difflib import SequenceMatcher

from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, String, is_token_subtype
from pygments.util import ClassNotFound

from orchestrator.proof.hunks import code_of

_DIRECTIVES = (Comment.Preproc, Comment.PreprocFile, Comment.Hashbang)


def without_telling_comments(path: str, old: bytes, new: bytes) -> tuple[bytes, bytes]:
    """Both versions, with the same code as before and no comment on a line in which they differ."""
    before, after = old.split(b"\n"), new.split(b"\n")
    edits = [edit for edit in SequenceMatcher(None, before, after).get_opcodes() if edit[0] != "equal"]
    removed = {line for _, start, end, _, _ in edits for line in range(start, end)}
    added = {line for _, _, _, start, end in edits for line in range(start, end)}
    # An edit may take half of a docstring's quotes with it, and a lexer may take a value for a docstring.
    attempts = [(removed, added, True), ({*range(len(before))}, {*range(len(after))}, True), (removed, added, False)]
    for old_lines, new_lines, docstrings in attempts:
        quiet = _stripped(path, old, old_lines, docstrings), _stripped(path, new, new_lines, docstrings)
        if code_of(path, quiet[0]) == code_of(path, old) and code_of(path, quiet[1]) == code_of(path, new):
            return quiet
    return old, new


def _stripped(path: str, content: bytes, lines: Collection[int], docstrings: bool) -> bytes:
    try:
        lexer = get_lexer_for_filename(path)
    except ClassNotFound:
        return content
    text = content.decode(errors="surrogateescape")
    code = []
    for _, kind, value in lexer.get_tokens_unprocessed(text):
        is_comment = is_token_subtype(kind, Comment) and kind not in _DIRECTIVES
        code.append("\n" * value.count("\n") if is_comment or (docstrings and kind is String.Doc) else value)
    kept = []
    for number, (line, bare) in enumerate(zip(text.split("\n"), "".join(code).split("\n"), strict=False)):
        if number not in lines or line.strip() == bare.strip():
            kept.append(line)
        elif bare.strip():
            kept.append(bare.rstrip() + "\r" * line.endswith("\r"))
    return "\n".join(kept).encode(errors="surrogateescape")
