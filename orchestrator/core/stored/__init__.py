"""The base of the values that are stored. Their fields may be added to, with defaults."""

from msgspec import Struct


class Stored(Struct, frozen=True, omit_defaults=True):
    pass
