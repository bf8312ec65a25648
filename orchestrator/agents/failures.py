"""The ways in which a try fails, and what each means for the next one."""

import re
from collections.abc import Collection, Mapping
from enum import StrEnum
from typing import Any


class Kind(StrEnum):
    OVERLOAD = "overloaded"
    RATE_LIMIT = "rate limited"
    UNREACHABLE = "unreachable"
    QUOTA = "out of quota or credit"
    AUTHENTICATION = "not authenticated"
    MISCONFIGURED = "cannot be used as configured"
    REFUSAL = "refused"
    OVERFLOW = "context overflow"
    REJECTED = "request rejected"
    LIMIT = "limit reached"
    CUT = "response cut short"
    HANG = "timed out"
    CRASH = "crashed"
    INVALID = "invalid output"
    TRESPASS = "changed files in a read-only call"


BUSY = frozenset({Kind.OVERLOAD, Kind.RATE_LIMIT, Kind.UNREACHABLE})
"""The endpoint's trouble: it opens the pause that all of its calls share."""
NEEDS_PERSON = frozenset({Kind.AUTHENTICATION, Kind.MISCONFIGURED})
"""Every call would meet it, so the run pauses and no leaf fails."""
PERMANENT = frozenset({Kind.REFUSAL, Kind.OVERFLOW, Kind.REJECTED, Kind.LIMIT})
"""Asking again would buy the same answer."""


class Failure(Exception):
    """One try failed. A back end raises it, and its kind decides what follows."""

    def __init__(
        self, kind: Kind, detail: str, retry_after_s: float = 0, *, after_work: bool = False, bare: bool = False
    ) -> None:
        super().__init__(f"{kind}: {detail}")
        self.kind = kind
        self.detail = detail
        self.retry_after_s = retry_after_s
        self.after_work = after_work
        """Tokens may have been used before it, so that no usage does not mean no cost."""
        self.bare = bare
        """The detail is only ours, and is no sign that two failures are the same."""
        self.is_guess = False
        """Only a message's words name its kind, and they may quote the request."""
        self.is_servers = False
        """Its status says that the server is at fault, whatever kind its words name."""

    @property
    def names_wait(self) -> bool:
        """A rate limit that says when to come back. It is a place in a queue, and no failed try."""
        return self.kind is Kind.RATE_LIMIT and self.retry_after_s > 0


# The vendors' documented error codes and types. One outranks the status and the message.
_CODES = {
    Kind.QUOTA: (
        *("insufficient_quota", "credit_balance_exhausted", "billing_error", "organization_usage_limit_exceeded"),
        *("organization_spend_limit_exceeded", "project_spend_limit_exceeded"),
    ),
    Kind.AUTHENTICATION: ("authentication_error", "invalid_api_key"),
    Kind.OVERFLOW: ("context_length_exceeded", "request_too_large"),
    Kind.REFUSAL: (
        *("content_filter", "content_policy_violation", "cyber_policy", "bio_policy"),
        "misalignment_policy_violation",
    ),
}
# These say that the request is at fault. Some vendors use them for the account's faults too.
_BAD_REQUEST = (400, 403, 422)
# These are about the account or its settings, whatever the message says.
_OF_THE_ACCOUNT = (401, 402, 404, 429)
# Vendors send these under 400 and 429, which otherwise mean something else, so the words come before the status.
_QUOTA = re.compile(
    r"insufficient_quota|credit.balance|spend.limit|usage.limit|billing_error|quota exceeded\. check"
    r"|exceeded your current quota|hit your (\w+ )?limit|budget.?exceeded|budget has been exceeded|ExceededBudget",
    re.I,
)
# Gemini words every limit as an empty account. Those that no wait of minutes lifts are told apart by these.
_FOR_LONG = re.compile(r"insufficient_quota|per.?day|limit: 0\b", re.I)
_PER_MINUTE = re.compile(r"per.?min|\b[RT]PM\b", re.I)
# One request is larger than a whole minute's allowance, so only a higher tier helps.
_NEVER_FITS = re.compile(r"request too large for .*per min", re.I)
_WAIT = re.compile(
    r"(?:retryDelay\W+|(?:retry|try again) (?:in|after) )((?:\d+(?:\.\d+)? ?(?:ms|[hms])[a-z]* ?)+)", re.I
)
_UNITS_S = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_OVERFLOW = re.compile(
    r"(prompt|input) (is )?too long|context.?(length|window|size|limit)|request_too_large"
    r"|exceeds the maximum number of tokens|input tokens exceed|maximum (input|prompt) length",
    re.I,
)
# OpenAI, Azure and Anthropic decline some requests with a 400 or 403, and Gemini so answers a bad key.
_DECLINED = re.compile(
    r"content.?(filter|policy|management)|usage polic|safety system|(cyber|bio)_policy|policy_violation", re.I
)
_BAD_KEY = re.compile(r"API key (not valid|expired)|API_KEY_INVALID", re.I)
_STATUSES = {
    401: Kind.AUTHENTICATION,
    402: Kind.QUOTA,
    404: Kind.MISCONFIGURED,
    408: Kind.CUT,
    409: Kind.CUT,
    413: Kind.OVERFLOW,
    429: Kind.RATE_LIMIT,
}
_WORDS = {
    Kind.RATE_LIMIT: r"rate.?limit",
    Kind.OVERLOAD: r"overload|server_error|api_error|high demand|at capacity",
    Kind.AUTHENTICATION: r"authentication|not logged in|invalid.api.key|sign in again",
    Kind.UNREACHABLE: r"connection (error|refused|failed)|(unable to|cannot) connect|error sending request",
    Kind.REFUSAL: _DECLINED.pattern,
}


def from_vendor(
    status: int | None,
    said: str,
    wait_s: float | None = None,
    otherwise: Kind = Kind.CUT,
    *,
    after_work: bool = False,
    codes: Collection[object] = (),
) -> Failure:
    """`wait_s` is from the headers. Some vendors name the wait only in the text. `codes` are the error's own fields."""
    if wait_s is None and (named := _WAIT.search(said)):
        amounts = re.findall(r"([\d.]+) ?(ms|[hms])", named[1].lower())
        wait_s = sum(float(amount) * _UNITS_S[unit] for amount, unit in amounts)
    coded = next((kind for kind, known in _CODES.items() if any(code in known for code in codes)), None)
    kind = coded or classify(status, said, otherwise)
    if not coded and status == 429 and wait_s is not None and "current quota" in said and not _FOR_LONG.search(said):
        kind = Kind.RATE_LIMIT
    # "Come back at once" names a wait too.
    failure = Failure(kind, said, 0 if wait_s is None else max(wait_s, 0.001), after_work=after_work)
    failure.is_guess = not coded and status not in _OF_THE_ACCOUNT
    failure.is_servers = not coded and (status or 0) >= 500
    return failure


def refusal(details: Mapping[str, Any], otherwise: str = "the model declined the task") -> Failure:
    """From Anthropic's `stop_details`."""
    category = f"category `{details['category']}`: " if details.get("category") else ""
    return Failure(Kind.REFUSAL, category + (details.get("explanation") or otherwise))


def classify(status: int | None, said: str, otherwise: Kind = Kind.CUT) -> Kind:
    """The kind of an error from its HTTP status and its text. One inside a stream has only its text."""
    if _NEVER_FITS.search(said):
        return Kind.QUOTA
    if status not in _BAD_REQUEST and _PER_MINUTE.search(said) and not _FOR_LONG.search(said):
        return Kind.RATE_LIMIT
    if _QUOTA.search(said):
        return Kind.QUOTA
    if status in _STATUSES:
        return _STATUSES[status]
    if _OVERFLOW.search(said):
        return Kind.OVERFLOW
    if _BAD_KEY.search(said):
        return Kind.AUTHENTICATION
    if status and status >= 500:
        return Kind.OVERLOAD
    if status and status >= 400:
        return Kind.REFUSAL if _DECLINED.search(said) else Kind.REJECTED
    return next((kind for kind, words in _WORDS.items() if re.search(words, said, re.I)), otherwise)
