"""A turn that computes for long stops noting its changes, and none of them is lost."""

import qoqivm
from qoqivm.testing import Trial

SOURCE = """
    struct Tally {}
    step fn echo(n: Int) -> Int { return n; }
    impl Flow<Int> for Tally {
        fn run() -> Int {
            let counts = arrays.fill(2000, 0);
            for round in 0..3 {
                counts[echo(round)] += 1;
                for i in 0..100_000 { counts[i % 2000] += 1; }
            }
            return echo(counts[0]) + counts.sum();
        }
    }"""


def test_every_change_is_kept_through_a_crash():
    def scenario(trial):
        assert trial.go().result() == 151 + 300_003

    Trial(qoqivm.compile(SOURCE), "Tally").every_crash(scenario)
