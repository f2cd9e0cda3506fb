"""--fit, and what is said of spills without it."""

import json
import re

import pytest
from random_kernel import random_kernel

# With no spare registers the model promises more than the assembler can keep.
TIGHT = ["examples/attention.yaml", "--machine=b200", "-DBN=192", "--set=machine.costs.spare_regs=1"]


@pytest.mark.ci
def test_a_spill_is_reported_and_fitted_away(twillc, tmp_path):
    assert "bytes of spill stores" in twillc(*TIGHT, "-o", tmp_path / "k.cubin").stderr
    fitted = twillc(*TIGHT, "--fit", "-o", tmp_path / "k.cubin").stderr
    assert re.search(r"\d+ registers were held back", fitted) and "spill stores" not in fitted


def test_a_fitted_schedule_can_be_saved(twillc, tmp_path):
    twillc(*TIGHT, "--fit", "-o", tmp_path / "s.json")
    again = twillc(*TIGHT, f"--schedule={tmp_path / 's.json'}", "-o", tmp_path / "k.cubin")
    assert "spill stores" not in again.stderr
    assert (
        json.loads((tmp_path / "s.json").read_text())["ops"]
        != json.loads(twillc(*TIGHT, "--emit=json").stdout)["ops"]
    )


def test_a_kernel_that_fits_stays_as_it_is(twillc):
    assert twillc("examples/gemm.yaml", "--fit").stdout == twillc("examples/gemm.yaml").stdout


def test_it_needs_a_kernel_file_and_the_assembler(twillc, tmp_path):
    assert "takes no graph" in twillc("examples/graphs/figure1.yaml", "--fit", status=2).stderr
    assert (
        "NVRTC" in twillc("examples/gemm.yaml", "--fit", status=3, env={"TWILL_NVRTC": str(tmp_path)}).stderr
    )


def test_no_rescale_is_skipped_while_scores_fill_half_of_the_registers(twillc, tmp_path):
    made = twillc("examples/attention.yaml", "-DD=64", "-DBN=256", "-o", tmp_path / "k.cubin")
    assert "spill stores" not in made.stderr and "serialized" not in made.stderr


# Its loader has many fetches, or its groups have very different needs.
@pytest.mark.parametrize(
    "seed", [2233, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (2128, 2141))]
)
def test_each_role_gets_the_registers_that_it_needs(twillc, seed):
    assert "spill stores" not in twillc("-", "--emit=ptx", stdin=random_kernel(seed)).stderr


def test_a_loop_that_rotates_large_tiles_is_not_unrolled_into_a_spill(twillc):
    words = ["-", "--machine=b200", "--set=machine.costs.code_cache_kib=256", "--emit=ptx"]
    assert "spill stores" not in twillc(*words, stdin=random_kernel(2120)).stderr
