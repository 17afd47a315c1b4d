"""flow.store(): a step's rows and its answer commit together, or not at all."""

import itertools

import pytest

from qoqivm import Err, Ok
from tests.support.flows import flow


def saver(then=""):
    return f"""step fn save(name: String) -> Result<Int, sql.Error> within 2.seconds() {{
        let store = flow.store()?;
        store.exec("CREATE TABLE IF NOT EXISTS ledger (name TEXT)")?;
        store.exec("INSERT INTO ledger VALUES (?)", [sql.Value.Text(name)])?;
        {then}
        return Ok(1);
    }}"""


def run(site, then):
    site.deploy(flow('return save("x").mapErr(e -> e.kind);', "Result<Int, String>") + saver(then))
    site.sql("CREATE TABLE ledger (name TEXT)")
    site.start("F", "a")


def rows(site):
    return [name for (name,) in site.sql("SELECT name FROM ledger ORDER BY name")]


def test_there_is_one_row_whichever_write_crashes(site):
    site.deploy(flow("wait self.mail.receive(); save(flow.name())!; echo(1);") + saver())
    names = []
    for write, after in itertools.product((1, 2, 3), (False, True)):
        names.append(name := f"{write} {after}")
        site.start("F", name)
        site.crash_at(write, after)
        site.send(name, "mail", "")
        assert site.status(name) == "done"
    assert rows(site) == names


def test_a_retry_leaves_no_row(site):
    run(site, 'if flow.attempt() == 1 { flow.retry("again"); }')
    assert rows(site) == []
    site.advance("1s")
    assert (rows(site), site.result()) == (["x"], Ok(1))


def test_a_failure_leaves_no_row(site):
    run(site, 'panic("no");')
    assert (rows(site), site.status()) == ([], "stopped")


def test_an_err_is_kept_and_leaves_no_row(site):
    run(site, 'store.exec("INSERT INTO nowhere VALUES (1)")?;')
    assert (rows(site), type(site.result())) == ([], Err)


def test_a_time_out_leaves_no_row(site):
    site.deploy(flow("") + saver())
    site.sql("CREATE TABLE ledger (name TEXT)")
    site.engine.core.output = lambda *_: setattr(site.loop, "_now_ms", site.now + 2_001)
    site.run('save("x")!;', also=saver('println("the clock leaps");'))
    assert rows(site) == []
    assert site.show("a")["steps"][0]["state"] == "retrying"


@pytest.mark.parametrize(
    "statement",
    ["INSERT INTO nowhere VALUES (1)", "COMMIT", "ROLLBACK", "DELETE FROM {ours}instances"],
)
def test_a_refused_statement_leaves_the_transaction_usable(site, statement):
    statement = statement.format(ours="qoqivm_store." if site.is_postgres else "qoqivm_")
    run(
        site,
        f"""println(store.exec("{statement}").isErr());
        store.exec("INSERT INTO ledger VALUES ('y')")?;""",
    )
    assert (site.said(), rows(site), site.result()) == (["true"], ["x", "y"], Ok(1))


def test_steps_that_fail_do_not_undo_their_neighbours(site):
    failing = saver('if name.parseInt()!.isOdd() { panic("odd"); }')
    site.deploy(flow("save(flow.name())!;") + failing)
    site.sql("CREATE TABLE ledger (name TEXT)")
    site.start_many([{"flow": "F", "id": str(n)} for n in range(10)])
    assert (rows(site), site.counts()) == (list("02468"), {"F": {"done": 5, "stopped": 5}})


def test_an_undo_noted_by_such_a_step_commits_with_its_rows(site):
    site.deploy(
        flow('wait self.mail.receive(); save("x")!; return Err("no");', "Result<Int, String>")
        + saver("flow.undo(unbook, name);")
    )
    site.start("F", "a")
    site.crash_at(2, after=False)
    site.send("a", "mail", "")
    assert (rows(site), site.said(), site.status()) == (["x"], ["unbook x"], "failed")
