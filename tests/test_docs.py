"""The manual is checked against the code."""

import json
import re
import shlex

import msgspec
import pytest
import typer

from orchestrator.cli import build
from orchestrator.core import settings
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_and_their_options_exist(page):
    text, commands = page.read_text(), typer.main.get_command(build()).commands
    for link in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    for line in re.findall(r"(?m)^(?:\S*/)?orchestrator (\w[^#|>&\\\n]*)", text):
        name, *words = shlex.split(line)
        command = commands[name].commands[words[0]] if name == "bus" else commands[name]
        known = {"--config", "--help", *(option for param in command.params for option in param.opts)}
        assert {word for word in words if word.startswith("--")} <= known, line


def test_each_invariant_names_tests_that_exist():
    named = re.findall(r"`(test_\w+)`", (ROOT / "docs/architecture.md").read_text())
    written = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    assert len(named) >= 14 and [name for name in named if f"def {name}(" not in written] == []
