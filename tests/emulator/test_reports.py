"""Each kind of fault is reported, with names and lines, under every timing; its mended twin is clean."""

import re

import numpy as np
import pytest
from device import EARLIEST, LATEST, TIMINGS, Device, Launch, Map, kernel_text
from reports import assert_reported, fault_number, run_each

pytestmark = pytest.mark.sanitize

# For each fault of pipeline.cu, patterns that its report has. Where two consequences of a fault race to be
# found first, either will do.
PIPELINE = {
    "INIT_SYNC": [r"uninitialised mbarrier: (full|empty)\[0\]|race on full\[0\]: nothing orders its init"],
    "EMPTY_WAIT": [r"phase overrun on full\[0\]", "loader", r"expect\(FULL"],
    "EXPECT": ["deadlock", r"compute0 \(warps 4-7\) waits for full\[0\]", "no thread has ever arrived"],
    "TOO_MANY_BYTES": ["deadlock", "wrong byte count: 17936 bytes are expected, and copies of 17920"],
    "TOO_FEW_BYTES": ["wrong byte count", r"full\[[01]\]"],
    "FULL_WAIT": [r"a\[0\]", "compute0", r"mma\(d, describe"],
    "WRONG_PARITY": [r"a\[0\]|phase overrun on full|deadlock", "compute0"],
    "FIRST_MMA_FENCE": ["missing wgmma.fence: none lies before the first wgmma", "compute0"],
    "LATER_MMA_FENCE": ["missing wgmma.fence: none lies between", r"d\[i\] \+=", r"mma\(d, describe"],
    "MMA_COMMIT": ["accumulator in flight", r"mma\(d, describe", r"d\[i\] \+="],
    "MMA_WAIT": ["accumulator in flight", r"compute\d \(warps"],
    "EARLY_RELEASE": [r"race on a\[0\]", "no wgmma.wait_group", r"then loader \(warp 0, lane 0\) writes"],
    "WARP_SYNC": [r"race on bias\[0\]: nothing orders this write after the read", r"load_bytes\(BIAS"],
    "READ_FENCE": [r"missing proxy fence on bias\[0\]: .* an ordinary read", r"load_bytes\(BIAS"],
    "RELEASE": ["deadlock", r"loader \(warp 0, lane 0\) waits for empty\[0\]", "with 4 of 8 arrivals"],
    "TURN_WAIT": [r"phase overrun on turn\d", "bar_arrive"],
    "TURN_PASS": ["deadlock", r"compute1 \(warps 8-11\) waits at turn1", "has 128 of 256 threads"],
    "STORE_WAIT": [r"race on staging\[\d\]", "no wait for the copy that reads it", r"store_box\(out"],
    "REUSE_SYNC": [r"race on staging\[\d\]", r"at<float>\(STAGING"],
    "PROXY_FENCE": [r"missing proxy fence on staging\[\d\]", r"at<float>\(STAGING", r"store_box\(out"],
    "STORE_SYNC": [r"(race on|nothing has written) staging\[\d\]", r"store_box\(out"],
    "STORE_COMMIT": [r"race on staging\[\d\]"],
    "LAST_STORE_WAIT": [r"early exit: .* still reads staging\[0\]", r"store_box\(out"],
    "TOO_MANY_REGISTERS": ["deadlock", "asks setmaxnreg for 240 registers a thread, beyond the block's pool"],
    "KEPT_REGISTERS": ["deadlock", "it has 168, and 0 more are free"],
}

SMALL = {
    "read_after_write": [r"(race on|nothing has written) data\[0\]", r"= at\(4 \* \(threadIdx.x \^ 32"],
    "write_after_read": [r"race on data\[0\]: nothing orders this (write|read) after the"],
    "two_writes": [r"race on data\[0\]: nothing orders the two writes", r"lane 0 writes", r"lane 1 writes"],
    "lanes_of_a_warp": [r"race on data\[0\]: nothing orders this read after the write"],
    "atomics": [r"race on data\[0\]", "updates it"],
    "flag": [r"race on data\[0\]", r"at\(DATA \+ 4\) = 7"],
    "unwritten_shared": [r"nothing has written data\[1\] \(byte 1044\)", "warp 0, lane 4 reads it"],
    "unwritten_register": ["use of an unwritten register", r"value \* 3"],
    "shuffle_from_absent_lane": ["use of an unwritten register", "lanes 0x0000ffff"],
    "shared_bounds": [r"out of bounds: 4 bytes at offset \d+ of dynamic shared memory, which has 4096"],
    "global_bounds": ["out of bounds: 4 bytes at offset -4 of `words`, which has 1024"],
    "local_bounds": ["out of bounds: 4 bytes at offset 400 of local memory"],
    "misaligned": ["misaligned address: this access to words is 4 bytes past a multiple of 16"],
    "two_blocks": ["race on `words`: block number 0 has also stored to byte 0", r"in block \(1, 0, 0\)"],
    "global_exchange": [
        "race on `words`: no synchronisation with the thread that writes",
        "then .* reads it",
    ],
    "global_bytes": [
        "race on `words`",
        r"first warp \d, lane \d+ writes it",
        r"then warp \d, lane \d+ writes it",
    ],
    "global_same_value": ["race on `words`: .* byte 0 "],
    "global_flag": ["race on `words`: .* byte 4 ", r"words\[1\] = 7"],
    "global_stored_twice": [r"race on `words`: no cp.async.bulk.wait_group \(without .read\)"],
    "trap": ["trap", "thread -3 gives up: sorry  1.50 10000000000%\n"],
    "bounded_poll": ["deadlock", r"waits for ready\[0\]", "with 1 of 2 arrivals", "warp 1 has arrived"],
    "timed_poll": ["deadlock", r"waits for ready\[0\]", "two seconds have passed"],
    "lanes_wait_apart": [r"lane 0 waits for ready\[0\]", r"lane 1 waits for ready\[1\]", "for other lanes"],
    "barrier_in_a_branch": ["deadlock", "warp 0 waits at named barrier 5", "warp 1 waits at named barrier 0"],
    "barrier_count": ["bad barrier: number 1, for 48 threads"],
    "second_arrival": ["phase overrun on named barrier 1", r"bar_arrive\(1, 64\)"],
    "two_phases_ahead": [r"phase overrun on ready\[0\]: phase 1 may complete|deadlock"],
    "wait_passes_too_soon": [r"phase overrun on ready\[0\]", "could pass too soon"],
    "barrier_reused": [r"live mbarrier: the bytes of ready\[0\]"],
    "barrier_without_arrivals": [r"bad mbarrier count: ready\[0\]"],
    "exit_during_load": ["early exit", r"no thread waits for it on ready\[0\]"],
    "refill_without_proxy_fence": [r"missing proxy fence on data\[0\]: .* an ordinary read", "ldmatrix"],
    "thread_copy": [r"race on data\[0\]: no wait for the copy", "writes it with cp.async"],
    "thread_copy_with_barrier": [r"(race on|nothing has written) data\[0\]"],
    "thread_copies_signalled_by_one_lane": [r"phase overrun on ready\[0\]", "lane 1's cp.async"],
    "mma_without_proxy_fence": [r"missing proxy fence on data\[0\]", "warp 2, lane 8 writes it"],
    "mma_operand_overwritten": ["register operand in flight", "add.u32"],
    "mma_groups": ["accumulator in flight", "reads the register"],
    "exit_during_mma": ["early exit: a thread exits while its wgmma is in flight"],
    "mma_descriptors_differ": ["divergent wgmma: .* the descriptor of B"],
    "mma_out_of_bounds": ["out of bounds: the descriptor"],
    "registers_wrong_way": ["bad setmaxnreg: it cannot decrease from 24 registers to 32"],
    "registers_for_printf": ["bad call: printf needs 32 registers, and setmaxnreg has left this warp 24"],
    "cluster_arrival_without_wait": ["early exit: .* arrival at the cluster barrier", "of rank 1 arrives"],
    "cluster_global": ["race on `words`: no synchronisation", "rank 0", "rank 1"],
    "cluster_init": [r"race on ready\[0\] of rank \d: nothing orders its initialisation"],
    "cluster_race": [r"(race on|nothing has written) data\[0\] of rank"],
    "cluster_start": [r"early access: the block of rank \d may not have started"],
    "cluster_exit": ["early exit: the block of rank 1", r"arrive_at\(READY, 1\)"],
    "cluster_multicast": [r"race on data\[0\] of rank 1"],
    "cluster_scope": [r"narrow scope on data\[0\] of rank \d: .* no .release.cluster", "ld.shared::cluster"],
    "grid_wait_too_late": ["early access to `words`: no griddepcontrol.wait is ordered before it"],
    "grid_wait_and_constant_load": ["early access to `words`: ld.global.nc"],
    "fault_in_body": [r"executes\n    kernel.cu:\d+: arrive\(READY \+ 16 \* faulty\);\n      in .*mbarrier"],
}


def pipeline_launch(fault, tiles=2, trips=3):
    random = np.random.default_rng(1)
    a, b = (random.integers(-3, 4, (rows, 64 * trips)).astype(np.float16) for rows in (128 * tiles, 8))
    bias = random.integers(-9, 9, (trips, 128)).astype(np.float32)
    maps = [Map("a", "f16", [64, 128], 128), Map("b", "f16", [64, 8], 128), Map("out", "f32", [8, 64])]
    return Launch(
        {"a": a, "b": b, "bias": bias, "out": np.zeros((128 * tiles, 8), np.float32)},
        [*maps, "bias", *np.int32([tiles, trips, fault_number("pipeline.cu", fault)])],
        block=(384,),
        shared=40000,
    )


def pipeline_result(launch):
    a, b, bias = (launch.buffers[name].astype(np.float32) for name in ("a", "b", "bias"))
    return a @ b.T + np.tile(bias.sum(0), len(a) // 128)[:, None]


def small_launch(name, faulty):
    clustered = name.startswith("cluster")
    return Launch(
        {"words": np.zeros(256, np.uint32)},
        ["words", np.int32(faulty)],
        entry=name,
        grid=(2 if clustered or name == "two_blocks" else 1,),
        cluster=(2,) if clustered else (),
        block=(128 if "mma" in name or name.startswith("registers") else 64,),
        shared=4096,
    )


@pytest.fixture(scope="module")
def results(build, tmp_path_factory):
    device = Device(build, tmp_path_factory.mktemp("reports"))
    pipeline = {fault: pipeline_launch(fault) for fault in ["NONE", "SINGLE_POLL", *PIPELINE]}
    small = {(name, faulty): small_launch(name, faulty) for name in SMALL for faulty in (0, 1)}
    return run_each(device, "pipeline.cu", pipeline) | run_each(device, "faults.cu", small)


def test_pipeline_is_clean(results):
    for result in results["NONE"]:
        np.testing.assert_array_equal(result["out"], pipeline_result(pipeline_launch("NONE")))


@pytest.mark.parametrize("fault", PIPELINE)
def test_pipeline_fault(results, fault):
    assert_reported(results[fault], PIPELINE[fault])


def test_poll_outside_a_loop_fails_when_the_copy_is_late(results):
    late = [
        result for result, (_, mode) in zip(results["SINGLE_POLL"], TIMINGS, strict=True) if mode == LATEST
    ]
    assert_reported(late, [r"a\[0\]"])


@pytest.mark.parametrize("name", SMALL)
def test_small_fault(results, name):
    assert [result.message for result in results[name, 0]] == [""] * len(TIMINGS)
    assert_reported(results[name, 1], SMALL[name])


@pytest.mark.parametrize("adds", [0, 1])
def test_store_overruns_a_row_that_ends_inside_a_chunk(emulator, adds):
    """The last row's overrun leaves the allocation, unless the rows are whole chunks."""

    def launch(columns):
        buffers = {"image": np.ones(8192, np.float32), "tensor": np.zeros(8 + columns, np.float32)}
        box = Map("tensor", "f32", [8, 2], extents=[columns, 2], strides=[32])
        return Launch(buffers, ["image", box, *np.int32([0, 0, 0, adds])], entry="tma_store", shared=32776)

    whole, ragged = emulator.run_all(kernel_text("probes.cu"), [(launch(n), 1, LATEST) for n in (4, 3)])
    assert list(whole["tensor"]) == [1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1]
    assert_reported([ragged], [r"out of bounds: \d+ bytes at offset (32|44) of `tensor`, which has 44"])


def test_endless_loop(emulator):
    runs = [(small_launch("endless_loop", faulty), 1, LATEST) for faulty in (0, 1)]
    ends, endless = emulator.run_all(kernel_text("faults.cu"), runs)
    assert ends.status == 0
    assert_reported([endless], ["endless loop", "is running"])


def test_report_quotes_the_kernel_line_and_then_the_wrapper(results):
    lines = kernel_text("pipeline.cu").splitlines()
    quoted = re.findall(r"\n    (  in )?kernel\.cu:(\d+): (.*)", results["PROXY_FENCE"][0].message)
    assert [bool(inlined) for inlined, _, _ in quoted] == [False, False, True]
    assert all(lines[int(number) - 1].strip() == text for _, number, text in quoted)


def test_names_survive_other_line_ends_and_fall_back_to_offsets(emulator):
    text, launch = kernel_text("pipeline.cu"), pipeline_launch("RELEASE")
    assert (
        "loader (warp 0, lane 0) waits for empty[0]\n"
        in emulator.run(text.replace("\n", "\r\n"), launch).message
    )
    assert (
        "warp 0, lane 0 waits for the mbarrier at offset 39952"
        in emulator.run(text.replace("@", ""), launch).message
    )


def test_unchecked_run_shows_what_late_completion_does(emulator):
    """With the checks off, an accumulator read in flight is right if the wgmma is early, else wrong."""
    launch = pipeline_launch("MMA_WAIT", tiles=1, trips=1)
    text = kernel_text("pipeline.cu").replace("pin(d);", "")
    early, late = emulator.run_all(text, [(launch, 1, EARLIEST), (launch, 1, LATEST)], unchecked=True)
    np.testing.assert_array_equal(early["out"], pipeline_result(launch))
    assert not np.array_equal(late["out"], pipeline_result(launch))


def test_seed_decides_the_interleaving(emulator):
    text = 'extern "C" __global__ void kernel(int *order) { order[1 + atomicAdd(order, 1)] = threadIdx.x; }'
    launch = Launch({"order": np.zeros(257, np.int32)}, block=(256,))
    first, again, other = emulator.run_all(text, [(launch, seed, EARLIEST) for seed in (1, 1, 2)])
    assert sorted(first["order"][1:]) == list(range(256))
    assert list(first["order"]) == list(again["order"]) != list(other["order"])


def test_bank_conflicts_are_counted_by_line(emulator):
    text = """extern "C" __global__ void kernel() {
        extern __shared__ volatile int words[];
        words[threadIdx.x] = 1;
        words[32 + 32 * threadIdx.x] = 1;
        words[2048 + 2 * threadIdx.x] = words[threadIdx.x / 32];
        ((volatile long long *)words)[2048 + threadIdx.x] = 1;
    }"""
    result = emulator.run(text.replace("= 1;", "= 1; __syncwarp();"), Launch(shared=20000))
    assert result.banks == [[3, 1, 0], [4, 32, 31], [5, 1, 0], [5, 2, 1], [6, 2, 0]]
