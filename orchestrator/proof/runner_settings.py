"""What a file says about how tests are run, as against what is tested. Pure.

A manifest says both. The base's way keeps its new dependencies, which the new source needs, and its old settings.
"""

import ast
import json
import re
import tomllib
from collections.abc import Collection
from typing import Any

_WHOLE = re.compile(
    r"(^|/)(\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|\.coveragerc|(site|user)customize\.py|[^/]+\.pth"
    r"|(jest|vitest|vite|ava|playwright|cypress|karma)\.(config|conf|workspace|setup)\.[\w.]+|setupTests\.\w+"
    r"|\.mocharc\.\w+|mocha\.opts|\.nycrc[\w.]*|\.c8rc[\w.]*|\.taprc|\.npmrc|bunfig\.toml|turbo\.json|nx\.json"
    r"|\.cargo/config(\.toml)?|nextest\.toml|\.rspec|phpunit\.xml[\w.]*|junit-platform\.properties|mvnw|gradlew"
    r"|\.yarnrc(\.yml)?|\.pnpmfile\.cjs|\.mvn/\w+\.config|[^/]+\.(dist|egg)-info/entry_points\.txt)$"
)
_SHADOW = re.compile(r"(^|/)(_?pytest|pluggy|unittest|iniconfig|(site|user)customize)(\.pyc?$|/)|(^|/)node_modules/")
_SECTIONS = {
    "pyproject.toml": (
        *("tool.pytest", "tool.tox", "tool.coverage", "tool.hatch.envs", "tool.poe", "tool.pdm.scripts"),
        *("project.entry-points.pytest11", "tool.poetry.plugins.pytest11"),
    ),
    "Cargo.toml": ("profile",),
    "setup.cfg": ("tool:pytest", "coverage", "tox", "testenv"),
}
_PACKAGE_KEYS = ("jest", "mocha", "ava", "tap", "nyc", "c8", "jest-junit", "config")
_ALWAYS_RUN = ("test", "install", "prepare")
_REQUIREMENT = re.compile(
    r"""(?<![\w@/.-])[\w@/.-]*\b(?:pytest|jest|vitest|mocha|chai|testify|rspec|junit)\b[\w/.-]*"""
    r"""(?:"\s*:\s*"[^"\n]*|\s=\s"[^"\n]*|[^"'\n#]*)"""
)


def is_all_settings(path: str, *, is_new: bool) -> bool:
    """A new module may also take the place of the runner itself."""
    return bool(_WHOLE.search(path) or (is_new and _SHADOW.search(path)))


def may_hold_settings(path: str) -> bool:
    return bool(_WHOLE.search(path)) or _name(path) in (*_SECTIONS, "package.json", "conftest.py")


def settings_in(path: str, content: bytes, words: Collection[str]) -> str:
    """To compare and to search. `words` are those of the gates' commands, which say which scripts they run."""
    name, text = _name(path), content.decode("utf-8-sig", errors="replace")
    try:
        if name == "conftest.py":
            return "\n".join(ast.unparse(node) for node in ast.parse(text).body if _acts_unasked(node))
        if name == "package.json":
            package = _package(text)
            found = {key: package.get(key) for key in _PACKAGE_KEYS} | _scripts_run(package, words)
        elif name == "setup.cfg":
            return "".join(_sections(name, text)[0]).strip()
        elif name in _SECTIONS:
            found = {key: _at(tomllib.loads(text), key) for key in _SECTIONS[name]}
        else:
            return text if _WHOLE.search(path) else ""
    except (SyntaxError, ValueError, RecursionError):
        return text
    return "\n".join(f"{key} = {json.dumps(value, default=str)}" for key, value in sorted(found.items()) if value)


def with_settings_of(path: str, new: bytes, old: bytes, words: Collection[str]) -> bytes | None:
    """The new manifest with the old one's settings. None where they cannot be told apart."""
    name, text, old_text = _name(path), new.decode(errors="replace"), old.decode(errors="replace")
    if name == "package.json":
        try:
            package, before = _package(text), _package(old_text)
        except (ValueError, RecursionError):
            return None
        package = {key: value for key, value in package.items() if key not in (*_PACKAGE_KEYS, "scripts")}
        mixed = json.dumps(package | {key: before[key] for key in (*_PACKAGE_KEYS, "scripts") if key in before})
    elif name in _SECTIONS:
        mixed = "\n".join([*_sections(name, text)[1], *_sections(name, old_text)[0]])
    else:
        return None
    is_as_before = settings_in(path, mixed.encode(), words) == settings_in(path, old, words)
    return mixed.encode() if is_as_before else None


def runners_required(path: str, content: bytes) -> set[str]:
    """A manifest's requirements of a runner or its plug-ins. A lock file also names what other packages test with."""
    name, text = _name(path), content.decode(errors="replace")
    if name == "package.json":
        tables = re.findall(r'"(?:\w*[dD]ependencies|overrides|resolutions)"\s*:\s*\{[^}]*', text)
        text = "\n".join(tables)
    elif name in _SECTIONS:
        text = "".join(_sections(name, text)[1])
    elif not re.search(r"(requirements|constraints).*\.(txt|in)$|(^|/)(go\.mod|Gemfile|Pipfile|setup\.py)$", path):
        return set()
    lines = (line for line in text.splitlines() if not line.lstrip().startswith(("#", "[")))
    return {found.strip() for line in lines for found in _REQUIREMENT.findall(line)}


def _acts_unasked(node: ast.stmt) -> bool:
    """Of a conftest.py. A plain fixture or helper does nothing until a test asks for it."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return node.name.startswith("pytest_") or "autouse" in "".join(map(ast.unparse, node.decorator_list))
    if isinstance(node, ast.Import | ast.ImportFrom):
        return any((alias.asname or alias.name).startswith(("pytest_", "*")) for alias in node.names)
    if isinstance(node, ast.Assign) and all(isinstance(target, ast.Name) for target in node.targets):
        return any(ast.unparse(target).startswith(("pytest_", "collect_ignore")) for target in node.targets)
    return not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _package(text: str) -> dict[str, Any]:
    package = json.loads(text.removeprefix("\ufeff") or "{}")
    if not isinstance(package, dict) or not isinstance(package.get("scripts", {}), dict):
        raise ValueError("no package")
    return package


def _scripts_run(package: dict[str, Any], words: Collection[str]) -> dict[str, str]:
    called, found = {*words, *_ALWAYS_RUN}, dict[str, str]()
    while True:
        scripts = package.get("scripts", {}).items()
        run = {name: str(line) for name, line in scripts if _is_called(name, called)}
        if run == found:
            return {f"scripts.{name}": line for name, line in run.items()}
        found = run
        called.update(re.findall(r"[\w-]+", " ".join(run.values())))


def _is_called(script: str, words: Collection[str]) -> bool:
    """`pretest` runs with `test`, and `test:unit` may. But `precommit` may also be called by its own name."""
    stem = re.split(r"[^\w-]", script)[0]
    return stem in words or re.sub(r"^(pre|post)", "", stem) in words


def _sections(name: str, text: str) -> tuple[list[str], list[str]]:
    """The runner's sections of a TOML or INI file, and the others."""
    own, others = list[str](), list[str]()
    for section in re.split(r"(?m)^(?=\[)", text):
        is_own = any(re.match(rf"\[+{re.escape(key)}[].:]", section.replace('"', "")) for key in _SECTIONS[name])
        (own if is_own else others).append(section.strip() + "\n")
    return own, others


def _at(table: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _name(path: str) -> str:
    return path.rpartition("/")[2]
