"""Every option of the lowering's choices gives a right kernel."""

import itertools
import json
import re

import pytest

ATTENTION = "examples/attention.yaml", "-DD=64", "-DBN=64"


@pytest.mark.parametrize("pick", ["p=parked", "p=recomputed", "s.a=private", "o.a=shared"])
@pytest.mark.quick_cases(1)
def test_a_chosen_option_is_right_and_is_kept_with_its_schedule(twillc, tmp_path, machine, pick):
    options, schedule = (*ATTENTION, f"--machine={machine}"), tmp_path / "schedule.json"
    done = twillc("run", *options, f"--choose={pick}", "--draws=normal", "-o", schedule)
    assert re.search(rf"choices: .*{pick}", done.stderr)
    assert twillc(*options, "--schedule", schedule).stdout == twillc(*options, f"--choose={pick}").stdout


def test_polynomials_are_chosen_where_they_gain(twillc):
    def solved(*options):
        return json.loads(
            twillc("examples/attention.yaml", "--machine=b200", "-DD=64", "--emit=json", *options).stdout
        )

    found = solved()
    assert int(found["choices"]["exp.polynomials"]) > 0
    assert found["ii"] == min(solved(f"--choose=exp.polynomials={share}")["ii"] for share in range(9))


def test_a_choice_that_the_loop_lacks_is_refused(twillc):
    lacking = twillc("examples/gemm.yaml", "--machine=b200", "--choose=x=parked", status=2)
    assert "has no choice 'x'" in lacking.stderr
    assert "it has m.update, s, s.a, p and o.a" in twillc(*ATTENTION, "--choose=q=parked", status=2).stderr
    assert "takes private or shared" in twillc(*ATTENTION, "--choose=o.a=kept", status=2).stderr


def test_options_that_gain_only_together_are_found(twillc):
    def solved(*picks):
        words = ["examples/attention_backward.yaml", "-DBN=64", "--emit=json"]
        return json.loads(twillc(*words, *(f"--choose={pick}" for pick in picks)).stdout)

    best = solved()
    usual = {"ds": "kept", "p.a": "shared", "ds.a": "shared"}
    assert best["choices"].keys() == usual.keys()
    for free in usual:
        fixed = [f"{choice}={option}" for choice, option in usual.items() if choice != free]
        assert solved(*fixed)["ii"] > 1.03 * best["ii"]


def test_the_dump_says_whether_every_combination_was_ruled_out(twillc):
    def verdict(*options):
        return twillc(ATTENTION[0], "--machine=b200", "--dump=choices", *options).stdout.splitlines()[-1]

    assert verdict().startswith("not proved")
    assert verdict("--budget=0").startswith("proved")


def test_no_combination_beats_one_that_is_proved(twillc):
    words = ["examples/gemm_fp8_blockwise.yaml", "--machine=b200"]
    *lines, verdict = twillc(*words, "--dump=choices").stdout.splitlines()
    assert verdict.startswith("proved")
    choices = [
        [f"{line.split(':')[0]}={option}" for option in line.split(" of ")[1].split()] for line in lines
    ]
    best = json.loads(twillc(*words, "--emit=json").stdout)
    solved = 0
    for picks in itertools.product(*choices):
        done = twillc(*words, "--emit=json", *(f"--choose={pick}" for pick in picks), status=None)
        if done.returncode:
            continue
        other = json.loads(done.stdout)
        added = len(other.get("choices", {})) - len(best["choices"])
        assert other["ii"] >= best["ii"] * 0.96 ** max(added, 0)
        solved += 1
    assert solved >= 4
