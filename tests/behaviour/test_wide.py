"""What a verb costs does not depend on what it has no need of. Counted in calls and rows."""

from dataclasses import dataclass
from unittest import mock

import pytest

import qoqivm
from qoqivm import sources
from qoqivm.client.exchange import _encoded
from qoqivm.client.values import written
from qoqivm.persist.verbs import catalog
from qoqivm.sched.move import upgrade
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
    with counting(upgrade, "Upgrade") as compared:
        assert len(memory.deploy(version(12))["stays"]) == 12
    assert compared.call_count == 12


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
