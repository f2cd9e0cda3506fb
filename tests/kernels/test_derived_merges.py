"""An online softmax can be split with no `merge`, and nothing that only resembles one can."""

import numpy as np
import pytest
import yaml
from formulas import BF16, softmax

LINES = {
    "m": "max(prev(m), rowmax(s))",
    "alpha": "exp2((prev(m) - m) * c)",
    "p": "exp2(s * c - m * c)",
    "l": "prev(l) * alpha + rowsum(p)",
    "o": "mma(f16(p), v, prev(o) * alpha)",
}


def kernel(init=None, **changes):
    """The scores are loaded, so that a test can mask any of them."""
    loads = {"s": "load(S[0, j * 64])", "v": "load(V[j * 64, 0])"}
    first = {name: changes.pop(name) for name in ["m", "shift"] if name in changes}
    described = {
        "sizes": {"N": 384},
        "scalars": {"scale": 0.3},
        "tensors": {
            "S": {"type": "f32", "shape": [64, "N"], "tile": [64, 64]},
            "V": {"type": "f16", "shape": ["N", 64], "tile": [64, 64]},
            "O": {"type": "f32", "shape": [64, 64], "tile": [64, 64]},
        },
        "before": {"c": "scale * 1.442695041"},
        "loop": {
            "index": "j",
            "to": "N // 64",
            "init": {"m": "-inf", "l": 0, "o": 0} | (init or {}),
            "ops": loads | {"m": LINES["m"]} | first | LINES | first | changes,
        },
        "after": {"out": "store(O[0, 0], o / l)"},
    }
    return yaml.safe_dump(described, sort_keys=False)


SPELLINGS = {
    "as it is": {},
    "the difference first": {"p": "exp2((s - m) * c)"},
    "base e": {"alpha": "exp(prev(m) * scale - m * scale)", "p": "exp(scale * (s - m))"},
    "a guarded shift": {
        "shift": "where(m == -inf, 0, m * c)",
        "alpha": "exp2(prev(m) * c - shift)",
        "p": "exp2(s * c - shift)",
    },
    "sums in another order": {"l": "rowsum(p) + alpha * prev(l)", "o": "prev(o) * alpha + mma(f16(p), v)"},
    "a literal scale": {"alpha": "exp((prev(m) - m) * 0.3)", "p": "exp(s * 0.3 - m * 0.3)"},
    "a finite init": {"init": {"m": -1e30}},
}
NO_SOFTMAX = {
    "a decay": {"l": "prev(l) * alpha * 0.9 + rowsum(p)"},
    "another scale": {"p": "exp2((s - m) * scale)"},
    "another base": {"p": "exp((s - m) * c)"},
    "a scale that varies": {"alpha": "exp2((prev(m) - m) * (c * j))", "p": "exp2((s - m) * (c * j))"},
    "other scores": {"p": "exp2((2 * s - m) * c)"},
    "squared weights": {"l": "prev(l) * alpha + rowsum(p * p)"},
    "a term with no weight": {"l": "prev(l) * alpha + rowsum(p) + 1"},
    "a sum down the columns": {"l": "prev(l) * alpha + colsum(p).T"},
    "weights as B": {"o": "mma(v, f16(p), prev(o) * alpha)"},
    "a mask that is not 0": {"l": "prev(l) * alpha + rowsum(where(s > 0, p, 1))"},
    "a threshold on the weights": {"l": "prev(l) * alpha + rowsum(where(p > 0.1, p, 0))"},
    "weights in fp8": {"l": "prev(l) * alpha + rowsum(f32(e4m3(p)))"},
    "a sum that starts from 1": {"init": {"l": 1}},
    "a maximum that decays": {"m": "max(prev(m) - 1, rowmax(s))"},
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.quick_cases(2)
def test_runs_may_begin_with_masked_scores(check, normal, spelling):
    """Each of the three runs has two trips. The whole loop sees a score of every row in its first."""
    s, v = 4 * normal("f32", 64, 384), normal("f16", 384, 64)
    s[0:16, 128:192], s[16:32, 128:] = -np.inf, -np.inf
    s[32:40, 128:192], s[40:48, 128:] = np.float32(-1e30), np.finfo("f4").min
    text = kernel(**SPELLINGS[spelling])
    check(text, "--split=3 --draws=normal", {"S": s, "V": v}, BF16, O=softmax(s * np.float32(0.3)) @ v)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_maximum_still_lags(twillc, spelling):
    text = "name: kernel\n" + kernel(**SPELLINGS[spelling])
    assert "m.update" in twillc("-", "--split=3", "--dump=choices", stdin=text).stdout


@pytest.mark.parametrize("fault", NO_SOFTMAX)
def test_what_only_resembles_it_needs_a_merge(twillc, fault):
    text = "name: kernel\n" + kernel(**NO_SOFTMAX[fault])
    assert "'merge' must say how" in twillc("-", "--split=3", stdin=text, status=2).stderr


@pytest.mark.parametrize(
    "words",
    [
        "bench/workloads/decode_swapped.yaml --split=3",
        "examples/linear_cross_entropy.yaml --split=2 --join=all",
        "examples/rows/softmax.yaml -DBM=1 -DBN=1024 -DM=3 -DN=9000 --split=4 --join=cluster",
    ],
)
@pytest.mark.slow
def test_transposed_nested_and_folded_loops(twillc, machine, words):
    twillc("run", *words.split(), f"--machine={machine}")
