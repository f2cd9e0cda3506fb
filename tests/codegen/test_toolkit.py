"""The generated files under NVIDIA's tools and the host's compilers."""

import re
import subprocess
from itertools import product
from pathlib import Path

import pytest
from compiled import Compiled

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = [path.stem for path in sorted(ROOT.glob("examples/*.yaml"))]
QUICK = [("gemm", "h100"), ("attention", "h100"), ("gemm", "b200"), ("graphs/attention_hopper", "")]
SLOW = [case for case in product(EXAMPLES, ["h100", "b200"]) if case not in QUICK]
# The kernels nearest to the limit on registers, or with a path of their own. The slow tests have them all.
TIGHT = {
    "h100": "attention attention_backward attention_causal attention_packed conv2d gemm gemm_fp8_blockwise"
    " linear_attention swiglu",
    "b200": "attention attention_backward gemm gemm_fp8_blockwise gemm_w4a16 swiglu",
}
STRICT = ["-Wall", "-Wextra", "-Werror"]


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "machine"), [*QUICK, *(pytest.param(*case, marks=pytest.mark.slow) for case in SLOW)]
)
@pytest.mark.quick_cases(1)
def test_nvcc_has_nothing_to_say(twillc, nvcc, tmp_path, name, machine):
    """With the options that the file's first lines give."""
    twillc(f"examples/{name}.yaml", *([f"--machine={machine}"] if machine else []), "-o", tmp_path / "k.cu")
    options = re.search(r"nvcc (.*) -c FILE", (tmp_path / "k.cu").read_text())[1].split()
    log = output_of(
        nvcc[0],
        *options,
        "-Xptxas=-v",
        "-Xcompiler=-Wall,-Wextra",
        "-c",
        tmp_path / "k.cu",
        "-o",
        tmp_path / "k.o",
    )
    aligned = re.search(r"properties for \w+_kernel\n(.*)", log)[1]
    assert re.findall(r"(\d+) bytes (?:stack frame|spill stores|spill loads)", aligned) == ["0"] * 3, log
    assert "warning" not in log and "C75" not in log, log


@pytest.mark.parametrize(
    ("name", "machine"),
    [
        pytest.param(name, machine, marks=[] if name in TIGHT[machine].split() else pytest.mark.slow)
        for name, machine in product(EXAMPLES, TIGHT)
    ],
)
@pytest.mark.quick_cases(3)
def test_the_assembler_has_nothing_to_say(build, name, machine):
    with Compiled(build, ROOT / f"examples/{name}.yaml", f"machine={machine}") as kernel:
        assert (kernel.local_bytes, kernel.warnings) == (0, "")


def test_two_variants_link_into_a_c_program(twillc, nvcc, cuda_headers, tmp_path):
    """The program calls each launcher with a negative size, which is refused before any call to CUDA."""
    for name, options in {"gemm": ["-DBN=64"], "narrow": ["-DBN=32", "--name=narrow"]}.items():
        for extension in ("cu", "h"):
            twillc("examples/gemm.yaml", *options, "-o", tmp_path / f"{name}.{extension}")
    (tmp_path / "main.c").write_text(
        '#include "gemm.h"\n#include "narrow.h"\n#include "gemm.h"\n'
        "int main(void) {\n"
        "    return gemm_launch(&(gemm_args){.M = -1}, 0) != cudaErrorInvalidValue ||\n"
        "           narrow_launch(&(narrow_args){.K = -1}, 0) != cudaErrorInvalidValue;\n"
        "}\n"
    )
    output_of(
        "cc",
        "-std=c99",
        "-pedantic",
        *STRICT,
        *cuda_headers,
        "-c",
        tmp_path / "main.c",
        "-o",
        tmp_path / "main.o",
    )
    files = [tmp_path / file for file in ("main.o", "gemm.cu", "narrow.cu")]
    output_of(*nvcc, "-L", nvcc[0].parent.parent / "lib", *files, "-o", tmp_path / "program")
    output_of(tmp_path / "program")


def test_a_debug_build_has_no_call_and_no_serialised_mma(twillc, nvcc, tmp_path):
    twillc("examples/attention.yaml", "-o", tmp_path / "k.cu")
    options = [
        "-DTWILL_DEBUG",
        "-DTWILL_NO_UNALIGNED_ENTRY",
        "-Xptxas=-v",
        "--keep",
        f"--keep-dir={tmp_path}",
    ]
    log = output_of(*nvcc, *options, "-c", tmp_path / "k.cu", "-o", tmp_path / "k.o")
    assert "warning" not in log and "C75" not in log, log
    assert not re.search(r"^\s*call", (tmp_path / "k.ptx").read_text(), re.MULTILINE)


@pytest.mark.parametrize(
    ("name", "params", "options"),
    [
        ("gemm", "BM=192", []),
        ("gemm", "BM=192 BN=208", []),
        pytest.param("gemm", "BM=192 BN=200", [], marks=pytest.mark.slow),
        pytest.param("gemm", "BM=256 BN=144", [], marks=pytest.mark.slow),
        pytest.param("gemm", "BM=256 BN=136", ["subtiles=4"], marks=pytest.mark.slow),
        pytest.param("attention", "BM=192 BN=32 D=200", [], marks=pytest.mark.slow),
    ],
)
def test_no_instruction_needs_more_registers_than_the_launch_has(build, name, params, options):
    """The assembler would refuse it, with C7602."""
    with Compiled(build, ROOT / f"examples/{name}.yaml", *options, params=params) as kernel:
        assert "wgmma" in kernel.ptx


@pytest.mark.parametrize("joiner", ["last", "stream"])
@pytest.mark.parametrize("name", ["gemm", "swiglu", "attention", "attention_paged"])
@pytest.mark.quick_cases(2)
def test_a_split_neither_spills_nor_serialises(build, machine, name, joiner):
    options = [f"machine={machine}", "split=4", f"join={joiner}"]
    with Compiled(build, ROOT / f"examples/{name}.yaml", *options) as kernel:
        assert (kernel.local_bytes, kernel.warnings) == (0, "")


@pytest.mark.slow
def test_nvcc_has_nothing_to_say_of_a_streamed_loop(twillc, nvcc, tmp_path):
    twillc("examples/attention_paged.yaml", "--split=4", "--join=stream", "-o", tmp_path / "k.cu")
    assert output_of(*nvcc, "-Xcompiler=-Wall,-Wextra", "-c", tmp_path / "k.cu", "-o", tmp_path / "k.o") == ""
