"""A reference for --tiles=planned, and the planner of a generated file to compare with it."""

import ctypes
import heapq
import os
import re
import shutil
import subprocess
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

END = 0xFFFFFFFF
FIELD_TYPES = {
    "void *": ctypes.c_uint64,
    "int64_t ": ctypes.c_int64,
    "int32_t ": ctypes.c_int32,
    "float ": ctypes.c_float,
}

# A work tile's passes through each level of its loops and entries into the innermost; None if it is empty.
Tally = tuple[Sequence[int], int] | None
Weight = tuple[int, bool]


@dataclass
class Costs:
    stages: int
    ii: int
    moving: list[int]


def weights(costs: Costs, tallies: Iterable[Tally]) -> list[Weight]:
    """Each work tile's cycles, or 0 if it is empty, and whether it is memory-bound."""

    def weigh(passes: Sequence[int], entries: int) -> Weight:
        *outside, inside = (count * cycles for count, cycles in zip(passes, costs.moving, strict=True))
        loop = (passes[-1] + entries * (costs.stages - 1)) * costs.ii
        return max(sum(outside) + loop, 1), sum(outside) + inside > passes[-1] * costs.ii

    return [weigh(*tally) if tally else (0, False) for tally in tallies]


def longest_first(cycles: Mapping[int, int], queues: int) -> list[int]:
    """By the two leading bits of their cycles; exactly in the short classes, which level the queues."""
    classes = defaultdict(list)
    for tile, length in cycles.items():
        rest = max(length.bit_length() - 2, 0)
        classes[length >> rest << rest].append(tile)
    order: list[int] = []
    wanted = max(cycles.values(), default=0) * queues
    for _, tiles in sorted(classes.items()):
        order[:0] = sorted(tiles, key=lambda tile: -cycles[tile]) if wanted > 0 else tiles
        wanted -= sum(cycles[tile] for tile in tiles)
    return order


def deal(tiles: list[Weight], blocks: int, cluster: int = 1, devices: int = 1) -> list[list[int]]:
    """The queue of each block of each device."""
    units = {first: max(tiles[first : first + cluster]) for first in range(0, len(tiles), cluster)}
    width = blocks // cluster
    loads = [(0, queue) for queue in range(width * devices)]
    kinds: list[tuple[list[int], list[int]]] = [([], []) for _ in loads]
    for first in longest_first({first: cycles for first, (cycles, _) in units.items() if cycles}, len(loads)):
        (cycles, memory_bound), (load, queue) = units[first], loads[0]
        heapq.heapreplace(loads, (load + cycles, queue))
        kinds[queue][memory_bound].append(first)

    def interleaved(device: int, block: int) -> list[int]:
        computing, moving = kinds[block // cluster * devices + device]
        count = len(computing) + len(moving)
        phase, sources = count * (block // cluster) // width, (iter(computing), iter(moving))
        moved = [(phase + n * len(moving)) // max(count, 1) for n in range(count + 1)]
        return [next(sources[moved[n + 1] - moved[n]]) + block % cluster for n in range(count)]

    return [interleaved(device, block) for device in range(devices) for block in range(blocks)]


def causal_tallies(sizes: Mapping[str, int]) -> Iterator[Tally]:
    """Of examples/attention_causal.yaml with its own tiles."""
    queries, keys, window = sizes["SQ"], sizes["SK"], sizes["WINDOW"]
    for _, _, top in product(range(sizes["B"]), range(sizes["HK"] * sizes["G"]), range(0, queries, 128)):
        first = top + keys - queries
        trips = max(-(-min(keys, first + 128) // 128) - max(0, first - window + 1) // 128, 0)
        yield (1, trips), trips > 0


def causal_misses(queues: list[list[int]], tiles: list[Weight], ii: int, rows: int, capacity: int) -> float:
    """The share of trips whose keys and values miss an LRU cache of so many trips' worth.

    Each head has keys of its own and `rows` work tiles, the n-th of which makes n + 1 trips.
    """
    loads = []
    for queue in queues:
        for tile, start in zip(
            queue, accumulate((tiles[tile][0] for tile in queue), initial=0), strict=False
        ):
            loads += [(start + trip * ii, tile - tile % rows + trip) for trip in range(tile % rows + 1)]
    cache: OrderedDict[int, None] = OrderedDict()
    misses = 0
    for _, keys in sorted(loads):
        misses += keys not in cache
        cache[keys] = None
        cache.move_to_end(keys)
        if len(cache) > capacity:
            cache.popitem(last=False)
    return misses / len(loads)


def cuda_headers() -> Path:
    return Path(shutil.which("nvcc") or "nvcc").resolve().parent.parent / "include"


def struct_of(text: str) -> type[ctypes.Structure]:
    """NAME_args, from a generated file or header."""
    members = re.findall(r"typedef struct \w+_args \{(.*?)\}", text, re.DOTALL)[0]
    fields = re.findall(rf"({'|'.join(map(re.escape, FIELD_TYPES))})(\w+)(?:\[(\d+)\])?;", members)
    types = [(name, FIELD_TYPES[kind] * int(n) if n else FIELD_TYPES[kind]) for kind, name, n in fields]
    return type("Arguments", (ctypes.Structure,), {"_fields_": types})


def plan_functions(path: Path, name: str) -> tuple[Any, Any]:
    """NAME_plan and NAME_plan_bytes of a generated file. With `sms` set, they call nothing of CUDA's."""
    built = path.with_suffix(".so")
    entries = (f'extern "C" void {name}_kernel{entry}() {{}}\n' for entry in ("", "_unaligned"))
    (stub := path.with_suffix(".cpp")).write_text("".join(entries))
    options = ["-std=c++17", "-O2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-Wl,-z,lazy"]
    subprocess.run(
        ["c++", *options, f"-isystem{cuda_headers()}", "-xc++", path, stub, "-o", built], check=True
    )
    loader = ctypes.CDLL(None)
    loader.dlopen.restype = ctypes.c_void_p
    library = ctypes.CDLL(str(built), handle=loader.dlopen(bytes(built), os.RTLD_LAZY))
    plan_bytes = library[f"{name}_plan_bytes"]
    plan_bytes.restype = ctypes.c_size_t
    return library[f"{name}_plan"], plan_bytes


class Planner:
    """The planner of a generated kernel's work tiles, from the host compiler."""

    def __init__(self, path: Path, name: str):
        text = path.read_text()
        self.plan, self.plan_bytes = plan_functions(path, name)
        self.struct = struct_of(text)
        self.size_count = int(re.findall(r"tw::Deal deal = .* (\d+), sizes\}", text)[0])
        _, stages, ii, *moving = map(int, re.findall(r"\d+", re.findall(r"Costs costs = (.*)", text)[0]))
        self.costs = Costs(stages, ii, moving)

    def prepare(
        self, sizes: Mapping[str, int], sms: int, tables: Sequence[NDArray[np.int32]] = (), devices: int = 1
    ) -> Callable[[], NDArray[np.uint32]]:
        """A function that makes the plans, a row for each device."""
        arguments = ctypes.byref(self.struct(**sizes, sms=sms))
        words = np.zeros((devices, self.plan_bytes(arguments) // 4), np.uint32)

        def make() -> NDArray[np.uint32]:
            if error := self.plan(arguments, *(table.ctypes for table in tables), devices, words.ctypes):
                raise ValueError(error)
            return words

        return make

    def queues(self, words: NDArray[np.uint32]) -> list[list[list[int]]]:
        """Of each block of each device."""
        head = 3 + self.size_count
        rows = [row.tolist() for row in words]
        return [[row[at : row.index(END, at)] for at in row[head : head + row[2]]] for row in rows]
