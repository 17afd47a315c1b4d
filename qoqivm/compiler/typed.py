"""The typed tree: what the checker hands to the effects pass and to the emitter.

Every name is resolved and every expression has a type. Sugar is gone: defaults, constants,
compound assignment, `|>`, `?.`, operator traits and method values are spelled out with the nodes
below, and an Int becomes a Float only through `Unary("float")`. Children are evaluated in the
order of their fields. Every expression gives one value: null if its type is Void. One whose type
is Never does not come back. Long chains are cut into Lets, so the tree nests no deeper than a
small multiple of the source's brackets.
"""

from typing import TYPE_CHECKING, Literal, Protocol

from msgspec import Struct

from qoqivm.compiler.diagnostic import Diagnostic
from qoqivm.compiler.source import Source, Span
from qoqivm.compiler.types import Type, TypeDecl, Variant

if TYPE_CHECKING:
    from qoqivm.compiler.copies import Copy, Reference

# Declarations


class Checked(Protocol):
    """A program without errors, as `check.check_program` gives it."""

    sources: dict[str, Source]  # the users' files by path, the entry file first
    warnings: list[Diagnostic]
    functions: list[Function]  # all in the users' files, with methods, steps and defaults
    types: list[TypeDecl]  # all in the users' files
    exports: dict[str, Function]  # the entry file's top-level functions and steps
    flows: list[Flow]
    retypes_holders: bool  # it tests for an array or the like, which can then be changed as that

    def body(self, function: Function) -> Body:
        """The body of a function whose `has_body` is true. The library's are checked on demand."""

    def methods(self, decl: TypeDecl) -> dict[str, Function]:
        """The functions behind the traits that a type implements, inherited defaults included.

        For a built-in type this may load library modules: prefer `method` where one name will do.
        """

    def method(self, decl: TypeDecl, abstract: Function) -> Function | None:
        """What `Dispatch` of `abstract` runs for a value of this type, if it has that trait."""

    def copy(self, node: Reference, outer: Copy) -> Copy:
        """What a Call, a FunctionValue or the Dispatch of a static method means inside `outer`."""

    def impls(self, trait: TypeDecl) -> list[Impl]:
        """Those of a trait, in the users' files and the library loaded so far."""


class Impl(Struct):
    generics: tuple[TypeDecl, ...]
    target: Type
    trait: Type


class Parameter(Struct, eq=False):
    name: str
    type: Type
    span: Span
    default: Function | None = None  # takes no parameters; calls in the tree have it filled in


class Step(Struct, eq=False):
    """The clauses of a `step fn`."""

    settled: bool = False
    within: Function | None = None  # takes no parameters and gives a Duration
    queue: str | None = None
    undo: Function | None = None  # a step that takes what is inside this one's Ok and Done


class Function(Struct, eq=False):
    """A function, method or step; or one made up for a default, a `within` or a constant."""

    name: str  # qualified, and unique in a program: "charge", "Order.run", "std.arrays.Array.map"
    module: str  # "" for the entry file
    span: Span  # of its name
    parameters: list[Parameter]  # `self` first, in a method
    result: Type
    generics: tuple[TypeDecl, ...] = ()  # its impl's (or Self and its trait's), then its own
    has_body: bool = True  # not a native, a step by a queue, or a trait's method without a default
    has_self: bool = False
    public: bool = False
    native: str | None = None
    world: bool = False  # a native that reaches the world
    step: Step | None = None
    trait: TypeDecl | None = None  # the trait that declares it, or whose method it implements
    reified: tuple[TypeDecl, ...] = ()  # those of `generics` that it needs when it runs

    def __repr__(self) -> str:
        return f"<fn {self.name}>"

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def in_library(self) -> bool:
        return self.module.startswith("std.")


class Flow(Struct, eq=False):
    struct: TypeDecl
    run: Function
    result: Type
    # By stage. Each is static, takes the old variables and gives a struct of the new ones.
    migrations: dict[str, Function] = {}


class Local(Struct, eq=False):
    """A variable or a parameter. Its name is in parentheses if the checker made it up."""

    name: str
    type: Type
    span: Span
    captured: bool = False
    assigned: bool = False  # after its declaration

    @property
    def boxed(self) -> bool:
        """Whether it lives in a Cell. Any other captured variable is captured by value."""
        return self.captured and self.assigned


class Body(Struct, eq=False):
    parameters: list[Local]
    value: Expr  # the function returns this, unless a Return comes first


# Expressions


class Expr(Struct, eq=False):
    span: Span
    type: Type


class Constant(Expr):
    value: int | float | bool | str | None


class Interpolate(Expr):
    """Evaluates the parts, then joins them as text: a String as it is, any other value shown."""

    parts: list[Expr]


class TypeValue(Expr):
    """A type as an argument of a native: the last one of `json.decode<T>`."""

    of: Type


class StepName(Expr):
    """A step's name as a String: the first argument of `flow.undo`, `replace` and `calls`."""

    step: Function


class Read(Expr):
    local: Local  # the expression's type is narrower than the local's where a test has shown it


class GetField(Expr):
    """A field of a struct, or an item of a tuple."""

    target: Expr
    index: int


class GetIndex(Expr):
    """`target[index]` on an array or a String, or on a Dict or a Map, which give null if absent."""

    target: Expr
    index: Expr


class Slice(Expr):
    """Of an array or a String."""

    target: Expr
    start: Expr | None
    end: Expr | None
    inclusive: bool


class MakeArray(Expr):
    items: list[Expr]


class MakeTuple(Expr):
    items: list[Expr]


class MakeDict(Expr):
    """A Dict or a Map, as its type says."""

    entries: list[tuple[Expr, Expr]]


class MakeRange(Expr):
    start: Expr
    end: Expr
    inclusive: bool


class MakeStruct(Expr):
    values: list[Expr]  # one for each field of `type.decl`, as declared


class MakeVariant(Expr):
    variant: Variant
    values: list[Expr]


class FunctionValue(Expr):
    """A function with a body, or a step, as a value. Natives and trait methods get a Lambda."""

    function: Function
    type_arguments: tuple[Type, ...] = ()


class Lambda(Expr):
    body: Body
    captures: list[Local]  # the variables from outside that it, or a lambda inside it, uses


class Call(Expr):
    """Of a function, a method (the receiver first), a native or a step."""

    function: Function
    arguments: list[Expr]
    callee_span: Span
    type_arguments: tuple[Type, ...] = ()  # one for each of `function.generics`


class Dispatch(Expr):
    """Of a trait's method, chosen by the run-time type of the first argument, or if static by Self.

    Never of `show`, `equals` or `compare`: those become Interpolate and Binary.
    """

    function: Function
    arguments: list[Expr]
    callee_span: Span
    type_arguments: tuple[Type, ...] = ()  # `Self` first


class CallValue(Expr):
    callee: Expr
    arguments: list[Expr]


class Unary(Expr):
    operator: Literal["-", "!", "~", "float"]  # "float" to a type parameter: only if it is Float
    operand: Expr


class Binary(Expr):
    """An operator on two Ints or two Floats; `+` and the comparisons also take two Strings.

    `==` and `!=` take any two values, and "compare" (which gives an Int, as `Ordered.compare`
    does) two of any ordered type. These three may call users' `equals` and `compare` methods.
    """

    operator: str  # + - * / % & | ^ << >> < <= > >= == != compare
    left: Expr
    right: Expr


class Logical(Expr):
    """Evaluates the operands in turn, until one decides."""

    operator: Literal["&&", "||", "??"]
    operands: list[Expr]


class Unwrap(Expr):
    """What is inside an optional or the Ok of a Result, as the operand's type says.

    Otherwise it fails (`e!`, and `e?` in main), or returns the null or the Err itself (`e?`).
    """

    operand: Expr
    returns: bool


class Widen(Expr):
    """The operand unchanged, going into a place whose type has Any or a trait where it has not."""

    operand: Expr


class Cast(Expr):
    """The operand, if it is of the expression's type; otherwise a failure."""

    operand: Expr


class Is(Expr):
    """Whether the subject matches.

    The pattern's variables are read only where it did. They belong to the statement that holds
    the test, or to the rest of its block if that is an If with `leaks` set.
    """

    subject: Expr
    pattern: Pattern


class If(Expr):
    branches: list[tuple[Expr, Expr]]  # the condition and body of the `if`, then of each `else if`
    otherwise: Expr | None  # None only if the type is Void
    leaks: bool = False  # `if !(e is P) { leave }`: later statements use the conditions' names


class Arm(Struct, eq=False):
    pattern: Pattern
    guard: Expr | None
    body: Expr


class Match(Expr):
    """Takes the first arm that fits. One always does, and the last has no guard."""

    subject: Expr
    arms: list[Arm]


class Wait(Expr):
    waitable: Expr


class WaitCase(Struct, eq=False):
    waitable: Expr
    gives: Type
    arms: list[Arm]  # complete, as those of a Match are


class WaitMatch(Expr):
    cases: list[WaitCase]


class Block(Expr):
    """A scope. The value of an expression among the statements is dropped."""

    statements: list[Statement | Expr]
    value: Expr | None  # None: null


# Statements


class Statement(Struct, eq=False):
    span: Span


class Let(Statement):
    """Declares the variables of a pattern that always matches: as a rule, one Bind."""

    value: Expr
    pattern: Pattern


class Assign(Statement):
    local: Local
    value: Expr


class SetField(Statement):
    target: Expr
    index: int
    value: Expr


class SetIndex(Statement):
    """On an array, a Dict or a Map."""

    target: Expr
    index: Expr
    value: Expr


class While(Statement):
    condition: Expr
    body: Block


class For(Statement):
    """Over an array or a Range. Each pass has its own variables."""

    over: Expr
    index: Local | None  # counts the passes from 0
    pattern: Pattern  # always matches
    body: Block


class Break(Statement):
    pass


class Continue(Statement):
    pass


class Return(Statement):
    value: Expr


class Defer(Statement):
    """Runs when the Block that holds it is left. No Return, Break or Continue leaves its body."""

    body: Block


class Stage(Statement):
    name: str
    variables: list[Local]  # the named ones in scope, oldest first, without `self`


# Patterns. Each may assume that the value is of the type it takes apart.


class Pattern(Struct, eq=False):
    span: Span


class Anything(Pattern):
    pass


class Bind(Pattern):
    local: Local


class Equals(Pattern):
    value: Expr  # a Constant (null included), or the Call that gives a larger constant


class Between(Pattern):
    low: Constant
    high: Constant
    inclusive: bool


class NotNull(Pattern):
    inner: Pattern


class OfType(Pattern):
    """Tests the type of a value that is an Any or of a trait's type, then matches `inner`."""

    type: Type
    inner: Pattern


class IsVariant(Pattern):
    variant: Variant
    fields: list[Pattern]  # one for each, as declared


class Parts(Pattern):
    """Takes apart a struct or a tuple."""

    type: Type
    fields: list[Pattern]  # one for each, as declared


class Either(Pattern):
    alternatives: list[Pattern]  # each binds the very same Locals
