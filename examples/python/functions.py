"""Kernels as Python functions. `attention` gives the same CUDA as examples/attention.yaml."""

from typing import Annotated, Any

import twill
from twill import Tensor, Tile, Type, Value, cdiv, cols, exp2, f16, inf, mma, rowmax, rowsum, where

# A bare Tensor(...) would do as an annotation too. Type checkers want this form.
Queries = Annotated[Tensor, Tensor("T", "B, H, SQ, D", tile="BM, D")]
Keys = Annotated[Tensor, Tensor("T", "B, H, SK, D", tile="BN, D")]


def online_softmax(s: Tile, c: Value, m: Any, l: Any) -> tuple[Any, Any, Tile, Any]:
    """Gives the new maximum, the factor for what was summed before, the weights, and the new sum."""
    top = max(m, rowmax(s))
    alpha = exp2((m - top) * c)
    p = exp2(s * c - top * c)
    return top, alpha, p, l * alpha + rowsum(p)


@twill.kernel(sizes={"B": 1, "SK": 512})
def attention(
    Q: Queries, K: Keys, V: Keys, O: Queries, *, T: Type = f16, D: int = 128, BN: int = 128, BM: int = 128,
    scale: float = "1 / sqrt(D)",  # type: ignore[assignment]
) -> None:  # fmt: skip
    B, H, SQ, _ = Q.shape
    SK = K.shape[2]
    for b, h, i in twill.grid(B, H, cdiv(SQ, BM)):
        q = Q[b, h, i * BM, 0]
        sign = where(scale < 0, -1.0, 1.0)
        c = max(abs(scale), 1e-30) * 1.442695041
        m, l, o = -1e30, 0, 0
        for j in twill.range(cdiv(SK, BN)):
            k = K[b, h, j * BN, 0]
            v = V[b, h, j * BN, 0]
            s = where(j * BN + cols(BN) < SK, mma(q, k.T) * sign, -inf)
            m, alpha, p, l = online_softmax(s, c, m, l)
            o = mma(T(p), v, o * alpha)
        O[b, h, i * BM, 0] = o * where(l > 0, 1 / l, 0)


@twill.kernel
def linear(
    X: Annotated[Tensor, Tensor("T", "M, K", tile="BM, BK")],
    W: Annotated[Tensor, Tensor("T", "N, K", tile="BN, BK")],
    Y: Annotated[Tensor, Tensor("T", "M, N", tile="BM, BN")],
    *,
    T: Type = f16,
    BM: int = 128,
    BN: int = 128,
    BK: int = 64,
    relu: bool = False,
) -> None:
    (M, K), N = X.shape, W.shape[0]
    for i, j in twill.grid(cdiv(M, BM), cdiv(N, BN)):
        acc = 0
        for k in twill.range(cdiv(K, BK)):
            acc += X[i * BM, k * BK] @ W[j * BN, k * BK].T
        Y[i * BM, j * BN] = max(acc, 0) if relu else acc
