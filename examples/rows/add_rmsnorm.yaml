# Adds a layer's output to the residual stream, in place, and normalises the sum.
name: add_rmsnorm
params: {T: bf16, BM: 1, N: 4096}
sizes: {M: 4}
scalars: {eps: 1e-5}
tensors:
  X: {type: T, shape: [M, N], tile: [BM, N]}
  R: {type: T, shape: [M, N], tile: [BM, N]}
  G: {type: T, shape: [N], tile: [N]}
  Y: {type: T, shape: [M, N], tile: [BM, N]}
grid: {i: "cdiv(M, BM)"}
after:
  h: load(X[i * BM, 0]) + load(R[i * BM, 0])
  residual: store(R[i * BM, 0], h)
  out: store(Y[i * BM, 0], h * rsqrt(rowsum(h * h) / N + eps) * load(G[0]))
