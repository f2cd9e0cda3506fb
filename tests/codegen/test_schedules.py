"""Another valid schedule of a kernel file gives another correct kernel."""

import json
import random

import pytest
from compiled import Compiled
from random_tokens import print_random, random_timing

# name: params that keep it small, and the sizes of two or more work tiles with `n` trips
KERNELS = {
    "attention": ("BN=64 D=64", lambda n: f"H=1 SQ=140 SK={max(0, 64 * n - 5)}"),
    "attention_causal": ("BN=64 D=64", lambda n: f"G=1 SQ=200 SK={max(0, 64 * n - 5)}"),
    "gemm": ("BN=64", lambda n: f"M=130 N=60 K={max(0, 64 * n - 8)}"),
    "swiglu": ("BN=64", lambda n: f"M=130 N=56 K={max(0, 64 * n - 8)}"),
    "attention_backward": ("D=64", lambda n: f"SK=130 SQ={max(0, 64 * n - 4)}"),
    "linear_attention": ("D=64", lambda n: f"H=2 S={max(0, 64 * n - 5)}"),
}
QUICK_SEEDS, SLOW_SEEDS = range(1), range(1, 30)


def random_schedule(twillc, build, folder, name, seed):
    params = [f"-D{param}" for param in KERNELS[name][0].split()]
    twillc(f"examples/{name}.yaml", *params, "-o", folder / "graph.yaml")
    return print_random(build, folder / "schedule.json", "schedule", seed, folder / "graph.yaml", 4)


def check_schedule(build, root, name, schedule, seed):
    params, sizes = KERNELS[name]
    rng = random.Random(seed)
    stages = json.loads(schedule.read_text())["stages"]
    with Compiled(build, root / f"examples/{name}.yaml", f"schedule={schedule}", params=params) as kernel:
        for trips in [*range(stages + 1), stages + 3]:
            kernel.run(sizes(trips), **random_timing(rng))


@pytest.mark.parametrize(
    "seed", [*QUICK_SEEDS, *(pytest.param(n, marks=pytest.mark.slow) for n in SLOW_SEEDS)]
)
@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.quick_cases(2)
def test_a_random_schedule_is_right(twillc, build, root, tmp_path, name, seed):
    check_schedule(build, root, name, random_schedule(twillc, build, tmp_path, name, seed), seed)


@pytest.mark.parametrize("name", ["attention", "gemm", "linear_attention"])
def test_a_loop_shorter_than_a_deep_pipeline(twillc, build, root, tmp_path, name):
    for seed in range(100, 200):
        schedule = random_schedule(twillc, build, tmp_path, name, seed)
        if json.loads(schedule.read_text())["stages"] > 2:
            return check_schedule(build, root, name, schedule, seed)
    pytest.fail("no random schedule has more than two stages")
