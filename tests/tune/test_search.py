"""`twillc tune` with no GPU: what it tries, what it drops and how it ranks the rest."""

import json

import pytest

LARGE = ["-DM=4096", "-DN=4096", "-DK=4096"]
CLOCK = "--set=machine.costs.clock_mhz=1500"  # which power does not lower
PLAIN = ["--cluster=1", "--alternatives=1"]


def points(rows, *names):
    return {tuple(int(row[f"param_{name}"]) for name in names) for row in rows}


@pytest.mark.sanitize
def test_the_files_lists_with_clusters_and_tied_schedules(tune, gemm):
    done = tune(gemm, *LARGE)
    assert (
        "the ranking is simulated or predicted, and nothing was run or timed: there is no GPU" in done.stderr
    )
    assert points(done.rows, "BM", "BN", "BK") == {(m, n, 64) for m in (64, 256) for n in (128, 256)}
    *ranked, dropped = done.rows
    assert dropped["status"] == "dropped" and "do not fit in registers" in dropped["note"]
    assert f"dropped: BM=256 BN=256 BK=64: {dropped['note']}" in done.stdout
    simulated, others = ranked[:3], ranked[3:]
    assert len(points(simulated, "BM", "BN")) == 3 and not any(row["simulated_ms"] for row in others)
    for rows, column in (simulated, "simulated_ms"), (others, "predicted_ms"):
        times = [float(row[column]) for row in rows]
        assert times == sorted(times) and times[0] < times[-1]
    tall = [row for row in ranked if row["param_BM"] == "256"]
    assert {(row["cluster"], row["alternative"]) for row in tall} == {(c, a) for c in "12" for a in "12"}
    first, second = (json.loads(row["schedule"]) for row in tall if row["cluster"] == "2")
    assert first["ii"] == second["ii"] and first["ops"] != second["ops"]


def test_what_was_not_measured_is_empty(tune, gemm):
    best, *_, dropped = tune(gemm, *PLAIN).rows
    names = list(best)
    unmeasured = names[names.index("repeats") : names.index("schedule")]
    assert {"measured_ms", "power_w", "ncu_occupancy_pct"} < set(unmeasured)
    assert not any(best[name] for name in ["device", *unmeasured])
    assert all(float(best[name]) > 0 for name in names[names.index("cluster") : names.index("registers")])
    assert not any(dropped[name] for name in names[names.index("cluster") : names.index("note")])


def test_a_wave_that_is_nearly_empty_costs_a_whole_one(tune, gemm):
    def loop_ms(work_tiles):
        (row,) = tune(gemm, *PLAIN, "-DBM=128", "-DBN=256", f"-DM={128 * work_tiles}", "-DN=256", CLOCK).rows
        assert float(row["waves"]) == pytest.approx(work_tiles / 132)
        return float(row["loop_ms"])

    assert loop_ms(133) == loop_ms(264) == pytest.approx(2 * loop_ms(132))


def test_memory_bounds_a_thin_product(tune, gemm):
    rows, columns, depth = 64, 132 * 256, 8192
    sizes = [f"-DM={rows}", f"-DN={columns}", f"-DK={depth}"]
    done = tune(gemm, *PLAIN, "-DBM=64", "-DBN=256", *sizes, "--set=machine.costs.dram_gb_per_s=100")
    moved = 2 * (rows * depth + columns * depth + rows * columns)
    assert (
        float(done.rows[0]["predicted_ms"]) == pytest.approx(0.0023 + moved / 93e6, abs=1e-4)
        and " DRAM " in done.stdout
    )


def test_tile_sizes_are_found_by_their_use_not_their_names(tune, root, tmp_path):
    text = (root / "examples/attention.yaml").read_text().replace("BM", "queries").replace("BN", "keys")
    (tmp_path / "k.yaml").write_text(text)
    done = tune("k.yaml", *PLAIN, "--shard=1/1000")
    assert "of the tile sizes keys, queries;" in done.stdout, "D is a tensor's shape too"
    assert points(done.rows, "queries", "keys", "D") == {(128, 128, 128)}, "the file's own come first"


def test_a_tile_size_that_changes_the_result_is_dropped(tune, root, tmp_path):
    """This file steps by 64 whatever its tile is."""
    (tmp_path / "k.yaml").write_text((root / "examples/gemm.yaml").read_text().replace("k * BK", "k * 64"))
    best, *others = tune("k.yaml", *PLAIN, "-DBM=64", "-DBN=64").rows
    assert (best["param_BK"], best["status"]) == ("64", "predicted")
    assert {row["status"] for row in others} == {"dropped"}
    assert "it computes something else" in next(row["note"] for row in others if row["param_BK"] == "128")


def test_the_emulator_validates_and_gives_no_time(tune, gemm):
    best, second, *_ = tune(gemm, *PLAIN, "--device=emulator", "--top=1").rows
    assert (best["status"], second["status"]) == ("emulated", "predicted")
    assert int(best["registers"]) > 0 and best["spill_bytes"] == "0" and not best["measured_ms"]


def test_the_answer_is_no_if_nothing_fits(tune, gemm):
    assert "no candidate can be used" in tune(gemm, "-DBM=256", "-DBN=256", status=1).stderr


def test_a_gpu_that_is_asked_for_is_missed(tune, gemm):
    for option in ("--device=gpu", "--profile"):
        done = tune(gemm, *PLAIN, option, status=3)
        assert "nothing was timed: there is no GPU" in done.stderr and done.rows[0]["predicted_ms"]


@pytest.mark.parametrize(
    ("form", "start"),
    [("markdown", "| rank |"), ("latex", "rank &"), ("csv", "kernel,arch,"), ("json", '"twill-tune"')],
)
def test_formats(tune, gemm, form, start):
    assert start in tune(gemm, *PLAIN, "-DBM=64", f"--format={form}").stdout


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--shard=5/4", "--shard takes I/N"),
        ("--shard=1", "--shard takes I/N"),
        ("--shard=1/0", "--shard takes I/N"),
        ("--csv=k.yaml", "would replace the input"),
        ("--csv=absent/rows.csv", "cannot write absent/rows.csv"),
        ("-o absent/result.json", "absent/result.json"),
        ("-o same --csv=same", "both name same"),
        ("-o result.csv", "-o saves the result as JSON"),
        ("--schedule=s.json", "--schedule applies only to"),
        ("--profile --device=emulator", "needs a GPU"),
        ("-DM=0", "no work tile"),
        ("-DBm=64", "did you mean 'BM'?"),
    ],
)
def test_misuse_is_refused_before_the_search(tune, gemm, words, message):
    done = tune(gemm.name, *words.split(), status=2)
    assert message in done.stderr and not done.stdout


def test_too_many_points_and_graphs_are_refused(tune, gemm, root):
    values = list(range(1, 102))
    gemm.write_text(gemm.read_text().replace("[64, 256]", str(values)).replace("[128, 256]}", f"{values}}}"))
    assert "more than 10000 combinations" in tune(gemm, status=2).stderr
    assert "this is a graph" in tune(root / "examples/graphs/figure1.yaml", status=2).stderr


def test_blackwell(twillc, tune, gemm, tmp_path):
    gemm.write_text(gemm.read_text().replace("[64, 256]", "[128, 512]").replace("[128, 256]}", "[256]}"))
    best, *_, dropped = tune(gemm, *LARGE, "--machine=b200", "-o", "r.json").rows
    assert (best["arch"], best["param_BM"]) == ("sm_100", "128") and "tensor memory" in dropped["note"]
    assert float(best["waves"]) == pytest.approx(32 * 16 / 148)
    assert "C: ok" in twillc("run", tmp_path / "r.json", "--device=emulator").stdout


@pytest.mark.ci
def test_an_accumulator_that_is_held_twice_hides_the_stores(tune, gemm):
    def outside_ms(rows, waves):
        sizes = [f"-DM={rows * 148 * waves}", "-DN=256", "-DK=4096"]
        return float(
            tune(gemm, *PLAIN, CLOCK, "--machine=b200", f"-DBM={rows}", "-DBN=256", *sizes).rows[0][
                "outside_ms"
            ]
        )

    assert outside_ms(128, 4) == pytest.approx(outside_ms(128, 1))
    assert outside_ms(256, 4) > 3 * outside_ms(256, 1), "it fills tensor memory"
