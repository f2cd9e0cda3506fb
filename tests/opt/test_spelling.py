"""Speed does not depend on spelling: two kernels that compute the same thing get the same `ii`, within 3%."""

import json
import re
from pathlib import Path

import pytest
from respell import respell

ROOT = Path(__file__).resolve().parents[2]
CASES = Path(__file__).parent / "cases"
WORKLOADS = Path(__file__).parents[2] / "bench" / "workloads"
EXAMPLES = sorted(path.stem for path in ROOT.glob("examples/*.yaml"))
QUICK = {"gemm", "attention", "swiglu", "attention_causal", "linear_attention"}

NESTED_LOOPS = (CASES / "gemm_nested.yaml").read_text().split("loop:", 1)[1]
ONE_LOOP = """
  index: k
  to: G * cdiv(K, BK)
  init: {acc: 0}
  ops:
    acc: mma(load(A[k % G, 0, k // G * BK]), load(B[k % G, 0, k // G * BK]).T, prev(acc))
after:
  out: store(C[0, 0], acc)
"""
PAGES = "vcat(load(K[p0, 0, h, 0]), load(K[p1, 0, h, 0]), load(K[p2, 0, h, 0]), load(K[p3, 0, h, 0]))"
VALUES = (WORKLOADS / "decode_split_kv.yaml").read_text().split("    v: ")[1].split("\n")[0]

# A file of cases/ or a workload, and the edits that give its faster spelling.
PAIRS = {
    "gemm_sum": [("prev(acc) + mma(a, b.T)", "mma(a, b.T, prev(acc))")],
    "attention_sum": [("prev(o) * alpha + mma(f16(p), v)", "mma(f16(p), v, prev(o) * alpha)")],
    "attention_added_mask": [
        (
            "mma(q, k.T) + where(j * BN + cols(BN) < SK, 0, -inf)",
            "where(j * BN + cols(BN) < SK, mma(q, k.T), -inf)",
        )
    ],
    "gemm_nested": [(NESTED_LOOPS, ONE_LOOP)],
    "gemm_named_epilogue": [("y / rowmax(abs(y))", "acc")],
    "moe_grouped_fp8": [
        ("[M, N], tile: [BM, 256]", "[M, N], tile: [BM, 128]"),
        ("hcat(c0, c1))", "c0)\n  rest: store(C[i * BM, j * 256 + 128], c1)"),
    ],
    "decode_split_kv": [
        ("tile: [PAGE, 1, D]", "tile: [4 * PAGE, 1, D]"),
        (PAGES, "load(K[p0, 0, h, 0])"),
        (VALUES, "load(V[p0, 0:f, h, 0])"),
    ],
}


def edited(text, edits):
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.fixture
def interval(twillc, machine):
    """With the lines' usual options, if those fit. Which others are tried depends on names and order."""
    usual = {"parked": "kept", "recomputed": "kept", "shared": "private", "private": "shared"}

    def solve(text, *options, otherwise=None):
        done = twillc("-", f"--machine={machine}", "--emit=json", *options, stdin=text, status=None)
        if otherwise and "columns of tensor memory" in done.stderr:
            return otherwise
        assert done.returncode == 0, done.stderr
        ii = json.loads(done.stdout)["ii"]
        found = re.findall(rf"([\w.]+)=({'|'.join(usual)})", done.stderr)
        moved = [(line, option) for line, option in found if f"--choose={line}={option}" not in options]
        if not moved:
            return ii
        fixed = [f"--choose={line}={usual[option]}" for line, option in moved]
        if "loop.loads=pieces" in done.stderr:  # each piece has an MMA with choices of its own
            fixed.append("--choose=loop.loads=pieces")
        return solve(text, *options, *fixed, otherwise=ii)

    return solve


@pytest.fixture
def run(twillc, machine):
    return lambda text, *options: twillc("run", "-", f"--machine={machine}", *options, stdin=text)


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.quick_cases(2)
def test_a_known_pair(interval, run, name):
    text = next(path for folder in (CASES, WORKLOADS) for path in folder.glob(f"{name}.yaml")).read_text()
    # The twin of decode_split_kv has a quarter of its fetches, and the loader's time for each counts.
    options = ["--set=machine.bandwidth.loader=4"] if name == "decode_split_kv" else []
    assert interval(text, *options) <= 1.03 * interval(edited(text, PAIRS[name]), *options)
    run(text, "--draws=normal")


@pytest.mark.parametrize(
    "name, seed",
    [
        pytest.param(name, seed, marks=[] if name in QUICK and seed < 3 else pytest.mark.slow)
        for name in EXAMPLES
        for seed in range(25)
    ],
)
def test_a_respelt_example(interval, machine, name, seed):
    text = (ROOT / "examples" / f"{name}.yaml").read_text()
    respelt = respell(text, seed, keeps_sums=machine == "h100" and "e4m3" in text)
    assert interval(respelt) == pytest.approx(interval(text), rel=0.03), respelt


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[] if n == "attention" else pytest.mark.slow) for n in EXAMPLES]
)
def test_a_respelt_example_is_right(run, name):
    """The reference runs the file as it is written, and so checks every rewrite."""
    run(respell((ROOT / "examples" / f"{name}.yaml").read_text(), 1, keeps_sums=False), "--draws=normal")


@pytest.mark.parametrize(
    "scores",
    [
        "mma(k, q.T).T + where(j * BN + cols(BN) < SK, 0, -inf)",
        "mma(q, k.T, where(j * BN + cols(BN) < SK, 0, -inf))",
        "mma(q, k.T) + (1 - (j * BN + cols(BN) < SK)) * -1e30",
        "where(j * BN + rows(BN) >= SK, -inf, mma(k, q.T)).T",
        "where(j * BN + cols(BN) < SK, where(j * BN + cols(BN) >= 0, mma(q, k.T), -inf), -inf)",
    ],
)
def test_a_mask_is_skipped_in_any_spelling(twillc, machine, interval, scores):
    text = (CASES / "attention_added_mask.yaml").read_text()
    written, usual = PAIRS["attention_added_mask"][0]
    respelt = edited(text, [(written, scores)])
    assert interval(respelt) <= 1.03 * interval(edited(text, [(written, usual)]))
    assert "keeps_all_s" in twillc("-", f"--machine={machine}", stdin=respelt).stdout


@pytest.mark.parametrize("sizes", [["-DG=3", "-DK=200"], ["-DG=0"], ["-DK=0"]])
def test_a_sum_of_inner_sums_is_one_loop(twillc, run, sizes):
    edits = [
        ("acc: prev(total)", "acc: 0"),
        ("total: acc", "total: prev(total) + acc"),
        ("total: 0", "total: 3"),
    ]
    text = edited((CASES / "gemm_nested.yaml").read_text(), edits)
    assert twillc("-", "--dump=clean", stdin=text).stdout.count("loop ") == 1
    run(text, *sizes)


def test_a_ragged_nest_has_one_accumulator_in_registers(twillc):
    text = edited((CASES / "gemm_nested.yaml").read_text(), [("to: cdiv(K, BK)", "to: cdiv(K, BK) - g")])
    assert twillc("-", "--dump=clean", stdin=text).stdout.count("loop ") == 2
    assert "ii 1069" in twillc("run", "-", "-DG=4", stdin=text).stderr


@pytest.mark.parametrize("options", [[], ["--offset=1"]], ids=["aligned", "unaligned"])
@pytest.mark.parametrize("sizes", [["-DN=300", "-DK=200"], ["-DN=40", "-DK=72"]])
def test_concatenated_loads_land_in_one_slot(twillc, run, sizes, options):
    assert ": share" not in twillc(CASES / "joined_loads.yaml", "--dump=tasks").stdout
    run((CASES / "joined_loads.yaml").read_text(), "--draws=normal", *sizes, *options)


def test_hopper_keeps_a_sum_of_8_bit_products_outside_the_mma(twillc):
    """Its tensor cores would accumulate it with 14 bits."""
    text = edited(
        (CASES / "gemm_sum.yaml").read_text(),
        [("A: {type: bf16", "A: {type: e4m3"), ("B: {type: bf16", "B: {type: e4m3")],
    )
    assert "acc: f32[128, 256] = + " in twillc("-", "--dump=clean", stdin=text).stdout
    assert "acc: f32[128, 256] = mma " in twillc("-", "--dump=clean", "--machine=b200", stdin=text).stdout


@pytest.mark.parametrize(
    "chip, stored, best",
    [("b200", "y * hcat(y[:, 128:], y[:, :128])", 512), ("h100", "y - vcat(y[1:], y[:1])", 1024)],
)
def test_the_summary_names_a_line_outside_the_loop_that_slows_it(twillc, chip, stored, best):
    text = (CASES / "gemm_named_epilogue.yaml").read_text()
    assert "note" not in twillc("-", f"--machine={chip}", stdin=text).stderr
    done = twillc(
        "-", f"--machine={chip}", "--emit=json", stdin=edited(text, [("y / rowmax(abs(y))", stored)])
    )
    cost = json.loads(done.stdout)["ii"] - best
    assert "`y` on line 18 is outside the loop" in done.stderr
    assert f"ii {best}; that costs {cost} cycles a trip" in done.stderr
