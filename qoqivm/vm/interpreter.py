"""Run a task's frames one instruction at a time, handing hot code to its translation.

Whenever this returns or raises, the frames are complete: the innermost has given up the operands
of its last instruction, and stands after it.
"""

import sys
from time import perf_counter
from types import FrameType
from typing import TYPE_CHECKING

from qoqivm.vm import opcodes as op
from qoqivm.vm.compare import own_method
from qoqivm.vm.failure import Failure
from qoqivm.vm.fiber import Calling, Frame, Paused, Returned, Staged, Stepping, Stop, Waiting
from qoqivm.vm.image import HOT_LAPS
from qoqivm.vm.link import Linked, applier, link
from qoqivm.vm.natives import Native
from qoqivm.vm.opcodes import Opcode
from qoqivm.vm.program import Function
from qoqivm.vm.runtime import require_room
from qoqivm.vm.values import Value, type_name

if TYPE_CHECKING:
    from qoqivm.vm.machine import Machine

# Of the host's stack. A host with less to spare gets the interpreter, which does not recurse.
_FRAMES_FOR_NATIVES = 120
_FRAMES_TO_TRANSLATE = 150
_LAP = sentinel("_LAP")  # a call or a pass of a loop has just begun


def interpret(machine: Machine, frames: list[Frame], until_s: float) -> Stop:
    image = machine.image
    laps_until_hot = image.laps_until_hot
    lap_begun = frames[-1].pc == 0
    room = 0  # counted once, when it is first needed
    while True:
        if lap_begun and machine.cold_laps > 0:
            machine.cold_laps -= 1
        elif lap_begun and image.translates:
            index = frames[-1].function.index
            if laps_until_hot[index] > 0:
                laps_until_hot[index] -= 1
            elif (room := room or _host_room()) < _FRAMES_TO_TRANSLATE:
                laps_until_hot[index] = HOT_LAPS
            elif stop := image.translator.run(machine, frames, until_s, room):
                return stop
        outcome = _run_lap(machine, frames)
        if outcome is not _LAP:
            return outcome  # type: ignore[return-value]
        lap_begun = True
        if not machine.cold_laps and perf_counter() >= until_s:
            return Paused()


def _host_room() -> int:
    """How many more calls Python's stack can safely take."""
    room = sys.getrecursionlimit() - _FRAMES_FOR_NATIVES
    frame: FrameType | None = sys._getframe()
    while frame:
        frame = frame.f_back
        room -= 1
    return room


def _run_lap(machine: Machine, frames: list[Frame]) -> Stop | object:
    """Run until the next lap begins, or the task stops. The commonest cases come first."""
    frame = frames[-1]
    code = machine.image.linked[frame.function.index] or _link(machine, frame.function)
    pc, slots, stack = frame.pc, frame.slots, frame.stack
    try:
        while True:
            action, x, y = code[pc]
            pc += 1
            if action is op.LOAD:
                stack.append(slots[x])
            elif action is None:
                x(machine, stack, slots, y)
            elif action is op.CONST:
                stack.append(x)
            elif action is op.STORE:
                slots[x] = stack.pop()
            elif action is op.GET_FIELD:
                stack[-1] = stack[-1].fields[x]
            elif action is op.JUMP_UNLESS:
                if not stack.pop():
                    pc = x
            elif action.counted:
                start = len(stack) - y
                arguments = stack[start:]
                del stack[start:]
                if action is not op.CALL_NATIVE or x.awaited:
                    return _call(machine, frames, action, x, arguments)
                stack.append(_call_native(machine, x, arguments))
            elif action is op.RETURN:
                result = stack.pop()
                frames.pop()
                if not frames:
                    return Returned(result)
                frame = frames[-1]
                code = machine.image.linked[frame.function.index] or _link(machine, frame.function)
                pc, slots, stack = frame.pc, frame.slots, frame.stack
                stack.append(result)
            elif action is op.POP:
                stack.pop()
            elif action is op.JUMP:
                pc = x
            elif action is op.JUMP_IF:
                if stack.pop():
                    pc = x
            elif action is op.LOOP:
                pc = x
                return _LAP
            elif action in op.LOOP_STATE:
                if not _advance(action, slots, x, stack):
                    pc = y
            elif action is op.DUP or action is op.DUP2:
                stack += stack[-action.pops :]
            elif action is op.SWAP:
                stack[-2], stack[-1] = stack[-1], stack[-2]
            elif action is op.CONCAT:
                _append_text(machine, stack, slots, x, y)
            elif action is op.SHOW or action is op.EQUAL:
                arguments = stack[-action.pops :]
                if method := own_method(x, *arguments):
                    del stack[-action.pops :]
                    return _call(machine, frames, op.CALL, method, arguments)
                applier(action)(machine, stack, slots, None)
            elif x in machine.stages:
                return Staged(x)
    finally:
        frame.pc = pc


def _link(machine: Machine, function: Function) -> list[Linked]:
    code = machine.image.linked[function.index] = link(function, machine.image)
    return code


def _call(
    machine: Machine, frames: list[Frame], action: Opcode, named: Value, arguments: list[Value]
) -> Stop | object:
    """Begin a call, or suspend for whoever carries it out."""
    if action is op.STEP:
        return Stepping(named, arguments)
    if action is op.WAIT:
        return Waiting(arguments)
    if action is op.CALL_NATIVE:
        return Calling(named, arguments)
    if action is op.CALL_VALUE:
        named = arguments.pop(0)
    elif action is op.CALL_METHOD:
        program = machine.image.program
        named = program.functions[program.methods[type_name(arguments[0])][named]]
    limit = machine.limits.call_depth
    if len(frames) >= limit:
        raise Failure("depth", f"calls are nested deeper than the limit of {limit:,}")
    frames.append(machine.enter(named, arguments))
    return _LAP


def _call_native(machine: Machine, native: Native, arguments: list[Value]) -> Value:
    if native.world and not machine.in_world:
        raise Failure("world", f"'{native.name}' reaches the world outside a step")
    if native.mutates and machine.touched is not None:
        machine.touched[id(arguments[0])] = arguments[0]
    if native.takes_machine:
        return native.function(machine, *arguments)
    return native.function(*arguments)


def _advance(head: Opcode, slots: list[Value], state: int, stack: list[Value]) -> bool:
    """Push what a loop's next pass is given, if there is one."""
    if head is op.NEXT_ITEM or head is op.NEXT_PAIR:
        sequence, index = slots[state], slots[state + 1]
        if index >= len(sequence):
            return False
        if head is op.NEXT_PAIR:
            stack.append(index)
        stack.append(sequence[index])
        slots[state + 1] = index + 1
        return True
    number, end = slots[state], slots[state + 1]
    stride = slots[state + 2] if head is op.NEXT_STRIDE else 1
    if (number > end if stride > 0 else number < end) or (number == end and head is op.NEXT_BELOW):
        return False
    stack.append(number)
    slots[state] = number + stride
    return True


def _append_text(
    machine: Machine, stack: list[Value], slots: list[Value], store: Opcode, operand: int
) -> None:
    """CONCAT before a store, which is `text += more`.

    Python grows a string in place when nothing else holds it, so the place that is about to be
    overwritten lets go first. Without that, building a text would take quadratic time.
    """
    more = stack.pop()
    text = stack.pop()
    require_room(machine, len(text) + len(more))
    place = stack[len(stack) - store.pops + 1 :]
    if store is not op.SET_ITEM or 0 <= place[1] < len(place[0]):
        applier(store)(machine, [*place, None], slots, operand)
    text += more
    stack.append(text)
