"""Write this release's stores into tests/fixtures/stores: python -m tools.store_fixtures

Each is left as by a daemon that was killed. Run it once for a release, and never again after it.
"""

import asyncio
import gzip
import json
import re
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import Any

from qoqivm import AnswerLater, Engine, Queue, current_step
from qoqivm.daemon.tokens import Tokens
from qoqivm.testing.loop import START_MS
from qoqivm.testing.stage import kill
from tests.fixtures.opening import STORES, engine_at
from tests.support.postgres import Postgres, find
from tools.store_fixtures import scene

SOURCE = Path(__file__).with_name("flows.qi").read_text("utf-8")
EARLIER = re.sub(r"^( *).* // earlier: ?(.*)$", r"\1\2", SOURCE, flags=re.MULTILINE)
PATIENCE_S = 30


async def settle_as(engine: Engine, part: scene.Part) -> str | None:
    """Wait until the instance stands as it should. Gives the key of its unfinished step."""
    wanted = part.status, [part.step] if part.step else []
    for _ in range(PATIENCE_S * 100):
        view = await engine.show(part.name)
        # A `say` on its way is not the step at which any instance is to be kept.
        states = [
            "passing" if (step["name"], step["state"]) == ("say", "running") else step["state"]
            for step in view["steps"]
        ]
        if (seen := (view["status"], states)) == wanted:
            return view["steps"][0]["key"] if part.step else None
        await asyncio.sleep(0.01)
    raise SystemExit(f"{part.name} is {seen}, not {wanted}: {view.get('stopped')}")


async def play(engine: Engine, source: str, parts: list[scene.Part]) -> dict[str, str]:
    await engine.deploy_sources("flows.qi", {"flows.qi": source})
    keys = {}
    for part in parts:
        if part.flow:
            await engine.start(part.flow, part.name, part.fields)
        for verb, arguments, options in scene.BEFORE:
            if arguments[0] == part.name:
                await settle_as(engine, part._replace(status="waiting"))
                await getattr(engine, verb)(*arguments, **options)
        if key := await settle_as(engine, part):
            keys[part.name] = key
    return keys


async def write_store(location: str) -> dict[str, Any]:
    """Gives its manifest."""
    app, later = Queue("app", concurrency=1), []

    @app.step
    async def outside(what: str) -> None:
        step = current_step()
        if what == "later":
            later.extend([step.key, step.attempt, step.token])
            raise AnswerLater
        await asyncio.Future()

    engine = engine_at(location, START_MS, app)
    await engine.open()
    keys = await play(engine, EARLIER, scene.ON_THE_FIRST_VERSION)
    keys |= await play(engine, SOURCE, scene.ON_THE_SECOND_VERSION)
    await engine.add_schedule("nightly", "Scheduled", cron="30 1 * * *", zone="America/New_York")
    token = await Tokens(engine.store, "").add("shop", "operator")
    for part in scene.PARTS:
        await settle_as(engine, part)
    large = await engine.store.inspect((await engine.store.find(["large"]))["large"].key)
    assert large and len(large.parts) > 1, "no snapshot has appended parts"
    assert all(each["instances"] for each in await engine.versions()), "a version is unused"
    await kill(engine)
    endings = {
        part.name: json.loads(json.dumps(part.ending).replace("{key}", keys.get(part.name, "")))
        for part in scene.PARTS
    }
    return {
        "writtenAt": START_MS,
        "token": {"text": token, "name": "shop", "role": "operator"},
        "statuses": {part.name: part.status for part in scene.PARTS},
        "acts": scene.finishing_acts(keys, later),
        "endings": endings | scene.SCHEDULED,
        "printed": scene.PRINTED,
    }


def sqlite_store() -> tuple[bytes, dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "flows.db")
        manifest = asyncio.run(write_store(str(file)))
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        data = file.read_bytes()
    assert folder.encode() not in data, "the store names a path of this machine"
    return data, manifest


def postgres_store() -> tuple[bytes, dict[str, Any]]:
    with Postgres() as server:
        url = server.url(server.create_database())
        manifest = asyncio.run(write_store(url))
        command = [find("pg_dump"), "--inserts", "--no-owner", "--no-privileges", url]
        dump = subprocess.run(command, check=True, capture_output=True).stdout
    # Without what belongs to psql, or to one release of Postgres.
    return re.sub(rb"(?m)^(--|\\|SET ).*\n|^\n", b"", dump), manifest


def main() -> None:
    written = {"sqlite.db": sqlite_store(), "postgres.sql": postgres_store()}
    folder = STORES / version("qoqivm")
    folder.mkdir(parents=True, exist_ok=True)
    for name, (data, manifest) in written.items():
        (folder / f"{name}.gz").write_bytes(gzip.compress(data, mtime=0))
        (folder / name).with_suffix(".json").write_text(json.dumps(manifest, indent=1) + "\n")
    print(f"Wrote {len(scene.PARTS)} instances to each store in {folder}")


if __name__ == "__main__":
    main()
