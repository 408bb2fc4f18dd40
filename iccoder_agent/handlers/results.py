"""The shape of each tool's `structuredContent`, from which its `outputSchema` is made.

No field is required: a call that fails has only its text, and a result may be cut to `--max-result`.
"""

from typing import Literal, TypedDict


class Result(TypedDict, total=False):
    text: str  # Through MCP only.
    notes: list[str]


class Place(TypedDict, total=False):
    file: str
    line: int


class FileText(Result, total=False):
    totalLines: int


class Edited(Result, total=False):
    lines: list[int]


class Match(Place, total=False):
    text: str


class Matches(Result, total=False):
    matches: list[Match]
    total: int


class Files(Result, total=False):
    files: list[str]


class Diagnostic(Place, total=False):
    severity: str
    message: str
    rule: str
    fix: str


class Diagnostics(Result, total=False):
    diagnostics: list[Diagnostic]


class Linted(Diagnostics, total=False):
    waived: int


class Run(Diagnostics, total=False):
    verdict: Literal["pass", "fail", "unchecked", "compile_error", "timeout"]
    reason: str
    simulator: str
    test: str
    seed: int | None
    output: str
    vcdPaths: list[str]
    written: list[str]


class Instance(Place, total=False):
    name: str
    module: str


class Declared(Place, total=False):
    name: str
    width: int
    direction: str
    type: str


class Parameter(Place, total=False):
    name: str
    value: str
    local: bool


class Use(Place, total=False):
    signal: str
    kind: str
    source: str


class Design(Result, total=False):
    instances: list[Instance]
    ports: list[Declared]
    parameters: list[Parameter]
    declaration: Declared | None
    drivers: list[Use]
    loads: list[Use]


class SignalSummary(TypedDict, total=False):
    name: str
    width: int
    changes: int
    at: dict[str, str]
    states: dict[str, str]


class Summary(Result, total=False):
    signals: list[SignalSummary]
    vcdPath: str


class Row(TypedDict, total=False):
    time: int
    values: dict[str, str]
    states: dict[str, str]


class Rows(Result, total=False):
    rows: list[Row]
    total: int


class Difference(TypedDict, total=False):
    signal: str
    time: int
    value: str
    other: str


class Differences(Result, total=False):
    differences: list[Difference]
    compared: int


class Mismatch(TypedDict, total=False):
    signal: str
    time: int
    expected: str | None
    actual: str
    inferred: str


class Suspect(Place, total=False):
    reason: str
    source: str


class Link(Place, total=False):
    signal: str
    time: int
    value: str
    remark: str


class Loop(TypedDict, total=False):
    time: int
    signals: list[str]
    inferred: str


class Trace(Result, total=False):
    mismatches: list[Mismatch]
    levels: list[list[str]]
    suspects: list[Suspect]
    weakEvidence: bool
    chain: list[Link]
    loop: Loop | None
    warnings: list[Diagnostic]
    frontend: str


class Fix(Place, total=False):
    summary: str
    diff: str
    alsoPasses: list[str]
    confidence: Literal["high", "ambiguous"]
    reason: str
    origin: Literal["search", "model"]


class Search(Run, Trace, total=False):
    fixes: list[Fix]
    simulations: int
    simulationsToFirstFix: int | None


class Case(TypedDict, total=False):
    name: str
    verdict: str
    message: str
    seconds: float


class Evidence(TypedDict, total=False):
    firstError: str
    suspects: list[Suspect]
    dump: str | None
    rerun: str


class Member(TypedDict, total=False):
    name: str
    seed: int | None


class Test(Member, Evidence, total=False):
    testbench: str
    verdict: str
    passed: bool
    expectFail: bool
    cached: bool
    seconds: float
    notes: list[str]
    cases: list[Case]
    logTail: str


class Group(Evidence, total=False):
    signature: str
    tests: list[Member]
    note: str


class Regression(Result, total=False):
    passed: bool
    interrupted: bool
    seconds: float
    tests: list[Test]
    groups: list[Group]
