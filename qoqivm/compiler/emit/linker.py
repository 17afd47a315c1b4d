"""Gathers a whole Program: the users' code, and just the library code that it reaches.

Invariant: the same sources give the same program, whatever else this process has compiled.
Everything is numbered in the order in which it is first met.
"""

from collections import deque
from collections.abc import Callable

from qoqivm.compiler import typed as t
from qoqivm.compiler.copies import Copy
from qoqivm.compiler.effects.findings import Findings, called_by_vm
from qoqivm.compiler.emit import functions
from qoqivm.compiler.emit.types import Types, stored_name
from qoqivm.compiler.emit.writer import Writer
from qoqivm.compiler.guards import Guards
from qoqivm.compiler.source import Span
from qoqivm.compiler.types import ARRAY, BOOL, FLOAT, INT, STRING, TUPLE, Kind, Type, TypeDecl
from qoqivm.vm import types as stored
from qoqivm.vm.program import Flow, Function, Program, Step
from qoqivm.vm.values import Value


def link(checked: t.Checked, findings: Findings) -> Program:
    linker = Linker(checked, findings)
    program = linker.program
    for function in checked.functions:
        if function.step is not None:
            linker.step(function)
        elif function.has_body and not function.reified:
            linker.function(function)
    for decl in (*checked.types, INT.decl, FLOAT.decl, BOOL.decl, STRING.decl, ARRAY, TUPLE):
        linker.types.see(decl)
    for name, function in checked.exports.items():
        if not function.reified:
            program.exports[name] = linker.callable(Copy(function)).index
    for flow in checked.flows:
        program.flows[flow.struct.name] = Flow(
            name=flow.struct.name,
            run=linker.function(flow.run).index,
            result=linker.types.convert(flow.result),
            listens=flow.run in findings.listening,
            migrations={stage: linker.function(f).index for stage, f in flow.migrations.items()},
        )
    linker.finish()
    return program


class Linker:
    def __init__(self, checked: t.Checked, findings: Findings) -> None:
        self.checked = checked
        self.findings = findings
        self.guards = Guards(checked)
        self.types = Types(lambda function: self.function(function).index)
        self.program = Program(
            entry=next(iter(checked.sources)),
            sources={path: source.text for path, source in checked.sources.items()},
            functions=[],
            constants=[],
            types={},
            methods={},
            exports={},
            steps={},
            flows={},
        )
        self._constants: dict[tuple[type, object], int] = {}
        self._functions: dict[Copy, Function] = {}
        self._step_callers: dict[t.Function, Function] = {}
        self._steps: set[t.Function] = set()
        self._unwritten: deque[Callable[[], None]] = deque()
        self._dispatched: dict[t.Function, None] = {}
        self._library_types: list[TypeDecl] = []

    def constant(self, value: Value) -> int:
        # 1, 1.0 and true are equal in Python, and so are 0.0 and -0.0.
        key = (type(value), repr(value) if type(value) is float else value)
        index = self._constants.get(key)
        if index is None:
            index = self._constants[key] = len(self.program.constants)
            self.program.constants.append(value)
        return index

    def function(self, function: t.Function) -> Function:
        """The code of a function that needs none of its type parameters."""
        return self.code(Copy(function))

    def code(self, copy: Copy) -> Function:
        """The code of a function's own body, to be written later if it is new."""
        if copy not in self._functions:
            out = self._declare(copy, copy.name)
            self._functions[copy] = out.function
            self._unwritten.append(lambda: functions.write_declared(out, copy.function))
        return self._functions[copy]

    def callable(self, copy: Copy) -> Function:
        """What a function value runs. For a step, that is a call of the step, not its body."""
        function = copy.function
        if function.step is None:
            return self.code(copy)
        if function not in self._step_callers:
            out = self._declare(copy, f"{function.name}.(call)")
            self._step_callers[function] = out.function
            self._unwritten.append(lambda: functions.write_forwarding(out, function))
        return self._step_callers[function]

    def closure(self, node: t.Lambda, outer: Writer) -> Function:
        parameters = [t.Parameter(p.name, p.type, p.span) for p in node.body.parameters]
        name = f"{outer.function.name}.(closure {len(outer.closures) + 1})"
        out = self._add(name, node.span, parameters, node.type.args[-1], outer.copy)
        self._unwritten.append(lambda: functions.write(out, node.body, node.captures))
        return out.function

    def step(self, function: t.Function) -> str:
        """Add a step to the program, and give its name."""
        clauses = function.step
        assert clauses is not None
        if function not in self._steps:
            self._steps.add(function)
            self._unwritten.append(lambda: self._add_step(function, clauses))
        return function.name

    def dispatched(self, abstract: t.Function) -> str:
        """See that every type has its code for a trait's method, and give the method's name."""
        if abstract not in self._dispatched:
            self._dispatched[abstract] = None
            for decl in self._library_types:
                self._add_method(decl, self.checked.method(decl, abstract))
        return abstract.short_name

    def finish(self) -> None:
        while self._unwritten or self.types.pending:
            if self._unwritten:
                self._unwritten.popleft()()
            else:
                self._add_type(self.types.pending.popleft())
            if not (self._unwritten or self.types.pending):
                self._add_impls()  # which may name more types

    def _add_impls(self) -> None:
        seen = self.types.seen
        for trait in [decl for decl in seen if decl.kind is Kind.TRAIT]:
            impls = {stored_name(i.target.decl): i for i in self.checked.impls(trait)}
            names = sorted(name for name, impl in impls.items() if impl.target.decl in seen)
            self.program.implementers[trait.name] = tuple(names)
            for name in names:
                if impls[name].target.args or impls[name].trait.args:
                    table = self.program.generic_impls.setdefault(trait.name, {})
                    table[name] = self.types.impl(impls[name])

    def _declare(self, copy: Copy, name: str) -> Writer:
        function = copy.function
        return self._add(name, function.span, function.parameters, function.result, copy)

    def _add(
        self, name: str, span: Span, parameters: list[t.Parameter], result: Type, copy: Copy
    ) -> Writer:
        generics = copy.function.generics
        fields = self.types.fields(parameters, generics)
        function = Function(
            index=len(self.program.functions),
            name=name,
            file=span.source.name,
            line=span.line,
            parameters=fields,
            result=self.types.convert(result, generics),
            slots=0,
            code=[],
            places=[],
            variables=[],
            handlers=[],
        )
        self.program.functions.append(function)
        return Writer(self, function, copy)

    def _add_step(self, function: t.Function, clauses: t.Step) -> None:
        self.program.steps[function.name] = Step(
            name=function.name,
            file=function.span.source.name,
            line=function.span.line,
            parameters=self.types.fields(function.parameters, function.generics),
            result=self.types.convert(function.result, function.generics),
            body=self.function(function).index if function.has_body else None,
            within=None if clauses.within is None else self.function(clauses.within).index,
            queue=clauses.queue,
            undo=None if clauses.undo is None else self.step(clauses.undo),
            settled=clauses.settled,
            reads_attempt=function in self.findings.reading_attempt,
            notes_undo=clauses.undo is not None or function in self.findings.noting_undo,
        )

    def _add_type(self, decl: TypeDecl) -> None:
        declaration: stored.Declaration | None = self.types.declaration(decl)
        if declaration is not None:
            self.program.types[decl.name] = declaration
        if decl.kind is Kind.TRAIT:
            return
        own = declaration is not None and not decl.module.startswith("std.")
        if declaration is not None:
            for method in self.checked.methods(decl).values():
                if own or called_by_vm(method):
                    self._add_method(decl, method)
        if not own:
            self._library_types.append(decl)
            for abstract in self._dispatched:
                self._add_method(decl, self.checked.method(decl, abstract))

    def _add_method(self, decl: TypeDecl, method: t.Function | None) -> None:
        if method is not None:
            table = self.program.methods.setdefault(stored_name(decl), {})
            copy = Copy(method, (decl.type,) if method.reified else ())  # only Self can be
            table[method.short_name] = self.callable(copy).index
