#!/usr/bin/env python3
"""Writes random well-typed kernel files, and checks the compiler with them.

`random_kernel.py 17` prints the file of seed 17. `random_kernel.py 0 --count 1000 --twillc build/twillc` runs
a thousand, names those that fail, and ends with status 1 if any does or if 5% are refused.
"""

import argparse
import random
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kernel_writer import SCALAR, Level, Shape, Term
from random_forms import Forms
from random_rows import CrossingRows, Rows

SIDES = [16, 32, 32, 48, 64, 64, 64, 96, 128, 128]
ODD_SIDES = [5, 8, 24, 40, 72, 100, 192, 256]
MOST_REFUSED = 0.05
WHOLE_LANGUAGE = 100_000  # the first seed that also takes the forms of random_forms.py
LONG_ROWS = 1_000_000  # from here on, the kernels are those of random_rows.py
CROSSING_ROWS = 1_500_000  # with more forms
SHARED_OPERANDS = 2_000_000  # and from here on, all work tiles multiply by the same tiles


def indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def section(key: str, lines: list[str]) -> list[str]:
    return [f"{key}:", *indented(lines)] if lines else []


def item(lines: list[str]) -> list[str]:
    """Makes the lines of a section one item of a list."""
    return [f"  - {lines[0].strip()}", *indented(lines[1:])]


class Kernel(Forms):
    def __init__(self, rng: random.Random, tangles: bool) -> None:
        sides = [rng.choice(ODD_SIDES if rng.random() < 0.12 else SIDES) for _ in range(rng.choice([2, 3]))]
        super().__init__(rng, sides, multiplies=rng.random() < 0.8)
        self.tangles = tangles
        self.depth = rng.choice([1, 2, 2, 3])

    def any_shape(self) -> Shape:
        rows, cols = self.side(), self.side()
        if self.multiplies and self.chance(0.04):
            return 64, self.rng.choice([256, 384, 512])
        return self.rng.choice([(rows, cols)] * 6 + [(rows, 1), (rows, 1), (1, cols), SCALAR])

    def loop_keys(self, index: str, bound: str) -> list[str]:
        keys, outer = [f"index: {index}"], self.index()
        if self.chance(0.2):
            keys.append(f"from: {self.rng.choice(['1', '-1', f'{outer} % 2'])}")
        if self.chance(0.1):
            return [*keys, f"to: {self.load('i32', SCALAR)} % ({bound} + 1)"]
        return [*keys, f"to: {self.rng.choice([bound] * 4 + [f'min({bound}, {outer} * 2)'])}"]

    def plan_carry(self, first: bool) -> tuple[Term, str]:
        """A name for the loop to define, and its init, which is written before the loop."""
        shape = (
            (self.side(), self.side()) if first and self.multiplies and self.chance(0.7) else self.any_shape()
        )
        size = 8.0 if self.can_multiply(shape) else 2.0
        init = (
            self.real(self.part_of(shape), 0).text
            if self.chance(0.25)
            else self.rng.choice(["0", "0", "-1.0"])
        )
        self.held_elements += shape[0] * shape[1]
        return Term(self.fresh("c"), "f32", shape, size), init

    def next_value(self, carry: Term) -> Term:
        shape, old = carry.shape, f"prev({carry})"
        if self.can_multiply(shape) and self.chance(0.8):
            rescaled = (
                f"{old} * sigmoid({self.real(self.rng.choice([(shape[0], 1), SCALAR]), 1)})"
                if self.chance(0.25)
                else old
            )
            return self.product(shape, self.depth - 1, rescaled)
        form = self.rng.choice(["{0} + {1}", "{0} + {1}", "max({0}, {1})", "{0} * 0.5 - {1}"])
        old = f"prev({carry}, 2)" if self.chance(0.1) else old
        return Term(form.format(old, self.real(shape, self.depth)), "f32", shape)

    def tangled_value(self, first: Term, second: Term, kind: str) -> str:
        forms = ["{a}", "{a}.T", "{a} - {b} * 0.5", "{a} * 0.5 + {x}", "mma({x}, {x}.T, {a})"]
        forms += [
            "mma({k}({a}), {k}({x} / 16), {b})",
            "mma({k}({a}), {x}) / 8",
            "mma({x}, {k}({a})) / 8 + {b}",
        ]
        form = self.rng.choice(forms)
        loaded = self.named(self.load(kind, first.shape)) if "{x}" in form else ""
        return form.format(a=first, b=second, k=kind, x=loaded)

    def tangle(self, side: int) -> list[Term]:
        """Carried names of one shape that read each other's earlier values freely, as operands too."""
        level, shape, kind = self.levels[-1], (side, side), self.rng.choice(["f16", "bf16"])
        names = [
            Term(self.fresh("c"), self.rng.choice(["f32", "f32", kind]), shape, 2)
            for _ in range(self.rng.choice([2, 3]))
        ]
        for name in names:
            level.inits[name.text] = (
                f"{name.kind}({self.rng.choice(['0', 'gain'])} + 0 * rows({side}) * cols({side}))"
            )
        self.held_elements += side * side * len(names) * 2
        terms = [replace(name, text=f"prev({name}, {self.rng.choice([1, 1, 1, 2])})") for name in names]
        for name in names:
            text = self.tangled_value(self.rng.choice(terms), self.rng.choice(terms), kind)
            terms.append(self.define(replace(name, text=f"{name.kind}({text})"), name.text))
        return names

    def loop(self, bounds: list[str]) -> list[str]:
        """The lines of a loop, with one more inside it for each further bound."""
        index = self.fresh("t")
        level = Level(keys=self.loop_keys(index, bounds[0]), indices={index: bounds[0]})
        plans = [self.plan_carry(not k) for k in range(self.rng.choice([0, 1, 1, 1, 1, 2, 2, 3]))]
        level.inits = {carry.text: init for carry, init in plans}
        for carry, init in plans:
            if carry.shape != SCALAR and self.chance(0.15):
                # Its own line may then read it as an operand, so only its init can give its shape.
                level.inits[carry.text] = f"{init} + 0.0 * rows({carry.shape[0]}) * cols({carry.shape[1]})"
                level.terms.append(replace(carry, text=f"prev({carry})"))
        self.levels.append(level)
        inside = self.before_and_loop(bounds[1:]) if bounds[1:] else []
        for carry, _ in plans:
            self.define(replace(self.next_value(carry), size=carry.size), carry.text)
            if self.chance(0.3):
                level.terms.append(replace(carry, text=f"prev({carry})"))
        tangled = self.tangle(self.rng.choice([16, 32, 64, 64])) if self.tangles else []
        if not plans or self.chance(0.2):
            self.write(self.real(self.any_shape(), self.depth))
        self.levels.pop()
        self.finish([carry for carry, _ in plans] + tangled)
        inits = section("init", [f"{name}: {init}" for name, init in level.inits.items()])
        return section(
            "loop", level.keys + inits + inside + section("after" if inside else "ops", level.lines)
        )

    def finish(self, carries: list[Term]) -> None:
        """Uses each carried name after its loop. The lines written before the loop are set aside first."""
        level = self.levels[-1]
        level.before, level.lines = level.lines, []
        level.terms += carries
        for carry in carries:
            if self.chance(0.5):
                other = self.real(self.part_of(carry.shape), self.depth - 1)
                carry = Term(f"({carry} {self.rng.choice('+*')} {other})", "f32", carry.shape, carry.size)
            self.write(carry)
        if self.chance(0.15):
            self.write(
                self.real(self.any_shape(), self.depth)
                if self.chance(0.7)
                else self.integer(self.any_shape(), 2)
            )

    def before_and_loop(self, bounds: list[str]) -> list[str]:
        """Leaves the current level ready for the rest of its `after`."""
        for _ in range(self.rng.choice([0, 0, 1, 2])):
            shape = self.any_shape()
            self.named(
                self.operand("f16", shape, 1, 0.8) if self.can_multiply(shape) else self.real(shape, 1)
            )
        level = self.levels[-1]
        if len(self.levels) == 1 and self.now_and_then(0.15):
            self.write(self.real(self.any_shape(), self.depth))
            return []
        loop = self.loop(bounds)
        before = section("before", level.before)
        if len(self.levels) == 1 and self.now_and_then(0.2):
            second = self.loop(["OUTER"])
            loop = ["loop:", *item(loop[1:] + indented(section("then", level.before))), *item(second[1:])]
        return before + loop

    def text(self, name: str) -> str:
        rng = self.rng
        sizes = {"TILES": rng.choice([1, 2, 3, 3]), "HEADS": 2, "OUTER": rng.choice([0, 1, 2, 2, 3, 3])}
        sizes |= {"TRIPS": rng.choice([0, 1, 2, 3, 3, 4, 4, 5, 5, 7]), "LIMIT": rng.randrange(20, 200)}
        sizes |= {"HUGE": rng.choice([2**31 - 1, 2**31 - 8, 2**31 - 40, 2**30])}
        grid = dict([("i", "TILES"), ("h", "HEADS")][: rng.choice([0, 1, 1, 1, 1, 2])])
        self.levels[0].indices = grid
        body = self.before_and_loop(["OUTER", "TRIPS"] if self.chance(0.15) else ["TRIPS"])
        lines = [f"name: {name}", f"sizes: {{{', '.join(f'{key}: {size}' for key, size in sizes.items())}}}"]
        lines += ["scalars: {gain: 0.625}", *section("tensors", self.tensors)]
        lines += section("grid", [f"{index}: {extent}" for index, extent in grid.items()])
        return "\n".join([*lines, *body, *section("after", self.levels[0].lines), ""])


class SharingKernel(Kernel):
    """Its work tiles run the same trips and share every B, so that Blackwell's blocks can form pairs."""

    def __init__(self, rng: random.Random) -> None:
        super().__init__(rng, tangles=False)
        self.sides = [128, rng.choice([32, 64, 64, 96])]
        self.multiplies = True

    def loop_keys(self, index: str, bound: str) -> list[str]:
        return [f"index: {index}", f"to: {bound}"]

    def can_multiply(self, shape: Shape) -> bool:
        return len(self.levels) > 1 and shape[0] == 128 and shape[1] in self.sides

    def product(self, shape: Shape, depth: int, addend: str = "") -> Term:
        kind, inner = self.rng.choice(["f16", "bf16", "e4m3"]), self.side()
        rows = shape[0], inner
        a = f"{kind}({self.real(rows, depth)})" if self.chance(0.7) else self.load(kind, rows).text
        index, bound = next(iter(self.levels[-1].indices.items()))
        name, turned = self.fresh("T"), self.chance(0.5)
        down, across = (shape[1], inner) if turned else (inner, shape[1])
        self.tensors.append(
            f"{name}: {{type: {kind}, shape: [{bound} * {down}, {across}], tile: [{down}, {across}]}}"
        )
        self.shared_bytes += down * across * 4
        b = f"load({name}[{index} * {down}, 0]){'.T' if turned else ''}"
        return Term(f"mma({a}, {b}{', ' if addend else ''}{addend})", "f32", shape, inner**0.5)


def random_kernel(seed: int) -> str:
    """One seed in fifty is not held to what fits an SM."""
    rng = random.Random(seed)
    if LONG_ROWS <= seed < SHARED_OPERANDS:
        return (Rows if seed < CROSSING_ROWS else CrossingRows)(rng).text(f"random_{seed}")
    while True:
        kernel = SharingKernel(rng) if seed >= SHARED_OPERANDS else Kernel(rng, tangles=seed % 5 == 3)
        kernel.whole_language = seed >= WHOLE_LANGUAGE
        text = kernel.text(f"random_{seed}")
        if kernel.fits() or seed % 50 == 49:
            return text


def run_options(seed: int) -> list[str]:
    rng = random.Random(seed)
    completion = rng.choice(["seeded", "seeded", "earliest", "latest"])
    return [
        f"--seed={seed}",
        f"--sms={rng.choice([1, 2])}",
        rng.choice(
            ["--pad=0", "--pad=3", "--pad=8", "--offset=0", "--offset=0", f"--offset={rng.randrange(1, 9)}"]
        ),
        f"--completion={completion}",
        *(["--tiles=steal"] if seed >= WHOLE_LANGUAGE and rng.random() < 0.2 else []),
    ]


def split_options(seed: int) -> list[str]:
    """They come after run_options, and so override those."""
    rng = random.Random(seed)
    runs = rng.choice([2, 3, 4, 8])
    joiner = rng.choice(["last", "all", "cluster"])
    if rng.random() < 0.4:
        return [f"--split={runs}", "--join=stream", f"--sms={rng.randrange(2, 12)}", "--tiles=static"]
    return [f"--split={runs}", f"--join={joiner}", f"--sms={runs * rng.choice([1, 2]) + 1}", "--tiles=static"]


def can_split(twillc: Path, seed: int) -> bool:
    command = [str(twillc), "-", "--emit=graph", "--budget=1", *split_options(seed)[:2]]
    done = subprocess.run(command, input=random_kernel(seed), capture_output=True, text=True)
    return not re.search(r"cannot be split|no loop to split|--join=last can", done.stderr)


def can_choose(twillc: Path, seed: int, machine: str, pick: str) -> bool:
    command = [str(twillc), "-", "--emit=graph", "--budget=1", f"--machine={machine}", f"--choose={pick}"]
    return not subprocess.run(command, input=random_kernel(seed), capture_output=True, text=True).returncode


def outcome(twillc: Path, seed: int, machine: str, more: Sequence[str] = ()) -> tuple[str, str]:
    """One of "right", "refused" (for a limit of the hardware) and "failed"; and the error."""
    command = [str(twillc), "run", "-", f"--machine={machine}", *run_options(seed), *more]
    try:
        done = subprocess.run(command, input=random_kernel(seed), capture_output=True, text=True, timeout=300)
    except subprocess.TimeoutExpired:
        return "failed", "timed out"
    error = next((line for line in done.stderr.splitlines() if "error" in line), f"status {done.returncode}")
    if done.returncode == 0:
        return "right", ""
    refused = (
        done.returncode in (1, 2) and "device:" not in done.stdout + done.stderr and "internal" not in error
    )
    return "refused" if refused else "failed", error


def campaign(twillc: Path, seeds: Sequence[int], machine: str, split: bool = False, pick: str = "") -> bool:
    """With `split`, it passes over the kernels whose loops cannot be; with a `pick`, those that lack it."""
    seeds = [seed for seed in seeds if not split or can_split(twillc, seed)]
    seeds = [seed for seed in seeds if not pick or can_choose(twillc, seed, machine, pick)]
    counts: Counter[str] = Counter()
    for seed in seeds:
        more = split_options(seed) if split else []
        more += [f"--choose={pick}"] if pick else []
        kind, error = outcome(twillc, seed, machine, more)
        counts[kind] += 1
        if kind != "right":
            print(f"{seed} {kind} ({' '.join(run_options(seed) + more)}): {error}", flush=True)
    print(", ".join(f"{counts[kind]} {kind}" for kind in ("right", "refused", "failed")))
    return not counts["failed"] and counts["refused"] < MOST_REFUSED * len(seeds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int, help="the first seed")
    parser.add_argument("--count", type=int, default=1, help="how many seeds to run")
    parser.add_argument(
        "--twillc", type=Path, help="run the kernels with this program, instead of printing one"
    )
    parser.add_argument("--machine", default="h100", help="compile them for this machine")
    parser.add_argument(
        "--split", action="store_true", help="run only those whose loop can be split, and split it"
    )
    parser.add_argument("--choose", default="", help="run only those that have this CHOICE=OPTION, with it")
    options = parser.parse_args()
    if not options.twillc:
        print(random_kernel(options.seed), end="")
        return 0
    seeds = range(options.seed, options.seed + options.count)
    return 0 if campaign(options.twillc, seeds, options.machine, options.split, options.choose) else 1


if __name__ == "__main__":
    sys.exit(main())
