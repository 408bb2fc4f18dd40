from benchmark.regression import measure


def test_each_row_has_a_measurement_and_its_baseline():
    rows = measure(tests=2, test_seconds=0.001, jobs=1, scale=2)
    assert [row.against for row in rows] == [
        "iverilog and vvp under xargs -P 1",
        "the first run, less start-up",
        "2 tests",
    ]
    assert rows[2].baseline == rows[0].measured and rows[0].baseline.cpu > 0
