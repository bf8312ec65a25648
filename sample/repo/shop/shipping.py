"""Shipping is free from 50.00."""

FREE_FROM = 5000
FEE = 495


def fee(cents: int) -> int:
    return 0 if cents > FREE_FROM else FEE
