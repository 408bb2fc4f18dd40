import json

import pytest

pytestmark = pytest.mark.icarus

LATCH = "module l (input s, d, output reg q);\n  {above}\n  always @* if (s) q = d; {beside}\nendmodule\n"


def findings(project, **arguments):
    return [
        (it["severity"], it["rule"], it["line"]) for it in project.call("lint", **arguments).structured["diagnostics"]
    ]


def test_warnings_fail_only_a_strict_check_and_reach_sarif(project):
    project.write("源 码/l.v", LATCH.format(above="// 锁存", beside="").replace("\n", "\r\n").encode("gbk"))
    done = project.run("check", "源 码", "--sarif", "out.sarif")
    assert (
        done.returncode == 0 and "源 码/l.v:3: warning: a latch holds q" in done.stdout and "Likely fix" in done.stdout
    )
    [result] = json.loads((project.root / "out.sarif").read_text())["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (result["ruleId"], result["level"], place["region"]["startLine"]) == ("latch", "warning", 3)
    assert place["artifactLocation"]["uri"] == "%E6%BA%90%20%E7%A0%81/l.v"
    assert project.run("check", "源 码", "--strict").returncode == 1


@pytest.mark.parametrize(
    ("above", "beside", "toml", "is_waived"),
    [
        ("", "// iccoder: waive latch", "", True),
        ("// iccoder: waive truncation, latch because it is meant", "", "", True),
        ("/* iccoder: waive-file latch */ wire w;", "", "", True),
        ("/* verilator lint_off LATCH */", "", "", True),
        ("/* verilator lint_off LATCH */ /* verilator lint_on LATCH */", "", "", False),
        ("wire w; // iccoder: waive latch", "", "", False),
        ("", "// iccoder: waive truncation", "", False),
        ('wire [255:0] w = "// iccoder: waive-file latch";', "", "", False),
        ("", "", 'rule = "latch"', True),
        ("", "", 'rule = "latch"\nfiles = ["rtl"]\nmatch = "holds q"', True),
        ("", "", 'rule = "latch"\nfiles = ["ip/*.v"]', False),
        ("", "", 'rule = "latch"\nmatch = "holds r"', False),
    ],
)
def test_waivers(project, above, beside, toml, is_waived):
    project.write("rtl/l.v", LATCH.format(above=above, beside=beside))
    project.write("iccoder.toml", toml and f"[[waiver]]\n{toml}\n")
    found = project.call("lint", rtlPath="rtl").structured
    assert (len(found["diagnostics"]), found["waived"]) == (not is_waived, is_waived)


def test_a_misspelt_rule_is_not_passed_over(project):
    project.write("l.v", LATCH.format(above="", beside="// iccoder: waive lach"))
    assert "write latch" in project.call("lint", rtlPath="l.v").text
    project.write("iccoder.toml", '[[waiver]]\nrule = "truncate"\n')
    result = project.call("lint", rtlPath="l.v")
    assert result.is_error and "write truncation" in result.text


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("module m(input a, output y); assign y = a +; endmodule", ("error", "syntax", 1)),
        (
            "module m(output y);\nassign y = nope; endmodule // iccoder: waive-file elaboration",
            ("error", "elaboration", 2),
        ),
        ("module m; wire a;\nwire a; endmodule", ("error", "elaboration", 2)),
        ('module m; endmodule\n`include "absent.vh"\n', ("error", "elaboration", 2)),
        ("module m(input a); elsewhere u(a); endmodule", ("warning", "unknown-module", 1)),
        (
            "interface i; logic a; modport p (input a); endinterface module n(i.p b); endmodule module m; i x(); n u(x); endmodule",
            ("warning", "icarus", 1),
        ),
    ],
)
def test_only_what_both_front_ends_reject_is_an_error(project, code, expected):
    project.write("m.sv", code + "\n")
    assert findings(project, rtlPath="m.sv")[0] == expected


def test_a_net_assigned_in_a_block_is_an_error(project):
    project.write("m.v", "module m(input a, output y);\nalways @* y = a;\nendmodule\n")
    assert findings(project, rtlPath="m.v")[0] == ("error", "elaboration", 2)


def test_a_module_that_is_absent_may_drive_what_is_on_its_ports(project):
    project.write(
        "m.v",
        "module m(input a, output [1:0] y); wire [1:0] q; assign y = q;\n"
        "for (genvar i = 0; i < 2; i++) begin : g RAM16X1D u(.D(a), .O(q[i])); end endmodule\n",
    )
    assert [it["rule"] for it in project.json("check", "m.v")["diagnostics"]] == ["unknown-module"]
