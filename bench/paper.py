#!/usr/bin/env python3
"""The Twill paper's experiments (arXiv 2512.18134) on our cost models, and which of its findings they show.

Every figure is in cycles of a model; nothing runs on a GPU.
"""

import argparse
import functools
import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import yaml
from common import EXAMPLES, TWILLC, table, update_docs

Json = dict[str, Any]
Finding = tuple[bool, str]  # whether the model shows it, and the evidence


@dataclass(frozen=True)
class Loop:
    name: str
    text: str
    options: tuple[str, ...] = ()
    undivided: tuple[str, ...] = ()  # a kernel's options for one sub-tile

    def given(self, *options: str) -> "Loop":
        return replace(self, options=self.options + options)


def example(name: str, file: str, *options: str, undivided: tuple[str, ...] = ()) -> Loop:
    return Loop(name, (EXAMPLES / f"{file}.yaml").read_text(encoding="utf-8"), options, undivided)


FIGURE_1 = example("Figure 1", "graphs/figure1")
HOPPER = [
    example("forward, Hopper graph", "graphs/attention_hopper"),
    example("forward, Hopper kernel", "attention", undivided=("-DBM=64", "--subtiles=1")),
]
BLACKWELL = [
    example("forward, Blackwell graph", "graphs/attention_blackwell"),
    example(
        "forward, Blackwell kernel",
        "attention",
        "--machine=b200",
        "-DBM=256",
        undivided=("-DBM=128", "--subtiles=1"),
    ),
]
HOPPER_BACKWARD = [
    example("backward, Hopper graph", "graphs/attention_backward_hopper"),
    example("backward, Hopper kernel", "attention_backward", undivided=("-DBN=64", "--subtiles=1")),
]

BLACKWELL_BACKWARD = [
    example(
        "backward, Blackwell kernel", "attention_backward", "--machine=b200", undivided=("--subtiles=1",)
    ),
]


@functools.cache
def twillc(loop: Loop, *words: str) -> str:
    done = subprocess.run(
        [TWILLC, *words, "-", *loop.options], input=loop.text, capture_output=True, text=True, check=False
    )
    if not done.stdout:
        raise SystemExit(f"{loop.name} {' '.join(loop.options)}: {done.stderr}")
    return done.stdout


def row(loop: Loop, strategy: str = "joint") -> Json:
    """Of `twillc compare`; its `ii` is None if there is no schedule."""
    found: Json = json.loads(twillc(loop, "compare", f"--strategy={strategy}", "--format=json"))["rows"][0]
    return found


def cell(found: Json) -> str:
    if not found["ii"]:
        return "?" if "budget" in found["note"] else "none"
    return f"{found['ii']}{'?' if found['proof'] == 'none' else ''} ({found['tc use %']}%)"


def without_subtiles(loop: Loop) -> Loop:
    """An example graph's two sub-tiles, whose names end in 0 and 1, become one with the work of both.

    It keeps its registers a thread, as if each group had twice the threads, which errs in its favour.
    """
    if loop.undivided:
        return loop.given(*loop.undivided)
    graph = yaml.safe_load(loop.text)
    ops = graph["ops"] = {name: op for name, op in graph["ops"].items() if not name.endswith("1")}
    graph["edges"] = [edge for edge in graph["edges"] if edge["from"] in ops and edge["to"] in ops]
    for edge in graph["edges"]:
        if "hold" in edge:
            edge["hold"] *= 2
        if "delay" in edge and edge["from"].endswith("0"):
            edge["delay"] += ops[edge["from"]]["cycles"]
    for op in (op for name, op in ops.items() if name.endswith("0")):
        for costs in [op, *op.get("uses", [])]:
            costs.update({key: 2 * costs[key] for key in ("cycles", "issue") if key in costs})
        op["memory"] = {name: 2 * amount for name, amount in op.get("memory", {}).items()}
    return replace(loop, text=json.dumps(graph))


VARIANTS: dict[str, Callable[[Loop], Json]] = {
    "joint": row,
    "sequential": lambda loop: row(loop, "sequential"),
    "one stage": lambda loop: row(loop, "specialised"),
    "two-phase": lambda loop: row(loop, "two-phase"),
    "2 groups": lambda loop: row(loop.given("--groups=2")),
    "1 group": lambda loop: row(loop.given("--groups=1")),
    "no sub-tiles": lambda loop: row(without_subtiles(loop)),
    "no transfers": lambda loop: row(loop.given("--no-transfers")),
}


@dataclass
class Use:
    group: int
    start: int
    cycles: int


def placement(loop: Loop) -> Json:
    """Each op's start and group in the joint schedule."""
    ops: Json = json.loads(twillc(loop, "--emit=json"))["ops"]
    return ops


def uses(loop: Loop, unit: str) -> list[Use]:
    """In the joint schedule."""
    graph, placed = yaml.safe_load(twillc(loop, "--emit=graph")), placement(loop)
    return [
        Use(placed[name]["group"], placed[name]["start"] + use.get("at", 0), use.get("cycles", op["cycles"]))
        for name, op in graph["ops"].items()
        for use in op.get("uses", [op])
        if use.get("unit") == unit
    ]


def exponentials(loop: Loop) -> list[Use]:
    """Those of whole tiles, not of a value a row."""
    longest = max(use.cycles for use in uses(loop, "sfu"))
    return [use for use in uses(loop, "sfu") if 2 * use.cycles > longest]


def figure_1(loop: Loop) -> Finding:
    before, after = row(loop, "sequential")["ii"], row(loop)["ii"]
    return (before, after) == (3, 2), f"{before} and {after}"


def hoists_an_mma(loop: Loop) -> Finding:
    """A group issues a trip's first MMA before the last one of the trip before."""
    mmas, ii = uses(loop, "tc"), row(loop)["ii"]
    groups = {a.group for a in mmas for b in mmas if a.group == b.group and b.start - a.start > ii}
    return bool(groups), f"on {len(groups)} of {row(loop)['groups']} groups"


def ping_pongs(loop: Loop) -> Finding:
    mmas, ii = uses(loop, "tc"), row(loop)["ii"]
    covered = [
        any(mma.group != use.group and (cycle - mma.start) % ii < mma.cycles for mma in mmas)
        for use in exponentials(loop)
        for cycle in range(use.start, use.start + use.cycles)
    ]
    share = sum(covered) / len(covered)
    return share > 0.5, f"{share:.0%} of their cycles"


def has_flash_attention_4s_roles(loop: Loop) -> Finding:
    issuing, softmax = {use.group for use in uses(loop, "tc")}, {use.group for use in exponentials(loop)}
    others = {op["group"] for op in placement(loop).values()} - issuing - softmax - {"loader"}
    counts = len(issuing - softmax), len(softmax), len(others)
    evidence = "{} for MMAs alone, {} for softmax, {} else".format(*counts)
    return not issuing & softmax and counts == (1, 2, 1), evidence


def loses(variant: str) -> Callable[[Loop], Finding]:
    """By the tensor cores' use, since a kernel with one sub-tile does less in a trip."""

    def judge(loop: Loop) -> Finding:
        best, other = row(loop), VARIANTS[variant](loop)
        return other.get("tc use %", 0) < best["tc use %"], f"{cell(other)} against {cell(best)}"

    return judge


def ties(variant: str) -> Callable[[Loop], Finding]:
    def judge(loop: Loop) -> Finding:
        lost, evidence = loses(variant)(loop)
        return not lost, evidence

    return judge


def needs_one_stage(loop: Loop) -> Finding:
    return row(loop)["stages"] == 1, f"{row(loop)['stages']} stage"


def is_short_of_registers(loop: Loop) -> Finding:
    """On the loop's graph, since no kernel is lowered for more registers than a GPU has."""
    graph = Loop(loop.name, twillc(loop, "--emit=graph"))
    roomy = row(graph.given("--set=machine.regs=1024", "--set=machine.regs_total=4096"))
    ii = row(loop)["ii"]
    return roomy["ii"] < ii, f"{roomy['ii']} with 1,024 registers a thread, against {ii}"


def misses_its_bound(loop: Loop) -> Finding:
    """Pipelining alone gives at least the bound, so a loop that meets it refutes the finding."""
    found = row(loop)
    return found["ii"] > found["bound"], f"{found['ii']}, with a bound of {found['bound']}"


# The sections are those of the paper's OSDI 2026 version.
FINDINGS: list[tuple[str, str, list[Loop], Callable[[Loop], Finding]]] = [
    ("3", "a trip takes 3 cycles in order, and 2 when pipelined", [FIGURE_1], figure_1),
    ("6.2.1", "a trip's first MMA moves ahead of the previous trip's last", HOPPER, hoists_an_mma),
    ("6.2.1", "ping-pong: a group's exponentials run under another's MMAs", HOPPER, ping_pongs),
    ("6.2.1", "pipelining first and specialising afterwards is as good", HOPPER, ties("two-phase")),
    (
        "6.2.2",
        "FlashAttention-4's groups: MMAs, two of softmax, rescaling",
        BLACKWELL,
        has_flash_attention_4s_roles,
    ),
    ("6.2.2", "pipelining first and specialising afterwards is worse", BLACKWELL, loses("two-phase")),
    ("6.2.2", "fewer warps raise `ii`: 2 groups", BLACKWELL, loses("2 groups")),
    ("6.2.2", "fewer warps raise `ii`: 1 group", BLACKWELL, loses("1 group")),
    ("6.2.2", "no sub-tiling raises `ii`", BLACKWELL, loses("no sub-tiles")),
    ("6.2.2", "no communication between warps raises `ii`", BLACKWELL, loses("no transfers")),
    ("6.3.1", "the best schedule is not pipelined across trips", HOPPER_BACKWARD, needs_one_stage),
    ("6.3.1", "registers are what prevents that", HOPPER_BACKWARD, is_short_of_registers),
    ("6.3.2", "three groups give a smaller `ii` than two", BLACKWELL_BACKWARD, loses("2 groups")),
    ("6.4", "no groups achieve the `ii` of pipelining alone", BLACKWELL_BACKWARD, misses_its_bound),
]


def experiments() -> str:
    loops = HOPPER + BLACKWELL + HOPPER_BACKWARD + BLACKWELL_BACKWARD
    rows = [[loop.name, *(cell(variant(loop)) for variant in VARIANTS.values())] for loop in loops]
    return table(["attention", *VARIANTS], rows)


def findings() -> str:
    rows = []
    for section, claim, loops, judge in FINDINGS:
        for loop in loops:
            shown, evidence = judge(loop)
            opening = [section, claim] if loop is loops[0] else ["", ""]
            rows.append([*opening, loop.name, "yes" if shown else "**no**", evidence])
    return table(["section", "the paper finds", "our loop", "reproduced", "evidence"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="write the tables into docs/paper.md")
    arguments = parser.parse_args()
    for name, text in ("experiments", experiments()), ("findings", findings()):
        print(text)
        if arguments.update:
            update_docs(name, text, "paper.md")


if __name__ == "__main__":
    main()
