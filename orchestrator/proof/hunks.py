"""Tells a file's code from its comments, and undoes its edits one at a time. Pure."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher

# Edits with at most twice this many lines between them are one hunk.
_CONTEXT_LINES = 1
_Documented = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class UndoneHunk:
    line: int
    """Where the hunk starts in the new file."""
    content: bytes
    """The new file without it."""


def code_of(path: str, content: bytes) -> str:
    """What is left without comments, docstrings and blank lines. It serves only to compare two versions."""
    if path.endswith(".py"):
        with suppress(SyntaxError, ValueError, RecursionError):
            return _python_code(content)
    text = _without_comments(path, content.decode(errors="surrogateescape"))
    return "\n".join(line.rstrip() for line in text.split("\n") if line.strip())


def undone_hunks(path: str, old: bytes, new: bytes) -> Iterator[UndoneHunk]:
    """One for each hunk that changes code."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    code = code_of(path, new)
    for group in SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT_LINES):
        edits = [edit for edit in group if edit[0] != "equal"]
        _, old_start, _, new_start, _ = edits[0]
        _, _, old_end, _, new_end = edits[-1]
        content = b"".join([*after[:new_start], *before[old_start:old_end], *after[new_end:]])
        if code_of(path, content) != code:
            yield UndoneHunk(max(1, min(new_start + 1, len(after))), content)


def _python_code(content: bytes) -> str:
    """Pygments takes any long string at the start of a line for a docstring, a query passed as an argument too."""
    tree = ast.parse(content)
    for node in ast.walk(tree):
        if isinstance(node, _Documented) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.dump(tree)


def _without_comments(path: str, text: str) -> str:
    from pygments.lexers import get_lexer_for_filename
    from pygments.token import Comment, String, is_token_subtype
    from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_for_filename(path)
    except ClassNotFound:
        return text
    kept = []
    for kind, value in lexer.get_tokens(text):
        is_directive = kind in (Comment.Preproc, Comment.PreprocFile, Comment.Hashbang)
        is_prose = (is_token_subtype(kind, Comment) and not is_directive) or kind is String.Doc
        kept.append("\n" * value.count("\n") if is_prose else value)
    return "".join(kept)
