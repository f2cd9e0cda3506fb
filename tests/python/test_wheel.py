"""pip builds the last commit, and the result works outside the checkout with its own Z3 and NVRTC."""

import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.ci

USE = """
import numpy, re, sys, twill
a = numpy.arange(64).reshape(8, 8) % 3
assert (twill.compile(sys.argv[1])(a, a) == a @ a.T).all()
print(*{line.split()[-1] for line in open("/proc/self/maps") if re.search(sys.argv[2], line)})
"""


@pytest.fixture(scope="module")
def run(root, tmp_path_factory):
    """Runs a program of a new virtual environment that has the package, and gives its output."""
    folder = tmp_path_factory.mktemp("wheel")
    hidden = ("TWILL_", "PYTHONPATH", "LD_LIBRARY_PATH")
    env = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    env |= {"CUDA_HOME": str(folder), "XDG_CACHE_HOME": str(folder)}

    def run(program, *arguments):
        return subprocess.check_output(
            [folder / "venv/bin" / program, *arguments], cwd=folder, env=env, text=True
        )

    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    run("pip", "wheel", "--no-deps", f"git+{root.as_uri()}")
    run("pip", "install", *folder.glob("twill-*.whl"))
    return run


def test_the_package_uses_its_own_libraries(run, root):
    libraries = run("python", "-c", USE, root / "examples/gemm.yaml", "lib(z3|nvrtc|yaml|jansson)").split()
    assert len(libraries) >= 2 and all("/venv/" in path for path in libraries)


def test_twillc_runs_a_kernel(run, root):
    assert "device: " in run("twillc", "run", root / "examples/attention_causal.yaml")


def test_its_z3_solves_the_examples_as_well(run, twillc, root):
    for path in sorted([*root.glob("examples/*.yaml"), *root.glob("examples/graphs/*.yaml")]):
        schedule = run("twillc", path, "--emit=json")
        twillc("verify", path, "-", stdin=schedule)
        assert json.loads(schedule)["ii"] <= json.loads(twillc(path, "--emit=json").stdout)["ii"] * 1.02, path
