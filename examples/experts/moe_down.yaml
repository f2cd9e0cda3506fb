# An expert's second GEMM. Each row is scaled by its weight, and added to its token's.
name: moe_down
params: {BM: 128, BN: 256, BK: 64}
sizes: {T: 100, E: 3, I: 128, N: 128}
tensors:
  COUNT: {type: i32, shape: [E], example: [70, 0, 100]}
  TOKEN: {type: i32, shape: [E, T], tile: [BM]}
  WEIGHT: {type: f32, shape: [E, T], tile: [BM]}
  H: {type: bf16, shape: [E, T, I], tile: [BM, BK]}
  W: {type: bf16, shape: [E, N, I], tile: [BN, BK]}
  Y: {type: f32, shape: [T, N], tile: [BM, BN]}
grid: {e: E, i: "cdiv(T, BM)", j: "cdiv(N, BN)"}
before:
  count: load(COUNT[e])
loop:
  index: k
  to: where(i * BM < count, cdiv(I, BK), 0)
  init: {acc: 0}
  ops:
    acc: mma(load(H[e, i * BM:count, k * BK]), load(W[e, j * BN, k * BK]).T, prev(acc))
after:
  token: where(i * BM + rows(BM) < count, load(TOKEN[e, i * BM:count]).T, -1)
  out: add_to(Y[token, j * BN], acc * load(WEIGHT[e, i * BM:count]).T)
