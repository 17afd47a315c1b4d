"""Deploy a program, and say what that means for the instances that are alive.

A deploy writes no instance. It judges each distinct place once, and they move as they wake.
"""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from qoqivm import errors
from qoqivm.engine.catalog import dump_once, load_once
from qoqivm.engine.release import Release
from qoqivm.engine.views import View
from qoqivm.sources import compile_sources
from qoqivm.vm.program import Program
lazy from qoqivm.compiler.diagnostic import Code, CompileError, Diagnostic
lazy from qoqivm.compiler.render import span_at, to_json
lazy from qoqivm.sched.move.stages import misfits

if TYPE_CHECKING:
    from qoqivm.engine.core import Core

_Places = list[tuple[str, str, bytes | None, int]]


async def deploy(core: Core, entry: str, read: Callable[[str], str | None], dry: bool) -> View:
    compiled = await asyncio.to_thread(compile_sources, entry, read)
    # Verifying a long program on the loop would hold up every instance.
    await asyncio.to_thread(lambda: load_once(dump_once(compiled.program)))
    report = await deploy_program(core, compiled.program, dry)
    return report | {"warnings": [to_json(warning) for warning in compiled.warnings]}


async def deploy_program(core: Core, program: Program, dry: bool = False) -> View:
    catalog, data = core.catalog, dump_once(program)
    version = hashlib.sha256(data).hexdigest()[:12]
    await catalog.refresh()
    new = version not in catalog.releases
    release = catalog.releases.get(version) or catalog.make(version, program)
    _vet(core, release, new)
    if not dry:
        await core.store.deploy(version, program.entry, data)
        await catalog.refresh()
        release = catalog.releases.get(version, release)
    others = any(other != version for other in catalog.releases)
    places = await core.store.places() if others else []
    moves, stays = await _outlook(core, places, dict.fromkeys(program.flows, release))
    stays += _orphans(core, places, release)
    report = {"version": version, "entry": program.entry, "new": new, "flows": list(program.flows)}
    return report | {"moves": moves, "stays": stays}


def _vet(core: Core, release: Release, new: bool) -> None:
    """Refuse now what would otherwise stop an instance later."""
    program, queues = release.program, core.queues
    found = [
        Diagnostic(
            Code.UNKNOWN_QUEUE,
            f"step '{step.name}' names the queue '{step.queue}', which is not here",
            span_at(step.file, program.sources[step.file], step.line, 1),
            notes=(f"the queues here: {', '.join(queues) or 'none'}",),
            suggestion=f"add [queues.{step.queue}] to qoqivm.toml, or pass its Queue",
        )
        for step in program.steps.values()
        if step.queue and step.queue not in queues
    ]
    if new and any(flow.migrations for flow in program.flows.values()):
        found += [
            Diagnostic(
                Code.MIGRATION_DOES_NOT_FIT,
                misfit.reason,
                span_at(misfit.file, program.sources[misfit.file], misfit.line, 1),
                suggestion="give it the variables of the stage as they are in the old version",
            )
            for misfit in misfits(program, [r.program for r in core.catalog.releases.values()])
        ]
    if found:
        raise CompileError(found)
    problems = [text for name in sorted(release.queues) for text in queues[name].problems(program)]
    if problems:
        raise errors.Invalid("\n".join(problems))
    _ = release.inboxes, release.within_ms


async def _outlook(
    core: Core, places: _Places, newest: Mapping[str, Release]
) -> tuple[int, list[View]]:
    """How many instances will move to the newest version of their flow, and which will not."""
    moves, staying = 0, Counter[tuple[tuple[str, object], ...]]()
    for version, flow, place, count in places:
        own, target = core.catalog.releases.get(version), newest.get(flow)
        if own is None or target is None or target.id == version:
            continue
        if why := core.versions.why_it_stays(own, target, flow, place):
            staying[("flow", flow), ("version", version), *why.items()] += count
        else:
            moves += count
        await asyncio.sleep(0)
    return moves, [{"count": count, **dict(why)} for why, count in staying.most_common()]


def _orphans(core: Core, places: _Places, release: Release) -> list[View]:
    """The instances of flows that this program had once, and has no longer."""
    counts = Counter[tuple[Release, str]]()
    for version, flow, _, count in places:
        own, successor = core.catalog.releases.get(version), core.catalog.newest.get(flow)
        if own and flow not in release.program.flows:
            entries = {own.program.entry, (successor or own).program.entry}
            if entries == {release.program.entry}:
                counts[own, flow] += count
    return [
        {"count": count, "flow": flow, "version": own.id, **why}
        for (own, flow), count in counts.items()
        if (why := core.versions.why_it_stays(own, release, flow, None))
    ]


async def listing(core: Core) -> list[View]:
    catalog = core.catalog
    await catalog.refresh()
    places, counts = await core.store.places(), Counter[str]()
    for version, _, _, count in places:
        counts[version] += count
    _, stays = await _outlook(core, places, catalog.newest)
    return [
        {
            "version": version.id,
            "entry": version.entry,
            "deployedAt": version.deployed_ms,
            "newest": release in catalog.current,
            "flows": list(release.program.flows) if release else [],
            "instances": counts[version.id],
            "stays": [stay for stay in stays if stay["version"] == version.id],
        }
        for version in reversed(catalog.versions)
        for release in [catalog.releases.get(version.id)]
    ]
