"""The rank of the faulty line for model-labelled bugs. A trace counts its work, so the ranks hold on any machine.

The bugs come from fixtures/bugs alone, so that fixtures/held_out stays out of the tuning.
"""

import pytest
from benchmark.designs import labelled_bugs
from project import REPOSITORY
from traced import traced_bug

WORST_RANK = {
    "acc_cpu/carry-lost-in-concat": 3,
    "acc_cpu/logical-and": 1,
}


@pytest.mark.parametrize("name", WORST_RANK)
def test_the_faulty_line_keeps_its_rank(name):
    folder, _, bug_name = name.partition("/")
    [(design, bug)] = (it for it in labelled_bugs(REPOSITORY / "fixtures/bugs", folder) if it[1].name == bug_name)
    places = [(suspect.file, suspect.line) for suspect in traced_bug(design, bug).suspects]
    assert bug.accepted & set(places[: WORST_RANK[name]]), places
