"""What a customer is about to buy."""


class Cart:
    def __init__(self) -> None:
        self.quantities: dict[str, int] = {}

    def add(self, item: str, quantity: int = 1) -> None:
        if quantity < 1:
            raise ValueError("the quantity must be at least 1")
        self.quantities[item] = quantity

    def total(self, prices: dict[str, int]) -> int:
        return sum(prices[item] * quantity for item, quantity in self.quantities.items())
