# MXFP8: an e8m0 scale for each 32 elements.
name: gemm_mxfp8
params: {BM: 128, BN: 256, BK: 128}
sizes: {M: 128, N: 256, K: 256}
tensors:
  A: {type: e4m3, shape: [M, K], tile: [BM, BK]}
  B: {type: e4m3, shape: [N, K], tile: [BN, BK]}
  SA: {type: e8m0, shape: [M, K // 32], tile: [BM, BK // 32]}
  SB: {type: e8m0, shape: [N, K // 32], tile: [BN, BK // 32]}
  C: {type: bf16, shape: [M, N], tile: [BM, BN]}
grid: {i: "cdiv(M, BM)", j: "cdiv(N, BN)"}
loop:
  index: k
  to: cdiv(K, BK)
  init: {acc: 0}
  ops:
    a: scaled(load(A[i * BM, k * BK]), load(SA[i * BM, k * BK // 32]))
    b: scaled(load(B[j * BN, k * BK]), load(SB[j * BN, k * BK // 32]))
    acc: mma(a, b.T, prev(acc))
after:
  out: store(C[i * BM, j * BN], acc)
