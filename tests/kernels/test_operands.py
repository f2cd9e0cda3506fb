"""The ways in which operands reach an MMA: swapped, unpacked, transposed and scaled."""

import re

import numpy as np
import pytest
from formulas import BF16, F16, rounded

QUANTISED = """
    params: {{BM: 16}}
    sizes: {{M: 21, N: 200, K: 256}}
    tensors:
      X: {{type: {wide}, shape: [M, K], tile: [BM, 64]}}
      W: {{type: {narrow}, shape: [N, K], tile: [128, 64]}}
      Z: {{type: {narrow}, shape: [K // 64, N], tile: [128]}}
      S: {{type: {wide}, shape: [K // 64, N], tile: [128]}}
      Y: {{type: {wide}, shape: [M, N], tile: [BM, 128]}}
    grid: {{i: "cdiv(M, BM)", j: "cdiv(N, 128)"}}
    loop:
      index: k
      to: K // 64
      init: {{acc: 0}}
      ops:
        w: load(W[j * 128, k * 64])
        z: load(Z[k, j * 128]).T
        s: load(S[k, j * 128]).T
        acc: mma(load(X[i * BM, k * 64]), {wide}({formula}).T, prev(acc))
    after:
      out: store(Y[i * BM, j * 128], acc)
"""
RANGES = {"u4": (0, 16), "u8": (0, 256), "i8": (-128, 128)}


@pytest.mark.parametrize("operands", ["swapped", "given"])
@pytest.mark.parametrize(
    ("narrow", "wide", "formula"),
    [
        ("u4", "bf16", "(w - z) * s"),
        ("i8", "f16", "w * s"),
        ("i8", "bf16", "w * s"),
        ("u4", "f16", "(w - z) * s"),
        ("u4", "f16", "w * s + s"),
        ("u4", "bf16", "w - 8"),
        ("u8", "f16", "(w - z) * s"),
        ("u8", "f16", "w"),
        ("i8", "bf16", "(w - z) * s"),
    ],
)
@pytest.mark.quick_cases(3)
def test_quantised_weights(check, normal, rng, narrow, wide, formula, operands):
    w, z = (rng.integers(*RANGES[narrow], shape) for shape in [(200, 256), (4, 200)])
    x, s = normal(wide, 21, 256), rounded(normal(wide, 4, 200) / 16, wide)
    weights = rounded(eval(formula, {"w": w, "z": z.T.repeat(64, 1), "s": s.T.repeat(64, 1)}), wide)
    inputs = {"X": x, "W": w, "Z": z, "S": s}
    text = QUANTISED.format(narrow=narrow, wide=wide, formula=formula)
    check(
        text, f"--choose=mma.operands={operands}", inputs, {"f16": F16, "bf16": BF16}[wide], Y=x @ weights.T
    )


def test_operands_change_places_where_that_gains(twillc, machine):
    def is_swapped(name, *defines):
        return (
            "mma.operands=swapped" in twillc(f"examples/{name}.yaml", f"--machine={machine}", *defines).stderr
        )

    assert is_swapped("gemm", "-DBM=16") and is_swapped("gemm_w4a16", "-DBM=32", "-DBN=256")
    assert not is_swapped("gemm")


def test_a_product_that_is_summed_down_its_columns_is_swapped(twillc, check, normal, machine):
    text = """
sizes: {S: 300}
tensors:
  Q: {type: f16, shape: [64, 64], tile: [64, 64]}
  K: {type: f16, shape: [S, 64], tile: [128, 64]}
  O: {type: f32, shape: [S], tile: [128]}
before: {q: "load(Q[0, 0])"}
loop:
  index: j
  to: cdiv(S, 128)
  ops: {out: "store(O[j * 128], colsum(max(mma(q, load(K[j * 128, 0]).T), 0)))"}
"""
    assert "mma.operands=swapped" in twillc("-", f"--machine={machine}", stdin="name: k" + text).stderr
    q, k = normal("f16", 64, 64), normal("f16", 300, 64)
    check(text, "", {"Q": q, "K": k}, F16, O=np.maximum(q @ k.T, 0).sum(0))


@pytest.mark.parametrize("pad", [0, 3])
def test_a_swapped_result_is_stored_transposed_by_tma(twillc, machine, pad):
    words = ["examples/gemm.yaml", f"--machine={machine}", "-DBM=32", "--choose=mma.operands=swapped"]
    assert "tw::tma_store(" in twillc(*words).stdout
    twillc("run", *words, "-DM=45", "-DN=296", "-DK=72", f"--pad={pad}", "--draws=normal")


def test_eight_rows_are_fetched_without_padding(twillc, machine):
    words = ["examples/gemm.yaml", f"--machine={machine}", "-DBM=8", "-DBN=32"]
    assert "a_tile [[maybe_unused]] = tw::Tile<tw::bf16, 8, " in twillc(*words).stdout
    twillc("run", *words, "-DM=13", "--draws=normal")


def test_fp8_probabilities_do_not_pass_through_shared_memory(twillc, machine):
    mark = {"h100": r"tw::wgmma_e4m3\w*_rs<", "b200": "tw::write_byte_operand<"}[machine]
    assert re.search(mark, twillc("examples/attention_fp8.yaml", f"--machine={machine}").stdout)


COMPUTED_BYTES = """
    sizes: {{M: {rows}, K: 192}}
    tensors:
      X: {{type: {wide}, shape: [M, K], tile: [{rows}, 96]}}
      W: {{type: {narrow}, shape: [64, K], tile: [64, 96]}}
      Y: {{type: {wide}, shape: [M, 64], tile: [{rows}, 64]}}
    loop:
      index: k
      to: K // 96
      init: {{most: 0}}
      ops:
        y: mma({narrow}(load(X[0, k * 96]) + 1), load(W[0, k * 96]).T)
        most: max(prev(most), y)
    after:
      out: store(Y[0, 0], most)
"""


@pytest.mark.parametrize("machine", ["b200"])
@pytest.mark.parametrize(
    ("narrow", "wide", "rows"), [("e5m2", "f32", 128), ("i8", "i32", 128), ("e4m3", "f32", 64)]
)
def test_a_computed_operand_of_bytes_in_tensor_memory(check, twillc, tmp_path, rng, narrow, wide, rows):
    x, w = rng.integers(-5, 6, (rows, 192)), rng.integers(-4, 5, (64, 192))
    text = COMPUTED_BYTES.format(narrow=narrow, wide=wide, rows=rows)
    products = [(x[:, k : k + 96] + 1) @ w[:, k : k + 96].T for k in (0, 96)]
    check(text, "--choose=y.a=private", {"X": x, "W": w}, 0, Y=np.maximum(*products).clip(0))
    cuda = twillc(tmp_path / "kernel.yaml", "--machine=b200", "--choose=y.a=private").stdout
    assert "tw::write_byte_operand<96>" in cuda


WIDENED = """
    tensors:
      W: {{type: {narrow}, shape: [64, 128], tile: [64, 128]}}
      S: {{type: {scale}, shape: [64, 4], tile: [64, 4]}}
      Y: {{type: {wide}, shape: [64, 128], tile: [64, 128]}}
    after:
      out: store(Y[0, 0], scaled(load(W[0, 0]), load(S[0, 0])))
"""


@pytest.mark.parametrize(
    ("scale", "wide", "exponents", "packed"),
    [("e8m0", "bf16", (-127, 125), True), ("e4m3", "f16", (-9, 8), True), ("e8m0", "f16", (-30, 13), False)],
)
def test_floats_of_four_bits_are_scaled_exactly(
    check, twillc, tmp_path, rng, machine, scale, wide, exponents, packed
):
    w = rng.choice([0, 0.5, 1, 1.5, 2, 3, 4, 6], (64, 128)) * rng.choice([-1, 1], (64, 128))
    s = np.exp2(np.linspace(*exponents, 256).round()).reshape(64, 4)
    text = WIDENED.format(narrow="e2m1", scale=scale, wide=wide)
    found = check(text, "", {"W": w, "S": s}, 1e-6, Y=(wanted := rounded(w * s.repeat(32, 1), wide)))
    np.testing.assert_array_equal(found["Y"], wanted)
    assert ("tw::widen_floats<" in twillc(tmp_path / "kernel.yaml", f"--machine={machine}").stdout) == packed


SCALED = """
    sizes: {{M: 130, N: 264, K: 512}}
    tensors:
      A: {{type: {kind}, shape: [M, K], tile: [128, {depth}]}}
      B: {{type: {kind}, shape: [N, K], tile: [128, {depth}]}}
      SA: {{type: {scale}, shape: [M, K // {block}], tile: [128, {depth} // {block}]{order}}}
      SB: {{type: {scale}, shape: [N, K // {block}], tile: [128, {depth} // {block}]{order}}}
      C: {{type: bf16, shape: [M, N], tile: [128, 128]}}
    grid: {{i: "cdiv(M, 128)", j: "cdiv(N, 128)"}}
    loop:
      index: k
      to: K // {depth}
      init: {{acc: 0}}
      ops:
        a: scaled(load(A[i * 128, k * {depth}]), load(SA[i * 128, k * {depth} // {block}]))
        b: scaled(load(B[j * 128, k * {depth}]), load(SB[j * 128, k * {depth} // {block}]))
        acc: mma(a, b.T, prev(acc))
    after:
      out: store(C[i * 128, j * 128], acc)
"""
FORMATS = {
    "mxfp4": {"kind": "e2m1", "scale": "e8m0", "block": 32, "depth": 256},
    "nvfp4": {"kind": "e2m1", "scale": "e4m3", "block": 16, "depth": 128},
    "mxfp8": {"kind": "e5m2", "scale": "e8m0", "block": 32, "depth": 256},
}


def in_blocked_order(scales):
    padded = np.pad(scales, ((0, -len(scales) % 128), (0, 0)), constant_values=1)
    blocks = padded.reshape(-1, 4, 32, scales.shape[1] // 4, 4).transpose(0, 3, 2, 1, 4)
    return blocks.reshape(*blocks.shape[:2], 512)


@pytest.mark.parametrize("machine", ["b200", pytest.param("h100", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("blocked", [True, False])
@pytest.mark.quick_cases(2)
def test_block_scaled_operands(check, twillc, tmp_path, rng, machine, name, blocked):
    form = FORMATS[name]
    a, b = (rounded(3 * rng.standard_normal((rows, 512)), form["kind"]) for rows in (130, 264))
    sa, sb = (np.exp2(rng.integers(-4, 4, (rows, 512 // form["block"]))) for rows in (130, 264))
    c = (a * sa.repeat(form["block"], 1)) @ (b * sb.repeat(form["block"], 1)).T
    stored = in_blocked_order if blocked else np.asarray
    text = SCALED.format(**form, order=", order: blocked" if blocked else "")
    check(text, "", {"A": a, "B": b, "SA": stored(sa), "SB": stored(sb)}, BF16, C=c)
    cuda = twillc(tmp_path / "kernel.yaml", f"--machine={machine}").stdout
    assert ("block_scale" in cuda) == (machine == "b200")


def test_a_negative_scale_of_nvfp4_is_reported(twillc, tmp_path):
    """The tensor cores would take it as positive."""
    np.save(tmp_path / "sa.npy", -np.ones((128, 16)))
    words = ["examples/precision/gemm_nvfp4.yaml", "--machine=b200", f"--in=SA={tmp_path}/sa.npy"]
    assert "negative" in twillc("run", *words, status=1).stderr


@pytest.mark.parametrize("columns", [4096, 5000, 4099])
@pytest.mark.parametrize("placing", ["--pad=0", "--offset=1"])
@pytest.mark.quick_cases(2)
def test_a_folded_row_may_end_or_begin_anywhere(twillc, tmp_path, machine, columns, placing):
    """The tile is of 4096 columns, so the second has a tail or lies outside."""
    (tmp_path / "k.yaml").write_text(
        """
name: rows
sizes: {M: 3, N: 4096}
tensors:
  X: {type: bf16, shape: [M, N], tile: [1, 4096]}
  Y: {type: f32, shape: [M, N], tile: [1, 4096]}
grid: {i: M, j: 2}
after:
  x: load(X[i, j * 4096])
  out: store(Y[i, j * 4096], x - rowmax(x))
"""
    )
    words = [tmp_path / "k.yaml", f"--machine={machine}"]
    assert "tw::copy_line" in twillc(*words).stdout
    twillc("run", *words, f"-DN={columns}", placing, "--sms=2", "--draws=normal")
