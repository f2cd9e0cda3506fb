"""The parts of a random kernel file: its sections, the names in scope, and a tensor for each access."""

import random
from dataclasses import dataclass, field, replace

BYTES = {"f32": 4, "i32": 4, "f16": 2, "bf16": 2, "e4m3": 1, "e5m2": 1, "i8": 1, "u4": 0.5}
BYTES |= {"i64": 8, "u8": 1, "bool": 1, "e8m0": 1, "e2m1": 0.5}
INTEGER_SIZES = {"i32": 16.0, "i8": 128.0, "u4": 16.0}

Shape = tuple[int, int]
SCALAR = (0, 0)


@dataclass(frozen=True)
class Term:
    """An expression that binds tightly, and the size that its elements typically have."""

    text: str
    kind: str
    shape: Shape
    size: float = 1.0

    def __str__(self) -> str:
        return self.text

    def transposed(self) -> "Term":
        return replace(self, text=f"{self}.T", shape=self.shape[::-1])


@dataclass
class Level:
    """The work tile, or one loop, while its lines are written."""

    keys: list[str] = field(default_factory=list)
    inits: dict[str, str] = field(default_factory=dict)
    before: list[str] = field(default_factory=list)  # its lines above the loop inside it
    lines: list[str] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)
    indices: dict[str, str] = field(default_factory=dict)  # each with the size that bounds it


class Writer:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.levels = [Level()]
        self.tensors: list[str] = []
        self.count = 0
        self.shared_bytes = 0.0  # rough needs, to tell whether the kernel fits one SM
        self.held_elements = 0
        self.largest_tile = 0

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def fresh(self, prefix: str) -> str:
        self.count += 1
        return f"{prefix}{self.count}"

    def indices(self) -> dict[str, str]:
        return {name: bound for level in self.levels for name, bound in level.indices.items()}

    def index(self) -> str:
        return self.rng.choice([*self.indices(), "TRIPS"])

    def known(self, shape: Shape) -> list[Term]:
        terms = [term for level in self.levels for term in level.terms]
        return [
            term
            for term in terms + [term.transposed() for term in terms if term.shape[0] != term.shape[1]]
            if term.shape == shape
        ]

    def define(self, term: Term, name: str | None = None) -> Term:
        named = replace(term, text=name or self.fresh("x"))
        self.levels[-1].lines.append(f"{named}: {term}")
        self.levels[-1].terms.append(named)
        return named

    def dimension(self, side: int, index: str | None, even: bool, is_read: bool) -> tuple[str, str]:
        """The extent of a dimension along which tiles of this side lie, and the position in it."""
        short = self.rng.choice([0, 0, 8, self.rng.randrange(side)]) % side
        short += short % 2 if even else 0
        extent = f"{self.indices()[index]} * {side} - {short}" if index else str(max(side - short, 2))
        start = f"{index} * {side}" if index else "0"
        if self.chance(0.15):
            start += self.rng.choice([" - 1", " + 3", " - 8", " + 16", f" - {side // 2}"])
        if is_read and self.chance(0.05):  # it wraps, back into the tensor or far outside
            start += f" + {self.index()} * {self.rng.choice(['HUGE', '32768 * 32768 * 2'])}"
        if self.chance(0.1):
            start += f":{start} + {self.rng.randrange(side + 1)} + {self.index()}"
        return extent, start

    def position(self, kind: str, shape: Shape, indices: list[str], is_read: bool = False) -> str:
        """Declares a tensor in which every value of the indices has a tile of its own."""
        self.rng.shuffle(indices)
        sides = [] if shape == SCALAR else [shape[1]] if shape[0] == 1 else list(shape)
        dimensions = []
        for place, side in enumerate(sides):
            index = indices.pop() if indices and self.chance(0.7) else None
            dimensions.append(
                (
                    *self.dimension(side, index, BYTES[kind] < 1 and place == len(sides) - 1, is_read),
                    str(side),
                )
            )
        for index in indices:
            between = len(sides) == 2 and self.chance(0.2)
            dimensions.insert(len(dimensions) - 1 if between else 0, (self.indices()[index], index, "1"))
        extents, starts, tile = zip(*(dimensions or [("2", "1", "1")]), strict=True)
        name = self.fresh("T")
        tiling = f", tile: [{', '.join(tile)}]" if sides else ""
        self.tensors.append(f"{name}: {{type: {kind}, shape: [{', '.join(extents)}]{tiling}}}")
        return f"{name}[{', '.join(starts)}]"

    def load(self, kind: str, shape: Shape) -> Term:
        if shape[0] > 1 and (shape[1] == 1 or self.chance(0.3)):
            return self.load_as_laid_out(kind, shape[::-1]).transposed()
        return self.load_as_laid_out(kind, shape)

    def typical_size(self, kind: str) -> float:
        return (INTEGER_SIZES | {"i64": 16.0, "u8": 256.0}).get(kind, 1.0)

    def load_as_laid_out(self, kind: str, shape: Shape) -> Term:
        if shape == (1, 1):
            return Term(
                f"({self.load(kind, SCALAR)} + rows(1))", "f32" if kind not in INTEGER_SIZES else "i32", shape
            )
        kind = "i8" if kind == "u4" and (shape == SCALAR or shape[1] % 2) else kind
        indices = [index for index in self.indices() if self.chance(0.8)]
        self.shared_bytes += shape[0] * shape[1] * BYTES[kind] * min(len(self.levels), 2)
        return Term(
            f"load({self.position(kind, shape, indices, is_read=True)})",
            kind,
            shape,
            self.typical_size(kind),
        )

    def write(self, term: Term) -> None:
        """Stores a term, or adds it to a tensor that other work tiles and trips may add to."""
        if term.shape[0] > 1 and (term.shape[1] == 1 or self.chance(0.15)):
            term = term.transposed()
        adds = self.chance(0.2)
        kinds = ["f32", "f32", "f16", "bf16"] + (
            [] if adds else ["f32", "f16", "bf16", "e4m3", "e5m2", "i32"]
        )
        kind = "i32" if term.kind == "i32" and self.chance(0.8) else self.rng.choice(kinds)
        indices = [index for index in self.indices() if not adds or self.chance(0.5)]
        target = self.position(kind, SCALAR if term.shape == (1, 1) else term.shape, indices)
        self.shared_bytes += term.shape[0] * term.shape[1] * BYTES[kind] / 2
        self.levels[-1].lines.append(
            f"{self.fresh('out')}: {'add_to' if adds else 'store'}({target}, {term})"
        )

    def fits(self) -> bool:
        return self.shared_bytes <= 180_000 and self.held_elements + 1.5 * self.largest_tile <= 46_000
