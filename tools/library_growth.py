"""Time the library's functions on an input, and on one ten times its size.

    python tools/library_growth.py [WORD]

Prints the processor time for each item at both sizes. Work that grows with its job keeps about the
same time for each item; the rest is marked, and makes the exit status 1.
"""

import gc
import math
import os
import sys
import time

import qoqivm
from qoqivm.stdlib import find_native
from qoqivm.vm.limits import Limits
from qoqivm.vm.machine import Image, Machine

SIZES = (20_000, 200_000)
# Sorting, and a large input's cache misses, stay below this; quadratic work comes near 10.
MOST_GROWTH = 4
LEAST_NS = 20  # below this, the clock and the allocator decide the ratio

INPUTS = """
struct Point { x: Int; y: Int; }
struct Inputs {
    n: Int; ints: [Int]; words: [String]; points: [Point]; text: String; document: String;
    table: Dict<Int>; index: Map<Int, Int>; members: Set<Int>;
}
fn inputs(n: Int) -> Inputs {
    let ints = (0..n).map(i -> i * 7919 % n);
    let words = ints.map(i -> "é${i}");
    let points = ints.map(i -> Point { x: i, y: -i });
    return Inputs {
        n, ints, words, points, text: words.join(" \\n"), document: json.encode(points),
        table: dict.of(words.zip(ints)), index: map.of(ints.zip(ints)), members: set.of(ints),
    };
}
"""
# Each line is a subject and what is called on it. `i` is the variable of a loop over `n` items.
CALLS = """
v.ints: copy() | reversed() | take(v.n) | drop(1) | slice(1) | concat(v.ints) | chunks(2) | sum()
v.ints: zip(v.words) | indexOf(-1) | contains(-1) | unique() | smallest() | largest() | join(",")
v.ints: map(x -> x) | filter(x -> x > 9) | fold(0, (a, x) -> a + x) | reduce((a, x) -> a + x)
v.ints: each(x -> x) | flatMap(x -> [x]) | find(x -> false) | findIndex(x -> false) | sorted()
v.ints: any(x -> false) | all(x -> true) | count(x -> true) | partition(x -> x > 9) | sumOf(x -> x)
v.ints: groupBy(x -> x % 99) | countBy(x -> x) | maxBy(x -> x) | minBy(x -> x) | sortedBy(x -> -x)
v.ints: sorted((a, b) -> a < b) | sortedBy(x -> (x % 9, x)) | sortedBy(x -> x.seconds())
v.ints: push(i) | pop() | removeAt(0) | insertAt(v.n + i, i) | swap(0, i) | at(i) | first() | last()
v.ints: insertAt(0, i)
v.words: sorted() | join(",") | unique()
v.points: unique() | contains(Point { x: 1, y: 1 }) | join(",")
v.text: split(" ") | chars() | lines() | words() | cut("!") | repeat(2) | padLeft(v.n * 20)
v.text: reverse() | indexOf("!") | lastIndexOf("!") | count("1") | replace("1", "22") | upper()
v.text: lower() | capitalize() | trim() | isBlank() | isDigits() | parseInt() | parseFloat()
v.text: len() | code(i) | substring(i, i + 2) | first() | last() | startsWith("é") | isEmpty()
"a".repeat(v.n): lastIndexOf("ab" + "a".repeat(v.n / 2)) | contains("a".repeat(v.n / 2) + "ba")
"0".repeat(v.n): parseInt() | parseFloat()
v.table: keys() | values() | entries() | copy() | sortedKeys() | each((k, x) -> x)
v.table: get(v.words[i]) | update(v.words[i], 0, x -> x) | remove(v.words[i]) | getOrSet("${i}", 0)
v.index: keys() | values() | entries() | copy() | get(i) | update(i, 0, x -> x) | remove(i)
v.members: items() | union(v.members) | intersection(v.members) | difference(v.members)
v.members: add(-i) | has(i) | remove(i)
(0..v.n): toArray() | map(x -> x) | filter(x -> true) | contains(i) | step(i + 1).reversed().len()
arrays: range(v.n) | fill(v.n, 0) | flatten([v.ints, v.ints])
set: of(v.ints) | of(v.points)
result: collect(v.ints.map(x -> x.toString().parseInt().okOr(""))) | attempt(() -> i)
i: abs() | min(9) | clamp(0, 9) | pow(2) | sqrt() | gcd(6) | toString() | toFloat().round()
i: seconds().times(2) | seconds().inMinutes()
time: now() + i | utc(i).year() | inZone(i, "Europe/Paris").isoTime() | date(2031, 1, 1 + i % 9)
time: parse("2031-03-09T14:05:0${i % 9}Z") | utc(i).format("%d %B %Y") | utc(i).plusMonths(1)
random: below(i + 1) | float() + i | uuid() + "${i}" | token(v.n) | shuffle(v.ints)
json: parse(v.document) | decode<[Point]>(v.document) | encode(v.points) | pretty(v.points)
regex.must("[0-9]+"): findAll(v.text) | split(v.text) | replace(v.text, "<$0>") | find(v.words[i])
regex.must("(x+)+y"): matches("x".repeat(v.n)) | capture("x".repeat(v.n) + "y")
format: fixed(i) | grouped(i) | padded(i, 9)
encoding: fromBase64(encoding.toBase64(v.text)) | fromHex(encoding.toHex(v.text)) | toHtml(v.text)
encoding: fromUrl(encoding.toUrl(v.text))
hash: sha256(v.text) | hmacSha256("key", v.text)
"""


class Host:
    random_bytes = staticmethod(os.urandom)

    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000


def nanoseconds_each(expression: str) -> list[float]:
    words = "".join(c if c.isalnum() else " " for c in expression).split()
    constant_time = expression.endswith(("pop()", "removeAt(0)", "first()", "last()", ".len()"))
    body = f"let _ = {expression};"
    if "i" in words or constant_time:
        body = f"for i in 0..v.n {{ {body} }}"
    program = qoqivm.compile(f"{INPUTS} fn timed(v: Inputs) {{ {body} }}").bytecode
    machine = Machine(Image(program, find_native, Limits()), Host())
    make, timed = (program.functions[program.exports[name]] for name in ("inputs", "timed"))
    times = []
    for size in (100, *SIZES):  # the first round pays for imports
        inputs = machine.call(make, [size])
        gc.collect()
        began = time.process_time()
        machine.call(timed, [inputs])
        times.append((time.process_time() - began) * 1e9 / size)
    return times[1:]


def main(word: str = "") -> int:
    status = 0
    print(f"{'ns for each item, of':<72}" + "".join(f"{size:>10,}" for size in SIZES))
    for line in CALLS.strip().splitlines():
        subject, _, calls = line.partition(": ")
        for expression in (f"{subject}.{call}" for call in calls.split(" | ")):
            if word in expression:
                small, large = nanoseconds_each(expression)
                grows = large > MOST_GROWTH * max(small, LEAST_NS)
                status |= grows
                figures = f"{math.ceil(small):>10,}{math.ceil(large):>10,}"
                print(f"{expression[:70]:<72}{figures}{'  grows' * grows}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
