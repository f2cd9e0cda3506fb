"""A running maximum lags only where that cancels, and the kernel is right however the maximum grows."""

import json

import numpy as np
import pytest
import yaml

LINES = {
    "m": "max(prev(m), rowmax(s))",
    "alpha": "exp2((prev(m) - m) * c)",
    "p": "exp2(s * c - m * c)",
    "l": "prev(l) * alpha + rowsum(p)",
    "o": "mma(f16(p), v, prev(o) * alpha)",
    "out": "o / l",
    "row": "m * scale + log(l)",
}
MERGE = {
    "m": "max(left(m), right(m))",
    "from_left": "exp2((left(m) - m) * c)",
    "from_right": "exp2((right(m) - m) * c)",
    "l": "left(l) * from_left + right(l) * from_right",
    "o": "left(o) * from_left + right(o) * from_right",
}
KEYS = 512


def kernel(merge=None, **changes):
    lines = LINES | changes
    out, row = lines.pop("out"), lines.pop("row")
    loads = {"v": "load(V[j * 64, 0])", "s": "mma(q, load(K[j * 64, 0]).T)"}
    described = {
        "name": "softmax",
        "sizes": {"M": 128, "N": KEYS},
        "scalars": {"scale": 0.5},
        "tensors": {
            "Q": {"type": "f16", "shape": ["M", 64], "tile": [128, 64]},
            "K": {"type": "f16", "shape": ["N", 64], "tile": [64, 64]},
            "V": {"type": "f16", "shape": ["N", 64], "tile": [64, 64]},
            "O": {"type": "f32", "shape": ["M", 64], "tile": [128, 64]},
            "L": {"type": "f32", "shape": ["M"], "tile": [128]},
        },
        "grid": {"i": "cdiv(M, 128)"},
        "before": {"q": "load(Q[i * 128, 0])", "c": "scale * 1.442695041"},
        "loop": {"index": "j", "to": "N // 64", "init": {"m": "-inf", "l": 0, "o": 0}, "ops": loads | lines},
        "after": {"out": f"store(O[i * 128, 0], {out})", "row": f"store(L[i * 128], ({row}).T)"},
    }
    if merge:
        described["loop"] |= {"merge": merge, "init": {"m": -1e30, "l": 0, "o": 0}}
    return yaml.safe_dump(described, sort_keys=False)


SCALED_MAXIMUM = {
    "m": "max(prev(m), rowmax(s) * c)",
    "alpha": "exp2(prev(m) - m)",
    "p": "exp2(s * c - m)",
    "row": "(m + log2(l)) * 0.693147181",
}
CANCELS = {
    "as it is": {},
    "a literal scale": {
        "alpha": "exp2(prev(m) * 0.72134752 - m * 0.72134752)",
        "p": "exp2(s * 0.72134752 - m * 0.72134752)",
        "row": "m * 0.5 + log(l)",
    },
    "natural exponentials": {"alpha": "exp((prev(m) - m) * scale)", "p": "exp((s - m) * scale)"},
    "a guard for empty rows": {"p": "exp2((s - where(m == -inf, 0, m)) * c)"},
    "scaled maxima": {"alpha": "exp2(prev(m) * c - m * c)"},
    "a negated maximum": {"p": "exp2(-m * c + s * c)"},
    "a test of the sum": {"out": "o * where(l > 0, 1 / l, 0)"},
    "a logarithm in base 2": {"row": "m * c + log2(l)"},
    "weights with the range for it": {"o": "mma(bf16(p * 1000), bf16(v), prev(o) * alpha)"},
    "a maximum of scaled scores": SCALED_MAXIMUM,
    "a divisor": {"alpha": "exp((prev(m) - m) / 2)", "p": "exp((s - m) / 2)", "row": "m / 2 + log(l)"},
    "an empty sum is replaced": {"out": "o / where(l == 0, 1, l)"},
    "it is replaced the other way round": {"out": "o / where(0 < l, l, 1)"},
    "it is clamped": {"out": "o / max(l, 1e-30)"},
    "an empty maximum is clamped": {"p": "exp2((s - max(m, -1e30)) * c)"},
}
SHOWS = {
    "the sum is clamped where a lag may leave it": {"out": "o / max(l, 1.5)"},
    "every other sum is replaced": {"out": "o / where(l == 0, l, 1)"},
    "a sum that lacks some weights is replaced": {
        "l": "prev(l) * alpha + rowsum(where(cols(64) < 3, p, 0))",
        "out": "o / where(l == 0, 1, l)",
    },
    "the maximum is clamped where it may lag": {"p": "exp2((s - max(m, -50)) * c)"},
    "the maximum has another scale than the scores": SCALED_MAXIMUM
    | {"m": "max(prev(m), rowmax(s) * scale)"},
    "the maximum is stored": {"row": "m"},
    "the sum is stored": {"row": "l"},
    "the output is not divided": {"out": "o"},
    "it is divided twice": {"out": "o / l / l"},
    "the logarithm has another base": {"row": "m * scale + log2(l)"},
    "the sum is not rescaled": {"l": "prev(l) + rowsum(p)"},
    "something is added to the sum": {"out": "o / (l + 1e-6)"},
    "the sum is compared with a number": {"out": "o * where(l > 1.5, 1 / l, 0)"},
    "the factors differ": {"alpha": "exp2((prev(m) - m) * scale)"},
    "f16 weights could overflow": {"o": "mma(f16(p * 1000), v, prev(o) * alpha)"},
    "so could these": {"p": "exp2(s * c - (m * c - 15))"},
    "the weights are clamped": {"o": "mma(bf16(min(p, 0.5)), bf16(v), prev(o) * alpha)"},
    "rows are summed": {"out": "o / l + colsum(o)"},
}


def given(folder, **arrays):
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array.astype(np.float16))
    return [f"--in={name}={folder}/{name}.npy" for name in arrays]


@pytest.mark.parametrize("name", [*CANCELS, *SHOWS])
def test_it_lags_only_where_that_cancels(twillc, name):
    choices = twillc("-", "--dump=choices", stdin=kernel(**(CANCELS | SHOWS)[name])).stdout
    assert ("m.update: lazy" in choices) == (name in CANCELS)


@pytest.mark.parametrize("runs", ["2", "16", "4 --join=stream"])
@pytest.mark.parametrize(
    "merge, lines, lags",
    [
        ({}, {}, True),
        ({}, {"row": "m"}, False),
        ({"m": "min(left(m), right(m))"}, {}, False),
        ({"l": "left(l) + right(l)"}, {}, False),
        ({"o": "left(o) * from_right + right(o) * from_left"}, {}, False),
    ],
)
def test_runs_lag_only_where_their_merge_cancels_that(twillc, runs, merge, lines, lags):
    text = kernel(MERGE | merge, **lines)
    dump = twillc("-", *f"--split={runs}".split(), "--dump=choices", stdin=text).stdout
    assert ("m.update: lazy" in dump) == lags


@pytest.mark.parametrize(
    "growth, name, runs",
    [
        *((growth, "as it is", 1) for growth in (0.3, 7.9, 8.1, 40)),
        (2.5, "as it is", 2),
        (7.9, "as it is", 16),
        (7.9, "as it is", "3 --join=stream"),
        *(
            (8.1, name, 1)
            for name in (
                "a maximum of scaled scores",
                "a divisor",
                "scaled maxima",
                "an empty sum is replaced",
            )
        ),
    ],
)
@pytest.mark.quick_cases(4)
def test_a_growing_maximum(twillc, tmp_path, machine, growth, name, runs):
    """Row r's maximum grows by r / 127 of `growth` in each trip, counted in powers of two."""
    random = np.random.default_rng(1)
    q, k, v = (random.normal(size=(rows, 64)) * 0.1 for rows in (128, KEYS, KEYS))
    q[:, 0] = np.arange(128) / 127
    k[:, 0] = np.arange(KEYS) // 64 * growth * np.log(2) / 0.5
    q, k, v = (array.astype(np.float16) for array in (q, k, v))
    weights = np.exp(q.astype(float) @ k.astype(float).T * 0.5)
    words = [f"--machine={machine}", "--choose=m.update=lazy", "--draws=normal", *f"--split={runs}".split()]
    words += given(tmp_path, Q=q, K=k, V=v)
    words += [f"--out=O={tmp_path}/O.npy", f"--out=L={tmp_path}/L.npy"]
    twillc("run", "-", *words, stdin=kernel(None if runs == 1 else MERGE, **CANCELS[name]))
    total = weights.sum(axis=1)
    np.testing.assert_allclose(np.load(tmp_path / "O.npy"), weights @ v / total[:, None], atol=3e-5)
    np.testing.assert_allclose(np.load(tmp_path / "L.npy"), np.log(total), rtol=1e-5)


def test_a_scaled_maximum_does_not_lag_under_a_negative_scale(twillc, tmp_path):
    """It is then the least of a trip's scores. Weights reach 2^12, and with a lag would not fit in f16."""
    q, k = np.zeros((128, 64)), np.zeros((KEYS, 64))
    q[:, 0] = -1 / 1.442695041
    k[:, 0] = np.arange(KEYS) // 64 * 7 + np.arange(KEYS) % 2 * 12
    words = ["--choose=m.update=lazy", "--draws=normal", "-Dscale=-1", *given(tmp_path, Q=q, K=k)]
    twillc("run", "-", *words, f"--out=O={tmp_path}/O.npy", stdin=kernel(**SCALED_MAXIMUM))
    assert np.isfinite(np.load(tmp_path / "O.npy")).all()


@pytest.mark.ci
def test_it_saves_replayed_cycles(twillc):
    def trip(update):
        words = [
            "examples/attention.yaml",
            "-DD=64",
            "-DSQ=128",
            "-DSK=4096",
            "--cluster=1",
            f"--choose=m.update={update}",
        ]
        return json.loads(twillc("replay", *words, "--format=json").stdout)["simulated"]

    lazy, exact = trip("lazy"), trip("exact")
    assert lazy["trip_cycles"] < exact["trip_cycles"]


@pytest.mark.ci
def test_a_maximum_that_lags_and_skips_no_rescale_passes_the_check(twillc):
    words = ["examples/attention.yaml", "-DD=64", "-DBN=256", "-DSK=2048", "--draws=wide"]
    assert "O: ok" in twillc("run", *words).stdout
