"""What a customer pays."""

from shop import coupons, shipping


def amount_due(cents: int, coupon: str = "") -> int:
    cents += shipping.fee(cents)
    return coupons.apply(coupon, cents) if coupon else cents
