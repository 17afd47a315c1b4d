"""A start, from its request until its first write has committed."""

from __future__ import annotations

import asyncio

from qoqivm.persist.records import Birth, Row
from qoqivm.vm.values import Struct


class Unborn:
    """`done` gets the row that has its name."""

    def __init__(self, birth: Birth, fields: Struct) -> None:
        self.birth = birth
        self.fields: Struct | None = fields
        self.output: list[str] = []  # held back, since the name may turn out to be taken
        self.done: asyncio.Future[Row] = asyncio.get_running_loop().create_future()

    def answer(self, outcome: Row | Exception) -> None:
        if self.done.done():  # whoever started it has stopped waiting
            return
        if isinstance(outcome, Row):
            self.done.set_result(outcome)
        else:
            self.done.set_exception(outcome)
