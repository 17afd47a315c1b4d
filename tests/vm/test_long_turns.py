"""A turn that computes for long stops noting its changes, and none of them is lost."""

import qoqivm
from qoqivm.testing import Trial

SOURCE = """
    struct Tally {}
    step fn echo(n: Int) -> Int { return n; }
    impl Flow<Int> for Tally {
        fn run() -> Int {
            let counts = arrays.fill(5000, 0);
            for round in 0..3 {
                let sum = echo(round);
                for i in 0..400_000 { sum += i % 2; }
                counts[round] = sum;
            }
            return echo(0) + counts.sum();
        }
    }"""


def test_every_change_is_kept_through_a_crash():
    def scenario(trial):
        assert trial.go().result() == 600_003

    Trial(qoqivm.compile(SOURCE), "Tally").every_crash(scenario)
