#!/usr/bin/env python3
"""Replays the kernels that twill.flex_attention writes, beside Triton's for the same variants, on Hopper.

The exit status is 1 if a goal is missed.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from common import EXAMPLES, ROOT, given_tables, table, update_docs, verdict
from peers import CONFORMANCE, Simulated, output_of, replay, replay_ptx
from torch.nn.attention.flex_attention import create_block_mask

sys.path.insert(0, str(ROOT / "python"))
from twill.attention import function, kernels

HEADS, LENGTH, TILE = 11, 4096, 128
SIZES = [f"-DHK={HEADS}", "-DG=1", f"-DSQ={LENGTH}", f"-DSK={LENGTH}"]
TRITON_SHAPES = [(128, 2), (128, 3), (64, 3)]  # keys a trip, and stages
LEAST_GAIN, MOST_LOSS = 1.3, 1.03

MODS: dict[str, Callable[..., Any] | None] = {
    "plain": None,
    "relative": lambda score, b, h, query, key: score + (query - key),
    "alibi": lambda score, b, h, query, key: score + (key - query) * torch.exp2(-(h + 1) * 0.25),
    "softcap": lambda score, b, h, query, key: 20 * torch.tanh(score / 20),
    "dropout": None,
}


def work_tile(found: Simulated, trips: int) -> float:
    return float(found["trip_cycles"] * trips + found["work_tile_overhead"])


def ours(request: function.Request, folder: Path, *words: str) -> Simulated:
    tensor = torch.empty(1, HEADS, LENGTH, TILE, dtype=torch.bfloat16)
    variant = function.Call(request, tensor, tensor, tensor).variant
    tree, _ = kernels.forward(variant, (TILE, TILE), with_maxima=False)
    (folder / "flex.json").write_text(json.dumps(tree))
    return replay(folder / "flex.json", "--fit", *SIZES, *words)


def triton(variant: str, keys: int, stages: int, folder: Path) -> float:
    output_of(
        sys.executable,
        CONFORMANCE / "triton_variants.py",
        variant,
        keys,
        stages,
        folder / "t.ptx",
    )
    arguments = [None, HEADS * LENGTH, TILE, TILE, 1] * 4 + [0.125, LENGTH, 1, None, None]
    launch = {"grid": [LENGTH // TILE, HEADS], "block": 256, "arguments": arguments}
    return work_tile(replay_ptx((folder / "t.ptx").read_text(), launch, folder), LENGTH // keys)


def variant_row(name: str, folder: Path) -> list[object]:
    request = function.Request(score_mod=MODS[name], dropout=0.1 * (name == "dropout"))
    own = work_tile(ours(request, folder), LENGTH // TILE)
    other = min(triton(name, *shape, folder) for shape in TRITON_SHAPES)
    goal = 1.0 if request.dropout else LEAST_GAIN
    return [
        name,
        f"{own:.0f}",
        "Triton",
        f"{other:.0f}",
        f"{other / own:.2f}",
        goal,
        verdict(other >= own * goal),
    ]


def causal_row(folder: Path) -> list[object]:
    """Both on the work tile with the most trips."""

    def is_seen(b: Any, h: Any, query: Any, key: Any) -> Any:
        return key <= query

    mask = create_block_mask(is_seen, None, None, LENGTH, LENGTH, "cpu")
    words = [f"-DLINES={LENGTH // TILE}", f"-DLISTED={LENGTH // TILE}"]
    words += given_tables(folder, function.block_lists(mask, "kv", torch.device("cpu")))
    own = work_tile(ours(function.Request(mask_mod=is_seen, block_mask=mask), folder, *words), LENGTH // TILE)
    other = work_tile(replay(EXAMPLES / "attention_causal.yaml", "-DB=1", *SIZES), LENGTH // TILE)
    goal = f"{1 / MOST_LOSS:.2f}"
    return [
        "causal",
        f"{own:.0f}",
        "attention_causal",
        f"{other:.0f}",
        f"{other / own:.2f}",
        goal,
        verdict(own <= other * MOST_LOSS),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="write the table into docs/python.md")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = [*(variant_row(name, Path(folder)) for name in MODS), causal_row(Path(folder))]
    text = table(["variant", "cycles", "beside", "its cycles", "speed", "goal", "result"], rows)
    print(text, end="")
    if arguments.update:
        update_docs("flex", text, "python.md")
    return int(verdict(False) in text)


if __name__ == "__main__":
    sys.exit(main())
