"""Print the VM's time over CPython's: python -m tools.compute [NAME...]"""

import argparse
from statistics import geometric_mean

from tools.compute import measure, names

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", choices=names())
chosen = parser.parse_args().names or names()
in_main, in_flow = [], []
print(f"{'program':14}{'CPython':>10}{'main':>8}{'flow':>8}")
for name in chosen:
    twin_s, main_s, flow_s = measure(name)
    in_main.append(main_s / twin_s)
    in_flow.append(flow_s / twin_s)
    print(f"{name:14}{twin_s * 1000:7.0f} ms{in_main[-1]:8.2f}{in_flow[-1]:8.2f}")
print(f"{'geometric mean':24}{geometric_mean(in_main):8.2f}{geometric_mean(in_flow):8.2f}")
