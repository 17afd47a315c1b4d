"""One version of a program, ready to run: its linked code, and its translations once it is hot.

An image holds nothing of any one run, so all the instances of a version share it.
"""

from collections.abc import Callable
from functools import cached_property

from qoqivm.vm import opcodes as op
from qoqivm.vm.limits import Limits
from qoqivm.vm.link import Linked
from qoqivm.vm.natives import Natives
from qoqivm.vm.program import Function, Program
from qoqivm.vm.values import Value
lazy from qoqivm.vm.translate.entry import Translator

# A lap is a call, or a pass of a loop. A run's first few are always interpreted, so that a usual
# turn never pays for entering translated code only to unwind it at its next suspension.
_WARM_UP_LAPS = 12
# After this many more, interpreting a function has cost about what translating it will.
HOT_LAPS = 200


class Image:
    """`translate` is None to translate what is hot, True for everything, False for nothing."""

    def __init__(
        self, program: Program, natives: Natives, limits: Limits, translate: bool | None = None
    ) -> None:
        self.program = program
        self.natives = natives
        self.limits = limits
        self.translates = translate is not False
        self.warm_up_laps = 0 if translate else _WARM_UP_LAPS
        self.linked: list[list[Linked] | None] = [None] * len(program.functions)
        self.laps_until_hot = [0 if translate else HOT_LAPS] * len(program.functions)
        # Translations that call nothing and change nothing, and so may simply be tried.
        self.harmless: dict[object, Callable[..., Value]] = {}
        # By the name of a type: its own methods behind printing, `==` and order.
        self.shows = self._declared("show")
        self.equalities = self._declared("equals")
        self.orders = self._declared("compare")
        # SHOW and EQUAL make an ordinary call of these, so that they can recurse like any other.
        self.own_methods = {op.SHOW: self.shows, op.EQUAL: self.equalities}
        declared = (self.shows, self.equalities, self.orders)
        self.inline_methods = {method for methods in declared for method in methods.values()}
        self.opaque = {name for name, type_ in program.types.items() if type_.kind == "native"}

    def _declared(self, method: str) -> dict[str, Function]:
        functions = self.program.functions
        return {
            name: functions[methods[method]]
            for name, methods in self.program.methods.items()
            if method in methods
        }

    @cached_property
    def translator(self) -> Translator:
        return Translator(self)
