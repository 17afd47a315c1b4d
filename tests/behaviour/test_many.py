"""Children, messages between instances, select and join."""

import itertools

import pytest

from qoqivm import AnswerLater, Err, Ok, Queue, current_step, errors
from tests.support.flows import flow

# Does what its first message says.
CHILD = flow(
    """let word = if self.word == "" { wait self.mail.receive() } else { self.word };
    if word == "panic" { panic("no"); }
    return if word == "err" { Err("no") } else { Ok(word) };""",
    "Result<String, String>",
    'word: String = "";',
    "C",
)
CRASHES = list(itertools.product((1, 2, 3), (False, True)))


@pytest.mark.parametrize(
    ("route", "heard"),
    [
        ("at once", 'Ok(Ok("now"))'),
        ("err", 'Ok(Err("no"))'),
        ("cancel", 'Err({reason: "why"})'),
        ("end", 'Err({reason: "why"})'),
    ],
)
def test_a_parent_hears_once_of_its_childs_end_whichever_write_crashes(site, route, heard):
    site.deploy(
        flow(
            """let child = flow.start("${flow.name()}/c", C { word: wait self.mail.receive() });
            self.heard.push("${wait child}");
            return self.heard;""",
            "[String]",
            "heard: [String] = [];",
        )
        + CHILD
    )
    for write, after in CRASHES:
        name = f"{write} {after}"
        site.start("F", name)
        site.crash_at(write, after)
        site.send(name, "mail", {"at once": "now", "err": "err"}.get(route, ""))
        if route in ("cancel", "end"):
            getattr(site, route)(f"{name}/c", "why")
        assert (site.result(name), site.before_write, site.after_write) == ([heard], None, None)


def test_a_parent_hears_of_a_child_cancelled_before_its_first_turn(site):
    site.run('wait self.mail.receive(); println(wait flow.start("c", C {}));', also=CHILD)

    async def forestall(_):
        site.after_write = None
        await site.engine.cancel("c", "why")

    site.after_write = forestall
    site.send("a", "mail", "")
    assert site.said() == ['Err({reason: "why"})']


def test_a_cancelled_parent_takes_its_children_along_and_spares_a_stranger(site):
    body = """wait self.mail.receive();
        for n in 0..50 { flow.start("${flow.name()}/${n}", C {}); if n % 20 == 19 { echo(n); } }
        wait self.mail.receive();"""
    site.deploy(flow(body) + CHILD)
    for write, after in CRASHES:
        name = f"{write} {after}"
        site.start("F", name)
        site.start("C", f"{name}/7")
        own = itertools.count(1)

        async def cancel(each, name=name, own=own, write=write):
            if each.births and next(own) == write:
                await site.engine.cancel(name)

        site.before_write, site.after_write = (None, cancel) if after else (cancel, None)
        site.send(name, "mail", "")
        children = {each["id"]: each for each in site.ls(prefix=f"{name}/")["instances"]}
        stranger = children.pop(f"{name}/7")
        assert (stranger["status"], "parent" in stranger) == ("waiting", False)
        assert all("cancelled" in child for child in children.values())
        assert (site.status(name), len(children)) == ("failed", [0, 19, 39, 49][write - 1 + after])


def test_children_end_before_their_parents_undos_run(site):
    child = flow('book("child"); slow("work", 5); say("never");', name="C")
    site.run(
        """book("parent")?;
        flow.start("c", C {});
        wait time.after(1.seconds());
        return Err("no");""",
        "Result<Int, String>",
        also=child,
    )
    site.advance("5s")
    assert site.said()[-3:] == ["work ended", "unbook child", "unbook parent"]


@pytest.mark.parametrize(("ending", "child"), [("Ok(1)", "waiting"), ('Err("no")', "failed")])
def test_who_outlives_a_parent(site, ending, child):
    body = f'flow.start("child", C {{}}); flow.detach("free", C {{}}); return {ending};'
    site.run(body, "Result<Int, String>", also=CHILD)
    assert (site.status("child"), site.get("child")["parent"]) == (child, "a")
    assert (site.status("free"), "parent" in site.get("free")) == ("waiting", False)


def test_ending_a_parent_by_hand_leaves_its_children_alone(memory):
    memory.run('wait flow.start("c", C {});', also=CHILD)
    memory.end("a")
    assert memory.status("c") == "waiting"


def test_a_name_that_another_flow_has_is_a_failure(site):
    site.run(
        """let taken = wait self.mail.receive();
        flow.start("${flow.name()}/c", C {});
        return result.attempt(() -> flow.start(taken, C {})).reason()?.message;""",
        "String?",
        also=CHILD,
    )
    site.start("F", "b", send={"inbox": "mail", "message": "a"})
    site.send("a", "mail", "a")
    assert site.result("a") == site.result("b") == "the name 'a' is taken by an instance of F"
    assert site.counts()["C"] == {"waiting": 2}


def test_an_instance_cannot_give_its_own_name_away_in_its_first_turn(memory):
    memory.run("flow.start(flow.name(), C {});", also=CHILD)
    assert memory.stopped() == "R0007: the name 'a' is taken by an instance of F"


def test_a_stopped_child_keeps_its_parent_waiting_and_is_named(site):
    site.run('println(wait flow.start("c", C { word: "panic" }));', also=CHILD)
    shown = site.show("a")
    assert (shown["status"], [each["id"] for each in shown["blockedBy"]]) == ("waiting", ["c"])
    assert shown["next"][0]["command"] == "qoqivm show c"
    site.cancel("a")
    assert (site.status("a"), site.status("c")) == ("failed", "failed")


def test_all_and_settle_take_instances(site):
    site.run(
        """let all = ["x", "y", "z"].map(name -> flow.start(name, C {}));
        println(wait task.all(all));
        println(wait task.settle(all));
        println(wait task.all([all[2], all[0]]));""",
        also=CHILD,
    )
    site.cancel("y", "why")
    assert site.said() == []
    site.send("x", "mail", "one")
    assert site.said() == ['Err({reason: "why"})']
    site.send("z", "mail", "err")
    assert site.said() == [
        '[Ok(Ok("one")), Err({reason: "why"}), Ok(Err("no"))]',
        'Ok([Err("no"), Ok("one")])',
    ]


def test_a_thousand_starts_share_one_write(site):
    site.deploy(flow('for n in 0..1000 { flow.start("c${n}", C { word: "hi" }); }') + CHILD)
    site.start("F", "a")
    assert [len(each.births) for each in site.writes if each.births] == [1000]
    assert site.counts()["C"] == {"done": 1000}


def test_a_send_delivers_once_whichever_write_crashes(site):
    body = 'wait self.mail.receive(); flow.send("sink", "mail", flow.name())!; echo(1);'
    site.deploy(flow(body) + flow("wait time.after(9.days());", name="Sink"))
    site.start("Sink", "sink")
    names = [f"{write} {after}" for write, after in CRASHES]
    for name, crash in zip(names, CRASHES, strict=True):
        site.start("F", name)
        site.crash_at(*crash)
        site.send(name, "mail", "")
        assert site.status(name) == "done"
    assert [each["message"] for each in site.show("sink")["messages"]] == names


def test_a_send_says_why_it_was_refused(site):
    site.run(
        """wait flow.start("over", C { word: "hi" });
        let refusals = [
            flow.send("nobody", "mail", ""),
            flow.send("over", "mail", ""),
            flow.send("a", "mail", 3),
            flow.send("a", "one", 1),
            flow.send("a", "one", 2),
        ];
        return refusals.map(each -> each.reason()?.kind);""",
        "[String?]",
        "one: Inbox<Int> = flow.inbox(1);",
        CHILD,
    )
    assert site.result() == ["not_found", "ended", "invalid", None, "full"]


def test_select_and_join_in_a_flow_and_on_the_engine(site):
    names = ["x", "other", "y", "x"]
    body = "println(wait flow.select(self.names)); wait flow.join(self.names);"
    other = flow("wait self.mail.receive();", name="G")
    site.deploy(flow(body, fields="names: [String];") + CHILD + other)
    site.start_many([{"flow": "G" if name == "other" else "C", "id": name} for name in names])
    site.start("F", "a", {"names": names})
    first, every = site.begin(site.engine.select(names)), site.begin(site.engine.join(names))
    with pytest.raises(errors.NotSettled):
        site.select(names, timeout=0)
    site.send("y", "mail", "panic")
    assert (site.said(), first.result(), site.status("x")) == (["y"], "y", "waiting")
    site.advance("1s")
    site.send("x", "mail", "err")
    assert (site.status(), every.done(), site.select(names)) == ("waiting", False, "y")
    site.send("other", "mail", "")
    assert (site.status(), every.result(), site.result("x")) == ("done", None, Err("no"))


def test_a_member_that_is_resumed_is_no_longer_settled(site):
    flaky = flow("shaky(); wait self.mail.receive();", name="G")
    shaky = 'step fn shaky() { if flow.attempt() == 1 { panic("no"); } }'
    site.run(
        'flow.start("g", G {}); flow.start("c", C {}); wait flow.join(["g", "c"]);',
        also=CHILD + flaky + shaky,
    )
    joining = site.begin(site.engine.join(["g", "c"]))
    site.resume("g")
    site.send("c", "mail", "hi")
    assert (site.status(), joining.done()) == ("waiting", False)
    site.send("g", "mail", "")
    assert (site.status(), joining.done()) == ("done", True)


def test_empty_sets_and_unknown_names(site):
    site.run(
        """wait flow.join([]);
        let ghosts = arrays.range(0, 50).map(n -> "ghost${n}");
        return [[], ghosts].map(names -> {
            return result.attempt(() -> wait flow.select(names)).reason()!.message;
        });""",
        "[String]",
    )
    empty, unknown = site.result()
    assert "at least one" in empty
    assert site.join([]) is None
    with pytest.raises(errors.Invalid):
        site.select([])
    with pytest.raises(errors.NotFound) as refusal:
        site.join(["a", *(f"ghost{n}" for n in range(50))])
    assert str(refusal.value) == unknown
    assert ("50" in unknown, "ghost0" in unknown, "ghost49" in unknown) == (True, True, False)


def test_a_name_used_again_gets_new_keys_and_no_answer_meant_for_the_old(site):
    queue, attempts = Queue("desk"), []

    @queue.step
    async def review():
        attempts.append(current_step())
        raise AnswerLater

    site.options, site.poll_s = {"queues": [queue], "keep": "10s"}, 60
    site.run("return review();", "Int", also="step fn review() -> Int within 1.days() by desk;")
    site.send("a", "mail", "unread", key="k")
    site.end("a")
    site.advance("20s")
    for table in ("instances", "steps", "parts", "messages", "history"):
        assert site.sql(f"SELECT count(*) FROM store.{table}") == [(0,)]
    assert site.start("F", "a")["created"]
    old, new = attempts
    with pytest.raises(errors.TooLate):
        site.answer_attempt(old.key, 1, old.token, 1)
    with pytest.raises(errors.NotFound):
        site.answer("a", old.key, 1)
    assert site.send("a", "mail", "fresh", key="k") == "delivered"
    site.answer_attempt(new.key, 1, new.token, 2)
    assert site.result() == 2


def test_an_ended_child_is_kept_while_its_parent_holds_it(site):
    site.options, site.poll_s = {"keep": "10s"}, 60
    body = 'let c = flow.start("c", C { word: "hi" }); wait self.mail.receive(); return (wait c)!;'
    site.run(body, "Result<String, String>", also=CHILD)
    site.advance("30s")
    site.send("a", "mail", "")
    assert site.result() == Ok("hi")
    site.advance("30s")
    assert site.ls()["instances"] == []
