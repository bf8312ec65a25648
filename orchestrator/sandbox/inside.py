"""Runs first inside a sandbox that has only its own loopback: `python -c SOURCE CHANNEL PORTS COMMAND`.

It listens on each port and hands those sockets to our proxy, over the inherited channel. Then it becomes the command.
A child stays, to make a socket whenever the proxy wants to call a server that the command has started.

It imports only modules that are written in C. With `os`, `signal` and `socket`, it starts much more slowly.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys


def hand_over(channel: _socket.socket, made: _socket.socket) -> None:
    descriptor = made.fileno().to_bytes(4, sys.byteorder)
    channel.sendmsg([b"+"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])
    made.close()


def main() -> None:
    channel = _socket.socket(fileno=int(sys.argv[1]))
    for port in sys.argv[2].split(","):
        listener = _socket.socket()
        try:
            # As bytes, the address needs no codec.
            listener.bind((b"127.0.0.1", int(port)))
            listener.listen(1024)
        except OSError:
            # A port below 1024 cannot be had. It is still reached through the proxy variables.
            listener.close()
        else:
            hand_over(channel, listener)
    channel.send(b".")
    if posix.fork() == 0:
        posix.closerange(0, 3)
        while channel.recv(1):
            hand_over(channel, _socket.socket())
        posix._exit(0)
    channel.close()
    # Python ignores these, and a command would inherit that.
    _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
    _signal.signal(_signal.SIGXFSZ, _signal.SIG_DFL)
    posix.execv("/bin/sh", ["/bin/sh", "-c", sys.argv[3]])


if __name__ == "__main__":
    main()
