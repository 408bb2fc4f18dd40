"""A mutant is made twice, in the text and in the model. The two must mean the same."""

import random

from stopwatch import BENCH, install

from iccoder_agent.design.codegen import function
from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.design.slang_frontend import build_model
from iccoder_agent.mutate.declarations import DeclarationMutator
from iccoder_agent.mutate.statements import StatementMutator, is_mutable
from iccoder_agent.mutate.structure_operators import structure_mutations
from iccoder_agent.mutate.surroundings import Surroundings
from iccoder_agent.replay.process_code import site_source

MIXED = """module mixed(input clk, input [7:0] a, b, input [2:0] n, input p, q, output reg [7:0] y, output z);
  localparam LOW = 3, HIGH = 200;
  assign z = p & ~q | (a > HIGH);  // 注释
  wire ahead = a + n <= b && b > a && n != LOW;
  always @(posedge clk)
    if (p && a[n] || !q) y <= (a + b) >> n ^ {b[6:0], p};
    else y <= a - b - LOW < b ? {4'd0, a[3:0]} : -a;
endmodule
"""


def surroundings(project, *paths):
    sources = gather(Index(project.workspace()), *paths)
    return Surroundings(build_model(sources), sources)


def test_the_edited_text_means_what_the_edited_model_does(project):
    project.write("mixed.v", MIXED)
    around, dice = surroundings(project, "mixed.v"), random.Random(1)
    model, mutator = around.model, StatementMutator(around)
    sites = [site for site in model.sites if is_mutable(site) and site.value]
    mutants = [
        mutant
        for site in sites
        for mutant in (*mutator.local(site), *mutator.from_scope(site), *mutator.mutated(site, structure_mutations))
        if mutant.operator != "extra statement"
    ]
    assert {"operator", "constant", "signal", "missing term", "bit range", "grouping", "sign", "wrap"} <= {
        it.operator for it in mutants
    }
    states = [[dice.getrandbits(signal.width) for signal in model.signals] for _ in range(30)]
    for mutant in (*dice.sample(mutants, 250), *(it for it in mutants if it.operator == "wrap")):
        [(site, target, value)] = mutant.variants()
        reparsed = build_model(mutant.applied(around.sources)).sites[site.number]
        from_model, from_text = (
            function(site_source(site, target, value)),
            function(site_source(reparsed, reparsed.target, reparsed.value)),
        )
        assert list(map(from_model, states)) == list(map(from_text, states)), mutant.summary


def test_one_line_is_edited_in_every_instance_and_never_in_the_testbench(project):
    install(project)
    around = surroundings(project, "rtl", BENCH)
    mutator = StatementMutator(around)
    carry = next(site for site in around.model.sites if site.span[:2] == ("rtl/bcd_digit.v", 14))
    assert {len(mutant.variants()) for mutant in mutator.local(carry)} == {2}
    assert BENCH not in {site.span.file for site in around.model.sites if is_mutable(site)}


def test_a_port_declared_twice_is_widened_in_both_places(project):
    project.write("m.v", "module m(a, q);\ninput a;\noutput [W-1:0] q;\nreg [W-1:0] q;\nparameter W = 4;\nendmodule\n")
    around = surroundings(project, "m.v")
    widened = next(DeclarationMutator(around).of_signal(around.model.by_name["m.q"])).applied(around.sources)
    assert widened.files["m.v"].text.count("[W:0] q") == 2


def test_a_wide_constant_may_become_a_limit_of_its_signed_range(project):
    project.write("clip.v", "module clip(input p, output [15:0] y);\n  assign y = p ? 16'h0800 : 0;\nendmodule\n")
    around = surroundings(project, "clip.v")
    edits = " ".join(it.summary.lower() for site in around.model.sites for it in StatementMutator(around).local(site))
    assert "16'h8000" in edits and "16'h7fff" in edits
