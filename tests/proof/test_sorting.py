"""Which changed files run the tests, hold tests, or are source, and how a file that holds both is taken apart."""

import json
import tomllib

import msgspec
import pytest

from orchestrator.core.settings import Settings
from orchestrator.git.repository import Git
from orchestrator.proof.runner import runner_change
from orchestrator.proof.runner_settings import with_settings_of
from orchestrator.proof.shared_files import with_tests_of
from orchestrator.proof.sorted_change import sort_change
from tests.support.repos import commit, git, make_repo

TEST = "def test_a():\n    assert 1\n"


def two_commits(folder, old, new):
    make_repo(folder, old)
    return Git(folder), git(folder, "rev-parse", "HEAD"), commit(folder, new)


def runner(folder, command, old, new):
    settings = msgspec.convert({"gates": {"test": command}}, Settings)
    return runner_change(*two_commits(folder, old, new), settings).files


def test_what_a_gate_runs_through_is_its_runner_and_the_product_is_not(tmp_path):
    recipe = "include rules.mk\ntest:\n\tcd web && ./check.sh\n\tpython shop.py --help\n\tpytest -p helpers.quiet\n"
    own = {"Makefile": recipe, "rules.mk": "", "web/check.sh": ". ../ci/env.sh\n", "ci/env.sh": 'test "$CI"\n'}
    own |= {"helpers/quiet.py": ""}
    old = own | {"shop.py": "", "scripts/release.sh": ""}
    assert runner(tmp_path, "make test", old, {path: f"{text}x=1\n" for path, text in old.items()}) == (*sorted(own),)


@pytest.mark.parametrize(
    ("line", "path", "text"),
    [
        ("sh $(ALL)\nALL = bin/all.sh", "bin/all.sh", "exec pytest -q\n"),
        ("python -m chores", "chores/__main__.py", 'subprocess.run(["go", "test"])\n'),
        ("pytest $(shell cat options.txt)", "options.txt", "tests\n"),
        ("pytest @options.txt", "options.txt", "tests\n"),
        ("xargs pytest < chosen.txt", "chosen.txt", "tests\n"),
    ],
)
def test_a_file_with_a_plain_name_is_of_the_runner_by_what_it_does(tmp_path, line, path, text):
    old = {path: text, "shop.py": "# python -m pytest\n", "README.md": "python -m pytest\n"}
    recipe = {"Makefile": f"test:\n\twc shop.py README.md\n\t{line}\n"}
    new = {name: f"{content}x=1\n" for name, content in old.items()}
    assert runner(tmp_path, "make test", recipe | old, recipe | new) == (path,)


@pytest.mark.parametrize(
    ("settings", "path", "text"),
    [
        ({"vitest.config.ts": 'import shared from "./shared"\n'}, "shared.ts", "export default {}\n"),
        ({"conftest.py": "import shop\nfrom shared import clock\n"}, "shared.py", "@fixture(autouse=True)\n"),
    ],
)
def test_what_the_runners_settings_import_is_of_the_runner(tmp_path, settings, path, text):
    old = {path: text, "shop.py": ""}
    new = {name: f"{content}x=1\n" for name, content in old.items()}
    assert runner(tmp_path, "true", settings | old, settings | new) == (path,)


@pytest.mark.parametrize(
    ("path", "old", "new", "is_named"),
    [
        ("package.json", '{"scripts": {"test": "a"}}', '{"scripts": {"test": "a", "start": "b"}}', False),
        ("package.json", '{"scripts": {"test": "npm run u"}}', '{"scripts": {"test": "npm run u", "u": "b"}}', True),
        ("package.json", '{"devDependencies": {"jest": "1"}}', '{"devDependencies": {"jest": "file:x"}}', True),
        ("a-1.dist-info/entry_points.txt", "", "[pytest11]\n", True),
        (".mvn/maven.config", "", "-DskipTests\n", True),
        ("pyproject.toml", 'dev = ["pytest"]', 'dev = ["pytest", "attrs"]', False),
        ("pyproject.toml", "", '[tool]\npytest.ini_options.addopts = "-k a"', True),
        ("setup.cfg", "[metadata]\n", "[metadata]\n[tool:pytest]\naddopts = -k a\n", True),
        ("Cargo.toml", "", "[profile.test]\noverflow-checks = false\n", True),
        ("conftest.py", "", "@pytest.fixture\ndef a():\n    pass\n", False),
        ("conftest.py", "", "@pytest.fixture(autouse=True)\ndef a():\n    pass\n", True),
    ],
)
def test_only_the_runners_part_of_a_file_counts(tmp_path, path, old, new, is_named):
    assert runner(tmp_path, "npm test", {path: old}, {path: new}) == (path,) * is_named


def test_the_bases_way_has_new_dependencies_and_old_settings():
    old = b'[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n'
    mixed = with_settings_of("pyproject.toml", old.replace(b"[]", b'["a"]').replace(b"-q", b"-k a"), old, ())
    assert tomllib.loads(mixed.decode()) == tomllib.loads(old.replace(b"[]", b'["a"]').decode())
    new, old = b'{"dependencies": {"a": "1"}, "jest": {"bail": 1}}', b'{"scripts": {"test": "jest"}}'
    mixed = with_settings_of("package.json", new, old, ())
    assert json.loads(mixed) == {"dependencies": {"a": "1"}, "scripts": {"test": "jest"}}


def test_a_name_alone_makes_no_test(tmp_path):
    source = dict.fromkeys(["shop/specs/size.py", "shop/fixtures/match.py", "shop/ab_test.py", "shop/test/a.py"], "")
    source |= {"shop/db.py": TEST}
    tests = {"tests/test_a.py": TEST, "qa/sums.py": TEST, "qa/sums.js": 'it("adds", () => {})\n'}
    fixtures = dict.fromkeys(["tests/helpers.py", "tests/data/a.json", "shop/testdata/a.txt"], "")
    old = source | tests | fixtures
    commits = two_commits(tmp_path, old, {path: f"{text}x = 1\n" for path, text in old.items()})
    change = sort_change(*commits, runner_change(*commits, Settings()), (), {"qa.sums::test_a", "s::sums adds"})
    assert set(change.source) == source.keys()
    assert set(change.tests) == tests.keys()
    assert set(change.fixtures) == fixtures.keys()


@pytest.mark.parametrize(
    ("path", "form"),
    [
        ("a.rs", 'fn a() { CODE }\n#[cfg(test)]\nmod tests {\n    fn t() { f("}", TEST) } // }\n}\nfn b() { CODE }\n'),
        ("a.rs", "/// ```\n/// TEST\n/// ```\npub fn a() { CODE }\n"),
        ("a.ts", "const a = CODE\nif (import.meta.vitest) {\n  it('}', () => { TEST })\n}\nconst b = CODE\n"),
        ("a.py", 'def a():\n    """\n    >>> TEST\n    """\n    CODE\n\n\ndef test_a():\n    TEST\n\n\nCODE\n'),
    ],
)
def test_tests_that_share_a_file_with_code_are_swapped_alone(path, form):
    def version(code, test):
        return form.replace("CODE", code).replace("TEST", test).encode()

    assert with_tests_of(path, version("new", "new"), version("old", "old")) == version("new", "old")


@pytest.mark.parametrize("script", ["precommit", "postcss", "check.unit"])
def test_a_script_counts_under_any_name_that_a_gate_calls(tmp_path, script):
    old, new = ({"package.json": f'{{"scripts": {{"{script}": "{line}"}}}}'} for line in ("node --test", "true"))
    assert runner(tmp_path, f"npm run {script}", old, new) == ("package.json",)


@pytest.mark.parametrize(("phony", "named"), [("", ("check/a.py",)), (".PHONY: all \\\n check\n", ())])
def test_a_new_folder_that_makes_a_target_up_to_date_is_of_the_runner(tmp_path, phony, named):
    old = {"Makefile": f"{phony}check docs:\n\tpytest\n", "docs/a.md": ""}
    assert runner(tmp_path, "make check", old, {"check/a.py": "", "docs/b.md": ""}) == named


@pytest.mark.parametrize(
    ("path", "both", "one"),
    [
        ("package.json", '{"workspaces": ["p/*"]}', '{"workspaces": {"packages": ["./p/a/"]}}'),
        ("pnpm-workspace.yaml", "packages: [p/*]", "packages: [p/*, '!p/b']"),
        ("Cargo.toml", 'workspace.members = ["p/*"]', 'workspace = {members = ["p/*"], default-members = ["p/a"]}'),
        ("go.work", "use (\n\t./p/a\n\t./p/b\n)\n", "use ./p/a\n"),
    ],
)
def test_a_workspace_that_leaves_out_a_package_changes_the_runner(tmp_path, path, both, one):
    packages = {"p/a/go.mod": "", "p/b/go.mod": ""}
    assert runner(tmp_path / "out", "true", packages | {path: both}, {path: one}) == (path,)
    assert not runner(tmp_path / "in", "true", packages | {path: one}, {path: both})
    assert not runner(tmp_path / "gone", "true", packages | {path: both}, {path: one, "p/b/go.mod": None})
