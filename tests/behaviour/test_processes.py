"""Real processes that really die."""

import signal
import subprocess
import sys

from tests.support.flows import flow

SOURCE = flow("handle(flow.name());") + "step fn handle(name: String) within 1.hours() by work;"
DAEMON = """
import asyncio, os, signal, sys, time
import qoqivm
from qoqivm.engine.environment import Environment
from qoqivm.persist import open_store

BEGAN_S = time.monotonic()
work = qoqivm.Queue("work")

@work.step
async def handle(name):
    if name == "killer":
        os.kill(os.getpid(), signal.SIGKILL)
    await asyncio.sleep(0.05)

def now_ms():
    # Fast, so that retry delays are short; and a day on in each life, past the last one's lease.
    return int((time.monotonic() - BEGAN_S) * 200_000) + 86_400_000 * int(sys.argv[3])

async def main(location, source):
    store = open_store(location, now_ms=now_ms, lease_ms=3_600_000)
    async with qoqivm.Engine(store, queues=[work], environment=Environment(poll_s=0.01)) as engine:
        await engine.deploy_sources("f.qi", {"f.qi": source})
        names = ["before", "killer", "after"]
        await engine.start_many([{"flow": "F", "id": name} for name in names])
        await engine.join(names)
        for name in names:
            instance = await engine.get(name)
            print(name, instance.get("stopped", {}).get("code", instance["status"]))

asyncio.run(main(*sys.argv[1:3]))
"""


def test_an_instance_that_keeps_killing_its_daemon_is_stopped_alone(store_location):
    for life in range(12):
        command = [sys.executable, "-c", DAEMON, store_location, SOURCE, str(life)]
        daemon = subprocess.run(command, capture_output=True, text=True, timeout=90)
        if daemon.returncode != -signal.SIGKILL:
            break
    assert life >= 6
    assert daemon.stdout.splitlines() == ["before done", "killer R0011", "after done"], daemon
