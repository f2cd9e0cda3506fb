"""Each pass that makes the canonical form: some lines of a loop, and what the pass leaves of them."""

import re

import pytest

HEAD = """
name: sample
sizes: {N: 4}
scalars: {gain: 2}
tensors:
  X: {type: f16, shape: [N, 64], tile: [64, 64]}
  Y: {type: f32, shape: [N, 64], tile: [64, 64]}
  Z: {type: f32, shape: [N, 128], tile: [64, 128]}
"""
LOOP = """
loop:
  index: i
  to: N
  init: {y: 0}
  ops:
    x: load(X[i, 0])
    %s
after:
  out: %s
"""
NEST = """
loop:
  index: g
  to: 3
  init: {total: 1}
  loop: {index: i, from: 2, to: 7, init: {y: prev(total)}, ops: {y: "prev(y) + load(X[g, i])"}}
  after: {total: y}
after:
  out: store(Y[0, 0], total)
"""


def short(dump):
    """Without the types, and with the unnamed values numbered from 0 as letters."""
    letters = {}
    text = re.sub(r"%\d+", lambda m: letters.setdefault(m[0], "ABCDEFGHIJKL"[len(letters)]), dump)
    return re.sub(r":( ?[if]\d\d)(\[\d+, \d+\])?", "", text).splitlines()[1:]


@pytest.fixture
def dump(twillc):
    def after(name, *lines, out="store(Y[0, 0], y)"):
        return short(twillc("-", f"--dump={name}", stdin=HEAD + LOOP % ("\n    ".join(lines), out)).stdout)

    return after


def body(lines):
    """What the loop computes after its load."""
    return "; ".join(line.strip() for line in lines if line.startswith("  ")).partition("; ")[2]


def test_parse(dump):
    assert dump("parse", "y: prev(y) + x") == [
        "loop i from 0 to N; y is 0 then y",
        "  x = load X[i, 0]",
        "  A = prev y 1",
        "  B = convert x",
        "  y = + A B",
        "C = last y",
        "out = store Y[0, 0] C",
    ]


def test_hoist(dump):
    assert dump("hoist", "y: x * exp(gain)")[:2] == ["A = exp gain", "loop i from 0 to N; y is 0 then y"]


@pytest.mark.parametrize(
    "name, lines, left",
    [
        ("dce", ["unused: exp(x)", "y: f32(x)"], "y = convert x"),
        ("cse", ["y: x * gain + gain * load(X[i, 0])"], "A = convert x; B = * A gain; y = + B B"),
        ("cse", ["y: x - load(X[i, 0:9])"], "A = load X[i, 0:9]; B = convert x; C = convert A; y = - B C"),
        ("simplify", ["y: 0 + -(-x) * 1"], "y = convert x"),
        ("simplify", ["y: -gain + x"], "A = convert x; y = - A gain"),
        ("simplify", ["y: gain * x"], "A = convert x; y = * A gain"),
        ("cse", ["y: f32(hcat(x[:, :9], x[:, 9:]))"], "y = convert x"),
        ("transposes", ["y: exp(x.T.T)"], "A = convert x; y = exp A"),
        ("swap", ["y: mma(x, x.T).T"], "A = transpose x; y = mma x A"),
        (
            "swap",
            ["y: mma(f16(exp(x)), x).T"],
            "A = convert x; B = exp A; C = convert B; D = mma C x; y = transpose D",
        ),
        ("sums", ["y: prev(y) + mma(x, x)"], "A = prev y 1; y = mma x x A"),
        (
            "sums",
            ["y: prev(y) + (mma(x, x) + mma(x.T, x))"],
            "A = prev y 1; B = transpose x; C = mma x x A; y = mma B x C",
        ),
        ("sums", ["y: mma(x, x, gain)"], "A = mma x x; y = + A gain"),
        ("sums", ["p: mma(x, x)", "y: (prev(y) + p) * p"], "p = mma x x; A = prev y 1; B = + A p; y = * B p"),
        ("masks", ["y: x - (cols(64) > i) * 9.0"], "B = > A i; C = convert x; D = where B -9 -0; y = + C D"),
        ("masks", ["y: where(not cols(64) > i, 0, x)"], "B = > A i; C = convert x; y = where B C 0"),
    ],
)
def test_a_rewrite(dump, name, lines, left):
    assert body(dump(name, *lines)) == left


def test_nests(twillc):
    assert short(twillc("-", "--dump=nests", stdin=HEAD + NEST).stdout) == [
        "loop g_i from 0 to 15; y is 1 then y",
        "  A = // g_i 5",
        "  g = + 0 A",
        "  B = % g_i 5",
        "  i = + 2 B",
        "  C = prev y 1",
        "  D = load X[g, i]",
        "  E = convert D",
        "  y = + C E",
        "F = last y",
        "out = store Y[0, 0] F",
    ]


def test_stores(dump):
    assert dump("stores", "y: f32(x)", out="store(Z[0, 8], hcat(y, -y) * gain)")[-5:] == [
        "B = - A",
        "C = * A gain",
        "out = store Z[0, 8] C",
        "D = * B gain",
        "out = store Z[0, 72] D",
    ]
