# f32 tensors, multiplied as tf32.
name: gemm_tf32
params: {BM: 128, BN: 256, BK: 32}
sizes: {M: 128, N: 256, K: 256}
tensors:
  A: {type: f32, shape: [M, K], tile: [BM, BK]}
  B: {type: f32, shape: [N, K], tile: [BN, BK]}
  C: {type: f32, shape: [M, N], tile: [BM, BN]}
grid: {i: "cdiv(M, BM)", j: "cdiv(N, BN)"}
loop:
  index: k
  to: cdiv(K, BK)
  init: {acc: 0}
  ops:
    a: load(A[i * BM, k * BK])
    b: load(B[j * BN, k * BK])
    acc: mma(tf32(a), tf32(b).T, prev(acc))
after:
  out: store(C[i * BM, j * BN], acc)
