#!/usr/bin/env python3
"""Checks that each wait, signal and MMA of a steady loop stands in the machine code as it was scheduled.

The generated file has one line for each step of a loop, in the schedule's order, and ptxas says which line
each instruction comes from. An event is out of place by the arithmetic that has changed sides with it. A ring
with a spare slot may be acquired early and released late. It needs nvdisasm on PATH. The exit status is 1 if
a goal is missed.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import sass
from common import EXAMPLES, TWILLC, table, update_docs, verdict

GOAL = 16  # instructions, which take about as long as the branch that would pin an event

# A test of an mbarrier does not block: the branch on its answer does.
KINDS = {
    "wait": re.compile(r"BRA|WARPGROUP\.DEPBAR|BAR\.SYNC"),
    "signal": re.compile(r"SYNCS\.ARRIVE|BAR\.ARV|UTCBAR"),
    "MMA": sass.MMA,
}
ARITHMETIC = re.compile(r"F(ADD|MUL|FMA|MNMX|SEL)|MUFU|F2FP|HADD2|HMUL2|HFMA2|I2FP?|PRMT|SHFL")
ISSUES = re.compile(r"^ *tw::\w*mma\w*<")
STEPS = {
    "wait": re.compile(r"\.(await|acquire\w*)\(|mma_wait|take_turn"),
    "signal": re.compile(r"\.(publish|release|commit\w*)\(|pass_turn"),
    "MMA": re.compile(r"\bdo_"),
}


@dataclass(frozen=True)
class Placed:
    instruction: sass.Instruction
    copy: int  # the line that calls for its copy of an unrolled loop's body, or 0
    line: int  # of its step


@dataclass(frozen=True)
class Event:
    kind: str
    step: str
    early: int  # arithmetic instructions that should stand before it, and stand after
    late: int  # and the other way round

    @property
    def distance(self) -> int:
        """A signal that goes early, or a wait that comes late, delays nobody."""
        return {"wait": self.early, "signal": self.late, "MMA": max(self.early, self.late)}[self.kind]


def steady_blocks(rows: list[str]) -> Iterator[range]:
    """The lines of each role's steps. They are the first block after the comment."""
    for number, row in enumerate(rows, 1):
        if row.strip() != "// Steady state":
            continue
        opening = next(n for n in range(number + 1, len(rows)) if rows[n - 1].endswith("{"))
        indent = re.findall(r"^ *", rows[opening - 1])[0]
        closing = next(n for n in range(opening, len(rows)) if rows[n - 1].startswith(f"{indent}}}"))
        yield range(opening + 1, closing)


def place(loop: sass.Loop, steps: range, rows: list[str]) -> list[Placed]:
    """ptxas gives some instructions the line of a neighbour, so a branch that follows no test is left out."""
    placed = []
    has_tested = False
    for instruction in loop.trip:
        is_branch = instruction.opcode.startswith("BRA")
        own = [line for line in instruction.lines if line in steps]
        copies = [line for line in instruction.lines if rows[line - 1].lstrip().startswith("iterate(")]
        if own and (has_tested or not is_branch):
            placed.append(Placed(instruction, max(copies, default=0), own[0]))
        elif placed and sass.WGMMA.match(instruction.opcode):  # its line may be one outside the loop
            placed.append(replace(placed[-1], instruction=instruction))
        has_tested = instruction.opcode.startswith("SYNCS.PHASECHK") or (has_tested and not is_branch)
    return with_own_lines(placed, rows)


def with_own_lines(placed: list[Placed], rows: list[str]) -> list[Placed]:
    """ptxas may give a wgmma the line of a later one, so they are counted off by their commits."""
    products = [at for at, item in enumerate(placed) if sass.WGMMA.match(item.instruction.opcode)]
    lines = sorted({placed[at].line for at in products if kind_of(placed[at], rows)})
    commits = 0
    for at in products:
        placed[at] = replace(placed[at], line=lines[commits % len(lines)])
        commits += "gsb0" in placed[at].instruction.operands
    return placed


def is_as_written(item: Placed, rows: list[str]) -> bool:
    """Whether a wgmma has the width of its line's, and takes A from the same place. So a swap shows."""
    made = sass.WGMMA.match(item.instruction.opcode)
    if not made:
        return True
    task = re.findall(r"\bdo_\w+", rows[item.line - 1])[0]
    defined = next(n for n in reversed(range(item.line)) if f"auto {task} = " in rows[n])
    written = next(row for row in rows[defined:] if ISSUES.search(row))
    width = made[2]
    operand_a = item.instruction.operands.split(",")[1].strip()
    form = "rs" if operand_a.startswith("R") else "ss"
    return f"_n{width}_{form}<" in written


def kind_of(item: Placed, rows: list[str]) -> str | None:
    kind = next((kind for kind, opcodes in KINDS.items() if opcodes.match(item.instruction.opcode)), None)
    # ptxas gives some MMAs the line of an instruction beside them.
    if kind == "MMA" and not any(ISSUES.search(rows[line - 1]) for line in item.instruction.lines):
        return None
    return kind if kind and STEPS[kind].search(rows[item.line - 1]) else None


def events_of(placed: list[Placed], rows: list[str]) -> Iterator[Event]:
    work = [
        (at, (item.copy, item.line))
        for at, item in enumerate(placed)
        if ARITHMETIC.match(item.instruction.opcode)
    ]
    for position, item in enumerate(placed):
        if kind := kind_of(item, rows):
            rank = item.copy, item.line
            early = sum(at > position and other < rank for at, other in work)
            late = sum(at < position and other > rank for at, other in work)
            yield Event(kind, rows[item.line - 1].strip(), early, late)


def in_order(placed: list[Placed], rows: list[str]) -> bool:
    """Whether the waits and MMAs keep their own order, and no signal has passed one of them."""
    ranks = [((item.copy, item.line), kind) for item in placed if (kind := kind_of(item, rows))]
    return all(
        rank <= later or kind == other == "signal"
        for at, (rank, kind) in enumerate(ranks)
        for later, other in ranks[at + 1 :]
    )


def check(cuda: str, code: sass.Code) -> tuple[list[Event], bool]:
    """The events of every version of each role's steady loop, and whether they are all in order."""
    rows = cuda.splitlines()
    spare = "".join(re.findall(r"// With more slots than the schedule needs:(.*)", cuda)).split()
    drifting = tuple(f"{ring}.{step}" for ring in spare for step in ("acquire", "release"))
    events: list[Event] = []
    ordered = True
    for loop in sass.innermost_loops(code, re.compile(rf"{sass.MMA.pattern}|SYNCS\.ARRIVE")):
        for steps in steady_blocks(rows):
            placed = place(loop, steps, rows)
            events += (event for event in events_of(placed, rows) if not event.step.startswith(drifting))
            ordered &= in_order(placed, rows) and all(is_as_written(item, rows) for item in placed)
    return events, ordered


def check_file(path: Path, *options: str) -> tuple[list[Event], bool]:
    command = [str(TWILLC), str(path), *options]
    with tempfile.TemporaryDirectory() as folder:
        for name in ("kernel.cu", "kernel.cubin"):
            subprocess.run([*command, "-o", f"{folder}/{name}"], capture_output=True, check=True)
        code = sass.read_sass(sass.disassemble(Path(folder, "kernel.cubin")))
        return check(Path(folder, "kernel.cu").read_text(), code)


def row_for(paths: list[Path], machine: str) -> list[object]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda path: check_file(path, f"--machine={machine}"), paths))
    found = [(event, path) for path, (events, _) in zip(paths, results, strict=True) for event in events]
    for event, path in sorted({pair for pair in found if pair[0].distance > GOAL}, key=str):
        print(f"{path.stem}, {machine}: {event}", file=sys.stderr)
    disordered = [path.stem for path, (_, ordered) in zip(paths, results, strict=True) if not ordered]
    worst = [max((event.distance for event, _ in found if event.kind == kind), default=0) for kind in KINDS]
    return [
        machine,
        len(found),
        ", ".join(disordered) or "none",
        *worst,
        verdict(max(worst) <= GOAL and not disordered),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="kernel files; by default the examples")
    parser.add_argument("--update", action="store_true", help="write the table into docs/performance.md")
    arguments = parser.parse_args()
    paths = arguments.files or sorted(EXAMPLES.glob("*.yaml"))
    rows = [row_for(paths, machine) for machine in ("h100", "b200")]
    heading = ["machine", "events", "kernels out of order", *(f"furthest {kind}" for kind in KINDS)]
    text = table([*heading, f"goal: within {GOAL}"], rows)
    print(text, end="")
    if arguments.update:
        update_docs("order", text)
    return int(verdict(False) in text)


if __name__ == "__main__":
    sys.exit(main())
