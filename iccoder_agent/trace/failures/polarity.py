"""Which way a testbench's conditions, flags and counters go when the design is wrong."""

from iccoder_agent.design.expressions import EQUALITIES, Const, Expr, Operation, Ref, Select, Signal, is_op
from iccoder_agent.design.model import Model, Site

_DEEPEST = 3  # Flags and counters that are followed back in turn.


class Polarity:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.loop_tests = {loop.test for it in model.processes if it.in_bench for loop in it.loops}

    def follows_a_mismatch(self, site: Site, depth: int = 0) -> bool:
        """The nearest condition may only limit the messages, as in `if (errors < 10)`."""
        return any(self.is_mismatch(test, taken, depth) for test, taken in site.guards[-2:])

    def is_mismatch(self, test: Site, taken: bool, depth: int = 0) -> bool:
        return test not in self.loop_tests and test.value is not None and self._differs(test.value, taken, depth)

    def _differs(self, node: Expr, taken: bool, depth: int) -> bool:
        """Whether this outcome of a condition means that something was not as expected."""
        if is_op(node, "!", "~") and node.width == 1:
            return self._differs(node.operands[0], not taken, depth)
        if is_op(node, "&&", "||"):
            return any(self._differs(it, taken, depth) for it in node.operands)
        if is_op(node, "&", "|") and (terms := _flags_of(node)):
            return any(self._differs(it, taken, depth) for it in terms)
        if isinstance(node, Ref) and (meaning := self._meaning(node.signal)) and depth < _DEEPEST:
            return self._differs(meaning, taken, depth + 1)
        if isinstance(node, Ref):
            return self.on_failure(node.signal, depth) == (1 if taken else -1)
        if is_op(node, "+", "|") and len(node.operands) == 2:  # Counts of two kinds of failure.
            return taken and any(self._differs(it, taken, depth) for it in node.operands)
        if not isinstance(node, Operation) or node.op not in (*EQUALITIES, ">"):
            return False
        left, right = node.operands
        is_unequal = taken != (node.op in ("==", "==="))
        if isinstance(right, Const) and (not right.bits or (right.bits == left.width == 1)):
            is_a_check = node.op in ("!==", "===") and left.width > 1 and any(not it.in_bench for it in left.reads())
            return is_unequal if is_a_check else self._differs(left, is_unequal != bool(right.bits), depth)
        return is_unequal and node.op != ">" and not self._model.reactive.isdisjoint(node.reads())

    def _meaning(self, flag: Signal) -> Expr | None:
        """The condition for which a testbench's flag is only a name."""
        drivers = self._model.drivers.get(flag, ()) if flag.in_bench and flag.width == 1 else ()
        values = [it.value for it in drivers if it.kind == "assign" and not isinstance(it.value, Const)]
        return values[0] if len(values) == 1 and values[0] and flag not in values[0].reads() else None

    def on_failure(self, counter: Signal, depth: int = 0) -> int:
        """1 if a failed check raises it, -1 if that clears it, else 0."""
        for site in self._model.drivers.get(counter, ()) if counter.in_bench and depth < _DEEPEST else ():
            if site.kind != "assign" or not (value := site.value):
                continue
            if self.follows_a_mismatch(site, depth + 1) and (isinstance(value, Const) or counter in site.reads):
                return -1 if isinstance(value, Const) and not value.bits else 1
            if isinstance(site.target, Select) and value.width == 1 and self._differs(value, True, depth + 1):
                return 1
            if is_op(value, "+", "|") and counter in site.reads:
                added = (it for it in value.operands if counter not in it.reads())
                if any(self._differs(it, True, depth + 1) for it in added):
                    return 1
        return 0


def _flags_of(node: Expr) -> tuple[Expr, ...]:
    """The terms of `a & b` or `&{a, b}`, if each is one bit."""
    terms = node.operands[0].operands if len(node.operands) == 1 and is_op(node.operands[0], "{}") else node.operands
    return terms if all(it.width == 1 for it in terms) else ()
