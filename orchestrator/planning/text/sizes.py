"""Sizes as labels and text give them. Medium is small: only a large leaf is worth splitting between agents."""

import re
from collections.abc import Iterable, Sequence

from orchestrator.core.issues import Size
from orchestrator.planning.text.labels import topic_of

_SIZE = re.compile(
    r"\W*(?:(?P<large>x{0,3}l|(?:x-|extra[ -])?large|big|huge|high|grande?|groß|大)"
    r"|x{0,3}s|m|small|tiny|trivial|medium|low|petite?|moyen(?:ne)?|pequeñ[oa]|median[oa]|klein|mittel|小|中)(?!\w)",
    re.IGNORECASE,
)


def size_in(values: Iterable[str]) -> Size | None:
    """The first of these that is a size, such as `XL` or `small (an hour)`."""
    found = next(filter(None, map(_SIZE.match, values)), None)
    if not found:
        return None
    return "large" if found["large"] else "small"


def size_labelled(labels: Sequence[str]) -> Size | None:
    """From a label such as `size:L`, `size/XS`, `effort-high` or `large`."""
    parts = (re.fullmatch(r"(.+?) ?[:/=_ -] ?(.+)", label) for label in labels)
    keyed = [found[2] for found in parts if found and topic_of(found[1]) == "size"]
    return size_in([*keyed, *(label for label in labels if re.fullmatch(r"(?i)x{0,3}[sl]|small|large", label))])
