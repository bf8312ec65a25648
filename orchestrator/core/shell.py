"""What can be told about a shell command from its words."""

import re

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
# The `&` of a redirection, as in `2>&1`, joins nothing.
_SEPARATOR = re.compile(r"[;|\n]|(?<![<>])&(?!>)")
_RUNS_SHELL = re.compile(r"\b(ba|da|z)?sh\s+-\w*c\b")


def is_chained(command: str) -> bool:
    """Whether it is several commands, so that its exit status is not one program's. `sh -c` is looked into."""
    bare = _QUOTED.sub("_", command.strip())
    if _SEPARATOR.search(bare):
        return True
    return bool(_RUNS_SHELL.search(bare)) and any(is_chained(text[1:-1]) for text in _QUOTED.findall(command))
