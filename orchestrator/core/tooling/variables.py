"""The variables that contained code gets though the project never names them. Any other may be a secret."""

import os
import re

from orchestrator.core.secrets.search import SHORTEST

_OF_TOOLS = re.compile(
    # The system, the shell and CI.
    r"PATH|HOME|(OLD)?PWD|USER|LOGNAME|SHELL|HOSTNAME|TZ|LANG(UAGE)?|(COLOR)?TERM|TE?MP(DIR)?|DISPLAY|EDITOR|PAGER"
    r"|SOURCE_DATE_EPOCH|\w+_PROXY|\w*(PATH|FLAGS|_OPTS|_OPTIONS|_HOME|_ROOT|_DIR|_REGION|_MIRROR|_TOOLCHAIN)"
    r"|(LC|XDG|LD|DYLD|SSL|OPENSSL|GIT|NIX|ORCHESTRATOR)_\w+"
    # Compilers, runtimes and package managers.
    r"|CC|CXX|CPP|FC|AR|AS|LD|LDLIBS|RANLIB|\w+_DEPLOYMENT_TARGET|(CMAKE|PKG_CONFIG|CCACHE|SCCACHE|CUDA|OMP)_\w+"
    r"|PYTHON\w*|(PIP|UV|POETRY|PDM|HATCH|PYENV|CONDA|PYTEST|TOX|DJANGO|SETUPTOOLS|VIRTUAL)_\w+"
    r"|(NODE|NPM_CONFIG|PNPM|YARN|BUN|DENO|COREPACK|NVM|VOLTA|PLAYWRIGHT|PUPPETEER|CYPRESS|ASDF|MISE)_\w+"
    r"|GO(PROXY|NOPROXY|PRIVATE|SUMDB|NOSUMDB|INSECURE|TOOLCHAIN|DEBUG|EXPERIMENT|CACHE|MODCACHE|ENV|WORK|VCS|BIN|ROOT)"
    r"|RUST(C|UP|DOC)?(_\w+)?|(CGO|CARGO|JAVA|MAVEN|GRADLE|ANDROID|DOTNET|NUGET|MIX|HEX|COMPOSER|PHP)_\w+"
    r"|RUBY(OPT|LIB)|(GEM|BUNDLE|RBENV|RAILS|RACK)_\w+|PERL5(LIB|OPT)|PG(HOST|USER|DATABASE)",
    re.I,
)


def is_ordinary(name: str, value: str) -> bool:
    """Whether tools are known to read it, or its value is too short for a secret, or is a path."""
    is_path = any(os.path.isabs(entry) and os.path.exists(entry) for entry in value.split(os.pathsep))
    return bool(_OF_TOOLS.fullmatch(name)) or len(value) < SHORTEST or is_path
