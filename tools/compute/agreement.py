"""Run generated programs both ways: python -m tools.compute.agreement FIRST_SEED END_SEED"""

import sys

from tests.vm.generated import Generator
from tests.vm.running import both_ways

first, end = map(int, sys.argv[1:])
for seed in range(first, end):
    try:
        both_ways(Generator(seed).program(), tracking=seed % 2 == 0, cleanup=seed % 3 == 0)
    except AssertionError:
        sys.exit(f"seed {seed}: translated code and the interpreter disagree")
print(f"{end - first} programs agree")
