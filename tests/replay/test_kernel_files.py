"""The replay of our own kernels, of which the trips and the work tiles are known."""

import json
import re
import subprocess
from xml.etree import ElementTree

import pytest

GEMM = ["examples/gemm.yaml", "-DM=768", "-DN=256", "-DK=2560", "--sms=2"]
CAUSAL = ["examples/attention_causal.yaml", "-DD=64", "-DBN=128", "-DG=1", "-DSQ=640", "-DSK=640", "--sms=1"]


@pytest.mark.sanitize
def test_gemm_runs_near_the_rate_of_the_tensor_cores(simulated, machine):
    found = simulated(*GEMM, f"--machine={machine}")
    trip = {"h100": 1024, "b200": 512}[machine]
    assert (found["work_tiles"], found["mma_cycles"]) == (3, 3 * 40 * trip)
    assert found["trip_cycles"] == pytest.approx(trip, rel=0.03)
    assert (found["data_branches"], found["unknown_opcodes"]) == (0, [])
    for role in found["roles"]:
        assert 0.8 * found["cycles"] < sum(role["cycles"].values()) <= found["cycles"]


def test_one_warp_gathers_128_rows_as_fast_as_l2_gives_them(simulated):
    found = simulated("examples/experts/moe_up.yaml", "-DE=1", "-DK=2560", "--sms=1")
    assert found["trip_cycles"] == pytest.approx((128 + 256) * 64 * 2 / 46, rel=0.03)


def test_uniform_predicates_that_are_kept_in_a_register_stay_known(simulated):
    """With one of them unknown, the loader seems to copy each row by itself."""
    found = simulated("examples/training/rmsnorm_backward.yaml", "-DM=32", "--sms=1")
    assert (found["data_branches"], found["unknown_opcodes"]) == (0, [])


@pytest.mark.slow
def test_a_long_epilogue_does_not_lengthen_the_trip(simulated, root, tmp_path):
    """The loader waits for it inside its loop, and so seems slower than the groups."""
    text = (root / GEMM[0]).read_text().replace("j * BN], acc)", "j * BN], erf(erf(erf(acc))))")
    (path := tmp_path / "gemm.yaml").write_text(text)
    found = simulated(path, "-DM=1024", "-DN=256", "-DK=2048", "--sms=2")
    assert found["trip_cycles"] == pytest.approx(1024, rel=0.05)


NEAREST = """
name: knn
params: {BM: 128, BN: 128, D: 128, K: 4}
sizes: {M: 130, N: 300}
tensors:
  A: {type: f16, shape: [M, D], tile: [BM, D]}
  B: {type: f16, shape: [N, D], tile: [BN, D]}
  T: {type: f32, shape: [M, K], tile: [BM, K]}
grid: {i: "cdiv(M, BM)"}
before:
  a: load(A[i * BM, 0])
loop:
  index: j
  to: cdiv(N, BN)
  init: {best: "rows(BM) * 0 + cols(K) * 0 - inf"}
  ops:
    s: mma(a, load(B[j * BN, 0]).T)
    best: rowtopk(hcat(prev(best), rowtopk(s, K)), K)
after:
  out: store(T[i * BM, 0], best)
"""


@pytest.mark.slow
def test_a_loop_goes_on_whose_predicate_shares_a_register_with_tests_of_data(simulated, tmp_path):
    (path := tmp_path / "knn.yaml").write_text(NEAREST)
    assert simulated(path, "--machine=b200", "-DM=128", "-DN=1024")["finished"]


def test_a_slow_l2_shows_in_the_trip_and_in_the_stalls(simulated):
    found = simulated(*GEMM, "--cluster=1", "--set=machine.bandwidth.l2=12")
    assert found["trip_cycles"] == pytest.approx((128 + 256) * 64 * 2 / 12, rel=0.03)
    group = next(role for role in found["roles"] if role["name"] == "group 0")
    assert group["stalls"][0]["cause"] == "mbarrier"


@pytest.mark.parametrize("tiles", ["steal", "planned"])
@pytest.mark.quick_cases(1)
def test_every_work_tile_reaches_the_only_block(simulated, machine, tiles):
    found = simulated(*CAUSAL, "-DBM=128", f"--machine={machine}", f"--tiles={tiles}")
    assert found["mma_cycles"] == sum(range(1, 6)) * {"h100": 1024, "b200": 512}[machine]
    assert found["finished"]


def test_the_report_and_the_timelines(twillc):
    report = twillc("replay", *GEMM)
    assert "simulated" in report.stdout and re.search(r"a trip: \d+ cycles.*; ii is 1024", report.stdout)
    assert "loader (warp 8)" in report.stdout and "no spills" in report.stderr
    picture = ElementTree.fromstring(twillc("replay", *GEMM, "--emit=svg").stdout)
    assert {"group 0 (warps 0-3)", "tensor cores"} <= {element.text for element in picture.iter()}
    events = json.loads(twillc("replay", *GEMM, "--emit=trace").stdout)["traceEvents"]
    cores = next(event["tid"] for event in events if event.get("args") == {"name": "tensor cores"})
    assert (
        sum(event["dur"] for event in events if event["ph"] == "X" and event["tid"] == cores) == 3 * 40 * 1024
    )


def test_the_listing_accounts_for_a_whole_iteration(twillc, tmp_path):
    listing = twillc("replay", *GEMM, "--emit=listing").stdout
    group = next(part for part in listing.split("\n\n") if part.startswith("group 0"))
    lines = group.splitlines()[2:]
    steps = sum("HGMMA" in line for line in lines)
    assert int(lines[-1].split()[0]) == pytest.approx(steps * 1024 / 4, rel=0.1)
    assert any("mma result" in line for line in lines)
    twillc("replay", *GEMM, "-o", tmp_path / "report.txt")
    assert "a trip:" in (tmp_path / "report.txt").read_text()


def test_blackwell_releases_its_scores_before_it_works_on_them(twillc, tmp_path):
    """Left alone, ptxas sinks that signal below the maxima, and the next MMA starts late."""
    twillc("examples/attention.yaml", "--machine=b200", "-DBM=256", "-o", tmp_path / "k.cubin")
    listing = subprocess.run(["nvdisasm", "-c", tmp_path / "k.cubin"], capture_output=True, text=True).stdout
    letters = {"LDTM": "l", "SYNCS.ARRIVE": "s", "FMNMX3": "m"}
    order = "".join(letters[name] for name in re.findall("|".join(letters), listing))
    assert order.count("lsm") >= 2 and "lm" not in order


LOADED_BY_THREADS = {
    "gathered rows": "examples/experts/moe_up.yaml -DE=1 -DT=128 -DK=2048",
    "gathered keys": "examples/decoding/attention_gathered_keys.yaml -DT=1 -DTOPK=2048",
}


@pytest.mark.parametrize("words", LOADED_BY_THREADS.values(), ids=LOADED_BY_THREADS)
@pytest.mark.quick_cases(1)
def test_loads_by_threads_take_about_as_long_as_the_model_has_it(twillc, words):
    found = json.loads(twillc("replay", *words.split(), "--format=json").stdout)
    assert found["simulated"]["trip_cycles"] == pytest.approx(found["ii"], rel=0.25)


NARROW = """
name: narrow
params: {W: 12}
sizes: {N: 32}
tensors:
  X: {type: f16, shape: [N, 128, W], tile: [128, W]}
  Y: {type: f32, shape: [128, W], tile: [128, W]}
loop: {index: j, to: N, init: {s: 0}, ops: {s: "prev(s) + load(X[j, 0, 0])"}}
after: {out: "store(Y[0, 0], s)"}
"""


@pytest.mark.parametrize("kind, width", [("f16", 2), ("f16", 12), ("f32", 3), ("f32", 33)])
def test_the_loader_does_not_wait_for_words(twillc, kind, width):
    """Else each four loads of a lane would take some 300 cycles."""
    kernel = NARROW.replace("f16", kind)
    found = json.loads(twillc("replay", "-", f"-DW={width}", "--format=json", stdin=kernel).stdout)
    assert found["ii"] < 300 + 200 * width
    assert found["simulated"]["trip_cycles"] < 300 + 200 * width


def test_threads_do_not_copy_the_padding_of_a_narrow_tile(twillc):
    """Both tiles have slots of 16 columns."""
    narrow, wide = (
        json.loads(twillc("replay", "-", f"-DW={width}", "--format=json", stdin=NARROW).stdout)
        for width in (3, 13)
    )
    assert wide["simulated"]["trip_cycles"] == pytest.approx(wide["ii"], rel=0.1)
    assert narrow["simulated"]["trip_cycles"] < wide["simulated"]["trip_cycles"] / 2


@pytest.mark.parametrize(
    "example, takes_turns",
    [("attention", True), ("gemm_fp8_blockwise", False), ("training/attention_dropout", False)],
)
def test_turns_only_keep_runs_of_mmas_together_on_busy_tensor_cores(twillc, example, takes_turns):
    assert ("take turn" in twillc(f"examples/{example}.yaml", "--emit=listing").stdout) == takes_turns


@pytest.mark.ci
def test_groups_whose_mmas_share_registers_leave_no_gap_on_the_tensor_cores(twillc):
    words = ["examples/attention.yaml", "-DBM=192", "-DSQ=192", "-DH=1", "-DSK=4096", "--format=json"]
    found = json.loads(twillc("replay", *words).stdout)
    assert found["simulated"]["trip_cycles"] < 1.04 * found["ii"]
