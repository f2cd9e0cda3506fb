"""Expressions of the kernel language, as Python's operators build them."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple


class Refusal(Exception):
    """What cannot be translated. The translator adds the place."""


class Origin(NamedTuple):
    path: str
    line: int
    column: int  # from 1
    text: str


class Level(IntEnum):
    """How tightly an operator binds."""

    OR = 0
    AND = 1
    NOT = 2
    COMPARISON = 3
    BIT_OR = 4
    BIT_XOR = 5
    BIT_AND = 6
    SHIFT = 7
    SUM = 8
    PRODUCT = 9
    SIGN = 10
    ATOM = 11


@dataclass(eq=False)
class Symbol:
    """Something that has a name in the file. `name` is only a wish until the file is written."""

    name: str

    def spelling(self) -> str:
        return self.name


@dataclass(eq=False)
class Size(Symbol):
    pass


@dataclass(eq=False)
class Param(Symbol):
    value: int
    decided: bool = False  # Python has used its value, so the file has only the number

    def spelling(self) -> str:
        return spell(term(self.value), Level.ATOM) if self.decided else self.name


class Term:
    """Pieces of text and symbols. `known` is its value, if that follows from params."""

    def __init__(self, parts: list[str | Symbol], level: Level = Level.ATOM, known: Any = None) -> None:
        self.parts, self.level, self.known = parts, level, known

    def symbols(self) -> Iterator[Symbol]:
        return (part for part in self.parts if isinstance(part, Symbol))

    def alone(self) -> Symbol | None:
        return next(self.symbols(), None) if len(self.parts) == 1 else None

    def is_of_arguments(self) -> bool:
        """Then it may stand in an extent, where no line may."""
        texts = "".join(part for part in self.parts if isinstance(part, str))
        is_tile = "rows(" in texts or "cols(" in texts
        return not is_tile and all(isinstance(symbol, Size | Param) for symbol in self.symbols())

    def decide(self) -> Any:
        if self.known is None:
            raise Refusal(
                "this is known only when the kernel runs, and Python needs it now; "
                "choose with twill.where, and loop with twill.range"
            )
        for symbol in self.symbols():
            if isinstance(symbol, Param):
                symbol.decided = True
        return self.known

    def __bool__(self) -> bool:
        return bool(self.decide())

    def __index__(self) -> int:
        return operator.index(self.decide())

    def __float__(self) -> float:
        return float(self.decide())

    def __iter__(self) -> Iterator["Term"]:
        raise Refusal("a tile cannot be unpacked or looped over; slice it")

    def __neg__(self) -> "Term":
        return Term(["-", *bracketed(self, Level.ATOM)], Level.SIGN, _known(operator.neg, self))

    def __pos__(self) -> "Term":
        return self

    def __invert__(self) -> "Term":
        raise Refusal("there is no '~'; write `not x` for a truth value, or x ^ -1 for bits")

    def __abs__(self) -> "Term":
        return call("abs", self)

    def __matmul__(self, other: object) -> "Term":
        return call("mma", self, other)

    def __pow__(self, power: object) -> Any:
        if self.known is not None:
            return self.decide() ** power
        if not isinstance(power, int) or not 1 <= power <= 8:
            raise Refusal("a power must be a whole number from 1 to 8; else write exp2(y * log2(x))")
        return self if power == 1 else binary("*", self ** (power - 1), self)

    def __rpow__(self, base: float) -> Any:
        return (
            base ** self.decide()
            if self.known is not None
            else call("exp2", binary("*", self, math.log2(base)))
        )

    def __getitem__(self, index: object) -> "Term":
        return Term([*bracketed(self, Level.ATOM), *subscript(index)])

    @property
    def T(self) -> "Term":
        return Term([*bracketed(self, Level.ATOM), ".T"])

    def to(self, kind: Callable[["Term"], "Term"]) -> "Term":
        return kind(self)


class Effect(Term):
    """A store or an add_to, which must get a line."""


class Position(Term):
    """A place in a tensor. As a value it is what is loaded there."""

    def __init__(self, place: list[str | Symbol]) -> None:
        super().__init__(["load(", *place, ")"])
        self.place = Term(place)


# Each operator's level, and its name in the module `operator`.
OPERATORS = {
    "+": (Level.SUM, "add"),
    "-": (Level.SUM, "sub"),
    "*": (Level.PRODUCT, "mul"),
    "/": (Level.PRODUCT, "truediv"),
    "//": (Level.PRODUCT, "floordiv"),
    "%": (Level.PRODUCT, "mod"),
    "<<": (Level.SHIFT, "lshift"),
    ">>": (Level.SHIFT, "rshift"),
    "&": (Level.BIT_AND, "and"),
    "^": (Level.BIT_XOR, "xor"),
    "|": (Level.BIT_OR, "or"),
    "<": (Level.COMPARISON, "lt"),
    "<=": (Level.COMPARISON, "le"),
    ">": (Level.COMPARISON, "gt"),
    ">=": (Level.COMPARISON, "ge"),
    "==": (Level.COMPARISON, "eq"),
    "!=": (Level.COMPARISON, "ne"),
}
_ON_PARAMS: dict[str, Callable[..., Any]] = {
    "min": min,
    "max": max,
    "abs": abs,
    "cdiv": lambda a, b: -(-a // b),
}


def term(value: object) -> Term:
    if isinstance(value, Term):
        return value
    if isinstance(value, Symbol):
        return Term([value], known=value.value if isinstance(value, Param) else None)
    if hasattr(value, "__index__"):
        value = operator.index(value)
    if not isinstance(value, int | float):
        raise Refusal(f"expected a number or a tile, not {type(value).__name__}")
    if value != value:
        return Term(["inf - inf"], Level.SUM)
    text = str(int(value)) if isinstance(value, int) else str(float(value))
    return Term([text], Level.SIGN if text[0] == "-" else Level.ATOM, value)


def bracketed(value: object, level: int) -> list[str | Symbol]:
    inner = term(value)
    return inner.parts if inner.level >= level else ["(", *inner.parts, ")"]


def spell(value: Term, level: int = Level.OR) -> str:
    return "".join(part if isinstance(part, str) else part.spelling() for part in bracketed(value, level))


def _known(function: Callable[..., Any] | None, *operands: object) -> Any:
    values = [term(operand).known for operand in operands]
    return None if function is None or None in values else function(*values)


def binary(sign: str, left: object, right: object) -> Term:
    level, name = OPERATORS[sign]
    parts = [*bracketed(left, level + (level == Level.COMPARISON)), f" {sign} ", *bracketed(right, level + 1)]
    return Term(parts, level, _known(getattr(operator, f"__{name}__"), left, right))


def logical(word: str, left: object, right: object) -> Term:
    level = Level[word.upper()]
    return Term([*bracketed(left, level), f" {word} ", *bracketed(right, level + 1)], level)


def negation(value: object) -> Term:
    return Term(["not ", *bracketed(value, Level.NOT)], Level.NOT, _known(operator.not_, value))


def _listed(items: list[list[str | Symbol]]) -> list[str | Symbol]:
    return [part for number, item in enumerate(items) for part in ([", ", *item] if number else item)]


def call(name: str, *operands: object) -> Term:
    parts = [f"{name}(", *_listed([term(operand).parts for operand in operands]), ")"]
    return Term(
        parts, known=_known(_ON_PARAMS.get(name), *operands) if len(operands) > (name != "abs") else None
    )


def _index(item: object) -> list[str | Symbol]:
    if not isinstance(item, slice):
        return term(item).parts
    start, stop, step = (
        [] if bound is None else term(bound).parts for bound in (item.start, item.stop, item.step)
    )
    return [*start, ":", *stop, *([":", *step] if step else [])]


def subscript(index: object) -> list[str | Symbol]:
    return ["[", *_listed([_index(item) for item in (index if isinstance(index, tuple) else [index])]), "]"]


for _sign, (_level, _name) in OPERATORS.items():
    setattr(Term, f"__{_name}__", lambda self, other, sign=_sign: binary(sign, self, other))
    if _level != Level.COMPARISON:
        setattr(Term, f"__r{_name}__", lambda self, other, sign=_sign: binary(sign, other, self))
