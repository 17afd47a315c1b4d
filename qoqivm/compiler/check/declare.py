"""Make the symbols of one module.

This takes two passes, so that declarations may come in any order and modules may import each
other: `declare_names` needs no other module, and `declare_members` only their names.
"""

from collections.abc import Sequence

from qoqivm.compiler.check.signatures import (
    enter_parameters,
    make_parameters,
    refuse_repeats,
    repeated,
    resolve,
    resolve_trait,
    sign,
)
from qoqivm.compiler.check.symbols import Const, Impl, Import, Module, Routine, Scope
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import UNKNOWN, VOID, Field, Kind, Type, TypeDecl, Variant

TypeNode = nodes.StructDecl | nodes.EnumDecl | nodes.TraitDecl


def declare_names(module: Module) -> None:
    first: dict[str, Span] = {}
    for node in module.tree.declarations:
        if isinstance(node, nodes.Impl):
            continue
        name = node.name.text
        if name in first:
            repeated(module.universe, node.name, first[name], "something")
            continue
        first[name] = node.name.span
        if isinstance(node, nodes.Function):
            module.names[name] = _routine(node, module.qualify(name), Scope(module))
        elif isinstance(node, nodes.ConstDecl):
            module.names[name] = Const(node, module)
        else:
            module.names[name] = _type(module, node)
        if node.public:
            module.public.add(name)
    for statement in module.tree.imports:
        _import(module, statement)


def _import(module: Module, node: nodes.Import) -> None:
    source = ".".join(name.text for name in node.path)
    if node.names is None:
        entries = [Import(node.alias or node.path[-1], source, None)]
    else:
        entries = [Import(name, source, name.text) for name in node.names]
    for entry in entries:
        first = module.imports.setdefault(entry.name.text, entry)
        if (first.module, first.member) != (entry.module, entry.member):
            repeated(module.universe, entry.name, first.name.span, "an import")


def _type(module: Module, node: TypeNode) -> TypeDecl:
    if isinstance(node, nodes.StructDecl):
        kind = Kind.NATIVE if node.native else Kind.STRUCT
    else:
        kind = Kind.ENUM if isinstance(node, nodes.EnumDecl) else Kind.TRAIT
    decl = TypeDecl(kind, module.qualify(node.name.text), module.name, node.name.span)
    decl.parameters = make_parameters(node.type_parameters)
    if not module.name and decl.name in _RESERVED_TYPE_NAMES:
        # Stored programs and values name types by text, and these texts are taken.
        decl.name = f"(entry).{decl.name}"
    if isinstance(node, nodes.EnumDecl):
        refuse_repeats(module.universe, (variant.name for variant in node.variants), "a variant")
        for variant in node.variants:
            name = variant.name
            decl.variants.setdefault(name.text, Variant(name.text, decl, name.span))
        for name_text, made in decl.variants.items():
            module.variants.setdefault(name_text, []).append(made)
    module.universe.types.append(decl)
    return decl


_RESERVED_TYPE_NAMES = frozenset(
    "Int Float Bool String Void Any Never Optional Array Dict Set Map Tuple Fn".split()  # noqa: SIM905
)


def _routine(
    node: nodes.Function, name: str, scope: Scope, generics: tuple[TypeDecl, ...] = ()
) -> Routine:
    module = scope.module
    routine = Routine(
        name,
        module.name,
        node.name.span,
        parameters=[],
        result=VOID,
        generics=generics,
        has_body=node.body is not None,
        has_self="Self" in scope.types and not (node.static or node.migrate),
        public=node.public,
        native=node.native,
        world=node.world,
        scope=scope,
        node=node,
    )
    return module.universe.add(routine)


def declare_members(module: Module) -> None:
    """Read the fields of a module's structs and variants, and the methods of its traits."""
    for node in module.tree.declarations:
        if not isinstance(node, TypeNode):
            continue
        decl = module.names[node.name.text]
        if not isinstance(decl, TypeDecl) or decl.span != node.name.span:
            continue  # a second declaration of one name
        outer = Scope(module, {"Self": decl.type})
        scope = enter_parameters(outer, node.type_parameters, decl.parameters)
        if isinstance(node, nodes.StructDecl):
            decl.fields = {field.name: field for field in _fields(decl.name, scope, node.fields)}
        elif isinstance(node, nodes.EnumDecl):
            for variant in node.variants:
                _variant(decl.variants[variant.name.text], scope, variant)
        else:
            _trait(decl, scope, node)


def _fields(owner: str, scope: Scope, written: Sequence[nodes.Field]) -> list[Field]:
    universe = scope.module.universe
    refuse_repeats(universe, (node.name for node in written), "a field")
    fields = []
    for node in written:
        field = Field(node.name.text, resolve(scope, node.type), node.span, private=node.private)
        if node.default is not None:
            name = f"{owner}.(default of {field.name})"
            field.default = universe.add_value(name, field.type, node.default, scope)
        fields.append(field)
    return fields


def _variant(variant: Variant, scope: Scope, node: nodes.Variant) -> None:
    if node.fields is not None:
        variant.fields = _fields(f"{variant.enum.name}.{variant.name}", scope, node.fields)
    else:
        items = enumerate(node.items or ())
        variant.fields = [Field(str(at), resolve(scope, item), item.span) for at, item in items]


def _trait(decl: TypeDecl, outer: Scope, node: nodes.TraitDecl) -> None:
    implementer = TypeDecl(Kind.PARAMETER, "Self", span=decl.span)
    implementer.bounds = [decl.type]
    scope = Scope(outer.module, outer.types | {"Self": Type(implementer)})
    refuse_repeats(scope.module.universe, (method.name for method in node.methods), "a method")
    for method in node.methods:
        name = method.name.text
        routine = _routine(method, f"{decl.name}.{name}", scope, (implementer, *decl.parameters))
        routine.trait, routine.public = decl, True
        decl.methods.setdefault(name, sign(routine))


def declare_impls(module: Module) -> None:
    """Read a module's impls. The members of the types and traits they name must be known."""
    for node in module.tree.declarations:
        if isinstance(node, nodes.Impl):
            impl = _impl(module, node)
            if impl.target != UNKNOWN:
                module.universe.impls.setdefault(impl.target.decl, []).append(impl)


def _impl(module: Module, node: nodes.Impl) -> Impl:
    generics = make_parameters(node.type_parameters)
    scope = enter_parameters(Scope(module), node.type_parameters, generics)
    target = resolve(scope, node.target)
    if target.decl.kind is Kind.PARAMETER:
        target = module.universe.report(
            Code.BAD_IMPL,
            node.target.span,
            "an impl is for one type, not for every type",
            suggestion="write a generic function, or a trait with a default method",
        )
    _inherit_bounds(target, generics)
    scope.types["Self"] = target
    trait = resolve_trait(scope, node.trait) if node.trait else None
    impl = Impl(node, scope, generics, target, trait)
    decl = target.decl
    ours = decl.kind is not Kind.BUILTIN and module.universe.modules.get(decl.module) is module
    owner = decl.name if ours else module.qualify(decl.short_name if generics else str(target))
    refuse_repeats(module.universe, (method.name for method in node.methods), "a method")
    for method in node.methods:
        name = method.name.text
        routine = _routine(method, f"{owner}.{name}", scope, generics)
        if trait is not None and name in trait.decl.methods:
            routine.trait, routine.public = trait.decl, True
        impl.methods.setdefault(name, routine)
    return impl


def _inherit_bounds(target: Type, generics: tuple[TypeDecl, ...]) -> None:
    """Every `Tree<T>` that exists has met the bounds of `struct Tree`, so its impls may too."""
    bindings = target.bindings()
    for parameter, argument in bindings.items():
        if argument.decl in generics:
            inherited = (bound.substitute(bindings) for bound in parameter.bounds)
            argument.decl.bounds += [b for b in inherited if b not in argument.decl.bounds]
