import difflib
import json

import pytest
from benchmark.designs import Bug, Design, Edit, PlainRun, labelled_bugs
from benchmark.injector import candidate_bugs
from benchmark.scoring import _wording, judge_fix
from localise_benchmark import main

RTL = """module gate(input [1:0] a, b, output [1:0] y);
  wire [1:0] both = a & b;  // a + 1
  assign y = both;
endmodule
"""
BENCH = """module tb;
  reg [1:0] a, b; wire [1:0] y; integer i, errors = 0;
  gate dut(a, b, y);
  initial begin
    for (i = 0; i < 16; i = i + 1) begin {a, b} = i; #1 if (y !== (a & b)) errors = errors + 1; #1; end
    $display("%0d errors", errors);
  end
endmodule
"""
ENTRY = {"id": "or", "kind": "operator", "file": "rtl/gate.v", "line": 2, "old": "&", "new": "|", "accept": [2]}


@pytest.fixture
def design(project):
    project.write("gate/rtl/gate.v", RTL)
    project.write("gate/tb/tb.v", BENCH)
    return Design(project.root / "gate", "rtl", "tb/tb.v")


def test_labelled_bugs_are_scored(project, design, capsys):
    project.write("gate/bugs.json", json.dumps([ENTRY]))
    assert main(["labelled", str(project.root)]) == 0
    assert "1 bugs: first 1 (100%), first five 1 (100%)" in capsys.readouterr().out


def test_further_edits_are_applied_and_the_labels_are_not_copied(project, design):
    project.write("gate/bugs.json", json.dumps([ENTRY | {"also": [{"line": 3, "old": "both", "new": "~both"}]}]))
    [(_, bug)] = labelled_bugs(project.root, "*")
    with design.copy(bug) as root:
        assert (root / "rtl/gate.v").read_text() == RTL.replace("&", "|").replace("= both", "= ~both")
        assert not (root / "bugs.json").exists()


def test_injection_is_seeded_and_leaves_comments_and_the_original_alone(project, design, capsys):
    first, again, other = (list(candidate_bugs(design, seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert not [bug for bug in first if bug.edits[0].line == 2 and bug.edits[0].column > 26]
    before = project.files()
    assert main(["inject", str(design.root), "rtl", "tb/tb.v", "--bugs", "1"]) == 0
    assert "1 bugs: " in capsys.readouterr().out and project.files() == before


def test_a_failing_design_is_refused(project, design, capsys):
    project.write("gate/rtl/gate.v", RTL.replace("&", "|"))
    assert main(["inject", str(design.root), "rtl", "tb/tb.v"]) == 2
    assert "a design that passes" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "old", "new", "outcome"),
    [(2, "|", "&", "fixed"), (3, "= both", "= a & b", "passes otherwise"), (2, "|", "^", "false fix")],
)
def test_fixes_are_judged_by_a_plain_run(design, line, old, new, outcome):
    bug = Bug("or", "operator", (Edit("rtl/gate.v", 2, "&", "|"),), frozenset({("rtl/gate.v", 2)}))
    faulty = RTL.replace("&", "|")
    sides = faulty.splitlines(True), faulty.replace(old, new).splitlines(True)
    diff = "".join(difflib.unified_diff(*sides, "a/rtl/gate.v", "b/rtl/gate.v"))
    assert judge_fix(design, bug, {"file": "rtl/gate.v", "line": line, "diff": diff}) == outcome


def test_other_digests_are_the_same_wording_and_other_error_counts_are_not():
    one, other, failing = (
        _wording(PlainRun(0, log))
        for log in (b"sum 58a4ba87 e5, 0 errors", b"sum deadbeef 1f, 0 errors", b"sum 58a4ba87 e5, 10 errors")
    )
    assert one == other != failing
