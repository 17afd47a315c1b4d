"""Daemons that are killed, told to stop, or several at once."""

import asyncio
import itertools
import json
import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection

import psutil
import pytest

from qoqivm import errors
from tests.daemon.rig import DESK, EXAMPLES
from tests.support.daemon import COMMAND, Daemon, environment, until
from tests.support.ports import free_port
from tests.support.postgres import PASSWORD

SEED = int(os.environ.get("SEED", "2031"))
NOTED = """
fn noted(text: String) {
    io.appendFile("runs.txt", "${flow.name()} ${text.words()[0]} ${time.now()}\\n")!;
    wait time.after(15.milliseconds());
}
"""


def test_the_example_survives_being_killed_at_random(tmp_path, store_location):
    source = (EXAMPLES / "expense.qi").read_text().replace("println(", "noted(") + NOTED
    (tmp_path / "expense.qi").write_text(source)
    (noted := tmp_path / "runs.txt").touch()
    chance, numbers, enough = random.Random(SEED), itertools.count(), threading.Event()
    fields = {"employee": "e-1", "cents": 48_000, "purpose": "fare"}

    def claims(client):
        names = []
        while not enough.is_set():
            names.append(f"claim-{next(numbers)}")
            client.start("Expense", names[-1], fields)
            time.sleep(0.02)
            client.send(names[-1], "answers", {"approved": True})
        return names

    def a_step_ran_twice():
        steps = [line.rpartition(" ")[0] for line in noted.read_text().split("\n")[:-1]]
        return len(set(steps)) < len(steps)

    with (
        Daemon(tmp_path, "expense.qi", store=store_location) as daemon,
        ThreadPoolExecutor(3) as pool,
    ):
        client = daemon.client(retry=60)
        claimants = [pool.submit(claims, client) for _ in range(3)]
        try:
            for kills in range(40):
                if kills >= 5 and a_step_ran_twice():
                    break
                time.sleep(chance.uniform(0.05, 0.3))
                daemon.restart()
        finally:
            enough.set()
        names = [name for claimant in claimants for name in claimant.result()]
        client.join(names, timeout=90)
        runs = [line.split() for line in noted.read_text().splitlines()]
        for name in names:
            assert client.result(name)["Paid"]["approver"] == "manager", f"SEED={SEED}"
            assert client.show(name)["messages"] == []
            finished = [entry for entry in client.history(name) if entry["kind"] == "step"]
            assert [entry["text"].split()[0] for entry in finished] == ["notify", "reimburse"]
            for entry, word in zip(finished, ["to", "paying"], strict=True):
                began = [int(at) for *run, at in runs if run == [name, word]]
                assert began and max(began) <= entry["at"], f"SEED={SEED}: {name} ran again"
    assert len(runs) > 2 * len(names), "no kill fell inside a step"


WIRES = """
pub struct Wire { n: Int; }
impl Flow<Settled<Int>> for Wire { fn run() -> Settled<Int> { return wire(self.n); } }
step fn wire(n: Int) -> Settled<Int> within 1.minutes() by bank;
"""
BANK = """
import asyncio, pathlib, qoqivm

bank = qoqivm.Queue("bank", concurrency=2)

@bank.step
async def wire(n: int):
    with open("wires.txt", "a") as file:
        print(n, file=file)
    while not pathlib.Path("go").exists():
        await asyncio.sleep(0.01)
    return n
"""


def test_sigterm_lets_running_steps_finish_and_keeps_the_rest(tmp_path, store_location):
    (tmp_path / "wires.qi").write_text(WIRES)
    (tmp_path / "bank.py").write_text(BANK)
    wires = tmp_path / "wires.txt"
    wires.touch()
    with Daemon(tmp_path, "wires.qi", "--steps", "bank", store=store_location) as daemon:
        client = daemon.client()
        client.start_many([{"flow": "Wire", "id": f"w{n}", "fields": {"n": n}} for n in range(6)])
        until(lambda: len(wires.read_text().split()) == 2)
        assert (
            'qoqivm_queue_running{queue="bank",worker="0"} 2'
            in daemon.request("GET", "/metrics").body.decode()
        )
        daemon.process.terminate()
        until(lambda: "draining" in daemon.log)
        with pytest.raises(errors.Unavailable):
            daemon.client(retry=0).start("Wire", "late", {"n": 9})
        (tmp_path / "go").touch()
        assert daemon.stop() == 0
        assert len(wires.read_text().split()) == 2 and not (daemon.home / "address").exists()
        daemon.start()
        # Sooner than a lease would run out, so they were handed over and not taken.
        results = [client.result(f"w{n}", timeout=7) for n in range(6)]
    assert results == [{"Done": n} for n in range(6)]
    assert sorted(wires.read_text().split()) == list("012345")


def test_two_daemons_are_one_service(tmp_path, postgres_url):
    with (
        Daemon(tmp_path / "a", DESK, store=postgres_url) as a,
        Daemon(tmp_path / "b", store=postgres_url) as b,
        ThreadPoolExecutor(50) as pool,
    ):
        body = {"flow": "Box", "id": "one"}
        starts = [pool.submit(it.request, "POST", "/api/instances", body) for it in [a, b] * 25]
        assert Counter(start.result().status for start in starts) == {201: 1, 200: 49}
        clients = [a.client(), b.client()] * 25
        assert sum(pool.map(lambda it: it.start("Box", "two")["created"], clients)) == 1
        typed = pool.map(lambda it: it.cli("start", "Box", "three", "--json"), [a, b] * 2)
        assert sum(json.loads(ran.stdout)["created"] for ran in typed) == 1
        assert [it["id"] for it in b.client().ls()["instances"]] == ["three", "two", "one"]

        waiting = pool.submit(a.client().result, "one", timeout=30)
        b.client().send("one", "items", {"n": 5})
        assert waiting.result()["n"] == 5

        token = a.client().add_token("till", "app")["token"]
        assert b.client(token=token).whoami()["role"] == "app"
        a.client().remove_token("till")
        until(lambda: b.request("GET", "/api/whoami", token=token).status == 401, 10)
        until(lambda: {it.get("url") for it in a.client().health()["daemons"]} == {a.url, b.url})


def test_a_deploy_or_a_removal_holds_everywhere_once_it_is_answered(tmp_path, pgbouncer_url):
    source = "struct V {} impl Flow<Int> for V { fn run() -> Int { return N; } }"
    with (
        Daemon(tmp_path / "one", store=pgbouncer_url) as one,  # where no hint can help
        Daemon(tmp_path / "other", store=pgbouncer_url) as other,
        one.client() as here,
        other.client() as there,
    ):
        for number in (1, 2, 1):
            here.deploy_sources("v.qi", {"v.qi": source.replace("N", str(number))})
            assert there.start("V", wait=30)["result"] == number
        token = here.add_token("shop", "app")["token"]
        assert other.request("GET", "/api/whoami", token=token).status == 200
        here.remove_token("shop")
        assert other.request("GET", "/api/whoami", token=token).status == 401


def test_workers_share_an_address_and_are_replaced(tmp_path, postgres_url):
    def pids():
        return {
            it["worker"]: it["pid"] for it in daemon.client().health()["daemons"] if "pid" in it
        }

    with Daemon(tmp_path, DESK, "--workers", 2, store=postgres_url) as daemon:
        until(lambda: len(pids()) == 2)
        first = pids()
        assert b'worker="1"' in daemon.request("GET", "/metrics").body
        os.kill(first[0], signal.SIGKILL)
        assert daemon.client().start("Echo", wait=30)["status"] == "done"
        # One reading, since the next may come from a worker that has not heard of the new one.
        second = until(lambda: (seen := pids())[0] != first[0] and seen)
        workers = [psutil.Process(pid) for pid in second.values()]
        assert daemon.stop() == 0
        assert daemon.log.count('"stopped"') == 2 and not any(it.is_running() for it in workers)

        daemon.start()
        daemon.process.kill()
        until(lambda: daemon.log.count('"stopped"') == 4)
    (tmp_path / "bad.qi").write_text("fn main() { nope(); }")
    ran = daemon.cli("serve", "bad.qi", "--workers", 2, "--store", postgres_url, "--listen", ":0")
    assert ran.returncode == 1 and "--> bad.qi:1:13" in ran.stderr and "Traceback" not in ran.stderr


def test_a_store_that_is_away_is_503_until_it_is_back(tmp_path, postgres, postgres_url):
    with Daemon(tmp_path, DESK, store=postgres_url) as daemon:
        postgres.stop()
        try:
            away = daemon.request("GET", "/api/instances")
            assert b"qoqivm_store_up 0" in daemon.request("GET", "/metrics").body
            until(lambda: "the store is away" in daemon.log)
        finally:
            postgres.start()
        assert (away.status, away.json["error"], away.headers["Retry-After"]) == (
            503,
            "unavailable",
            "1",
        )
        assert daemon.client(retry=60).start("Echo", wait=60)["status"] == "done"
        until(lambda: "the store is back" in daemon.log)
        assert PASSWORD not in daemon.log


def test_metrics_tell_of_a_store_that_hangs(tmp_path, postgres_url):
    async def scraped_under_a_lock(daemon):
        import asyncpg

        connection = await asyncpg.connect(postgres_url)
        try:
            await connection.execute("BEGIN; LOCK qoqivm_store.tallies, qoqivm_store.instances")
            return daemon.request("GET", "/metrics").body
        finally:
            await connection.close()

    with Daemon(tmp_path, DESK, store=postgres_url) as daemon:
        assert b"qoqivm_store_up 0" in asyncio.run(scraped_under_a_lock(daemon))
        until(lambda: b"qoqivm_store_up 1" in daemon.request("GET", "/metrics").body)


def test_the_address_is_in_the_home_once_any_worker_answers(tmp_path, postgres_url):
    port, home = free_port(), tmp_path / "home"
    options = ["--workers", "2", "--store", postgres_url, "--listen", f"127.0.0.1:{port}"]

    def healthy():
        with closing(HTTPConnection("127.0.0.1", port)) as link, suppress(ConnectionError):
            link.request("GET", "/healthz")
            return link.getresponse().status == 200

    with subprocess.Popen([*COMMAND, "serve", *options], env=environment(home)) as process:
        try:
            until(healthy)
            assert (home / "address").read_text() == f"http://127.0.0.1:{port}\n"
        finally:
            process.terminate()
    assert not (home / "address").exists()
