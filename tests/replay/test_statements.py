"""Random statements, run by Icarus and by the replay's machine from the same inputs."""

import random
import subprocess

import pytest

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.design.logic import digits
from iccoder_agent.design.slang_frontend import build_model
from iccoder_agent.replay.machine import Machine
from iccoder_agent.replay.values import from_dump

INPUTS = {"a": (8, ""), "b": (8, "signed"), "c": (3, ""), "d": (3, "signed"), "e": (1, ""), "f": (2, "")}
VECTORS = {"p": "[7:0]", "q": "signed [4:0]", "r": "[11:4]", "s": "[0:5]"}
WORDS = [f"mem[{index}]" for index in range(1, 5)]
SHOWN = [*VECTORS, *WORDS]
BLOCKS, CYCLES = 40, 12


class Writer:
    """Writes one module: a function, a task, and an `always` block that may call them."""

    def __init__(self, dice, unknowns):
        self.dice, self.unknowns = dice, unknowns
        self.labels = 0

    def bits(self, width, wildcards=""):
        digits = self.dice.choices("01xz", [1, 1, self.unknowns, self.unknowns], k=width)
        return "".join(self.dice.choice(wildcards) if wildcards and self.dice.random() < 0.3 else it for it in digits)

    def literal(self, wildcards=""):
        width = self.dice.choice([1, 2, 3, 3, 4, 8])
        return f"{width}'{self.dice.choice(['', 's'])}b{self.bits(width, wildcards)}"

    def index(self):
        """The sum is in braces since Icarus 11, unlike 12, keeps the carry of a memory's address."""
        return self.dice.choice(["c", "d", "f", "a[3:0]", "{c + f}", "(d - 1)", *self.counters, *self.counters])

    def select(self, op=""):
        """For `op`, it avoids the writes to part of a word that Icarus 11 aborts at, or that 11 and 12 lose after an X."""
        dice, vector = self.dice, self.dice.choice(list(VECTORS))
        word = f"mem[{dice.choice([self.index(), dice.randint(1, 4)])}]"
        part = dice.choice([f"[{self.index()}]", f"[{self.index()} +: 3]", f"[{self.index()} -: 2]"])
        in_word = word + dice.choice(
            {"": [part, "[3:1]"], "<=": ["[c]", "[c +: 3]", "[3:1]"], "=": ["[f]", "[f +: 3]"]}[op]
        )
        return dice.choice([vector, vector + part, word, in_word, in_word, "p[5:2]", "r[9:6]", "s[1:3]"])

    def value(self, depth=1):
        dice = self.dice
        if not depth or dice.random() < 0.3:
            own = dice.choice(self.locals) if self.locals else self.select()
            return dice.choice([*dice.sample(list(INPUTS), 2), own, own, self.literal()])
        left, right = self.value(depth - 1), self.value(depth - 1)
        forms = [f"({left} {op} {right})" for op in dice.sample(["+", "-", "&", "|", "^", "<", "==", "===", "&&"], 3)]
        forms += [f"{{{left}, {right}}}", f"(~{left})", f"(e ? {left} : {right})"]
        return dice.choice(forms + ([] if self.locals else [f"fn({left}, {right})"]))

    def target(self, op):
        if self.locals:
            return self.dice.choice([*self.locals, f"{self.locals[0]}[{self.index()}]"])
        first, second = self.dice.sample(list(VECTORS), 2)
        joined = [f"{{{first}, {second}}}", f"{{mem[{self.index()}], {first}}}", f"{{p[{self.index()}], s[1:3]}}"]
        return self.dice.choice(joined) if self.dice.random() < 0.2 else self.select(op)

    def case(self, depth):
        dice, kind = self.dice, self.dice.choice(["case", "casez", "casex"])
        wildcards = {"case": "", "casez": "?", "casex": "x?"}[kind]

        def label():
            joined = f"{{e, {self.literal(wildcards)}}}"
            return dice.choice([self.literal(wildcards)] * 4 + [joined, str(dice.randint(-2, 3)), "d", "(f + f)"])

        items = [f"{', '.join(label() for _ in range(dice.randint(1, 3)))}: {self.statement(depth)}" for _ in range(3)]
        if dice.random() < 0.7:
            items.insert(dice.randint(0, 3), f"default: {self.statement(depth)}")
        return f"{kind} ({dice.choice(['c', 'd', 'f', '(d + d)', '(f + e)', '{e, f}', self.value()])}) {' '.join(items)} endcase"

    def loop(self, depth):
        counter = "ijk"[len(self.counters)]
        self.counters.append(counter)
        body = self.statement(depth)
        self.counters.pop()
        return self.dice.choice(
            [
                f"for ({counter} = 0; {counter} < 3; {counter} = {counter} + 1) {body}",
                f"for ({counter} = f; {counter} >= 0; {counter} = {counter} - 2) {body}",
                f"begin {counter} = 0; while ({counter} < f) begin {counter} = {counter} + 1; {body} end end",
                f"begin {counter} = 1; repeat ((f === 1) + (e === 1) * 2) {body} end",  # Icarus 12 never ends `repeat ('x)`.
            ]
        )

    def block(self, depth):
        self.labels += 1
        self.open.append(name := f"block{self.labels}")
        body = " ".join(self.statement(depth) for _ in range(3))
        return f"begin : {self.open.pop()} {body} end" if name in body else f"begin {self.open.pop() and body} end"

    def statement(self, depth):
        dice = self.dice
        kind = dice.choice(["=", "=", "if", "case", "case", "loop", "block", "block"] if depth else "=======td")
        if kind == "if":
            arms = [f"if ({self.value()}) begin {self.statement(depth - 1)} end" for _ in range(dice.randint(1, 2))]
            return " else ".join(arms + [self.statement(depth - 1)] * dice.randint(0, 1))
        if kind in ("case", "loop", "block"):
            return getattr(self, kind)(depth - 1)
        if kind == "d" and self.open and not self.locals:
            return f"if ({self.value(0)}) disable {dice.choice(self.open)};"
        if kind == "t" and not self.locals:
            return f"job({self.value()}, {dice.choice(list(VECTORS))}, {self.select('=')});"
        op = "=" if self.locals else dice.choice(["=", "<="])
        return f"{self.target(op)} {op} {self.value(2)};"

    def body(self, *names):
        self.locals, self.counters, self.open = list(names), [], []
        return self.statement(2) if names else " ".join(self.statement(3) for _ in range(2))

    def module(self, name):
        return f"""module {name}(input clk, {", ".join(f"input {declared(it)}" for it in INPUTS)});
{" ".join(f"reg {kind} {vector};" for vector, kind in VECTORS.items())} reg [5:0] mem [1:4]; integer i, j, k;
function [5:0] fn(input [3:0] u, input signed [6:0] v); integer i, j;
  begin fn = u; {self.body("fn", "u", "v")} end endfunction
task job(input [5:0] u, inout [3:0] v, output signed [2:0] w); integer i, j;
  begin w = u; {self.body("w", "u", "v")} end endtask
always @(posedge clk) if (a[7:6] === 0) {{{", ".join(SHOWN)}}} = {{7{{b}}}}; else begin {self.body()} end
endmodule"""


def declared(name):
    width, sign = INPUTS[name]
    return f"{sign} [{width - 1}:0] {name}"


def differences(project, seed, unknowns):
    """Each module that the two disagree on, with the first such cycle."""
    writer = Writer(random.Random(seed), unknowns)
    modules = [writer.module(f"m{number}") for number in range(BLOCKS)]
    cycles = [{name: writer.bits(width) for name, (width, _) in INPUTS.items()} for _ in range(CYCLES)]
    cycles[0]["a"] = "0" * 8
    lines = ["module tb; reg clk = 0;", *(f"reg {declared(name)};" for name in INPUTS)]
    lines += [f"m{number} u{number}(clk, {', '.join(INPUTS)});" for number in range(BLOCKS)]
    lines += ["task cycle; begin #1 clk = 1; #1 clk = 0;"]
    lines += [f'$display("%b", u{number}.{name});' for number in range(BLOCKS) for name in SHOWN]
    lines += ["end endtask initial begin"]
    lines += ["".join(f"{name} = {len(bits)}'b{bits}; " for name, bits in it.items()) + "cycle;" for it in cycles]
    project.write("tb.v", "\n".join([*modules, *lines, "end endmodule"]))
    subprocess.run(["iverilog", "-g2012", "-o", "tb.vvp", "tb.v"], cwd=project.root, check=True)
    printed = iter(subprocess.check_output(["vvp", "-n", "tb.vvp"], cwd=project.root, text=True, timeout=60).split())

    project.write("dut.v", "\n".join(modules))
    model = build_model(gather(Index(project.workspace()), "dut.v", None, []))
    machine, found = Machine(model), {}
    assert machine.skipped == {}
    state = machine.blank_state()
    for inputs in cycles:
        for given in (inputs | {"clk": "0"}, {"clk": "1"}):
            ports = ((model.by_name[f"m{n}.{name}"], bits) for n in range(BLOCKS) for name, bits in given.items())
            machine.step(state, [(port.slot, from_dump(bits)) for port, bits in ports], ())
        for number, module in enumerate(modules):
            signals = (model.by_name[f"m{number}.{name}"] for name in (*VECTORS, "mem"))
            ours = "".join(digits(state[signal.slot], signal.width) for signal in signals)
            theirs = "".join(next(printed) for _ in SHOWN).replace("z", "x")
            if ours != theirs:
                found.setdefault(module, (inputs, theirs, ours))
    return found


@pytest.mark.icarus
@pytest.mark.parametrize(("seed", "unknowns"), [(1, 0), (2, 0), (3, 0.03), (4, 0.1)])
def test_generated_statements_agree_with_icarus(project, seed, unknowns):
    assert differences(project, seed, unknowns) == {}
