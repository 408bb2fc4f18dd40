"""How a project's own flow runs a cocotb module, whether a Makefile or a runner call says it."""

from dataclasses import dataclass, field

from iccoder_agent.design.filelist import Listing

ROOT_MARK = "@WORKSPACE@"  # In a variable's value, stands for the mirror of the workspace, which differs for each run.
SIMULATORS = ("icarus", "verilator")


@dataclass
class Recipe:
    origin: str = ""  # The file that says so.
    folder: str = ""  # Where the simulator is started.
    modules: list[str] = field(default_factory=list)  # As they are imported.
    top: str = ""
    simulator: str = ""
    listing: Listing = field(default_factory=Listing)
    generated: dict[str, str] = field(default_factory=dict)  # Sources that the flow makes: path → text.
    vhdl: list[str] = field(default_factory=list)
    plusargs: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    import_folders: list[str] = field(default_factory=list)
    cases: list[str] = field(default_factory=list)  # The only ones to run.
    seed: int | None = None
    notes: list[str] = field(default_factory=list)

    def name_of(self, path: str) -> str | None:
        """The name by which it imports the module at `path`, if it runs that one."""
        return next((it for it in self.modules if f"/{path}".endswith(f"/{it.replace('.', '/')}.py")), None)
