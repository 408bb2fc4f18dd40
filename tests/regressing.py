"""Runs a regression in this process."""

from contextlib import closing

from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.worker import Worker
from iccoder_agent.regress.local import LocalExecutor
from iccoder_agent.regress.plan import Selection
from iccoder_agent.regress.regression import Options, Regression


class Heard:
    def __init__(self):
        self.ran = []

    def planned(self, to_run, unchanged):
        pass

    def finished(self, test):
        self.ran.append(test.label)

    def tracing(self, group):
        pass


def bench(body, declarations=""):
    return f"module tb;\n{declarations}\ninitial begin #1; {body} $finish; end\nendmodule\n"


def check(condition, declarations="", before=""):
    return bench(f'{before} if ({condition}) $display("PASS"); else $display("FAIL");', declarations)


def constant(value, name="core"):
    return f"module {name}(output [7:0] q);\nassign q = {value};\nendmodule\n"


def expects(value):
    return check(f"q === {value}", "wire [7:0] q; core dut(q);")


def regress(project, *patterns, seeds=(), shard=(1, 1), heard=None, most_traces=0, **options):
    workspace = project.workspace()
    chosen = Options(Selection(patterns, seeds, shard), most_traces=most_traces, **options)
    with closing(Worker(workspace.limits)) as worker:
        return Regression(workspace, LocalExecutor(workspace, chosen.slots), worker, chosen).run(
            heard or Heard(), Cancel()
        )


def verdicts(report):
    return {test.label: test.verdict for test in report.tests}
