"""What the lowering tells the solver of the things that a loop's ops share."""

import json

import pytest
import yaml

ATTENTION = "examples/attention.yaml"
WORKLOADS = "bench/workloads"


@pytest.fixture
def graph(twillc):
    return lambda *words: yaml.safe_load(twillc(*words, "--emit=graph").stdout)


def cycles_on(graph, channel):
    traffic = sum(op.get("traffic", {}).get(channel, 0) for op in graph["ops"].values())
    return traffic / graph["machine"]["bandwidth"][channel]


def test_a_wgmma_takes_issue_slots_and_register_reads(graph):
    found = graph("examples/gemm.yaml")
    assert cycles_on(found, "registers") == 1024 / 2
    assert cycles_on(found, "issue") == pytest.approx((0.45 * 1024 + 2 * 28) / 0.81, rel=0.02)
    assert cycles_on(graph("examples/gemm.yaml", "--machine=b200"), "registers") == 0


@pytest.mark.parametrize("channel, rate", [("issue", 64), ("registers", 256)])
def test_each_channel_can_set_the_interval(twillc, graph, channel, rate):
    words = [ATTENTION, f"--set=machine.bandwidth.{channel}={rate}"]
    assert f"meets the bound from the bandwidth of {channel}" in twillc(*words).stderr
    ii = json.loads(twillc(*words, "--emit=json").stdout)["ii"]
    assert ii == pytest.approx(cycles_on(graph(*words), channel), abs=1)


def test_many_small_fetches_keep_the_loader_busier(graph):
    path = f"{WORKLOADS}/decode_split_kv.yaml"
    assert (
        cycles_on(graph(path), "loader") > 3 * cycles_on(graph("examples/attention_paged.yaml"), "loader") / 2
    )


def test_arithmetic_takes_longer_beside_a_busier_mma(graph):
    idle, busy = (graph(ATTENTION, f"--set=machine.costs.mma_dispatch_percent={p}") for p in (1, 45))
    assert busy["ops"]["m.0"]["cycles"] > idle["ops"]["m.0"]["cycles"] + 50


def test_a_group_issues_until_its_last_steps_fit_in_the_queue(graph):
    short, deep = (
        graph(ATTENTION, f"--set=machine.costs.mma_queue={depth}")["ops"]["o.0"] for depth in (1, 8)
    )
    assert short["issue"] >= 7 * 64 > deep["issue"]


def test_an_invariant_division_stays_out_of_the_loop(twillc):
    loader = twillc("examples/gemm_split_k.yaml").stdout.split("// @role loader")[1]
    before, inside = loader.split("auto do_", 1)
    assert "floor_div" in before and "floor_div" not in inside


def test_a_partly_used_accumulator_is_not_serialised(twillc):
    done = twillc(f"{WORKLOADS}/decode_split_kv.yaml", "--emit=ptx")
    assert "wgmma" in done.stdout and "C75" not in done.stderr


def test_a_margin_of_registers_is_kept_unless_nothing_fits_then(graph):
    words = ["examples/attention_backward.yaml", "--subtiles=2"]
    assert graph(*words)["machine"]["regs"] == 240 - 20 - 16
    assert graph(*words, "--set=machine.costs.spare_regs=40")["machine"]["regs"] == 240 - 40 - 8
    assert graph(*words, "--set=machine.costs.spare_regs=46")["machine"]["regs"] == 240 - 46


def test_the_assembler_has_26_registers_beside_those_of_the_mmas(graph):
    assert graph(ATTENTION, "-DBN=176")["machine"]["regs"] == 240 - 26
    assert graph(ATTENTION, "-DBN=128")["machine"]["regs"] == 240 - 20  # its tiles add up to 208 or 224


def test_a_random_number_takes_the_time_of_its_own_rounds(graph):
    ops = graph("examples/training/attention_dropout.yaml", "--choose=p=kept")["ops"]
    assert max(op["cycles"] for op in ops.values()) >= 32 * 100  # for each of a thread's scores


def test_a_tile_that_threads_fetch_arrives_no_sooner_than_they_have_copied_it(graph):
    ops = graph("examples/precision/gemm_mxfp8.yaml")["ops"].values()
    fetches = [op for op in ops if op.get("variable_latency")]
    assert len(fetches) == 4 and all(op["cycles"] >= op["traffic"]["loader"] for op in fetches)


def test_an_interleaved_epilogue_takes_no_room_from_the_loop(twillc, machine):
    def interval(name):
        done = twillc(f"examples/decoding/{name}.yaml", f"--machine={machine}", "--emit=json")
        return json.loads(done.stdout)["ii"]

    assert interval("qkv_rope_interleaved") == interval("qkv_rope")
