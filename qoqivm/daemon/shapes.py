"""Read plain data as a record, refusing what does not fit in the words used for a flow's fields."""

import re
from typing import Any

import msgspec
from msgspec import inspect

from qoqivm.errors import Invalid
from qoqivm.vm.json.mismatch import Mismatch, expected, unknown


def read_as[T](plain: object, record: type[T], *, strict: bool = True) -> T:
    """Without `strict`, a text may spell a number or a truth value."""
    try:
        return msgspec.convert(plain, record, strict=strict)
    except msgspec.ValidationError as error:
        mismatch = _find_mismatch(plain, inspect.type_info(record), strict)
        raise Invalid(str(mismatch or re.sub(r"`\$\.?", "`", str(error)))) from None


def _find_mismatch(plain: Any, wanted: inspect.Type, strict: bool) -> Mismatch | None:
    """msgspec has refused it already. This walk is only for saying where and why."""
    parts: list[tuple[str | int, Any, inspect.Type]] = []
    match wanted:
        case inspect.UnionType(types=(first, inspect.NoneType())):
            return None if plain is None else _find_mismatch(plain, first, strict)
        case inspect.StructType() | inspect.DictType() if not isinstance(plain, dict):
            return expected("an object", plain)
        case inspect.StructType(fields=fields):
            types = {field.encode_name: field.type for field in fields}
            for stranger in (key for key in plain if key not in types):
                return unknown("key", stranger, types)
            for field in fields:
                if field.required and field.encode_name not in plain:
                    return Mismatch(f'"{field.encode_name}" is missing')
            parts = [(key, item, types[key]) for key, item in plain.items()]
        case inspect.DictType(value_type=each):
            parts = [(key, item, each) for key, item in plain.items()]
        case inspect.ListType(item_type=each):
            if not isinstance(plain, list):
                return expected("an array", plain)
            parts = [(index, item, each) for index, item in enumerate(plain)]
        case inspect.LiteralType(values=values) if plain not in values:
            return expected(f"one of {', '.join(map(str, values))}", plain)
        case inspect.StrType() if not isinstance(plain, str):
            return expected("a text", plain)
        case inspect.BoolType() if not isinstance(plain, bool):
            return expected("true or false", plain)
        case inspect.IntType() if type(plain) is not int and (strict or not str(plain).isdecimal()):
            return expected("a whole number", plain)
    for key, item, each in parts:
        if mismatch := _find_mismatch(item, each, strict):
            return mismatch.inside(key)
    return None
