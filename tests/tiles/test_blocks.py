"""Several blocks on each SM: they fit there, stay right, and hide one another's latencies."""

import json
import re

import pytest
from random_kernel import WHOLE_LANGUAGE, random_kernel

COMBINE = "examples/decoding/decode_combine.yaml"
KERNELS = [
    f"{COMBINE} -DR=50 --blocks=4",
    "examples/rows/rmsnorm.yaml -DM=30 --blocks=4 --tiles=planned",
    "examples/gemm.yaml -DBM=64 -DBN=64 -DM=300 --blocks=4 --split=3",
    "examples/gemm.yaml -DBN=64 -DM=300 --blocks=2",
    "examples/attention_causal.yaml -DD=64 -DBM=64 -DBN=64 --blocks=2",
]
SM_SHARED_BYTES, RESERVED_BYTES, SCHEDULER_REGISTERS = 228 * 1024, 1024, 16384


def blocks_of(words):
    return int(re.search(r"--blocks=(\d)", words)[1])


@pytest.mark.parametrize("words", KERNELS)
@pytest.mark.quick_cases(3)
def test_a_kernel_is_right(twillc, machine, words):
    assert ": ok" in twillc("run", *words.split(), f"--machine={machine}", "--sms=2", "--draws=normal").stdout


@pytest.mark.parametrize("words", KERNELS)
def test_the_blocks_fit_on_one_sm(twillc, machine, words):
    given, blocks = [*words.split(), f"--machine={machine}"], blocks_of(words)
    listing = twillc(*given, "--emit=listing").stdout
    threads, shared = map(int, re.search(r"(\d+) threads, (\d+) bytes of shared", listing).groups())
    assert blocks * (shared + RESERVED_BYTES) <= SM_SHARED_BYTES
    cuda = twillc(*given).stdout
    assert f"__launch_bounds__({threads}, {blocks})" in cuda
    assert re.search(rf"size_grid\(grid, .*, {blocks}\);", cuda)
    if "tcgen05.alloc" in cuda:
        assert f"tw::allocate_tensor_memory<{512 // blocks}>" in cuda
    asked = [int(count) for count in re.findall(r"tw::(?:give|take)_registers<(\d+)>", cuda)]
    assert 32 * blocks * sum(asked) <= SCHEDULER_REGISTERS


def test_scales_lie_in_the_block_s_own_tensor_memory(twillc):
    words = ["examples/precision/gemm_mxfp8.yaml", "-DBN=128", "-DM=512", "--machine=b200", "--blocks=2"]
    assert ": ok" in twillc("run", *words, "--draws=normal").stdout


@pytest.mark.sanitize
def test_auto_takes_more_blocks_only_where_an_sm_would_idle(twillc, machine):
    def choice(*words):
        return re.search("auto: .*", twillc(*words, f"--machine={machine}", "--auto", "--emit=json").stderr)[
            0
        ]

    assert "--blocks=" in choice(COMBINE, "-DR=16384")
    assert "--blocks=" not in choice(COMBINE, "-DR=100")
    assert "--blocks=" not in choice(COMBINE, "-DR=16384", "--blocks=1")
    assert "--blocks=" not in choice("examples/gemm.yaml", "-DM=4096", "-DN=4096", "-DK=4096", "-DBK=64")


@pytest.mark.sanitize
def test_the_replay_finds_the_gain_and_the_contention(twillc):
    def cycles(rows, blocks):
        words = [COMBINE, f"-DR={rows}", f"--blocks={blocks}", "--sms=1", "--format=json"]
        return json.loads(twillc("replay", *words).stdout)["simulated"]["cycles"]

    two_blocks = cycles(64, 2)
    assert two_blocks < 0.9 * cycles(64, 1)
    assert two_blocks > 1.1 * cycles(32, 1)


@pytest.mark.parametrize(
    "words, message",
    [
        (f"{COMBINE} --blocks=3", "takes 1, 2 or 4"),
        ("examples/gemm.yaml --blocks=4", "shared memory|registers"),
        ("examples/graphs/figure1.yaml --blocks=2", "only to kernel files"),
        ("examples/programs/mlp_stack.yaml --blocks=2", "--blocks"),
    ],
)
def test_what_cannot_be_is_refused(twillc, words, message):
    assert re.search(message, twillc(*words.split(), status=2).stderr)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [*range(10), *range(WHOLE_LANGUAGE, WHOLE_LANGUAGE + 10)])
def test_a_random_kernel_is_right_if_it_fits(twillc, seed):
    words = [f"--machine={('h100', 'b200')[seed % 2]}", "--blocks=2", "--sms=1", f"--seed={seed}"]
    done = twillc("run", "-", *words, stdin=random_kernel(seed), status=None)
    if done.returncode == 2 and re.search("shared memory|tensor memory|registers", done.stderr):
        pytest.skip("it needs more than half of an SM")
    assert done.returncode == 0 and ": ok" in done.stdout, done.stderr
