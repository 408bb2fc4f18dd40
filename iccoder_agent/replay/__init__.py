"""The design run again in Python from the dump's inputs, and checked against the dump.

A dump holds values but not their causes. The replay recovers which statements ran and what each read, and can run the
design again with some statements replaced. It is open-loop: but for `responders`, its inputs are the dump's.

`set_up` chooses a window and builds a `Machine`. `dump_check` steps it through the `stimulus`, which gives the
`baseline`: a state for each step. `events` looks inside a step on demand.

A second family covers the whole run and carries nothing forward. `samples` and `bit_slices` hold all clock edges at
once, `execution` and `whole_run` run each process on them, `dependences` slices, and `infection` probes mutants.
"""
