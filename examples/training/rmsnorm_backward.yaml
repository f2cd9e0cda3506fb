# RMSNorm's gradients. Each work tile adds its rows' part to that of the weights, which the caller zeroes.
name: rmsnorm_backward
params: {T: bf16, BM: 8, N: 4096}
sizes: {M: 20}
scalars: {eps: 1e-5}
tensors:
  X: {type: T, shape: [M, N], tile: [BM, N]}
  G: {type: T, shape: [N], tile: [N]}
  DY: {type: T, shape: [M, N], tile: [BM, N]}
  DX: {type: T, shape: [M, N], tile: [BM, N]}
  DG: {type: f32, shape: [N], tile: [N]}
grid: {i: "cdiv(M, BM)"}
after:
  x: load(X[i * BM, 0])
  dy: load(DY[i * BM, 0])
  r: rsqrt(rowsum(x * x) / N + eps)
  weighted: dy * load(G[0])
  along_x: r * r * r * rowsum(weighted * x) / N
  dx: store(DX[i * BM, 0], weighted * r - x * along_x)
  dg: add_to(DG[0], colsum(dy * x * r))
