#!/usr/bin/env python3
"""Prints the static goals, which need no GPU: our kernels' machine code beside that of other compilers.

It needs ptxas and nvdisasm on PATH. The exit status is 1 if a goal is missed.
"""

import argparse
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path

import sass
from common import EXAMPLES, ROOT, TWILLC, table, update_docs, verdict

CONFORMANCE = ROOT / "tests" / "conformance"
GROUP_THREADS = 128
HEAD_SIZE = 128
GEMM_STEP = 64 * 256 * 64
# FlashAttention-3 (commit 0251105; head size 128, bf16, 128 x 176 tiles) and CUTLASS 4.3.5, by nvcc 13.0.
FLASH_PER_SCORE, FLASH_KEPT, CUTLASS_PER_STEP = 6.75, (23, 90), 48
FLASH = "FlashAttention-3 (quoted, not compiled here)"
# Triton 3.6's warp-specialised kernels for sm_100a, by ptxas 13.2.
TRITON_SOFTMAX, TRITON_ISSUER = 561, 52
TRITON_QUOTED = "Triton 3.6, specialised (quoted, by ptxas 13.2)"
KEPT_GOAL, MODEL_GOAL = 0.9, 0.1

CUTLASS = "CUTLASS gemm"
TRITON_GEMM = ["Triton gemm", "Triton gemm_specialised"]
TRITON_ATTENTION = ["Triton attention", "Triton attention_specialised"]
ATTENTION = ["attention", "attention -D BN=176"]
OVERLAPPED = [*ATTENTION, "attention_softcap", "attention -D D=64"]
B200_GEMM = ["Triton blackwell_gemm", "Triton blackwell_gemm_specialised", "gemm --machine=b200"]
B200_ATTENTION = [
    "Triton blackwell_attention_specialised",
    "attention --machine=b200",
    "attention --machine=b200 -D BM=128",
]


Density = tuple[sass.Loop, float]  # a loop, and its instructions for a set amount of work


@dataclass
class Group:
    ptx: sass.Loop
    made: sass.Loop  # by ptxas
    estimate: int | None = None  # the model's instructions a trip
    trips: int = 1  # that the loop's code makes in one round


@dataclass
class Kernel:
    name: str
    assembly: sass.Assembly
    groups: dict[str, Group]
    ours: bool = False
    conflicts: int | None = None

    def slowest(self) -> sass.Loop:
        loops = [group.made for group in self.groups.values() if group.made.products]
        return max(loops, key=lambda loop: len(loop.trip) / loop.products)

    def slowest_with(self, work: re.Pattern[str], unit: re.Pattern[str]) -> sass.Loop:
        """Of the roles' loops that hold both kinds of instruction, the longest for its count of `unit`."""
        loops = [group.made for group in self.groups.values() if group.made.count(work)]
        loops = loops or sass.innermost_loops(self.assembly.code, work)
        loops = [loop for loop in loops if loop.count(unit)]
        return max(loops, key=lambda loop: len(loop.trip) / loop.count(unit))

    @property
    def for_hopper(self) -> bool:
        return self.assembly.arch == "sm_90a"


@dataclass
class Report:
    kernels: dict[str, Kernel] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    def among(self, names: list[str]) -> list[Kernel]:
        return [self.kernels[name] for name in names if name in self.kernels]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def role_lines(cuda: str) -> dict[str, range]:
    """Each role's lines of the generated file. Roles marked one after another share their code."""
    rows = cuda.splitlines()
    marks = {n: mark[1] for n, row in enumerate(rows, 1) if (mark := re.search(r"// @role (\w+)", row))}
    starts = [n for n in marks if n - 1 not in marks]
    spans = [range(start, end) for start, end in pairwise([*starts, len(rows)])]
    return {name: span for n, name in marks.items() for span in spans if n in span}


def loop_within(code: sass.Code, wanted: range, roles: dict[str, range]) -> sass.Loop | None:
    def lines_of(loop: sass.Loop) -> range | None:
        lines = [line for instruction in loop.trip for line in instruction.lines]
        votes = Counter(span for span in set(roles.values()) for line in lines if line in span)
        return votes.most_common(1)[0][0] if votes else None

    for work in (sass.MMA, sass.FLOATING):
        if loops := [loop for loop in sass.innermost_loops(code, work) if lines_of(loop) == wanted]:
            return sass.steady_loop(loops)
    return None


def steady_state(listing: str, role: str) -> tuple[int | None, int]:
    """The model's instructions and the commits in a trip of the role. An MMA nobody waits for has none."""
    section = next(
        (part for part in listing.split("\n\n") if part.replace(" ", "").startswith(f"{role}:")), ""
    )
    blocks = re.findall(r"^  steady state(.*)\n((?:    .*\n?)*)", section, re.MULTILINE)
    estimates = [
        int(found[1]) for head, _ in blocks if (found := re.search(r"about (\d+) instructions", head))
    ]
    return min(estimates, default=None), blocks[0][1].count("in flight") if blocks else 0


def build_ours(name: str, folder: Path, emulate: bool) -> Kernel:
    example, *options = name.split()
    words = [str(TWILLC), example if example.endswith(".yaml") else f"{EXAMPLES}/{example}.yaml", *options]
    output_of(*words, "-o", folder / "schedule.json")
    words.append(f"--schedule={folder}/schedule.json")
    roles, listing = role_lines(output_of(*words)), output_of(*words, "--emit=listing")
    output_of(*words, "-o", folder / "kernel.ptx")
    ptx = sass.read_ptx((folder / "kernel.ptx").read_text())
    kernel = Kernel(name, sass.assemble(folder / "kernel.ptx"), {}, ours=True)
    groups = {role: span for role, span in roles.items() if role != "loader"}
    codes = ptx, kernel.assembly.code
    loops = {span: [loop_within(code, span, roles) for code in codes] for span in set(groups.values())}
    for role, span in groups.items():
        written, made = loops[span]
        if written and made:
            estimate, commits = steady_state(listing, role)
            # By the PTX's commits, since ptxas adds its own where it serialises MMAs.
            committed = written.count(sass.COMMIT) * made.products // max(written.products, 1)
            kernel.groups[role] = Group(
                written, made, estimate, max(committed // commits, 1) if commits else 1
            )
    if emulate:
        report = output_of(words[0], "run", *words[1:], "--device=emulator")
        found = re.search(r"bank conflicts: (\d+)", report)
        kernel.conflicts = int(found[1]) if found else None
    return kernel


def peer_kernel(name: str, ptx: Path) -> Kernel:
    assembly = sass.assemble(ptx)
    if assembly.arch != "sm_90a":
        return Kernel(name, assembly, {})
    codes = sass.read_ptx(ptx.read_text()), assembly.code
    written, made = (sass.steady_loop(sass.innermost_loops(code)) for code in codes)
    return Kernel(name, assembly, {"all": Group(written, made)})


def build_triton(variant: str, folder: Path) -> Kernel:
    output_of(sys.executable, CONFORMANCE / "triton_kernels.py", variant, folder / "triton.json")
    (folder / "triton.ptx").write_text(json.loads((folder / "triton.json").read_text())["ptx"])
    return peer_kernel(f"Triton {variant}", folder / "triton.ptx")


def build_cutlass(folder: Path) -> Kernel:
    package = importlib.util.find_spec("cutlass_library")
    assert package and package.origin
    headers = Path(package.origin).parent / "source" / "include"
    flags = [
        "-std=c++17",
        "--expt-relaxed-constexpr",
        "-DNDEBUG",
        "-DWIDE",
        "-w",
        "-arch=compute_90a",
        "-ptx",
    ]
    output_of("nvcc", *flags, f"-I{headers}", CONFORMANCE / "cutlass_gemm.cu", "-o", folder / "cutlass.ptx")
    return peer_kernel(CUTLASS, folder / "cutlass.ptx")


def hopper_density(kernel: Kernel, products: int) -> Density:
    loop = kernel.slowest()
    return loop, len(loop.trip) * products / loop.products


def softmax_density(kernel: Kernel) -> Density:
    """A thread has 128 of 128 x 128 scores, and packs them in pairs. Not all take an exponential."""
    loop = kernel.slowest_with(sass.EXPONENTIAL, sass.PACK)
    return loop, len(loop.trip) * 64 / loop.count(sass.PACK)


def issuer_density(kernel: Kernel) -> Density:
    loop = kernel.slowest_with(sass.MMA, sass.MMA)
    return loop, len(loop.trip) * 4 / loop.count(sass.MMA)


def density_table(
    title: str,
    kernels: list[Kernel],
    measure: Callable[[Kernel], Density],
    quoted: tuple[str, float],
    digits: int,
) -> str:
    """Ours must beat every peer."""
    rows: list[list[object]] = [[quoted[0], "", "", f"{quoted[1]:.{digits}f}", ""]]
    densities = [measure(kernel) for kernel in kernels]
    pairs = list(zip(kernels, densities, strict=True))
    best = min([quoted[1], *(figure for kernel, (_, figure) in pairs if not kernel.ours)])
    for kernel, (loop, figure) in pairs:
        goal = verdict(figure < best) if kernel.ours else ""
        rows.append([kernel.name, loop.size, len(loop.trip), f"{figure:.{digits}f}", goal])
    return table(["kernel", "whole loop", "steady trip", title, "goal: the fewest"], rows)


def overlap_table(kernels: list[Kernel]) -> str:
    def row(name: str, kept: int, total: int, ours: bool) -> list[object]:
        return [name, f"{kept} of {total}", f"{kept / total:.0%}", verdict(kept / total > KEPT_GOAL) * ours]

    rows = [row(FLASH, *FLASH_KEPT, False)]
    for kernel in kernels:
        groups = [group for group in kernel.groups.values() if group.ptx.products]
        kept, total = zip(*(sass.exponentials_kept(group.ptx, group.made) for group in groups), strict=True)
        rows.append(row(kernel.name, sum(kept), sum(total), kernel.ours))
    return table(["kernel", "exponentials that stay in place", "share", f"goal: over {KEPT_GOAL:.0%}"], rows)


def health_table(kernels: list[Kernel]) -> str:
    """Counts the kernels that have no fault, and gives a row to each of the others."""
    rows = []
    clean = []
    for kernel in kernels:
        made = kernel.assembly
        if not (made.spill_bytes or made.stack_bytes or made.messages or kernel.conflicts):
            clean.append(kernel)
            continue
        conflicts = "not counted" if kernel.conflicts is None else kernel.conflicts
        messages = " ".join(sorted(set(made.messages))) or "none"
        goal = verdict(False) * kernel.ours
        rows.append([kernel.name, made.spill_bytes, made.stack_bytes, messages, conflicts, goal])
    ours = [kernel for kernel in clean if kernel.ours]
    counted = sum(kernel.conflicts is not None for kernel in ours)
    text = (
        f"{len(ours)} of our builds and {len(clean) - len(ours)} of the peers' have no spill, stack frame or "
        f"C75nn message. Bank conflicts were counted in {counted} of ours, which have none."
    )
    if not rows:
        return f"{text}\n"
    heading = ["kernel", "spilled bytes", "stack bytes", "C75nn", "bank conflicts", "goal: none"]
    return f"{text} These are the others:\n\n{table(heading, rows)}"


def model_table(kernels: list[Kernel]) -> str:
    rows = []
    for kernel in kernels:
        counts = [(group.estimate, len(group.made.trip) / group.trips) for group in kernel.groups.values()]
        errors = [estimate / count - 1 for estimate, count in counts if estimate is not None]
        met = len(errors) == len(counts) > 0 and max(map(abs, errors)) <= MODEL_GOAL
        model = ", ".join(str(estimate or "none") for estimate, _ in counts)
        found = ", ".join(f"{count:.0f}" for _, count in counts)
        rows.append([kernel.name, model, found, ", ".join(f"{error:+.0%}" for error in errors), verdict(met)])
    heading = ["kernel", "model, by group", "SASS, by group", "error", f"goal: within {MODEL_GOAL:.0%}"]
    return table(heading, rows)


def write_tables(report: Report) -> str:
    gemms = report.among([CUTLASS, *TRITON_GEMM, "gemm"])
    # Each score takes a product of the head's size in each of two MMAs.
    per_score = partial(hopper_density, products=2 * HEAD_SIZE * GROUP_THREADS)
    per_step = partial(hopper_density, products=GEMM_STEP)
    attention = report.among(TRITON_ATTENTION + ATTENTION)
    cutlass = "CUTLASS 4.3.5 (quoted, not compiled here)", CUTLASS_PER_STEP
    kernels = list(report.kernels.values())
    tables = [
        density_table("instructions per score and thread", attention, per_score, (FLASH, FLASH_PER_SCORE), 2),
        density_table("instructions per 64 x 256 x 64", gemms, per_step, cutlass, 1),
        overlap_table(report.among(TRITON_ATTENTION + OVERLAPPED)),
        density_table(
            "softmax instructions per 128 x 128 scores",
            report.among(B200_ATTENTION),
            softmax_density,
            (TRITON_QUOTED, TRITON_SOFTMAX),
            0,
        ),
        density_table(
            "issuer's instructions per 128 x 256 x 64",
            report.among(B200_GEMM),
            issuer_density,
            (TRITON_QUOTED, TRITON_ISSUER),
            1,
        ),
        health_table(kernels),
        model_table([kernel for kernel in kernels if kernel.ours and kernel.for_hopper]),
    ]
    return "\n".join(tables + report.failures)


def print_loops(kernel: Kernel, whole: bool) -> None:
    for role, group in kernel.groups.items():
        mix = ", ".join(f"{name} {count}" for name, count in group.made.mix().most_common())
        print(f"{kernel.name}, {role}: {len(group.made.trip)} instructions: {mix}\n")
        for step in group.made.trip if whole else ():
            print(f"    {'@' if step.guarded else ' '} {step.opcode} {step.operands}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help="examples or files, with options: 'attention -D BN=176'")
    parser.add_argument(
        "--quick", action="store_true", help="only the goals' kernels; no peers, no emulation"
    )
    parser.add_argument("--cutlass", action="store_true", help="compile CUTLASS's GEMM too (half a minute)")
    parser.add_argument("--jobs", type=int, help="kernels built at once; by default one for each core")
    parser.add_argument("--mix", action="store_true", help="print each steady trip's opcodes")
    parser.add_argument("--dump", action="store_true", help="print each steady trip's instructions")
    parser.add_argument("--update", action="store_true", help="write the tables into docs/performance.md")
    return parser.parse_args()


def build(name: str, emulate: bool) -> Kernel | str:
    """A text says why it failed."""
    print(f"compiling {name}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRITON_CACHE_DIR"] = folder
        try:
            if name.startswith("Triton "):
                return build_triton(name.split()[1], Path(folder))
            return build_cutlass(Path(folder)) if name == CUTLASS else build_ours(name, Path(folder), emulate)
        except subprocess.CalledProcessError as error:
            return f"{name}: {verdict(False)}, as it fails:\n{error.stderr}"


def gather(arguments: argparse.Namespace) -> Report:
    rest = [*sorted(path.stem for path in EXAMPLES.glob("*.yaml")), *TRITON_ATTENTION, *TRITON_GEMM]
    goals = [*OVERLAPPED, "gemm", *B200_ATTENTION, *B200_GEMM]
    ours = [name for name in goals if not name.startswith("Triton ")]
    names = arguments.kernels or (ours if arguments.quick else goals + rest)
    names = list(dict.fromkeys([CUTLASS] * arguments.cutlass + names))
    with ProcessPoolExecutor(arguments.jobs) as pool:
        built = list(pool.map(partial(build, emulate=not arguments.quick), names))
    kernels = {kernel.name: kernel for kernel in built if isinstance(kernel, Kernel)}
    return Report(kernels, [failure for failure in built if isinstance(failure, str)])


def main() -> int:
    arguments = parse_arguments()
    if missing := [tool for tool in ("ptxas", "nvdisasm", str(TWILLC)) if not shutil.which(tool)]:
        raise SystemExit(f"error: {missing[0]} was not found; run tools/setup --tests and build")
    wanted = {"triton": not arguments.quick and not arguments.kernels, "cutlass_library": arguments.cutlass}
    if missing := [name for name in wanted if wanted[name] and not importlib.util.find_spec(name)]:
        raise SystemExit(f"error: {sys.executable} has no {missing[0]}; run tools/setup --tests")
    report = gather(arguments)
    for kernel in report.kernels.values() if arguments.mix or arguments.dump else ():
        print_loops(kernel, arguments.dump)
    text = write_tables(report)
    print(text, end="")
    if arguments.update:
        update_docs("static", text)
    return int(verdict(False) in text)


if __name__ == "__main__":
    sys.exit(main())
