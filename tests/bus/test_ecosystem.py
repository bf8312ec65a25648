"""The verdicts on Gaia's sibling projects, and the two adapters that they allow."""

import json
import os
import sys
from pathlib import Path

import pytest

from orchestrator.bus.siblings import ecosystem
from tests.bus.rig import messages
from tests.support.repos import make_repo

TAIL = ["ga-tail", "--inbox", "ga.jsonl", "--from", "a"]


def test_ga_and_tars_may_have_adapters_and_nothing_else_may(cli):
    assert [cli("ecosystem", name).json["verdict"] for name in (" GA ", "tars")] == ["ADAPTER_ONLY"] * 2
    hari, ix, other = (cli("ecosystem", name, code=1).json for name in ("Hari", "ix", "other"))
    assert {hari["code"], ix["code"], other["code"]} == {"GAIA_ECOSYSTEM_REFUSED"}
    assert hari["error"].startswith("hari: REJECT — ")
    assert ix["error"].startswith("ix: DEFER — ") and "authenticated" in ix["error"] and "owner" in ix["error"]


def test_an_adapter_stops_when_its_verdict_changes(bus, cli, monkeypatch):
    Path("ga.jsonl").write_text("{}\n")
    monkeypatch.setattr(ecosystem, "VERDICTS", dict.fromkeys(["ga", "tars"], ("REJECT", "no")))
    cli(*TAIL, "--apply", code=1)
    cli("tars-mount", "--out", "mount", "--write", code=1)
    assert messages(bus.log) == [] and not Path("mount").exists()


def test_the_tailer_writes_nothing_by_default_and_then_sends_reports(bus, cli):
    lines = [{"reason": "r" * 200, "severity": 2.0, "kind": ["a", "b"], "x": 1}, {"say": "merge " * 50}, 7]
    whole = "".join(f"{json.dumps(line)}\n" for line in lines) + "\nnot JSON\n"
    Path("ga.jsonl").write_text(whole + '{"kind":"unfini')
    before = os.stat("ga.jsonl").st_ctime_ns
    texts = [f"severity=2 kind=a,b reason={'r' * 120}", f'{{"say":"{"merge " * 50}'[:240], "unparseable GA record"]

    dry = cli(*TAIL).json
    assert (dry["preview"], [skipped["line"] for skipped in dry["skippedUnparseable"]]) == (texts, [5])
    assert messages(bus.log) == [] and not (bus.folder / "ga-watch-offsets.json").exists()

    assert cli(*TAIL, "--to", "b", "--apply").json["offsetAdvancedTo"] == len(whole)
    assert [m["text"] for m in messages(bus.log, kind="ga-signal", toName="b")] == texts
    assert {(*m["authority"]["granted"], *m["authority"]["denied"]) for m in messages(bus.log)} == {("report",)}
    assert os.stat("ga.jsonl").st_ctime_ns == before

    Path("ga.jsonl").write_text(whole + '{"kind":"unfinished"}\n')
    assert cli(*TAIL).json["preview"] == ["kind=unfinished"]


def test_a_backlog_drains_with_each_record_sent_once(bus, cli):
    Path("ga.jsonl").write_text("".join(f'{{"rule":{n}}}\n' for n in range(120)))
    assert [len(cli(*TAIL, "--apply").json["published"]) for _ in range(4)] == [50, 50, 20, 0]
    assert [m["text"] for m in messages(bus.log)] == [f"rule={n}" for n in range(120)]
    assert cli(*TAIL, "--reset", "--limit", "1").json["preview"] == ["rule=0"]


def test_the_offset_holds_on_a_refusal_and_restarts_on_rotation_or_damage(bus, cli):
    assert "there is no file" in cli(*TAIL, "--apply", code=1).json["error"]
    Path("ga.jsonl").write_text('{"rule":"the first"}\n')
    assert cli(*TAIL, "--to", "ghost", "--apply", code=1).json["offsetHeld"]
    cli(*TAIL, "--apply")
    Path("ga.jsonl").write_text('{"rule":"new"}\n')
    assert cli(*TAIL, "--apply").json["rotated"]
    cli(*TAIL, "--apply")
    assert [m["text"] for m in messages(bus.log)] == ["rule=the first", "rule=new"]
    (bus.folder / "ga-watch-offsets.json").write_text("[")
    assert cli(*TAIL).json["preview"] == ["rule=new"]


def test_the_tars_mount_is_written_only_when_asked_and_replaced_only_by_force(bus, cli, tmp_path):
    mount = cli("config", "claude-code").json["mcpServers"]["gaia-interagent"]
    assert cli("tars-mount", "--out", "mount").json["required"] == "--write"
    assert not Path("mount").exists()
    arguments, settings = map(Path, cli("tars-mount", "--out", "mount", "--write").json["wrote"])
    assert json.loads(arguments.read_text()).items() >= (mount | {"name": "gaia-interagent"}).items()
    assert json.loads(settings.read_text())["mcpServers"] == {"gaia-interagent": mount}

    tracked = make_repo(tmp_path / "tars", {"mcp_config.json": "theirs"}) / "mcp_config.json"
    settings.unlink()
    settings.symlink_to(tracked)
    assert "--force" in cli("tars-mount", "--out", "mount", "--write", code=2).err
    cli("tars-mount", "--out", "mount", "--write", "--force")
    assert tracked.read_text() == "theirs" != settings.read_text()


@pytest.mark.parametrize("out", ["tars/new/deep", "link/new", "~", "~/.codex/x", "~/.claude", "installed/x"])
def test_the_tars_mount_never_goes_into_a_checkout_or_among_settings(cli, tmp_path, monkeypatch, out):
    Path("link").symlink_to(make_repo(tmp_path / "tars", {"README.md": "TARS"}))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "installed"))
    out = Path(out).expanduser()
    assert "refusing" in cli("tars-mount", "--out", out, "--write", "--force", code=2).err
    assert not list(out.glob("tars-*"))
