"""Two inverters in a row, of which one is too many: no test can say which."""

import os
import pty
import subprocess

import pytest
from project import AGENT

CHAIN = """module chain(input a, output y);
  wire b = ~a;
  assign y = ~b;
endmodule
"""
BENCH = """module tb; reg a; wire y; integer i; chain dut(a, y);
initial begin
  for (i = 0; i < 2; i = i + 1) begin
    a = i; #1 if (y !== !a) $fatal(1, "ERROR at %0t: y=%b expected %b", $time, y, !a);
  end
  $display("PASS");
end
endmodule
"""
APPLY = ("debug", "chain.v", "tb.v", "--apply")


@pytest.fixture(autouse=True)
def chain(project):
    project.write("chain.v", CHAIN)
    project.write("tb.v", BENCH)


def edited_lines(project):
    pairs = zip(CHAIN.split("\n"), (project.root / "chain.v").read_text().split("\n"), strict=True)
    return [number for number, (old, new) in enumerate(pairs, 1) if old != new]


def test_a_tie_is_shown_as_one_and_written_only_with_a_warning(project):
    fixes = project.json(*APPLY[:-1], "--fix")["fixes"]
    assert {(fix["line"], fix["confidence"]) for fix in fixes} == {(2, "ambiguous"), (3, "ambiguous")}
    assert f"ties with an edit at chain.v:{5 - fixes[0]['line']}" in fixes[0]["reason"]
    done = project.run(*APPLY)
    assert done.returncode == 0 and "ambiguous" in done.stderr
    assert edited_lines(project) == [fixes[0]["line"]]
    project.run("undo")

    other = next(number for number, fix in enumerate(fixes, 1) if fix["line"] != fixes[0]["line"])
    assert project.run(*APPLY, "--pick", other).returncode == 0
    assert edited_lines(project) == [fixes[other - 1]["line"]]


def test_picking_a_fix_that_does_not_exist_writes_nothing(project):
    done = project.run(*APPLY, "--pick", 99)
    assert (done.returncode, edited_lines(project)) == (1, []) and "There is no fix 99" in done.stderr


@pytest.mark.parametrize(("answer", "code", "edits"), [(b"1\n", 0, 1), (b"\n", 1, 0)])
def test_at_a_terminal_the_person_chooses(project, answer, code, edits):
    (screen, terminal), shown = pty.openpty(), b""
    with subprocess.Popen([*AGENT, *APPLY], cwd=project.root, stdin=terminal, stdout=terminal) as process:
        os.close(terminal)
        while b"Write which fix" not in shown:
            shown += os.read(screen, 1 << 16)
        assert not edited_lines(project)
        os.write(screen, answer)
        with pytest.raises(OSError, match="Input/output error"):  # Once it has ended.
            while os.read(screen, 1 << 16):
                pass
    os.close(screen)
    assert (process.returncode, len(edited_lines(project))) == (code, edits)
