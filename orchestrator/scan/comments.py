"""Finds comments with each language's own lexer, so that strings and prose are never taken for them."""

import io
import re
import tokenize
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath


def _by_ending(**lexers: str) -> dict[str, str]:
    return {ending: lexer for lexer, endings in lexers.items() for ending in endings.split()}


# Spelled out, so that a Pygments that knows more languages brings no new violations.
_PROGRAMS = _by_ending(
    bash=".sh .bash .zsh",
    c=".c",
    cpp=".h .cc .cpp .cxx .hh .hpp",
    csharp=".cs",
    dart=".dart",
    elixir=".ex .exs",
    go=".go",
    groovy=".groovy .gradle",
    haskell=".hs",
    java=".java",
    javascript=".js .mjs .cjs",
    jsx=".jsx",
    kotlin=".kt .kts",
    lua=".lua",
    perl=".pl .pm",
    php=".php",
    powershell=".ps1",
    python=".py .pyi",
    r=".r",
    ruby=".rb .rake",
    rust=".rs",
    scala=".scala",
    swift=".swift",
    tsx=".tsx",
    typescript=".ts .mts .cts",
    zig=".zig",
)
_OTHERS = _by_ending(
    css=".css",
    docker="dockerfile",
    html=".html .htm .vue .svelte",
    ini=".ini .cfg",
    make="makefile .mk",
    protobuf=".proto",
    scss=".scss .less",
    sql=".sql",
    terraform=".tf",
    toml=".toml",
    xml=".xml",
    yaml=".yml .yaml",
)
_SHEBANG = re.compile(r"#!.{0,80}?\b(?:(?P<python>python)[\d.]*|(?P<bash>(?:ba|da|z)?sh)|(?P<javascript>node))\b")
# Suppressions that their languages write as code. They count as comments.
PRAGMA = r"#!?\[(?:allow|expect)\(|@Suppress(?:Warnings)?\b|#pragma warning disable"


def language(path: str, text: str) -> str | None:
    """The lexer's name. None for prose, data and what we do not know."""
    name = PurePosixPath(path.lower())
    if not name.suffix and (shebang := _SHEBANG.match(text)):
        return shebang.lastgroup
    return _PROGRAMS.get(name.suffix) or _OTHERS.get(name.suffix or name.name)


def is_program(lexer: str | None) -> bool:
    """Whether this is a programming language, as against markup and configuration."""
    return lexer in _PROGRAMS.values()


def comments(lexer: str, text: str, last_line: int) -> dict[int, str]:
    """What each line holds of comments, with their delimiters. Lexing is slow, so it stops after `last_line`."""
    if lexer == "python":
        try:
            return dict(_tokenized(text, last_line))
        except (tokenize.TokenError, SyntaxError, ValueError):
            pass  # Pygments forgives what Python does not.
    return _lexed(lexer, text, last_line)


def _tokenized(text: str, last_line: int) -> Iterator[tuple[int, str]]:
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.start[0] > last_line:
            return
        if token.type == tokenize.COMMENT:
            yield token.start[0], token.string


def _lexed(lexer: str, text: str, last_line: int) -> dict[int, str]:
    from pygments.lexers import get_lexer_by_name
    from pygments.token import Comment, Name, is_token_subtype

    found: defaultdict[int, str] = defaultdict(str)
    pragmas: defaultdict[int, str] = defaultdict(str)
    line = 1
    for kind, value in get_lexer_by_name(lexer, stripnl=False).get_tokens(text):
        if any(is_token_subtype(kind, code) for code in (Comment.Preproc, Comment.PreprocFile, Name.Decorator)):
            pragmas[line] += value
        elif is_token_subtype(kind, Comment):
            for number, part in enumerate(value.removesuffix("\n").split("\n"), line):
                found[number] += part
        line += value.count("\n")
        if line > last_line:
            break
    for number, pragma in pragmas.items():
        if re.match(PRAGMA, pragma.strip()):
            found[number] = f"{pragma.strip()} {found[number]}"
    return dict(found)
