"""Kinds of fault that users of other pipelining compilers have met, and the reports that help with one."""

import re

import numpy as np
import pytest
from compiled import Compiled

COMPLETIONS = ["seeded", "earliest", "latest"]

TWO_TRIPS_BACK = """
name: two_back
sizes: {T: 3, K: 256}
tensors:
  A: {type: f16, shape: [T * 128, K], tile: [128, 64]}
  B: {type: f16, shape: [32, K], tile: [32, 64]}
  Y: {type: f32, shape: [T * 128, 32], tile: [128, 32]}
grid: {i: T}
loop:
  index: k
  to: cdiv(K, 64)
  init: {x: 7, y: 3}
  ops:
    x: tanh(mma(load(A[i * 128, k * 64]), load(B[0, k * 64]).T) / 8)
    y: prev(y) / 2 + x - 3 * prev(x, 2)
after:
  out: store(Y[i * 128, 0], y + x)
"""

SMALL_ROW = """
name: small_row
sizes: {M: 200, K: 640}
tensors:
  S: {type: f32, shape: [K // 64, 8], tile: [8]}
  A: {type: f16, shape: [M, K], tile: [128, 64]}
  R: {type: f32, shape: [K // 64, 8], tile: [8]}
  B: {type: f16, shape: [8, K], tile: [8, 64]}
  Y: {type: f32, shape: [M, 8], tile: [128, 8]}
grid: {i: "cdiv(M, 128)"}
loop:
  index: k
  to: cdiv(K, 64)
  init: {y: 0}
  ops:
    s: load(S[k, 0])
    a: load(A[i * 128, k * 64])
    r: load(R[k, 0])
    y: prev(y) + s * mma(a, load(B[0, k * 64]).T) + r
after:
  out: store(Y[i * 128, 0], y)
"""


@pytest.fixture(scope="module")
def gemm(build, root):
    with Compiled(build, root / "examples/gemm.yaml", params="BN=64") as kernel:
        yield kernel


@pytest.fixture(scope="module")
def attention(build, root):
    with Compiled(build, root / "examples/attention.yaml", params="BN=64 D=64") as kernel:
        yield kernel


@pytest.fixture(scope="module")
def causal(build, root):
    with Compiled(build, root / "examples/attention_causal.yaml") as kernel:
        yield kernel


def short_loops(kernel):
    deepest = max(map(int, re.findall(r"tw::Ring<(\d+),", kernel.cuda)))
    return range(2 * deepest + 2)


def test_no_hang_when_the_loop_is_shorter_than_the_pipeline(gemm, attention):
    for trips in short_loops(gemm):
        gemm.run(f"M=130 N=8 K={64 * trips}", sms=1, completion=COMPLETIONS[trips % 3])
    for trips in short_loops(attention):
        attention.run(f"H=2 SQ=8 SK={64 * trips}", sms=1, completion=COMPLETIONS[trips % 3])


def test_no_prologue_value_reaches_the_result_of_a_short_loop(build, tmp_path):
    (tmp_path / "k.yaml").write_text(TWO_TRIPS_BACK)
    with Compiled(build, tmp_path / "k.yaml") as kernel:
        for trips in short_loops(kernel):
            kernel.run(f"T=2 K={64 * trips}", sms=1, completion=COMPLETIONS[trips % 3])


def test_no_trips_give_zeros_and_load_nothing(twillc, tmp_path):
    np.save(tmp_path / "c.npy", np.ones((256, 512), np.float32))
    twillc("run", "examples/gemm.yaml", "-DK=0", f"--in=C={tmp_path}/c.npy", f"--out=C={tmp_path}/c.npy")
    assert not np.load(tmp_path / "c.npy").any()


@pytest.mark.parametrize("trips", [3, 5, 7])
def test_phases_carry_over_between_work_tiles(gemm, attention, trips):
    gemm.run(f"M=700 N=8 K={64 * trips}", sms=1, seed=trips)
    gemm.run(f"M=700 N=70 K={64 * trips}", sms=2, seed=trips)
    attention.run(f"H=5 SQ=8 SK={64 * trips}", sms=1, seed=trips)


@pytest.mark.parametrize("completion", COMPLETIONS)
def test_no_role_runs_ahead_over_empty_work_tiles(causal, completion):
    causal.run("SQ=400 SK=130", sms=1, completion=completion)
    causal.run("SQ=400 SK=130", sms=2, completion=completion)


@pytest.mark.parametrize("groups", [1, 2, 3, 4])
@pytest.mark.quick_cases(2)
def test_the_register_split_fits_the_pool(twillc, tmp_path, groups):
    options = [f"--groups={groups}", f"--subtiles={groups}", f"-DBM={64 * groups}", "-DBN=64", "-DD=64"]
    report = twillc(
        "run", "examples/attention.yaml", *options, "-DH=1", "-DSQ=70", "-DSK=130", "-o", tmp_path / "k.cu"
    ).stdout
    cuda = (tmp_path / "k.cu").read_text()
    threads = int(re.search(r"__launch_bounds__\((\d+)", cuda)[1])
    asked = [int(count) for count in re.findall(r"tw::(?:take|give)_registers<(\d+)>", cuda)]
    assert threads > 128 * groups
    assert 128 * sum(asked) <= threads * int(re.search(r"(\d+) registers a thread", report)[1])


def test_a_register_operand_is_left_alone_until_its_mma_ends(attention):
    assert "_rs<" in attention.cuda
    attention.run("H=1 SQ=128 SK=384", completion="latest")


def test_a_row_with_no_visible_key_has_no_nan(causal):
    causal.run("G=1 WINDOW=1")
    causal.run("G=1 SQ=200 SK=70 WINDOW=1")


def test_nan_in_padding_does_not_leak(gemm, attention, causal):
    gemm.run("M=70 N=40 K=100", pad=8)
    attention.run("H=2 SQ=70 SK=100", pad=8)
    causal.run("SQ=70 SK=130", pad=24)


@pytest.mark.parametrize("tensor", ["Q", "K", "O", "LSE"])
def test_offsets_do_not_wrap_at_4_gib(causal, tensor):
    causal.run("B=2 G=1 SQ=20 SK=20", far=tensor)


def test_a_small_row_beside_large_tiles_leaves_slots_aligned(build, tmp_path):
    (tmp_path / "k.yaml").write_text(SMALL_ROW)
    with Compiled(build, tmp_path / "k.yaml") as kernel:
        kernel.run(sms=1)


def run_edited(twillc, folder, text, status):
    (folder / "edited.cu").write_text(text)
    sizes = ["-DBN=64", "-DM=128", "-DN=64", "-DK=1280"]
    source = f"--source={folder / 'edited.cu'}"
    done = twillc("run", "examples/gemm.yaml", "--device=emulator", *sizes, source, status=status)
    return done.stdout + done.stderr


def without(method, cuda):
    """Removes every such call on the first ring, and gives that ring's name too."""
    ring = re.search(rf"(\w+)_ring\.{method}\(", cuda)[1]
    return re.sub(rf"\b{ring}_ring\.{method}\(.*;", ";", cuda), ring


@pytest.mark.sanitize
def test_a_debug_build_says_who_waited_for_what(twillc, gemm, tmp_path):
    debug = "#define TWILL_DEBUG\n" + gemm.cuda
    assert "C: ok" in run_edited(twillc, tmp_path, debug, 0)
    edited, ring = without("release", debug)
    report = run_edited(twillc, tmp_path, edited, 1)
    assert re.search(rf"hang: block 0, loader \(warp \d+\) waits for use \d+ of `{ring}` to be empty", report)
    assert re.search(rf"hang: block 0, group 0 \(warp 0\) waits for use \d+ of `{ring}` to be full", report)


@pytest.mark.sanitize
def test_a_race_in_an_edited_source_names_buffer_roles_and_lines(twillc, gemm, tmp_path):
    edited, ring = without("await", gemm.cuda)
    report = run_edited(twillc, tmp_path, edited, 1)
    quoted = " ".join(edited.splitlines()[int(line) - 1] for line in re.findall(r"edited\.cu:(\d+)", report))
    assert re.search(rf"\b{ring}\[\d+\]", report) and "group" in report, report
    assert "wgmma" in quoted, report


def test_a_deadlock_in_an_edited_source_names_barrier_roles_and_lines(twillc, gemm, tmp_path):
    edited, ring = without("release", gemm.cuda)
    report = run_edited(twillc, tmp_path, edited, 1)
    quoted = " ".join(edited.splitlines()[int(line) - 1] for line in re.findall(r"edited\.cu:(\d+)", report))
    assert all(word in report for word in ("deadlock", f"{ring}.empty", "loader", "group")), report
    assert f"{ring}_ring.acquire" in quoted, report
