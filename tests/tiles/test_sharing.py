"""The order of work tiles, and the blocks of a cluster that share what they fetch."""

import re
from pathlib import Path

import pytest
from compiled import Compiled

ROOT = Path(__file__).resolve().parents[2]
TRIANGLE = """
name: triangle
sizes: {{B: 3, N: 5, WIDTH: 64}}
tensors:
  X: {{type: f32, shape: [B, N * 16, WIDTH], tile: [16, 64]}}
  Y: {{type: f32, shape: [B, N * 16, 64], tile: [16, 64]}}
grid: {{b: B, i: N}}
loop:
  index: j
  {bounds}
  init: {{acc: 0}}
  ops:
    acc: prev(acc) + load(X[b, j * 16, 0])
after:
  out: add_to(Y[b, i * 16, 0], acc)
"""
RISING, FALLING = "to: i + 1", "from: i\n  to: N"


def unless(condition, kernel, folder, place=r"const int j_trips = .*"):
    """The kernel, edited to trap after that place where `condition` does not hold."""
    edited, count = re.subn(place, rf"\g<0> if (!({condition})) __trap();", kernel.cuda)
    assert count
    (folder / "edited.cu").write_text(edited)
    return kernel.edited(folder / "edited.cu")


def check_clusters(kernel, folder, clustered, alone):
    with unless("cluster.size == 2", kernel, folder, r"const tw::Cluster cluster;") as edited:
        for sizes in clustered:
            edited.run(sizes, sms=4)
        for sizes in alone:
            assert "trap" in edited.attempt(sizes, sms=4).message
            kernel.run(sizes, sms=4)


@pytest.mark.parametrize("bounds", [RISING, FALLING], ids=["rising", "falling"])
def test_the_longest_come_first(build, tmp_path, bounds):
    (tmp_path / "k.yaml").write_text(TRIANGLE.format(bounds=bounds))
    with (
        Compiled(build, tmp_path / "k.yaml") as kernel,
        unless("j_trips == N - tiles_done / B", kernel, tmp_path) as edited,
    ):
        edited.run(sms=1)


def test_a_set_ends_before_the_next_begins(build, tmp_path):
    """A third of this L2 holds two of the four streams."""
    (tmp_path / "k.yaml").write_text(TRIANGLE.format(bounds=RISING))
    with (
        Compiled(build, tmp_path / "k.yaml", "set=machine.costs.l2_mib=1") as kernel,
        unless(
            "b / 2 == tiles_done / (2 * N) && j_trips == N - tiles_done / 2 % N", kernel, tmp_path
        ) as edited,
    ):
        edited.run("B=4 WIDTH=512", sms=1)
        assert "trap" in edited.attempt("B=4 WIDTH=64", sms=1).message


@pytest.mark.ci
def test_heads_with_the_same_keys_share_them(build, tmp_path):
    """With an odd group, a pair of heads may have different keys."""
    with Compiled(build, ROOT / "examples/attention_causal.yaml", params="D=64 BN=64") as kernel:
        assert "multicast::cluster" in kernel.ptx
        check_clusters(
            kernel, tmp_path, ["HK=2 G=2 SQ=150", "HK=1 G=4 SQ=9"], ["HK=2 G=3 SQ=9", "HK=2 G=1 SQ=9"]
        )


def test_an_odd_grid_is_padded_where_that_pays(build, tmp_path):
    with Compiled(build, ROOT / "examples/gemm.yaml") as kernel:
        check_clusters(kernel, tmp_path, ["M=1100 N=264 K=64"], ["M=100 N=1100 K=64"])
