"""The model of a whole kernel, beside times that others have measured."""

import json

import pytest

# B, S, H, D, causal, microseconds: FlashAttention-3 on an H100 at 1500 MHz, published by
# FlashGPU-Sim/FlashGPU-Sim.
FLASH = [
    (64, 512, 32, 64, False, 465.92),
    (64, 512, 32, 64, True, 336.45),
    (64, 512, 16, 128, False, 268.26),
    (64, 512, 16, 128, True, 244.06),
    (16, 2048, 32, 64, False, 1240),
    (16, 2048, 32, 64, True, 734.4),
    (16, 2048, 16, 128, False, 842.72),
    (16, 2048, 16, 128, True, 470.14),
    (4, 8192, 32, 64, False, 4380),
    (4, 8192, 32, 64, True, 2330),
    (4, 8192, 16, 128, False, 3110),
    (4, 8192, 16, 128, True, 1590),
]
LIKE_FLASH = ["--no-overlap", "--cluster=1", "--choose=m.update=exact"]
FLASH_TILES = {
    (128, False): (128, 176),
    (128, True): (128, 128),
    (64, False): (192, 192),
    (64, True): (192, 128),
}

# The side, and microseconds on an H100 and on a B200: the best bf16 GEMM of three serving engines, from
# ai-dynamo/aiconfigurator (Apache-2.0).
GEMMS = [
    (2048, 23.9, 14.1),
    (4096, 166.0, 90.2),
    (8192, 1404.8, 651.9),
    (16384, 12522.9, 5719.5),
]


@pytest.fixture
def bench(twillc):
    def run(*words):
        return twillc("bench", *words, status=3, env={"CUDA_VISIBLE_DEVICES": ""}).stdout

    return run


@pytest.fixture
def predicted(bench):
    return lambda *words: json.loads(bench(*words, "--format=json"))["predicted"]


def gemm(rows, columns, depth):
    return ["examples/gemm.yaml", f"-DM={rows}", f"-DN={columns}", f"-DK={depth}"]


@pytest.mark.parametrize("batch, length, heads, width, causal, microseconds", FLASH)
def test_flash_attention(request, predicted, batch, length, heads, width, causal, microseconds):
    """That kernel takes causal work tiles longest first, as a plan does, and drains each one's loop."""
    rows, keys = FLASH_TILES[width, causal]
    if keys == 176 and length == 512:
        reason = "at this tile `ii` is above our replay, and our work tiles take longer than that kernel's"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    words = ["examples/attention.yaml", f"-DH={heads}"]
    if causal:
        words = ["examples/attention_causal.yaml", f"-DHK={heads}", "-DG=1", "--tiles=planned"]
    words += [
        f"-DB={batch}",
        f"-DSQ={length}",
        f"-DSK={length}",
        f"-DD={width}",
        f"-DBM={rows}",
        f"-DBN={keys}",
    ]
    found = predicted(*words, *LIKE_FLASH, "--set=machine.costs.clock_mhz=1500")
    assert found["clock_mhz"] == 1500
    assert found["ms"] * 1e3 == pytest.approx(microseconds, rel=0.10)


@pytest.mark.parametrize("side, hopper, blackwell", GEMMS)
def test_large_gemms(predicted, machine, side, hopper, blackwell):
    found = predicted(*gemm(side, side, side), f"--machine={machine}")
    assert found["ms"] * 1e3 == pytest.approx({"h100": hopper, "b200": blackwell}[machine], rel=0.12)


def test_power_lowers_only_the_built_in_clock(predicted, root, tmp_path):
    long = gemm(8192, 8192, 8192)
    assert predicted(*long)["clock_mhz"] < predicted(*gemm(256, 256, 256))["clock_mhz"] <= 1850
    assert predicted(*long, "--set=machine.costs.clock_mhz=1850")["clock_mhz"] == 1850
    (tmp_path / "m.yaml").write_text(
        (root / "machines/h100.yaml").read_text().replace("mhz: 1850", "mhz: 1600")
    )
    assert predicted(*long, f"--machine={tmp_path / 'm.yaml'}")["clock_mhz"] == 1600


def test_clusters_that_do_not_form_share_nothing(predicted):
    """One row of work tiles is not worth padding to two. Thirty-three rows are worth a thirty-fourth."""
    slow_l2 = "--set=machine.bandwidth.l2=36"
    lone, padded = [*gemm(128, 132 * 256, 4096), slow_l2], [*gemm(4224, 4096, 4096), slow_l2]
    assert predicted(*lone)["cluster"] == 1 and predicted(*padded)["cluster"] == 2
    assert predicted(*lone)["trip_cycles"] == pytest.approx(
        predicted(*lone, "--cluster=1")["trip_cycles"], abs=1
    )
    assert predicted(*padded, "--cluster=1")["trip_cycles"] > 1.3 * predicted(*padded)["trip_cycles"]


def test_few_sms_get_more_of_l2(predicted):
    few, all_sms = (predicted(*gemm(128, columns, 4096), "--cluster=1") for columns in (4096, 132 * 256))
    assert few["trip_cycles"] == 1024 < all_sms["trip_cycles"]


def test_the_report_says_what_limits(bench, twillc):
    thin = [*gemm(16, 132 * 256, 8192), "--set=machine.costs.dram_gb_per_s=1000"]
    assert "DRAM is the limit" in bench(*thin) and "DRAM is the limit" in twillc("explain", *thin).stdout
    assert "DRAM" not in bench(*gemm(4096, 4096, 4096))
    assert "do useful work for " in bench(*thin)


def test_a_second_pass_goes_to_dram_only_if_l2_cannot_hold_the_first(twillc):
    def dram_ms(rows):
        words = ["examples/rows/softmax.yaml", "-DM=16384", "-DN=4096", f"-DBM={rows}", "-DBN=256"]
        return json.loads(twillc("bench", *words, "--predict", "--format=json").stdout)["predicted"][
            "dram_ms"
        ]

    assert dram_ms(128) == pytest.approx(1.5 * dram_ms(8))


def test_only_runs_that_meet_shorten_the_loop_that_follows(predicted):
    def outside(*options):
        sizes = ["-DM=1", "-DN=128256", "-DBM=1", "-DBN=4096"]
        return predicted("examples/rows/softmax.yaml", *sizes, *options)["outside_cycles"]

    whole = outside()
    assert outside("--split=8") > whole
    assert outside("--split=8", "--join=cluster") < whole / 2


def test_a_loop_that_is_not_pipelined_pays_for_its_padding(predicted):
    """Replayed, half of a sub-tile's rows take nearly as long as all of them."""

    def outside(rows):
        sizes = [f"-DM={rows}", "-DN=4096", f"-DBM={rows}", "-DBN=256"]
        return predicted("examples/rows/softmax.yaml", *sizes)["outside_cycles"]

    assert outside(32) > 0.7 * outside(64)
