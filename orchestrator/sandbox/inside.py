"""Runs first inside a sandbox that has only its own loopback: `python -c SOURCE CHANNEL PORTS COMMAND`.

It listens on each port and hands those sockets to our proxy, over the inherited channel. Then it becomes the command.
A child stays, to make a socket whenever the proxy wants to call a server that the command has started.
"""

import os
import signal
import socket
import sys
from contextlib import suppress


def main() -> None:
    channel = socket.socket(fileno=int(sys.argv[1]))
    for port in sys.argv[2].split(","):
        # A port below 1024 cannot be had. It is still reached through the proxy variables.
        with suppress(OSError), socket.create_server(("127.0.0.1", int(port)), backlog=1024) as listener:
            socket.send_fds(channel, [b"+"], [listener.fileno()])
    channel.send(b".")
    if os.fork() == 0:
        os.closerange(0, 3)
        while channel.recv(1):
            with socket.socket() as fresh:
                socket.send_fds(channel, [b"+"], [fresh.fileno()])
        os._exit(0)
    channel.close()
    # Python ignores these, and a command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv("/bin/sh", ["/bin/sh", "-c", sys.argv[3]])


if __name__ == "__main__":
    main()
