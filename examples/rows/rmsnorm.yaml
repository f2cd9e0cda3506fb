# RMSNorm, a row a work tile, with no loop.
name: rmsnorm
params: {T: bf16, BM: 1, N: 4096}
sizes: {M: 4}
scalars: {eps: 1e-5}
tensors:
  X: {type: T, shape: [M, N], tile: [BM, N]}
  G: {type: T, shape: [N], tile: [N]}
  Y: {type: T, shape: [M, N], tile: [BM, N]}
grid: {i: "cdiv(M, BM)"}
after:
  x: load(X[i * BM, 0])
  out: store(Y[i * BM, 0], x * rsqrt(rowsum(x * x) / N + eps) * load(G[0]))
