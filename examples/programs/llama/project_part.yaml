# One device's part of the product in project.yaml, for an all-reduce.
name: project_part
params: {T: bf16, BM: 8, BN: 16, BK: 256}
sizes: {B: 2, DIM: 64, K: 300}
tensors:
  A: {type: T, shape: [B, K], tile: [BM, BK]}
  W: {type: T, shape: [DIM, K], tile: [BN, BK]}
  SUM: {type: f32, shape: [B, DIM], tile: [BM, BN]}
grid: {j: "cdiv(DIM, BN)"}
loop:
  index: k
  to: cdiv(K, BK)
  init: {acc: 0}
  ops:
    acc: mma(load(A[0, k * BK]), load(W[j * BN, k * BK]).T, prev(acc))
after:
  out: store(SUM[0, j * BN], acc)
