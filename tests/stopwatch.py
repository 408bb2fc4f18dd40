"""The demo's stopwatch without its bug, for tests to break in their own ways."""

from project import DEMO

BENCH = "tb/tb_stopwatch.v"
DIGIT, TOP = "rtl/bcd_digit.v", "rtl/stopwatch.v"


def install(project, *bugs):
    """Each bug is (file, right text, wrong text). Returns their places."""
    project.copy(DEMO)
    swap(project, DIGIT, "step || at_max", "step && at_max")
    return [swap(project, *bug) for bug in bugs]


def swap(project, file, old, new):
    text = (project.root / file).read_text("utf-8")
    project.write(file, text.replace(old, new, 1))
    return file, text[: text.index(old)].count("\n") + 1


def places(found):
    return [(item["file"], item["line"]) for item in found]
