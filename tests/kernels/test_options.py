"""Every option of the lowering's choices gives a right kernel."""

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
