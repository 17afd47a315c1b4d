"""Generate flows. Every call and wait has a label of its own, under which the flow notes what came.

The first letter of a label says what it is: a Step, a Message, a Child, a Post to another
instance, or a Debt that the flow itself noted an undo for.
"""

import hashlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from random import Random

from qoqivm.sources import compile_sources
from qoqivm.vm import bytecode
from qoqivm.vm.program import Program

ENTRY = "generated.qi"
MAIN_FLOWS = [f"Main{number}" for number in range(6)]
_CHILD_FLOWS = ["Leaf0", "Leaf1", "Middle"]  # each may start those before it
_PRELUDE = Path(__file__).with_name("prelude.qi").read_text()
_SETTLED_STEPS = ["once", "wire", "queuedOnce"]
_PLAIN_STEPS = ["quick", "quick", "slow", "retrying", "book", "reserve", "record", "queued"]


class _Flow:
    def __init__(self, random: Random, children: list[str]) -> None:
        self._random, self._children = random, children
        self._sites = 0
        self._indexes: list[str] = []  # of the loops that the statement stands in
        self._in_task = False

    def statements(self, count: int, depth: int) -> list[str]:
        kinds = [self.step] * 6 + [self.sleep, self.debt, self.debt, self.post]
        kinds += [self.child] * 2 if self._children else []
        if not self._in_task:
            kinds += [self.race, self.race, self.poll, self.listen, self.sore]
        if depth:
            kinds += [self.tasks, self.abandon, self.map, self.channel, self.loop]
        return [self._random.choice(kinds)(depth - 1) for _ in range(count)]

    def _label(self, kind: str) -> str:
        self._sites += 1
        return f'"{kind}{self._sites}{"".join(f".${{{i}}}" for i in self._indexes)}"'

    def _name(self) -> str:
        self._sites += 1
        return f"v{self._sites}"

    def _timer(self) -> str:
        return f"time.after({self._random.choice([0, 5, 40, 200, 700])}.milliseconds())"

    def _block(self, depth: int, index: str | None = None, in_task: bool = True) -> str:
        outer = self._indexes, self._in_task
        self._indexes = [*self._indexes, index] if index else self._indexes
        self._in_task |= in_task
        statements = self.statements(self._random.randint(1, 2), depth)
        self._indexes, self._in_task = outer
        return "{\n" + "\n".join(statements) + "\n}"

    def step(self, depth: int) -> str:
        label, step = self._label("s"), self._random.choice(_SETTLED_STEPS + _PLAIN_STEPS)
        call = f"{step}({label}, d.text())"
        return f"d.note({label}, {f'settled({call})' if step in _SETTLED_STEPS else call});"

    def sleep(self, depth: int) -> str:
        return f"wait {self._timer()};"

    def debt(self, depth: int) -> str:
        return f'd.owe({self._label("d")}, "noted");'

    def post(self, depth: int) -> str:
        label = self._label("p")
        sent = f'flow.send(self.peer, "mail", flow.name() + ":" + {label})'
        return f"d.note({label}, toString({sent}.isOk()));"

    def child(self, depth: int) -> str:
        label, child = self._label("c"), self._name()
        flow = f"{self._random.choice(self._children)} {{ peer: self.peer }}"
        start = f'let {child} = flow.start(flow.name() + "/" + {label}, {flow});'
        heard = f"d.note({label}, ending(wait {child}));"
        raced = f"case let end = {child}: d.note({label}, ending(end)); case {self._timer()}: {{ }}"
        joined = f"wait flow.join([{child}.name()]);"
        return start + self._random.choice([heard, heard, f"wait match {{ {raced} }}", joined, ""])

    def race(self, depth: int) -> str:
        label, end = self._label("m"), self._name()
        return f"""let {end} = time.now() + {self._random.choice([20, 300, 1500])};
            wait match {{
                case let message = self.mail.receive(): d.owe({label}, "${{message}}@${{{end}}}");
                case time.until({end}): d.note({label}, "@${{{end}}}");
            }}"""

    def poll(self, depth: int) -> str:
        return f'd.owe({self._label("m")}, (self.mail.poll() ?? "") + "@");'

    def listen(self, depth: int) -> str:
        cancelled = "case flow.cancelled(): { return Err(d.text()); }"
        return f"wait match {{ {cancelled} case {self._timer()}: {{ }} }}"

    def sore(self, depth: int) -> str:
        """A failure of the flow's own, which is gone when it is resumed later."""
        return 'if time.now() < self.soreUntil { panic("as ordered"); }'

    def tasks(self, depth: int) -> str:
        started = ", ".join(f"task.run(() -> {self._block(depth)})" for _ in range(2))
        return f"(wait task.all([{started}]))!;"

    def abandon(self, depth: int) -> str:
        job = self._name()
        return f"""let {job} = task.run(() -> {self._block(depth)});
            wait match {{ case {job}: {{ }} case {self._timer()}: {{ }} }}
            {self._random.choice([f"{job}.cancel();", ""])}"""

    def map(self, depth: int) -> str:
        item = self._name()
        work = f"fn({item}: Int) -> Int {{ {self._block(0, item)} return {item}; }}"
        return f"(wait task.map([0, 1, 2], {work}, {self._random.randrange(3)}))!;"

    def channel(self, depth: int) -> str:
        pipe, item = self._name(), self._name()
        return f"""let {pipe} = task.channel<Int>({self._random.randrange(2)});
            task.run(() -> {{
                for {item} in 0..2 {{ {self._block(0, item)} wait {pipe}.send({item}); }}
                {pipe}.close();
            }});
            {pipe}.each(fn({item}: Int) {self._block(0, item)});"""

    def loop(self, depth: int) -> str:
        index = self._name()
        return f"for {index} in 0..2 {self._block(depth, index, in_task=False)}"


def source(number: int, edited: bool) -> str:
    """The edited version has one more step in each flow: ahead of some instances, behind others."""
    random, pieces = Random(f"program {number}"), [_PRELUDE]
    for place, name in enumerate([*_CHILD_FLOWS, *MAIN_FLOWS]):
        is_main = name in MAIN_FLOWS
        flow = _Flow(random, _CHILD_FLOWS[:place] if place > 1 else [])
        statements = flow.statements(random.randint(2, 5) if is_main else 2, int(is_main))
        edit_at = random.randint(0, len(statements))
        if edited:
            statements.insert(edit_at, 'd.note("s0", quick("s0", d.text()));')
        body = "\n".join(statements)
        pieces.append(f"""
struct {name} {{
    peer: String;
    soreUntil: Int = 0;
    mail: Inbox<String> = flow.inbox<String>({random.choice([1, 2, 8])});
}}

impl Flow<Result<String, String>> for {name} {{
    fn run() -> Result<String, String> {{
        let d = diary({random.choice([1, 1, 700])});
{body}
        return {random.choice(["Ok", "Err"])}(d.text());
    }}
}}""")
    return "\n".join(pieces)


@lru_cache(8)
def compiled(number: int, edited: bool) -> tuple[str, Program]:
    """Its version, and the program as a daemon would load it."""
    read: Callable[[str], str | None] = {ENTRY: source(number, edited)}.get
    data = bytecode.dump(compile_sources(ENTRY, read).program)
    return hashlib.sha256(data).hexdigest()[:12], bytecode.load(data)
