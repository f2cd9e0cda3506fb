# X += A @ W.T, and the first half of the next norm, as in embed.yaml.
name: project
params: {T: bf16, BM: 8, BN: 16, BK: 256}
sizes: {B: 2, DIM: 64, K: 300}
tensors:
  A: {type: T, shape: [B, K], tile: [BM, BK]}
  W: {type: T, shape: [DIM, K], tile: [BN, BK]}
  X: {type: f32, shape: [B, DIM], tile: [BM, BN]}
  GAIN: {type: T, shape: [DIM], tile: [BN]}
  NORMED: {type: T, shape: [B, DIM], tile: [BM, BN]}
  SQUARES: {type: f32, shape: [B, "cdiv(DIM, BN)"]}
grid: {j: "cdiv(DIM, BN)"}
loop:
  index: k
  to: cdiv(K, BK)
  init: {acc: 0}
  ops:
    acc: mma(load(A[0, k * BK]), load(W[j * BN, k * BK]).T, prev(acc))
after:
  x: load(X[0, j * BN]) + acc
  residual: store(X[0, j * BN], x)
  normed: store(NORMED[0, j * BN], x * load(GAIN[j * BN]))
  squares: store(SQUARES[rows(BM), j], rowsum(x * x))
