"""Puts one version's tests into another version's code, for files that hold both. Pure.

That is Rust's `#[cfg(test)]`, Zig's `test`, Vitest's `import.meta.vitest`, Python's test functions, and the doctests
of Rust and Python.
"""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

_RUST = re.compile(r"^[ \t]*#\[(cfg\((all\()?test\b|(\w+::)?test\b)", re.MULTILINE)
_ZIG = re.compile(r'^test ["{]', re.MULTILINE)
_VITEST = re.compile(r"^if \(import\.meta\.vitest", re.MULTILINE)
_STARTS = {"rs": _RUST, "zig": _ZIG} | dict.fromkeys(["js", "jsx", "mjs", "ts", "tsx", "mts"], _VITEST)
_ITEM_NAME = re.compile(r"\b(?:mod|fn|impl|struct|enum|const|static|use) [\w:]+")
_RUST_DOCS = re.compile(r"(?:^[ \t]*//[/!].*\n)+", re.MULTILINE)
_RUST_ITEM = re.compile(r"(?:[ \t]*#\[.*\n)*.*?\b((?:fn|struct|enum|trait|mod|const|type) \w+)")
_Named = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@dataclass(frozen=True)
class _Span:
    name: str
    start: int
    end: int
    stands_alone: bool
    """Whether it means the same at the end of the file."""
    when_absent: str = ""


def tests_inside(path: str, content: bytes) -> list[str]:
    text = content.decode(errors="surrogateescape")
    return [text[span.start : span.end] for span in _spans(path, text).values()]


def with_tests_of(path: str, code: bytes, tests: bytes) -> bytes:
    """`code`, with the tests that `tests` has in place of its own."""
    text, other = code.decode(errors="surrogateescape"), tests.decode(errors="surrogateescape")
    wanted, pieces, position = _spans(path, other), [], 0
    for key, span in _spans(path, text).items():
        theirs = wanted.pop(key, None)
        pieces += [text[position : span.start], other[theirs.start : theirs.end] if theirs else span.when_absent]
        position = span.end
    pieces.append(text[position:])
    pieces += [f"\n{other[span.start : span.end]}\n" for span in wanted.values() if span.stands_alone]
    return "".join(pieces).encode(errors="surrogateescape")


def has_python_code(content: bytes) -> bool:
    """Whether a module defines more than tests, fixtures and private helpers."""
    named = [node for node in _parsed(content.decode(errors="replace")).body if isinstance(node, _Named)]
    own = [node for node in named if not _is_python_test(node) and not node.name.startswith("_")]
    return any("fixture" not in "".join(map(ast.unparse, node.decorator_list)) for node in own)


def _spans(path: str, text: str) -> dict[tuple[str, int], _Span]:
    found = _python_spans(text) if path.endswith(".py") else _braced_spans(path, text)
    examples = _rust_examples(text) if path.endswith(".rs") else ()
    seen: Counter[str] = Counter()
    spans, position = {}, 0
    for span in sorted([*found, *examples], key=lambda span: span.start):
        if span.start >= position:
            seen[span.name] += 1
            spans[span.name, seen[span.name]] = span
            position = span.end
    return spans


def _braced_spans(path: str, text: str) -> Iterator[_Span]:
    starts = _STARTS.get(path.rpartition(".")[2])
    if not starts or not starts.search(text):
        return
    code, position = _without_literals(path, text), 0
    while start := starts.search(code, position):
        position = _end_of_item(code, start.start())
        name = _ITEM_NAME.search(code, start.start(), position)
        yield _Span(name[0] if name else "", start.start(), position, stands_alone=not start[0][0].isspace())


def _rust_examples(text: str) -> Iterator[_Span]:
    """An example that is taken out leaves a comment, since a crate may deny items that have none."""
    for docs in _RUST_DOCS.finditer(text):
        if "```" in docs[0]:
            item, mark = _RUST_ITEM.match(text, docs.end()), docs[0].lstrip()[:3]
            yield _Span(f"{mark} {item[1] if item else ''}", docs.start(), docs.end(), False, f"{mark} -\n")


def _without_literals(path: str, text: str) -> str:
    """Of the same length, with no brace left in a string or a comment, and no test that is only quoted."""
    from pygments.lexers import get_lexer_for_filename
    from pygments.token import Comment, String, is_token_subtype

    pieces = []
    for _, kind, value in get_lexer_for_filename(re.sub(r"\.m([jt]s)$", r".\1", path)).get_tokens_unprocessed(text):
        is_literal = is_token_subtype(kind, String) or (is_token_subtype(kind, Comment) and kind is not Comment.Preproc)
        pieces.append(re.sub(r'[^\n"]', " ", value) if is_literal else value)
    return "".join(pieces)


def _end_of_item(code: str, start: int) -> int:
    depth = 0
    for mark in re.compile(r"[{}\[\]();]").finditer(code, start):
        depth += (mark[0] in "{[(") - (mark[0] in "}])")
        if depth <= 0 and mark[0] in "};":
            return mark.end() + code.startswith("};", mark.start())
    return len(code)


def _python_spans(text: str) -> Iterator[_Span]:
    offsets = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]

    def inside(node: ast.Module | _Named, name: str) -> Iterator[_Span]:
        if ">>> " in (ast.get_docstring(node) or ""):
            docstring = node.body[0]
            start, end = offsets[docstring.lineno - 1], offsets[docstring.end_lineno or 0] - 1
            yield _Span(f"{name}.__doc__", start, end, False, " " * docstring.col_offset + '""')
        for child in node.body:
            if isinstance(child, _Named) and not name and _is_python_test(child):
                first = min([child.lineno, *(decorator.lineno for decorator in child.decorator_list)])
                yield _Span(child.name, offsets[first - 1], offsets[child.end_lineno or 0] - 1, True)
            elif isinstance(child, _Named):
                yield from inside(child, f"{name}.{child.name}")

    return inside(_parsed(text), "")


def _is_python_test(node: _Named) -> bool:
    bases = node.bases if isinstance(node, ast.ClassDef) else []
    return node.name.startswith(("test", "Test")) or any(ast.unparse(base).endswith("TestCase") for base in bases)


def _parsed(text: str) -> ast.Module:
    try:
        return ast.parse(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])
