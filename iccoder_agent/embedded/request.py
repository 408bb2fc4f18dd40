"""Reads a request such as "debug rtl tb/tb.v", and finds the files that it leaves out."""

import posixpath
import re
from dataclasses import dataclass, field

from iccoder_agent.design.roles import is_testbench_path
from iccoder_agent.embedded.dialog import Dialog, Stuck
from iccoder_agent.embedded.guessing import named_loosely

_VERBS = {
    "fix": r"fix|repair|修复|修正|修改",
    "debug": r"debug|trace|why|调试|定位|排查|为什么",
    "wave": r"waves?|waveforms?|波形",
    "check": r"check|lint|syntax|compile|检查|语法|编译",
    "regress": r"regress|regression|回归",
    "hierarchy": r"hierarchy|drivers?|loads|ports|层次|驱动",
    "search": r"search|grep|搜索|查找",
    "sim": r"sim|simulate|simulation|run|test|仿真|运行|测试",
}
_CHINESE_VERBS = "|".join(name for name in "|".join(_VERBS.values()).split("|") if not name.isascii())
_SYMPTOM = re.compile(
    r"\d\s*[munpf]s|(?<![a-z])(?:never|stuck|stays|expected|should)(?![a-z])|一直|始终|从[不未]|卡在|应|期望"
)
_EXTENSIONS = "v,sv,f,vcd,fst,gz"
_SOURCES, _DUMPS = (".v", ".sv"), (".vcd", ".fst", ".vcd.gz")


@dataclass
class Request:
    verb: str
    paths: list[str]  # As named, and known to exist.
    words: list[str]  # The rest.
    files: list[str]  # Every file in the workspace.
    last_used: dict[str, str]  # The task's own record.
    condition: str = ""  # What follows `when`.
    guessed: dict[str, str] = field(default_factory=dict)

    @property
    def symptom(self) -> str:
        text = " ".join(self.words)
        return text if _SYMPTOM.search(text) else ""

    def sources(self) -> list[str]:
        named = [path for path in self.files if any(path == top or path.startswith(top + "/") for top in self.paths)]
        return [path for path in (named if self.paths else self.files) if path.endswith(_SOURCES)]

    async def design_and_bench(self, dialog: Dialog) -> tuple[str, str]:
        benches = [path for path in self.paths if path.endswith(_SOURCES) and is_testbench_path(path)]
        if not benches and len(self.paths) > 1 and self.paths[-1].endswith(_SOURCES):
            benches = self.paths[-1:]
        benches = benches or list(filter(is_testbench_path, self.sources()))
        benches = benches or [path for path in self.files if path.endswith(_SOURCES) and is_testbench_path(path)]
        hints = [*self.paths, *(() if self.symptom else self.words)]  # A symptom's words are signals.
        bench = await self._one_of(dialog, benches, hints, "testbench", f"{self.verb} RTL TESTBENCH")
        design = ",".join(path for path in self.paths if path != bench and not bench.startswith(path + "/"))
        if not self.paths and bench == self.last_used.get("testbench"):
            design = self.last_used.get("design", "")
        self.last_used |= {"testbench": bench, "design": design}
        return design, bench

    def named_dumps(self) -> list[str]:
        return [path for path in self.paths if path.endswith(_DUMPS)]

    async def dump(self, dialog: Dialog) -> str:
        """The first word may name it loosely, and is then no signal."""
        dumps = self.named_dumps() or [path for path in self.files if path.endswith(_DUMPS)]
        hints = [word for word in self.words[:1] if word.isidentifier() and self.words[1:] and dumps[1:]]
        if named_loosely(dumps, hints):
            self.words = self.words[1:]
        self.last_used["dump"] = await self._one_of(dialog, dumps, hints, "dump", "wave DUMP SIGNALS")
        return self.last_used["dump"]

    async def _one_of(self, dialog: Dialog, candidates: list[str], hints: list[str], what: str, form: str) -> str:
        if len(candidates) == 1:
            return candidates[0]
        if what not in self.guessed:
            named = named_loosely(candidates, hints) or candidates
            last = self.last_used.get(what)
            if len(named) != 1 and last not in named:
                found = f"There are several: {', '.join(named[:10])}" if named else "I found none"
                raise Stuck(f"Which {what}? {found}. Name it, as in `{form}`.")
            self.guessed[what] = last if last and last in named else named[0]
            await dialog.say(f"Taking `{self.guessed[what]}` for the {what}{', as before' * (len(named) > 1)}.")
        return self.guessed[what]


async def read_request(dialog: Dialog, message: str, last_used: dict[str, str]) -> Request | None:
    # Chinese puts no space between a verb and the path after it.
    message = re.sub(rf"^(?:请|帮我)*({_CHINESE_VERBS})(?:一下)?(?=[A-Za-z@\"'])", r"\1 ", message.strip())
    asked = re.fullmatch(rf"((?:{_VERBS['wave']})\b.*?)\s(?:when|当)\s*(.+)", message, re.IGNORECASE | re.DOTALL)
    message, condition = asked.groups() if asked else (message, "")
    words = ["".join(groups) for groups in re.findall(r"\"([^\"]+)\"|'([^']+)'|([^\s,，]+)", message)]
    prose = " ".join(word for word in words if not re.search(r"[/\\]|\.\w", word)).lower()
    verbs = [
        (found.start(), verb)
        for verb, names in _VERBS.items()
        if (found := re.search(rf"(?<![a-z_])(?:{names})(?![a-z_])", prose))
    ]
    if not verbs:
        return None
    verb = min(verbs)[1]
    verb = "regress" if verb == "sim" and "regress" in dict(verbs).values() else verb  # As in "run the regression".
    files = await dialog.list_files(_EXTENSIONS)
    request = Request(verb, [], [], files, last_used, condition)
    verb_word = next((word for word in words if re.fullmatch(_VERBS[verb], word.lower())), None)
    if verb_word:
        words.remove(verb_word)
    for word in words:
        name = posixpath.normpath(word.replace("\\", "/").lstrip("@").rstrip(".?!。") or word)
        by_name = [path for path in files if path.endswith("/" + name)]
        if any(path == name or path.startswith(name + "/") for path in files):
            request.paths.append(name)
        elif len(by_name) == 1:
            request.paths += by_name
        elif name.endswith((*_SOURCES, *_DUMPS, ".f")):  # If it is absent, the tool will say so.
            request.paths.append(name)
            files.append(name)
        else:
            request.words.append(word)
    return request
