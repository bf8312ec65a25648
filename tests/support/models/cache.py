"""Bills a prompt by the vendors' documented rules for caching. A token is four characters of JSON.

An entry is an exact prefix (tools, schema, system, messages) of 1,024 tokens or more, for one model, and can be read
only once the response that writes it has begun. Entries do not expire here.

- Anthropic writes at `cache_control` marks, and looks for an entry up to 20 blocks before each. So it does
  behind a proxy, on any API.
- GPT-5.6 and later write at explicit breakpoints and at the prompt's end, and read any earlier breakpoint.
- Older OpenAI models, and compatible servers, cache every prefix in steps of 128 tokens, and charge nothing to write.
"""

import json
import re
from dataclasses import dataclass
from itertools import accumulate

from tests.support.models.request import ALIAS

SHORTEST_TOKENS = 1024
_MARKS = ("cache_control", "prompt_cache_breakpoint")


@dataclass(frozen=True)
class Bill:
    plain: int
    read: int
    written: int
    output: int = 20

    @property
    def prompt(self):
        return self.plain + self.read + self.written

    @property
    def weighted(self):
        """The prompt's price in plain tokens, at the dearest documented rates: 1.25 to write and 0.1 to read."""
        return self.plain + 1.25 * self.written + 0.1 * self.read


class Cache:
    def __init__(self):
        self._entries = set()

    def look_up(self, request):
        """The bill, and the entries to `keep` when the response begins."""
        body = request.body
        system = body.get("system") or body.get("instructions") or []
        blocks = [*body.get("tools", []), {"schema": request.schema}]
        blocks += [{"text": system}] if isinstance(system, str) else system
        blocks += [{"role": role, **block} for role, block in request.blocks]
        texts = [json.dumps({key: value for key, value in block.items() if key not in _MARKS}) for block in blocks]
        text, ends = "".join(texts), list(accumulate(map(len, texts)))
        marks = [index for index, block in enumerate(blocks) if any(mark in block for mark in _MARKS)]
        paid = True
        if request.wire == "messages" or request.model == ALIAS:
            reads, writes = [end for i in marks for end in ends[max(i - 20, 0) : i + 1]], [ends[i] for i in marks]
        elif re.match(r"gpt-(5\.[6-9]|6)", request.model):
            reads, writes = ends, [*(ends[i] for i in marks), ends[-1]]
        else:
            reads = writes = range(0, len(text) + 1, 128 * 4)
            paid = False
        writes = [end for end in writes if end // 4 >= SHORTEST_TOKENS]
        read = max((end for end in reads if hash((request.model, text[:end])) in self._entries), default=0) // 4
        written = max(max(writes, default=0) // 4 - read, 0) if paid else 0
        return Bill(len(text) // 4 - read - written, read, written), {
            hash((request.model, text[:end])) for end in writes
        }

    def keep(self, entries):
        self._entries |= entries
