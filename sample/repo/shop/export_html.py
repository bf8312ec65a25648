"""An order, for a mail."""


def export(lines: dict[str, int]) -> str:
    return "".join(f"<li>{quantity} x {item}</li>" for item, quantity in lines.items())
