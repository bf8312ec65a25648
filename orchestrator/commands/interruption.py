"""Runs a flow to its end, or to Ctrl-C or SIGTERM, after which its agents and gates are ended and it can resume."""

import asyncio
import signal
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from orchestrator.core.errors import Interrupted
from orchestrator.engine.patience import PATIENCE

T = TypeVar("T")

# Threads mostly wait for git or the forge: a few for each of eight lanes.
_THREADS = 48
# Time for the flow to end its processes, and then for a write in a thread to finish.
_GRACE_S = 4.0

_threads: WeakKeyDictionary[asyncio.AbstractEventLoop, ThreadPoolExecutor] = WeakKeyDictionary()


def renew_threads(loop: asyncio.AbstractEventLoop) -> None:
    """A pool keeps as many threads as its busiest moment needed. The old one's end when their calls have."""
    if old := _threads.get(loop):
        old.shutdown(wait=False)
    _threads[loop] = ThreadPoolExecutor(_THREADS)
    loop.set_default_executor(_threads[loop])


def run_flow(flow: Coroutine[Any, Any, T]) -> T:
    loop = asyncio.new_event_loop()
    renew_threads(loop)
    task = loop.create_task(flow)
    # The task's own count of cancellations will not do: every timeout inside it raises that for a moment.
    interrupted = asyncio.Event()

    def interrupt() -> None:
        if not interrupted.is_set():
            interrupted.set()
            task.cancel()
            loop.call_later(_GRACE_S, loop.stop)

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # Under `nohup`, a closed terminal is no reason to stop.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                loop.add_signal_handler(number, interrupt)
                # The loop hears of a signal through its wake-up pipe, whatever the handler is.
                signal.signal(number, _end_waits)
                signal.siginterrupt(number, False)
    try:
        return loop.run_until_complete(task)
    except (asyncio.CancelledError, Exception):
        if not interrupted.is_set():
            raise
        raise Interrupted("all work is kept", "Run the same command again to resume.") from None
    finally:
        threads = _threads.pop(loop)
        finishing = threading.Thread(target=threads.shutdown, kwargs={"cancel_futures": True}, daemon=True)
        finishing.start()
        finishing.join(1.0)
        if task.done():
            loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()
        PATIENCE.is_interrupted = False


def _end_waits(*_: object) -> None:
    PATIENCE.is_interrupted = True
