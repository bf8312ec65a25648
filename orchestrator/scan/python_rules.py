"""Rules on Python's syntax tree, which comments, strings, aliases and wrapped lines do not fool."""

import ast
import re
import warnings
from collections.abc import Iterator

from orchestrator.scan.violations import Violation, digest

SYNTAX_RULES = frozenset({"broad-except", "long-function", "sleep-in-test"})
_TEST = re.compile(r"(?:^|/)(?:tests?/|(?:test_[^/]*|[^/]*_test|tests|conftest)\.py$)")
_BROAD = {"Exception", "BaseException", "builtins.Exception", "builtins.BaseException"}
_SLEEPS = {"time.sleep", "asyncio.sleep", "anyio.sleep", "trio.sleep", "gevent.sleep"}
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def check_python(path: str, text: str, max_function_lines: int) -> list[Violation] | None:
    """None if this Python cannot parse the file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    is_test = bool(_TEST.search(path))
    # Expressions are most of a tree, and only two calls among them matter.
    nodes = list(_walk(tree, expressions="suppress" in text or (is_test and "sleep" in text)))
    imports = _imports([node for node, _ in nodes])
    lines = text.split("\n")
    found = []
    for node, function in nodes:
        if isinstance(node, _Function) and (length := _length(node, lines)) > max_function_lines:
            message = f"`{node.name}` has {length} lines of code; the limit is {max_function_lines}"
            found.append(Violation(path, node.lineno, "long-function", message, digest(node.name)))
        elif isinstance(node, ast.ExceptHandler) and not isinstance(node.body[-1], ast.Raise):
            caught = node.type.elts if isinstance(node.type, ast.Tuple) else [node.type]
            if node.type is None or any(_name(kind, imports) in _BROAD for kind in caught):
                message = "this handler swallows every error; name the ones expected, or raise again"
                found.append(Violation(path, node.lineno, "broad-except", message, digest(function)))
        elif isinstance(node, ast.Call):
            called = _name(node.func, imports)
            if called == "contextlib.suppress" and any(_name(kind, imports) in _BROAD for kind in node.args):
                message = "this `suppress` swallows every error; name the ones expected"
                found.append(Violation(path, node.lineno, "broad-except", message, digest(function)))
            elif is_test and called in _SLEEPS and not _only_yields(node):
                message = f"`{called}` waits on the clock; wait for the event instead"
                found.append(Violation(path, node.lineno, "sleep-in-test", message, digest(function)))
    return found


def _walk(tree: ast.AST, *, expressions: bool) -> Iterator[tuple[ast.AST, str]]:
    """Each node with the name of the function around it. No recursion, so no depth is too great."""
    stack = [(tree, "")]
    while stack:
        node, function = stack.pop()
        yield node, function
        inner = node.name if isinstance(node, _Function) else function
        stack += [
            (child, inner) for child in ast.iter_child_nodes(node) if expressions or not isinstance(child, ast.expr)
        ]


def _imports(nodes: list[ast.AST]) -> dict[str, str]:
    """The full name behind each imported one."""
    names = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            names.update({alias.asname: alias.name for alias in node.names if alias.asname})
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            names.update({alias.asname or alias.name: f"{module}.{alias.name}" for alias in node.names})
            if node.names[0].name == "*" and f"{module}.sleep" in _SLEEPS:
                names["sleep"] = f"{module}.sleep"
    return names


def _name(node: ast.AST | None, imports: dict[str, str]) -> str:
    match node:
        case ast.Name(name):
            return imports.get(name, name)
        case ast.Attribute(ast.Name(module), name):
            return f"{imports.get(module, module)}.{name}"
    return ""


def _length(function: _Function, lines: list[str]) -> int:
    """Its lines, less blank ones, comments and the docstring."""
    body = lines[function.lineno - 1 : function.end_lineno]
    if ast.get_docstring(function, clean=False) is not None:
        docstring = function.body[0]
        body = lines[function.lineno - 1 : docstring.lineno - 1] + lines[docstring.end_lineno : function.end_lineno]
    return sum(line.lstrip()[:1] not in ("", "#") for line in body)


def _only_yields(call: ast.Call) -> bool:
    """`sleep(0)` lets other tasks run, and waits for nothing."""
    return bool(call.args) and isinstance(call.args[0], ast.Constant) and call.args[0].value == 0
