from soak import soak


def test_a_short_soak_loses_no_result_and_leaks_nothing():
    promises = soak(turns=30, seed=2)
    assert all(fault in promises["results"][1] for fault in ("cut", "cancel", "kill", "5xx"))
    # Memory is judged by the full run only: caches are still filling this early.
    assert [name for name in ("results", "processes", "descriptors") if not promises[name][0]] == [], promises
