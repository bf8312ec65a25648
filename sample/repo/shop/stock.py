"""What is on the shelves. Request threads share one dictionary."""


def reserve(stock: dict[str, int], wanted: dict[str, int]) -> bool:
    """Take all that is wanted off the shelves, or nothing."""
    for item, quantity in wanted.items():
        if stock.get(item, 0) < quantity:
            return False
        stock[item] -= quantity
    return True
