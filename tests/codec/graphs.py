"""Compare two object graphs exactly, and change one at random as a running program might."""

import math

from qoqivm.vm.compare import freeze
from qoqivm.vm.fiber import Frame
from qoqivm.vm.snapshot.changes import LAST_TURN
from qoqivm.vm.types import Case, Declaration, Field
from qoqivm.vm.values import Cell, Closure, Map, Set, Struct, Variant, shape
from tests.codec.programs import INT, function, program

PAIR = shape("Pair", None, ("left", "right"))
SOME = shape("Maybe", "Some", ("0",))
RUN = function(0, 3, [(0, 0, 20), (1, 0, 20), (2, 0, 20)])
PROGRAM = program(
    {
        "Pair": Declaration("struct", fields=(Field("left", INT), Field("right", INT))),
        "Maybe": Declaration("enum", cases=(Case("Some", (Field("0", INT),)), Case("None", ()))),
    },
    [RUN, function(1, 3, [(0, 0, 20), (1, 3, 6), (2, 6, 9)])],
)
LOOK_ALIKES = [0, 1, 0.0, -0.0, 1.0, True, False, None, "", "1", "a\0b", math.nan, 2**63 - 1]


def parts(thing):
    kind = type(thing)
    if kind in (list, tuple):
        return None, thing
    if kind in (Struct, Variant):
        return thing.shape, thing.fields
    if kind is dict:
        return list(thing), thing.values()
    if kind is Map:
        return list(thing.entries), [part for pair in thing.entries.values() for part in pair]
    if kind is Set:
        return list(thing.entries), thing.entries.values()
    if kind is Cell:
        return None, [thing.value]
    if kind is Closure:
        return thing.function, thing.captured
    return (thing.function, thing.pc, len(thing.stack)), thing.slots + thing.stack


def assert_same(left, right):
    """The same types, bits, order and sharing."""
    twins, twins_back, pending = {}, {}, [(left, right)]
    while pending:
        left, right = pending.pop()
        assert type(left) is type(right)
        if type(left) is float:
            assert repr(left) == repr(right)
        elif left is None or type(left) in (int, bool, str, bytes):
            assert left == right
        elif id(left) in twins or id(right) in twins_back:
            assert twins.get(id(left)) is right
        else:
            twins[id(left)], twins_back[id(right)] = right, left
            (mark, ours), (their_mark, theirs) = parts(left), parts(right)
            assert mark == their_mark
            pending += zip(ours, theirs, strict=True)


class Mutator:
    """Changes what the roots lead to, and some things that they no longer do."""

    def __init__(self, random, roots, touched):
        self.random, self.roots, self.touched = random, roots, touched
        self.changed = set()
        self.things, self.texts = [], ["x" * 300]
        seen, pending = set(), list(roots.values())
        while pending:
            thing = pending.pop()
            if type(thing) is str and len(thing) > 200:
                self.texts.append(thing)
            elif type(thing) not in (int, float, bool, str, type(None)) and id(thing) not in seen:
                seen.add(id(thing))
                pending += parts(thing)[1]
                if type(thing) is not Frame and not any(thing is r for r in roots.values()):
                    self.things.append(thing)
        stacks = {id(root[1]) for root in roots.values()}
        self.things = [thing for thing in self.things if id(thing) not in stacks]

    def scalar(self):
        return self.random.choice([*LOOK_ALIKES, self.random.randrange(10**6)])

    def key(self, holder):
        number = self.random.randrange(120)
        text = f"k{number}" * (100 if number % 40 == 0 else 1)
        if type(holder) is dict:
            return text
        return self.random.choice([number, text, (number, True), Variant(SOME, (number,))])

    def value(self):
        pick = self.random.random()
        if pick < 0.5:
            return self.scalar()
        if pick < 0.7 and self.things:
            return self.random.choice(self.things)
        if pick < 0.78:
            self.texts.append(self.random.choice(self.texts) + "é" * self.random.randrange(200))
            return self.texts[-1]
        self.things.append(self.new())
        return self.things[-1]

    def new(self):
        random, value = self.random, self.value
        size = random.choice([0, 2, 60, 70, 150])
        kind = random.choice([list, list, dict, Map, Set, tuple, Struct, Variant, Cell, Closure])
        if kind is list:
            return [self.scalar() for _ in range(size)]
        if kind in (dict, Map, Set):
            holder = kind()
            for _ in range(size):
                self.put(holder, self.key(holder), self.scalar())
            return holder
        if kind is Struct:
            stranger = shape(f"Stranger{random.randrange(4)}", None, ("a", "b"))
            return Struct(random.choice([PAIR, stranger]), [value(), value()])
        if kind is Cell:
            return Cell(value())
        held = (value(),)
        return held if kind is tuple else kind(SOME if kind is Variant else RUN, held)

    def put(self, holder, key, value):
        if type(holder) is dict:
            holder[key] = value
        else:
            holder.entries[freeze(key)] = key if type(holder) is Set else (key, value)

    def touch(self, thing, key=None):
        if self.touched is not None:
            narrow = key is not None and self.random.random() < 0.75
            self.touched[(id(thing), key) if narrow else id(thing)] = thing

    def change(self):
        if self.random.random() < 0.2 or not self.things:
            return self.change_root()
        thing = self.random.choice(self.things)
        for _ in range(self.random.choice([1, 1, 2, 5, 30])):
            if type(thing) is list:
                self.change_array(thing)
            elif type(thing) in (dict, Map, Set):
                self.change_entries(thing)
            elif type(thing) is Struct:
                self.touch(thing)
                thing.fields[self.random.randrange(2)] = self.value()
            elif type(thing) is Cell:
                self.touch(thing)
                thing.value = self.value()
        return None

    def change_array(self, items):
        index = self.random.randrange(len(items)) if items else None
        how = self.random.choice(["set", "push", "pop", "shift", "insert", "remove", "twin"])
        if how == "push" or index is None:
            self.touch(items, -1)
            items.append(self.value())
        elif how == "pop":
            self.touch(items, len(items) - 1)
            items.pop()
        elif how in ("set", "twin"):
            self.touch(items, index)
            twin = how == "twin" and type(items[index]) in (list, dict)
            items[index] = items[index].copy() if twin else self.value()
        elif how == "insert":
            self.touch(items)
            items.insert(index, self.value())
        else:
            index = 0 if how == "shift" else index
            self.touch(items, (min(len(self.touched or ()), LAST_TURN), index))
            del items[index]

    def change_entries(self, holder):
        key, how = self.key(holder), self.random.choice(["set", "remove", "renew"])
        self.touch(holder, freeze(key))
        if how != "set":
            getattr(holder, "entries", holder).pop(freeze(key), None)
        if how != "remove":
            self.put(holder, key, self.value())

    def change_root(self):
        key = self.random.randrange(5)
        self.changed.add(key)
        how = self.random.choice(["remove", "renew", "run", "run", "run", "call", "return"])
        frames = self.roots[key][1] if key in self.roots else []
        if how in ("remove", "renew"):
            self.roots.pop(key, None)
        if how == "renew" or (how != "remove" and key not in self.roots):
            self.roots[key] = (self.value(), frames)
        if how == "return":
            del frames[-self.random.choice([1, 1, 20]) :]
        if frames:
            frames[-1].pc = self.random.randrange(20)
            frames[-1].slots[self.random.randrange(3)] = self.value()
            frames[-1].stack = [self.value() for _ in range(self.random.randrange(3))]
        for _ in range(self.random.choice([1, 1, 30]) if how == "call" else 0):
            frames.append(Frame(RUN, 1, [self.value(), 0, 0], []))
