"""The rank of the faulty line for model-labelled bugs. A trace counts its work, so the ranks hold on any machine.

The bugs come from fixtures/bugs alone, so that fixtures/held_out stays out of the tuning.
"""

import pytest
from benchmark.designs import labelled_bugs
from project import REPOSITORY
from traced import traced_bug

# Chosen for different kinds of evidence. A comment names a part of the ranking without which the rank is lost.
WORST_RANK = {
    "acc_cpu/carry-lost-in-concat": 3,
    "acc_cpu/zero-flag-stale": 1,  # The share of the failures cured, and a mutant's prior.
    "apb_timer/clear-beats-set": 1,  # Harm to outputs that had passed.
    "apb_timer/top-reset-short": 1,
    "apb_timer/wrap-ignores-prescaler": 1,  # Nearness, and its fading with distance.
    "async_fifo/empty-resets-low": 1,
    "async_fifo/sync-stage-one-bit": 1,
    "crc_framer/length-accumulates": 1,
    "dm_cache/mark-dirty-latch": 1,  # A structural fault with no cure.
    "seq_divider/stale-remainder": 1,  # Data is not checked while its `done` is low.
}


@pytest.mark.parametrize("name", WORST_RANK)
def test_the_faulty_line_keeps_its_rank(name):
    folder, _, bug_name = name.partition("/")
    [(design, bug)] = (it for it in labelled_bugs(REPOSITORY / "fixtures/bugs", folder) if it[1].name == bug_name)
    places = [(suspect.file, suspect.line) for suspect in traced_bug(design, bug).suspects]
    assert bug.accepted & set(places[: WORST_RANK[name]]), places
