"""Records what each failed case compared: the signal, the time and the two values.

The results file of cocotb 1.9 has none of these, and that of 2.x has them as prose. But cocotb logs a failure with its
exception, at the simulated time at which it was raised and with its frames intact. So the failed statement is parsed,
and its operands are evaluated again in its frame. Nothing that calls the test's own code is evaluated; such a value is
taken from pytest's account of the assertion. Nothing here bears on a verdict.
"""

from __future__ import annotations

import ast
import importlib
import json
import linecache
import logging
import os
import re
import traceback
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

# Each gives a signal's whole value in another form.
_CONVERSIONS = {"int", "bool", "to_unsigned", "to_signed", "value", "integer", "signed_integer", "get"}
_PURE_CALLS = _CONVERSIONS - {"get"} | {"len", "abs", "min", "max"}
_EXPLAINED = re.compile(r"^(?:\w+: )?assert (.+) == (.+)$", re.MULTILINE)
_SHOWN_BITS = re.compile(r"Logic(?:Array)?\('([01xzXZ]+)'.*")


def watch(path: str, folder: str) -> None:
    """`folder` is the workspace's name for the current one."""
    make_record, start = logging.getLogRecordFactory(), os.getcwd()
    raised: list[BaseException] = []

    def named(file: str) -> str:
        return os.path.normpath(os.path.join(folder, os.path.relpath(os.path.join(start, file), start)))

    def make_and_inspect(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make_record(*arguments, **options)
        if record.name.startswith("cocotb.") and record.exc_info and record.exc_info[1]:
            raised.append(record.exc_info[1])  # cocotb 2.0 logs it apart, just before it names the case.
        if record.name == "cocotb.regression" and raised:
            with suppress(Exception), open(path, "a") as file:
                file.write(json.dumps(_account(record.getMessage(), raised[-1], named)) + "\n")
            raised.clear()
        return record

    logging.setLogRecordFactory(make_and_inspect)


def _account(heading: str, error: BaseException, named: Callable[[str], str]) -> dict[str, Any]:
    while members := getattr(error, "exceptions", None):
        error = members[0]
    now = importlib.import_module("cocotb.utils").get_sim_time("fs")
    account = {"heading": heading, "message": f"{type(error).__name__}: {error}"[:4000], "femtoseconds": round(now)}
    own = [it for it in traceback.walk_tb(error.__traceback__) if "-packages/" not in it[0].f_code.co_filename]
    own = [it for it in own if not it[0].f_code.co_filename.startswith(os.path.dirname(os.__file__))]
    if own:
        frame, line = own[-1]
        account.update(file=named(frame.f_code.co_filename), line=line)
        with suppress(Exception):
            statement = _Statement(frame, line)
            account["source"] = linecache.getline(frame.f_code.co_filename, line).strip()[:400]
            account.update(statement.compared(str(error)))
    return account


class _Statement:
    def __init__(self, frame: FrameType, line: int) -> None:
        self._names = {**frame.f_globals, **frame.f_locals}
        nodes = list(ast.walk(ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))))
        around = [it for it in nodes if isinstance(it, ast.stmt) and it.lineno <= line <= (it.end_lineno or 0)]
        self._assignments = {
            it.targets[0].id: it.value
            for it in sorted((it for it in nodes if isinstance(it, ast.Assign)), key=lambda it: it.lineno)
            if frame.f_code.co_firstlineno <= it.lineno < line and isinstance(it.targets[0], ast.Name)
        }
        statement, guards = around[-1], [it for it in around if isinstance(it, ast.If)]
        self._wanted: type[ast.cmpop] = ast.Eq
        self._checked: ast.AST = getattr(statement, "test", None) or getattr(statement, "value", statement)
        if isinstance(statement, ast.Raise) and guards:  # if q != 3: raise
            self._checked, self._wanted = guards[-1].test, ast.NotEq

    def compared(self, message: str) -> dict[str, Any]:
        check = self._checked
        if isinstance(check, ast.BoolOp) and isinstance(check.op, ast.And) and self._wanted is ast.Eq:
            check = next((part for part in check.values if self._is_false(part)), check)
        signals = self._signals_in(check)
        if isinstance(check, ast.Compare) and [type(it) for it in check.ops] == [self._wanted]:
            sides = [check.left, check.comparators[0]]
            explained = _EXPLAINED.search(message)
            shown = [_from_text(text) for text in explained.groups()] if explained else [None, None]
            values = [_literal(self._value(side)) or text for side, text in zip(sides, shown)]  # noqa: B905
            for position, side in enumerate(sides):
                if whole := self._whole_signal(side):
                    return {"signals": [whole], "actual": values[position], "expected": values[1 - position]}
            if not signals:  # As in a scoreboard. The tracer looks for the value among the outputs.
                return {"actual": values[0], "expected": values[1], "is_unordered": True}
        return {"signals": signals}

    def _is_false(self, node: ast.expr) -> bool:
        value = self._value(node)
        return value is not None and not value

    def _value(self, node: ast.expr) -> Any:
        for part in ast.walk(node):
            if isinstance(part, (ast.Await, ast.Yield, ast.NamedExpr)):
                return None
            if isinstance(part, ast.Call) and _last_name(part.func) not in _PURE_CALLS:
                return None
        with suppress(Exception):
            return eval(compile(ast.Expression(node), "<assertion>", "eval"), dict(self._names))
        return None

    def _signal(self, node: ast.AST) -> str | None:
        if not isinstance(node, (ast.Name, ast.Attribute, ast.Subscript)):
            return None
        found = self._value(node)
        is_handle = isinstance(found, importlib.import_module("cocotb.handle").SimHandleBase)
        return str(found._path) if is_handle and "Hierarchy" not in type(found).__name__ else None

    def _whole_signal(self, node: ast.AST, may_follow: bool = True) -> str | None:
        if signal := self._signal(node):
            return signal
        if isinstance(node, ast.Attribute) and node.attr in _CONVERSIONS:
            return self._whole_signal(node.value, may_follow)
        if isinstance(node, ast.Call) and _last_name(node.func) in _CONVERSIONS:
            return self._whole_signal(node.args[0] if node.args else node.func, may_follow)
        if isinstance(node, ast.Name) and may_follow and node.id in self._assignments:
            return self._whole_signal(self._assignments[node.id], False)
        return None

    def _signals_in(self, node: ast.AST) -> list[str]:
        parts = list(ast.walk(node))
        earlier = [self._assignments[it.id] for it in parts if isinstance(it, ast.Name) and it.id in self._assignments]
        parts += [part for value in earlier for part in ast.walk(value)]
        return list(dict.fromkeys(filter(None, map(self._signal, parts))))


def _last_name(node: ast.expr) -> str:
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def _literal(value: Any) -> str | None:
    """As Verilog writes it, so that no radix is left to guess."""
    if isinstance(value, int):
        return _from_text(str(int(value)))
    if isinstance(value, str) or type(value).__name__ in ("BinaryValue", "Logic", "LogicArray"):
        return _from_bits(str(getattr(value, "binstr", value) if type(value).__name__ == "BinaryValue" else value))
    return None


def _from_text(text: str) -> str | None:
    if bits := _SHOWN_BITS.fullmatch(text):
        return _from_bits(bits[1])
    if number := re.fullmatch(r"(-?)(0|[1-9]\d*)", text):
        return f"{number[1]}'d{number[2]}"
    return None


def _from_bits(text: str) -> str | None:
    return f"'b{text.lower()}" if re.fullmatch("[01xzXZ]+", text) else None
