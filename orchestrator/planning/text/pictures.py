"""The pictures that a Markdown text shows or links to."""

import re
from html.parser import HTMLParser

from markdown_it import MarkdownIt
from markdown_it.token import Token

_MAY_HAVE_ONE = re.compile(r"!\[|<img|\.(?:png|jpe?g|gif|webp|svg)|/user-attachments/assets/", re.IGNORECASE)
_PICTURE_LINK = re.compile(r"\.(?:png|jpe?g|gif|webp|svg)(?:[?#]|$)|/user-attachments/assets/", re.IGNORECASE)
_BARE_ADDRESS = re.compile(r"https?://[^\s<>]*[\w/]")


def picture_addresses(text: str) -> list[str]:
    """In order. Code and HTML comments show none."""
    if not _MAY_HAVE_ONE.search(text):
        return []
    tokens = [token for block in MarkdownIt().parse(text) for token in block.children or [block]]
    return list(dict.fromkeys(address for token in tokens for address in _in_token(token) if address))


def _in_token(token: Token) -> list[str]:
    match token.type:
        case "image":
            return [str(token.attrs["src"])]
        case "html_block" | "html_inline":
            tags = _ImageTags()
            tags.feed(token.content)
            return tags.sources
        case "link_open":
            return list(filter(_PICTURE_LINK.search, [str(token.attrs["href"])]))
        case "text":
            return list(filter(_PICTURE_LINK.search, _BARE_ADDRESS.findall(token.content)))
    return []


class _ImageTags(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.sources: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "img":
            self.sources.append((dict(attrs).get("src") or "").strip())
