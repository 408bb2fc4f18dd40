"""cocotb 1.9 and 2.x as a driver, on Icarus or Verilator."""
