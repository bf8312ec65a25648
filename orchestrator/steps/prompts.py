"""Prompts, from our templates or the user's. Never from a worktree.

The reasoning contract is put first by code, so no template can lose it. Text that we did not write goes between tags
that hold its own digest, so it cannot close them.
"""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import jinja2
import jinja2.meta

from orchestrator.core.comments import is_said_in
from orchestrator.core.errors import UsageError
from orchestrator.core.issues import titled
from orchestrator.core.resources import BUNDLED, overridable
from orchestrator.core.secrets.redaction import redact
from orchestrator.core.stored.start import Start
from orchestrator.git.repository import Git

# Where a template's shared start ends and one call's own part begins.
_CUT = "\0"
_CHOOSE_A_CORRECTION = ("implement", "integrate", "fix", "resolve", "plan", "diagnose")
_RULE_FILES = ("AGENTS.md", "CLAUDE.md")
# About 10,000 tokens, sent with every call. A longer rule file is left for the agent to read.
_MAX_RULE_BYTES = 40_000
_CRITERIA = re.compile(
    r"^(?:#+ *|\*\*)?(?:acceptance(?: criteria)?|done when|definition of done)\b[^\n]*\n(.*?)(?=^#+ |\Z)",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)


def _data(text: object) -> str:
    text = str(text).replace(_CUT, "\u2400").encode(errors="replace").decode()
    tag = f"data-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
    return f"<{tag}>\n{text.rstrip()}\n</{tag}>"


class Prompts:
    def __init__(self, root: Path) -> None:
        folders = [root / ".orchestrator" / "prompts", BUNDLED / "prompts"]
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(folders, encoding="utf-8-sig"),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
        )
        self._templates.filters |= {"data": _data, "json": lambda v: json.dumps(v, indent=1, ensure_ascii=False)}
        self._templates.filters |= {"titled": titled, "is_said_in": is_said_in}
        self._root = root
        self._contract = overridable(root, "prompts/contract.md").read_text("utf-8-sig")
        readers = overridable(root, "prompts/contract-reading.md")
        # A user's one contract is for every agent.
        if (folders[0] / "contract.md").is_file() and readers.parent != folders[0]:
            readers = folders[0] / "contract.md"
        self._readers_contract = readers.read_text("utf-8-sig")
        for theirs in sorted(folders[0].glob("*.md")):
            self._load(theirs.name)

    def _load(self, name: str) -> jinja2.Template:
        try:
            return self._templates.get_template(name)
        except (jinja2.TemplateSyntaxError, UnicodeDecodeError) as error:
            raise UsageError(f"the prompt .orchestrator/prompts/{name} is broken: {error}") from None

    def uses(self, template: str, value: str) -> bool:
        """Whether the template's own text reads this value."""
        text = overridable(self._root, f"prompts/{template}.md").read_text("utf-8-sig")
        return value in jinja2.meta.find_undeclared_variables(self._templates.parse(text))

    def render(self, template: str, values: dict[str, Any]) -> tuple[str, str]:
        """The part that sibling calls share, and this call's own."""
        shared, _, own = self.section(template, values).partition(_CUT)
        contract = self._contract if template in _CHOOSE_A_CORRECTION else self._readers_contract
        return f"{contract}\n{shared}", own

    def section(self, template: str, values: dict[str, Any]) -> str:
        try:
            return self._load(f"{template}.md").render(values, cut=_CUT)
        except jinja2.TemplateError as error:
            raise UsageError(
                f"the prompt {template}.md cannot be filled in: {error}", "Mend your copy of it."
            ) from None


def repository_rules(git: Git, commit: str) -> dict[str, str]:
    """The rule files as they are at a commit that has already landed."""
    rules: dict[str, str] = {}
    for name in filter(git.entries(commit).get, _RULE_FILES):
        content = git.read(commit, name) or b""
        text = redact(content.decode(errors="replace"))
        if len(content) > _MAX_RULE_BYTES:
            rules[name] = f"(Too long to quote. Read {name} in the repository.)"
        elif text.strip() and text not in rules.values():
            rules[name] = text
    return rules


def issue_values(git: Git, leaf: int, start: Start) -> dict[str, Any]:
    """What `issue.md` needs."""
    found = _CRITERIA.search(start.body)
    criteria = found[1].strip() if found else ""
    return {"leaf": leaf, "issue": start, "criteria": criteria, "rules": repository_rules(git, start.base), "note": ""}
