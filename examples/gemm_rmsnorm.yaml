# Y = rmsnorm(X) @ W.T in one pass. A row's norm is one factor, so it can be applied after the product.
name: gemm_rmsnorm
params: {BM: 128, BN: "where(BM <= 128, 256, 128)", BK: 64}
sizes: {M: 256, N: 256, K: 320}
scalars: {epsilon: 1e-6}
tensors:
  X: {type: bf16, shape: [M, K], tile: [BM, BK]}
  GAIN: {type: bf16, shape: [K], tile: [BK]}
  W: {type: bf16, shape: [N, K], tile: [BN, BK]}
  Y: {type: bf16, shape: [M, N], tile: [BM, BN]}
grid:
  i: cdiv(M, BM)
  j: cdiv(N, BN)
loop:
  index: k
  to: cdiv(K, BK)
  init: {squares: 0, acc: 0}
  ops:
    x: load(X[i * BM, k * BK])
    w: load(W[j * BN, k * BK])
    squares: prev(squares) + rowsum(x * x)
    acc: mma(bf16(x * load(GAIN[k * BK])), w.T, prev(acc))
after:
  out: store(Y[i * BM, j * BN], acc * rsqrt(squares / K + epsilon))
