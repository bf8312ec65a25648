import re

import pytest
from msgspec import inspect

from orchestrator.core.errors import UsageError
from orchestrator.core.loading import load_project
from orchestrator.core.settings import Settings
from orchestrator.core.toml_checks import parse
from tests.support.repos import make_repo


@pytest.fixture
def load(tmp_path):
    repo = make_repo(tmp_path / "repo", {"src/a": ""})

    def load(text):
        (repo / "orchestrator.toml").write_bytes(text.encode())
        return load_project(folder=repo / "src")

    return load


def test_harmless_variations_read_the_same(load):
    plain = load('[leaves.4]\nblocked_by = [12]\nfiles = ["a"]\n[workspace]\nsetup = ["make"]\n')
    varied = '\ufeff[leaves."#4"]\r\nblocked_by = "#12"\r\nfiles = "a"\r\n[workspace]\r\nsetup = "make"\r\n'
    assert load(varied) == plain and plain.settings.leaves[4].blocked_by == (12,)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[limits]\nbudget_ust = 1", "`limits.budget_ust`; the nearest known is `budget_usd`"),
        ("[agents.reviewer]", "the nearest known is `review`"),
        ('sandbox = "of"', "the nearest known is `off`"),
        ('[gates]\nslow = { run = "x", wen = "landing" }', "`gates.slow.wen`"),
        ("[limits]\nbudget_usd = -1", "limits.budget_usd"),
        ("[limits]\nbudget_usd = nan", "finite"),
        ('[gates]\ntest = " "', "`gates.test` must be a command, as text that is not empty, or a table"),
        ("[limits]\nlanes\u00a0= 2", "line 2, at `lanes`, has the character U+00A0 NO-BREAK SPACE in column 6. Delete"),
        ("base = \u201cmain\u201d", "at `base`, has the character U+201C LEFT DOUBLE QUOTATION MARK"),
        ('"base\u00a0" = "main"', 'unknown key `"base\\u00a0"`; the nearest known is `base`'),
        ("base = main\n", 'at `base`, is not valid TOML: Invalid value, in column 8. Write `key = "text"`'),
        ("[scan]\n[scan]\n", "line 2, at `[scan]`, is not valid TOML"),
        ('[gates]\ntest = "grep \\d"\n', "backslash in 'single quotes'"),
        ('protected_paths = ["a",\n', "bracket that is not closed"),
        ('[serve]\nlabel = ""', '`serve.label` must be text that is not empty, not ""'),
        ("[serve]\naudit_at = 02:17:00", "`serve.audit_at` must be text in quotes, not 02:17:00"),
        ('[services.db]\nrun = "x"\ntimeout_s = 0', "`services.db.timeout_s` must be a finite number above 0, not 0"),
        ('[services.db]\nready = "x"', "`services.db.run` is missing. Set it to a command"),
        ('[services.db]\nrun = "x"\nenv = { "A-B" = 1 }', "in `[services.db]`, `env` has `A-B`"),
        ('[gates.test]\nrun = "x"\njunit = "/r.xml"', "in `[gates.test]`, `junit` must be a path inside"),
        ('[limits]\nlanes = "3"', '`limits.lanes` must be a whole number, not "3". Write it without quotes'),
        ("[limits]\nmerge_depth = true", "`limits.merge_depth` must be a whole number of at least 1, not true"),
        ('protect_ci = "no"', '`protect_ci` must be true or false, not "no"'),
        ('[limits]\nbase = "dev"', "`base` belongs above the first table"),
        ('model = "m"', "`model` belongs under `[agents.NAME]`"),
        ("[leaves.next]", "the name in `leaves.next` must be an issue's number"),
        ('[forge]\nrepo = "name"', '`forge.repo` must be text like "owner/name", not "name"'),
        ("[[gates]]", "`gates` must be a table, not a list"),
    ],
)
def test_a_mistake_is_named(load, text, said):
    with pytest.raises(UsageError) as caught:
        load(text)
    assert said in caught.value.message and "orchestrator.toml" in caught.value.message


def test_a_tilde_without_its_slash_is_a_mistake_and_no_crash(load):
    with pytest.raises(UsageError, match="`~no-such-user`, whose `~` names no known home"):
        load('state_dir = "~no-such-user"')


def keys_of(kind, path=()):
    match kind:
        case inspect.UnionType():
            for option in kind.types:
                yield from keys_of(option, path)
        case inspect.StructType():
            for field in kind.fields:
                yield (*path, field.name)
                yield from keys_of(field.type, (*path, field.name))
        case inspect.DictType():
            yield from keys_of(kind.value_type, (*path, {"leaves": "4"}.get(path[-1], "default")))


def test_no_key_with_any_value_gets_the_librarys_words_or_loses_its_table():
    required = {"gates": ["run"], "after_edit": ["run"], "services": ["run"], "prices": ["input", "output"]}
    refused = 0
    for path in keys_of(inspect.type_info(Settings)):
        key, table = ".".join(path), ".".join(path[:-1])
        others = [name for name in required.get(path[0], []) if path[1:] and name != path[-1]]
        rest = "".join(f"{table}.{name} = {'1' if path[0] == 'prices' else repr('x')}\n" for name in others)
        for value in ('""', "-1", "1.5", "true", "[[]]", "2020-01-01"):
            try:
                parse(f"{rest}{key} = {value}\n", Settings)
            except ValueError as error:
                refused += 1
                assert not re.search(r"Expected|regex|\$", str(error))
                assert any(name in str(error) for name in (f"`{key}`", f"`[{table}]`", f"`[{table}] {path[-1]}`"))
    assert refused > 500


def test_a_role_inherits_only_on_the_same_back_end(load):
    text = '[agents.default]\nbackend = "openai"\nbase_url = "u"\n[agents.fix]\nmodel = "m"\n'
    settings = load(text + '[agents.skeptic]\nbackend = "codex"').settings
    assert (settings.agent("fix").base_url, settings.agent("skeptic").base_url) == ("u", None)


def test_relative_paths_start_at_the_root_and_state_is_outside_it_by_default(load):
    project = load('state_dir = "state"')
    assert project.state_dir == project.root / "state" and not load("").state_dir.is_relative_to(project.root)


def test_another_file_can_be_named_before_or_after_the_command_or_in_the_environment(world):
    world.leaf(2, "a.txt")
    other = (world.repo / "orchestrator.toml").rename(world.folder / "other.toml")
    world.run("--config", other, "wave", 1, "--no-merge")
    assert "ready" in world.run("status", 1, "--config", other).stdout
    assert "ready" in world.run("status", 1, env={"ORCHESTRATOR_CONFIG": str(other)}).stdout
    assert "missing.toml" in world.run("status", 1, "--config", "missing.toml", code=2).stderr
