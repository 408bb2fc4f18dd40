"""Random parameters, worked out by Icarus and by our front end."""

import random
import subprocess
from dataclasses import replace

import pytest

from iccoder_agent.design.codegen import constant_value
from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.design.slang_frontend import build_model


def expression(dice, names, depth):
    if not depth:
        width = dice.choice([1, 3, 4, 8])
        return dice.choice([f"{width}'d{dice.randrange(1 << width)}"] * 3 + [str(dice.randrange(20)), *names[-1:]])
    a, b = (expression(dice, names, dice.randrange(depth)) for _ in range(2))
    return dice.choice([f"({a} {op} {b})" for op in "++*|^"] + [f"({a} << 2)", f"({a} >> 1)", f"(1 ? {a} : {b})"])


def values(project, **settings):
    sources = replace(gather(Index(project.workspace()), "m.v", None, []), **settings)
    return {found.name: constant_value(found) for found, _ in build_model(sources).parameters}


@pytest.mark.icarus
def test_parameters_have_the_values_that_icarus_gives(project):
    dice, texts = random.Random(1), {}
    for number in range(300):
        earlier = list(texts) if number % 3 else []
        texts[f"P{number}"] = f"{dice.choice(['', '', '[5:0]'])} P{number} = {expression(dice, earlier, 2)}"
    texts |= {
        "A": "A = 4'd3 - 4'd9",
        "B": "B = 2 ** 40",
        "C": "C = 1 << 31",
        "D": "D = 3 - 9",
        "E": "E = 4'sd7 + 4'sd7",
    }
    lines = [f'localparam {text}; initial $display("{name} %0d", {name});' for name, text in texts.items()]
    project.write("m.v", "\n".join(["module m; reg r;", *lines, "endmodule"]))
    subprocess.run(["iverilog", "-g2012", "-o", "m.vvp", "m.v"], cwd=project.root, check=True)
    printed = subprocess.check_output(["vvp", "-n", "m.vvp"], cwd=project.root, text=True).splitlines()
    theirs, ours = dict(map(str.split, printed)), values(project)
    assert [(text, theirs[name], ours[name]) for name, text in texts.items() if int(theirs[name]) != ours[name]] == []


def test_a_value_given_by_an_instance_grows_too_and_only_on_icarus(project):
    project.write(
        "m.v", "module m; part #(4'd9 + 4'd9) u(); endmodule module part #(parameter P = 1); reg r; endmodule"
    )
    assert values(project) == {"P": 18}
    assert values(project, predefined="VERILATOR") == {"P": 2}
