"""The four main kernels at awkward sizes, with other params, and under the solver's limits."""

from itertools import cycle, product

import pytest
from awkward import SIZES, VARIANTS
from compiled import Compiled


def check(build, root, name, params, options, runs):
    """`runs` are pairs of sizes and SMs. Two SMs form a cluster, where the kernel and the grid allow one."""
    with Compiled(build, root / f"examples/{name}.yaml", *options, params=params) as kernel:
        for seed, (sizes, sms) in enumerate(runs):
            kernel.run(sizes, seed=seed, sms=sms, completion=["seeded", "latest", "earliest"][seed % 3])


@pytest.mark.parametrize("name", SIZES)
def test_awkward_sizes(build, root, name):
    check(build, root, name, "", [], product(SIZES[name], [1, 2]))


@pytest.mark.parametrize(
    ("name", "params", "options"), VARIANTS, ids=lambda x: x if isinstance(x, str) else "".join(x)
)
@pytest.mark.quick_cases(1)
def test_other_params_and_limits(build, root, name, params, options):
    check(build, root, name, params, options, zip(SIZES[name], cycle([2, 1])))


@pytest.mark.sanitize
def test_the_run_command(twillc):
    report = twillc("run", "examples/gemm.yaml", "-DBN=64", "-DM=130", "-DN=70", "-DK=100").stdout
    assert "device: " in report and "no spills" in report and "C: ok" in report
