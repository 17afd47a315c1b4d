"""The routes of programs: deploys, versions, flows, and the schedules that start them."""

import asyncio

from aiohttp import web

from qoqivm import errors
from qoqivm.compiler.diagnostic import CompileError
from qoqivm.compiler.highlight import highlight
from qoqivm.compiler.render import to_json
from qoqivm.daemon import bodies
from qoqivm.daemon.daemon import Daemon
from qoqivm.daemon.handlers import Answer
from qoqivm.engine.views import View, flow_view
from qoqivm.vm.json_schema import json_schema


async def deploy(daemon: Daemon, body: bodies.Deploy) -> Answer:
    """Compile sources and make them the newest version. One file needs no `entry`."""
    if body.entry is None and len(body.sources) != 1:
        raise errors.Invalid('"entry" is missing: name the file that imports the others')
    entry = next(iter(body.sources)) if body.entry is None else body.entry
    try:
        async with daemon.compiling:
            report = await daemon.engine.deploy_sources(entry, body.sources, body.dry)
    except CompileError as error:
        first, found = error.diagnostics[0], [to_json(each) for each in error.diagnostics]
        message = f"the program does not compile: {first.span}: {first.code}: {first.message}"
        return 422, {"error": "compile", "message": message, "diagnostics": found}
    if not body.dry:
        await daemon.let_others_hear()
    return 200, report


async def versions(daemon: Daemon) -> View:
    """The stored versions, newest first, with the instances that stay on each."""
    return {"versions": await daemon.engine.versions()}


async def sources(daemon: Daemon, version: str) -> View:
    """A version's files, as text and as lines of [kind, text] pieces for colouring."""
    program = await daemon.engine.program(version)
    files = program.sources
    lines = {path: await asyncio.to_thread(highlight, text) for path, text in files.items()}
    return {"version": version, "entry": program.entry, "sources": files, "lines": lines}


async def types(daemon: Daemon, version: str) -> View:
    """JSON Schemas of a version's flows, and of the answer that each of its steps takes."""
    program = await daemon.engine.program(version)
    release = daemon.engine.core.catalog.releases[version]
    steps = {
        name: {"answer": json_schema(answer, program), "settled": step.settled}
        for name, step in program.steps.items()
        for answer in [step.result.args[0] if step.settled else step.result]
    }
    return {"flows": [flow_view(name, release) for name in program.flows], "steps": steps}


async def bytecode(daemon: Daemon, version: str) -> web.Response:
    """A version's bytecode."""
    await daemon.engine.program(version)  # refuses one that is not there
    stored = await daemon.engine.store.bytecode(version)
    return web.Response(body=stored, content_type="application/octet-stream")


async def flows(daemon: Daemon) -> View:
    """The flows that can be started, with JSON Schemas of their fields, inboxes and results."""
    return {"flows": await daemon.engine.flows()}


async def schedules(daemon: Daemon) -> View:
    """The schedules."""
    return {"schedules": await daemon.engine.schedules()}


async def add_schedule(daemon: Daemon, body: bodies.NewSchedule) -> View:
    """Add a schedule, or replace the one of that id."""
    return await daemon.engine.add_schedule(
        body.id,
        body.flow,
        cron=body.cron,
        zone=body.zone,
        fields=body.fields,
        overlap=body.overlap,
        catch_up=body.catch_up,
    )


async def pause_schedule(daemon: Daemon, id: str) -> View:
    """Start nothing more until it is resumed."""
    return await daemon.engine.pause_schedule(id)


async def resume_schedule(daemon: Daemon, id: str) -> View:
    """Go on with a paused schedule."""
    return await daemon.engine.resume_schedule(id)


async def remove_schedule(daemon: Daemon, id: str) -> View:
    """Remove a schedule. The instances that it started go on."""
    await daemon.engine.remove_schedule(id)
    return {}
