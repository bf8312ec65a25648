"""Coupons such as "10%" and "4.35"."""

from shop import money


def apply(coupon: str, cents: int) -> int:
    """What is left to pay."""
    if coupon.endswith("%"):
        return cents - cents * int(coupon[:-1]) // 100
    return cents - money.parse(coupon)
