"""Each kind of fault on Blackwell is reported under every timing, and its mended twin is clean."""

import numpy as np
import pytest
from device import SEEDED, TIMINGS, Device, Launch, Map, kernel_text
from reports import assert_reported, fault_number, run_each

pytestmark = pytest.mark.sanitize

# For each fault, patterns that its report has. Where two consequences race to be found, either will do.
PIPELINE = {
    "ALLOCATION_SYNC": [r"(race on|nothing has written) base\[0\]"],
    "FULL_WAIT": [r"q\[0\]|k\[0\]", r"issuer \(warp 5, lane 0\) reads it with a tcgen05.mma"],
    "EARLY_RELEASE": [r"race on k\[0\]: .* no wait for a commit of the MMA that reads it", "then loader"],
    "SCORES_COMMIT": [r"race on s or p \(column 0 of tensor memory\): no wait for a commit", "then weigher"],
    "SCORES_WAIT": [r"(race on|nothing has written lanes \d+ to \d+ of) s or p", "load_column"],
    "SCORES_FENCE": ["missing tcgen05 fence on s or p .*after_thread_sync", "first issuer", "then weigher"],
    "LOAD_WAIT": ["race on s or p .*no tcgen05.wait::ld", r"store_column\(lanes \+ P"],
    "STORE_WAIT": ["race on s or p .*no tcgen05.wait::st", "reads it as an operand"],
    "WEIGHTS_FENCE_BEFORE": ["missing tcgen05 fence on s or p .*before_thread_sync", "multiply_resident"],
    "WEIGHTS_WAIT": ["race on s or p", "reads it as an operand"],
    "WEIGHTS_FENCE_AFTER": ["missing tcgen05 fence on s or p .*after_thread_sync", "then issuer"],
    "EARLY_FENCE_AFTER": ["missing tcgen05 fence on s or p .*after_thread_sync", "then issuer"],
    "ONE_ARRIVAL": ["race on s or p", "reads it as an operand"],
    "ADDS_TO_NOTHING": [r"read of unwritten memory: .* lanes 0 to 15 of o \(column 16 of tensor memory\)"],
    "RESULT_WAIT": [r"(race|missing tcgen05 fence) on o \(column 16", r"out\[threadIdx.x\]"],
    "LAST_LOAD_WAIT": ["race on o .*no tcgen05.wait::ld", "frees it"],
    "FREE_SYNC": ["race on (o|s or p) ", "frees it"],
    "NOT_FREED": ["early exit: the block exits with 32 columns of tensor memory", r"allocate\(BASE"],
}

UNFINISHED = "no wait for a commit of the MMA that writes it"
SMALL = {
    "product_past_allocation": [r"out of bounds: the address 0x\w+ of tensor memory is in no allocation"],
    "product_between_columns": ["misaligned address: .* a multiple of 4 columns"],
    "product_at_lane_16": ["bad lanes: D, here at 16"],
    "product_of_256_rows": ["bad instruction descriptor .*with M = 256 and N = 16: M is 64 or 128"],
    "product_of_no_columns": ["bad instruction descriptor .*N = 0: N is"],
    "product_of_mixed_types": ["bad instruction descriptor .*both f16 or both bf16"],
    "product_of_unknown_type": ["bad instruction descriptor .*no such types"],
    "product_with_reserved_bit": ["bad instruction descriptor .*reserved bit"],
    "product_with_hopper_descriptor": ["bad matrix descriptor"],
    "product_with_carry_in_descriptor": ["bad matrix descriptor .* overflows 14 bits"],
    "product_past_shared_memory": ["out of bounds: the descriptor"],
    "product_without_proxy_fence": [r"missing proxy fence on data\[0\]", "reads it with a tcgen05.mma"],
    "products_of_two_shapes": [r"race on left \(column 0", UNFINISHED],
    "products_that_overlap": [r"race on left \(column 8", UNFINISHED],
    "product_as_operand": ["race on left", UNFINISHED, "reads it as an operand"],
    "operand_overwritten": [r"race on data\[0\]: .* no wait for a commit of the MMA that reads it"],
    "products_of_two_threads": ["race on left", "first warp 0, lane 0", "then warp 1, lane 0"],
    "commit_by_another_thread": ["race on left", UNFINISHED],
    "commit_twice": [r"phase overrun on ready\[0\]"],
    "commit_to_invalidated_barrier": [
        r"race on ready\[1\]: it is invalidated, and no wait for its last commit"
    ],
    "operand_lanes_differ": ["bad lanes: .* A in tensor memory starts at the same"],
    "half_never_written": ["nothing has written lanes (16|48|80|112) to"],
    "load_after_own_store": [r"race on right \(column 16 of tensor memory\): no tcgen05.wait::st"],
    "lanes_of_another_warp": [
        "bad lanes: the 32 lanes of tensor memory from 0 on are not exactly the warp's"
    ],
    "addresses_differ": ["divergent tcgen05: the lanes of the warp differ"],
    "use_after_free": ["out of bounds: left .* has been freed"],
    "use_before_allocation": ["is in no allocation|nothing orders its allocation before this access"],
    "allocation_of_odd_size": ["bad allocation: 96 columns"],
    "allocations_that_grow": ["bad allocation: 128 columns .* more than the 64"],
    "allocations_that_do_not_fit": ["deadlock", "warp 0 waits for 256 free columns of tensor memory"],
    "allocation_without_permit": ["bad allocation: the block has given up its permit"],
    "wrong_size_freed": ["bad allocation: the block holds no allocation of 32 columns"],
    "pair_allocates_before_start": [r"early access: the block of rank \d may not have started"],
    "pair_whose_peer_has_exited": ["deadlock", "the other block of its pair", "of rank 1 has exited"],
    "pair_sizes_differ": ["bad allocation: the blocks of a pair give (32 and 64|64 and 32) columns"],
    "pair_warps_differ": ["bad allocation: the blocks of a pair use warps (0 and 1|1 and 0)"],
    "pair_offsets_differ": ["bad allocation: .* different offsets"],
    "pair_keeps_one_permit": ["deadlock", "the other block of its pair", "relinquish_alloc_permit"],
    "pair_commits_alone": ["early exit: the block of rank 1", r"commit<2>\(READY\)"],
    "pair_frees_during_product": ["(race on|out of bounds:) left .* of rank 1"],
    "pair_commit_misses_peer": ["deadlock", r"waits for ready\[0\] of rank 1"],
    "pair_commit_mask": ["bad commit: the multicast mask 0x7 does not suit a cluster of 2"],
    "pair_overwrites_operand": [r"race on data\[0\] of rank 1", "reads it with a tcgen05.mma"],
    "pair_load_of_one_block": ["bad copy: its mbarrier must be in the same block as its destination"],
    "pair_exits_during_load": [r"early exit: .* has yet to reach data\[0\] of rank 1"],
    "cancel_after_failure": ["bad try_cancel: the block has already seen a request fail"],
    "cancel_names_no_block": ["bad query_cancel: the request failed"],
    "cancel_read_too_soon": [r"race on response\[0\]: no wait for the response of try_cancel"],
    "cancel_of_other_bytes": ["bad query_cancel: these 16 bytes are no response"],
    "cancel_without_proxy_fence": [r"missing proxy fence on response\[0\]: .* an ordinary read"],
    "pair_exits_during_cancel": ["early exit"],
}
TRIPS = 5


def pipeline_launch(fault):
    random = np.random.default_rng(1)
    q, k = (random.integers(-3, 4, (rows, 64)).astype(np.float16) for rows in (128, 16 * TRIPS))
    maps = [Map("q", "f16", [64, 128], 128), Map("k", "f16", [64, 16], 128)]
    return Launch(
        {"q": q, "k": k, "out": np.zeros((128, 16), np.float32)},
        [*maps, "out", *np.int32([TRIPS, fault_number("tensor_pipeline.cu", fault)])],
        block=(192,),
        shared=20544,
        target="sm_100a",
    )


def small_launch(name, faulty):
    pair = (2,) if name.startswith("pair") else ()
    return Launch(
        {"words": np.zeros((2, 128), np.uint32)},
        ["words", np.int32(faulty), Map("words", "u32", [4, 1])],
        entry=name,
        grid=pair or (1,),
        cluster=pair,
        block=(128,),
        shared=4096,
        target="sm_100a",
    )


@pytest.fixture(scope="module")
def results(build, tmp_path_factory):
    device = Device(build, tmp_path_factory.mktemp("reports"))
    pipeline = {fault: pipeline_launch(fault) for fault in PIPELINE}
    small = {(name, faulty): small_launch(name, faulty) for name in SMALL for faulty in (0, 1)}
    return run_each(device, "tensor_pipeline.cu", pipeline) | run_each(device, "tensor_faults.cu", small)


def test_pipeline_is_clean(device):
    launch, expected = pipeline_launch("NONE"), 0
    for k in launch.buffers["k"].astype(np.float32).reshape(TRIPS, 16, 64):
        expected = 2 * expected + launch.buffers["q"] @ k.T @ k[:, :16].T
    for result in device.run_timings(kernel_text("tensor_pipeline.cu"), launch):
        np.testing.assert_array_equal(result["out"], expected)


@pytest.mark.parametrize("fault", PIPELINE)
def test_pipeline_fault(results, fault):
    assert_reported(results[fault], PIPELINE[fault])


@pytest.mark.parametrize("name", SMALL)
def test_small_fault(results, name):
    assert [result.message for result in results[name, 0]] == [""] * len(TIMINGS)
    assert_reported(results[name, 1], SMALL[name])


def test_pair_needs_a_cluster_of_two(emulator):
    launch = small_launch("pair_sizes_differ", 0)
    launch.cluster = ()
    assert_reported([emulator.run(kernel_text("tensor_faults.cu"), launch)], ["bad pair: .* not 1"])


def test_every_cluster_runs_or_is_cancelled_once(emulator):
    buffers = {"visits": np.zeros(60, np.uint32), "thieves": np.zeros(60, np.uint32)}
    shapes = {"grid": (10, 3, 2), "cluster": (2,), "block": (128,)}
    launch = Launch(buffers, entry="steal", shared=4096, target="sm_100a", **shapes)
    results = emulator.run_all(kernel_text("tensor_faults.cu"), [(launch, seed, SEEDED) for seed in range(8)])
    for result in results:
        assert (result["visits"] == 1).all() and result.progress[-1] == 1
        assert (result["thieves"][1::2] == result["thieves"][::2] + 1).all()
        assert 2 < len(set(result["thieves"])) < 60, "some requests succeed, and some fail early"
    assert len({tuple(result["thieves"]) for result in results}) == len(results)
