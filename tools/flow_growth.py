"""Show that no job of the engine's grows faster than its size: each runs at a tenth, then in full.

    python -m tools.flow_growth [WORD] [--shrink 10]

The clock is virtual, so that steps and children finish strictly one by one.
"""

import argparse
import tempfile
import time
from dataclasses import dataclass

from tests.support.flows import Site, flow

_DECLARATIONS = flow("wait time.after(self.ms.milliseconds());", fields="ms: Int;", name="C") + (
    """
    step fn late(ms: Int) -> Int within 1.days() { wait time.after(ms.milliseconds()); return ms; }
    step fn shy(ms: Int) { if flow.attempt() == 1 { flow.retry("later", ms.milliseconds()); } }
    step fn reply(transcript: [String]) -> String { return "${transcript.len()}".padLeft(4000); }
    step fn extend(transcript: String) -> String { return "${transcript.len()}".padLeft(4000); }
    step fn stored(n: Int) { flow.store()!.one("SELECT 1")!; }
    struct Line { id: Int; text: String; }
    fn megabyte() -> [Line] {
        return arrays.range(0, 10_000).map(id -> Line { id, text: "${id}".padLeft(95) });
    }"""
)
_CHILDREN = 'let all = items.map(i -> flow.start("c${i}", C { ms: i }));'

# By name: the full size, and the body of a flow that has `n` and `items`, which is 1 to n.
JOBS = {
    "children, together": (10_000, _CHILDREN + "wait task.all(all);"),
    "children, one by one": (10_000, _CHILDREN + "for child in all { wait child; }"),
    "children, a task each": (
        10_000,
        'wait task.map(items, i -> wait flow.start("c${i}", C { ms: i }));',
    ),
    "join": (10_000, _CHILDREN + "wait flow.join(all.map(child -> child.name()));"),
    "select": (10_000, _CHILDREN + "wait flow.select(all.map(child -> child.name()));"),
    "messages": (100_000, "for _ in 0..n { wait self.mail.receive(); }"),
    "map": (100_000, "wait task.map(items, i -> late(i));"),
    "map, two steps": (100_000, "wait task.map(items, i -> echo(late(i)));"),
    "map with a limit": (100_000, "wait task.map(items, i -> late(100 + i % 7), 16);"),
    "map with a limit, two steps": (100_000, "wait task.map(items, i -> echo(late(i % 97)), 16);"),
    "map over timers": (10_000, "wait task.map(items, i -> wait time.after(i.milliseconds()));"),
    "map over retries": (10_000, "wait task.map(items, i -> shy(i));"),
    "map over the store": (10_000, "wait task.map(items, i -> stored(i));"),
    "sends": (10_000, 'for _ in 0..n { flow.send("a", "mail", ""); wait self.mail.receive(); }'),
    "a pipeline": (
        10_000,
        """let line = task.channel<Int>(n);
        for i in items { wait line.send(i); }
        line.close();
        wait task.map([1, 2, 3], _ -> line.each(i -> late(1 + i % 7)));""",
    ),
    "children, cancelled": (10_000, _CHILDREN + 'echo(1); return Err("cancel");'),
    "loop": (100_000, "for i in 0..n { echo(i); }"),
    "undos": (10_000, 'for i in items { flow.undo(echo, echo(i)); } return Err("undo");'),
    "1 MB over steps": (1_000, "let held = megabyte(); for i in 0..n { echo(i); }"),
    "1 MB over waits": (
        1_000,
        "let held = megabyte(); for _ in 0..n { wait time.after(100.milliseconds()); }",
    ),
    "transcript, an array": (1_000, "let t: [String] = []; for _ in 0..n { t.push(reply(t)); }"),
    "transcript, a text": (1_000, 'let t = ""; for _ in 0..n { t += extend(t); }'),
}


@dataclass
class Cost:
    seconds: float = 0.0  # of processor time
    writes: int = 0
    written_bytes: int = 0


def measure(site, job, n):
    body = JOBS[job][1]
    items = "let items = arrays.range(1, n + 1);" if "items" in body else ""
    source = flow(f"let n = self.n; {items} {body} return Ok();", "Result<Void, String>", "n: Int;")
    site.deploy(source + _DECLARATIONS)
    cost, began_s = Cost(), time.process_time()

    async def count(write):
        site.writes.clear()
        cost.writes += 1
        pieces = [write.snapshot, write.history, *(step.detail for step in write.steps)]
        cost.written_bytes += sum(len(piece) for piece in pieces if piece)

    site.after_write = count
    site.start("F", "a", {"n": n})
    for sent in range(n if job == "messages" else 0):
        site.loop.create_task(site.engine.send("a", "mail", "text"))
        if sent % 10 == 9:
            site.advance()
    site.advance("30 days")
    assert "result" in site.get("a"), site.get("a")
    cost.seconds = time.process_time() - began_s
    return cost


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("word", nargs="?", default="", help="only the jobs whose names hold it")
    parser.add_argument("--shrink", type=int, default=1, help="divide every size by this")
    given = parser.parse_args()
    for job, (size, _) in JOBS.items():
        for n in (size // given.shrink // 10, size // given.shrink) if given.word in job else ():
            with tempfile.TemporaryDirectory() as folder:
                site = Site(f"{folder}/flows.db")
                cost = measure(site, job, n)
                site.close()
            print(
                f"{job:28} {n:7,}: {cost.seconds:6.2f} s, {cost.writes:7,} writes; for each,"
                f" {cost.seconds / n * 1e6:6,.0f} us and {cost.written_bytes // n:7,} bytes",
                flush=True,
            )


if __name__ == "__main__":
    main()
