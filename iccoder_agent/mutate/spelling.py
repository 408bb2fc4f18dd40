"""Writes edited expressions the way the author would have: their own text, with no needless brackets."""

import re

from iccoder_agent.design.expressions import Const, Expr, Operation

UNARY, ATOM = 13, 14  # How tightly they bind, above every binary operator.
_PRECEDENCE = {
    op: level
    for level, ops in enumerate(
        ("?:", "||", "&&", "|", "^ ~^", "&", "== != === !==", "< <= > >=", "<< >> <<< >>>", "+ -", "* / %", "**"), 1
    )
    for op in ops.split()
}
_LITERAL = re.compile(r"(\d*\s*'[sS]?([bodhBODH])\s*)?([0-9a-fA-F_]+)")
_FORMATS = {"b": "b", "o": "o", "d": "d", "h": "x"}


def precedence(op: str) -> int:
    return _PRECEDENCE[op]


def binding(node: Expr) -> int:
    """How tightly the node's own operator binds."""
    if isinstance(node, Operation) and len(node.operands) > 1:
        return _PRECEDENCE.get(node.op, ATOM)
    return UNARY if isinstance(node, Operation) and not node.op[0].isalpha() and node.op[0] not in "${" else ATOM


def is_bracketed(text: str) -> bool:
    depth = 0
    for position, character in enumerate(text):
        depth += {"(": 1, ")": -1}.get(character, 0)
        if depth == 0:
            return position == len(text) - 1 and position > 0
    return False


def bracketed_if(text: str, own: int, needed: int) -> str:
    return f"({text})" if own < needed and not is_bracketed(text) else text


def literal_like(old: str, constant: Const, value: int) -> str | None:
    """`value` in the base and size of the literal `old`."""
    match = _LITERAL.fullmatch(old)
    if not match:
        return f"{constant.width}'d{value}" if constant.width < 32 and not constant.fills else None
    digits = format(value, _FORMATS[(match[2] or "d").lower()])
    if (match[2] or "d").lower() != "d":
        digits = digits.zfill(len(match[3].replace("_", "")))
    return (match[1] or "") + (digits.upper() if match[3].isupper() else digits)


def shifted(text: str, by: int) -> str:
    """`text + by`, folded into a trailing number if there is one."""
    match = re.fullmatch(r"(?:(.*[\w)])\s*([+-])\s*)?(\d+)", text.strip(), re.DOTALL)
    stem, offset = (match[1], int((match[2] or "") + match[3]) + by) if match else (text, by)
    return str(offset) if stem is None else f"{stem}{offset:+}" if offset else stem
