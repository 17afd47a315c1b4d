"""python -m tools.simulate [--first SEED] [--runs N] [--trace] [--source] [--plant BUG]"""

import argparse
import sys
import time
import warnings
from collections import Counter
from contextlib import nullcontext

from tools.simulate.kernel import Violation
from tools.simulate.planted import BUGS
from tools.simulate.programs import source
from tools.simulate.run import SEEDS_PER_PROGRAM, simulate

_SHOWN_AT_MOST = 20


def main() -> int:
    parser = argparse.ArgumentParser(description="Run the real engine under simulated faults.")
    parser.add_argument("--first", type=int, default=0, help="the first run's seed")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--trace", action="store_true", help="print each commit and attempt")
    parser.add_argument("--source", action="store_true", help="print the first run's program")
    parser.add_argument("--plant", choices=BUGS, help="put a bug into the engine first")
    given = parser.parse_args()
    if given.source:
        print(source(given.first // SEEDS_PER_PROGRAM, edited=False))
    warnings.filterwarnings("ignore", "coroutine .* never awaited")  # by a killed process
    tally, failed = Counter[str](), 0
    with BUGS[given.plant].plant() if given.plant else nullcontext():
        for seed in range(given.first, given.first + given.runs):
            try:
                tally += simulate(seed, print if given.trace else None)
            except Violation as violation:
                failed += 1
                if failed <= _SHOWN_AT_MOST:
                    print(f"seed {seed}: {violation}", flush=True)
    for what, amount in sorted(tally.items()):
        print(f"{amount:>10,} {what}")
    print(f"{given.runs:,} runs, {failed:,} failed, {time.process_time():.0f} s of processor time")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
