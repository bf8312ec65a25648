"""The issues in a Mermaid flowchart, and the order that its arrows give."""

import re

from orchestrator.planning.references import REFERENCE, Ref, resolve
from orchestrator.planning.text.diagram import Chart
from orchestrator.planning.text.labels import topic_of

_NO_NODES = re.compile(r"(?:%%|(?:style|classDef|class|linkStyle|click|subgraph|end|direction|graph|flowchart)\b)")
_PIECE = re.compile(
    r"""(?P<arrow>(?:(?:--|==|-\.)\s(?P<inner>[^-=.>]{1,80}))?<?[-=.]{2,9}>?(?:\s?\|(?P<outer>[^|]{0,80})\|)?)
      | (?P<id>\#?\w+(?:-\w+)*)
        (?:[\[({>]{1,3}(?:"(?P<quoted>[^"]{0,400})"|(?P<bare>[^\])}]{0,400}))[\])}]{0,3})?(?::::\w+)?""",
    re.VERBOSE,
)


def read_chart(source: str, repo: str | None) -> Chart:
    """`A --> B` puts A first, unless the arrow says `depends on`."""
    if not re.search(r"^ *(?:graph|flowchart)\b", source, re.MULTILINE):
        return Chart([], [])
    issues: dict[str, Ref] = {}
    arrows: list[tuple[list[str], list[str]]] = []
    for line in re.split(r"\n|; ?(?=\w+ ?[-=\[])", source.replace("#35;", "#").replace("&num;", "#")):
        if _NO_NODES.match(line.strip()):
            continue
        group: list[str] = []
        for piece in _PIECE.finditer(line):
            if piece["id"]:
                group.append(piece["id"])
                if ref := _issue(piece["id"], piece["quoted"] or piece["bare"] or "", repo):
                    issues.setdefault(piece["id"], ref)
                continue
            before, group = group, []
            topic = topic_of(piece["inner"] or piece["outer"] or "")
            shape = piece["arrow"].partition("|")[0]
            if topic == "needs":
                arrows.append((before, group))
            elif topic == "blocks" or (topic != "aside" and ">" in shape and not re.search(r"[.<]", shape)):
                arrows.append((group, before))

    def named(nodes: list[str]) -> list[Ref]:
        return [issues[node] for node in nodes if node in issues]

    return Chart(list(issues.values()), [(named(blocked), named(blockers)) for blocked, blockers in arrows])


def _issue(node: str, label: str, repo: str | None) -> Ref | None:
    if found := REFERENCE.search(label) or REFERENCE.fullmatch(node):
        return resolve(found, repo)
    # `I191["191: schema"]` gives its number twice, which tells it from a step that is merely numbered.
    number = re.fullmatch(r"[A-Za-z_]*([1-9][0-9]{1,8})", node)
    return int(number[1]) if number and re.match(rf"(?i:issue )?{number[1]}\b", label) else None
