import pytest

from iccoder_agent.mutate.mutant import Mutant
from iccoder_agent.repair.candidate import Candidate
from iccoder_agent.repair.confidence import ambiguity_of
from iccoder_agent.repair.validation import Validated
from iccoder_agent.trace.result import RankedMutant

CANDIDATE = Candidate(None, (RankedMutant(Mutant("operator", 1, "a.v", (), 1, ""), 1, 1),))


@pytest.mark.parametrize(
    ("rivals", "other_seeds", "reason"),
    [
        ({1: 1, 2: 0.1}, (0, 6), ""),
        ({2: 0.9}, (0, 6), "it ties with an edit at a.v:2"),
        ({2: 9}, (0, 6), "an edit at a.v:2 is likelier"),
        (dict.fromkeys(range(2, 9), 0.9), (0, 0), "the test is too weak to tell it from edits at 7 other lines"),
        ({}, (2, 6), "the test fails with 2 of 6 other random seeds"),
    ],
)
def test_a_fix_is_sure_only_with_a_clear_lead(rivals, other_seeds, reason):
    fix = Validated(CANDIDATE, (), (), 1, other_seeds)
    said = ambiguity_of(fix, [(("a.v", line), score) for line, score in rivals.items()])
    assert said.partition(", such as")[0] == reason


@pytest.mark.parametrize(("score", "rank", "is_sure"), [(0.5, 11, False), (0.5, 10, True), (2, 11, True)])
def test_an_unlikely_edit_that_has_no_rival_is_sure_only_on_a_line_that_the_trace_names(score, rank, is_sure):
    traced = [*(("b.v", line) for line in range(1, rank)), ("a.v", 1)]
    said = ambiguity_of(Validated(CANDIDATE, (), (), score), [], traced)
    assert said == "" if is_sure else said.startswith("the trace does not point at its line")
