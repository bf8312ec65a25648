"""`fuse.py WRITE ARGS...` is `orchestrator ARGS...`, but it kills itself with SIGKILL as soon as Gitea has stored the
first write that matches the pattern WRITE, such as `POST /pulls`."""

import os
import re
import signal
import sys

from orchestrator.cli import main
from orchestrator.forge.gitea.client import Client


def write(client, verb, path, real=Client.write, **body):
    stored = real(client, verb, path, **body)
    if re.fullmatch(fatal, f"{verb} {path}"):
        os.kill(os.getpid(), signal.SIGKILL)
    return stored


if __name__ == "__main__":
    fatal = sys.argv.pop(1)
    Client.write = write
    main()
