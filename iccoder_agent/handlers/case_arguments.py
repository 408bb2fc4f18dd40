"""The arguments that name a test case, for every tool that runs one."""

from typing import Annotated

from msgspec import Meta, field

from iccoder_agent.design.index import Index
from iccoder_agent.handlers.tool import Arguments, Context
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.choice import choose_case
from iccoder_agent.sim.resolve import Request, resolve
from iccoder_agent.workspace.project import LARGEST_SEED, Scalar, load_project
from iccoder_agent.workspace.settings import SimulatorName


class CaseArguments(Arguments):
    always_asked_for = ("rtlPath", "tbPath")

    rtl_path: Annotated[
        str, Meta(description="A file, a folder or a .f list; several with commas. If empty, sources are found.")
    ] = ""
    tb_path: Annotated[
        str, Meta(description="The testbench: Verilog, cocotb (.py) or C++. May be empty with `test`.")
    ] = ""
    test: Annotated[str, Meta(description="A test's name, as `regress --list` shows it.")] = ""
    parameters: Annotated[dict[str, Scalar], Meta(description="Of the top module: name → number or string.")] = field(
        default_factory=dict
    )
    defines: Annotated[dict[str, Scalar], Meta(description="Macros: name → text; false leaves one undefined.")] = field(
        default_factory=dict
    )
    plusargs: Annotated[list[str], Meta(description='Such as ["verbose", "frames=10"].')] = field(default_factory=list)
    seed: Annotated[int, Meta(description="Seeds $urandom, and is given as +seed=.", ge=0, le=LARGEST_SEED)] | None = (
        None
    )
    top: Annotated[str, Meta(description="The top module, if the testbench's file has several.")] = ""
    duration: Annotated[str, Meta(description="A limit on simulated time, such as 500ns; a bare number is ns.")] = ""
    simulator: Annotated[SimulatorName, Meta(description="auto takes Verilator for what Icarus cannot build.")] = "auto"

    def request(self) -> Request:
        return Request(
            self.rtl_path, self.tb_path, self.test, self.parameters, self.defines, self.plusargs, self.seed, self.top,
            self.duration, self.simulator,
        )  # fmt: skip


def requested_case(context: Context, arguments: CaseArguments) -> TestCase:
    workspace = context.workspace
    jobs = resolve(Index(workspace), load_project(workspace), arguments.request())
    return choose_case(workspace, jobs, context.cancel)
