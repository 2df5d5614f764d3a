"""Arithmetic for the mock calculator. The text comes from a model, so it is parsed, never run."""

import ast
import math
import operator
import statistics
from collections.abc import Callable

_MAX_LENGTH = 200
_OPERATORS: dict[type[ast.operator], Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,  # floats overflow at once, where whole numbers would grow without bound
}


def calculate(expression: str) -> float:
    """The value of numbers joined by `+ - * / // % ^`, `sqrt` and `mean`, or a ValueError."""
    if len(expression) > _MAX_LENGTH:
        raise ValueError(f"the expression is longer than {_MAX_LENGTH} characters")
    source = expression.strip().replace("^", "**").replace("×", "*").replace("÷", "/")
    try:
        result = _value(ast.parse(source, mode="eval").body)
    except SyntaxError:
        raise ValueError("not an arithmetic expression") from None
    except ZeroDivisionError:
        raise ValueError("division by zero") from None
    except OverflowError:
        result = math.inf
    if not math.isfinite(result):
        raise ValueError("the result is too large")
    return result


def _value(node: ast.expr) -> float:
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_value(operand)
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return _value(operand)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(left), _value(right))
        case ast.Call(func=ast.Name(id="sqrt"), args=[argument], keywords=[]):
            return math.sqrt(_value(argument))
        case (
            ast.Call(func=ast.Name(id="mean"), args=[ast.List(elts=items)], keywords=[])
            | ast.Call(func=ast.Name(id="mean"), args=items, keywords=[])
        ):
            if not items:
                raise ValueError("an empty list has no mean")
            return statistics.fmean(map(_value, items))
    raise ValueError("only numbers, + - * / % ^, sqrt and mean are supported")
