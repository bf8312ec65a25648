"""The manual is checked against the code."""

import ast
import inspect
import json
import re
import shlex

import msgspec
import pytest
import typer

from orchestrator.cli import build
from orchestrator.core import settings
from orchestrator.leaf import holds
from tests.support import reference
from tests.support.environment import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("playbooks/*.md")]
TABLES = {
    "Top level": settings.Settings,
    "`[gates]`": settings.Gate,
    "`[proof]`": settings.ProofSettings,
    "`[after_edit]`": settings.AfterEdit,
    "`[services]`": settings.Service,
    "`[review]`": settings.ReviewSettings,
    "`[commits]`": settings.CommitSettings,
    "`[workspace]`": settings.WorkspaceSettings,
    "`[forge]`": settings.ForgeSettings,
    "`[agents.default]`": settings.AgentSettings,
    "`[prices]`": settings.Price,
    "`[limits]`": settings.Limits,
    "`[leaves.N]`": settings.LeafSettings,
    "`[scan]`": settings.ScanSettings,
    "`[audit]`": settings.AuditSettings,
    "`[notify]`": settings.NotifySettings,
    "`[serve]`": settings.ServeSettings,
    "`[engine]`": settings.EngineSettings,
}


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "run: python -m tests.support.reference"


def test_the_settings_schema_is_current():
    schema = json.loads((ROOT / "schemas/settings.json").read_text())
    assert schema == json.loads(json.dumps(msgspec.json.schema(settings.Settings))), "see orchestrator/core/settings.py"


@pytest.mark.parametrize("heading", TABLES)
def test_every_setting_is_listed_with_its_default(heading):
    section = (ROOT / "docs/settings.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    tables = {re.search(r"\[(\w+)", name)[1] for name in TABLES if "[" in name} if heading == "Top level" else ()
    fields = [field for field in msgspec.structs.fields(TABLES[heading]) if field.name not in tables]
    defaults = {f.name: "" if f.default in (None, msgspec.NODEFAULT) else f"`{json.dumps(f.default)}` " for f in fields}
    assert dict(re.findall(r"(?m)^\| `(\w+)` \| (`.*?` |)\|", section)) == defaults


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        if anchor:
            assert anchor in anchors(linked), f"{path}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_their_options_exist(page):
    text, commands = page.read_text(), typer.main.get_command(build()).commands
    for line in re.findall(r"(?m)^(?:\S*/)?orchestrator (\w[^#|>&\\\n]*)", text):
        name, *words = shlex.split(line)
        command = commands[name].commands[words[0]] if name == "bus" else commands[name]
        known = {"--config", "--help", *(option for param in command.params for option in param.opts)}
        assert {word for word in words if word.startswith("--")} <= known, line


def test_each_invariant_names_tests_that_exist():
    named = re.findall(r"`(test_\w+)`", (ROOT / "docs/architecture.md").read_text())
    written = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    assert len(named) >= 14 and [name for name in named if f"def {name}(" not in written] == []


def texts_in(source):
    """Its string literals but docstrings, with an ellipsis for each value that an f-string fills in."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else "…" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
            yield node.value


def troubleshooting_messages():
    first_cells = re.findall(r"(?m)^\| (`.*?) \|", (ROOT / "docs/troubleshooting.md").read_text())
    return re.findall(r"`(.*?)`", " ".join(first_cells))


def test_each_message_in_troubleshooting_is_one_that_the_code_has():
    sources = [path.read_text() for path in ROOT.glob("orchestrator/**/*.py")]
    written = "\n".join(text for source in sources for text in texts_in(source)).replace("`", "")
    messages = troubleshooting_messages()
    assert messages
    for message in messages:
        assert re.search(".+".join(map(re.escape, message.split("…"))), written), message


def test_troubleshooting_has_each_hold():
    """A conflict's reason is worded where it is met, so it has no text of its own here."""
    source = inspect.getsource(holds)
    makers = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
    makers = [node for node in makers if ast.unparse(node.returns) == "Hold" and node.name != "conflict"]
    assert makers
    for maker in makers:
        reason = "\n".join(texts_in(ast.unparse(maker)))
        assert any(message in reason for message in troubleshooting_messages()), maker.name
