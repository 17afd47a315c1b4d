"""The VM as a library: compile a program, and call its functions with no store."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qoqivm import errors
from qoqivm.engine.environment import Environment
from qoqivm.engine.plain import Main, StressedMain, Write, run_main
from qoqivm.engine.release import Release
from qoqivm.sources import compile_path, compile_sources
from qoqivm.vm import program as bytecode
from qoqivm.vm.json import Mismatch, to_python
from qoqivm.vm.limits import Limits
from qoqivm.vm.machine import Image
from qoqivm.vm.types import Type
from qoqivm.vm.values import Value
lazy from qoqivm.compiler.diagnostic import Diagnostic


def compile(text: str, name: str = "main.qi", modules: Mapping[str, str] | None = None) -> Program:
    """`modules` gives the text of the files that it imports, by path. Raises CompileError."""
    compiled = compile_sources(name, {**(modules or {}), name: text}.get)
    return Program(compiled.program, compiled.warnings)


def compile_file(path: str | Path) -> Program:
    """Raises CompileError, or Invalid if a file cannot be read."""
    compiled = compile_path(path)
    return Program(compiled.program, compiled.warnings)


class Program:
    def __init__(self, program: bytecode.Program, warnings: Sequence[Diagnostic] = ()) -> None:
        self.bytecode = program
        self.warnings = list(warnings)
        self._release = Release("", program, Limits(), Environment())

    def call(self, name: str, *arguments: object) -> Any:
        """Call a function of the entry file with Python's values. Raises RunError if it fails."""
        function = self._function(name)
        parameters, release = function.parameters, self._release
        needed = sum(parameter.default is None for parameter in parameters)
        if not needed <= len(arguments) <= len(parameters):
            names = ", ".join(parameter.name for parameter in parameters)
            raise errors.Invalid(f"{name}({names}) was given {len(arguments)} arguments")
        values = [
            release.read(argument, parameter.type, parameter.name)
            for argument, parameter in zip(arguments, parameters, strict=False)
        ]
        values += [release.evaluate(p.default or 0) for p in parameters[len(arguments) :]]
        main = Main(release.image, sys.stdout.write)
        try:
            return to_python(run_main(main, function, values))
        except Mismatch as error:
            raise errors.Invalid(f"the result of {name} has no form in Python: {error}") from None

    def run(
        self,
        name: str = "main",
        *,
        args: Sequence[str] = (),
        write: Write | None = None,
        translate: bool | None = None,
        stress: bool = False,
        environment: Environment | None = None,
    ) -> Value:
        """Run a function of no parameters. With `stress`, snapshot and restore it at each wait."""
        environment = environment or Environment()
        image = Image(self.bytecode, environment.natives, Limits(), translate)
        main = (StressedMain if stress else Main)(image, write or sys.stdout.write, args)
        return run_main(main, self._function(name), [])

    def read(self, plain: object, type: Type) -> Value:
        """Python's form of a value, checked against one of the program's types. Raises Invalid."""
        return self._release.read(plain, type)

    def _function(self, name: str) -> bytecode.Function:
        program = self.bytecode
        step = program.steps.get(name)
        index = program.exports.get(name, step.body if step else None)
        if index is None:
            known = ", ".join(program.exports) or "none"
            raise errors.NotFound(f"{program.entry} has no function '{name}'; it has: {known}")
        return program.functions[index]
