"""A real llama.cpp server on loopback, with the small model that tests/setup/local-model.sh fetches."""

import re
import subprocess
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

from tests.support.environment import CACHE, clean_environment
from tests.support.needs import need

_FOLDER = CACHE / "local-model"
# The model's own template leaves tools out.
_TEMPLATE = Path(__file__).with_name("tools.jinja")


@contextmanager
def local_model(folder):
    """The server's address. It samples nothing and has one thread, so one prompt always gets one answer."""
    need((_FOLDER / "installed").exists(), "a real model needs micromamba and tests/setup/local-model.sh")
    options = {"--model": _FOLDER / "model.gguf", "--chat-template-file": _TEMPLATE, "--host": "127.0.0.1", "--port": 0}
    options |= {"--ctx-size": 4096, "--parallel": 1, "--threads": 1, "--temp": 0}
    argv = [_FOLDER / "server/bin/llama-server", "--jinja", *(str(word) for pair in options.items() for word in pair)]
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(argv, env=clean_environment(folder), stdout=output, stderr=output)
    try:
        while not (port := _ready_port(log)):
            assert server.poll() is None, log.read_text()
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


def _ready_port(log):
    if found := re.search(r"http://127\.0\.0\.1:([1-9]\d*)", log.read_text(errors="replace")):
        with suppress(ConnectionError):
            connection = HTTPConnection("127.0.0.1", int(found[1]))
            connection.request("GET", "/health")
            status = connection.getresponse().status
            connection.close()
            return found[1] if status == 200 else None
    return None
