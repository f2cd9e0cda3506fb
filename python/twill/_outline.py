"""A kernel's lines and loops, and the kernel file that they become."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ._terms import Origin, Symbol, Term, spell, term


class Traced(str):
    """A text of the file, with the line of Python that it comes from."""

    origin: Origin


def traced(text: str, origin: Origin) -> Traced:
    made = Traced(text)
    made.origin = origin
    return made


@dataclass(eq=False)
class Line(Symbol):
    value: Term
    origin: Origin
    optional: bool = False  # it only gives a carry its value


@dataclass(eq=False)
class Carry(Symbol):
    """A variable that a loop assigns, and that had a value before.

    Its line has its value at the end of a trip.
    """

    init: Term
    line: Line | None = None
    used: bool = False

    def spelling(self) -> str:
        return self.line.name if self.line else self.name


@dataclass(eq=False)
class Loop:
    index: Symbol
    start: Term | None
    stop: Term
    origin: Origin
    body: list["Line | Loop"] = field(default_factory=list)
    carries: list[Carry] = field(default_factory=list)
    merge: list["Line | Loop"] = field(default_factory=list)
    joined: list[tuple[Carry, Term]] = field(default_factory=list)


Block = list[Line | Loop]


def _walk(block: Block) -> Iterator[Line | Loop]:
    for item in block:
        yield item
        if isinstance(item, Loop):
            yield from _walk([*item.body, *item.merge])


def _mark_used(value: Term) -> None:
    for symbol in value.symbols():
        if isinstance(symbol, Carry) and not symbol.used and symbol.line:
            symbol.used, symbol.line.optional = True, False
            _mark_used(symbol.init)
            _mark_used(symbol.line.value)


def settle_names(block: Block, first: list[Symbol], taken: set[str]) -> None:
    """Finds the carries that are read, and gives everything a name of its own.

    Theirs come before other lines'.
    """
    items = list(_walk(block))
    loops = [item for item in items if isinstance(item, Loop)]
    lines = [item for item in items if isinstance(item, Line)]
    bounds = [bound for loop in loops for bound in (loop.start, loop.stop) if bound is not None]
    for value in [*bounds, *(line.value for line in lines if not line.optional)]:
        _mark_used(value)
    carried = {
        carry.line: carry.name for loop in loops for carry in loop.carries if carry.used and carry.line
    }
    others = [line for line in lines if line not in carried and not line.optional]
    wishes: dict[Any, str] = {symbol: symbol.name for symbol in [*first, *(loop.index for loop in loops)]}
    taken = taken | {"inf", "not", "true", "false"}
    for symbol, wish in (wishes | carried | {line: line.name for line in others}).items():
        symbol.name = stem = re.sub(r"[^A-Za-z0-9_]", "_", wish)
        number = 1
        while symbol.name in taken:
            number += 1
            symbol.name = f"{stem}_{number}"
        taken.add(symbol.name)


def _lines(block: Block) -> dict[str, Any]:
    lines = [item for item in block if isinstance(item, Line) and not item.optional]
    return {line.name: traced(spell(line.value), line.origin) for line in lines}


def _loop(loop: Loop, then: Block) -> dict[str, Any]:
    def text(value: Term) -> Traced:
        return traced(spell(value), loop.origin)

    joined = {carry.spelling(): text(value) for carry, value in loop.joined if carry.used}
    sections = {
        "index": text(term(loop.index)),
        "from": None if loop.start is None else text(loop.start),
        "to": text(loop.stop),
        "init": {carry.spelling(): text(carry.init) for carry in loop.carries if carry.used},
        **body_sections(loop.body, "ops"),
        "merge": _lines(loop.merge) | joined,
        "then": _lines(then),
    }
    return {key: value for key, value in sections.items() if value or key == "ops"}


def body_sections(block: Block, plain: str) -> dict[str, Any]:
    """`plain` is the key of the lines where there is no loop."""
    loops = {place: item for place, item in enumerate(block) if isinstance(item, Loop)}
    if not loops:
        return {plain: _lines(block)}
    places = list(loops)
    ends = [*places[1:], places[-1]]
    listed = [_loop(loops[place], block[place + 1 : end]) for place, end in zip(places, ends, strict=True)]
    return {
        "before": _lines(block[: places[0]]),
        "loop": listed if len(listed) > 1 else listed[0],
        "after": _lines(block[places[-1] + 1 :]),
    }


def _scalar(value: object, in_flow: bool) -> str:
    text = str(value)
    is_plain = re.fullmatch(r"[\w(-][ -~]*", text) and not re.search(
        r"[,\[\]{}:#]" if in_flow else r": |:$| #", text
    )
    return text if is_plain and text not in ("null", "Null", "NULL") else json.dumps(text)


def _flow(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_flow, value)) + "]"
    return _scalar(value, in_flow=True)


def _comment(value: object) -> str:
    """The compiler reports an error in this line at that place."""
    value = value.get("type") if isinstance(value, Mapping) else value
    if not isinstance(value, Traced):
        return ""
    path, line, column, text = value.origin
    path, text = ("".join(c if c.isprintable() else " " for c in piece) for piece in (path, text))
    return f" #@ {line} {column}\t{path}\t{text}"


def yaml_lines(tree: Mapping[str, Any], with_origins: bool, section: str = "") -> Iterator[str]:
    for key, value in tree.items():
        comment = _comment(value) if with_origins else ""
        is_flat = section in ("tensors", "tune") or (not section and key in ("params", "sizes")) or not value
        if isinstance(value, Mapping) and not is_flat:
            yield f"{key}:"
            yield from ("  " + line for line in yaml_lines(value, with_origins, key))
        elif isinstance(value, list) and not is_flat:
            yield f"{key}:"
            for item in value:
                yield from (
                    ("    " if n else "  - ") + line
                    for n, line in enumerate(yaml_lines(item, with_origins, key))
                )
        else:
            text = _flow(value) if isinstance(value, Mapping | list) else _scalar(value, in_flow=False)
            yield f"{_scalar(key, in_flow=False)}: {text}{comment}"
