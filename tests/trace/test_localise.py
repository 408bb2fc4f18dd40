import pickle

import pytest
from stopwatch import BENCH, DIGIT, TOP, install, places
from traced import checking, simulate, traced

from iccoder_agent.trace.story import MOST_CHARACTERS


def trace(project):
    run = project.call("simulation", rtlPath="rtl", tbPath=BENCH)
    assert run.structured["verdict"] == "fail"
    return project.call("waveform_trace", verilogPath="rtl", vcdPath=run.structured["vcdPaths"][0], simOutput=run.text)


@pytest.mark.parametrize(
    "bug",
    [
        (DIGIT, "value + 4'd1", "value - 4'd1"),
        (DIGIT, "(value == MAX)", "(value != MAX)"),
        (TOP, "CLOCKS_PER_SECOND - 1", "CLOCKS_PER_SECOND"),
        (TOP, "{tens, ones}", "{ones, tens}"),
        (TOP, ".step(ones_carry)", ".step(tick)"),
        (TOP, "divider <= 8'd0", "divider <= divider"),
        (TOP, "wire [3:0] ones, tens", "wire [2:0] ones, tens"),
        (TOP, ".MAX(5)", ".MAX(6)"),
    ],
    ids=lambda bug: bug[2],
)
def test_the_faulty_line_is_among_the_first_three(project, bug):
    [place] = install(project, bug)
    assert place in places(trace(project).structured["suspects"][:3])


def test_a_missing_assignment_is_reported_against_its_branch(project):
    install(project, (DIGIT, "else if (clear)\n            value <= 4'd0;", "else if (clear) begin\n        end"))
    best = trace(project).structured["suspects"][0]
    assert (best["file"], best["line"]) == (DIGIT, 19)
    assert "adding `value <= " in best["reason"]


def test_the_story_runs_from_cause_to_symptom_through_registers_and_ports(project):
    [place] = install(project, (DIGIT, "step && at_max", "step && !at_max"))
    result = trace(project)
    chain = result.structured["chain"]
    assert places(chain)[0] == place
    assert [link["time"] for link in chain] == sorted(link["time"] for link in chain)
    assert chain[0]["time"] < chain[-1]["time"] <= result.structured["mismatches"][0]["time"]
    assert "step=1, at_max=0" in result.text and "Level 0" in result.text
    assert len(result.text.encode()) <= MOST_CHARACTERS


def test_a_trace_is_repeatable_and_changes_no_file(project):
    install(project, (TOP, "clear || tick", "clear && tick"))
    first = trace(project)
    before = project.files()
    again = project.call(
        "waveform_trace",
        verilogPath="rtl",
        vcdPath="vcd/tb_stopwatch.vcd",
        simOutput=project.call("simulation", rtlPath="rtl", tbPath=BENCH, vcdDir="vcd").text,
    )
    assert again.structured["suspects"] == first.structured["suspects"]
    assert project.files().keys() == before.keys()


def test_a_trace_hands_over_its_best_mutants_ready_to_simulate(project):
    log = simulate(project, "always @* y = a - b;", check=checking("a + b"))
    mutants = pickle.loads(pickle.dumps(traced(project, log))).mutants
    assert mutants[0].mutant.summary == "`a + b` for `a - b`" and mutants[0].quality > 0.5
    assert {it.mutant.file for it in mutants} == {"dut.sv"} and not mutants[-1].quality
    [(start, end, text)] = mutants[0].mutant.splices
    source = (project.root / "dut.sv").read_text()
    assert "ERROR" not in simulate(
        project, (source[:start] + text + source[end:]).splitlines()[1], check=checking("a + b")
    )
