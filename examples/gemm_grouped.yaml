# A mixture of experts: rows START[g] to START[g + 1] of X are multiplied by W[g].T.
name: gemm_grouped
params: {BM: 128, BN: "where(BM <= 128, 256, 128)", BK: 64}
sizes: {G: 4, TOTAL: 400, LONGEST: 256, N: 256, K: 256}
tensors:
  START: {type: i32, shape: [G + 1], example: [0, 130, 130, 150, 400]}
  X: {type: bf16, shape: [TOTAL, K], tile: [BM, BK]}
  W: {type: bf16, shape: [G, N, K], tile: [BN, BK]}
  Y: {type: bf16, shape: [TOTAL, N], tile: [BM, BN]}
grid:
  g: G
  i: cdiv(LONGEST, BM)
  j: cdiv(N, BN)
before:
  top: load(START[g]) + i * BM
  end: load(START[g + 1])
loop:
  index: k
  to: where(top < end, cdiv(K, BK), 0)
  init: {acc: 0}
  ops:
    x: load(X[top, k * BK])
    w: load(W[g, j * BN, k * BK])
    acc: mma(x, w.T, prev(acc))
after:
  out: store(Y[top:end, j * BN], acc)
