"""What a script can have the server do. A script takes a request, and returns a `Reply` or a `Fault`."""

import threading
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple = ()
    """Pairs of a tool's name and its arguments."""
    output: object = None
    """The typed answer, given in whichever way the client asks for it."""
    stop: str = "end"
    """Or `length`, `refusal`, or one of Anthropic's own stop reasons."""
    category: str | None = None
    """Of a refusal by Claude."""
    breaks: str = ""
    """After its first content the stream `ends`, `drops` its connection, `stalls`, or says `overloaded`."""
    delay_s: float = 0
    """Before the response begins."""
    usage: bool = True

    def but(self, **changes):
        return replace(self, **changes)

    def __add__(self, other):
        return self.but(calls=self.calls + other.calls)


@dataclass(frozen=True)
class Fault:
    status: int
    type: str
    message: str
    headers: dict = field(default_factory=dict)


OVERLOADED = Fault(529, "overloaded_error", "Overloaded")
BAD_KEY = Fault(401, "authentication_error", "invalid x-api-key")
NO_MODEL = Fault(404, "not_found_error", "model: no such model")


def rate_limited(retry_after):
    return Fault(429, "rate_limit_error", "Rate limit reached", {"retry-after": str(retry_after)})


def no_credit(request):
    if request.wire == "messages":
        return Fault(400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API.")
    return Fault(429, "insufficient_quota", "You exceeded your current quota, please check your plan.")


def too_long(request):
    if request.wire == "messages":
        return Fault(400, "invalid_request_error", "prompt is too long: 250000 tokens > 200000 maximum")
    return Fault(400, "context_length_exceeded", "Your input exceeds the context window of this model.")


def answer(**output):
    return Reply(output=output)


def say(text):
    return Reply(text=text)


def use(tool, /, **arguments):
    return Reply(calls=((tool, arguments),))


def in_order(*steps):
    """One step a request, and the last for ever. A step may be a script itself."""
    left, lock = list(steps), threading.Lock()

    def script(request):
        with lock:
            step = left.pop(0) if len(left) > 1 else left[0]
        return step(request) if callable(step) else step

    return script
