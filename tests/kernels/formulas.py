"""Closed formulas in NumPy, and inputs that the narrow types hold exactly."""

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float64]

# The error allowed, as a share of the element's size plus the typical size in its row.
F32, F16, BF16, FP8 = 1e-4, 2e-3, 1.5e-2, 0.15

# The bits after the point, the least normal exponent, and the greatest value.
FORMATS = {
    "f32": (23, -126, np.inf),
    "f16": (10, -14, np.inf),
    "bf16": (7, -126, np.inf),
    "e4m3": (3, -6, 448.0),
    "e5m2": (2, -14, 57344.0),
    "e2m1": (1, 0, 6.0),
}


def rounded(values: npt.ArrayLike, kind: str) -> Floats:
    """To the nearest value of a float type, ties to even."""
    fraction_bits, least_exponent, greatest = FORMATS[kind]
    numbers = np.asarray(values, dtype=np.float64)
    ulp = np.exp2(np.maximum(np.frexp(numbers)[1] - 1, least_exponent) - fraction_bits, dtype=np.float64)
    return np.asarray(np.clip(np.round(numbers / ulp) * ulp, -greatest, greatest))


def logsumexp(logits: Floats) -> Floats:
    """Of each row; -inf for one with no finite logit."""
    return np.asarray(np.logaddexp.reduce(logits, axis=-1, initial=-np.inf))


def softmax(logits: Floats) -> Floats:
    """Of each row; zeros for one with no finite logit."""
    total = logsumexp(logits)[..., None]
    return np.asarray(np.exp(logits - np.where(np.isinf(total), 0, total)))


def transposed(matrices: Floats) -> Floats:
    return np.swapaxes(matrices, -1, -2)


def attention(q: Floats, k: Floats, v: Floats, scale: float, bias: Floats | float = 0.0) -> Floats:
    return softmax(scale * q @ transposed(k) + bias) @ v


def philox_uniform(seed: int, counters: npt.ArrayLike) -> npt.NDArray[np.float32]:
    """The first word of Philox 4x32-10, folded into [0, 1)."""
    words = [np.asarray(counters).astype(np.uint32).astype(np.uint64), *[np.uint64(0)] * 3]
    keys = [seed & 0xFFFFFFFF, seed >> 32 & 0xFFFFFFFF]
    low, half = np.uint64(0xFFFFFFFF), np.uint64(32)
    for _ in range(10):
        first, second = np.uint64(0xD2511F53) * words[0], np.uint64(0xCD9E8D57) * words[2]
        words = [
            second >> half ^ words[1] ^ np.uint64(keys[0]),
            second & low,
            first >> half ^ words[3] ^ np.uint64(keys[1]),
            first & low,
        ]
        keys = [keys[0] + 0x9E3779B9 & 0xFFFFFFFF, keys[1] + 0xBB67AE85 & 0xFFFFFFFF]
    signed = np.asarray(words[0]).astype(np.uint32).view(np.int32)
    return np.asarray(np.where(signed < 0, ~signed, signed).astype(np.float32) * np.float32(4.6566127342e-10))
