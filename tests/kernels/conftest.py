"""Seeded inputs, and a run of a kernel file against the outputs that are expected."""

import textwrap

import numpy as np
import pytest
from formulas import rounded


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def normal(rng):
    return lambda kind, *shape: rounded(rng.standard_normal(shape), kind)


@pytest.fixture
def check(twillc, root, tmp_path, machine):
    """Runs a kernel, by its name or its text, with these definitions or options.

    It compares what is expected.
    """

    def run(name, defines, inputs, allowed, **expected):
        if "\n" in name:
            (path := tmp_path / "kernel.yaml").write_text("name: kernel\n" + textwrap.dedent(name))
        else:
            (path,) = [*root.glob(f"examples/**/{name}.yaml"), *root.glob(f"tests/kernels/{name}.yaml")]
        options = [word if word.startswith("-") else f"-D{word}" for word in defines.split()]
        for tensor, values in inputs.items():
            np.save(tmp_path / f"{tensor}.npy", values)
            options += ["--in", f"{tensor}={tmp_path / tensor}.npy"]
        for tensor in expected:
            options += ["--out", f"{tensor}={tmp_path / tensor}.npy"]
        twillc("run", path, f"--machine={machine}", "--sms=2", *options)
        for tensor, wanted in expected.items():
            compare(tensor, np.load(tmp_path / f"{tensor}.npy"), wanted, allowed)
        return {tensor: np.load(tmp_path / f"{tensor}.npy") for tensor in expected}

    return run


def compare(name, got, wanted, allowed):
    assert got.shape == wanted.shape
    if wanted.dtype.kind == "i":
        np.testing.assert_array_equal(got, wanted, err_msg=name)
        return
    finite = np.isfinite(wanted)
    np.testing.assert_array_equal(got[~finite], wanted[~finite], err_msg=name)
    got, wanted = np.where(finite, got, 0), np.where(finite, wanted, 0)
    size = np.abs(wanted) + np.sqrt(np.mean(wanted**2, axis=-1, keepdims=True)) + 1e-30
    assert np.max(np.abs(got - wanted) / size) <= allowed, name
