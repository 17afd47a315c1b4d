"""Measure everything, each in a process of its own, and print the whole table.

Within a round the engines take turns at each workload, so that they meet the same machine.
"""

import argparse
import compileall
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tools.bench.alone import FIGURES
from tools.bench.report import WORKLOADS, chart, tables
from tools.bench.rig import CHECKOUT

BUSY_PERCENT = 10  # of a core, used by something else


def commands(rounds: int) -> Iterator[list[str]]:
    for turn in range(rounds):
        for workload in WORKLOADS:
            for peer in workload.peers if turn == 0 else workload.repeated:
                yield ["tools.bench.measure", peer, workload.name, "--n", str(workload.size(peer))]
    for figure in FIGURES:
        yield ["tools.bench.alone", figure]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the measurements that name all of these")
    parser.add_argument("--rounds", type=int, default=3, help="the slowest peers get only one")
    parser.add_argument("--log", type=Path, help="add the lines to this file, and report on it all")
    parser.add_argument("--chart", type=Path, help="also draw the ratios, as SVG")
    args = parser.parse_args()
    compileall.compile_dir(CHECKOUT / "qoqivm", quiet=1)  # as an install does
    lines = args.log.read_text().splitlines() if args.log and args.log.exists() else []
    for command in commands(args.rounds):
        if all(word in " ".join(command) for word in args.words):
            argv = [sys.executable, "-m", *command]
            line = subprocess.run(argv, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True).stdout
            print(line or f"{command} failed\n", end="", file=sys.stderr)
            lines += line.splitlines()
            if args.log:
                args.log.write_text("\n".join(lines))
    results = [json.loads(line) for line in lines]
    print(tables(results))
    if busy := sum(result.get("other_cpu_percent", 0) > BUSY_PERCENT for result in results):
        print(f"\nSomething else was using the machine during {busy} of the measurements.")
    if args.chart:
        args.chart.write_text(chart(results))


if __name__ == "__main__":
    main()
