import json
import os

import pytest
from regressing import Heard, bench, check, constant, expects, regress

from iccoder_agent.process.cancel import Cancel
from iccoder_agent.regress import cache
from iccoder_agent.regress.local import LocalExecutor
from iccoder_agent.regress.model import SeedResult
from iccoder_agent.regress.regression import Options, Regression

READS = check("m[0] === 1", "reg [7:0] m[0:0];", '$readmemh("rom.hex", m);')
COMPUTES = check(
    "m[0] === 1", "reg [7:0] m[0:0]; reg [55:0] name;", '$sformat(name, "ro%s.hex", "m"); $readmemh(name, m);'
)
TEST = '[[test]]\ntestbench = "t/tb.v"\n'


def outcome(project, **options):
    (test,) = regress(project, **options).tests
    return test.verdict, test.cached


@pytest.mark.parametrize(
    "testbench, files, change",
    [
        (expects(1), {"t/core.v": constant(1)}, {"t/core.v": constant(2)}),
        (expects(1), {"far/core.v": constant(1)}, {"t/core.v": constant(2)}),
        (check("`A", '`include "a.vh"'), {"t/a.vh": "`define A 1\n"}, {"t/a.vh": "`define A 0\n"}),
        (READS, {"t/rom.hex": "01\n"}, {"t/rom.hex": "02\n"}),
        (READS, {"t/rom.hex": "01\n"}, {"rom.hex": "02\n"}),
        (check("f == 0", "integer f;", 'f = $fopen("stop.txt", "r");'), {}, {"stop.txt": ""}),
        (check("P", "parameter P = 1;"), {}, {"iccoder.toml": TEST + "parameters = { P = 0 }"}),
        (check('!$test$plusargs("bad")'), {}, {"iccoder.toml": TEST + 'plusargs = ["bad"]'}),
        (check("1 `ifdef BAD - 1 `endif"), {}, {"iccoder.toml": TEST + "defines = { BAD = true }"}),
        (check("1", "", '$display("hello");'), {}, {"iccoder.toml": '[patterns]\nfail = ["hello"]'}),
    ],
    ids=[
        "source",
        "nearer source",
        "include",
        "data",
        "hiding data",
        "new data",
        "parameter",
        "plusarg",
        "define",
        "pattern",
    ],
)
def test_no_change_leaves_a_stale_pass(project, testbench, files, change):
    for path, text in {"t/tb.v": testbench, **files}.items():
        os.utime(project.write(path, text), (1, 1))
    assert [outcome(project), outcome(project)] == [("pass", False), ("pass", True)]
    for path, text in change.items():
        os.utime(project.write(path, text), (1, 1))
    assert [outcome(project), outcome(project)] == [("fail", False)] * 2


def test_a_computed_file_name_is_never_cached(project):
    project.write("tb.v", COMPUTES)
    project.write("rom.hex", "01\n")
    assert [outcome(project), outcome(project)] == [("pass", False)] * 2


def test_each_seed_is_cached_apart_and_the_cache_can_be_ignored(project):
    project.write("tb.v", check("1"))
    regress(project, seeds=(1,))
    assert [test.cached for test in regress(project, seeds=(1, 2)).tests] == [True, False]
    assert outcome(project, seeds=(1,), use_cache=False) == ("pass", False)


@pytest.mark.parametrize("content", ["{", "[]", '{"version": 99}', '{"version": 1, "passes": 3}'])
def test_a_damaged_cache_is_replaced(project, content):
    project.write("tb.v", check("1"))
    project.write(".iccoder/regress.json", content)
    assert [outcome(project), outcome(project)] == [("pass", False), ("pass", True)]


def test_two_runs_merge_and_the_oldest_entries_go(project, monkeypatch):
    monkeypatch.setattr(cache, "MOST_ENTRIES", 2)
    caches = {name: cache.Cache(project.workspace()) for name in "abc"}
    for name, one in caches.items():
        one.record(name, SeedResult(name, None, "pass", "", data={}))
        one.save()
    assert list(json.loads((project.root / ".iccoder/regress.json").read_text())["passes"]) == ["b:None", "c:None"]


def test_a_save_reruns_only_what_it_affects(project):
    files = {"a/tb.v": expects(1), "a/core.v": constant(1), "b/tb.v": bench('$display("FAIL");'), "c/tb.v": COMPUTES}
    for path, text in files.items():
        project.write(path, text)
    workspace = project.workspace()
    regression = Regression(workspace, LocalExecutor(workspace), None, Options(use_cache=False, most_traces=0))
    regression.run(Heard(), Cancel())

    def save(path, text):
        project.write(path, text)
        report = regression.run_affected([path], heard := Heard(), Cancel())
        return heard.ran, report and [test.verdict for test in report.tests]

    assert save("a/core.v", constant(2)) == (["a/tb.v"], ["fail", "fail", "fail"])
    assert save("unused.v", constant(2, "unused")) == ([], None)
    assert save("rom.hex", "01\n") == (["c/tb.v"], ["fail", "fail", "pass"])
    assert save("d/tb.v", check("1")) == (["d/tb.v"], ["fail", "fail", "pass", "pass"])
