# 8-bit integer weights and activations.
name: gemm_int8
params: {BM: 128, BN: 256, BK: 128}
sizes: {M: 128, N: 256, K: 256}
tensors:
  A: {type: i8, shape: [M, K], tile: [BM, BK]}
  B: {type: i8, shape: [N, K], tile: [BN, BK]}
  C: {type: i32, shape: [M, N], tile: [BM, BN]}
grid: {i: "cdiv(M, BM)", j: "cdiv(N, BN)"}
loop:
  index: k
  to: cdiv(K, BK)
  init: {acc: 0}
  ops:
    a: load(A[i * BM, k * BK])
    b: load(B[j * BN, k * BK])
    acc: mma(a, b.T, prev(acc))
after:
  out: store(C[i * BM, j * BN], acc)
