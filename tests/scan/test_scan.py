"""`scan` as a gate: its baseline, other tools' results, and its outputs."""

import json
import os
import subprocess
import sys
from datetime import date

import pytest
from typer.testing import CliRunner

from orchestrator.cli import build
from orchestrator.core.errors import FailedClosed, UsageError
from orchestrator.core.settings import ScanSettings
from orchestrator.scan import scanner
from orchestrator.scan.baseline import load_baseline
from orchestrator.scan.files import read_working_tree
from orchestrator.scan.imported import read_sarif
from orchestrator.scan.ratchet import compare
from tests.support.repos import commit, write

BODY = "".join(f"value_{n} = {n}\n" for n in range(30))
OLD = f"import os  # noqa\n{BODY}# TODO: tidy\n"


@pytest.fixture
def scan(world, monkeypatch):
    """Runs the command in this process, on a repository with two violations."""
    commit(world.repo, {"old.py": OLD})
    monkeypatch.chdir(world.repo)
    app = build()

    def run(*args, code=0):
        done = CliRunner().invoke(app, ["scan", *map(str, args)], catch_exceptions=False)
        assert done.exit_code == code, done.output
        return done

    return run


def new(scan, *args, code=1):
    found = json.loads(scan("--json", *args, code=code).stdout)["violations"]
    return [(each["file"], each["rule"]) for each in found if each["new"]]


def test_the_baseline_grandfathers_what_exists_and_blocks_what_is_new(world, scan):
    assert "old.py:1: lint-suppression" in world.run("scan", code=1).stdout
    scan("--update-baseline")
    assert "0 new, 2 grandfathered" in world.run("scan").stdout
    write(world.repo, {"new.py": "x = f()  # type: ignore\n"})
    assert new(scan) == [("new.py", "type-suppression")]
    scan("--commit", "HEAD")
    assert not world.state.exists() and not world.calls()


def test_the_baseline_survives_moved_lines_and_a_rename_but_not_a_copy(world, scan):
    scan("--update-baseline")
    write(world.repo, {"old.py": None, "pkg/renamed.py": f"# TODO: tidy\nextra = 1\n{BODY}import  os  # noqa\n"})
    assert json.loads(scan("--json").stdout)["renamed"] == {"old.py": "pkg/renamed.py"}
    write(world.repo, {"pkg/copy.py": OLD})
    assert len(new(scan)) == 2
    write(world.repo, {"pkg/copy.py": None, "pkg/renamed.py": None, "stranger.py": "import os  # noqa\n"})
    assert new(scan) == [("stranger.py", "lint-suppression")]


def test_a_duplicate_of_a_grandfathered_violation_is_new(world, scan):
    scan("--update-baseline")
    write(world.repo, {"old.py": OLD + "# TODO: tidy\n"})
    assert "one of 2 alike; the baseline allows 1" in scan(code=1).stdout


def test_the_baseline_only_shrinks_unless_told_otherwise(world, scan):
    scan("--update-baseline")
    write(world.repo, {"old.py": f"import os  # noqa\n{BODY}# FIXME: other\n"})
    assert "only shrinks" in scan("--update-baseline", code=1).stderr
    write(world.repo, {"old.py": OLD})
    assert new(scan) == [("old.py", "marker-without-issue")]
    scan("--update-baseline", "--allow-growth")
    assert new(scan, code=0) == []


def test_a_marker_that_falls_due_is_new_though_it_was_grandfathered(world, scan):
    write(world.repo, {"due.py": "# DEBT: until 2999-01-01\n"})
    scan("--update-baseline")
    later = scanner.scan(read_working_tree(world.repo), ScanSettings(), date(2999, 1, 2))
    verdict = compare(later, load_baseline(world.repo / ".orchestrator/baseline.json"))
    assert [found.rule for found in verdict.new] == ["marker-overdue"]


def test_what_was_not_looked_at_is_not_taken_for_fixed(world, scan):
    scan("--update-baseline")
    before = (world.repo / ".orchestrator/baseline.json").read_text()
    for settings in ({"exclude": ["old.py"]}, {"exclude": [], "disable": ["lint-suppression"]}):
        world.configure(scan=settings)
        assert " 0 fixed" in scan("--update-baseline").stdout
    assert (world.repo / ".orchestrator/baseline.json").read_text() == before


@pytest.mark.parametrize("text", ["<<<<<<< HEAD\n", '{"version": 99}', '{"version": 1, "files": {}, "files": {}}'])
def test_a_damaged_or_newer_baseline_is_refused_and_left_as_it_is(world, scan, text):
    write(world.repo, {".orchestrator/baseline.json": text})
    with pytest.raises(FailedClosed):
        scan("--update-baseline")
    assert (world.repo / ".orchestrator/baseline.json").read_text() == text


def test_ruff_s_own_sarif_is_ratcheted_like_a_rule_of_ours(world, scan):
    pytest.importorskip("ruff")
    log = world.folder / "ruff.sarif"

    def lint(text):
        write(world.repo, {"my app.py": text})
        options = ["--isolated", "--no-cache", "--select=F401", "--exit-zero", "--output-format=sarif", "-o", log]
        subprocess.run([sys.executable, "-m", "ruff", "check", *options], cwd=world.repo, check=True)

    lint("import json\n")
    scan("--sarif", log, "--update-baseline")
    assert " 0 fixed" in scan("--update-baseline").stdout
    lint("import re\n\nimport json\n")
    assert "my app.py:1: ruff/F401" in scan("--sarif", log, code=1).stdout
    assert new(scan, "--sarif", log) == [("my app.py", "ruff/F401")]


def sarif(**run):
    return json.dumps({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "Semgrep OSS"}}, **run}]})


def test_suppressed_results_pass_and_a_failed_tool_is_never_read_as_clean(world, scan):
    place = {"physicalLocation": {"artifactLocation": {"uri": "a.txt", "uriBaseId": "%SRCROOT%"}}}
    result = {"ruleId": "eval", "message": {"text": "No."}, "locations": [place]}
    scan("--update-baseline")
    log = world.folder / "log.sarif"
    log.write_text(sarif(results=[result, result | {"ruleId": "waived", "suppressions": [{"kind": "inSource"}]}]))
    assert new(scan, "--sarif", log) == [("a.txt", "semgrep-oss/eval")]
    for text in (sarif(), sarif(results=[], invocations=[{"executionSuccessful": False}]), "", "{}"):
        log.write_text(text)
        with pytest.raises(UsageError):
            scan("--sarif", log)


def test_a_level_and_a_message_may_be_left_to_the_rule(world, scan):
    grave = {"id": "grave", "defaultConfiguration": {"level": "error"}}
    texts = {"messageStrings": {"m": {"text": "{{{0}}} is unused."}}}
    tool = {"driver": {"name": "t", "rules": [grave | texts, grave | {"id": "lowered"}]}}
    tool["extensions"] = [{"name": "pack", "rules": [{"id": "slight", "defaultConfiguration": {"level": "note"}}]}]
    results = [
        {"ruleId": "grave", "message": {"id": "m", "arguments": ["x"]}},
        {"ruleId": "lowered", "message": {"text": "{0}"}},
        {"rule": {"index": 0, "toolComponent": {"index": 0}}, "message": {"text": "A remark."}},
    ]
    override = {"descriptor": {"index": 1}, "configuration": {"level": "warning"}}
    log = world.folder / "log.sarif"
    log.write_text(sarif(tool=tool, results=results, invocations=[{"ruleConfigurationOverrides": [override]}]))
    assert [(found.rule, found.level, found.message) for found in read_sarif([log], world.repo).violations] == [
        ("t/grave", "error", "{x} is unused."),
        ("t/lowered", "warning", "{0}"),
        ("t/slight", "note", "A remark."),
    ]


def test_a_result_on_a_whole_file_stays_in_the_baseline_when_line_1_changes(world, scan):
    log = world.folder / "log.sarif"

    def report(**end):
        place = {"artifactLocation": {"uri": "old.py"}, "region": {"startLine": 1, **end}}
        result = {"ruleId": "header", "message": {"text": "None."}, "locations": [{"physicalLocation": place}]}
        log.write_text(sarif(results=[result]))

    report()
    scan("--sarif", log, "--update-baseline")
    report(endLine=1, endColumn=1)
    assert new(scan, "--sarif", log, code=0) == []
    scan("--sarif", log, "--update-baseline")
    write(world.repo, {"old.py": f"import re\n{OLD}"})
    assert new(scan, "--sarif", log, code=0) == []


@pytest.mark.parametrize("kind", ["toolExecutionNotifications", "toolConfigurationNotifications"])
@pytest.mark.parametrize("located", [True, False])
def test_a_file_that_a_tool_could_not_parse_is_named_and_not_taken_for_fixed(world, scan, kind, located):
    place = {"physicalLocation": {"artifactLocation": {"uri": "a.txt"}}}
    log = world.folder / "log.sarif"
    log.write_text(sarif(results=[{"ruleId": "eval", "message": {"text": "No."}, "locations": [place]}]))
    scan("--sarif", log, "--update-baseline")
    notice = {"message": {"text": "Syntax error at line a.txt:1"}}
    if located:
        notice = {"level": "error", "message": {"text": "Syntax error"}, "locations": [place]}
    log.write_text(sarif(results=[], invocations=[{"executionSuccessful": True, kind: [notice]}]))

    done = scan("--sarif", log)

    assert " 0 fixed" in done.stdout
    assert "Not everything was checked by semgrep-oss" in done.stdout
    assert "a.txt" in done.stderr
    log.write_text(sarif(results=[], invocations=[{kind: [notice | {"level": "note"}]}]))
    assert " 1 fixed" in scan("--sarif", log).stdout


def test_a_file_that_ruff_cannot_parse_keeps_its_entries(world, scan):
    pytest.importorskip("ruff")
    log = world.folder / "ruff.sarif"
    options = ["--isolated", "--no-cache", "--select=F401", "--exit-zero", "--output-format=sarif", "-o", log]
    for text, code in (("import json\n", 0), ("import json\ndef (\n", 1)):
        write(world.repo, {"app.py": text})
        subprocess.run([sys.executable, "-m", "ruff", "check", *options], cwd=world.repo, check=True)
        done = scan("--sarif", log, "--update-baseline", code=code)

    assert "ruff could not check app.py" in done.stderr
    assert " 0 fixed" in done.stdout


def test_our_sarif_says_what_is_new(world, scan):
    scan("--update-baseline")
    write(world.repo, {"new file.py": "\n# TODO: x\n"})
    results = json.loads(scan("--format", "sarif", code=1).stdout)["runs"][0]["results"]
    assert [result["baselineState"] for result in results] == ["new", "unchanged", "unchanged"]
    place = results[0]["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("new%20file.py", 2)


def test_the_burn_down_is_one_issue_that_is_kept_current(world, scan):
    scan("--update-baseline", "--file-issue")
    write(world.repo, {"old.py": f"import os  # noqa\n{BODY}"})
    assert "issue #2" in scan("--update-baseline", "--file-issue").stderr
    [comment] = (world.issues / "2.comments").iterdir()
    assert "left: 1." in comment.read_text() and not (world.issues / "3.md").exists()


def test_odd_files_are_counted_and_no_link_is_followed(world, scan):
    scan("--update-baseline")
    write(world.folder, {"outside.py": "# TODO: not ours\n"})
    (world.repo / "link.py").symlink_to(world.folder / "outside.py")
    write(world.repo, {"blob.py": b"\0# TODO: x", "huge.py": "x = 1\n" * 200_000, "\x1b[2J\n.py": "# TODO: x\n"})
    write(world.repo, {os.fsdecode(b"caf\xe9.py"): "# TODO: x\n", ".gitignore": "out.py\n", "out.py": "# TODO: x\n"})
    world.git("add", "--all")
    world.git("commit", "--quiet", "-m", "Add odd files")

    for args in ((), ("--commit", "HEAD")):
        shown = scan(*args, code=1).stdout
        assert "3 new" in shown and "1 binary, 1 huge, 1 link" in shown and "\x1b" not in shown
    assert json.loads(world.run("audit", "--dry-run", "--json").stdout)["left_out"]["unnameable"] == 2
