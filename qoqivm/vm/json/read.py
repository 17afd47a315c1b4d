"""Plain data to values, against a declared type.

Each type's reader is built once for its program. A struct or an enum finds the readers of its
fields on first use, so a type may hold itself.
"""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

from qoqivm.vm.conformance import spell
from qoqivm.vm.json import containers, scalars
from qoqivm.vm.json.classes import Member, Record
from qoqivm.vm.json.containers import JSON, Options, Reader, opened
from qoqivm.vm.json.mismatch import Mismatch, expected, unknown
from qoqivm.vm.json.python import outermost, stand_in
from qoqivm.vm.program import Program
from qoqivm.vm.types import Case, Field, Type
from qoqivm.vm.values import DATE, DURATION, INBOX, Shape, Struct, Value, Variant, shape

_MISSING = sentinel("_MISSING")
_FIXED: dict[str, Reader] = {
    "Int": scalars.read_int,
    "Float": scalars.read_float,
    "Bool": scalars.read_bool,
    "String": scalars.read_string,
    "Void": scalars.read_void,
    "Any": containers.untyped_reader(as_json=False),
    JSON: containers.untyped_reader(as_json=True),
    DURATION.type_name: scalars.read_duration,
    DATE.type_name: scalars.read_date,
}
_GENERIC: dict[str, Callable[..., Reader]] = {
    "Array": containers.array_reader,
    "Dict": containers.dict_reader,
    "Set": containers.set_reader,
    "Map": containers.map_reader,
    "Tuple": lambda what, *readers: containers.tuple_reader(what, list(readers)),
    "Optional": lambda _, read: containers.optional_reader(read),
}


def from_plain(
    plain: object,
    type: Type,
    program: Program,
    default: Callable[[int], Value],
    *,
    skip_unknown: bool = False,
    path: str = "",
) -> Value:
    """A new value of `type`. `default` runs a function of the program, given its index."""
    try:
        return _readers_of(program)[type](plain, Options(default, skip_unknown), 0)
    except Mismatch as error:
        raise error.under(path) from None


class _Readers(dict[Type, Reader]):
    def __init__(self, program: Program) -> None:
        self.declarations = program.types

    def __missing__(self, type: Type) -> Reader:
        reader = self[type] = self._build(type)
        return reader

    def _build(self, type: Type) -> Reader:
        if type.name in _FIXED or type.name.startswith("$"):
            return _FIXED.get(type.name, _FIXED["Any"])
        if type.name in _GENERIC:
            return _GENERIC[type.name](spell(type), *(self[arg] for arg in type.args))
        declared = self.declarations.get(type.name)
        if declared and declared.kind == "struct":
            return _Record(self, type, None, declared.fields).read_struct
        if declared and declared.kind == "enum":
            return _Choice(self, type, declared.cases).read

        def refuse(*_: object) -> Value:
            raise Mismatch(f"{spell(type)} is not data, so it cannot be given from outside")

        return refuse


@lru_cache(maxsize=64)
def _readers_of(program: Program) -> _Readers:
    return _Readers(program)


class _Record:
    """Reads the fields of a struct, or of one variant."""

    def __init__(
        self, readers: _Readers, type: Type, variant: str | None, fields: tuple[Field, ...]
    ) -> None:
        self.readers = readers
        self.what = variant or spell(type)
        self.shape: Shape = shape(type.name, variant, tuple(field.name for field in fields))
        self.fields = [Field(f.name, f.type.bind(type.args), f.default) for f in fields]
        self.names = dict.fromkeys(f.name for f in self.fields if f.type.name != INBOX.type_name)

    @cached_property
    def plan(self) -> list[tuple[str, Reader, Field]]:
        return [(field.name, self.readers[field.type], field) for field in self.fields]

    @cached_property
    def read_positional(self) -> Reader:
        readers = [read for _, read, _ in self.plan]
        what = f"({', '.join(spell(field.type) for field in self.fields)})"
        return readers[0] if len(readers) == 1 else containers.tuple_reader(what, readers)

    def read_struct(self, plain: Any, options: Options, depth: int) -> Struct:
        return Struct(self.shape, self.read_named(plain, options, depth))

    def read_variant(self, plain: Any, options: Options, depth: int) -> Variant:
        if not self.fields and plain in (None, [], {}):
            return Variant(self.shape)
        if not self.shape.positional:
            return Variant(self.shape, tuple(self.read_named(plain, options, depth)))
        values = self.read_positional(plain, options, depth)
        return Variant(self.shape, (values,) if len(self.fields) == 1 else values)

    def read_named(self, plain: Any, options: Options, depth: int) -> list[Value]:
        if type(plain) is not dict and isinstance(known := stand_in(plain), Record):
            plain = self._as_declared(known)
        given = opened(plain, dict, self.what, depth)
        if not given.keys() <= self.names.keys():
            given = self._known_part(given, options)
        values = []
        for name, read, field in self.plan:
            item = given.get(name, _MISSING)
            try:
                if item is _MISSING:
                    values.append(_absent(field, options))
                else:
                    values.append(read(item, options, depth + 1))
            except Mismatch as error:
                raise error.inside(name) from None
        return values

    def _as_declared(self, record: Record) -> dict[str, Any]:
        """Its fields, with `unit_cents` as `unitCents`."""
        if record.keys() <= self.names.keys():
            return dict(record)
        absent = {loosely(name): name for name in self.names if name not in record}
        return {
            name if name in self.names else absent.pop(loosely(name), name): item
            for name, item in record.items()
        }

    def _known_part(self, given: dict[Any, Any], options: Options) -> dict[str, Any]:
        if options.skip_unknown:
            return {name: given[name] for name in self.names if name in given}
        stranger = next(name for name in given if name not in self.names)
        if stranger in self.shape.fields:
            raise Mismatch("this is an inbox: send it messages instead").inside(stranger)
        raise unknown("field", stranger, self.names)


def loosely(name: str) -> str:
    """What a declared name and Python's name for it have in common."""
    return name.replace("_", "").lower()


def _absent(field: Field, options: Options) -> Value:
    if field.default is not None:
        return options.default(field.default)
    if field.type.name in ("Optional", "Void", INBOX.type_name):
        return None
    raise Mismatch(f"expected {spell(field.type)}, but the field is missing")


class _Choice:
    """Reads an enum: a variant's name, or an object whose one key is that name."""

    def __init__(self, readers: _Readers, type: Type, cases: tuple[Case, ...]) -> None:
        self.what = spell(type)
        self.variants = {c.name: _Record(readers, type, c.name, c.fields) for c in cases}

    def read(self, given: Any, options: Options, depth: int) -> Variant:
        plain = given if type(given) in (str, dict) else self._from_python(given)
        if type(plain) is str:
            variant = self._variant(plain)
            if variant.fields:
                raise expected(f'{{"{plain}": ...}}', plain, "this variant holds values")
            return Variant(variant.shape)
        if type(plain) is not dict or len(plain) != 1:
            raise expected(self.what, given, f"its variants: {', '.join(self.variants)}")
        ((name, held),) = opened(plain, dict, "", depth).items()
        variant = self._variant(name)
        try:
            return variant.read_variant(held, options, depth + 1)
        except Mismatch as error:
            raise error.inside(name) from None

    def _variant(self, name: object) -> _Record:
        if not isinstance(name, str) or name not in self.variants:
            raise unknown(f"variant of {self.what}", name, self.variants)
        return self.variants[name]

    def _from_python(self, given: Any) -> Any:
        """A Python enum's member, or an object whose class is named as a variant is."""
        known = stand_in(given)
        if isinstance(known, Member):
            if known.plain in self.variants:
                return known.plain
            spelled = loosely(known.name)
            return next((name for name in self.variants if loosely(name) == spelled), known.name)
        if known is None:
            return outermost(given)
        if known.name not in self.variants:  # a model of the JSON form, or else the wrong class
            return dict(known) if known.keys() & self.variants.keys() else known.name
        if not self.variants[known.name].shape.positional:
            return {known.name: known}
        values = list(known.values())
        return {known.name: values[0] if len(values) == 1 else values}
