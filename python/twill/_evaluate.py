"""Evaluates the expressions of a kernel function.

What Python can compute it does, and the rest becomes terms.
"""

import ast
import builtins
import functools
import inspect
import linecache
import operator
import textwrap
from collections import ChainMap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from . import language
from ._context import InputError
from ._terms import Origin, Position, Refusal, Symbol, Term, call, logical, negation, subscript

_OPERATORS = {
    **dict.fromkeys(
        ["Add", "Sub", "Mod", "Pow", "LShift", "RShift", "FloorDiv", "Lt", "Gt", "Eq", "Invert"], ""
    ),
    **{
        "Mult": "mul",
        "Div": "truediv",
        "MatMult": "matmul",
        "BitAnd": "and_",
        "BitOr": "or_",
        "BitXor": "xor",
    },
    **{"LtE": "le", "GtE": "ge", "NotEq": "ne", "Is": "is_", "IsNot": "is_not", "USub": "neg", "UAdd": "pos"},
}
_BUILTINS: dict[object, str] = {
    max: "max",
    min: "min",
    round: "round",
    float: "f32",
    int: "i32",
    bool: "bool",
}


@dataclass
class Definition:
    """A function's syntax, and the names that it sees."""

    node: ast.FunctionDef | ast.Lambda
    path: str
    names: ChainMap[str, Any]
    signature: inspect.Signature

    def origin(self, node: ast.AST) -> Origin:
        line = getattr(node, "lineno", 1)
        text = linecache.getline(self.path, line).rstrip()
        # The source was parsed with one more blank before each line.
        column = len(text.encode()[: getattr(node, "col_offset", 0) - 1].decode(errors="ignore")) + 1
        return Origin(self.path, line, column, text)


def error_at(origin: Origin, cause: object) -> InputError:
    path, line, column, text = origin
    return InputError(f"{path}:{line}:{column}: error: {cause}\n  {text}\n  {' ' * (column - 1)}^")


def definition_of(function: FunctionType) -> Definition:
    try:
        lines, first = inspect.getsourcelines(function)
    except OSError:
        raise InputError(
            f"the source of {function.__name__} cannot be read; put it in a file or a notebook"
        ) from None
    tree = ast.increment_lineno(ast.parse("if 1:\n" + textwrap.indent("".join(lines), " ")), first - 2)
    node = next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    names = ChainMap(
        {name: cell.cell_contents for name, cell in cells.items()}, function.__globals__, vars(builtins)
    )
    return Definition(node, function.__code__.co_filename, names, inspect.signature(function))


@dataclass(eq=False)
class TensorArgument(Symbol):
    dtype: language.Type
    shape: tuple[Any, ...] = field(default=())

    def __getitem__(self, index: object) -> Position:
        return Position([self, *subscript(index)])


def is_late(value: object) -> bool:
    """Whether it is known only when the kernel runs."""
    return isinstance(value, Term) and value.known is None


def operate(node: ast.AST, *operands: Any) -> Any:
    name = type(node).__name__
    if name in ("In", "NotIn"):
        return (operands[0] in operands[1]) == (name == "In")
    if name == "Not":
        return negation(operands[0]) if isinstance(operands[0], Term) else not operands[0]
    return getattr(operator, _OPERATORS[name] or name.lower())(*operands)


class Evaluator:
    """A subclass executes statements."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.names = definition.names

    def assign(self, target: ast.expr, value: Any) -> None:
        raise NotImplementedError

    def inline(self, definition: Definition, positional: list[Any], named: dict[str, Any]) -> Any:
        raise NotImplementedError

    def dispatch(self, node: ast.AST) -> Any:
        """Any failure gets the place of the innermost node."""
        try:
            method = getattr(self, f"on_{type(node).__name__}", None)
            if not method:
                raise Refusal(f"a kernel cannot have this kind of Python ({type(node).__name__})")
            return method(node)
        except (InputError, RecursionError):
            raise
        except Exception as failure:
            cause = failure if isinstance(failure, Refusal) else f"{type(failure).__name__}: {failure}"
            raise error_at(self.definition.origin(node), cause) from None

    def value(self, node: ast.expr | None) -> Any:
        return node and self.dispatch(node)

    def values(self, nodes: list[ast.expr]) -> list[Any]:
        spread = (self.value(n.value) if isinstance(n, ast.Starred) else [self.value(n)] for n in nodes)
        return [item for items in spread for item in items]

    def on_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def on_Name(self, node: ast.Name) -> Any:
        if node.id not in self.names:
            advice = f"; write twill.{node.id}" if hasattr(language, node.id) else ""
            raise Refusal(f"unknown name '{node.id}'{advice}")
        return self.names[node.id]

    def on_Attribute(self, node: ast.Attribute) -> Any:
        owner = self.value(node.value)
        if isinstance(owner, Term) and node.attr not in ("T", "to"):
            raise Refusal(
                f"a tile has .T and .to(type), but no .{node.attr}; the rest are like twill.rowsum(x)"
            )
        return getattr(owner, node.attr)

    def on_Subscript(self, node: ast.Subscript) -> Any:
        return self.value(node.value)[self.value(node.slice)]

    def on_Slice(self, node: ast.Slice) -> slice:
        return slice(self.value(node.lower), self.value(node.upper), self.value(node.step))

    def on_Tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        return tuple(self.values(node.elts))

    def on_List(self, node: ast.List) -> list[Any]:
        return self.values(node.elts)

    def on_Dict(self, node: ast.Dict) -> dict[Any, Any]:
        return {self.value(key): self.value(value) for key, value in zip(node.keys, node.values, strict=True)}

    def on_BinOp(self, node: ast.BinOp) -> Any:
        return operate(node.op, self.value(node.left), self.value(node.right))

    def on_UnaryOp(self, node: ast.UnaryOp) -> Any:
        return operate(node.op, self.value(node.operand))

    @staticmethod
    def join(word: str, operands: Iterator[Any]) -> Any:
        """What is known now ends it early, as in Python."""
        result = next(operands)
        while is_late(result) or bool(result) == (word == "and"):
            other = next(operands, operands)
            if other is operands:
                break
            result = logical(word, result, other) if is_late(result) else other
        return result

    def on_BoolOp(self, node: ast.BoolOp) -> Any:
        return self.join(type(node.op).__name__.lower(), map(self.value, node.values))

    def on_Compare(self, node: ast.Compare) -> Any:
        sides = self.values([node.left, *node.comparators])
        tests = [operate(sign, *sides[n : n + 2]) for n, sign in enumerate(node.ops)]
        return tests[0] if len(tests) == 1 else self.join("and", iter(tests))

    def on_IfExp(self, node: ast.IfExp) -> Any:
        test = self.value(node.test)
        if is_late(test):
            return call("where", test, self.value(node.body), self.value(node.orelse))
        return self.value(node.body if test else node.orelse)

    def comprehend(self, element: ast.expr, clauses: list[ast.comprehension]) -> Iterator[Any]:
        if not clauses:
            yield self.value(element)
            return
        for item in self.value(clauses[0].iter):
            self.assign(clauses[0].target, item)
            if all(self.value(test) for test in clauses[0].ifs):
                yield from self.comprehend(element, clauses[1:])

    def on_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> list[Any]:
        self.names = self.names.new_child()
        items = list(self.comprehend(node.elt, node.generators))
        self.names = self.names.parents
        return items

    on_GeneratorExp = on_ListComp

    def on_Lambda(self, node: ast.Lambda | ast.FunctionDef) -> Definition:
        given = node.args
        defaults = [inspect.Parameter.empty] * (len(given.args) - len(given.defaults)) + self.values(
            given.defaults
        )
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters = [
            inspect.Parameter(a.arg, kind, default=d) for a, d in zip(given.args, defaults, strict=True)
        ]
        return Definition(node, self.definition.path, self.names, inspect.Signature(parameters))

    def apply(
        self, callee: Callable[..., Any] | Definition, positional: list[Any], named: dict[str, Any]
    ) -> Any:
        callee = getattr(callee, "__wrapped__", callee)
        if isinstance(callee, functools.partial):
            return self.apply(callee.func, [*callee.args, *positional], callee.keywords | named)
        if (
            isinstance(callee, FunctionType)
            and callee.__module__ != language.__name__
            and callee.__name__ != "<lambda>"
        ):
            callee = definition_of(callee)
        if isinstance(callee, Definition):
            return self.inline(callee, positional, named)
        if callee in (max, min) and len(positional) == 1 and isinstance(positional[0], list | tuple):
            positional = list(positional[0])
        if callee in _BUILTINS and any(isinstance(operand, Term) for operand in positional):
            return call(_BUILTINS[callee], *positional)
        return callee(*positional, **named)

    def on_Call(self, node: ast.Call) -> Any:
        named: dict[str, Any] = {}
        for keyword in node.keywords:
            named |= {keyword.arg: self.value(keyword.value)} if keyword.arg else self.value(keyword.value)
        return self.apply(self.value(node.func), self.values(node.args), named)
