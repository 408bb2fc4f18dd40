import pytest
from rich.console import Console

from iccoder_agent.backend import events
from iccoder_agent.session.reducer import reduce
from iccoder_agent.session.state import TurnState
from iccoder_agent.ui.tui import blocks, timeline


def shown(actions):
    drawn, state = timeline.Timeline(), TurnState()
    for action in actions:
        drawn.update(state := reduce(state, action))
    return drawn.blocks


@pytest.mark.parametrize(
    ("opening", "unit", "seen"),
    [
        ("", "*w* ", "w"),
        ("", "w", "w"),
        ("```\n", "*w*\n", "*w*"),
        ("", "- *w*\n  more\n", "• w"),
        ("|a|b|\n|-|-|\n", "|w|x|\n", "w"),
    ],
)
def test_one_endless_element_is_drawn_whole_in_short_parts(monkeypatch, opening, unit, seen):
    monkeypatch.setattr(blocks, "_LONGEST_ELEMENT", 200)
    monkeypatch.setattr(timeline, "_LONG_PROSE", 50)
    text = opening + unit * 900
    parts = shown(events.TextDelta(text[at : at + 7]) for at in range(0, len(text), 7))
    assert max(len(part.source) for part in parts if isinstance(part, blocks.Prose)) < 400
    drawn = "\n".join(line.text for part in parts for line in part.lines(Console(), 80))
    assert drawn.count(seen) == 900 and not set(drawn) & set("*|`") - set(seen)


def test_a_fence_that_has_closed_is_not_opened_again():
    prose = blocks.Prose()
    prose.source = "```\n" + "wire a;\n" * 3000 + "```\nAnd"
    assert prose.split_off_tail() == "And"


def test_a_sub_agents_steps_stay_under_it():
    sent = [events.AgentStart("a"), events.AgentStart("b"), events.AgentProgress("a", 1), events.AgentProgress("a", 2)]
    assert [card.step.id for card in shown(sent)] == ["agent-a", "agent-a-1", "agent-a-2", "agent-b"]
