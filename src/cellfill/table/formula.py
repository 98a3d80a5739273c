"""Arithmetic over columns, for derived ones. A formula is data: it is interpreted here and never run as Python."""

import ast
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_FUNCTIONS: dict[str, np.ufunc] = {
    name: getattr(np, name) for name in ("abs", "exp", "floor", "log", "log10", "log1p", "log2", "sqrt")
} | {"min": np.minimum, "max": np.maximum}

Term = Callable[[Mapping[str, np.ndarray]], Any]


class Formula:
    """A parsed formula. `inputs` names the columns that it reads.

    >>> Formula("`body weight` / height ** 2")({"body weight": np.array([80.0]), "height": np.array([2.0])})
    array([20.])
    """

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f'A formula is text such as "weight / height ** 2", not {text!r}.')
        self.text = text
        self.inputs: list[str] = []
        self._quoted = {f"_quoted_{name.encode().hex()}": name for name in re.findall("`([^`]*)`", text)}
        for alias, name in self._quoted.items():
            text = text.replace(f"`{name}`", alias)
        try:
            self._term = self._compile(ast.parse(text.strip(), mode="eval").body)
        except (SyntaxError, RecursionError) as error:
            raise self._refusal() from error
        if not self.inputs:
            raise self._refusal()

    def __call__(self, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        """The formula's value in each row, or NaN where an input or the result is not a finite number."""
        with np.errstate(all="ignore"):
            result = self._term(columns)
        return np.where(np.isfinite([result, *(columns[name] for name in self.inputs)]).all(axis=0), result, np.nan)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Formula, (self.text,)

    def _compile(self, node: ast.expr) -> Term:
        match node:
            case ast.Constant(value=int() | float() as number):
                return lambda columns: float(number)
            case ast.Name(id=alias):
                name = self._quoted.get(alias, alias)
                self.inputs += [] if name in self.inputs else [name]
                return lambda columns: columns[name]
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                function, operands = _OPERATORS.get(type(op)), [left, right]
            case ast.UnaryOp(sign, operand):
                function, operands = _OPERATORS.get(type(sign)), [operand]
            case ast.Call(ast.Name(id=called), operands, []):
                function = _FUNCTIONS.get(called)
            case _:
                function = None
        if function is None or function.nin != len(operands):
            raise self._refusal()
        terms = [self._compile(operand) for operand in operands]
        return lambda columns: 1.0 * function(*(term(columns) for term in terms))

    def _refusal(self) -> ValueError:
        return ValueError(
            f"Cannot read the formula {self.text!r}. It needs a column name (in `backticks` if it has spaces) and may "
            f"use numbers, + - * / ** < <= > >= and the functions {', '.join(_FUNCTIONS)}."
        )
