# Y = X @ W.T with 4-bit weights: a weight is (W - ZERO) * SCALE, and GROUP columns share a zero and a scale.
# GROUP is a multiple of BK.
name: gemm_w4a16
params: {GROUP: 128, BN: 128, BM: "where(BN <= 128, 256, 128)", BK: "where(GROUP % 128, 64, 128)"}
sizes: {M: 128, N: 256, K: 512}
tensors:
  X: {type: f16, shape: [M, K], tile: [BM, BK]}
  W: {type: u4, shape: [N, K], tile: [BN, BK]}
  ZERO: {type: u4, shape: ["cdiv(K, GROUP)", N], tile: [BN]}
  SCALE: {type: f16, shape: ["cdiv(K, GROUP)", N], tile: [BN]}
  Y: {type: f16, shape: [M, N], tile: [BM, BN]}
grid:
  i: cdiv(M, BM)
  j: cdiv(N, BN)
loop:
  index: k
  to: cdiv(K, BK)
  init: {acc: 0}
  ops:
    group: k * BK // GROUP
    zero: load(ZERO[group, j * BN]).T
    scale: load(SCALE[group, j * BN]).T
    w: f16((load(W[j * BN, k * BK]) - zero) * scale)
    x: load(X[i * BM, k * BK])
    acc: mma(x, w.T, prev(acc))
after:
  out: store(Y[i * BM, j * BN], acc)
