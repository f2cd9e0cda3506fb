"""The cases of `twillc run`, which compares a kernel with its file's sequential meaning."""

import sys
from dataclasses import dataclass
from pathlib import Path

from common import ROOT

sys.path += [str(ROOT / "tests" / folder) for folder in ("kernels", "codegen")]

from awkward import SIZES, VARIANTS  # noqa: E402
from random_kernel import WHOLE_LANGUAGE, random_kernel  # noqa: E402

RANDOM_KERNELS = 12


@dataclass
class KernelCase:
    file: str
    problem: str = ""  # the options that choose the kernel
    running: str = ""  # those that only `run` takes
    may_be_refused: bool = False  # for a limit of the chip

    @property
    def name(self) -> str:
        path = Path(self.file)
        file = path.name if path.is_absolute() else self.file
        return " ".join(f"{file} {self.problem} {self.running}".split())

    @property
    def is_graph(self) -> bool:
        return self.file.startswith("examples/graphs/")


def files(pattern: str) -> list[str]:
    return [str(path.relative_to(ROOT)) for path in sorted(ROOT.glob(pattern))]


def is_kernel(file: str) -> bool:
    return Path(file).parent.name not in ("graphs", "programs", "python")


def example(name: str, defines: str, running: str = "", problem: str = "") -> KernelCase:
    options = [f"-D{define}" for define in defines.split()]
    return KernelCase(f"examples/{name}.yaml", " ".join([*options, *problem.split()]), running)


def examples() -> list[KernelCase]:
    return [KernelCase(file) for file in files("examples/*.yaml")]


def first_cases() -> list[KernelCase]:
    """Every example, and the places where a GPU is likeliest to differ from the emulator."""
    return [
        example("attention", "SK=1000"),
        # Rows that end inside 16 bytes: padded, dense, and added to.
        example("gemm", "M=100 N=70 K=300", "--pad=8"),
        example("gemm", "M=100 N=70 K=300"),
        example("gemm_split_k", "M=100 N=70 K=300"),
        *examples(),
        # Dense rows of any length, and bases that TMA cannot take.
        example("gemm", "M=130 N=197 K=77"),
        example("attention_bias", "SQ=77 SK=197"),
        example("linear_cross_entropy", "TOKENS=70 VOCABULARY=1257 D=75"),
        example("gemm", "", "--offset=1"),
        example("attention", "", "--offset=4"),
        # Head sizes that need a padded tile.
        example("attention", "D=40 SK=300"),
        example("attention", "D=72 SK=300"),
        # Many work tiles for each block, so that every ring goes round.
        example("gemm", "M=1024 N=768 K=512", "--sms=2"),
        example("attention_bias", "SQ=512 SK=1024", "--sms=2"),
        example("layer_norm_statistics", "", "--sms=1"),
        example("attention_packed", "H=4", "--sms=1"),
        # A stride offset of 0; swapped operands with a transposed store; two rounds of joining.
        example("gemm", "BM=8 BN=32 M=13"),
        example("gemm_w4a16", "BM=16 M=21"),
        example("gemm", "BN=64 K=2048", problem="--split=19"),
        example("gemm", "BN=64 K=2048", problem="--split=5 --join=all"),
        example("gemm", "BN=128 M=2304 N=1024 K=2048", problem="--split=4 --join=stream"),
        example("gemm", "BN=128 M=1280 N=1024 K=2048", problem="--split=4 --join=stream"),
        example("attention_paged", "", problem="--split=4 --join=stream"),
        example("mla_decode", "BH=32", problem="--split=4 --join=cluster"),
        example("rows/softmax", "N=1000", problem="--split=3 --join=cluster"),
        example("attention_fp8", "BN=128", problem="--groups=2"),
        # Blocks that share an SM, with and without setmaxnreg.
        example("gemm", "BN=64 M=2048 N=2048", problem="--blocks=2"),
        example("rows/rmsnorm", "M=2000", problem="--blocks=4"),
        # Long rows: a warp for each, strips with rows that the loader shifts, and runs that meet.
        example("rows/layernorm", "M=300 N=1000 BM=8"),
        example("rows/cross_entropy", "N=50257"),
        example("rows/cross_entropy", "N=4096"),  # its maximum is taken in 16 bits
        example("rows/rmsnorm", "N=128256", problem="--split=8 --join=cluster"),
        example("precision/gemm_mxfp8", ""),
        example("precision/gemm_nvfp4", ""),
    ]


def further_cases(scratch: Path) -> list[KernelCase]:
    kernels = files("examples/*.yaml") + files("tests/kernels/*.yaml")
    graphs = files("examples/graphs/*.yaml")
    cases = [KernelCase(file, running="--sms=2 --pad=8") for file in kernels]
    cases += [example(name, sizes, "--sms=2") for name in SIZES for sizes in SIZES[name]]
    for name, params, options in VARIANTS:
        case = example(name, f"{params} {SIZES[name][0]}", problem=" ".join(f"--{o}" for o in options))
        case.may_be_refused = True
        cases.append(case)
    cases += [KernelCase(file) for file in files("examples/*/*.yaml") if is_kernel(file)]
    cases += [KernelCase(file, may_be_refused=True) for file in files("tests/kernels/regressions/*.yaml")]
    for seed in (first + n for n in range(RANDOM_KERNELS // 2) for first in (0, WHOLE_LANGUAGE)):
        path = scratch / f"random-{seed}.yaml"
        path.write_text(random_kernel(seed))
        cases.append(KernelCase(str(path), running=f"--seed={seed}", may_be_refused=True))
    cases += [KernelCase(file) for file in graphs]
    cases += [KernelCase(file, running=f"--trips={trips} --sms=1") for file in graphs for trips in (0, 1)]
    return cases
