"""Two-block MMAs: where the second block relays what its loader copies, and where the loop also computes."""

import re

import pytest

B200 = "--machine=b200"
GEMM = """
name: product
params: {{BN: 128}}
sizes: {{M: 300, N: 264, K: 640, END: 200}}
tensors:
  I: {{type: i32, shape: [M], tile: [128]}}
  A: {{type: e4m3, shape: [M, K], tile: [128, 128]}}
  B: {{type: e4m3, shape: [N, K], tile: [BN, 128]}}
  SA: {{type: e8m0, shape: [M, "cdiv(K, 32)"], tile: [128, 4]}}
  SB: {{type: e8m0, shape: [N, "cdiv(K, 32)"], tile: [BN, 4]}}
  C: {{type: f32, shape: [M, N], tile: [128, BN]}}
grid: {{i: "cdiv(M, 128)", j: "cdiv(N, BN)"}}
before:
  row: (load(I[i * 128]).T + 7 * rows(128)) % M
loop:
  index: k
  to: cdiv(K, 128)
  init: {{acc: 0}}
  ops:
    acc: mma({a}, {b}.T, prev(acc))
after:
  out: store(C[i * 128, j * BN], acc)
"""
PLAIN_B = "load(B[j * BN, k * 128])"
SCALED_B = f"scaled({PLAIN_B}, load(SB[j * BN, k * 4]))"
FORMS = {
    "gathered": ("load(A[row, k * 128])", PLAIN_B),
    "cut_short": ("load(A[i * 128:END, k * 128])", PLAIN_B),
    "scaled": ("scaled(load(A[i * 128, k * 128]), load(SA[i * 128, k * 4]))", SCALED_B),
    "gathered_scales": ("scaled(load(A[row, k * 128]), load(SA[row, k * 4]))", SCALED_B),
    "scales_from_before_the_tensor": (
        "scaled(load(A[i * 128, k * 128]), load(SA[i * 128 - 3, k * 4 - 1]))",
        SCALED_B,
    ),
}
RUNS = {
    "odd_grid": "--sms=2 -DK=1280",
    "ragged_scales": "--sms=4 -DM=512 -DK=336 -DBN=192",
    "one_scale": "-DM=1 -DK=32",
    "no_trips": "--sms=2 -DK=0",
    "unaligned": "--sms=2 --offset=1 -DK=256",
    "stolen": "--sms=2 --tiles=steal -DK=256",
}


def kernel_file(tmp_path, a, b):
    path = tmp_path / "product.yaml"
    path.write_text(GEMM.format(a=a, b=b))
    return path


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("run", RUNS)
@pytest.mark.quick_cases(3)
def test_a_relayed_product(twillc, tmp_path, form, run):
    path = kernel_file(tmp_path, *FORMS[form])
    assert "tw::relay(" in twillc(path, B200).stdout
    assert "C: ok" in twillc("run", path, B200, "--draws=normal", *RUNS[run].split()).stdout


def test_blocks_with_their_own_scales_of_b_are_no_pair(twillc, tmp_path):
    path = kernel_file(tmp_path, FORMS["scaled"][0], f"scaled({PLAIN_B}, load(SB[i * BN, k * 4]))")
    assert '#define TWILL_MMA_BLOCKS "1"' in twillc(path, B200).stdout


PAIRED = "--choose=mma.blocks=2"
ATTENTION_RUNS = {
    "odd_grid": "--sms=2 -DH=3 -DSQ=700 -DSK=600",
    "one_key": "--sms=2 -DSK=1",
    "no_trips": "--sms=2 -DH=5 -DSK=0",
    "unaligned": "--sms=2 --offset=1 -DSK=200",
    "stolen": "--sms=4 --tiles=steal -DH=3 -DSK=300",
    "late": "--sms=2 --completion=latest -DH=3 -DSK=700",
    "early": "--sms=2 --completion=earliest -DH=3 -DSK=700",
}


@pytest.mark.parametrize("name", ["attention", "attention_fp8", "attention_bias"])
@pytest.mark.parametrize("run", ATTENTION_RUNS)
@pytest.mark.quick_cases(1)
def test_a_loop_that_computes_is_right_in_pairs(twillc, name, run):
    words = f"examples/{name}.yaml", B200, PAIRED
    assert '#define TWILL_MMA_BLOCKS "2"' in twillc(*words).stdout
    assert "O: ok" in twillc("run", *words, "--draws=normal", *ATTENTION_RUNS[run].split()).stdout


def test_pairs_are_chosen_where_shared_memory_sets_the_pace(twillc):
    assert "mma.blocks=2" in twillc("examples/gemm_w4a16.yaml", B200).stderr
    assert "mma.blocks=2" not in twillc("examples/gemm_w4a16.yaml", B200, "--cluster=1").stderr


@pytest.mark.parametrize(
    "words",
    ["attention_causal.yaml", "attention_backward.yaml", "attention.yaml --tiles=planned"],
    ids=["other_trips", "own_b", "stored_plans"],
)
def test_blocks_that_are_no_pair(twillc, words):
    done = twillc(*f"examples/{words}".split(), B200, PAIRED, status=2)
    assert "has no choice 'mma.blocks'" in done.stderr


@pytest.mark.parametrize("signal", ["o_a_0_ring.publish", "s_mma_0_ring.release", "o_c_0_ring.publish"])
@pytest.mark.quick_cases(1)
def test_the_issuer_must_hear_the_second_block(twillc, tmp_path, signal):
    words = "examples/attention.yaml", B200, PAIRED, "-DSK=600"
    mutant, count = re.subn(rf"({signal}\(.*), tw::Leader\(\)\)", r"\1)", twillc(*words).stdout)
    assert count
    (tmp_path / "mutant.cu").write_text(mutant)
    twillc("run", *words, "--source", tmp_path / "mutant.cu", "--draws=normal", status=1)
