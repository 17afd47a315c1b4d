"""python -m tools.chaos sqlite|postgres [--orders N] [--faults N] [--seed N] [--limit SECONDS]"""

import argparse
import resource
import signal
import sys
import time
from functools import partial

import uvloop

from tests.support.postgres import NotInstalled
from tools.chaos.run import run

_SHOWN_AT_MOST = 30


def main() -> int:
    parser = argparse.ArgumentParser(description="Run real daemons under load and faults.")
    parser.add_argument("store", choices=["sqlite", "postgres"])
    parser.add_argument("--orders", type=int, default=20_000, help="each tenth has a child")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="for the order of the faults")
    parser.add_argument("--limit", type=float, default=600, help="seconds, after which it fails")
    given = parser.parse_args()
    if not 1 <= given.faults <= given.orders:
        parser.error("there must be a fault, and an order for each")
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # to clean up
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    began_s, say = time.monotonic(), partial(print, file=sys.stderr)
    try:
        work = run(given.store, given.orders, given.faults, given.seed, given.limit, say)
        report = uvloop.run(work)
    except NotInstalled as missing:
        sys.exit(str(missing))
    for what, amount in [*sorted(report.faults.items()), *report.figures.items()]:
        print(f"{amount:>8,} {what}")
    for problem in report.problems[:_SHOWN_AT_MOST]:
        print(problem)
    took = f"{time.monotonic() - began_s:.0f} s"
    print(f"{report.faults.total():,} faults, {len(report.problems):,} problems, {took}")
    return int(bool(report.problems))


if __name__ == "__main__":
    sys.exit(main())
