"""flow.test and the runner of `*_test.qi` files, the examples' own included."""

from pathlib import Path

import pytest

import qoqivm
from qoqivm import errors
from qoqivm.testing.runner import files_in, run_tests

EXAMPLES = Path(__file__).parents[2] / "examples"
FLOWS = """
struct Receipt { number: Int; }
pub struct Pay { cents: Int; questions: Inbox<flow.Request<Void, Receipt>> = flow.inbox(1); }
impl Flow<Receipt> for Pay {
    fn run() -> Receipt {
        let receipt = charge(self.cents);
        let child = flow.start("copy", Copy {});
        wait match {
            case let asked = self.questions.receive(): { asked.reply(receipt); }
            case time.after(1.days()): {}
        }
        return receipt;
    }
}
pub struct Copy {}
impl Flow<Void> for Copy { fn run() { archive(); } }
step fn charge(cents: Int) -> Receipt { return Receipt { number: 100 / cents }; }
step fn archive() { println("archived"); }
"""


def verdict_on(body):
    (verdict,) = run_tests(qoqivm.compile(f"{FLOWS}\nfn testIt() {{\n{body}\n}}"))
    return verdict


@pytest.mark.parametrize("path", files_in([EXAMPLES]), ids=lambda path: path.name)
def test_an_example_passes_its_tests(path):
    failures = {each.name: each.failure for each in run_tests(qoqivm.compile_file(path))}
    assert set(failures.values()) == {None}, failures


def test_a_trial_is_driven_and_read():
    verdict = verdict_on(
        """let trial = flow.test(Pay { cents: 0 });
        test.equal(trial.calls(charge), 0);
        test.contains(trial.go().stopped()!, "R0004");
        trial.replace(charge, cents -> Receipt { number: flow.attempt() }).resume();
        test.equal(trial.status(), "waiting");
        test.absent(trial.result());
        test.equal(trial.calls(archive), 1);
        test.equal(trial.ask("questions", null) as Receipt, Receipt { number: 2 });
        test.equal(trial.result()!.number, 2);"""
    )
    assert (verdict.failure, verdict.output) == (None, "archived\n")


def test_a_trial_works_after_the_test_has_waited():
    verdict = verdict_on(
        """wait task.pause();
        test.equal(flow.test(Pay { cents: 5 }).advance(1.days()).status(), "done");"""
    )
    assert verdict.failure is None


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ("trial.advance(1.days());", "without a crash it ended done with {'number': 1}"),
        ("trial.go(); test.equal(charges, 1);", "expected 1"),
    ],
)
def test_every_crash_fails_a_step_that_is_not_safe_to_repeat(check, said):
    verdict = verdict_on(
        f"""flow.test(Pay {{ cents: 5 }}).everyCrash(trial -> {{
            let charges = 0;
            trial.replace(charge, cents -> {{ charges++; return Receipt {{ number: charges }}; }});
            {check}
        }});"""
    )
    assert "with a crash just before write 2" in verdict.failure
    assert said in verdict.failure
    assert "everyCrash(trial" in verdict.failure


def test_a_refusal_is_a_failure_at_the_line_of_the_test():
    failure = verdict_on('flow.test(Pay { cents: 5 }).send("question", null);').failure
    assert "did you mean 'questions'" in failure
    assert '.send("question", null)' in failure


def test_the_runner_goes_by_name_and_goes_on_after_a_failure():
    program = qoqivm.compile(
        """fn testB() { test.equal(1, 2); }
        fn testA() -> Result<Int, String> { return Err("no"); }
        fn helper() { panic("not a test"); }
        fn testC() {}"""
    )
    passed = [(each.name, each.failure is None) for each in run_tests(program)]
    assert passed == [("testB", False), ("testA", False), ("testC", True)]
    assert [each.name for each in run_tests(program, "testc")] == ["testC"]


def test_which_files_are_tests(tmp_path):
    for name in ("a_test.qi", "a.qi", "deep/b_test.qi", ".hidden/c_test.qi"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [path.name for path in files_in([tmp_path])] == ["a_test.qi", "b_test.qi"]
    with pytest.raises(errors.Invalid, match="no file or folder"):
        files_in([tmp_path / "missing"])
