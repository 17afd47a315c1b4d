"""The globals of translated code. What a program wrote goes in here, under a number."""

from itertools import compress
from typing import Any

from qoqivm.vm import runtime
from qoqivm.vm.compare import END, FALSE, ORDERED, TRUE, compare, own_method
from qoqivm.vm.image import Image
from qoqivm.vm.natives import Native
from qoqivm.vm.show import show_float
from qoqivm.vm.translate import heads, queues
from qoqivm.vm.translate.listing import Retry
from qoqivm.vm.values import BUILT_IN_NAMES


class Names:
    def __init__(self, image: Image) -> None:
        self._image = image
        self._constants = image.program.constants
        self.namespace: dict[str, Any] = runtime.namespace() | {
            "Retry": Retry,
            "compress": compress,
            "taken": heads.taken,
            "begin_queueing": queues.begin_queueing,
            "LONG_QUEUE": queues.LONG_QUEUE,
            "ARRAY_ITEMS": image.limits.array_items,
            "TEXT_LENGTH": image.limits.text_length,
            "ORDERED": ORDERED,
            "TRUE": TRUE,
            "FALSE": FALSE,
            "END": END,
            "compare": compare,
            "show_float": show_float,
            "own_method": own_method,
            **{opcode.name: methods for opcode, methods in image.own_methods.items()},
            "functions": image.program.functions,
        }

    def _give(self, name: str, value: object) -> str:
        self.namespace[name] = value
        return name

    def constant(self, index: int) -> str:
        return self._give(f"k{index}", self._constants[index])

    def only_value(self, shape_index: int) -> str:
        return self._give(f"only{shape_index}", runtime.only_value(self._constants[shape_index]))

    def native(self, name_index: int) -> Native:
        return self._image.natives(self._constants[name_index])

    def native_call(self, name_index: int, arguments: list[str]) -> str:
        native = self.native(name_index)
        function = self._give(f"n{name_index}", native.function)
        return f"{function}({', '.join(['m'] * native.takes_machine + arguments)})"

    def method(self, name_index: int, receiver: str) -> str:
        """The Python for the index of the function that is the receiver's method."""
        name, methods = self._constants[name_index], self._image.program.methods
        by_type = {type_: own[name] for type_, own in methods.items() if name in own}
        table = self._give(f"methods{name_index}", by_type)
        if by_type.keys().isdisjoint(BUILT_IN_NAMES.values()):
            return f"{table}[{receiver}.shape.type_name]"
        return f"{table}[type_name({receiver})]"
