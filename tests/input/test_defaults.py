"""`params_for`: a kernel file's defaults for one chip."""

import pytest

FILE = """
name: k
params: {{N: 64, M: N // 2, T: f16}}
params_for: {chips}
tensors:
  X: {{type: T, shape: [M, N], tile: [M, N]}}
after:
  out: store(X[0, 0], 1)
"""


def cuda(twillc, chips, *words):
    return twillc("-", *words, stdin=FILE.format(chips=chips)).stdout


def test_a_chip_takes_its_own_and_defines_come_last(twillc):
    chips, b200 = "{blackwell: {N: 128, T: bf16}}", "--machine=b200"
    assert cuda(twillc, chips) == cuda(twillc, "{}")
    assert cuda(twillc, chips, b200) == cuda(twillc, "{}", b200, "-DN=128", "-DM=64", "-DT=bf16")
    assert cuda(twillc, chips, b200, "-DN=64", "-DT=f16") == cuda(twillc, "{}", b200)


@pytest.mark.sanitize
def test_auto_starts_from_them(twillc):
    assert "-D BM=" in twillc("examples/gemm_w4a16.yaml", "--auto", "-DBN=128", "-DBK=64").stderr


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("chips", "message"),
    [
        ("{blackwel: {N: 8}}", "did you mean 'blackwell'"),
        ("{blackwell: {NN: 8}}", "'NN' is not under 'params'"),
        ("{hopper: 8}", "a chip's params"),
        ("[hopper]", "'params_for'"),
        ("{hopper: {N: K}}", "unknown name 'K'"),
    ],
)
def test_a_fault_is_found_on_any_chip(twillc, chips, message):
    error = twillc("-", stdin=FILE.format(chips=chips), status=2).stderr
    assert "<stdin>:4:" in error and message in error
