import asyncio
import os
from contextlib import asynccontextmanager

import pytest
from project import DEMO
from rich.cells import cell_len
from scripted_backend import ScriptedBackend, conversation_with, reaching, saying, tool_call
from textual import events

from iccoder_agent.embedded.server import embedded_backend
from iccoder_agent.ui.tui import prompts
from iccoder_agent.ui.tui.face import TuiFace


@pytest.fixture(autouse=True)
def short_pause(monkeypatch):
    monkeypatch.setattr(prompts, "QUIET_SECONDS", 0.05)


class Screen:
    def __init__(self, pilot):
        self.pilot, self.app, self.press = pilot, pilot.app, pilot.press

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def text(self):
        return "\n".join(strip.text.rstrip() for strip in self.strips)

    def type(self, text):
        """All at once, as a terminal delivers it."""
        for character in text:
            self.app.post_message(events.Key({"\n": "enter", " ": "space"}.get(character, character), character))

    async def until(self, condition):
        try:
            while not condition():
                await asyncio.sleep(0.02)
        except asyncio.CancelledError:
            print(self.text)
            raise

    async def see(self, text):
        await self.until(lambda: text in self.text)

    async def prompted(self, text):
        await self.until(lambda: self.app.prompt and self.app.prompt.is_ready and text in self.text)

    async def answer(self, text, *keys):
        await self.prompted(text)
        prompt = self.app.prompt
        await self.press(*keys)
        await self.until(lambda: self.app.prompt is not prompt)

    async def ended(self, phase="done"):
        await self.until(lambda: self.app.conversation.state.phase == phase and not self.app.is_busy)


@asynccontextmanager
async def screen_on(project, url, *, shown_url=None, **options):
    face = TuiFace(shown_url)
    async with conversation_with(project, url, face, **options) as conversation:
        async with face.open(conversation).run_test(size=(80, 24)) as pilot:
            yield Screen(pilot)
        await face.close()


@asynccontextmanager
async def scripted(project, *scripts, first="go\n", **options):
    async with (
        ScriptedBackend(*scripts) as backend,
        screen_on(project, backend.url, shown_url=backend.url, **options) as screen,
    ):
        screen.backend = backend
        screen.type(first)
        yield screen


async def test_fix_read_approve_pass_and_undo(project):
    project.copy(DEMO)
    before = project.files()
    async with embedded_backend() as embedded, screen_on(project, **reaching(embedded), mode="ask") as screen:
        await screen.see("no language model")
        screen.type("fix\n")
        await screen.answer("allow fix_search", "y")
        await screen.until(
            lambda: any(
                it.name == "fix_search" and it.is_open and it.summary for it in screen.app.conversation.state.steps
            )
        )
        await screen.prompted("allow file_write")
        assert "\n+ " in screen.text and "\n- " in screen.text and project.files() == before
        await screen.answer("allow file_write", "y")
        await screen.answer("allow simulation", "y")
        await screen.see("Verdict: pass")
        await screen.ended()
        assert not before.items() <= project.files().items()
        screen.type("/undo\n")
        await screen.see("Restored rtl/")
        assert before.items() <= project.files().items()


async def test_decline_with_a_reason_then_allow_for_the_conversation(project):
    async def script(stream):
        assert "not yet, 谢谢" in (await stream.call("file_write", path="a.v", content="a\n"))["content"][0]["text"]
        for name in ("b.v", "c.v"):
            await stream.call("file_write", path=name, content="x\n")

    async with scripted(project, script, mode="ask") as screen:
        await screen.prompted("+a")
        await screen.press("r", "escape")
        screen.type("rnot yet, 谢谢\n")
        await screen.answer("+++ b/b.v", "a")
        await screen.ended()
    assert set(project.files()) == {"b.v", "c.v"}


async def test_keys_from_before_a_confirmation_never_approve_it(project, monkeypatch):
    monkeypatch.setattr(prompts, "QUIET_SECONDS", 3600)

    async def script(stream):
        await stream.call("file_write", path="a.v", content="a\n")

    async with scripted(project, script, mode="ask", first="go\nsay ") as screen:
        await screen.see("[y] approve")
        screen.type("yay\n")
        await screen.until(lambda: screen.app.composer.text == "say yay")
        early = events.Key("y", "y")
        monkeypatch.setattr(prompts, "QUIET_SECONDS", 0.05)
        screen.type("!")
        await screen.prompted("[y] approve")
        screen.app.post_message(early)  # Typed then, delivered now.
        await screen.until(lambda: screen.app.composer.text == "say yay!y")
        await screen.prompted("[y] approve")
        screen.app.post_message(events.Paste("y\n"))
        await screen.until(lambda: screen.app.composer.text == "say yay!yy\n")
        await screen.answer("[y] approve", "n")
        await screen.ended()
    assert not project.files()


async def test_quitting_declines_tells_the_backend_and_begins_nothing_more(project):
    async def script(stream):
        await stream.send("tool_call", **tool_call(1, "file_delete", path="a.v"))
        await stream.send("tool_call", **tool_call(2, "file_write", path="b.v", content="b\n"))
        await stream.hang()

    project.write("a.v", "a\n")
    async with scripted(project, script) as screen:
        await screen.prompted("Write b.v")
        await screen.press("ctrl+d")
    (reply,) = screen.backend.replies
    assert "The user declined file_delete" in reply["result"]["content"][0]["text"]
    assert project.files() == {"a.v": b"a\n"}


async def test_a_plan_chooses_the_mode_and_updates_in_place(project):
    async def script(stream):
        assert await stream.propose("Counter", phases=[{"id": "p", "name": "Design", "steps": [{"name": "ports"}]}])
        await stream.send("phase_progress", phaseId="p", status="current")
        await stream.send("plan_step_add", phaseId="p", step={"name": "reset"})
        await stream.send("context_usage", currentTokens=42, maxTokens=100, percentage=42)
        await stream.send("credit_update", deductedCredits=1, remainingCredits=7.5)
        await stream.hang()

    async with scripted(project, script, mode="plan") as screen:
        await screen.answer("○ Design", "g")
        await screen.see("credits 7.5")
        assert "▶ Design\n    ports\n    reset" in screen.text and "○ Design" not in screen.text
        task = screen.app.conversation.state.task_id
        assert screen.text.endswith(f"agent mode · {screen.backend.url[7:]} · task {task} · context 42% · credits 7.5")


async def test_questions_take_several_choices_or_free_text(project):
    async def script(stream):
        assert (await stream.ask("Which?", "a", "b", "c"))["selected"] == ["a", "c"]
        assert (await stream.ask("And then?", "d", "e"))["selected"] == ["e"]
        assert (await stream.ask("How wide?", "8", "16"))["customInput"] == "12 位"

    async with scripted(project, script) as screen:
        await screen.answer("1. a", "space", "3", "enter")
        await screen.answer("1. d", "down", "enter")
        await screen.answer("1. 8", "up", *"12 位", "enter")
        await screen.ended()


async def test_escape_cancels_the_turn_and_its_simulation(project):
    async def script(stream):
        await stream.call("simulation", rtlPath="", tbPath="tb.v")

    def simulators():
        found = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            try:
                if os.readlink(f"/proc/{pid}/exe").endswith("/vvp") and os.readlink(f"/proc/{pid}/cwd").startswith(
                    str(project.root)
                ):
                    found.append(pid)
            except OSError:
                continue
        return found

    project.write("tb.v", "module tb; reg c = 0; initial forever c = ~c; endmodule\n")
    async with scripted(project, script, first="go\nand then\n") as screen:
        await screen.until(simulators)
        await screen.press("escape")
        await screen.ended("cancelled")
        await screen.until(lambda: not simulators())
        assert screen.app.composer.text == "and then"


async def test_a_failed_card_opens_and_retries_without_a_second_result(project):
    async def script(stream):
        await stream.call("file_read", path="late.v")

    async with scripted(project, script) as screen:
        await screen.see("✗ Read late.v")
        await screen.ended()
        project.write("late.v", "wire arrived;\n")
        await screen.press("ctrl+o", "r")
        await screen.see("✓ Read late.v")
        assert "wire arrived;" not in screen.text
        await screen.press("enter")
        await screen.see("wire arrived;")
        await screen.pilot.click(screen.app.transcript, (3, screen.text.split("\n").index("✓ Read late.v  1 line")))
        await screen.until(lambda: "wire arrived;" not in screen.text)
    assert len(screen.backend.replies) == 1


async def test_foreign_text_is_shown_as_text_and_chinese_aligns(project):
    script = saying(
        ("text_delta", {"text": "**Bold** [red]x[/red] [here](http://a.example) <b>t</b> \x1b[2J &#x202e;\n\n"}),
        ("tool_start", {"tool_name": "[@click=app.quit]查询" + "很长" * 50}),
        ("text_delta", {"text": "| 信号 | v |\n|-|-|\n| 时钟信号 | one |\n| clk | two |\n"}),
    )
    async with scripted(project, script) as screen:
        await screen.see("two")
        assert r"Bold [red]x[/red] [here](http://a.example) <b>t</b> \x1b[2J &#x202e;" in screen.text
        assert screen.text.index("Bold") < screen.text.index("[@click=app.quit]查询") < screen.text.index("时钟信号")
        one, two = (
            next(cell_len(line.partition(word)[0]) for line in screen.text.split("\n") if word in line)
            for word in (" one", " two")
        )
        assert one == two and {cell_len(strip.text) for strip in screen.strips} == {80}
        styles = [segment.style for strip in screen.strips for segment in strip if segment.style]
        assert not any(style.link or "@click" in style.meta for style in styles)


async def test_steps_nest_under_their_own_sub_agent(project):
    starts = [("agent_start", {"agentId": name, "agentName": name}) for name in ("first", "second")]
    progress = ("agent_progress", {"agentId": "first", "step": 1, "toolName": "lookup", "status": "completed"})
    async with scripted(project, saying(*starts, progress)) as screen:
        await screen.see("✓ Sub-agent first\n  └ ✓ lookup\n✓ Sub-agent second")


async def test_several_lines_history_and_completion(project):
    project.write("rtl/计数器.v", "")
    async with scripted(project, saying(), first="检查r") as screen:
        await screen.press("tab", "tab", "ctrl+j", "a", "\\", "enter", "b", "enter")
        await screen.ended()
        assert screen.backend.dialogs[0]["message"] == "检查rtl/计数器.v\na\nb"
        await screen.press("x", "up")
        assert screen.app.composer.text == "检查rtl/计数器.v\na\nb"
        await screen.press("down")
        assert screen.app.composer.text == "x"
        await screen.press("ctrl+c", "/", "m", "tab", "p", "tab", "enter")
        await screen.see("plan mode ·")


async def test_a_long_diff_starts_at_its_top(project):
    async def script(stream):
        await stream.call("file_write", path="a.v", content="".join(f"line {n}\n" for n in range(40)))

    async with scripted(project, script, mode="ask") as screen:
        await screen.prompted("more lines (PgDn)")
        assert "+line 0\n" in screen.text
        await screen.press("pagedown", "pagedown")
        await screen.see("+line 39")


async def test_a_thousand_steps_and_a_long_answer(project):
    steps = [("", {"type": "tool_call", "id": str(n), "name": f"step{n}"}) for n in range(1000)]
    answer = "".join(f"Part {n}.\n\n```\nwire a;\n\n*kept* {n}\n```\n\n" for n in range(200))
    pieces = [("text_delta", {"text": answer[at : at + 7]}) for at in range(0, len(answer), 7)]
    async with scripted(project, saying(*steps, *pieces)) as screen:
        await screen.see("*kept* 199")
        drawn = [line.text for block in screen.app.timeline.blocks for line in block.lines(screen.app.console, 78)]
        assert sum("*kept*" in line for line in drawn) == 200
        await screen.press("ctrl+o", "up")
        await screen.see("✓ step998")


async def test_editing_keys_keep_their_place_in_a_burst(project):
    async with scripted(project, saying(), first="old") as screen:
        for key in ("ctrl+u", "a", "c", "x", "backspace", "left", "b", "enter"):
            screen.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await screen.ended()
    assert screen.backend.dialogs[0]["message"] == "abc"


async def test_messages_are_recalled_in_a_later_run_without_their_secrets(project):
    async with scripted(
        project, lambda turn: asyncio.sleep(0), first="use secret-0123\n", token="secret-0123"
    ) as screen:
        await screen.ended()
    async with scripted(project, first="") as screen:
        await screen.press("up")
        assert screen.app.composer.text == "use [token]"
