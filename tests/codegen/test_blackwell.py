"""What docs/blackwell.md says of the kernels for b200."""

import json
import re

import numpy as np
import pytest

B200 = "--machine=b200"
POWERS = """
name: powers
sizes: {N: 256}
tensors:
  X: {type: f32, shape: [64, N], tile: [64, 64]}
  Y: {type: f32, shape: [64, N], tile: [64, 64]}
loop:
  index: j
  to: cdiv(N, 64)
  ops:
    y: store(Y[0, j * 64], exp2(load(X[0, j * 64])))
"""
SLOW_SFU = "--set=machine.costs.sfu_rate=1"


def schedule_of(twillc, *arguments):
    return json.loads(twillc(*arguments, B200, "--emit=json").stdout)


def test_attention_gets_two_softmax_groups_and_one_that_rescales(twillc):
    schedule = schedule_of(twillc, "examples/attention.yaml", "-DBM=256")
    group = {name: op["group"] for name, op in schedule["ops"].items()}
    assert 2048 <= schedule["ii"] < 2400 and schedule["proof"] != "none"
    assert group["o.c.0"] == group["o.c.1"] and group["s.mma.0"] == group["o.1"]
    assert len({group[name] for name in ("k", "s.mma.0", "p.0", "p.1", "o.c.0")}) == 5


def test_rescaling_is_skipped_only_where_the_factor_is_one(twillc, tmp_path):
    """One row's maximum grows in the last trip, so its warp rescales there and the others do not."""
    rng = np.random.default_rng(0)
    q, k = np.ones((1, 1, 256, 64), "f2"), rng.uniform(-0.1, 0.1, (1, 1, 192, 64)).astype("f2")
    k[..., 0, :], k[..., 190, :], q[..., 37, :] = 0.5, -0.5, -1
    for name, array in {"Q": q, "K": k}.items():
        np.save(tmp_path / f"{name}.npy", array)
    sizes = ["-DBM=256", "-DBN=64", "-DD=64", "-DB=1", "-DH=1", "-DSQ=256", "-DSK=192"]
    inputs = [f"--in={name}={tmp_path / name}.npy" for name in "QK"]
    assert "tw::all_ones" in twillc("examples/attention.yaml", B200, *sizes[:3]).stdout
    assert "O: ok" in twillc("run", "examples/attention.yaml", B200, *sizes, *inputs).stdout


@pytest.mark.parametrize(("options", "blocks"), [([], 2), (["--cluster=1"], 1)])
def test_gemm_multiplies_in_pairs_into_two_accumulators(twillc, options, blocks):
    cuda = twillc("examples/gemm.yaml", B200, *options).stdout
    assert f'#define TWILL_MMA_BLOCKS "{blocks}"' in cuda
    assert re.search(r"TensorRing<2, 0, 256> acc_last", cuda)


def test_the_share_of_polynomials_follows_the_model(twillc):
    def share(*options):
        found = re.search(
            r"tw::shared_exp2<(\d+)>", twillc("examples/attention.yaml", B200, "-DD=64", *options).stdout
        )
        return int(found[1]) if found else 0

    assert 0 == share("--set=machine.costs.sfu_rate=32") < share() < share(SLOW_SFU) == 8


def test_the_polynomial_keeps_its_stated_error(twillc, tmp_path):
    """Each special value fills rows, so that both ways to a power meet it."""
    special = np.array([-np.inf, -1e30, -127, -126, -1, 0, 5, 127, 128, 1e30, np.inf, np.nan], "f4")
    x = np.random.default_rng(0).uniform(-125, 127, (64, 256)).astype("f4")
    x[32:48] /= 100
    x[:24] = np.resize(special, 24)[:, None]
    x[48:] = np.resize(np.roll(special, 4), 16)[:, None]
    np.save(tmp_path / "x.npy", x)
    files = [f"--in=X={tmp_path}/x.npy", f"--out=Y={tmp_path}/y.npy"]
    twillc("run", "-", B200, SLOW_SFU, *files, stdin=POWERS)
    y = np.load(tmp_path / "y.npy")
    error = np.abs(y[24:48] / np.exp2(x[24:48].astype("f8")) - 1)
    assert 2e-6 < error.max() < 3.2e-6
    exact = [0, 0, 0, 2.0**-126, 0.5, 1, 32, 2.0**127, np.inf, np.inf, np.inf, np.nan]
    for value, power in zip(special, exact, strict=True):
        np.testing.assert_array_equal(y[(x == value) | (np.isnan(x) & np.isnan(value))], np.float32(power))


def test_too_much_tensor_memory_is_refused_with_what_would_fit(twillc):
    error = twillc("examples/gemm.yaml", B200, "-DBM=512", "-DBK=32", status=2).stderr
    assert "columns of tensor memory" in error and "-D BM=256 would fit" in error
