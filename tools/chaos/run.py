"""One run: a burst of orders before each fault, then time to settle, then the audit."""

import asyncio
import json
import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random

import aiohttp

from qoqivm import errors
from qoqivm.persist.verbs.instance import STOPPED
from tools.chaos import audit
from tools.chaos.faults import Fault, Faults
from tools.chaos.load import Load
from tools.chaos.provider import Provider
from tools.chaos.site import Site, open_site, to_its_end

_STORE_FAULTS = {"Postgres restart", "full disk"}  # which take turns, as those of one daemon do
_FAULTS_AT_ONCE = 2
_STANDSTILL_S = 90
_BURSTS_BEHIND = 3  # the next fault waits for the clients, or only the backlog would grow


@dataclass
class Report:
    faults: Counter[str] = field(default_factory=Counter)
    figures: dict[str, int] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    evidence: audit.Evidence | None = None


async def run(
    store: str, orders: int, faults: int, seed: int, limit_s: float, say: Callable[[str], object]
) -> Report:
    report, random = Report(), Random(seed)
    async with (
        Provider(Random(seed)) as provider,
        open_site(store, provider.port) as site,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session,
    ):
        load = Load(site, session, Random(seed))
        try:
            async with asyncio.timeout(limit_s):
                await _storm(site, load, orders, faults, random, report, say)
                say("the faults have stopped")
                await _settle(site)
        except TimeoutError:
            report.problems.append(f"it was not over after {limit_s:g} s")
        report.problems += [*load.problems, *_daemon_troubles(site)]
        evidence = report.evidence = audit.Evidence.gather(site, load.acknowledged, provider.log)
        report.problems += audit.problems(evidence)
        report.problems += await to_its_end(lambda: _portraits(site, evidence))
        report.figures = _figures(evidence, load)
    return report


async def _storm(
    site: Site,
    load: Load,
    orders: int,
    faults: int,
    random: Random,
    report: Report,
    say: Callable[[str], object],
) -> None:
    deck, hand = Faults(site, load, random).deck(), []
    busy: set[int | str] = set()
    began_s, ordered = time.monotonic(), 0

    async def strike(kind: str, fault: Fault, number: int, target: int | str) -> None:
        await asyncio.sleep(random.uniform(0.02, 0.3))
        say(f"{time.monotonic() - began_s:6.1f} s, {len(load.acknowledged):,} orders: {kind}")
        await fault(number)
        report.faults[kind] += 1
        busy.remove(target)

    async with asyncio.TaskGroup() as tasks:
        for count in range(1, faults + 1):
            hand = hand or random.sample(deck, len(deck))
            kind, fault = hand.pop()
            number = random.randrange(len(site.daemons))
            target = "store" if kind in _STORE_FAULTS and site.postgres else number
            while (
                target in busy
                or len(busy) >= _FAULTS_AT_ONCE
                or ordered - len(load.acknowledged) > _BURSTS_BEHIND * orders / faults
            ):
                await asyncio.sleep(0.01)
            for _ in range(ordered, ordered := orders * count // faults):
                tasks.create_task(load.order())
            busy.add(target)
            tasks.create_task(strike(kind, fault, number, target))


async def _settle(site: Site) -> None:
    """Wait for as long as the backlog keeps changing."""
    query = f"SELECT count(*) FROM store.instances WHERE status < {STOPPED}"
    before, until_s = None, time.monotonic() + _STANDSTILL_S
    while time.monotonic() < until_s:
        with suppress(Exception):  # Postgres may still be recovering
            ((unsettled,),) = await to_its_end(lambda: site.sql(query))
            if not unsettled:
                return
            if unsettled != before:
                before, until_s = unsettled, time.monotonic() + _STANDSTILL_S
        await asyncio.sleep(0.25)


def _daemon_troubles(site: Site) -> list[str]:
    troubles = Counter[str]()
    for daemon in site.daemons:
        if daemon.process.poll() is not None:
            troubles[f"a daemon ended by itself, with status {daemon.process.returncode}"] += 1
        for traceback in re.findall(r"^Traceback.*\n(?: .*\n)*.*", daemon.log, re.MULTILINE):
            troubles[f"a daemon printed a {traceback}"] += 1
        for line in daemon.log.splitlines():
            with suppress(ValueError):
                entry = json.loads(line)
                if entry["level"].lower() == "error":
                    del entry["at"], entry["pid"]
                    troubles[f"a daemon logged {entry}"] += 1
    return [f"{trouble} ({count} times)" for trouble, count in troubles.items()]


def _portraits(site: Site, evidence: audit.Evidence) -> list[str]:
    """Of the first few that are not done, since the store will be gone after the run."""
    names = [name for name, status in evidence.statuses.items() if status != "done"][:3]
    try:
        with site.daemons[0].client() as client:
            return [json.dumps([client.show(name), client.history(name)]) for name in names]
    except errors.Error as error:
        return [f"they cannot be shown: {error}"]


def _figures(evidence: audit.Evidence, load: Load) -> dict[str, int]:
    results = [result for result in evidence.results.values() if isinstance(result, dict)]
    return {
        "instances": len(evidence.statuses),
        "orders acknowledged, start and message": len(evidence.acknowledged),
        "calls to the provider": len(evidence.calls),
        "of them later attempts": sum(call.attempt > 1 for call in evidence.calls),
        "Settled steps with no answer": sum(it.get("wire") == "unknown" for it in results),
        "rows written through flow.store()": len(evidence.records),
        "requests answered 503": load.replies["503"],
        "requests with no reply": load.replies["no reply"],
    }
