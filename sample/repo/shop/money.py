"""Amounts, in cents."""


def parse(text: str) -> int:
    """The cents in a price such as "19.99"."""
    return int(float(text) * 100)


def show(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02}"


def split(cents: int, people: int) -> list[int]:
    """Each person's share of a bill."""
    return [cents // people] * people
