"""Turn a program's names into identifiers that any of the four languages accepts.

Only letters, digits and underscores come out, so no name can become code of its own.
"""

import re
import unicodedata
from collections.abc import Hashable


class Scope:
    """Gives each thing an identifier of its own: one that is taken gains an underscore."""

    def __init__(self, taken: str, ignores_case: bool) -> None:
        self._fold = str.lower if ignores_case else str
        self._taken = {self._fold(name) for name in taken.split()}
        self._names: dict[Hashable, str] = {}

    def name(self, thing: Hashable, *choices: str) -> str:
        """The first choice that is free. The same thing always gets the same answer."""
        if thing not in self._names:
            name = next((each for each in choices if self._is_free(each)), choices[-1])
            while not self._is_free(name):
                name += "_"
            self._taken.add(self._fold(name))
            self._names[thing] = name
        return self._names[thing]

    def _is_free(self, name: str) -> bool:
        return self._fold(name) not in self._taken


def pascal(name: str) -> str:
    joined = "".join(_capital(word) for word in _words(name))
    return joined if joined[:1].isupper() else f"X{joined}"  # Go exports nothing else


def camel(name: str) -> str:
    first, *rest = _words(name) or [""]
    return _identifier(_letters(first.lower()) + "".join(map(_capital, rest)))


def snake(name: str) -> str:
    return _identifier("_".join(_letters(word.lower()) for word in _words(name)))


def upper_snake(name: str) -> str:
    return "_".join(_letters(word.upper()) for word in snake(name).split("_"))


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return [word for part in re.split(r"[\W_]", spaced) if (word := _letters(part))]


def _letters(text: str) -> str:
    # Python compares identifiers in this normal form.
    return "".join(c for c in unicodedata.normalize("NFKC", text) if c.isalpha() or c.isdecimal())


def _capital(word: str) -> str:
    return _letters(word[0].upper()) + word[1:]


def _identifier(text: str) -> str:
    return text if text[:1].isalpha() else f"x{text}"
