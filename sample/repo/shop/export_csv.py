"""An order, for a spreadsheet."""


def export(lines: dict[str, int]) -> str:
    return "".join(f"{item},{quantity}\n" for item, quantity in lines.items())
