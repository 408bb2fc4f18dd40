"""Each tool's result against its `outputSchema`, which here admits no field that it does not name."""

import json

import counter
import jsonschema
import stopwatch
from project import DEMO

from iccoder_agent.handlers.catalogue import TOOLS


def closed(schema):
    if isinstance(schema, dict):
        inner = {key: closed(value) for key, value in schema.items()}
        return inner | {"additionalProperties": False} if "properties" in schema else inner
    return [closed(it) for it in schema] if isinstance(schema, list) else schema


def test_every_field_of_every_result_is_declared(project):
    dump, other = counter.dump(project), counter.dump(project, "other", step="count + 2")
    project.copy(DEMO)
    demo = {"rtlPath": "rtl", "tbPath": stopwatch.BENCH}
    calls = [
        ("file_write", {"path": "l.v", "content": "module l(input s, output reg q); always @* if (s) q = 1; endmodule"}),
        ("file_read", {"path": "l.v", "extra": 1}), ("file_edit", {"path": "l.v", "oldText": "= 1", "newText": "= 0"}),
        ("file_search", {"pattern": "module"}), ("file_list", {}), ("lint", {"rtlPath": "l.v"}),
        ("file_delete", {"path": "l.v"}), ("syntax_check", {"code": "module"}), ("simulation", demo),
        ("design_query", {"rtlPath": "rtl", "name": "outer"}), ("design_query", {"rtlPath": "rtl", "name": "inner"}),
        ("design_query", {"rtlPath": "rtl", "name": "total"}),
        ("waveform_summary", {"vcdPath": dump, "signals": "state", "checkpoints": "9"}),
        ("waveform_query", {"vcdPath": dump, "when": "state > 0"}), ("waveform_diff", {"vcdPath": dump, "otherPath": other}),
        ("waveform_trace", {"verilogPath": "rtl", "vcdPath": other, "symptom": "odd never rises"}),
        ("knowledge_save", {"data": "{}"}), ("knowledge_load", {}), ("fix_search", demo),
        ("fix_search", {"tbPath": counter.BENCH}), ("regress", {"patterns": ["tb"], "seeds": 2}),
    ]  # fmt: skip
    assert {name for name, _ in calls} == set(TOOLS)
    for name, arguments in calls:
        result = json.loads(json.dumps(project.call(name, **arguments).as_mcp(structured=True)))
        assert "structuredContent" in result or name in (
            "file_write",
            "file_delete",
            "knowledge_save",
            "knowledge_load",
        ), result
        jsonschema.validate(result.get("structuredContent", {}), closed(TOOLS[name].output_schema()))


def test_regress_as_a_tool_gives_what_the_command_prints(project):
    project.copy(DEMO)
    result, printed = project.call("regress"), project.json("regress")
    assert result.is_error and result.text.startswith("1 failed") and "rtl/bcd_digit.v:14: #1" in result.text
    assert (
        result.structured.keys() == printed.keys()
        and result.structured["tests"][0]["suspects"] == printed["tests"][0]["suspects"]
    )
    assert project.run("call", "regress", "--mode", "plan").returncode == 1
