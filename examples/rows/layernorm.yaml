# LayerNorm, which also keeps each row's statistics for the backward pass.
name: layernorm
params: {T: bf16, BM: 1, N: 4096}
sizes: {M: 4}
scalars: {eps: 1e-5}
tensors:
  X: {type: T, shape: [M, N], tile: [BM, N]}
  G: {type: T, shape: [N], tile: [N]}
  B: {type: T, shape: [N], tile: [N]}
  Y: {type: T, shape: [M, N], tile: [BM, N]}
  MEAN: {type: f32, shape: [M], tile: [BM]}
  RSTD: {type: f32, shape: [M], tile: [BM]}
grid: {i: "cdiv(M, BM)"}
after:
  x: load(X[i * BM, 0])
  mean: rowsum(x) / N
  centred: x - mean
  rstd: rsqrt(rowsum(centred * centred) / N + eps)
  out: store(Y[i * BM, 0], centred * rstd * load(G[0]) + load(B[0]))
  out_mean: store(MEAN[i * BM], mean.T)
  out_rstd: store(RSTD[i * BM], rstd.T)
