"""A paragraph's inline Markdown as the plain lines that its author means.

Struck text and comments go. Code keeps its backticks. A link to an issue or a file becomes its address.
"""

import re
from collections.abc import Sequence

from markdown_it.token import Token

from orchestrator.planning.references import REFERENCE

BOLD = "\x02"
"""Stands on both sides of bold text."""

_HIDING = re.compile(r"<(/?)(?:del|s|strike|q)\b", re.IGNORECASE)
_AS_TEXT = {"<br>": "\n", "<code>": "`", "</code>": "`"} | dict.fromkeys(["<b>", "</b>", "<strong>", "</strong>"], BOLD)
# GitHub strikes text between single tildes too.
_STRUCK = re.compile(r"(?<![\w~`])~(?![\s/~])[^~\n`]{1,200}(?<!\s)~(?![\w~])")
_RELATIVE_ISSUE = re.compile(r"(?:[./]*issues/(\d{1,9})|(?:\./)?(\d{1,9})\.md)/?")


def plain(tokens: Sequence[Token]) -> str:
    parts: list[str] = []
    opened: list[tuple[int, Token]] = []
    hidden = 0
    for place, token in enumerate(tokens):
        if token.tag == "s":
            hidden += token.nesting
        elif token.type == "html_inline" and (tag := _HIDING.match(token.content)):
            hidden = max(0, hidden + (-1 if tag[1] else 1))
        elif token.nesting > 0:
            opened.append((len(parts), token))
            parts.append("")
        elif token.nesting < 0:
            start, opening = opened.pop()
            if hidden:
                continue
            if token.tag == "a":
                parts[start:] = [_link("".join(parts[start:]), str(opening.attrs["href"]))]
            else:
                after = tokens[place + 1].content if place + 1 < len(tokens) else ""
                parts[start] = _emphasis(token, parts[start - 1] if start else "", after)
                parts.append(parts[start])
        elif not hidden and (text := _text(token)):
            parts.append(text)
    return _STRUCK.sub("", "".join(parts))


def _text(token: Token) -> str:
    if token.type == "code_inline":
        code = token.content.strip()
        is_only_references = REFERENCE.match(code) and not re.search(r"\w", REFERENCE.sub("", code))
        return code if is_only_references else f"`{code.replace('`', '')}`"
    if token.type == "html_inline":
        return _AS_TEXT.get(re.sub(r"\s*/?>", ">", token.content[:20].lower()), "")
    if token.type.endswith("break"):
        return "\n"
    return token.content.replace("`", "") if token.type == "text" else ""


def _emphasis(token: Token, before: str, after: str) -> str:
    """Markdown sees emphasis in `shop/__init__.py` and `src/**/*.py`, where the marks belong to the name."""
    if re.search(r"[A-Za-z0-9_/*{-]$", before[-1:]) or re.match(r"/|\.[\w{]", after):
        return token.markup
    return BOLD if token.tag == "strong" else ""


def _link(text: str, address: str) -> str:
    if relative := _RELATIVE_ISSUE.fullmatch(address):
        address = f"#{int(relative[1] or relative[2])}"
    elif address.startswith("#") or not address:
        return text
    if REFERENCE.fullmatch(address):
        worded, count = REFERENCE.subn(lambda _: address, text, 1)
        return worded if count else address
    return address if re.search(r"/(?:blob|tree)/", address) or ":" not in address else REFERENCE.sub("", text)
