"""A move on each real store."""

import qoqivm
from tests.move.test_deploys import versions


async def test_a_move_rewrites_the_snapshot_and_unread_messages(store_location):
    old, new = versions(
        """let «x¦y» = a(1); wait self.go.receive(); let m = wait self.notes.receive();
        return «x¦y + m.extra» + m.n;""",
        "struct M { «¦extra: Int = 100;» n: Int; }",
        "go: Inbox<Int> = flow.inbox<Int>(1); notes: Inbox<M> = flow.inbox<M>(5);",
    )
    async with qoqivm.Engine(store_location) as engine:
        await engine.deploy_sources("shop.qi", {"shop.qi": old})
        await engine.start("Job", "j", send={"inbox": "notes", "message": {"n": 5}})
        while (await engine.get("j", wait=0.01))["status"] != "waiting":
            pass
    async with qoqivm.Engine(store_location) as engine:
        report = await engine.deploy_sources("shop.qi", {"shop.qi": new})
        assert (report["moves"], report["stays"]) == (1, [])
        await engine.send("j", "go", 1)
        assert await engine.result("j", timeout=30) == 107
        assert (await engine.get("j"))["version"] == report["version"]
