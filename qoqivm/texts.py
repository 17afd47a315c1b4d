"""Make any text fit to be stored or sent, since reporting a failure must never fail itself."""


def encodable(text: str) -> str:
    """Half of a surrogate pair, which UTF-8 cannot hold, is written as its escape."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def abridged(text: str, characters: int) -> str:
    """Encodable, and if it is too long, its beginning and its length."""
    if len(text) > characters:
        text = f"{text[:characters]}… ({len(text):,} characters)"
    return encodable(text)
