"""Loops whose results compete for registers or a memory."""

import random

import pytest
import yaml
from graphs import competing_chains


def chain_cycles(graph):
    return sum(op["cycles"] for op in graph["ops"].values())


@pytest.mark.parametrize(("chains", "seed"), [(10, 11), (15, 12)])
def test_chains_that_exclude_each_other_end_near_their_bound(twillc, solve, save, chains, seed):
    """A group holds one chain at a time, and the next cannot start while the last one's MMA runs."""
    graph = competing_chains(chains, seed)
    found = solve(graph, "--budget=6000000")
    assert found["bound"] == -(-chain_cycles(graph) // 2)
    assert found["ii"] <= 1.05 * found["bound"]
    assert twillc("verify", save("graph.json", graph), save("schedule.json", found)).stdout == "valid\n"


@pytest.mark.sanitize
def test_a_memory_that_holds_one_result_is_proved_to_serialise_the_loop(solve):
    graph = competing_chains(6, 7, memory=True)
    found = solve(graph)
    assert (found["ii"], found["proof"]) == (chain_cycles(graph), "solver")


@pytest.mark.parametrize("seed", range(12))
def test_counting_refutes_nothing_that_has_a_schedule(solve, seed):
    graph = competing_chains(2, seed, 1 + seed % 2, [120, 128, 160, 200][seed % 4], memory=seed % 3 == 0)
    options = "--max-stages=3", "--budget=0"
    assert solve(graph, *options)["ii"] == solve(graph, *options, "--search=smt")["ii"]


def test_two_chains_on_one_group_are_slid_past_each_other(twillc, solve):
    """The inverse of the next chunk fills this chunk's waits. End to end they are 7% above the bound."""
    lowered = twillc("bench/workloads/gated_delta_rule.yaml", "--emit=graph").stdout
    found = solve(yaml.safe_load(lowered), "--budget=4000000")
    assert found["ii"] <= 1.05 * found["bound"]


@pytest.mark.ci
def test_a_long_loop_is_shared_among_the_groups_whatever_its_costs(twillc, solve):
    """With all its ops on one group, it ends a third above the bound."""
    lowered = twillc("examples/recurrent/gated_delta_rule.yaml", "--emit=graph").stdout
    for seed in range(8):
        graph, rng = yaml.safe_load(lowered), random.Random(seed)
        for op in graph["ops"].values():
            if "issue" not in op:
                op["cycles"] += rng.randint(0, op["cycles"] // 16)
        found = solve(graph, "--budget=4000000")
        assert found["ii"] <= 1.15 * found["bound"], seed
