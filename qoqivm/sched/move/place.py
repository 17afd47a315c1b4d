"""All that deciding a move needs to know of an instance: where it stands, and the kinds it holds.

It leaves out every value and count, so a hundred thousand sleepers have a handful of places.
The encoded form is stored beside each instance. A later release may only add fields to its end.
"""

from msgspec import Struct, msgpack

from qoqivm.sched.move.heap import holders
from qoqivm.sched.roots import HEADER
from qoqivm.sched.task import MAIN
from qoqivm.vm import values
from qoqivm.vm.fiber import Frame
from qoqivm.vm.program import Program
from qoqivm.vm.snapshot import Roots
from qoqivm.vm.snapshot.layout import catalog_of

_LAST_TASK, _UNDOS = 2, 6  # in a header, which is cut short while they have their first values


class Place(Struct, frozen=True, array_like=True, omit_defaults=True):
    frames: tuple[tuple[int, int], ...] = ()  # a function and its pc; none before the first turn
    shapes: tuple[int, ...] = ()  # held, as the snapshot's catalog numbers them
    steps: tuple[str, ...] = ()  # under way, or noted as undos
    closures: tuple[int, ...] = ()  # the functions of the function values that it holds
    tasks_ended: bool = False
    failed_at: tuple[str, int] | None = None  # the file and line, if a failure has stopped it

    def encode(self) -> bytes:
        return msgpack.encode(self)

    @staticmethod
    def decode(data: bytes) -> Place:
        return msgpack.decode(data, type=Place)


def place_of(roots: Roots, program: Program, failed_at: tuple[str, int] | None = None) -> Place:
    catalog = catalog_of(program)

    def kept(frame: Frame) -> list[values.Value]:
        slots = frame.slots
        return [slots[s] for s in catalog.kept_slots(frame.function, frame.pc)] + frame.stack

    frames, shapes, closures = set(), set(), set()
    for thing in holders(roots.values(), kept):
        kind = type(thing)
        if kind is values.Struct or kind is values.Variant:
            shapes.add(thing.shape)
        elif kind is Frame:
            frames.add((thing.function.index, thing.pc))
        elif kind is values.Closure:
            closures.add(thing.function.index)
    header = roots[HEADER]
    last_task, undos = (header[_LAST_TASK], header[_UNDOS]) if header[_UNDOS:] else (MAIN, ())
    steps = {root[0] for key, root in roots.items() if key < 0} | {name for name, _ in undos}
    declared = (each for each in shapes - {values.INBOX} if each.type_name in program.types)
    return Place(
        tuple(sorted(frames)),
        tuple(sorted(catalog.kinds[each] for each in declared if each in catalog.kinds)),
        tuple(sorted(steps)),
        tuple(sorted(closures)),
        sum(key > MAIN for key in roots) < last_task - MAIN,
        failed_at,
    )
