# Softmax over long rows: one loop after another.
name: softmax
params: {BM: 64, BN: 128}
sizes: {M: 70, N: 300}
tensors:
  X: {type: bf16, shape: [M, N], tile: [BM, BN]}
  Y: {type: bf16, shape: [M, N], tile: [BM, BN]}
grid: {i: "cdiv(M, BM)"}
loop:
  - index: t
    to: cdiv(N, BN)
    init: {m: -1e30, l: 0}
    ops:
      x: where(t * BN + cols(BN) < N, load(X[i * BM, t * BN]), -inf)
      m: max(prev(m), rowmax(x))
      l: prev(l) * exp(prev(m) - m) + rowsum(exp(x - m))
  - index: u
    to: cdiv(N, BN)
    ops:
      out: store(Y[i * BM, u * BN], exp(load(X[i * BM, u * BN]) - m) / l)
