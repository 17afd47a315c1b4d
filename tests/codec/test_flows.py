"""The machine, the library and the scheduler report every change that a running flow makes."""

import pytest

import qoqivm
from qoqivm.engine import release
from qoqivm.vm.machine import Image
from qoqivm.vm.snapshot import Saver, restore
from tests.codec.graphs import assert_same

SOURCE = """
struct Box { n: Int; items: [Int]; }
step fn echo(n: Int) -> Int { return n; }
step fn forget(n: Int) {}

fn descend(depth: Int, boxes: [Box]) -> Int {
    if depth == 0 { return 0; }
    let mine = echo(depth);
    boxes[depth].n += 1;
    mine += descend(depth - 1, boxes);
    return mine + echo(1);
}

pub struct Busy {}

impl Flow<Int> for Busy {
    fn run() -> Int {
        let numbers = arrays.range(0, LENGTH);
        let boxes = arrays.range(0, 100).map(n -> Box { n, items: [] });
        let names = dict.empty<Int>();
        let pairs = map.empty<(Int, Bool), Box>();
        let seen = set.of(arrays.range(0, 100));
        for n in 0..100 { names["k${n}"] = n; pairs[(n, true)] = boxes[n]; }
        let (text, count) = ("x".repeat(100_000), 0);
        let bump = () -> { count += 1; };
        let channel = task.channel<Int>(100);
        for round in 0..120 {
            let n = echo(round * 37 % 90);
            match round % 12 {
                case 0: { numbers[n] = -n; numbers.push(n); }
                case 1: { numbers.pop(); numbers.push(round); }
                case 2: { numbers.push(numbers.removeAt(0)); numbers.removeAt(n); }
                case 3: { numbers.insertAt(n, 7); numbers.swap(0, n); }
                case 4: { boxes[n].items.push(n); boxes[n + 1].items = boxes[n].items; }
                case 5: { names.remove("k${n}"); names["k${n}"] = 0; names.set("new${n}", n); }
                case 6: { names.update("k${n}", 0, v -> v + 1); names.getOrSet("or${n}", 1); }
                case 7: { pairs.remove((n, true)); pairs[(n, false)] = boxes[0]; }
                case 8: { seen.remove(n); seen.add(n + 100); text += "${n}"; }
                case 9: { bump(); boxes[n].items.clear(); flow.undo(forget, n); }
                case 10: { for i in 0..8 { wait channel.send(i); } }
                default: { wait channel.receive(); numbers.removeAt(0); }
            }
        }
        for n in 0..300 { numbers.push(numbers.removeAt(n % 2)); }
        let mapped = (wait task.map(arrays.range(0, 80), n -> echo(n), 3))!;
        return mapped.sum() + descend(40, boxes) + count;
    }
}
"""


async def run(tmp_path, source):
    (tmp_path / "busy.qi").write_text(source)
    async with qoqivm.Engine(tmp_path / "flows.db") as engine:
        await engine.deploy(tmp_path / "busy.qi")
        await engine.start("Busy", "busy", {})
        return await engine.result("busy", timeout=120)


@pytest.mark.parametrize(("translate", "length"), [(False, 200), (True, 200), (True, 4_500)])
async def test_the_parts_always_restore_as_a_whole_one_would(
    translate, length, tmp_path, monkeypatch
):
    programs, parts, appended, save = [], [], [], Saver.save

    def image(program, natives, limits):
        programs.append(program)
        return Image(program, natives, limits, translate)

    def checked_save(saver, roots, changed, whole=False):
        part = save(saver, roots, changed, whole)
        parts[:] = [part.data] if part.whole else [*parts, part.data]
        if not part.whole:
            anew = save(Saver(programs[-1]), roots, ()).data
            assert_same(restore([anew], programs[-1])[0], restore(parts, programs[-1])[0])
            appended.append(len(part.data))
        return part

    monkeypatch.setattr(release, "Image", image)
    monkeypatch.setattr(Saver, "save", checked_save)
    assert await run(tmp_path, SOURCE.replace("LENGTH", str(length))) == 3160 + 860 + 10
    assert len(appended) > 200
    assert sorted(appended)[len(appended) // 2] < 500
