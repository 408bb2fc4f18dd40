"""Rebuilds fixtures/vcd from fixtures/rtl with the Icarus on PATH: python tools/regenerate_dumps.py [FOLDER]"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
_DUMPER = '`timescale 1s/1s\nmodule dumper; initial begin $dumpfile("dump"); $dumpvars(0, tb); end endmodule\n'


def dump_of(source: Path, kind: str = "vcd") -> bytes:
    """`kind` is vcd or fst. The source's top module is `tb`."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "dumper.v").write_text(_DUMPER.replace('"dump"', f'"dump.{kind}"'))
        subprocess.run(["iverilog", "-g2012", "-o", "program", source, "dumper.v"], cwd=folder, check=True)
        subprocess.run(["vvp", "-n", "program", f"-{kind}"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return Path(folder, f"dump.{kind}").read_bytes()


def regenerate(target: Path) -> None:
    for source in sorted((FIXTURES / "rtl").glob("*.v")):
        undated = re.sub(rb"\$date.*?\$end\n", b"", dump_of(source), count=1, flags=re.DOTALL)
        (target / f"{source.stem}.vcd").write_bytes(undated)


if __name__ == "__main__":
    regenerate(Path(sys.argv[1]) if len(sys.argv) > 1 else FIXTURES / "vcd")
