"""What a design may hold that no open Verilog simulator can run, and the next step for each."""

import posixpath
import re

from iccoder_agent.errors import IccoderError

VHDL_SUFFIXES = (".vhd", ".vhdl", ".vho", ".vht")
IP_SUFFIXES = (".xci", ".xcix", ".xco", ".bd", ".qip", ".ip", ".qsys", ".bdf", ".ipx", ".ipc")
MYHDL_TASK = re.compile(r"\$(?:from|to)_myhdl\b")
MYHDL_STEP = "MyHDL benches cannot run here; run its Python file with MyHDL, or port that to cocotb."
VHDL_STEP = (
    "is VHDL, which Icarus and Verilator cannot compile; convert the design with `ghdl synth --out=verilog` and "
    "keep the result in the workspace, or use a VHDL simulator."
)
IP_STEP = (
    "is vendor IP, which only the vendor's tool can build; generate its Verilog simulation model into the "
    "workspace, or write a behavioural module of that name."
)
_PRIMITIVES = {
    ("Xilinx", "data/verilog/src/unisims or data/ip/xpm in Vivado's folder"): (
        r"BUF(?:G|H|R|IO|MR)\w*|[IO]{1,2}BUF\w*|(?:MMCM|PLL)(?:E\d)?_(?:ADV|BASE)|DCM\w*|[IO]DDR(?:2|E1|_2CLK)?|"
        r"[IO](?:SERDES|DELAY)(?:E?\d|CTRL)|RAMB\d+\w*|RAM\d+[XM]\w*|FIFO(?:18|36)\w*|DSP48\w*|FD[CPRS]E?|LD[CP]E|"
        r"LUT[1-6]\w*|CARRY[48]|MUXF[789]|SRLC?\d+E?|STARTUPE\d|BSCANE2|XADC|GT[HPXY]E\d\w*|xpm_\w+|"
        r"(?:blk_mem_gen|fifo_generator|dist_mem_gen)_v\d\w*"
    ),
    ("Intel (Altera)", "eda/sim_lib in Quartus's folder"): (
        r"alt(?:syncram|pll|dpram|ddio|lvds|shift|mult|clkctrl|iobuf|fp|sqrt|era_)\w*|lpm_\w+|[sd]cfifo\w*|"
        r"(?:cyclone|stratix|arria|fiftyfivenm|twentynm)\w*_\w+"
    ),
    ("Lattice", "cae_library/simulation in Diamond's or Radiant's folder, or Yosys's cells_sim.v"): (
        r"SB_[A-Z0-9_]+|EHXPLL\w|DP16KD|PDPW16KD|[IO]DDRX\d\w*|OSC[GH]|USRMCLK|TRELLIS_\w+|MULT18X18D"
    ),
    ("Gowin", "IDE/simlib in Gowin's folder"): (
        r"rPLL|PLLVR|[OI](?:SER|DES)(?:4|8|10|16)|[TE]LVDS_\w+|S?DPX?9?B|pROM\w*|CLKDIV2?|Gowin_\w+"
    ),
}


def primitive_step(name: str) -> str:
    """Nothing, unless the name is that of a vendor's cell."""
    for (vendor, place), pattern in _PRIMITIVES.items():
        if re.fullmatch(pattern, name):
            return (
                f"{name} is named like a primitive of {vendor}, whose model comes with the vendor's tools ({place}); "
                "copy the model into the workspace, or write a behavioural module of that name."
            )
    return ""


def require_not_foreign(path: str) -> None:
    suffix = posixpath.splitext(path)[1].lower()
    if suffix in VHDL_SUFFIXES + IP_SUFFIXES:
        raise IccoderError(f"{path} {VHDL_STEP if suffix in VHDL_SUFFIXES else IP_STEP}")
