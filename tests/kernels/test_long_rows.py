"""A few long rows: folded over the threads, and cut into strips where they do not fit or are split."""

import json
import re

import numpy as np
import pytest
from formulas import BF16, F32, softmax

slow = pytest.mark.slow

HEAD = """
params: {BM: 1, N: 4096}
sizes: {M: 3}
tensors:
  X: {type: f32, shape: [M, N], tile: [BM, N]}
  Y: {type: f32, shape: [M, N], tile: [BM, N]}
  S: {type: f32, shape: [M], tile: [BM]}
grid: {i: "cdiv(M, BM)"}
after:
  x: load(X[i * BM, 0])
"""
SOFTMAX = HEAD + "  e: exp(x - rowmax(x))\n  out: store(Y[i * BM, 0], e / rowsum(e))\n"
SCALED = HEAD + "  out: store(Y[i * BM, 0], x / rowmax(x))\n"
LOOPED = """
sizes: {M: 3, N: 100}
tensors:
  X: {type: f32, shape: [M, N], tile: [1, 4096]}
  Y: {type: f32, shape: [M, N], tile: [1, 4096]}
grid: {i: M}
loop:
  - {index: t, to: "cdiv(N, 4096)", init: {m: 0}, ops: {m: "max(prev(m), rowmax(load(X[i, t * 4096])))"}}
  - {index: u, to: "cdiv(N, 4096)", ops: {out: "store(Y[i, u * 4096], load(X[i, u * 4096]) / m)"}}
"""


@pytest.fixture
def compiled(twillc):
    def run(text, options, status=0):
        words = [word if word.startswith("-") else f"-D{word}" for word in options.split()]
        return twillc("-", *words, stdin="name: kernel\n" + text, status=status)

    return run


@pytest.mark.parametrize(
    "shape",
    [
        "BM=8 N=1000",
        "BM=3 N=9001",
        "BM=1 N=70000",
        "BM=1 N=6143",
        pytest.param("BM=1 N=8191 --split=3 --join=all --sms=3", marks=slow),
        pytest.param("BM=16 N=256", marks=slow),
        pytest.param("BM=2 N=12288", marks=slow),
        pytest.param("BM=1 N=50257", marks=slow),
        pytest.param("BM=1 N=5000 --split=3", marks=slow),
        pytest.param("BM=4 N=5000 --split=3 --join=cluster", marks=slow),
        pytest.param("BM=1 N=5000 --split=7 --join=all --sms=8", marks=slow),
    ],
)
def test_softmax_with_no_loop(check, normal, shape):
    """Every element is negative, so a maximum that saw the padding's zeros would be wrong."""
    length = int(re.search(r"N=(\d+)", shape)[1])
    x = -1 - np.abs(normal("bf16", 5, length))
    text = SOFTMAX + "  top: store(S[i * BM], rowmax(x).T)\n"
    check(text, f"M=5 {shape}", {"X": x}, F32, Y=softmax(x), S=x.max(1))


@pytest.mark.parametrize(
    ("options", "loops"),
    [("N=8192", 0), ("N=8192 BM=4", 3), ("N=70000", 3), ("N=8192 --split=2", 3)],
)
def test_rows_that_fit_stay_whole_unless_they_are_split(compiled, options, loops):
    dump = compiled(SOFTMAX, f"{options} --dump=clean").stdout
    assert len(re.findall(r"^loop strip\d", dump, re.MULTILINE)) == loops


@pytest.mark.parametrize(("joiner", "whole_loops"), [("last", 2), ("all", 0), ("cluster", 0)])
def test_runs_that_meet_share_every_loop(compiled, joiner, whole_loops):
    dump = compiled(SOFTMAX, f"N=70000 --split=4 --join={joiner} --dump=clean").stdout
    assert len(re.findall(r"loop strip\d from 0 ", dump)) == whole_loops


def test_a_total_crosses_the_warps_only_after_its_loop(compiled):
    lines = compiled(SCALED, "N=70000 --dump=clean").stdout.splitlines()
    assert [line[0] != " " for line in lines if "= colmax" in line] == [True]


def test_each_of_several_rows_is_reduced_within_its_warp(compiled):
    dump = compiled(SOFTMAX, "BM=8 N=1024 --dump=clean").stdout
    assert "x: f32[128, 64] = load" in dump
    assert re.findall(r"= (warp|col)(max|\+)", dump) == [("warp", "max"), ("warp", "+")]


def test_the_names_of_the_loops_do_not_clash_with_the_file_s(check, normal):
    x = normal("f32", 2, 3000)
    text = HEAD + "  strip0: rowmax(x)\n  strip1: store(Y[i * BM, 0], x - strip0)\n"
    check(text, "M=2 N=3000 --split=2", {"X": x}, F32, Y=x - x.max(1, keepdims=True))


def test_aligned_strips_update_only_their_own_row(check, normal):
    """Each row has another lead, and the tile ends before its tensor does."""
    text = """
        tensors:
          X: {type: bf16, shape: [3, 3, 5003], tile: [1, 1, 5001]}
        grid: {b: 3, i: 3}
        after:
          x: load(X[b, i, 0])
          out: store(X[b, i, 0], x - rowmin(x) + cols(5001) % 4)
    """
    x = 1 + np.abs(normal("bf16", 3, 3, 5003))
    x[..., 5001:] = -64
    wanted = x.copy()
    wanted[..., :5001] += np.arange(5001) % 4 - x[..., :5001].min(2, keepdims=True)
    check(text, "", {"X": x}, BF16, X=wanted)


def test_a_strip_stops_at_the_end_of_its_tile(check, normal):
    """The tile is the left part of a wider tensor, and no multiple of the strips' width."""
    text = """
        tensors:
          X: {type: bf16, shape: [2, 50000], tile: [1, 40002]}
          Y: {type: bf16, shape: [2, 50000], tile: [1, 40002]}
        grid: {i: 2}
        after:
          x: load(X[i, 8])
          out: store(Y[i, 16], x - rowmin(x))
    """
    x, y = normal("bf16", 2, 50000), normal("bf16", 2, 50000)
    x[:, 40010:] = -64
    wanted = y.copy()
    wanted[:, 16:40018] = x[:, 8:40010] - x[:, 8:40010].min(1, keepdims=True)
    check(text, "", {"X": x, "Y": y}, BF16, Y=wanted)


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("  sums: rowcumsum(x)\n  out: store(Y[i, 0], sums)", "'sums' on line 12 needs other columns"),
        ("  out: store(X[i, 8], x * 2)", "could overwrite what 'x' on line 11 loads"),
        ("  out: store(S[i], rowmin(rowtopk(x, 8)))", "would take 15 loops, and 12 is the most"),
        ("  a: store(X[i, 0], x * 2)\n  b: store(Y[i, 0], x / rowsum(x))", "a store in place would not wait"),
    ],
)
def test_a_refusal_says_why_rows_cannot_be_cut(compiled, lines, reason):
    assert reason in compiled(HEAD + lines, "N=60000", status=2).stderr


@pytest.mark.parametrize(
    ("line", "length", "message"),
    [
        ("store(Y[i, 0], rowcumsum(x))", 1_000_000, "a running sum has at most 65536 terms"),
        ("store(S[i], rowmin(rowtopk(x, 50)))", 128_256, "this tile takes 513024 bytes of shared memory"),
        ("store(S[i], rowmin(rowtopk(x, 64)))", 8192, "ops or more, and the solver takes at most 256"),
    ],
)
def test_what_is_far_too_large_is_refused_before_it_is_lowered(compiled, line, length, message):
    assert message in compiled(HEAD + f"  out: {line}", f"N={length}", status=2).stderr


@pytest.fixture
def predicted(twillc):
    def run(text, *options):
        words = ["bench", "-", "--predict", "--format=json", *options]
        return json.loads(twillc(*words, stdin="name: kernel\n" + text).stdout)["predicted"]

    return run


def test_an_update_in_place_moves_its_tensor_both_ways(predicted):
    in_place = predicted(SCALED.replace("store(Y", "store(X"), "-DM=4096")
    assert in_place["least_dram_ms"] == pytest.approx(predicted(SCALED, "-DM=4096")["least_dram_ms"])


def test_odd_rows_cost_little_more_in_aligned_strips(predicted):
    even, odd = (predicted(SCALED, "-DM=4096", f"-DN={length}") for length in (70000, 70001))
    assert odd["ms"] < 1.1 * even["ms"]


@pytest.mark.parametrize(
    "text", [SCALED.replace("load(X[i * BM, 0])", "load(X[i * BM, 1])"), LOOPED], ids=["a param", "a size"]
)
def test_the_model_knows_that_the_loader_shifts_other_odd_rows(predicted, text):
    even, odd = (predicted(text, "-DM=4096", f"-DN={length}") for length in (70000, 70001))
    assert odd["loop_cycles"] > 2 * even["loop_cycles"]
    assert odd["outside_cycles"] > 2 * even["outside_cycles"]


def test_auto_spreads_a_few_rows_over_the_sms(twillc):
    words = ["examples/rows/rmsnorm.yaml", "-DM=8", "-DN=128256", "--auto", "--emit=json"]
    assert re.search(r"--split=\d+ --join=(all|cluster)", twillc(*words).stderr)


ONLINE = """
params: {BM: 1, BN: 1024}
sizes: {M: 3, N: 2500}
tensors:
  X: {type: f32, shape: [M, N], tile: [BM, BN]}
  W: {type: f32, shape: [M, N], tile: [BM, BN]}
  S: {type: f32, shape: [2, M], tile: [1, BM]}
grid: {i: "cdiv(M, BM)"}
loop:
  index: t
  to: cdiv(N, BN)
  init: {m: -inf, l: 0, mean: 0}
  ops:
    x: where(t * BN + cols(BN) < N, load(X[i * BM, t * BN]), -inf)
    m: max(prev(m), rowmax(x))
    p: exp2(x * 1.442695041 - m * 1.442695041)
    alpha: exp2((prev(m) - m) * 1.442695041)
    l: prev(l) * alpha + rowsum(p)
    mean: prev(mean) * alpha + rowsum(p * load(W[i * BM, t * BN]))
after:
  out_sum: store(S[0, i * BM], (m + log(l)).T)
  out_mean: store(S[1, i * BM], (mean / l).T)
"""


@pytest.mark.parametrize(
    "shape",
    ["BM=1 BN=1000", pytest.param("BM=4 BN=1024", marks=slow), pytest.param("BM=1 --split=2", marks=slow)],
)
def test_threads_may_see_no_score_of_an_online_softmax(check, normal, shape):
    """The first row has one score, and the second has a mask that is finite."""
    x, w = 8 * normal("f32", 3, 2500), normal("f32", 3, 2500)
    x[0, 1:], x[1, 8:] = -np.inf, np.float32(-1e30)
    wanted = np.stack([np.log(np.exp(x).sum(1)), (softmax(x) * w).sum(1)])
    check(ONLINE, f"{shape} --draws=normal", {"X": x, "W": w}, F32, S=wanted)


@pytest.mark.parametrize(
    ("last_line", "crosses"),
    [("", False), ("    out: store(Y[i, t * BN], p)\n", True)],
)
def test_a_maximum_crosses_the_warps_in_each_trip_only_if_it_must(compiled, last_line, crosses):
    text = ONLINE.replace("after:", last_line + "after:").replace(
        "  S:", "  Y: {type: f32, shape: [M, N], tile: [BM, BN]}\n  S:"
    )
    lines = compiled(text, "--dump=clean").stdout.splitlines()
    assert [line[0] == " " for line in lines if "= colmax" in line] == [crosses]


@pytest.mark.parametrize(("length", "stages"), [(4096, 2), (32768, 1)])
def test_a_second_stage_needs_room_for_a_seam(compiled, length, stages):
    assert (
        json.loads(compiled(SOFTMAX.replace("f32", "bf16"), f"N={length} --emit=json").stdout)["stages"]
        == stages
    )


@pytest.mark.parametrize(
    ("words", "hoists"),
    [("rows/rmsnorm.yaml", 1), ("rows/add_rmsnorm.yaml -DBM=8", 0), ("gemm.yaml -DBN=32", 0)],
)
def test_indices_leave_the_loop_only_where_registers_are_plentiful(twillc, words, hoists):
    assert f"#define TWILL_HOISTS_INDICES {hoists}" in twillc(*f"examples/{words}".split()).stdout


@pytest.mark.parametrize("tiles", ["planned", pytest.param("steal", marks=slow)])
def test_strips_take_their_work_tiles_in_any_way(check, normal, tiles):
    x = normal("f32", 5, 33000)
    check(SCALED, f"M=5 N=33000 --tiles={tiles}", {"X": x}, F32, Y=x / x.max(1, keepdims=True))


@pytest.mark.parametrize("options", ["--sms=3", pytest.param("--launches=each", marks=slow)])
@pytest.mark.parametrize("length", ["33000", "33001"])
@pytest.mark.quick_cases(1)
def test_a_program_s_steps_are_cut_too(twillc, tmp_path, machine, options, length):
    (tmp_path / "scaled.yaml").write_text("name: scaled\n" + SCALED)
    (program := tmp_path / "twice.yaml").write_text(
        """
        name: twice
        sizes: {ROWS: 2}
        tensors:
          A: {type: f32, shape: [ROWS, LENGTH]}
          B: {type: f32, shape: [2, ROWS, LENGTH]}
          S: {type: f32, shape: [ROWS]}
        steps:
          - {kernel: scaled.yaml, with: {X: A, Y: "B[1]", S: S, N: LENGTH}}
          - {kernel: scaled.yaml, with: {X: "B[1]", Y: "B[0]", S: S, N: LENGTH, BM: 4}}
        """.replace("LENGTH", length)
    )
    twillc("run", program, f"--machine={machine}", "-DROWS=5", options)
    few, many = (
        json.loads(twillc("bench", program, "--predict", "--format=json", f"-DROWS={rows}").stdout)[
            "predicted"
        ]
        for rows in (1000, 4000)
    )
    assert many["ms"] == pytest.approx(4 * few["ms"], rel=0.2)


@pytest.mark.parametrize("joiner", ["cluster", pytest.param("all", marks=slow)])
def test_runs_that_meet_update_their_own_strips(check, normal, joiner):
    x = normal("f32", 3, 5001)
    text = SOFTMAX.replace("store(Y", "store(X")
    check(text, f"N=5001 --split=3 --join={joiner} --sms=7", {"X": x}, F32, X=softmax(x))


@pytest.mark.parametrize(
    ("lines", "joiner"),
    [
        ("  out: store(X[i, 0], tanh(exp(sin(x / rowmax(x)))))", "last"),
        ("  out: store(Y[i, 0], x * load(S[i]))\n  top: store(S[i], rowmax(x))", "all"),
        ("  gain: load(S[i])\n  out: store(Y[i, 0], x * gain)\n  half: store(S[i], gain / 2)", "last"),
    ],
)
def test_no_run_stores_what_another_may_load(compiled, lines, joiner):
    assert "while another loads it" in compiled(HEAD + lines, f"--split=2 --join={joiner}", status=2).stderr
