"""Deploys, and which version of a program runs what."""

from __future__ import annotations

import asyncio
import hashlib
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

from qoqivm import errors
from qoqivm.engine.release import Release, compile_sources
from qoqivm.engine.views import View
from qoqivm.vm import bytecode
from qoqivm.vm.program import Program

if TYPE_CHECKING:
    from qoqivm.engine.core import Core


class Versions:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._same_steps: dict[tuple[str, str, str], bool] = {}

    def for_body(self, release: Release, flow: str, step: str) -> Release:
        """The newest version of an instance's program that has this step, with the same types."""
        catalog = self._core.catalog
        if catalog.newest.get(flow, release) is release:
            return release
        for other in reversed(catalog.releases.values()):
            if other is release or (
                flow in other.program.flows and self._same(release, other, step)
            ):
                return other
        return release

    def _same(self, own: Release, other: Release, step: str) -> bool:
        from qoqivm.sched.move.shapes import same_step

        key = (own.id, other.id, step)
        if key not in self._same_steps:
            theirs = other.program.steps.get(step)
            has_body = theirs is not None and theirs.body is not None
            self._same_steps[key] = has_body and same_step(own.program, other.program, step)
        return self._same_steps[key]

    async def deploy(self, entry: str, read: Callable[[str], str | None], dry: bool) -> View:
        from qoqivm.compiler.render import to_json

        compiled = await asyncio.to_thread(compile_sources, entry, read)
        report = await self.deploy_program(compiled.program, dry)
        return report | {"warnings": [to_json(warning) for warning in compiled.warnings]}

    async def deploy_program(self, program: Program, dry: bool = False) -> View:
        core, data = self._core, bytecode.dump(program)
        release = core.catalog.make(hashlib.sha256(data).hexdigest()[:12], program)
        self._vet(release)
        await core.catalog.refresh()
        new = release.id not in core.catalog.releases
        if not dry:
            await core.store.deploy(release.id, program.entry, data)
            await core.catalog.refresh()
        report = {"version": release.id, "entry": program.entry, "new": new}
        return report | {"flows": list(program.flows), "moves": 0, "stays": []}

    def _vet(self, release: Release) -> None:
        """Refuse now what would otherwise stop an instance later."""
        from qoqivm.compiler.diagnostic import Code, CompileError, Diagnostic
        from qoqivm.compiler.render import span_at

        program, queues = release.program, self._core.queues
        unknown = [s for s in program.steps.values() if s.queue and s.queue not in queues]
        if unknown:
            raise CompileError(
                [
                    Diagnostic(
                        Code.UNKNOWN_QUEUE,
                        f"step '{step.name}' names the queue '{step.queue}', which is not here",
                        span_at(step.file, program.sources[step.file], step.line, 1),
                        notes=(f"the queues here: {', '.join(queues) or 'none'}",),
                        suggestion=f"add [queues.{step.queue}] to qoqivm.toml, or pass its Queue",
                    )
                    for step in unknown
                ]
            )
        problems = [
            text for name in sorted(release.queues) for text in queues[name].problems(program)
        ]
        if problems:
            raise errors.Invalid("\n".join(problems))
        _ = release.inboxes, release.within_ms

    async def listing(self) -> list[View]:
        catalog = self._core.catalog
        await catalog.refresh()
        counts = Counter[str]()
        for version, _, _, count in await self._core.store.places():
            counts[version] += count
        return [
            {
                "version": version.id,
                "entry": version.entry,
                "deployedAt": version.deployed_ms,
                "newest": release in catalog.current,
                "flows": list(release.program.flows) if release else [],
                "instances": counts[version.id],
                "stays": [],
            }
            for version in reversed(catalog.versions)
            for release in [catalog.releases.get(version.id)]
        ]
