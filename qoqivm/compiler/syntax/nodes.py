"""The syntax tree: a program as it was written, with no name resolved.

Nodes compare and hash by identity, so later passes can key tables by them. Parentheses
leave no node.

Invariant: a tree nests at most `MAX_DEPTH` nodes deep, not counting the steps that `inner`
takes. Those make chains (`a + b + c`, `a.f().g()`) of up to `MAX_CHAIN` links, which a pass
must follow with a loop. A run of `else if` is one flat node.
"""

from msgspec import Struct

from qoqivm.compiler.source import Source, Span

# Room for the 200 levels of brackets that a file may have, at a few nodes for each.
MAX_DEPTH = 1000
MAX_CHAIN = 2000


class Node(Struct, eq=False):
    span: Span


class Name(Node):
    """An identifier: as an expression, and wherever something is named."""

    text: str


# Types


class NamedType(Node):
    """`Int`, `Self`, `Dict<V>`, `sql.Error`."""

    path: list[Name]
    arguments: list[Type]


class OptionalType(Node):
    inner: Type


class ArrayType(Node):
    item: Type


class TupleType(Node):
    items: list[Type]  # Two or more.


class FunctionType(Node):
    parameters: list[Type]
    result: Type | None


# Patterns


class WildcardPattern(Node):
    pass


class LiteralPattern(Node):
    value: int | float | str | bool | None


class RangePattern(Node):
    """`1..5`, `1..=LIMIT`. An end is a literal or the name of a constant."""

    low: LiteralPattern | NamePattern
    high: LiteralPattern | NamePattern
    inclusive: bool


class NamePattern(Node):
    """`x`, `LIMIT`, `Shape.Empty`, `Int`: a new name, a constant, a variant or a type."""

    path: list[Name]


class VariantPattern(Node):
    """`Ok(x)`, `Shape.Rect(w, _)`."""

    path: list[Name]
    items: list[Pattern]


class FieldPattern(Node):
    name: Name
    pattern: Pattern  # A lone `y` is given as `y: y`.


class StructPattern(Node):
    """`Point { x: 0, y }`, for a struct or a variant. Fields left out match anything."""

    path: list[Name]
    fields: list[FieldPattern]


class TuplePattern(Node):
    items: list[Pattern]


class TypePattern(Node):
    """A type that is more than a path: `[Int]`, `Dict<Int>`."""

    type: Type


class OrPattern(Node):
    alternatives: list[Pattern]


# Expressions


class Literal(Node):
    """A number, a string, a Bool or null. A minus sign before a lone number is part of it."""

    value: int | float | str | bool | None


class Interpolation(Node):
    parts: list[str | Expr]


class ArrayLiteral(Node):
    items: list[Expr]


class TupleLiteral(Node):
    items: list[Expr]  # Two or more.


class DictLiteral(Node):
    entries: list[tuple[Expr, Expr]]


class FieldValue(Node):
    name: Name
    value: Expr  # A lone `a` is given as `a: a`.


class StructLiteral(Node):
    """`S { a: 1 }`, for a struct or a variant."""

    type: NamedType
    fields: list[FieldValue]


class Member(Node):
    """`target.name` or `target?.name`; also a step of a path. `pair.0` has the name "0"."""

    target: Expr
    name: Name
    optional: bool


class Specialized(Node):
    """A Name or a Member with type arguments: `flow.inbox<Verdict>`, `Box<Int>`."""

    target: Expr
    arguments: list[Type]


class Call(Node):
    target: Expr
    arguments: list[Expr]


class Index(Node):
    target: Expr
    index: Expr


class Slice(Node):
    target: Expr
    low: Expr | None
    high: Expr | None
    inclusive: bool


class Try(Node):
    """`target?`"""

    target: Expr


class Force(Node):
    """`target!`"""

    target: Expr


class Unary(Node):
    operator: str  # - ! ~
    operand: Expr


class Binary(Node):
    """Any infix operator, as written: also `&&`, `||`, `??`, `|>`, `..` and `..=`."""

    operator: str
    left: Expr
    right: Expr
    operator_span: Span


class Is(Node):
    value: Expr
    pattern: Pattern


class As(Node):
    value: Expr
    type: Type


class Wait(Node):
    waitable: Expr


class Parameter(Node):
    name: Name
    type: Type | None  # None only in a Lambda.
    default: Expr | None


class Lambda(Node):
    """`x -> e`, `(a, b) -> { }`, or with `explicit`, `fn(x: Int) -> Int { }`."""

    parameters: list[Parameter]
    result: Type | None
    body: Expr
    explicit: bool


class Block(Node):
    """`{ statements value }`, where `value` is a last expression with no `;` after it.

    An If, Match, WaitMatch or Block that comes last is always put in `value`, so where the
    block is not used as a value, `value` is one more statement.
    """

    statements: list[Statement]
    value: Expr | None


class Branch(Node):
    condition: Expr
    body: Block


class If(Node):
    branches: list[Branch]  # The `if`, then each `else if`.
    otherwise: Block | None


class Case(Node):
    """`default:` has a WildcardPattern. A body that is one statement is put in a Block."""

    pattern: Pattern
    guard: Expr | None
    body: Expr


class Match(Node):
    subject: Expr
    cases: list[Case]


class WaitCase(Node):
    """`case let x = w:` has a binding, `case w is P:` a pattern, `case w:` neither."""

    waitable: Expr
    binding: Binding | None
    pattern: Pattern | None
    guard: Expr | None
    body: Expr


class WaitMatch(Node):
    cases: list[WaitCase]


# Statements


class TupleBinding(Node):
    items: list[Binding]


class Let(Node):
    binding: Binding
    type: Type | None
    value: Expr
    constant: bool


class Assign(Node):
    """`operator` is None for `=` and "+" for `+=`. `x++` is given as `x += 1`."""

    target: Name | Member | Index
    operator: str | None
    value: Expr


class ExprStatement(Node):
    value: Expr


class While(Node):
    condition: Expr
    body: Block


class For(Node):
    counter: Name | None  # The `i` of `for i, x in e`.
    binding: Binding
    iterable: Expr
    body: Block


class Break(Node):
    pass


class Continue(Node):
    pass


class Return(Node):
    value: Expr | None


class Defer(Node):
    body: Block  # One statement is put in a Block.


class Stage(Node):
    name: Name


# Declarations


class TypeParameter(Node):
    name: Name
    bounds: list[NamedType]


class Function(Node):
    """A function, step or method. Only natives, steps `by` a queue and traits' lack a body."""

    name: Name
    type_parameters: list[TypeParameter]
    parameters: list[Parameter]
    result: Type | None
    body: Block | None
    within: Expr | None = None
    queue: Name | None = None
    undo: list[Name] | None = None  # A path.
    native: str | None = None  # The native's name.
    public: bool = False
    step: bool = False
    static: bool = False
    migrate: bool = False
    world: bool = False


class Field(Node):
    name: Name
    type: Type
    default: Expr | None
    private: bool


class StructDecl(Node):
    name: Name
    type_parameters: list[TypeParameter]
    fields: list[Field]
    public: bool = False
    native: bool = False


class Variant(Node):
    """`A` has neither items nor fields, `B(Int)` has items, `C { x: Int }` fields."""

    name: Name
    items: list[Type] | None
    fields: list[Field] | None


class EnumDecl(Node):
    name: Name
    type_parameters: list[TypeParameter]
    variants: list[Variant]
    public: bool = False


class TraitDecl(Node):
    name: Name
    type_parameters: list[TypeParameter]
    methods: list[Function]
    public: bool = False


class Impl(Node):
    type_parameters: list[TypeParameter]
    trait: NamedType | None
    target: Type
    methods: list[Function]


class ConstDecl(Node):
    name: Name
    type: Type | None
    value: Expr
    public: bool = False


class Import(Node):
    """`import a.b;`, `import a.b as alias;` or `import a.b.{names};`."""

    path: list[Name]
    alias: Name | None
    names: list[Name] | None


class Module(Struct, eq=False):
    source: Source
    imports: list[Import]
    declarations: list[Declaration]


Type = NamedType | OptionalType | ArrayType | TupleType | FunctionType
Pattern = (
    WildcardPattern | LiteralPattern | RangePattern | NamePattern | VariantPattern
    | StructPattern | TuplePattern | TypePattern | OrPattern
)  # fmt: skip
Expr = (
    Name | Literal | Interpolation | ArrayLiteral | TupleLiteral | DictLiteral | StructLiteral
    | Member | Specialized | Call | Index | Slice | Try | Force | Unary | Binary | Is | As
    | Wait | Lambda | Block | If | Match | WaitMatch
)  # fmt: skip
Binding = Name | TupleBinding  # The name "_" binds nothing.
Statement = Let | Assign | ExprStatement | While | For | Break | Continue | Return | Defer | Stage
Declaration = Function | StructDecl | EnumDecl | TraitDecl | Impl | ConstDecl


def inner(node: Node) -> Expr | None:
    """The link before `node` in a chain, or None if it is no link."""
    if isinstance(node, Binary):
        return node.left
    if isinstance(node, (Member, Call, Specialized, Index, Slice, Try, Force)):
        return node.target
    return None
