"""Run Schemathesis against a throwaway daemon: python -m tools.fuzz_api [--examples N] [--seed S]

Every answer must be one that /api/openapi.json describes, and none may be a server error.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tests.daemon.rig import DESK
from tests.support.daemon import Daemon

CHECKS = (
    "not_a_server_error,status_code_conformance,"
    "content_type_conformance,response_schema_conformance"
)
INSTANCES = {f"{flow}-{n}": flow for n in range(40) for flow in ("Box", "Fragile")}
_SELDOM = "0 0 29 2 *"


def steer(document: dict[str, Any], version: str) -> None:
    """Call only real names valid, so that half the requests find something. Leave out waits."""
    real = {
        "id": list(INSTANCES),
        "flow": ["Box", "Echo", "Fragile"],
        "inbox": ["items", "unread", "doubles"],
        "version": [version],
        "cron": [_SELDOM],
    }

    def narrowed(name: str, schema: dict[str, Any]) -> dict[str, Any]:
        return {"type": "string", "enum": real[name]} if name in real else schema

    del document["paths"]["/api/events"]
    for operation in (each for path in document["paths"].values() for each in path.values()):
        operation["parameters"] = [
            each | {"schema": narrowed(each["name"], each["schema"])}
            for each in operation["parameters"]
            if each["name"] != "wait"
        ]
    for body in ("Start", "FirstMessage", "NewSchedule"):
        properties = document["components"]["schemas"][body]["properties"]
        properties |= {name: narrowed(name, schema) for name, schema in properties.items()}


def fuzz(folder: Path, *options: str, store: str | None = None) -> subprocess.CompletedProcess[str]:
    with Daemon(folder, DESK, store=store) as daemon:
        client = daemon.client()
        client.start_many([{"flow": flow, "id": name} for name, flow in INSTANCES.items()])
        for name in INSTANCES:
            client.add_schedule(name, "Echo", cron=_SELDOM)
        document = daemon.request("GET", "/api/openapi.json").json
        steer(document, client.versions()[0]["version"])
        (folder / "openapi.json").write_text(json.dumps(document))
        command = [sys.executable, "-m", "schemathesis.cli", "run", "openapi.json", *options]
        command += ["--url", daemon.url, "--header", f"Authorization: Bearer {daemon.token}"]
        command += ["--checks", CHECKS, "--suppress-health-check", "all", "--max-redirects", "0"]
        ran = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        ran.stdout += daemon.log
        return ran


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", default="300", help="for each route")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--store", help="the URL of an empty Postgres database")
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        options = "--max-examples", given.examples, "--seed", given.seed
        ran = fuzz(Path(folder), *options, "--phases", "coverage,fuzzing", store=given.store)
    print(ran.stdout, ran.stderr)
    return ran.returncode


if __name__ == "__main__":
    sys.exit(main())
