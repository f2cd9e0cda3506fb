"""--auto and --dispatch choose for the sizes that they are given."""

import json
import re

import numpy as np
import pytest

GEMM = "examples/gemm.yaml"


def choice(twillc, *words):
    return re.search(r"auto: (.*), predicted", twillc(*words, "--auto", "--emit=json").stderr)[1]


def predicted(twillc, *words):
    return json.loads(twillc("bench", *words, "--predict", "--format=json").stdout)["predicted"]["ms"]


@pytest.mark.sanitize
def test_few_rows_get_short_tiles_and_a_split(twillc, machine):
    sizes = [GEMM, f"--machine={machine}", "-DM=16", "-DN=512", "-DK=8192"]
    chosen = choice(twillc, *sizes)
    assert re.search(r"-D BM=(8|16) ", chosen) and "--split=" in chosen
    assert predicted(twillc, *sizes, *chosen.split()) == predicted(twillc, *sizes, "--auto")
    assert predicted(twillc, *sizes, "--auto") < predicted(twillc, *sizes) / 3


def test_it_is_never_slower_than_the_files_own_params(twillc):
    """Only a late split fits these, with other options than the usual ones."""
    sizes = ["examples/attention_backward.yaml", "--machine=b200", "-DH=148", "-DSQ=4096", "-DSK=1024"]
    assert predicted(twillc, *sizes, "--auto") <= predicted(twillc, *sizes)


def test_long_attention_on_hopper_keeps_two_groups(twillc):
    """Three have no registers for an MMA to run beside their own softmax, and replay no faster."""
    sizes = ["examples/attention.yaml", "-DB=4", "-DH=16", "-DSQ=8192", "-DSK=8192"]
    assert choice(twillc, *sizes) == "-D BN=128 -D BM=128"


def test_what_the_user_sets_stays(twillc):
    chosen = choice(twillc, GEMM, "-DM=16", "-DN=512", "-DK=8192", "-DBN=64", "--split=2")
    assert "BM=" in chosen and "BN=" not in chosen and "--split" not in chosen


@pytest.mark.parametrize("sizes", ["-DM=4096 -DN=4096 -DK=4096", "-DM=384 -DN=7168 -DK=2048"])
@pytest.mark.quick_cases(1)
def test_it_is_as_good_as_tuning(twillc, sizes):
    ranking = twillc("tune", GEMM, *sizes.split(), "-DBK=64", "--top=1", "--format=json").stdout
    times = [candidate.get("predicted_ms") for candidate in json.loads(ranking)["candidates"]]
    assert predicted(twillc, GEMM, *sizes.split(), "-DBK=64", "--auto") <= min(filter(None, times)) * 1.03


def test_what_it_chooses_is_right(twillc, machine):
    done = twillc(
        "run", GEMM, f"--machine={machine}", "--auto", "-DM=5", "-DN=72", "-DK=2000", "--draws=normal"
    )
    assert "--split=" in done.stderr


@pytest.mark.sanitize
@pytest.mark.parametrize(
    "words, message",
    [
        (f"{GEMM} --dispatch Q=1,2", "gemm has no size 'Q'"),
        (f"{GEMM} --dispatch M=64,16", "rising values"),
        (f"{GEMM} --dispatch M", "rising values"),
        (f"{GEMM} --dispatch M=1,2 --ii=5", "takes no --schedule, --ii"),
        (f"{GEMM} --in A=a.npy", "reads --in only for --auto"),
        ("examples/graphs/figure1.yaml --auto", "only to kernel files"),
    ],
)
def test_bad_requests_are_refused(twillc, words, message):
    assert message in twillc(*words.split(), status=2).stderr


def test_a_compilation_chooses_for_the_tables_that_it_is_given(twillc, tmp_path):
    def is_split(length):
        np.save(tmp_path / "length.npy", np.array([length], np.int32))
        sizes = ["-DB=1", "-DS=16384", "-DBH=64", "-DBN=64", f"--in=LENGTH={tmp_path}/length.npy"]
        return "--split" in twillc("examples/mla_decode.yaml", *sizes, "--auto", "--emit=json").stderr

    assert is_split(16384) and not is_split(64)


def test_accumulators_that_the_assembler_must_spill_are_passed_over(twillc, tmp_path):
    np.save(tmp_path / "count.npy", np.array([4096], np.int32))
    sizes = ["-DE=1", "-DT=4096", "-DI=4096", "-DK=4096", "-DBN=128", "-DBK=128"]
    words = [*sizes, f"--in=COUNT={tmp_path}/count.npy", "--auto", "-o", tmp_path / "kernel.cubin"]
    summary = twillc("examples/experts/moe_up.yaml", *words).stderr
    assert re.search(r"-D BM=(64|128),", summary) and "spill stores" not in summary


def test_dispatched_kernels_have_their_counters_at_the_same_places(twillc):
    """They share a workspace, where one kernel's parts must not lie on the other's counters."""
    words = ["examples/gemm.yaml", "-DN=512", "-DK=16384", "--join=last"]

    def strides(*options):
        return re.findall(r"tw::arrives_last<.* \* (\d+)LL", twillc(*words, *options).stdout)

    alone = strides("--auto", "-DM=16") + strides("--auto", "-DM=128")
    assert len(set(alone)) == 2
    assert strides("--dispatch", "M=16,128") == [max(alone, key=int)] * 2


def test_rows_that_l2_cannot_hold_for_their_second_pass_are_split(twillc):
    def choice(columns):
        words = ["examples/rows/rmsnorm.yaml", "-DM=16384", f"-DN={columns}", "--auto"]
        return twillc(*words).stderr.splitlines()[0]

    assert "--split=4 --join=cluster" in choice(128256)
    assert "--split" not in choice(40960)


def test_one_long_sequence_in_a_batch_is_split_as_far_as_pays(twillc, tmp_path):
    np.save(tmp_path / "length.npy", np.array([65536] + [1024] * 31, np.int32))
    np.save(tmp_path / "table.npy", np.zeros((32, 1024), np.int32))
    words = ["examples/attention_paged.yaml", "-DB=32", "-DHK=8", "-DPAGES=1520", "-DMOST_PAGES=1024"]
    words += [f"--in=LENGTH={tmp_path}/length.npy", f"--in=TABLE={tmp_path}/table.npy"]
    by_hand = min(predicted(twillc, *words, f"--split={runs}") for runs in (1, 2, 4, 8, 12, 16))
    assert predicted(twillc, *words, "--auto") <= 1.03 * by_hand


def test_only_a_last_wave_that_is_nearly_empty_is_streamed(twillc):
    def words(rows):
        return [GEMM, f"-DM={rows}", "-DN=4096", "-DK=4096", "-DBM=128", "-DBN=256"]

    assert "--join=stream" in choice(twillc, *words(4352))
    assert "--split" not in choice(twillc, *words(4224))
    assert 4352 / 4224 < predicted(twillc, *words(4352), "--auto") / predicted(twillc, *words(4224)) < 1.12


def test_blocks_share_an_sm_even_where_one_wave_would_hold_all_work_tiles(twillc, tmp_path):
    np.save(tmp_path / "length.npy", np.full(16, 16384, np.int32))
    np.save(tmp_path / "table.npy", np.zeros((16, 256), np.int32))
    words = ["examples/attention_paged.yaml", "--machine=b200", "-DB=16", "-DHK=8", "-DD=64", "-DPAGES=4096"]
    words += ["-DMOST_PAGES=256", f"--in=LENGTH={tmp_path}/length.npy", f"--in=TABLE={tmp_path}/table.npy"]
    assert re.search("--split=.* --blocks=", choice(twillc, *words))
    assert predicted(twillc, *words, "--auto") < 0.9 * predicted(twillc, *words, "--auto", "--blocks=1")
