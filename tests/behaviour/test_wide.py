"""What a verb costs does not depend on what it has no need of. Counted in calls and rows."""

import threading
from dataclasses import dataclass
from unittest import mock

import cbor2
import pytest

import qoqivm
from qoqivm import sources
from qoqivm.client.exchange import _encoded
from qoqivm.client.values import written
from qoqivm.engine import failures, inspecting, release, versions, views
from qoqivm.persist.verbs import catalog
from qoqivm.testing import Trial
from qoqivm.vm import bytecode
from qoqivm.vm.json import classes, python
from tests.support.flows import flow


def counting(module, name):
    return mock.patch.object(module, name, wraps=getattr(module, name))


def test_trials_of_one_program_store_and_load_it_once():
    program = qoqivm.compile(flow("return 8128;", "Int"))
    with counting(bytecode, "verify") as verify:
        assert [Trial(program, "F").go().result() for _ in range(5)] == [8128] * 5
    assert verify.call_count <= 2


def test_a_deploy_compares_each_old_version_with_the_new_one_alone(memory):
    def version(n):
        return flow(f"own{n}(); wait self.mail.receive(); own{n}();") + f"step fn own{n}() {{}}"

    for n in range(12):
        memory.deploy(version(n))
        memory.start("F", str(n))
    with counting(versions, "Upgrade") as compared:
        assert len(memory.deploy(version(12))["stays"]) == 12
    assert compared.call_count == 12


def test_why_an_instance_stopped_is_read_without_its_tasks():
    record = failures.stop_record("R0001", "no", "f.qi:1:1", "", [{"id": 1}] * 200)
    assert failures.tasks_at_stop(record) == [{"id": 1}] * 200
    cut_short = record[: -len(cbor2.dumps([{"id": 1}] * 200))]
    assert failures.why_stopped(cut_short) == {"code": "R0001", "message": "no", "at": "f.qi:1:1"}


@pytest.mark.parametrize("length", [10, 200_000])
def test_only_long_values_are_decoded_off_the_loop_to_be_shown(memory, monkeypatch, length):
    text, on_loop = "x" * length, []
    body = "wait time.after(1.hours()); return self.text;"
    memory.run(body, "String", "text: String;", given={"text": text})
    memory.send("a", "mail", text)

    def noting(decode):
        def noted(*given):
            on_loop.append(threading.current_thread() is threading.main_thread())
            return decode(*given)

        return noted

    for module, name in ((views, "unpack"), (inspecting, "unpack"), (release, "restore")):
        monkeypatch.setattr(module, name, noting(getattr(module, name)))
    shown = memory.show("a")
    assert shown["fields"]["text"] == shown["messages"][0]["message"] == text
    seen = on_loop.copy()
    memory.advance("1h")
    on_loop.clear()
    assert memory.history("a")[-1]["text"].startswith('done: "xxx')
    assert seen + on_loop == [length == 10] * 4


def test_keeping_one_schedule_reads_no_other(site):
    site.deploy(flow(""))
    site.add_schedule("soonest", "F", cron="0 0 1 2 *")
    with counting(catalog, "Schedule") as read:
        for n in range(20):
            site.add_schedule(f"s{n}", "F", cron="0 0 1 6 *")
        site.pause_schedule("s1")
        site.resume_schedule("s1")
        site.remove_schedule("s2")
    assert read.call_count == 20 + 2 + 2 + 1


def test_a_schedule_that_is_due_before_all_the_others_is_not_missed(memory):
    memory.deploy(flow(""))
    memory.add_schedule("late", "F", cron="0 0 1 6 *")
    memory.add_schedule("soon", "F", cron="5 * * * *")
    memory.advance("6m")
    assert memory.status("soon:2025-01-01T00:05:00Z") == "done"


@pytest.mark.parametrize(
    ("head", "files"),
    [("", 1), ("import std.json;", 1), ("import b;", 2), ("import std.json; import\n\tb;", 2)],
)
def test_a_client_compiles_a_program_only_to_find_its_other_files(tmp_path, head, files):
    (tmp_path / "a.qi").write_text(head + " fn main() {}")
    (tmp_path / "b.qi").write_text("pub fn other() {}")
    with counting(sources, "compile_sources") as compiled:
        entry, found = sources.read_sources(tmp_path / "a.qi")
    assert (entry, len(found), compiled.call_count) == ("a.qi", files, files - 1)


def test_a_client_makes_no_long_detour_for_each_plain_value():
    @dataclass
    class Line:
        cents: int

    plain = {"numbers": list(range(1000)), "texts": ["a", None] * 500}
    with counting(python, "_convert") as converted, counting(classes, "_places") as walked:
        assert b"pythonClasses" not in _encoded({"message": written(plain, "message")})
    assert (converted.call_count, walked.call_count) == (3, 0)
    deep = written([1, {"lines": [[], [Line(5)]]}], "message")
    assert _encoded({"message": deep}).endswith(b'"pythonClasses":[[6,"record","Line"]]}')
