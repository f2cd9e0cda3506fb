"""Tensors as callers have them: dense rows of any length, any element as a base, and any head size."""

import re
from pathlib import Path

import pytest
from compiled import Compiled

ROOT = Path(__file__).resolve().parents[2]
UNALIGNED = "_kernel_unaligned, the slower one"
EXAMPLES = [path.stem for path in sorted(ROOT.glob("examples/*.yaml"))]


def example(build, name, machine, *options, params=""):
    return Compiled(build, ROOT / f"examples/{name}.yaml", f"machine={machine}", *options, params=params)


def test_gemm(build, machine):
    """A row of C that ends inside 16 bytes has the next row, or poison, right behind it."""
    with example(build, "gemm", machine, "entry=unaligned") as gemm:
        for sizes in ["M=100 N=70 K=300", "M=256 N=257 K=77", "M=512 N=264 K=133"]:
            assert UNALIGNED in gemm.run(sizes, sms=2, completion="latest")
            gemm.run(sizes, sms=2, pad=0)
        for offset in (1, 2, 4):
            assert UNALIGNED in gemm.run("M=256 N=64 K=448", sms=2, offset=offset)
        assert UNALIGNED not in gemm.run("M=100 N=72 K=304", offset=8)


def test_sums_into_rows_that_end_inside_16_bytes(build, machine):
    with example(build, "gemm_split_k", machine, "entry=unaligned") as gemm:
        for options in [{}, {"pad": 0}]:
            assert UNALIGNED in gemm.run("M=70 N=133 K=512", draws="wide", **options)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("attention_bias", "H=1 SQ=70 SK=197"),
        pytest.param("attention_bias", "SK=77", marks=pytest.mark.slow),
        pytest.param("linear_cross_entropy", "TOKENS=8 VOCABULARY=50257 D=68", marks=pytest.mark.slow),
    ],
)
def test_rows_of_odd_length(build, machine, name, sizes):
    with example(build, name, machine, "entry=unaligned") as kernel:
        assert UNALIGNED in kernel.run(sizes)


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_at_an_odd_address(build, machine, name):
    with example(build, name, machine, "entry=unaligned") as kernel:
        assert UNALIGNED in kernel.run(offset=1, sms=2)
        kernel.run(offset=4, sms=2, completion="latest")


@pytest.mark.parametrize(
    ("name", "params", "sizes"),
    [
        ("attention", "D=72", "H=1 SQ=130 SK=200"),
        ("gemm", "BK=40 BN=100", "M=130 N=200 K=200"),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("attention", "D=40", "H=1 SQ=130 SK=200"),
                ("attention", "D=36 BN=100", "H=1 SQ=130 SK=230"),
                ("attention_backward", "D=72", "SQ=130 SK=200"),
                ("attention_causal", "D=40", ""),
                ("attention_fp8", "D=80", "H=1 SQ=130 SK=200"),
            ]
        ),
    ],
)
@pytest.mark.quick_cases(1)
def test_tiles_that_are_no_whole_steps_of_an_mma(build, machine, name, params, sizes):
    """The padding between rows holds NaN."""
    with example(build, name, machine, params=params) as kernel:
        kernel.run(sizes, pad=8, draws="normal,paired")


def test_a_ring_may_be_released_while_its_next_slot_is_being_written(twillc):
    """The plan's checker must not ask the release for the fence that the later publish has."""
    assert "fence_async" in twillc("examples/attention_fp8.yaml", "-DD=80").stdout


def test_a_padded_head_is_fetched_by_tma_alone(twillc, machine):
    cuda = twillc("examples/attention.yaml", "-DD=72", f"--machine={machine}").stdout
    assert "_tail" not in cuda and "copy_tile" not in cuda


def test_the_summary_says_how_much_is_padding(twillc):
    summary = twillc("examples/attention_backward.yaml", "--machine=b200", "-DBM=64", "-DBN=64").stderr
    busy, useful = map(int, re.findall(r"tc:? (\d+)%", summary))
    assert (
        busy / 3 < useful <= busy / 2
    )  # half of each MMA's rows are padding, and it waits for shared memory
    assert "useful" not in twillc("examples/gemm.yaml").stderr
