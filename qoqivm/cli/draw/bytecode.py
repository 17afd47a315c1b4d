"""A program's bytecode beside its source, and where an instance's tasks stand in it."""

from collections.abc import Iterator, Sequence
from functools import cache

from qoqivm.cells import width
from qoqivm.cli.draw import instance, words
from qoqivm.cli.draw.arrows import Arrows
from qoqivm.cli.draw.operands import POOLED, Operands, constant
from qoqivm.cli.output import Line, Piece, View, table
from qoqivm.vm import opcodes as op
from qoqivm.vm.conformance import spell
from qoqivm.vm.opcodes import OPCODES
from qoqivm.vm.program import Function, Program
from qoqivm.vm.verify import target

_SUSPENDING = (op.STEP, op.WAIT, op.STAGE)
_OPERAND_CHARACTERS = 28
_CONSTANT_CHARACTERS = 80
_SOURCE_CHARACTERS = 200
_SIDE_BY_SIDE_COLUMNS = 110
_STANDING_SHOWN = 3  # tasks at one place, before the rest are only counted


def own_functions(program: Program) -> list[Function]:
    """Those that the user wrote, in the order of the source, and then defaults and time limits."""

    def order(function: Function) -> tuple[object, ...]:
        made_up = ".(" in function.name and ".(closure" not in function.name
        return made_up, function.file != program.entry, function.file, function.line

    own = (function for function in program.functions if function.file in program.sources)
    # A step's "(call)" only lets it be a value, and would show a suspension that nobody wrote.
    return sorted(
        (function for function in own if not function.name.endswith(".(call)")), key=order
    )


def overview(program: Program, functions: Sequence[Function]) -> Iterator[Line]:
    own = own_functions(program)
    size = words.counted(sum(len(function.code) for function in own), "instruction")
    borrowed = sum(function.file not in program.sources for function in program.functions)
    library = f"{words.counted(borrowed, 'function')} from the library"
    yield [("bold", program.entry), f": {words.counted(len(own), 'function')}, {size}; {library}"]
    if any(OPCODES[each[0]] in _SUSPENDING for function in functions for each in function.code):
        yield [("bold yellow", "◆"), ("dim", " marks a suspension point, where a task is saved")]


def constants(program: Program, functions: Sequence[Function]) -> Iterator[Line]:
    used = {
        operand
        for function in functions
        for number, *operands in function.code
        for kind, operand in zip(OPCODES[number].operands, operands, strict=True)
        if kind in POOLED
    }
    rows = [
        [("dim", f"{index:>4}"), constant(program.constants[index], _CONSTANT_CHARACTERS)]
        for index in sorted(used)
    ]
    if rows:
        yield from ([], [("bold", "Constants")], *table(rows))


def as_json(function: Function, program: Program) -> View:
    operands = Operands(function, program, _CONSTANT_CHARACTERS)
    code = [
        {
            "position": pc,
            "opcode": OPCODES[instruction[0]].name,
            "operands": instruction[1:],
            "text": "".join(text for _, text in operands.at(pc)),
            "line": function.places[pc][0],
            "target": target(instruction),
            "suspends": OPCODES[instruction[0]] in _SUSPENDING,
        }
        for pc, instruction in enumerate(function.code)
    ]
    place = {"index": function.index, "file": function.file, "line": function.line}
    return {"name": function.name, **place, "slots": function.slots, "code": code}


def listing(
    function: Function, program: Program, columns: int, tasks: Sequence[View] = ()
) -> Iterator[Line]:
    """Where `columns` are too few for both, each line of source goes above its instructions."""
    yield from _heading(function, program)
    code, operands = function.code, Operands(function, program, _OPERAND_CHARACTERS)
    jumps = {pc: to for pc, each in enumerate(code) if (to := target(each)) is not None}
    arrows, standing = Arrows(len(code), jumps), _standing(function, tasks)
    digits, name_width = len(str(len(code))), max(len(OPCODES[each[0]].name) for each in code)
    arguments = [operands.at(pc) for pc in range(len(code))]
    widths = [sum(width(text) for _, text in pieces) for pieces in arguments]
    room = min(max(widths), _OPERAND_CHARACTERS + 8)
    blank = " " * (digits + 3)
    for pc, source in enumerate(_sources(function, program)):
        opcode = OPCODES[code[pc][0]]
        style = "bold yellow" if opcode in _SUSPENDING else ""
        row: list[Piece] = [("dim", f"  {pc:>{digits}} "), ("magenta", arrows.at(pc))]
        row += [(style, f"{'◆' if style else ' '} {opcode.name:<{name_width}} "), *arguments[pc]]
        if columns >= _SIDE_BY_SIDE_COLUMNS:
            row += [" " * (room - widths[pc]), *(source or [("dim", f"{'│':>7}")])]
        elif source:
            yield [blank, ("magenta", arrows.above(pc)), *source]
        yield row
        margin = arrows.above(pc + 1) if pc + 1 < len(code) else ""
        for line in _tasks_here(standing.get(pc, [])):
            yield [blank, ("magenta", margin), "  ", *line]
    for handler in function.handlers:
        does = "is caught" if handler.catches else "runs its defers"
        said = f"a failure in {handler.start}..{handler.end} {does} at {handler.target}"
        yield [("dim", f"{blank}{said}")]


def _heading(function: Function, program: Program) -> Iterator[Line]:
    step = next((step for step in program.steps.values() if step.body == function.index), None)
    parameters = [p for p in function.parameters if p.name != "self"]
    signature = f"({', '.join(f'{p.name}: {spell(p.type)}' for p in parameters)})"
    signature += f" -> {spell(function.result)}" * (function.result.name != "Void")
    kind: Piece = ("magenta", "step fn " if step else "fn ")
    sizes = words.counted(len(function.code), "instruction"), words.counted(function.slots, "slot")
    yield []
    yield [kind, ("bold", function.name), *words.coloured(signature)[0]]
    yield [("dim", f"  {function.file}:{function.line}, {', '.join(sizes)}")]


def _sources(function: Function, program: Program) -> Iterator[Line]:
    """For each instruction its line of source, if it begins one. A line seen before is dim."""
    lines, seen, last = _lines_of(program, function.file), set(), 0
    for number, _ in function.places:
        if number == last or not 0 < number <= len(lines):
            yield []
            continue
        indent = len(head := _text(lines[function.line - 1])) - len(head.lstrip())
        pieces = _trimmed(lines[number - 1], indent)
        shown = [("dim", _text(pieces))] if number in seen else pieces
        yield [("dim", f"{number:>5} │ "), *shown]
        seen.add(last := number)


@cache
def _lines_of(program: Program, file: str) -> list[list[tuple[str, str]]]:
    if file in program.sources:
        return words.coloured(program.sources[file])
    return []  # The library at hand may be another release's than the one that was compiled.


def _text(pieces: Sequence[tuple[str, str]]) -> str:
    return "".join(text for _, text in pieces)


def _trimmed(pieces: Sequence[tuple[str, str]], indent: int) -> list[tuple[str, str]]:
    """Without the function's own indent, and not much longer than a screen is wide."""
    trimmed, room = list[tuple[str, str]](), _SOURCE_CHARACTERS
    for style, text in pieces:
        if room <= 0:
            break
        text = text if trimmed else text[:indent].lstrip() + text[indent:]
        trimmed.append((style, words.cut(text, room)))
        room -= len(text)
    return trimmed


def _standing(function: Function, tasks: Sequence[View]) -> dict[int, list[tuple[View, View]]]:
    standing: dict[int, list[tuple[View, View]]] = {}
    for task in tasks:
        for call in task["calls"]:
            if call["functionIndex"] == function.index:
                standing.setdefault(call["position"], []).append((task, call))
    return standing


def _tasks_here(standing: Sequence[tuple[View, View]]) -> Iterator[Line]:
    for task, call in standing[:_STANDING_SHOWN]:
        inside: Line = [("bold", f"Task {task['id']} "), "is inside this call"]
        yield [
            ("bold green", "▲ "),
            *(instance.task_heading(task) if call is task["calls"][0] else inside),
        ]
        yield [("dim", "  operand stack: "), f"[{', '.join(call['stack'])}]"]
        yield from instance.variables(call, "  ")
    if others := standing[_STANDING_SHOWN:]:
        yield [("bold green", "▲ "), f"and {words.counted(len(others), 'more call')}"]
