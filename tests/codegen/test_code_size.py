"""What keeps a kernel within the instruction cache: groups that share their code, and little unrolling."""

import json
import re

import pytest

SHARING = [
    ("attention", [], 2, 2),
    ("attention", ["-DD=64"], 4, 2),
    ("attention_causal", [], 2, 2),
    ("attention_softcap", [], 2, 2),
    ("attention_fp8", [], 2, 2),
    ("attention_bias", [], 3, 2),
    ("gemm", [], 2, 1),
    ("gemm_fp8_blockwise", [], 2, 1),
]


@pytest.fixture
def plan(twillc):
    return lambda example, *options: twillc(f"examples/{example}.yaml", "--dump=launch", *options).stdout


@pytest.mark.parametrize("example, options, hopper, blackwell", SHARING)
def test_like_groups_share_their_code(plan, machine, example, options, hopper, blackwell):
    found = re.search(
        r"the first (\d) groups share their code", plan(example, *options, f"--machine={machine}")
    )
    assert (int(found[1]) if found else 1) == {"h100": hopper, "b200": blackwell}[machine]


def test_groups_with_rings_of_their_own_move_the_first_ones(twillc):
    cuda = twillc("examples/attention.yaml", "--machine=b200").stdout
    assert "s_mma_0_ring.moved(" in cuda and "s_mma_1_ring.moved(" not in cuda


@pytest.mark.parametrize(
    "example, options",
    [
        ("attention_sinks", []),
        ("rows/rmsnorm", []),
        ("rows/layernorm", ["-DBM=8", "-DN=4096"]),
        # Its last sub-tile is short, and it stores a single value.
        ("rows/cross_entropy", ["-DBM=1", "-DN=32000"]),
    ],
)
def test_groups_that_could_differ_share_their_code_too(plan, example, options):
    dump = plan(example, *options)
    groups = len(re.findall(r"^group \d", dump, re.MULTILINE))
    assert groups > 1 and f"the first {groups} groups share their code" in dump


def test_sharing_costs_more_than_3_percent_only_where_the_loop_would_outgrow_the_cache(twillc):
    def summary(*options):
        return twillc("examples/precision/gemm_nvfp4.yaml", "-DBK=256", *options).stderr

    taken, least = map(int, re.search(r"ii (\d+) .* taken before the least, (\d+),", summary()).groups())
    assert taken > 1.04 * least
    assert re.search(rf"ii {least} in \d stages, optimal", summary("--set=machine.costs.code_cache_kib=256"))


def test_a_split_with_a_larger_ii_wins_if_only_its_loop_fits_the_cache(twillc):
    def groups(*options):
        summary = twillc("examples/rows/cross_entropy.yaml", "-DBM=1", "-DN=32000", *options).stderr
        assert "outgrows" not in summary
        return len(re.findall(r"\d has \d+ ops", summary))

    assert groups() == 4 > groups("--set=machine.costs.code_cache_kib=256")


def test_all_roles_together_are_unrolled_as_far_as_the_cache_holds(plan):
    assert "unrolled by 2" in plan("attention")
    assert "unrolled by" not in plan("attention", "--set=machine.costs.code_cache_kib=16")


def test_a_loop_that_outgrows_the_cache_is_predicted_and_replayed_slower(twillc):
    words = ["examples/attention.yaml", "-DB=1", "-DH=1", "-DSQ=128", "-DSK=2048", "--format=json"]
    small = "--set=machine.costs.code_cache_kib=2"

    def trips(*options):
        predicted = twillc("bench", *words, "--predict", *options)
        assert ("outgrows the instruction cache" in predicted.stderr) == (small in options)
        simulated = json.loads(twillc("replay", *words, *options).stdout)["simulated"]
        group = next(role for role in simulated["roles"] if role["name"] == "group 0")
        return json.loads(predicted.stdout)["predicted"]["trip_cycles"], group["cycles"].get(
            "instruction cache", 0
        )

    (usual, usual_stalls), (slower, stalls) = trips(), trips(small)
    assert slower > 1.05 * usual and stalls > 10000 > 10 * usual_stalls
