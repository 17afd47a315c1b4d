"""How many cells of a terminal a text takes. Plain ASCII does not pay for importing rich."""

lazy from rich.cells import cell_len


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    return cell_len(text)
