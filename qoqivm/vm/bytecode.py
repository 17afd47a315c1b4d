"""Turn a program into bytes, and back.

One program always gives the same bytes, and only a verified program goes in or comes out.
Layout: spec/bytecode.md.
"""

import struct
import zlib

import cbor2
import msgspec

from qoqivm.vm.program import Program
from qoqivm.vm.types import Type
from qoqivm.vm.values import Shape, Value, shape
from qoqivm.vm.verify import BytecodeError, verify

__all__ = ["FORMAT", "BytecodeError", "dump", "load"]

FORMAT = 1
_MAGIC = b"QOQI"
_HEADER = struct.Struct(">4sHI")  # the magic, the format, and the CRC-32 of what follows


def dump(program: Program) -> bytes:
    verify(program)
    constants = [_stored(constant) for constant in program.constants]
    plain = msgspec.to_builtins(
        msgspec.structs.replace(program, constants=constants), builtin_types=(bytes,)
    )
    body = cbor2.dumps(plain, string_referencing=True)
    return _HEADER.pack(_MAGIC, FORMAT, zlib.crc32(body)) + body


def load(data: bytes) -> Program:
    """Raises BytecodeError for anything but a whole program of a format that this release knows."""
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise BytecodeError("this is not qoqivm bytecode")
    _, number, checksum = _HEADER.unpack_from(data)
    if number != FORMAT:
        raise BytecodeError(f"the bytecode has format {number}; this release reads format {FORMAT}")
    body = data[_HEADER.size :]
    if zlib.crc32(body) != checksum:
        raise BytecodeError("the bytecode is damaged: its checksum does not match")
    try:
        program = msgspec.convert(cbor2.loads(body), Program, builtin_types=(bytes,))
        program.constants = [_revived(constant) for constant in program.constants]
    except (cbor2.CBORError, msgspec.ValidationError) as error:
        raise BytecodeError(f"the bytecode is damaged: {error}") from error
    verify(program)
    return program


def _stored(constant: Value) -> object:
    if type(constant) is Shape:
        return {"shape": (constant.type_name, constant.variant, constant.fields)}
    return {"type": constant} if type(constant) is Type else constant


def _revived(stored: object) -> Value:
    match stored:
        case {"shape": layout}:
            return shape(*msgspec.convert(layout, tuple[str, str | None, tuple[str, ...]]))
        case {"type": written}:
            return msgspec.convert(written, Type)
    return stored
