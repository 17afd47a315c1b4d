"""What a deploy did to the instances that are alive, and the versions that they are on."""

from collections.abc import Iterator, Sequence

from qoqivm.cli.draw import words
from qoqivm.cli.output import Line, View, table


def report(report: View, dry: bool = False) -> Iterator[Line]:
    flows = ", ".join(report["flows"]) or "no flows"
    known = "" if report["new"] else ", which was stored already"
    done = "Would deploy " if dry else "Deployed "
    yield [done, ("bold", report["entry"]), f" as version {report['version']}{known}: {flows}"]
    moves, stays = report["moves"], sum(stay["count"] for stay in report["stays"])
    if moves or stays:
        yield [("green", f"  {words.counted(moves, 'instance')} will move to it")]
    if stays:
        yield [("yellow", f"  {words.counted(stays, 'instance')} will stay, and keep working:")]
        yield from _stays(report["stays"])


def versions(versions: Sequence[View]) -> Iterator[Line]:
    rows = [
        [
            ("bold" if it["newest"] else "", it["version"]),
            it["entry"],
            words.relative(it["deployedAt"]),
            f"{it['instances']:,}",
            ", ".join(it["flows"]),
            ("green", "newest" * it["newest"]),
        ]
        for it in versions
    ]
    yield from table(rows, heads=["VERSION", "FILE", "DEPLOYED", "ALIVE", "FLOWS", ""])
    if stays := [stay for version in versions for stay in version["stays"]]:
        yield from ([], [("bold", "Staying on an older version")], *_stays(stays))


def _stays(stays: Sequence[View]) -> list[Line]:
    rows = [
        [
            f"{it['count']:,} {it['flow']} on {it['version']}",
            f"{it['file']}:{it['line']}",
            it["reason"],
        ]
        for it in stays
    ]
    return table(rows, "    ")
