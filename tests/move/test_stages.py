"""`stage` and `migrate fn`."""

from contextlib import closing

import pytest

import qoqivm
from tests.move.site import Site
from tests.move.test_deploys import outcome, program

FIRST = program("let euros = a(4); NAP; stage paid; NAP; return euros;")
CENTS = "let cents = b(); NAP; stage paid; NAP; return cents;"
TO_CENTS = "migrate fn paid(euros: Int) -> Paid { return Paid { cents: euros * 100 }; }"
SECOND = program(CENTS, migrate=TO_CENTS)
THIRD = program(
    "let cents = b(); let tip = b(); NAP; stage paid; NAP; return cents + tip;",
    migrate="migrate fn paid(cents: Int) -> Paid { return Paid { cents, tip: cents / 10 }; }",
)


def run(site, first, *later):
    """The version that it began on, and the report of the last deploy."""
    version = site.deploy(first)["version"]
    site.start("Job", "j")
    reports = [site.deploy(text) for text in later]
    site.advance(9)
    return version, reports[-1]


def test_one_that_stayed_moves_at_a_stage(site):
    new = program("b(); let euros = a(4); NAP; stage paid; b(1); return euros;")
    _, report = run(site, FIRST, new)
    assert report["stays"][0]["reason"].endswith("; it will move at stage 'paid'")
    assert outcome(site) == ("done", 5, report["version"])
    assert site.ran == ["a 4", "b 1"]


def test_a_migration_converts_the_variables(site):
    _, report = run(site, FIRST, SECOND)
    assert outcome(site) == ("done", 500, report["version"])
    assert site.ran == ["a 4"]


def test_migrations_run_in_turn(site):
    _, report = run(site, FIRST, SECOND, THIRD)
    assert report["stays"][0]["stage"] == "paid"
    assert outcome(site) == ("done", 550, report["version"])


def test_a_version_is_kept_while_its_migration_may_be_needed():
    with closing(Site(poll_s=60)) as site:
        _, report = run(site, FIRST, SECOND, THIRD)
        assert outcome(site) == ("done", 550, report["version"])


def test_a_migration_left_over_is_not_run_on_variables_that_fit(site):
    later = program(f"a(); {CENTS}", migrate=TO_CENTS)
    _, report = run(site, SECOND, later)
    assert outcome(site) == ("done", 20, report["version"])


FAILING = SECOND.replace("euros * 100", "100 / (euros - 5)")


def test_a_migration_that_fails_changes_nothing(site):
    old = program("let all = [a(4)]; NAP; stage paid; NAP; return all.len();")
    migrate = 'migrate fn paid(all: [Int]) -> Paid { all.push(1); panic("no"); }'
    first, _ = run(site, old, program(CENTS, migrate=migrate))
    assert outcome(site) == ("done", 1, first)
    assert any("failed: no" in entry["text"] for entry in site.history("j"))


def test_a_failing_migration_can_be_put_right(site):
    _, report = run(site, FIRST, FAILING, SECOND)
    assert outcome(site) == ("done", 500, report["version"])


def test_it_passes_the_stage_while_another_task_lives(site):
    body = "task.run(() -> { wait time.after(5.hours()); }); NAP; stage paid; return 1;"
    first, _ = run(site, program(body), program(f"b(); {body}"))
    assert outcome(site) == ("done", 1, first)


def test_it_passes_the_stage_if_a_variable_is_new_and_there_is_no_migration(site):
    first, report = run(site, FIRST, program(CENTS))
    assert "stage" not in report["stays"][0]
    assert outcome(site) == ("done", 5, first)


def test_a_loop_that_never_sleeps_at_a_movable_place_moves_at_its_stage(site):
    body = "let sum = 0; for n in 0..3 { stage month; sum += a(n); NAP; } return sum;"
    _, report = run(site, program(body), program(body.replace("a(n)", "b(n)")))
    assert outcome(site) == ("done", 1 + 21 + 22, report["version"])


def test_an_old_struct_may_be_declared_under_another_name(site):
    old = program(
        "let cart = Cart { euros: a(4) }; NAP; stage paid; return cart.euros;",
        "struct Cart { euros: Int; }",
    )
    new = program(
        "let cart = Cart { cents: b() }; NAP; stage paid; return cart.cents;",
        "struct Cart { cents: Int; } struct OldCart { euros: Int; }",
        migrate="""migrate fn paid(cart: OldCart) -> Paid {
            return Paid { cart: Cart { cents: cart.euros * 100 } }; }""",
    )
    _, report = run(site, old, new)
    assert outcome(site) == ("done", 500, report["version"])


def test_a_migration_keeps_aliases_and_shared_variables(site):
    old = program(
        "let all = [a()]; let same = all; NAP; stage paid; same.push(1); return all.len();"
    )
    new = program(
        """let all = [b()]; let same = all; let n = 0; NAP; stage paid;
        same.each(x -> { n += x; }); same.push(1); return all.len() + n;""",
        migrate="migrate fn paid(all: [Int], same: [Int]) -> Paid "
        "{ return Paid { all, same, n: 10 }; }",
    )
    _, report = run(site, old, new)
    assert outcome(site) == ("done", 13, report["version"])


@pytest.mark.parametrize(
    ("parameter", "problem"),
    [
        ("euro: Int", "takes 'euro', but the old stage has euros: Int"),
        ("euros: String", "takes 'euros' as String, but it was Int"),
    ],
)
def test_a_migration_that_does_not_fit_is_refused(site, parameter, problem):
    first = site.deploy(FIRST)["version"]
    migrate = f"migrate fn paid({parameter}) -> Paid {{ return Paid {{ cents: 1 }}; }}"
    with pytest.raises(qoqivm.CompileError) as refused:
        site.deploy(program(CENTS, migrate=migrate))
    (found,) = refused.value.diagnostics
    assert (found.code, found.span.line, found.message) == (
        "F0007",
        4,
        f"migrate fn paid {problem}",
    )
    assert [version["version"] for version in site.versions()] == [first]
