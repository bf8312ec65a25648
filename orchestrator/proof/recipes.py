"""The files of a repository through which a command runs: its scripts, task files and plug-ins. Blocking."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate

from orchestrator.core.paths.file_kinds import kind_of
from orchestrator.git.repository import Git

_MAKEFILE = r"(GNU)?[Mm]akefile|.*\.mk"
_TASK_FILES = {
    r"g?make|MAKE": _MAKEFILE,
    r"just": r"\.?[Jj]ustfile|.*\.just",
    r"task": r"[Tt]askfile.*\.ya?ml",
    r"rake": r"Rakefile|.*\.rake",
    r"invoke|inv": r"tasks\.py",
    r"mise": r"\.?mise\.toml",
}
_PATH = r"[\"']?(?:\$\S*?/)?([\w.@/-]+)"
_RUN = re.compile(
    r"(?:(?:^|[;&|(\"'])[ \t@+-]*(?:\w+=\S*\s+)*(?:exec\s+)?(?=[\w.-]*/)"
    r"|(?:\b(?:(?:ba|z|da)?sh|python[\d.]*|PYTHON\)|node|tsx|ruby|perl|php|source|run)|(?<!\S)\.)[ \t]+(?:-\S+[ \t]+)*)"
    + _PATH,
    re.MULTILINE,
)
_LOADED = re.compile(
    r"(?:(?<![\w-])(?:-[prcf]|--(?:require|import|loader|config|config-file|(?:test-)?reporter))[= ]|^-?include )"
    + _PATH,
    re.MULTILINE,
)
_LOADED_LIST = re.compile(
    r"\b(?:pytest_plugins|pytest11|setupFiles\w*|globalSetup|testRunner|testResultsProcessor|require)"
    r"[\"']?\s*[:=]\s*([\[(][^\])]*|.*)"
)
# A recipe also runs the product itself. Of the programs that it runs, only these are taken for part of it.
_TOOLING = re.compile(
    r"(^|[/_.-])(scripts?|tools?|ci|hack|(run)?tests?|checks?|verify|lint|run|runner|harness|env|suite)([/_.-]|$)"
)
# So is any file that it mentions, if that starts a runner.
_STARTS_A_RUNNER = re.compile(
    r"\bpytest\.main\(|-m[\"', ]+(pytest|unittest)\b|\b(go|cargo)[\"', ]+test\b|\bnode\b.*[ \"']--test\b"
    r"|(^[ \t]*|[;&|] *|\b(exec|npx|run) |\b(run|call|spawn|exec)\w*\(\[?[\"'])(pytest|jest|vitest|mocha)[ \"'\n]",
    re.MULTILINE,
)
# A file of further arguments or variables.
_ARGUMENTS = re.compile(r"(?:(?:\$\(|`)(?:shell )?(?:cat |< ?)|\bxargs\b[^\n<]*< ?|(?<=\S )@|--env-file[= ])" + _PATH)
_SETTINGS_AS_CODE = re.compile(r"(\.(config|conf|workspace)|\.mocharc)\.[\w.]*[jt]s$")
_IMPORTED = re.compile(r"(?:\bfrom |\bimport[ (]|\brequire\()[\"'](\.[\w.@/-]+?)(?<!package\.json)[\"']")
# A module that a conftest.py imports is a plug-in, if it acts on tests that do not ask for it.
_MODULES = re.compile(r"^(?:from|import) \.*([\w.]+)", re.MULTILINE)
_PLUGS_IN = re.compile(r"autouse=True|^def pytest_", re.MULTILINE)
_MAKE_TARGETS = re.compile(r"^([\w./-][\w./ -]*):(?!:?=)", re.MULTILINE)
_PHONY = re.compile(r"^\.PHONY\s*:(.*)", re.MULTILINE)
_LONGEST_LINE = 2000


class Recipes:
    """Both commits are searched, since a change may add a file that a command then finds."""

    def __init__(self, git: Git, base: str, commit: str) -> None:
        self._read = cache(lambda path: (git.read(base, path) or b"").decode(errors="replace"))
        self._on_base = git.entries(base).keys()
        self._files = {*self._on_base, *git.entries(commit)}
        self._by_name = defaultdict(list)
        for path in self._files:
            self._by_name[posixpath.basename(path)].append(path)

    def of_command(self, command: str) -> dict[str, str]:
        """Each file with its text on the base."""
        return self._followed([*self._named(command, "", runs_only_tools=False)])

    def of_settings(self, path: str, text: str) -> dict[str, str]:
        """The files that a runner's settings load."""
        folder = posixpath.dirname(path)
        # A set-up file imports the product. Settings import only more settings.
        imported = _IMPORTED.findall(text) if _SETTINGS_AS_CODE.search(path) else []
        loaded = [*self._named(text, folder, runs_only_tools=True), *self._resolved(imported, folder)]
        if path.endswith("conftest.py"):
            modules = self._resolved(_MODULES.findall(self._read(path)), folder)
            loaded += [module for module in modules if _PLUGS_IN.search(self._read(module))]
        return self._followed(loaded)

    def _followed(self, waiting: list[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        while waiting:
            if (path := waiting.pop()) not in found:
                found[path] = self._read(path)
                waiting += self._named(found[path], posixpath.dirname(path), runs_only_tools=True)
        return found | dict.fromkeys(self._in_place_of_targets(found), "")

    def _in_place_of_targets(self, recipes: dict[str, str]) -> list[str]:
        """make does nothing for `test` once there is a file or folder of that name, unless the target is phony."""
        makefiles = {path: text.replace("\\\n", " ") for path, text in recipes.items() if _is_makefile(path)}
        phony = {word for text in makefiles.values() for line in _PHONY.findall(text) for word in line.split()}
        # A variable may name any of them.
        if not makefiles or any("$" in word for word in phony):
            return []
        targets = set()
        for path, text in makefiles.items():
            names = {word for line in _MAKE_TARGETS.findall(text) for word in line.split()} - phony
            targets |= {posixpath.join(posixpath.dirname(path), name) for name in names}
        targets -= {place for path in self._on_base for place in _with_its_folders(path)}
        return [path for path in self._files - self._on_base if not targets.isdisjoint(_with_its_folders(path))]

    def _named(self, text: str, folder: str, *, runs_only_tools: bool) -> Iterator[str]:
        text = "\n".join(line[:_LONGEST_LINE] for line in text.splitlines() if not _is_comment(line))
        for program, names in _TASK_FILES.items():
            if re.search(rf"(?<![\w.-])({program})(?![\w.-])", text):
                yield from (path for name in self._by_name if re.fullmatch(names, name) for path in self._by_name[name])
        for path in self._resolved(_RUN.findall(text), folder):
            if not runs_only_tools or _TOOLING.search(path):
                yield path
        listed = [word for names in _LOADED_LIST.findall(text) for word in re.findall(r"[\w.@/-]+", names)]
        yield from self._resolved([*_LOADED.findall(text), *_ARGUMENTS.findall(text), *listed], folder)
        mentioned = self._resolved(set(re.findall(r"[\w.@/-]+", text)), folder)
        yield from filter(self._starts_a_runner, mentioned)

    def _starts_a_runner(self, path: str) -> bool:
        is_program = kind_of(path) == "source" or path.endswith(".sh")
        lines = self._read(path).splitlines(keepends=True) if is_program else []
        return any(_STARTS_A_RUNNER.search(line[:_LONGEST_LINE]) for line in lines if not _is_comment(line))

    def _resolved(self, words: Iterable[str], folder: str) -> Iterator[str]:
        """A path or a module. Where a `cd` may have moved it, any file that ends so."""
        for word in words:
            module = word.replace(".", "/")
            forms = [word, f"{word}.js", f"{word}.ts", f"{module}.py", f"{module}/__main__.py"]
            paths = {posixpath.normpath(posixpath.join(start, form)) for start in ("", folder) for form in forms}
            if exact := paths & self._files:
                yield from exact
            elif "." in word or "/" in word:
                for end in (posixpath.normpath(f"/{form}") for form in forms):
                    yield from (path for path in self._by_name.get(posixpath.basename(end), ()) if path.endswith(end))


def _is_makefile(path: str) -> bool:
    return bool(re.fullmatch(_MAKEFILE, posixpath.basename(path)))


def _with_its_folders(path: str) -> Iterator[str]:
    return accumulate(path.split("/"), posixpath.join)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")
