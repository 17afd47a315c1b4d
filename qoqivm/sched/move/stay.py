"""Why an instance cannot move."""

from msgspec import Struct


class Stay(Struct, frozen=True):
    """The line is in the new version, unless the reason is that something there is gone."""

    file: str
    line: int
    reason: str


class Stays(Exception):
    def __init__(self, file: str, line: int, reason: str) -> None:
        super().__init__(reason)
        self.stay = Stay(file, line, reason)
