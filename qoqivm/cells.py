"""How many cells of a terminal a text takes. Plain ASCII does not pay for importing rich."""


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
