"""When a spent quota comes back, as vendors and their programs word it. Pure."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_UNITS_S = {"d": 86400, "h": 3600, "m": 60, "s": 1}
# No quota lasts longer than a month, so a later time is a misreading.
LONGEST_S = 32 * 86400

_EPOCH = re.compile(r"(?:limit reached\||resets_?at\W{1,4})(\d{10})\b", re.I)
_SECONDS = re.compile(r"resets_in_seconds\W{1,4}(\d{1,8})\b")
_IN_DAYS = re.compile(r"(?:try again|resets) in ((?:\d{1,4} ?(?:d|h|min|m\b|s)[a-z]*,? ?)+)", re.I)
_DATE = re.compile(r"regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC")
_CLOCK = re.compile(
    r"(?:resets?|try again)(?: at| on)? "
    rf"(?:(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?:\d{{4}},? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))?\s?(?P<half>[ap])m(?: \((?P<zone>[\w/+-]+)\))?",
    re.I,
)


def reset_time(said: str, now: float) -> float | None:
    """In seconds since the epoch. None unless the text names a time that is still to come."""
    try:
        at = _named(said, now)
    except (ValueError, OSError, ZoneInfoNotFoundError):
        return None
    return at if at and now < at < now + LONGEST_S else None


def _named(said: str, now: float) -> float | None:
    if found := _EPOCH.search(said):
        return float(found[1])
    if found := _SECONDS.search(said):
        return now + int(found[1])
    if found := _IN_DAYS.search(said):
        return now + sum(int(count) * _UNITS_S[unit] for count, unit in re.findall(r"(\d+) ?(\w)", found[1].lower()))
    if found := _DATE.search(said):
        return datetime.fromisoformat(f"{found[1]}T{found[2]}").replace(tzinfo=UTC).timestamp()
    if found := _CLOCK.search(said):
        return _next_such(found, now)
    return None


def _next_such(clock: re.Match[str], now: float) -> float:
    """A program that names no zone has written this machine's time."""
    zone: tzinfo | None = ZoneInfo(clock["zone"]) if clock["zone"] else None
    today = datetime.fromtimestamp(now, zone)
    hour = int(clock["hour"]) % 12 + (12 if clock["half"].lower() == "p" else 0)
    at = today.replace(hour=hour, minute=int(clock["minute"] or 0), second=0, microsecond=0)
    if clock["month"]:
        at = at.replace(month=_MONTHS.index(clock["month"].lower()) + 1, day=int(clock["day"]))
        if at < today:
            at = at.replace(year=at.year + 1)
    elif at < today - timedelta(hours=1):  # One that has only just passed was rounded, and is not tomorrow's.
        at += timedelta(days=1)
    return at.timestamp()
