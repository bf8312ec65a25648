"""Runs a command in a pseudo-terminal of 80 columns, and keeps what a person would see there."""

import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios
import threading
from contextlib import suppress

import pyte


class Terminal:
    def __init__(self, args, cwd, env=None, lines=30):
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", lines, 80, 0, 0))
        self.screen, self.written, self.turn = pyte.Screen(80, lines), b"", threading.Lock()
        environment = os.environ | {"TERM": "xterm-256color"} | (env or {})
        argv = [sys.executable, "-m", "orchestrator", *map(str, args)]
        self.process = subprocess.Popen(argv, cwd=cwd, env=environment, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        self.reader = threading.Thread(target=self._read, args=(ours,), daemon=True)
        self.reader.start()

    def _read(self, ours):
        stream = pyte.ByteStream(self.screen)
        with suppress(OSError):
            while data := os.read(ours, 65536):
                with self.turn:
                    self.written += data
                    stream.feed(data)
        os.close(ours)

    @property
    def text(self):
        with self.turn:
            return "\n".join(line.rstrip() for line in self.screen.display)

    def wait(self):
        self.reader.join(120)
        return self.process.wait(10)
