import os
import sys
from importlib import import_module

# `python -m` puts the current folder first, where a repository's own `github/` or `yaml.py` would hide our libraries.
if sys.path[0] == os.getcwd():
    sys.path.append(sys.path.pop(0))

import_module("orchestrator.cli").main()
