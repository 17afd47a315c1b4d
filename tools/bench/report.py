"""Which engines meet in which workload, and the tables and the chart made of their figures."""

import math
import statistics
from dataclasses import dataclass

from tools.bench.rig import Json

OURS = ("qoqivm-http", "qoqivm-embedded")
DBOS = ("dbos-sqlite-sync", "dbos-pg-sync")
TEMPORAL = ("temporal", "temporal-local")
ALL = (*OURS, "qoqivm-http-pg", *DBOS, "restate", *TEMPORAL)
COLUMNS = {
    "qoqivm-http": "qoqivm, HTTP",
    "qoqivm-embedded": "embedded",
    "qoqivm-http-pg": "HTTP, Postgres",
    "dbos-sqlite": "DBOS, SQLite",
    "dbos-pg": "DBOS, Postgres",
    "restate": "Restate",
    "temporal": "Temporal",
    "temporal-local": "Temporal, local",
}


@dataclass(frozen=True)
class Workload:
    name: str
    n: int
    peers: tuple[str, ...]
    once: tuple[str, ...] = TEMPORAL  # too slow to repeat

    @property
    def repeated(self) -> list[str]:
        return [peer for peer in self.peers if peer not in self.once]

    def size(self, peer: str) -> int:
        """Rates are measured for a few seconds each, so the count follows the engine's speed."""
        if self.name == "throughput":
            return {"qoqivm": 5000, "restate": 2000, "dbos": 500}.get(peer.split("-")[0], 200)
        return 50 if self.name == "latency" and peer in TEMPORAL else self.n


PARKERS = ("qoqivm-http", "dbos-sqlite-async", "restate")
WORKLOADS = (
    Workload("throughput", 0, (*ALL, "qoqivm-embedded-handlers", "qoqivm-http-remote")),
    Workload("latency", 200, ALL),
    Workload("chain", 1000, ALL),
    Workload("fanout", 1000, ALL, once=("temporal",)),
    Workload("transcript", 1000, ALL[:-1]),
    Workload("signal", 30, ALL[:-1]),
    Workload("recover", 5000, (*OURS, "dbos-sqlite-sync", "restate-hypercorn"), DBOS),
    Workload("parked", 5000, PARKERS, once=PARKERS),
    Workload("fanout", 100_000, OURS[1:], once=OURS),
    Workload("recover", 100, OURS[1:]),
    Workload("recover", 100_000, OURS[1:], once=OURS),
)

# Title, workload, size (None for any), figure, and whether more is better.
ROWS = (
    ("Three-step flows a second", "throughput", None, "workflows_per_s", True),
    ("One three-step flow, median ms", "latency", None, "p50_ms", False),
    ("1,000 steps in a row, steps a second", "chain", 1000, "steps_per_s", True),
    ("1,000 steps at once, s", "fanout", 1000, "seconds", False),
    ("A transcript of 1,000 steps, s", "transcript", 1000, "seconds", False),
    ("Message to result, median ms", "signal", None, "p50_ms", False),
    ("Waking after a crash, 5,000 steps in, s", "recover", 5000, "seconds", False),
    ("5,000 sleepers: memory, bytes each", "parked", None, "rss_bytes_each", False),
    ("5,000 sleepers: disk, bytes each", "parked", None, "disk_bytes_each", False),
    ("5,000 sleepers: idle, % of a core", "parked", None, "idle_cpu_percent", False),
)
SPEED_ROWS = ROWS[:7]
EXTRAS = (
    ("qoqivm-embedded-handlers", "throughput", None, "workflows_per_s"),
    ("qoqivm-http-remote", "throughput", None, "workflows_per_s"),
    ("qoqivm-embedded", "fanout", 100_000, "seconds"),
    ("qoqivm-embedded", "recover", 100, "seconds"),
    ("qoqivm-embedded", "recover", 100_000, "seconds"),
)


def median(results: list[Json], column: str, workload: str, n: int | None, figure: str):
    variants = [column + style for style in ("", "-sync", "-async", "-hypercorn")]
    figures = [
        result[figure]
        for result in results
        if figure in result and result.get("workload") == workload
        if result["peer"] in variants and n in (None, result["n"])
    ]
    return statistics.median(figures) if figures else None


def ratios(results: list[Json], row: tuple) -> dict[str, float]:
    """How many times better than the best peer each of our arrangements is."""
    _, workload, n, figure, more_is_better = row
    figures = {column: median(results, column, workload, n, figure) for column in COLUMNS}
    scores = {c: x if more_is_better else 1 / x for c, x in figures.items() if x}
    best = max((x for column, x in scores.items() if "qoqivm" not in column), default=None)
    return {column: x / best for column, x in scores.items() if "qoqivm" in column and best}


def spelled(number: float | None) -> str:
    if number is None:
        return ""
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def tables(results: list[Json]) -> str:
    lines = [f"| | {' | '.join(COLUMNS.values())} |", "|---" + "|--:" * len(COLUMNS) + "|"]
    for row in ROWS:
        times = ratios(results, row) if row in SPEED_ROWS else {}
        cells = [
            spelled(median(results, column, *row[1:4]))
            + (f" (**{times[column]:.1f}×**)" if column in times else "")
            for column in COLUMNS
        ]
        lines.append(f"| {row[0]} | {' | '.join(cells)} |")
    lines += ["", "| Measurement | Figures |", "|---|---|"]
    for peer, workload, n, figure in EXTRAS:
        name = f"{peer} {workload}" + (f" --n {n}" if n else "")
        lines.append(f"| {name} | {figure} {spelled(median(results, peer, workload, n, figure))} |")
    for name, result in {r["figure"]: r for r in results if "figure" in r}.items():
        figures = (f"{key} {spelled(value)}" for key, value in result.items() if key != "figure")
        lines.append(f"| {name} | {', '.join(figures)} |")
    return "\n".join(lines)


def chart(results: list[Json]) -> str:
    """Bars on a logarithmic scale, from the best peer's figure at 1."""
    colours = dict(zip(OURS, ("#2563eb", "#93c5fd"), strict=True))
    left, decade, pitch = 270, 170, 44
    height = 56 + pitch * len(SPEED_ROWS)
    parts = [f'<rect width="760" height="{height}" fill="#fff"/>']
    for times in (1, 3, 10, 30, 100, 300):
        x = round(left + decade * math.log10(times))
        parts.append(f'<path d="M{x} 34V{height - 22}" stroke="#e5e7eb"/>')
        parts.append(f'<text x="{x}" y="{height - 7}" text-anchor="middle">{times}×</text>')
    parts.append('<text x="10" y="20" font-weight="bold">Times better than the best peer</text>')
    for index, (column, colour) in enumerate(colours.items()):
        parts.append(
            f'<rect x="{left + 130 * index}" y="10" width="12" height="12" fill="{colour}"/>'
        )
        parts.append(f'<text x="{left + 130 * index + 18}" y="20">{COLUMNS[column]}</text>')
    for index, row in enumerate(SPEED_ROWS):
        top = 38 + pitch * index
        parts.append(f'<text x="10" y="{top + 20}">{row[0].rsplit(", ", 1)[0]}</text>')
        for column, times in ratios(results, row).items():
            if column in colours:
                y, width = top + 17 * OURS.index(column), max(round(decade * math.log10(times)), 1)
                bar = f'x="{left}" y="{y}" width="{width}" height="15" fill="{colours[column]}"'
                parts.append(f"<rect {bar}/>")
                parts.append(f'<text x="{left + width + 5}" y="{y + 12}">{times:.1f}×</text>')
    frame = f'viewBox="0 0 760 {height}" font-family="sans-serif" font-size="13" fill="#111827"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>\n"])
