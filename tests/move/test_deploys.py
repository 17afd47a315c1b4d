"""Deploys under living instances, through the engine."""

import re
from contextlib import closing

import pytest

import qoqivm
from tests.move.site import Site

STEPS = """
step fn a(n: Int = 0) -> Int { println("a", n); return n + 1; }
step fn b(n: Int = 0) -> Int { println("b", n); return n + 20; }
"""
NAP = "wait time.after(1.hours());"


def program(body, rest="", fields="", result="Int", migrate=""):
    return f"""struct Job {{ {fields} }}
impl Flow<{result}> for Job {{
    fn run() -> {result} {{ {body.replace("NAP;", NAP)} }}
    {migrate}
}}
{rest.replace("NAP;", NAP)}{STEPS}"""


def versions(*arguments, **options):
    text = program(*arguments, **options)
    return [re.sub("«(.*?)¦(.*?)»", side, text, flags=re.S) for side in (r"\1", r"\2")]


def outcome(site, name="j"):
    view = site.get(name)
    return view["status"], view.get("result", view.get("stopped")), view["version"]


def test_a_deploy_reports_and_writes_no_instance(site):
    old, new = versions("NAP; «¦b();» a(); wait time.after(2.hours()); return 1;")
    first = site.deploy(old)["version"]
    site.start("Job", "far")
    site.advance(1)
    site.start_many([{"flow": "Job", "id": f"near{n}"} for n in range(3)])
    writes = site.writes

    dry, report = site.deploy(new, dry=True), site.deploy(new)
    reason = "step 'b' now comes before where it stands, so moving would skip it"
    why = {"file": "shop.qi", "line": 3, "reason": reason}
    assert dry == report
    assert report["moves"] == 3
    assert report["stays"] == [{"count": 1, "flow": "Job", "version": first, **why}]
    assert site.writes == writes
    assert site.show("far")["stays"] == why
    assert site.show("near0")["movesTo"] == report["version"]
    assert [(v["instances"], v["stays"]) for v in site.versions()] == [
        (0, []),
        (4, report["stays"]),
    ]

    site.advance(3)
    assert outcome(site, "far") == ("done", 1, first)
    assert outcome(site, "near0") == ("done", 1, report["version"])
    assert site.ran.count("b 0") == 3
    assert "moved" in [entry["kind"] for entry in site.history("near0")]


def test_going_back_is_a_deploy_like_any_other(site):
    old, new = versions("NAP; NAP; return «1¦2»;")
    first = site.deploy(old)["version"]
    site.start("Job", "j")
    second = site.deploy(new)["version"]
    site.advance(1)
    assert site.get("j")["version"] == second
    assert site.deploy(old)["moves"] == 1
    site.advance(1)
    assert outcome(site) == ("done", 1, first)


def test_a_flow_that_is_removed_runs_on(site):
    first = site.deploy(program("NAP; return 1;"))["version"]
    site.start("Job", "j")
    (stay,) = site.deploy("fn main() {}")["stays"]
    assert stay["reason"] == "the flow 'Job' is no longer in the program"
    site.advance(1)
    assert outcome(site) == ("done", 1, first)


@pytest.mark.parametrize(
    ("body", "ran"),
    [
        ("return «10 / (a() - 1)¦a() + 4»;", ["a 0"]),
        ("let n = 0; return «10 / n¦5»;", []),
        ("for n in [2, 0] { a(«10 / n¦10 / n.max(1)»); } return 5;", ["a 5", "a 10"]),
        ("return risky();", ["risky 1", "risky 2"]),
    ],
)
def test_a_stopped_instance_resumes_on_the_fix(site, body, ran):
    risky = 'step fn risky() -> Int { println("risky", flow.attempt()); «panic("no");¦return 5;» }'
    old, new = versions(body, risky)
    site.deploy(old)
    site.start("Job", "j")
    assert site.get("j")["status"] == "stopped"
    report = site.deploy(new)
    assert (report["moves"], report["stays"]) == (1, [])
    site.resume("j")
    assert outcome(site) == ("done", 5, report["version"])
    assert site.ran == ran


def test_a_retried_step_keeps_its_key_and_gets_the_new_body(site):
    slow = 'step fn slow() -> Int { println(flow.key()); «flow.retry("no", 1.hours());¦return 7;» }'
    old, new = versions("return slow()«¦ + 1»;", slow)
    site.deploy(old)
    site.start("Job", "j")
    site.deploy(new)
    site.advance(1)
    assert site.get("j")["result"] == 8
    assert len(site.ran) == 2
    assert len(set(site.ran)) == 1


@pytest.mark.parametrize(
    ("rest", "result"),
    [
        ("struct R { n: Int; } step fn make() -> R { return R { n: «1¦2» }; }", 2),
        ("struct R { n: Int; «¦m: Int = 0;» } step fn make() -> R { return R { n: «1¦2» }; }", 1),
        (
            "struct R { n: Int; } «¦step fn back(n: Int) {}»"
            "step fn make() -> R { «¦flow.undo(back, 1);» return R { n: «1¦2» }; }",
            1,
        ),
    ],
)
def test_one_that_stays_gets_a_new_body_only_if_it_fits(site, rest, result):
    old, new = versions("«¦b();» NAP; return make().n;", rest)
    first = site.deploy(old)["version"]
    site.start("Job", "j")
    site.deploy(new)
    site.advance(1)
    assert outcome(site) == ("done", result, first)


def test_unread_messages_answers_and_undos_get_new_fields(site):
    old, new = versions(
        """let made = make(); NAP; let m = wait self.notes.receive();
        return Err(«¦m.extra + made.extra + »m.n);""",
        """struct M { «¦extra: Int = 100;» n: Int; }
        step fn make() -> M undo unmake { return M { n: 1 }; }
        step fn unmake(m: M) { println(m); }""",
        "notes: Inbox<M> = flow.inbox<M>(500);",
        "Result<Int, Int>",
    )
    site.deploy(old)
    site.start("Job", "j")
    for n in range(5, 305):
        site.send("j", "notes", {"n": n})
    version = site.deploy(new)["version"]
    site.advance(1)
    assert outcome(site) == ("failed", {"Err": 205}, version)
    assert site.ran == ["{extra: 100, n: 1}"]


def test_an_answer_kept_at_a_stop_gets_new_fields(site):
    old, new = versions(
        "let m = make(); return «1 / m.n¦m.extra + m.n»;",
        'struct M { «¦extra: Int = 9;» n: Int; } step fn make() -> M { print("made"); '
        "return M { n: 0 }; }",
    )
    site.deploy(old)
    site.start("Job", "j")
    site.deploy(new)
    site.resume("j")
    assert (site.get("j")["result"], site.ran) == (9, ["made"])


def test_a_message_that_only_the_new_version_takes_moves_a_sleeper(site):
    old, new = versions(
        "NAP; return «1¦wait self.late.receive()»;",
        fields="«¦late: Inbox<Int> = flow.inbox<Int>(1);»",
    )
    site.deploy(old)
    site.start("Job", "j")
    site.deploy(new)
    assert site.send("j", "late", 4) == "delivered"
    with pytest.raises(qoqivm.errors.NotFound):
        site.send("j", "never", 4)
    site.advance(1)
    assert site.get("j")["result"] == 4


CHILD = """struct R { «¦first: Int = 50;» n: Int; }
struct Kid {}
impl Flow<R> for Kid { fn run() -> R { KID NAP; return R { n: 3 }; } }
"""


@pytest.mark.parametrize(("in_parent", "in_child"), [("«¦a();»", ""), ("", "«¦a();»")])
def test_a_parent_reads_the_result_of_a_child_on_another_version(site, in_parent, in_child):
    body = f'{in_parent} return (wait flow.start("kid", Kid {{}}))!.n;'
    old, new = versions(body, CHILD.replace("KID", in_child))
    site.deploy(old)
    site.start("Job", "j")
    site.deploy(new)
    site.advance(1)
    assert site.get("j")["version"] != site.get("kid")["version"]
    assert site.get("j")["result"] == 3


def test_the_child_of_one_that_stays_begins_on_the_newest(site):
    body = '«¦a();» NAP; return (wait flow.start("kid", Kid {}))!.n;'
    old, new = versions(body, CHILD.replace("KID", "«¦b();»"))
    site.deploy(old)
    site.start("Job", "j")
    version = site.deploy(new)["version"]
    site.advance(2)
    assert (site.get("kid")["version"], site.get("j")["result"], site.ran) == (version, 3, ["b 0"])


def test_a_crash_at_any_write_leaves_it_whole_on_one_version():
    old, new = versions(
        """let «x¦y» = a(1); NAP; let m = wait self.notes.receive();
        «¦b(m.extra);» return «x¦y» + m.n;""",
        "struct M { «¦extra: Int = 100;» n: Int; }",
        "notes: Inbox<M> = flow.inbox<M>(5);",
    )

    def run(crash):
        with closing(Site()) as site:
            site.deploy(old)
            site.start("Job", "j")
            site.send("j", "notes", {"n": 5})
            version = site.deploy(new)["version"]
            site.writes, site.crash_at = 0, crash
            site.advance(1)
            assert site.crashed == (crash is not None)
            site.restart()
            site.advance(1)
            assert outcome(site) == ("done", 7, version)
            assert site.ran.count("a 1") == 1
            assert set(site.ran) == {"a 1", "b 100"}
            return site.writes

    writes = run(None)
    assert writes == 3
    for number in range(1, writes + 1):
        run((number, False))
        run((number, True))


def test_sleepers_are_moved_at_leisure_and_unused_versions_go():
    texts = [program(f"wait time.after(9.days()); return {n};") for n in range(3)]
    with closing(Site(poll_s=60)) as site:
        site.deploy(texts[0])
        site.start_many([{"flow": "Job", "id": f"j{n}"} for n in range(120)])
        site.deploy(texts[1])
        newest = site.deploy(texts[2])["version"]
        site.advance(0.1)
        assert [(v["version"], v["instances"]) for v in site.versions()] == [(newest, 120)]
        assert site.get("j7")["status"] == "waiting"
