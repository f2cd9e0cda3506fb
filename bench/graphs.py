#!/usr/bin/env python3
"""Writes an attention-like graph of about OPS ops, as JSON, which twillc reads as a graph file."""

import argparse
import json
import random
from dataclasses import dataclass
from typing import Any

Entry = dict[str, Any]


@dataclass(frozen=True)
class Shape:
    ops: int
    chip: str = "hopper"  # on Blackwell the accumulators are in a memory, and softmax reads and writes it
    head: int = 128
    groups: int = 0  # 0: one for each sub-tile, as far as the limit of 16 allows
    seed: int = 0  # 0: all sub-tiles cost the same; else each cost is scaled by 0.6 to 1.4
    mirrors: bool = False


def hopper_tile(head: int) -> tuple[dict[str, Entry], list[Entry]]:
    mma = {"unit": "tc", "cycles": 4 * head, "issue": 16}
    ops: dict[str, Entry] = {
        "qk": {**mma, "regs": 64},
        "max": {"unit": "alu", "cycles": 144, "regs": 2, "transfer": 100},
        "alpha": {"unit": "sfu", "cycles": 16, "regs": 2, "transfer": 100},
        "exp": {"unit": "sfu", "cycles": 512, "regs": 64},
        "sum": {"unit": "alu", "cycles": 64, "regs": 2, "transfer": 100},
        "pack": {"unit": "alu", "cycles": 64, "regs": 32},
        "rescale": {"unit": "alu", "cycles": head // 2, "regs": head // 2},
        "pv": {**mma, "regs": head // 2},
    }
    edges: list[Entry] = [
        {"from": "qk", "to": "max", "blocking": True, "local": True},
        {"from": "qk", "to": "exp", "local": True},
        {"from": "exp", "to": "pack", "local": True},
        {"from": "pv", "to": "rescale", "distance": 1, "blocking": True, "local": True},
        {"from": "rescale", "to": "pv", "local": True},
        {"from": "pack", "to": "pv", "local": True, "hold": None},
    ]
    return ops, edges


def blackwell_tile(head: int) -> tuple[dict[str, Entry], list[Entry]]:
    mma = {"unit": "tc", "cycles": 4 * head, "issue": 16, "transfer": 100}
    ops: dict[str, Entry] = {
        "qk": {**mma, "memory": {"tmem": 128}},
        "read": {"unit": "port", "cycles": 128, "regs": 128},
        "max": {"unit": "alu", "cycles": 128, "regs": 1, "transfer": 100},
        "alpha": {"unit": "sfu", "cycles": 8, "regs": 1, "transfer": 100},
        "exp": {"unit": "sfu", "cycles": 768, "regs": 128},
        "sum": {"unit": "alu", "cycles": 64, "regs": 1},
        "write": {"unit": "port", "cycles": 64, "memory": {"tmem": 64}, "transfer": 100},
        "rescale": {"unit": "alu", "cycles": head, "memory": {"tmem": head}, "transfer": 100},
        "pv": {**mma, "memory": {"tmem": head}},
    }
    edges: list[Entry] = [
        {"from": "qk", "to": "read", "blocking": True, "hold": None},
        {"from": "read", "to": "max", "local": True},
        {"from": "read", "to": "exp", "local": True},
        {"from": "exp", "to": "write", "local": True},
        {"from": "pv", "to": "rescale", "distance": 1, "blocking": True},
        {"from": "rescale", "to": "pv", "blocking": True},
        {"from": "write", "to": "pv", "blocking": True, "hold": None},
    ]
    return ops, edges


# A hold of None stands for the reader's cycles.
SHARED_EDGES: list[Entry] = [
    {"from": "k", "to": "qk", "hold": None},
    {"from": "v", "to": "pv", "hold": None},
    {"from": "max", "to": "max", "distance": 1},
    {"from": "max", "to": "alpha"},
    {"from": "max", "to": "alpha", "distance": 1},
    {"from": "max", "to": "exp"},
    {"from": "exp", "to": "sum", "local": True},
    {"from": "alpha", "to": "sum"},
    {"from": "sum", "to": "sum", "distance": 1},
    {"from": "alpha", "to": "rescale"},
]
MMA_LATENCY = 64


def machine(shape: Shape, tiles: int) -> Entry:
    """A group's registers hold its sub-tiles' accumulators, and what one or two of them have in flight."""
    groups = shape.groups or min(tiles, 16)
    each = -(-tiles // groups)
    units, memories = {"tc": 1, "sfu": 1, "alu": 1}, {"smem": 199680}
    regs = each * (shape.head // 2 + 8) + 136
    if shape.chip == "blackwell":
        units["port"], memories["tmem"], regs = 1, tiles * shape.head + 512, 176 + 4 * each
    return {"units": units, "groups": groups, "regs": regs, "memories": memories, "in_order": True}


def attention_like(shape: Shape) -> Entry:
    """Sub-tiles of online softmax that share two loads, and all the units."""
    tile_ops, tile_edges = (hopper_tile if shape.chip == "hopper" else blackwell_tile)(shape.head)
    tiles, rng = max(1, round((shape.ops - 2) / len(tile_ops))), random.Random(shape.seed)
    load = {"variable_latency": True, "cycles": 600, "memory": {"smem": 256 * shape.head}}
    ops: dict[str, Entry] = {"k": load, "v": load}
    edges = []
    for tile in range(tiles):
        for name, op in tile_ops.items():
            cycles = round(op["cycles"] * (rng.uniform(0.6, 1.4) if shape.seed else 1))
            ops[f"{name}{tile}"] = {**op, "cycles": cycles, **({"mirror": name} if shape.mirrors else {})}
        for pattern in SHARED_EDGES + tile_edges:
            ends = {end: f"{pattern[end]}{tile}" for end in ("from", "to") if pattern[end] in tile_ops}
            edge = pattern | ends
            if "hold" in edge:
                edge["hold"] = ops[edge["to"]]["cycles"]
            if ops[edge["from"]].get("unit") == "tc":
                edge["delay"] = ops[edge["from"]]["cycles"] + MMA_LATENCY
            edges.append(edge)
    return {"name": f"{shape.chip}_{len(ops)}", "machine": machine(shape, tiles), "ops": ops, "edges": edges}


def competing_chains(chains: int, seed: int, groups: int = 2, room: int = 120, memory: bool = False) -> Entry:
    """Independent chains of four ops, whose results compete for `room`: registers, or a memory."""
    rng = random.Random(seed)
    ops: dict[str, Entry] = {}
    edges = []
    for chain in range(chains):
        for step, unit in enumerate(["tc", "sfu", "alu", "tc"]):
            size = rng.choice([64, 96]) if step < 3 else 0
            cycles = rng.randint(100, 400) * (1 if unit == "tc" else 2)
            result = {"memory": {"smem": size}} if memory else {"regs": size}
            issue = {"issue": 8} if unit == "tc" else {}
            ops[f"c{chain}_{step}"] = {"unit": unit, "cycles": cycles, **result, **issue}
        edges += [{"from": f"c{chain}_{i}", "to": f"c{chain}_{i + 1}", "local": True} for i in range(3)]
    limit = {"memories": {"smem": room}} if memory else {"regs": room}
    units = {"tc": 1, "sfu": 1, "alu": 1}
    crowded = {"units": units, "groups": groups, "in_order": True, **limit}
    return {"name": f"chains_{len(ops)}", "machine": crowded, "ops": ops, "edges": edges}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", type=int, metavar="OPS")
    parser.add_argument("--chip", choices=["hopper", "blackwell"], default="hopper")
    parser.add_argument("--head", type=int, default=128, help="the head width, which sets the MMAs' cycles")
    parser.add_argument("--groups", type=int, default=0, help="default: one for each sub-tile, up to 16")
    parser.add_argument("--seed", type=int, default=0, help="of unequal costs; default: equal ones")
    parser.add_argument("--mirrors", action="store_true", help="label each sub-tile's ops")
    print(json.dumps(attention_like(Shape(**vars(parser.parse_args())))))


if __name__ == "__main__":
    main()
