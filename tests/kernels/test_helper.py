"""Hopper's helper group, which takes work that needs no accumulator off the groups that hold them."""

import json

import pytest

# Both operands are computed, and only A can lie in registers.
PREPARED = """
name: prepared
sizes: {M: 130, N: 70, K: 300}
tensors:
  A: {type: f16, shape: [M, K], tile: [128, 64]}
  B: {type: f16, shape: [N, K], tile: [64, 64]}
  C: {type: f32, shape: [M, N], tile: [128, 64]}
grid: {i: "cdiv(M, 128)", j: "cdiv(N, 64)"}
loop:
  index: k
  to: cdiv(K, 64)
  init: {acc: 0}
  ops:
    a: f16(abs(load(A[i * 128, k * 64])))
    b: f16(tanh(load(B[j * 64, k * 64])))
    acc: mma(a, b.T, prev(acc))
after:
  out: store(C[i * 128, j * 64], acc)
"""
FP8 = "examples/attention_fp8.yaml"


def ops_by_group(twillc, *words, stdin=""):
    groups = {}
    for name, op in json.loads(twillc(*words, "--emit=json", stdin=stdin).stdout)["ops"].items():
        groups.setdefault(op["group"], set()).add(name.rsplit(".", 1)[0])
    return groups


def test_it_transposes_v_and_does_nothing_else(twillc):
    groups = ops_by_group(twillc, FP8)
    assert groups[2] == {"v.share"}
    assert groups[0] == groups[1]


def test_it_prepares_an_operand(twillc):
    assert ops_by_group(twillc, "-", stdin=PREPARED)[2] == {"b.share"}
    twillc("run", "-", "--sms=1", stdin=PREPARED)


@pytest.mark.parametrize("words", [(FP8, "--groups=2"), ("examples/attention.yaml",)])
def test_a_kernel_has_none_unless_it_is_allowed_and_has_work(twillc, words):
    assert 2 not in ops_by_group(twillc, *words)


@pytest.mark.ci
def test_it_gains_in_the_replay(twillc):
    def trip(*options):
        words = [FP8, "-DSK=3840", "-DH=1", "--format=json", *options]
        return json.loads(twillc("replay", *words).stdout)["simulated"]["trip_cycles"]

    assert trip() < 0.95 * trip("--groups=2")
