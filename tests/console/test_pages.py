"""The console as a person uses it, in a real browser against a real daemon."""

import re
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import expect

from tests.console.conftest import DESK
from tests.support.daemon import Daemon

LARGEST, SMALLEST, PAST_A_FLOAT = 2**63 - 1, -(2**63), 2**53 + 1
HOSTILE = '<img src=x onerror="alert(1)"></script>'


def line_of(text):
    return str(next(n for n, it in enumerate(DESK.read_text().split("\n"), 1) if text in it))


def visit(page, place):
    page.evaluate("place => location.hash = place", f"#/{place}")


def show(page, name):
    visit(page, f"instances/{quote(name, safe='')}")
    expect(page.locator("h1")).to_have_text(name)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def box(page, name):
    return page.locator("dialog").get_by_label(name, exact=True)


def confirm(page, verb):
    press(page.locator("dialog"), verb)
    expect(page.locator("dialog")).to_have_count(0)


def has_status(page, status):
    expect(page.get_by_role("status", name="Status")).to_have_text(status)


def stands_at(page, text):
    expect(page.locator(".source [aria-current] .gutter")).to_have_text(line_of(text))
    expect(page.locator(".source [aria-current]")).to_be_in_viewport()


def variable(page, name):
    return page.locator(".variables > div", has=page.locator("dt", has_text=name)).locator("dd")


def names(page):
    return page.locator("tbody td:first-child")


def test_a_flow_is_started_seen_waiting_answered_and_seen_to_finish(page, daemon):
    loads, asked = [], []
    page.on("load", loads.append)
    page.on("request", lambda request: asked.append(request.url))
    press(page, "Start Loan")
    page.get_by_label("Name").fill("loan:1")
    box(page, "borrower").fill("b-17")
    box(page, "cents").fill(str(LARGEST))
    confirm(page, "Start")

    has_status(page, "waiting")
    stands_at(page, "wait verdicts.receive()")
    expect(page.locator(".source [aria-current] .keyword")).to_have_text(["let", "wait"])
    expect(variable(page, "ceiling")).to_have_text(str(LARGEST - 1))
    expect(region(page, "Fields")).to_contain_text(f'"cents": {LARGEST}')
    region(page, "Tasks").get_by_role("button", name="Loan.run").click()
    stands_at(page, "decide(self.verdicts")
    expect(variable(page, "hold")).to_have_text('"hold"')

    press(page, "Send a message…")
    expect(page.locator("dialog")).to_contain_text("cannot be taken back")
    box(page, "approved").select_option("true")
    box(page, "note").fill("fine")
    page.keyboard.press("Enter")
    has_status(page, "done")
    expect(region(page, "Result")).to_contain_text('"hold true fine"')
    expect(region(page, "Output")).to_contain_text(f"the ceiling was {LARGEST - 1}")
    kinds = page.locator(".timeline .kind")
    expect(kinds).to_have_text(["ended", "message", "wait", "step", "started"])
    press(page, "Steps")
    expect(kinds).to_have_text(["step"])
    assert loads == []
    assert asked and all(url.startswith(f"{daemon.url}/") for url in asked)


def test_a_step_that_broke_is_answered_by_hand(page, client):
    client.start("Wire", "wire:1", {"cents": 5}, wait=30)
    show(page, "wire:1")
    stands_at(page, "return transfer(")
    press(region(page, "Stopped"), "Details")
    expect(page.locator(".whole")).to_contain_text(f"desk.qi:{line_of('the bank hung up')}:")
    page.keyboard.press("Escape")
    press(page, "Answer…")
    box(page, "Answer").fill(str(PAST_A_FLOAT))
    confirm(page, "Answer")
    has_status(page, "done")
    assert client.result("wire:1") == PAST_A_FLOAT


def test_cancel_and_end_say_what_becomes_of_the_undos(page, client):
    for name, verb, says in [
        ("loan:c", "Cancel", "after these undos"),
        ("loan:e", "End", "not run"),
    ]:
        client.start("Loan", name, {"borrower": "b", "cents": 1})
        show(page, name)
        has_status(page, "waiting")
        press(page, f"{verb}…")
        expect(page.locator("dialog")).to_contain_text(re.compile(f'{says}.*release\\("hold"\\)'))
        assert client.get(name)["status"] == "waiting"
        page.get_by_label("Reason").fill("changed my mind")
        confirm(page, f"{verb} it")
        has_status(page, "failed")
        expect(region(page, "Ended early")).to_contain_text("changed my mind")
        assert any(it["kind"] == "undo" for it in client.history(name)) == (verb == "Cancel")


def test_every_task_has_its_place_and_a_family_is_linked(page, client):
    client.start("Family", "family", {"size": 3})
    show(page, "family")
    region(page, "Tasks").get_by_role("button", name="Task 4").click()
    stands_at(page, "3.days()")
    expect(variable(page, "n")).to_have_text("2")
    expect(page.locator(".marked .gutter")).to_have_text(
        [line_of("wait child"), line_of("3.days()")]
    )
    expect(region(page, "It waits for an instance that has stopped")).to_contain_text("by zero")
    region(page, "Children").get_by_role("link", name="family/child").click()
    has_status(page, "stopped")
    page.get_by_role("link", name="family", exact=True).click()
    has_status(page, "waiting")


def test_a_question_shows_its_reply(page, client):
    client.start("Doubler", "doubler")
    show(page, "doubler")
    press(page, "Send a message…")
    box(page, "Message").fill(str(PAST_A_FLOAT))
    confirm(page, "Send")
    expect(page.locator("#toast")).to_have_text(f"It replied {PAST_A_FLOAT * 2}")


def test_forms_take_every_kind_of_type_exactly_and_refuse_what_does_not_fit(page, client):
    def refused(words):
        press(page.locator("dialog"), "Start")
        expect(page.locator("dialog [role=alert]")).to_contain_text(words)

    press(page, "Start Echo")
    page.get_by_label("Name").fill("echo")
    box(page, "Set numbers").check()
    for typed in (SMALLEST, "dropped", PAST_A_FLOAT, LARGEST + 1):
        press(page, "Add to numbers")
        page.keyboard.insert_text(str(typed))
    page.get_by_role("button", name="Remove").nth(1).click()
    refused(f'expected a whole number of at most 64 bits, got "{LARGEST + 1}"')
    page.locator(":focus").fill("1,200")
    refused('got "1,200"')
    page.locator(":focus").fill("1_200")
    box(page, "ratio").fill("1e400")
    refused("ratio: expected a number")
    box(page, "ratio").fill("-0")
    box(page, "shape").select_option("Ring")
    box(page, "shape.Ring.radius").fill("NaN")
    box(page, "Set tags").check()
    press(page, "Add to tags")
    page.keyboard.insert_text("__proto__")
    box(page, "tags[0].value").select_option("false")
    box(page, "Set chain").check()
    box(page, "chain.label").fill(' two\n"lines" ')
    box(page, "pause").fill("soon")
    refused("pause: ")  # by the daemon
    box(page, "pause").fill("2 days")
    press(page, "JSON")
    assert str(SMALLEST) in box(page, "Fields as JSON").input_value()
    confirm(page, "Start")

    has_status(page, "done")
    result = client.result("echo")
    assert str(result.pop("ratio")) == "-0.0"
    assert result == {
        "numbers": [SMALLEST, PAST_A_FLOAT, 1200],
        "shape": {"Ring": {"radius": "NaN"}},
        "tags": {"__proto__": False},
        "pause": "2d",
        "chain": {"label": ' two\n"lines" ', "next": None},
    }
    expect(region(page, "Result")).to_contain_text(
        f'{SMALLEST}, {PAST_A_FLOAT}, 1200 ], "ratio": -0.0'
    )


def test_hostile_text_is_text_and_any_name_works(page, client):
    source = f"// {HOSTILE}\n{DESK.read_text().replace('Loan', 'Trap')}".split("pub struct Split")[
        0
    ]
    client.deploy_sources("trap.qi", {"trap.qi": source})
    for name in (HOSTILE, "..", "a/b?c#d %2F+&=é"):
        client.start("Trap", name, {"borrower": f"{HOSTILE}\x1b[31m\u202e\0", "cents": 1})
        visit(page, "instances?flow=Trap")
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.locator("h1")).to_have_text(name)
        expect(region(page, "Output")).to_contain_text(HOSTILE + r"\u{1b}[31m\u{202e}\u{0}")
        expect(page.locator(".source .comment")).to_have_text(f"// {HOSTILE}")
        client.cancel(name, HOSTILE)
        expect(region(page, "Ended early")).to_contain_text(HOSTILE)
        assert page.locator("main img").count() == 0


def test_a_huge_value_is_cut_short_and_can_be_seen_whole(page, client):
    huge = "x" * 1_000_000 + "the end"
    client.start("Loan", "loan:huge", {"borrower": huge, "cents": 1})
    show(page, "loan:huge")
    has_status(page, "waiting")
    region(page, "Tasks").get_by_role("button", name="Loan.run").click()
    for place in (variable(page, "self"), region(page, "Fields")):
        assert len(page.locator("main").inner_text()) < 10_000
        press(place, "See all")
        shown = len(page.locator(".whole").text_content())
        press(page, "Show more")
        assert shown < len(page.locator(".whole").text_content()) < len(huge)
        with page.expect_download() as download:
            page.get_by_role("link", name="Download").click()
        assert huge in Path(download.value.path()).read_text()
        page.keyboard.press("Escape")


def test_a_long_file_is_drawn_only_around_its_tasks(page, client):
    flow = "pub struct Far {} impl Flow<Int> for Far { fn run() -> Int { return long.nap(); } }"
    long = "// padding\n" * 20_000 + "pub fn nap() -> Int { wait time.after(9.days()); return 1; }"
    client.deploy_sources("far.qi", {"far.qi": f"import long;\n{flow}", "long.qi": long})
    client.start("Far", "far")
    show(page, "far")
    expect(page.locator(".source [aria-current] .gutter")).to_have_text("20001")
    expect(page.locator(".source [aria-current]")).to_be_in_viewport()
    assert page.locator(".line").count() < 1_000
    press(page, "Show lines 201 to 400")
    expect(page.locator('.line[data-key="400"]')).to_be_attached()
    press(page, "far.qi")
    expect(page.locator(".line").first).to_contain_text("import long;")


def test_the_list_is_searched_filtered_and_paged_by_keyboard(page, client):
    fields = [{"cents": 4, "parts": n} for n in range(53)]
    client.start_many(
        [{"flow": "Split", "id": f"many:{it['parts']}", "fields": it} for it in fields]
    )
    client.join([f"many:{n}" for n in range(53)])
    page.keyboard.press("/")
    expect(page.get_by_label("Search by name")).to_be_focused()
    page.keyboard.type("many:")
    expect(page).to_have_url(re.compile("prefix=many%3A$"))
    expect(page.locator(".choice .hint")).to_have_count(0)
    expect(names(page)).to_have_count(50)
    first = names(page).all_inner_texts()
    page.get_by_role("link", name="Older").click()
    expect(names(page)).to_have_count(3)
    assert {*first, *names(page).all_inner_texts()} == {f"many:{n}" for n in range(53)}
    page.get_by_role("link", name="Newer").click()
    expect(names(page)).to_have_text(first)
    page.get_by_label("Flow", exact=True).select_option("Split")
    expect(page).to_have_url(re.compile("flow=Split"))
    press(page, "Waiting")
    expect(page.locator("main")).to_contain_text("No instance matches")
    press(page, "Stopped")
    expect(names(page)).to_have_text(["many:0"])
    page.keyboard.press("j")
    with page.expect_response(re.compile("/api/counts")):
        pass  # the list is drawn again, and the row must keep the focus
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("many:0")


def test_schedules_are_added_paused_and_removed(page, client):
    page.keyboard.press("s")
    press(page, "Add the first")
    page.get_by_label("Name").fill("new/year")
    box(page, "Flow").select_option("Wire")
    page.get_by_label("When").fill("0 0 1 1 *")
    box(page, "cents").fill(str(LARGEST))
    confirm(page, "Add")
    expect(page.locator("tbody")).to_contain_text(str(LARGEST))
    for verb, paused in [("Pause", [True]), ("Resume", [False]), ("Remove", [])]:
        press(page, f"{verb} new/year")
        confirm(page, verb)
        assert [schedule["paused"] for schedule in client.schedules()] == paused
    expect(page.locator("main")).to_contain_text("No schedules yet")


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.findall(r"\d+", colour)[0]) < 128

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    press(page, "Switch to the light theme")
    assert not is_dark()
    page.reload()
    press(page, "Switch to the dark theme")
    assert is_dark()
    page.emulate_media(color_scheme="light")
    assert not is_dark()


def test_a_page_on_another_port_cannot_use_the_session(page, daemon, client, tmp_path):
    client.start("Loan", "loan:safe", {"borrower": "b", "cents": 1})
    assert page.evaluate("document.cookie") == ""
    with Daemon(tmp_path) as other:
        page.goto(f"{other.url}/healthz")
        with page.expect_response(re.compile("/end$")) as response:
            page.evaluate(
                "url => fetch(url, {method: 'POST', mode: 'no-cors', credentials: 'include'})"
                ".catch(() => {})",
                f"{daemon.url}/api/instances/loan:safe/end",
            )
    assert response.value.status == 401
    assert client.get("loan:safe")["status"] != "failed"


def test_from_an_empty_daemon_through_a_stop_and_an_outage_to_signing_out(tab, tmp_path):
    (tmp_path / "steps.py").write_text("import qoqivm\nbank = qoqivm.Queue('bank', concurrency=16)")
    with Daemon(tmp_path, "--steps", "steps") as daemon, daemon.client() as client:
        main = tab.locator("main")
        tab.goto(daemon.url)
        expect(main).to_contain_text("qoqivm ui")
        link = daemon.cli("ui", "--no-open").stdout.strip()
        tab.goto(link)
        expect(main).to_contain_text("qoqivm deploy")
        assert "sign-in" not in tab.url

        old = client.deploy(DESK)["version"]
        client.start("Loan", "loan", {"borrower": "b", "cents": 1})
        client.start("Split", "split", {"cents": 12, "parts": 0}, wait=30)
        expect(region(tab, "Activity")).to_contain_text("2 started")
        expect(region(tab, "Queues").locator("td")).to_contain_text(["bank", "up", "16 at once"])
        expect(region(tab, "Daemons")).to_contain_text(f"pid {daemon.process.pid}")
        region(tab, "Stopped, and waiting for you").get_by_role("link", name="split").click()
        expect(region(tab, "Stopped")).to_contain_text("R0004")
        stands_at(tab, "self.cents / parts")
        expect(variable(tab, "parts")).to_have_text("0")

        daemon.kill()
        expect(tab.locator("#notice")).to_contain_text("does not answer")
        stands_at(tab, "self.cents / parts")
        press(tab, "Resume…")
        press(tab.locator("dialog"), "Resume")
        expect(tab.locator("dialog [role=alert]")).to_contain_text("trying again is safe")
        daemon.start()
        expect(tab.locator("#notice")).to_be_empty()

        fixed = DESK.read_text().replace("/ parts", "/ parts.max(1)")
        client.deploy_sources(
            "desk.qi", {"desk.qi": fixed.replace("reserve(self.borrower)", '"x"')}
        )
        confirm(tab, "Resume")
        has_status(tab, "done")
        expect(region(tab, "Result").locator("pre")).to_have_text("12")

        tab.keyboard.press("v")
        expect(region(tab, old)).to_contain_text(re.compile("1 instance will stay.*'reserve'"))
        tab.get_by_role("link", name=old).click()
        expect(region(tab, "Source")).to_contain_text("reserve(self.borrower)")

        press(tab, "Sign out")
        expect(main).to_contain_text("qoqivm ui")
        tab.goto(link)
        expect(main).to_contain_text("used already")
