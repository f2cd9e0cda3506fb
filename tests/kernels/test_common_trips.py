"""A work tile that would skip its loop may run it beside its neighbour, and must then drop the results."""

import json
import re

import numpy as np
import pytest
from random_kernel import WHOLE_LANGUAGE, random_kernel, run_options

COMMON = "--choose=loop.trips=common"
SKIPPING = """
name: skipping
sizes: {{M: 640, N: 256, K: 192}}
tensors:
  USED: {{type: i32, shape: [5], example: [1, 0, 0, 1, 1]}}
  A: {{type: f16, shape: [M, K], tile: [128, 64]}}
  B: {{type: f16, shape: [N, K], tile: [256, 64]}}
  C: {{type: f32, shape: [M, N], tile: [128, 256]}}
grid: {{i: "cdiv(M, 128)"}}
loop:
  index: k
  from: {start}
  to: {end}
  init: {{acc: 1.5}}
  ops:
    acc: mma(load(A[i * 128, k * 64]), load(B[0, k * 64]).T, prev(acc))
    {more}
after:
  out: store(C[i * 128, 0], acc)
"""
ALL_OR_NONE = "where(load(USED[i]), cdiv(K, 64), 0)"


def kernel_file(tmp_path, start=0, end=ALL_OR_NONE, more=""):
    path = tmp_path / "skipping.yaml"
    path.write_text(SKIPPING.format(start=start, end=end, more=more))
    return path


def is_offered(twillc, path, *options):
    return "loop.trips" in twillc(path, "--dump=choices", *options, status=None).stdout


@pytest.mark.parametrize(
    ("start", "end"),
    [(0, ALL_OR_NONE), (1, "where(i % 3 == 1, -2, K // 64)"), ("K // 192", "where(i > 2, 3, K // 192)")],
)
@pytest.mark.parametrize("tiles", ["static", "steal"])
@pytest.mark.quick_cases(2)
def test_a_skipped_tile_stores_its_init(twillc, tmp_path, machine, start, end, tiles):
    words = [kernel_file(tmp_path, start, end), f"--machine={machine}", f"--tiles={tiles}"]
    assert "loop.trips=common" in twillc(*words).stderr
    for rows in (512, 640):
        assert "C: ok" in twillc("run", *words, f"-DM={rows}", "--sms=2", "--draws=normal").stdout


@pytest.mark.parametrize(
    ("change", "options"),
    [
        ({"end": "where(i > 1, 3, 1)"}, []),
        ({"end": "where(i > 1, i, 0)"}, []),
        ({"start": -1}, []),
        ({"more": "early: store(C[i * 128, 0], acc)"}, []),
        ({}, ["--cluster=1"]),
        ({}, ["--tiles=planned"]),
    ],
)
def test_trips_that_cannot_be_dropped_are_not_common(twillc, tmp_path, change, options):
    assert is_offered(twillc, kernel_file(tmp_path))
    assert not is_offered(twillc, kernel_file(tmp_path, **change), *options)


def test_dropped_trips_take_time_and_are_no_work(twillc, tmp_path):
    def predicted(used):
        np.save(tmp_path / "count.npy", np.array(used, "i4"))
        sizes = ["-DE=66", "-DT=256", "-DI=4096", "-DN=256", f"--in=COUNT={tmp_path}/count.npy"]
        words = ["bench", "examples/experts/moe_down.yaml", *sizes, COMMON, "--format=json"]
        return json.loads(twillc(*words, status=None).stdout)

    half, whole = predicted([128] * 66), predicted([256] * 66)
    assert half["flops"] * 2 == whole["flops"] and half["trips"] == whole["trips"]


@pytest.mark.parametrize("first", range(WHOLE_LANGUAGE, WHOLE_LANGUAGE + 2000, 100))
@pytest.mark.slow
def test_a_random_kernel_that_skips(twillc, tmp_path, machine, first):
    path = tmp_path / "random.yaml"
    for seed in range(first, first + 100):
        text, skips = re.subn(
            r"\n  to: TRIPS\n", "\n  to: where(i % 3 == 1, 0, TRIPS)\n", random_kernel(seed)
        )
        path.write_text(re.sub(r"TILES: \d", "TILES: 4", text))
        if skips and is_offered(twillc, path, f"--machine={machine}"):
            twillc("run", path, f"--machine={machine}", COMMON, *run_options(seed))
            return
    pytest.fail("none of these seeds has a load that neighbours share")
