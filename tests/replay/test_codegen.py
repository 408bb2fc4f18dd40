"""Random expressions, evaluated by Icarus and by our generated code."""

import random
import subprocess

import pytest

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.design.logic import digits
from iccoder_agent.design.slang_frontend import build_model
from iccoder_agent.replay.machine import Machine

WIDTHS = [1, 2, 3, 5, 8, 13, 32, 33, 70]
UNARY = ["-", "~", "!", "&", "|", "^", "~&", "~|", "~^"]
BINARY = ["+", "-", "*", "&", "|", "^", "~^", "&&", "||", "==", "!=", "===", "!==", "<", "<=", ">", ">="]


def literal(dice, width, unknowns):
    return f"{width}'{dice.choice(['', 's'])}b" + "".join(dice.choices("01x", [1, 1, unknowns], k=width))


def expression(dice, widths, depth):
    number = dice.randrange(len(widths))
    name, low = f"v{number}", dice.randrange(widths[number])
    if not depth:
        selects = [f"{name}[{dice.randrange(low, widths[number])}:{low}]", f"{name}[v2]", f"{name}[v1 +: 2]"]
        return dice.choice([name, name, name, literal(dice, dice.choice(WIDTHS), 0), *selects])
    a, b, c = (expression(dice, widths, dice.randrange(depth)) for _ in range(3))
    forms = [f"({a} {op} {b})" for op in dice.sample(BINARY, 6)] + [
        f"({dice.choice(UNARY)} {a})",
        f"({a} {dice.choice(['<<', '>>', '<<<', '>>>'])} v{dice.randrange(4)})",
        f"{{v{dice.randrange(6)} {dice.choice(['/', '%', '**'])} v{dice.randrange(6)}}}",
        f"({a} ? {b} : {c})",
        f"{{{a}, {b}}}",
        f"{{{dice.randint(1, 3)}{{{a}}}}}",
        f"{dice.choice(['$signed', '$unsigned'])}({a})",
    ]
    return dice.choice(forms)


@pytest.mark.icarus
@pytest.mark.parametrize(("seed", "unknowns"), [(1, 0), (2, 0), (3, 0), (4, 0.05), (5, 0.1), (6, 0.4)])
def test_generated_code_agrees_with_icarus(project, seed, unknowns):
    dice, widths, count = random.Random(seed), WIDTHS * 2, 400

    def declare(name, width):
        return f"reg {dice.choice(['', 'signed'])} [{width - 1}:0] {name};"

    lines = [declare(f"v{number}", width) for number, width in enumerate(widths)]
    lines += [declare(f"r{number}", dice.choice(WIDTHS)) for number in range(count)]
    lines += ["initial begin", *(f"v{n} = {literal(dice, width, unknowns)};" for n, width in enumerate(widths))]
    texts = [expression(dice, widths, 3) for _ in range(count)]
    lines += [f'r{number} = {text}; $display("%b", r{number});' for number, text in enumerate(texts)]
    project.write("m.v", "\n".join(["module m;", *lines, "end endmodule"]))
    subprocess.run(["iverilog", "-g2012", "-o", "m.vvp", "m.v"], cwd=project.root, check=True)
    printed = subprocess.check_output(["vvp", "-n", "m.vvp"], cwd=project.root, text=True).split()

    model = build_model(gather(Index(project.workspace()), "m.v", None, []))
    machine = Machine(model)
    machine.initialise(state := machine.blank_state())
    results = (model.by_name[f"m.r{number}"] for number in range(count))
    ours = [digits(state[signal.slot], signal.width) for signal in results]
    assert [case for case in zip(texts, printed, ours, strict=True) if case[1] != case[2]] == []
