"""A MATPOWER case in a .m file, read without MATLAB.

MATPOWER's distribution cases end with arithmetic that turns ohms and kilowatts into its own
units, so that arithmetic is worked out. Any other statement is refused, and nothing is run.
"""

import ast
import operator
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.errors import InputError

MOST_STATEMENTS = 1000
_LONGEST_EXPRESSION = 500
# The columns in the order in which MATPOWER's functions return them.
_COLUMNS = {
    "idx_bus": [1, 2, 3, 4, *range(1, 18)],
    "idx_brch": [*range(1, 12), *range(14, 20), 12, 13, 20, 21],
    "idx_gen": [*range(1, 11), *range(22, 26), *range(11, 22)],
}
_CONSTANTS = {"pi": np.pi, "Inf": np.inf, "inf": np.inf, "NaN": np.nan} | {
    name: k + 1.0
    for names in (
        "PQ PV REF NONE",
        "BUS_I BUS_TYPE PD QD GS BS BUS_AREA VM VA BASE_KV ZONE VMAX VMIN",
        "F_BUS T_BUS BR_R BR_X BR_B RATE_A RATE_B RATE_C TAP SHIFT BR_STATUS ANGMIN ANGMAX",
        "GEN_BUS PG QG QMAX QMIN VG MBASE GEN_STATUS PMAX PMIN",
    )
    for k, name in enumerate(names.split())
}
_FUNCTIONS = {"sqrt": np.sqrt, "sin": np.sin, "cos": np.cos, "tan": np.tan, "acos": np.arccos}
_SUMS = {ast.Add: operator.add, ast.Sub: operator.sub}
_SCALINGS = {ast.Mult: operator.mul, ast.Div: operator.truediv, ast.Pow: operator.pow}
_BLOCK_MARK = re.compile(r"\s*%([{}])\s*")
_TEXT_OR_COMMENT = re.compile(r"""(?<![\w\])}.'])'[^']*'(?:'[^']*')*|"[^"]*"|[%#].*|\.\.\..*""")
_MARKS = re.compile(r"[\[({]|[\])}]|[;,\n]")
_BRACKETS = re.compile(r"[\[({\])}]")
_JOIN = "\r"  # ends a line that goes on in the next
_ASSIGNMENT = re.compile(r"([A-Za-z][\w.]*)\s*(?:\(([^=]*)\)\s*)?=(?!=)\s*(.*)", re.DOTALL)
_UNPACKING = re.compile(r"\[([\w\s,~]*)\]\s*=\s*(idx_\w+)")
_UNUSED = re.compile(r"\w+\.(gencost|dclinecost|areas|gentype|genfuel|\w+_name)")


def read_case(text: str) -> dict[str, Any]:
    """Return each variable by its whole name, such as `mpc.bus`."""
    values: dict[str, Any] = {}
    for count, (line, statement) in enumerate(_statements(text)):
        if count == MOST_STATEMENTS:
            raise InputError(f"has more than {MOST_STATEMENTS:,} statements")
        if statement == "return" or (count and statement.startswith("function ")):
            break
        try:
            with np.errstate(all="raise"):
                _take(statement, line, values)
        except InputError:
            raise
        except (ArithmeticError, LookupError, SyntaxError, TypeError, ValueError, RecursionError):
            raise InputError(
                f"line {line}: `{' '.join(statement[:60].split())}` is more than data and plain "
                "arithmetic, and gridtwin runs no code; in MATLAB or Octave, write the case out "
                "with savecase('case.mat', loadcase('case.m'))"
            ) from None
    return values


def _statements(text: str) -> Iterator[tuple[int, str]]:
    code, start, at, line, depth = "".join(_code(text)) + "\n", 0, 0, 1, 0
    while found := (_BRACKETS if depth else _MARKS).search(code, at):
        at = found.end()
        if found[0] in "[({":
            depth += 1
        elif found[0] in "])}":
            depth -= 1
        else:
            if statement := code[start : found.start()].strip():
                yield line, statement
            line += code.count("\n", start, at) + code.count(_JOIN, start, at)
            start = at
    if depth:
        raise InputError(f"line {line}: a bracket is not closed")


def _code(text: str) -> Iterator[str]:
    """Yield each line without its comment, and with its strings emptied."""

    def plain(found: re.Match[str]) -> str:
        return {"'": "''", '"': "''", ".": _JOIN}.get(found[0][0], "")

    blocks = 0
    for line in re.split(r"\r\n|\r|\n", text):
        if mark := _BLOCK_MARK.fullmatch(line):
            blocks = max(blocks + (1 if mark[1] == "{" else -1), 0)
        line = "" if blocks else _TEXT_OR_COMMENT.sub(plain, line)
        yield line if line.endswith(_JOIN) else line + "\n"


def _take(statement: str, line: int, values: dict[str, Any]) -> None:
    if re.match(r"function\b|(end|endfunction|define_constants)$", statement):
        return
    if found := _UNPACKING.fullmatch(statement):
        names = found[1].replace(",", " ").split()
        values |= zip(names, map(np.float64, _COLUMNS[found[2]]), strict=False)
        return
    if not (found := _ASSIGNMENT.fullmatch(statement)):
        raise ValueError(statement)
    name, place, given = found.groups()
    if _UNUSED.fullmatch(name) or (place is None and given.startswith(("'", "{"))):
        return
    if given.startswith("[") and given.endswith("]"):
        value = _matrix(given[1:-1], line, values)
    else:
        value = _worked_out(_parsed(given), values)
    if place is None:
        values[name] = np.array(value)
    else:
        values[name][_place(values[name], _parsed(f"({place})").elts, values)] = value


def _matrix(text: str, first_line: int, values: dict[str, Any]) -> Any:
    rows: list[list[float]] = []
    line = first_line
    for written in text.split("\n"):
        for cells in filter(None, (x.replace(",", " ").split() for x in written.split(";"))):
            if rows and len(cells) != len(rows[0]):
                cause = f"a row has {len(cells)} values, but the first has {len(rows[0])}"
                raise InputError(f"line {line}: {cause}")
            rows.append([_cell(cell, line, values) for cell in cells])
        line += 1 + written.count(_JOIN)
    return np.array(rows, float, ndmin=2)


def _cell(text: str, line: int, values: dict[str, Any]) -> float:
    try:
        return float(text)
    except ValueError:
        try:
            return float(np.asarray(_worked_out(_parsed(text), values)).item())
        except (LookupError, SyntaxError, ValueError):
            raise InputError(f"line {line}: {text!r:.40} is not a number") from None


def _parsed(expression: str) -> Any:
    """Respell MATLAB's arithmetic so that Python's parser gives its tree."""
    if len(expression) > _LONGEST_EXPRESSION:
        raise ValueError(expression)
    text = re.sub(r"\.([*/^])", r"\1", " ".join(expression.split())).replace("^", "**")
    text = re.sub(r"\[([\w, ]*)\]", lambda x: f"[{','.join(x[1].replace(',', ' ').split())}]", text)
    return ast.parse(text.replace(":", "..."), mode="eval").body


def _worked_out(node: ast.expr, values: dict[str, Any]) -> Any:
    match node:
        case ast.Constant(float() | int() as number):
            return np.float64(number)
        case ast.Name() | ast.Attribute():
            return values[name] if (name := ast.unparse(node)) in values else _CONSTANTS[name]
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return _worked_out(operand, values) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(_, ast.Pow(), ast.BinOp(op=ast.Pow())):
            pass  # MATLAB groups powers from the left, and Python from the right
        case ast.BinOp(left, kind, right):
            a, b = _worked_out(left, values), _worked_out(right, values)
            if type(kind) in _SUMS and (np.shape(a) == np.shape(b) or 1 in map(np.size, (a, b))):
                return _SUMS[type(kind)](a, b)
            if np.size(b) == 1 or (np.size(a) == 1 and isinstance(kind, ast.Mult)):
                return _SCALINGS[type(kind)](a, b)
        case ast.Call(source, arguments, []):
            if (name := ast.unparse(source)) in values:
                return values[name][_place(values[name], arguments, values)]
            (argument,) = arguments
            return _FUNCTIONS[name](_worked_out(argument, values))
    raise ValueError(node)


def _place(matrix: Any, indices: list[ast.expr], values: dict[str, Any]) -> Any:
    axes = []
    for index, size in zip(indices, matrix.shape, strict=True):
        if isinstance(index, ast.Constant) and index.value is ...:
            axes.append(list(range(size)))
            continue
        listed = index.elts if isinstance(index, ast.List) else [index]
        numbers = [np.asarray(_worked_out(x, values)).item() for x in listed]
        if len(numbers) > size or not all(x in range(1, size + 1) for x in map(int, numbers)):
            raise IndexError(numbers)
        axes.append([int(x) - 1 for x in numbers])
    return np.ix_(*axes)
