"""What the oracle makes of changed outputs, on a real replay. `y` counts up, and holds each value for eight cycles."""

import pytest
from traced import replayed, simulate

from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.trace.ranking.oracle import Oracle, ReplayOutcome

pytestmark = pytest.mark.icarus

COUNTER = "reg [10:0] n = 0; always @(posedge clk) n <= rst ? 0 : n + 1; always_comb y = n >> 3;"
RESET_ONCE = "initial #22 rst = 0;"
READS_Y = 'always @(negedge clk) if (y === 99) $display("ERROR");'
FAILS_AT, EXPECTED = 560, 0x77


class Judge:
    def __init__(self, project, body=COUNTER, drive=RESET_ONCE, check=READS_Y):
        simulate(project, body, drive=drive, check=check)
        self.run, recording, _ = replayed(project)
        y = recording.model.by_name["tb.y"]
        self.oracle = Oracle(self.run, [Mismatch(y.name, 8, FAILS_AT, recording.at(y, FAILS_AT - 1), EXPECTED)])
        self._is_y = [signal.leaf == "y" for signal in (*self.oracle.watched, y)]

    def outcome(self, *times, y=0x55):
        """Of a mutant that differs from the design only in `y`, and only at these times."""
        outcome = ReplayOutcome()
        for step in map(self.run.step_at, times):
            pairs = zip(self._is_y, self.oracle.baseline[step], strict=True)
            self.oracle.observe(outcome, step, tuple(y if is_y else old for is_y, old in pairs))
        return outcome


def test_a_difference_that_is_only_held_counts_less_than_a_new_one(project):
    judge = Judge(project)
    assert 0 < judge.outcome(110).broken < judge.outcome(110, 120).broken < judge.outcome(110, 200).broken


def test_the_wrong_value_is_not_trusted_in_the_cycles_before_its_check(project):
    judge = Judge(project)
    assert judge.outcome(FAILS_AT - 40).broken < judge.outcome(200).broken


def test_outputs_during_the_first_reset_were_not_checked(project):
    judge = Judge(project)
    assert judge.outcome(10).broken == 0 < judge.outcome(40).broken


def test_a_later_clear_does_not_excuse_what_came_before_it(project):
    body = f"{COUNTER} reg r; always @(posedge clk) if (clk2) r <= 0; else r <= ~r;"
    drive = f"{RESET_ONCE} initial begin force clk2 = 0; #300 force clk2 = 1; #20 force clk2 = 0; end"
    assert Judge(project, body, drive).outcome(200).broken > 0


def test_a_late_result_cures_only_if_the_testbench_waits_for_the_design(project):
    unpaced = Judge(project)
    assert unpaced.oracle.quality(unpaced.outcome(FAILS_AT + 20, y=EXPECTED)) == 0
    paced = Judge(project, f"{COUNTER} wire done = n[0];", check=READS_Y.replace("y ===", "u.done && y ==="))
    late, on_time = (paced.oracle.quality(paced.outcome(time, y=EXPECTED)) for time in (FAILS_AT + 20, FAILS_AT - 1))
    assert 0 < late < on_time
