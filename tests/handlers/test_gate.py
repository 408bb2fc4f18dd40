import pytest
from scripted_backend import Answering

from iccoder_agent.handlers.catalogue import TOOLS
from iccoder_agent.handlers.gate import NOBODY_THERE, Gate
from iccoder_agent.handlers.person import Answer, Approval, Confirmation, Nobody, Question

MODES = ("plan", "ask", "agent", "auto")
READS, WRITES = "run run run run", "refuse ask run run"
TABLE = {
    "file_read": READS, "file_list": READS, "syntax_check": READS, "waveform_summary": READS, "waveform_trace": READS,
    "knowledge_load": READS, "file_write": WRITES, "simulation": WRITES, "knowledge_save": WRITES,
    "file_delete": "refuse ask ask run",
}  # fmt: skip
YES, NO = Approval(True), Approval(False)


def write(path="a.v", diff="+x"):
    return Confirmation("Write", "file_write", {"path": path}, diff)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", TABLE)
async def test_the_table(name, mode):
    rule = TABLE[name].split()[MODES.index(mode)]
    for ahead in (False, True):
        for answer in (YES, NO, None):
            person = Answering(answer)
            decision = await Gate(mode).settle(TOOLS[name].effect, Confirmation("", name), person, ahead=ahead)
            assert len(person.asked) == (rule == "ask")
            assert decision.approved == (rule == "run" or (rule == "ask" and answer is YES))
            assert decision.approved or name in decision.refusal


@pytest.mark.parametrize(
    ("mode", "answer", "approved", "then"),
    [
        ("plan", YES, True, "ask"), ("plan", Approval(True, mode="auto"), True, "auto"),
        ("plan", Approval(False, mode="auto"), False, "plan"), ("plan", None, False, "plan"),
        ("ask", Approval(True, mode="auto"), True, "ask"), ("ask", None, False, "ask"),
        ("agent", NO, False, "agent"), ("agent", None, True, "agent"), ("auto", NO, True, "auto"),
    ],
)  # fmt: skip
async def test_plans(mode, answer, approved, then):
    gate = Gate(mode)
    assert (await gate.settle_plan(Confirmation("Plan"), Answering(answer)), gate.mode) == (approved, then)


@pytest.mark.parametrize("mode", MODES)
async def test_questions(mode):
    question, nobody, given = Question("Width?", ()), Answer(custom=NOBODY_THERE), Answer(custom="8")
    assert await Gate(mode).answer(question, Nobody()) == nobody
    assert await Gate(mode).answer(question, Answering(given)) == (nobody if mode == "auto" else given)


@pytest.mark.parametrize(
    ("calls", "covered"),
    [([write(), write()], [True, False]), ([write("b.v"), write()], [False, True]), ([write(diff="+y")], [False])],
)
async def test_an_approval_covers_one_call_with_the_same_arguments_and_diff(calls, covered):
    gate = Gate("ask")
    await gate.settle("write", write(), Answering(YES), ahead=True)
    assert [(await gate.settle("write", call, Nobody())).approved for call in calls] == covered


async def test_always_covers_one_tool_until_the_conversation_ends_and_never_plan_mode():
    gate = Gate("ask")
    await gate.settle("write", write(), Answering(Approval(True, always=True)))
    assert (gate.rule("file_write", "write"), gate.rule("simulation", "write")) == ("run", "ask")
    gate.mode = "plan"
    assert gate.rule("file_write", "write") == "refuse"
    gate.mode = "ask"
    gate.end_conversation()
    assert gate.rule("file_write", "write") == "ask"
