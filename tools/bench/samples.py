"""Source of any length, for timing the compiler."""

from tools.bench.rig import CHECKOUT


def flow_of(lines: int) -> str:
    """A program of about this many lines: copies of one flow, each under other names."""
    flow = (CHECKOUT / "examples/expense.qi").read_text()
    names = "Answer Decision Expense NEEDS_NO_APPROVAL money notify reimburse Paid Refused Lapsed"
    copies = []
    for number in range(max(round(lines / flow.count("\n")), 1)):
        copies.append(flow)
        for name in [*names.split(), "Withdrawn"]:
            copies[-1] = copies[-1].replace(name, f"{name}{number}")
    return "".join(copies)
