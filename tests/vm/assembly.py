"""Write bytecode by hand: one instruction or `label:` to a line, with operands as Python."""

import ast

from qoqivm.vm.opcodes import OPCODES, Operand
from qoqivm.vm.program import Function, Handler, Program
from qoqivm.vm.types import Field, Type

BY_NAME = {opcode.name: opcode for opcode in OPCODES.values()}


def assemble(*listings, parameters=(), handlers=(), steps=None):
    """Function n is listing n. `handlers` are function 0's: (start, end, target, catches)."""
    program = Program("t.qi", {"t.qi": ""}, [], [], {}, {}, {}, steps or {}, {})
    for index, listing in enumerate(listings):
        labels, lines = {}, []
        for line in filter(None, map(str.strip, listing.replace(";", "\n").splitlines())):
            if line.endswith(":"):
                labels[line[:-1]] = len(lines)
            else:
                lines.append(line.split())
        code = [_instruction(program, labels, *words) for words in lines]
        count = parameters[index] if parameters else 0
        program.functions.append(
            Function(
                index=index,
                name=f"f{index}",
                file="t.qi",
                line=1,
                parameters=tuple(Field(f"p{n}", Type("Any")) for n in range(count)),
                result=Type("Any"),
                slots=8,
                code=code,
                places=[(pc + 1, 1) for pc in range(len(code))],
                variables=[],
                handlers=[
                    Handler(labels[start], labels[end], labels[target], 0, catches)
                    for start, end, target, catches in (handlers if index == 0 else ())
                ],
            )
        )
    return program


def _instruction(program, labels, name, *words):
    opcode = BY_NAME[name]
    operands = []
    for kind, word in zip(opcode.operands, words, strict=True):
        if kind in (Operand.CONSTANT, Operand.NAME):
            program.constants.append(ast.literal_eval(word))
            operands.append(len(program.constants) - 1)
        else:
            operands.append(labels[word] if word in labels else int(word))
    return (opcode.number, *operands)
