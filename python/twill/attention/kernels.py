"""Writes the forward and the backward kernel of a variant of attention, as ordinary kernel files."""

from dataclasses import dataclass
from typing import Any

from .lines import Lines
from .tracing import Trace

LOG2_E = "1.442695041"


@dataclass(frozen=True)
class Variant:
    type: str
    widths: tuple[int, int]  # of a key and of a value
    blocks: tuple[int, int] | None  # queries and keys in a block of the block mask
    has_full_blocks: bool
    ragged: tuple[bool, bool]  # the queries, and the keys, may end inside a tile
    causal: bool
    drops: bool
    score: Trace | None
    mask: Trace | None


class Writer:
    """What the two kernels share. `mods` has the lines of each mod, whose tables a call must pass."""

    def __init__(self, variant: Variant, name: str, tile: tuple[int, int]) -> None:
        self.variant = variant
        self.mods = {
            p: Lines(trace, p) for p, trace in (("score", variant.score), ("mask", variant.mask)) if trace
        }
        self.convert = "tf32" if variant.type == "f32" else variant.type
        padded = [-(-width // 16) * 16 for width in variant.widths]
        self.head: dict[str, Any] = {
            "name": name,
            "params": {"BM": tile[0], "BN": tile[1], "D": padded[0], "DV": padded[1]},
            "sizes": {"B": 1, "HK": 1, "G": 1, "SQ": 256, "SK": 256},
            "scalars": {"scale": 0.125},
            "tensors": {},
        }
        self.add("Q", keys=False)
        self.add("K", keys=True)
        self.add("V", keys=True, values=True)
        if variant.drops:
            self.head["scalars"]["dropout"] = 0.0
            self.head["tensors"]["SEED"] = {"type": "i32", "shape": [1]}

    def add(self, name: str, *, keys: bool, values: bool = False, kind: str | None = None) -> None:
        shape = ["B", "HK" if keys else "HK * G", "SK" if keys else "SQ", self.variant.widths[values]]
        tile = ["BN" if keys else "BM", "DV" if values else "D"]
        self.head["tensors"][name] = {"type": kind or self.variant.type, "shape": shape, "tile": tile}

    def add_rows(self, *names: str) -> None:
        for name in names:
            self.head["tensors"][name] = {"type": "f32", "shape": ["B", "HK * G", "SQ"], "tile": ["BM"]}

    def load(self, position: str) -> str:
        return f"tf32(load({position}))" if self.convert == "tf32" else f"load({position})"

    def listed_blocks(
        self, own: str, own_side: int, other: str
    ) -> tuple[dict[str, str], str, dict[str, str]]:
        """The partial blocks and then the full ones.

        Gives the lines before the loop, its trips, and its first lines.
        `own` is the work tile's index, and `other` gets each tile's along the other side.
        """
        assert self.variant.blocks
        sides = ["BM", "BN"]
        pieces = f"({self.variant.blocks[1 - own_side]} // {sides[1 - own_side]})"
        self.head["sizes"] |= {"MB": 1, "MH": 1, "LINES": 1, "LISTED": 1}
        before = {"line": f"{own} * {sides[own_side]} // {self.variant.blocks[own_side]}", "full": "0"}
        at = "min(b, MB - 1), min(h, MH - 1), line"
        for kind in ("partial", "full")[: 1 + self.variant.has_full_blocks]:
            self.head["tensors"][f"{kind.upper()}_COUNT"] = {"type": "i32", "shape": ["MB", "MH", "LINES"]}
            self.head["tensors"][kind.upper()] = {"type": "i32", "shape": ["MB", "MH", "LINES", "LISTED"]}
            before[kind] = f"load({kind.upper()}_COUNT[{at}]) * {pieces}"
        block = f"load(PARTIAL[{at}, t // {pieces}])"
        if self.variant.has_full_blocks:
            block = f"where(t < partial, {block}, load(FULL[{at}, (t - partial) // {pieces}]))"
        return before, "partial + full", {other: f"{block} * {pieces} + t % {pieces}"}

    def modified(self, score: str) -> tuple[dict[str, str], str]:
        if "score" not in self.mods:
            return {}, score
        mod = self.mods["score"]
        mod.give(["raw", "b", "h", "query", "key"])
        result = mod.result(0)
        is_whole = mod.inputs[0] in mod.sources(mod.outputs[0])  # else it may be a row, a column or a number
        return {"raw": score, **mod.take_lines()}, result if is_whole else f"({result} + 0 * raw)"

    def kept(self, *bounds: str) -> tuple[dict[str, str], str]:
        """The lines of the mask, and the condition on which an element counts."""
        lines, tests = {}, [*bounds, *["key <= query"] * self.variant.causal]
        if mod := self.mods.get("mask"):
            mod.give(["b", "h", "query", "key"])
            result = mod.result(0)
            lines = mod.take_lines()
            tests.append(f"(t >= partial or {result})" if self.variant.has_full_blocks else result)
        return lines, " and ".join(tests) or "1"

    def dropped(self, weights: str) -> str:
        if not self.variant.drops:
            return weights
        survives = "rand(load(SEED[0]) + b * HK * G + h, query * SK + key) >= dropout"
        return f"where({survives}, {weights} / (1 - dropout), 0)"

    def finish(self, body: dict[str, Any]) -> dict[str, Any]:
        for mod in self.mods.values():
            self.head["sizes"] |= mod.sizes
            self.head["tensors"] |= mod.tensors
        return self.head | body


def _softmax(modified: bool) -> tuple[dict[str, str], str, dict[str, str]]:
    """The lines before the loop, the first maximum, and the lines from the scores to the weights."""
    if modified:  # which may be as low as a float goes
        lines = {
            "shift": "where(m == -inf, 0, m)",
            "alpha": f"exp2((prev(m) - shift) * {LOG2_E})",
            "p": f"exp2((s - shift) * {LOG2_E})",
        }
        return {"unit": "1.0"}, "-inf", lines
    before = {
        "sign": "where(scale < 0, -1.0, 1.0)",
        "unit": "max(abs(scale), 1e-30)",
        "c": f"unit * {LOG2_E}",
    }
    return before, "-1e30", {"alpha": "exp2((prev(m) - m) * c)", "p": "exp2(s * c - m * c)"}


def forward(variant: Variant, tile: tuple[int, int], with_maxima: bool) -> tuple[dict[str, Any], Writer]:
    writer = Writer(variant, "attention_forward", tile)
    writer.add("O", keys=False, values=True)
    writer.add_rows("LSE", *["TOP"] * with_maxima)
    before: dict[str, str] = {}
    trips = "cdiv(min(SK, i * BM + BM), BN)" if variant.causal else "cdiv(SK, BN)"
    first = {"j": "t"}
    if variant.blocks:
        before, trips, first = writer.listed_blocks("i", 0, "j")
    constants, lowest, softmax = _softmax(variant.score is not None)
    score_lines, score = writer.modified("mma(q, k.T) * " + ("scale" if variant.score else "sign"))
    mask_lines, kept = writer.kept(*["key < SK"] * variant.ragged[1])
    ops = {
        **first,
        "key": "j * BN + cols(BN)",
        "k": writer.load("K[b, h // G, j * BN, 0]"),
        "v": writer.load("V[b, h // G, j * BN, 0]"),
        **score_lines,
        **mask_lines,
        "s": f"where({kept}, {score}, -inf)",
        "m": "max(prev(m), rowmax(s))",
        **softmax,
        "l": "prev(l) * alpha + rowsum(p)",
        "o": f"mma({writer.convert}({writer.dropped('p')}), v, prev(o) * alpha)",
    }
    after = {
        "out": "store(O[b, h, i * BM, 0], o * where(l > 0, 1 / l, 0))",
        "lse": "store(LSE[b, h, i * BM], (m * unit + log(l)).T)",
    }
    if with_maxima:
        after["top"] = "store(TOP[b, h, i * BM], where(l > 0, m * unit, -inf).T)"
    body = {
        "grid": {"b": "B", "h": "HK * G", "i": "cdiv(SQ, BM)"},
        "before": {
            "q": writer.load("Q[b, h, i * BM, 0]"),
            "query": "i * BM + rows(BM)",
            **constants,
            **before,
        },
        "loop": {"index": "t", "to": trips, "init": {"m": lowest, "l": 0, "o": 0}, "ops": ops},
        "after": after,
    }
    return writer.finish(body), writer


def backward(variant: Variant, tile: tuple[int, int]) -> tuple[dict[str, Any], Writer]:
    """A work tile is a tile of keys, which are the rows of its scores.

    LSE is +inf for a query that sees no key.
    """
    writer = Writer(variant, "attention_backward", tile)
    writer.add("DO", keys=False, values=True)
    writer.add_rows("LSE", "DELTA")
    writer.add("DQ", keys=False, kind="f32")
    writer.add("DK", keys=True)
    writer.add("DV_", keys=True, values=True)
    start = "j * BN // BM" if variant.causal else "0"
    before: dict[str, str] = {}
    trips, first = f"cdiv(SQ, BM) - {start}", {"i": f"t + {start}"}
    if variant.blocks:
        before, trips, first = writer.listed_blocks("j", 1, "i")
    score_lines, score = writer.modified("mma(k, q.T) * scale")
    mask_lines, kept = writer.kept(*["query < SQ"] * variant.ragged[0], *["key < SK"] * variant.ragged[1])
    slope_lines, slope = {}, "gradient"
    if mod := writer.mods.get("score"):
        mod.give(["gradient"], first=5)
        slope = mod.result(1)
        slope_lines = mod.take_lines()
        slope = slope if slope == "gradient" else f"where(p > 0, {slope}, 0)"
    ops = {
        **first,
        "query": "i * BM + cols(BM)",
        "q": writer.load("Q[b, h, i * BM, 0]"),
        "do": writer.load("DO[b, h, i * BM, 0]"),
        **score_lines,
        **mask_lines,
        "p": f"where({kept}, exp2(({score} - load(LSE[b, h, i * BM])) * {LOG2_E}), 0)",
        "gradient": f"p * ({writer.dropped('mma(v, do.T)')} - load(DELTA[b, h, i * BM]))",
        **slope_lines,
        "ds": f"{writer.convert}({slope})",
        "dv": f"mma({writer.convert}({writer.dropped('p')}), do, prev(dv))",
        "dk": "mma(ds, q, prev(dk))",
        "dq": "add_to(DQ[b, h, i * BM, 0], mma(ds.T, k) * scale)",
    }
    heads = {
        "index": "g",
        "to": "G",
        "init": {"all_dk": 0, "all_dv": 0},
        "before": {"h": "hk * G + g", **before},
        "loop": {"index": "t", "to": trips, "init": {"dk": "prev(all_dk)", "dv": "prev(all_dv)"}, "ops": ops},
        "after": {"all_dk": "dk", "all_dv": "dv"},
    }
    body = {
        "grid": {"b": "B", "hk": "HK", "j": "cdiv(SK, BN)"},
        "before": {
            "k": writer.load("K[b, hk, j * BN, 0]"),
            "v": writer.load("V[b, hk, j * BN, 0]"),
            "key": "j * BN + rows(BN)",
        },
        "loop": heads,
        "after": {
            "out_k": "store(DK[b, hk, j * BN, 0], all_dk * scale)",
            "out_v": "store(DV_[b, hk, j * BN, 0], all_dv)",
        },
    }
    return writer.finish(body), writer
