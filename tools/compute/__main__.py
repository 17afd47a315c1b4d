"""Print the VM's time over CPython's: python -m tools.compute [NAME...]"""

import statistics
import sys

from tools.compute import measure, names

ratios = []
print(f"{'program':14}{'qoqivm':>10}{'CPython':>10}{'ratio':>8}")
for name in sys.argv[1:] or names():
    ours_s, theirs_s = measure(name)
    ratios.append(ours_s / theirs_s)
    print(f"{name:14}{ours_s * 1000:7.0f} ms{theirs_s * 1000:7.0f} ms{ratios[-1]:8.2f}")
print(f"{'geometric mean':34}{statistics.geometric_mean(ratios):8.2f}")
